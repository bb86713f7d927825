import asyncio
import time
from functools import partial

import numpy as np
import pytest
import xarray as xr

from tests.conftest import require

require("panel")

from graphcast import lorenz96
from graphcast_explorer import Explorer
from tests.app.driving import until
from tests.app.views.test_errors_and_events import drawn, opened, remark


@pytest.mark.slow
def test_the_tab_shows_its_training_until_a_setting_changes(monkeypatch):
    monkeypatch.setattr(lorenz96, "experiment", partial(lorenz96.experiment, updates=40))
    view = opened(Explorer(), "Lorenz 96", dt=0.05, window=2, mode="Skill")
    assert "Press Train" in remark(view)
    view.figure.start()
    training = view.figure.job.result
    expected = training.result.rmse.sel(closure="learned", dt=0.05).dropna("time")
    np.testing.assert_allclose(drawn(view, "Error growth", "rmse")[4], expected)
    assert "With steps of 0.5, these blow up" in view.caption.text
    view.mode = "Forecast"
    truth, learned, difference = (
        drawn(view, f"Y: {t}", "image")[0] for t in ("truth", "learned m", "learned −")
    )
    np.testing.assert_allclose(learned - truth, difference)
    assert abs(difference[0, :, 1]).max() < 0.01 < abs(difference[0, :, -1]).max()
    view.mode = "Closure"
    assert [term[-1] > term[0] for term in drawn(view, "What the fast", "subgrid")] == [True, True]
    view.mode = "Learning"
    assert drawn(view, "Loss", "loss")[0] == pytest.approx(training.losses)
    view.param.update(mode="Skill", forcing=60)
    assert "Press Train" in remark(view)
    view.figure.start()
    assert "blows up" in view.problem.text
    view.forcing = 20
    assert (view.problem.text, remark(view)) == ("", "")


def test_a_reload_shows_the_training_and_a_link_starts_no_other(monkeypatch):
    windows = []

    def experiment(system, watch, window, **_):
        windows.append(window)
        watch(1, [1 / n for n in range(1, 41)])
        return xr.Dataset({"loss": ("update", 1 / np.arange(1, 41))})

    still = xr.Dataset(
        {"X": (("time", "k"), [[1.0]]), "Y": (("time", "j"), [[1.0]])}, {"time": [0]}
    )
    monkeypatch.setattr(lorenz96, "simulate", lambda _: still)
    monkeypatch.setattr(lorenz96, "experiment", experiment)
    explorer = Explorer()
    view = opened(explorer, "Lorenz 96", window=10)
    view.figure.start()
    reloaded = Explorer(catalogue=explorer.state.catalogue)
    reloaded.go_to(explorer.link)
    assert (reloaded.link, windows) == (explorer.link, [10])
    assert len(drawn(reloaded.screen.view, "Loss over windows of 10", "loss")[0]) == 40
    view.param.update(mode="Skill", window=20)
    assert "experiment" not in explorer.link


def test_another_setting_stops_the_training_but_another_figure_does_not(monkeypatch):
    def experiment(system, watch, **_):
        for _ in range(6000):
            watch(0.5, 20 * [1.0])
            time.sleep(0.01)

    async def visit():
        explorer = Explorer()
        view = explorer.views["Lorenz 96"]
        explorer.go_to("tab=Lorenz 96&mode=Skill&window=1&experiment=1")
        await until(lambda: remark(view) == "Training… 50%")
        view.mode = "Closure"
        assert (remark(view), "experiment=1" in explorer.link) == ("Training… 50%", True)
        view.window = 2
        assert "Press Train" in remark(view)
        await until(lambda: not explorer.state.results.is_working)
        view.window = 1
        assert "was stopped" in remark(view)

    monkeypatch.setattr(lorenz96, "experiment", experiment)
    asyncio.run(visit())
