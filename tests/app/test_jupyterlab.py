"""The page in a real JupyterLab, with no network."""

import pytest

from tests.app.driving import (
    coloured,
    eventually,
    open_tab,
    pixels,
    play_through,
    right_edge,
    run_forecast,
    wait_for_plot,
)
from tests.conftest import require

require("panel", "playwright", "jupyterlab")

import nbformat
from playwright.sync_api import expect

from graphcast.graph import MultiMesh
from graphcast.plot import MESH_LEVELS

pytestmark = pytest.mark.slow

# The Forecast tab's first job reports before the browser has drawn the page.
WHOLE_PAGE = """from graphcast_explorer import Explorer
explorer = Explorer()
explorer.go_to(tab="Forecast")
explorer"""
PICKED = """state = explorer.state
print(state.node, *state.place, state.forecast.prediction_timedelta.size)"""
ONE_VIEW = """explorer.go_to(tab="Layers", lens="Messages", layer=3)
explorer.views["Layers"]"""
CELLS = [WHOLE_PAGE, PICKED, ONE_VIEW]


@pytest.fixture
def lab(page, launch, tmp_path):
    cells = [nbformat.v4.new_code_cell(source) for source in CELLS]
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    nbformat.write(
        nbformat.v4.new_notebook(cells=cells, metadata=kernel), tmp_path / "explore.ipynb"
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
    return page


def run_cell(lab, source):
    cell = lab.locator(".jp-Cell").nth(CELLS.index(source))
    cell.locator(".cm-content").press("Control+Enter")
    return cell.locator(".jp-OutputArea")


def test_explorer_works_in_an_offline_jupyterlab(lab):
    logged = []  # where Panel reports a message that it could not read
    lab.on("console", lambda message: message.type == "error" and logged.append(message.text))

    whole = run_cell(lab, WHOLE_PAGE)
    whole.locator(".page").wait_for()
    wait_for_plot(lab, "initial state")
    run_forecast(lab, "1 day", 4)
    wait_for_plot(lab, "+24 h forecast")
    play_through(lab, 12)
    lab.get_by_role("slider", name="Lead").press("End")
    wait_for_plot(lab, "+24 h forecast")
    whole.get_by_role("button", name="Save").click()
    with lab.expect_download() as download:
        whole.get_by_role("menuitem", name="Picture (PNG)").click()
    assert download.value.path().read_bytes().startswith(b"\x89PNG")
    whole.get_by_role("button", name="Save").click()
    with lab.expect_download() as download:
        whole.get_by_role("menuitem", name="Web page").click()
    assert download.value.path().read_bytes().count(b"application/gzip") > 15
    open_tab(lab, "Errors")
    wait_for_plot(lab, "root-mean-square")

    open_tab(lab, "Mesh")
    globe = whole.locator(".stage")
    eventually(lambda: len(coloured(pixels(globe), MESH_LEVELS[1])) > 300)
    globe.click()
    expect(whole.locator(".picked")).to_contain_text("grid points feed it")
    node, latitude, longitude, steps = run_cell(lab, PICKED).locator("pre").inner_text().split()
    assert int(node) == MultiMesh.refined(3).nearest_node(float(latitude), float(longitude))
    expect(whole.locator(".picked")).to_contain_text(f"Node {node}")
    assert steps == "4"

    alone = run_cell(lab, ONE_VIEW)
    expect(alone.get_by_text("Step 4, to")).to_be_visible()
    wait_for_plot(lab, "Mean message response")
    alone.get_by_role("slider", name="Lead").press("Home")
    expect(alone.get_by_text("Step 1, to")).to_be_visible()
    expect(whole.get_by_role("slider", name="Lead")).to_have_value("0")
    assert not logged

    lab.set_viewport_size({"width": 1280, "height": 720})
    last = whole.get_by_role("button", name="Save"), whole.get_by_text("+0 h ·")
    eventually(lambda: max(map(right_edge, last)) <= right_edge(whole))
    expect(whole.get_by_role("button", name="Menu")).to_be_visible()
