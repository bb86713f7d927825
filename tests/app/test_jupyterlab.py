"""The page in a real JupyterLab, with no network."""

from tests.app.driving import (
    coloured,
    eventually,
    open_tab,
    pixels,
    play_through,
    press,
    run_forecast,
    wait_for_plot,
)
from tests.conftest import require

require("panel", "playwright", "jupyterlab")

from playwright.sync_api import expect

from graphcast_explorer.components.colours import MESH_LEVELS


def test_explorer_works_in_an_offline_jupyterlab(page, launch, tmp_path):
    import nbformat

    cell = nbformat.v4.new_code_cell("from graphcast_explorer import Explorer\nExplorer()")
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    nbformat.write(
        nbformat.v4.new_notebook(cells=[cell], metadata=kernel), tmp_path / "explore.ipynb"
    )
    options = [
        "--ip=127.0.0.1",
        "--port={port}",
        "--no-browser",
        "--allow-root",
        "--IdentityProvider.token=test",
        f"--ServerApp.root_dir={tmp_path}",
        "--LabApp.news_url=None",
        "--LabApp.extension_manager=readonly",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    private = dict.fromkeys(
        ["JUPYTER_CONFIG_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"], str(tmp_path / ".home")
    )
    page.set_viewport_size({"width": 1600, "height": 1000})
    page.goto(
        launch(*options, module="jupyterlab", environment=private)
        + "/lab/tree/explore.ipynb?token=test"
    )
    page.get_by_text("| Idle").wait_for()
    page.locator(".jp-Cell .cm-content").first.press("Control+Enter")

    eventually(lambda: len(coloured(pixels(page.locator(".stage")), MESH_LEVELS[1])) > 300)
    page.locator(".stage").click()
    expect(page.locator(".picked")).to_contain_text("grid points feed it")
    open_tab(page, "Forecast")
    run_forecast(page, "1 day", 4)
    wait_for_plot(page, "+24 h forecast")
    play_through(page, 12)
    page.get_by_role("slider", name="Lead").press("End")
    wait_for_plot(page, "+24 h forecast")
    open_tab(page, "Errors")
    wait_for_plot(page, "root-mean-square")
    open_tab(page, "Layers")
    expect(page.get_by_text("Step 4, to")).to_be_visible()
    press(page, "Messages")
    wait_for_plot(page, "Mean message response")
