"""An experiment's picture, controls and link agree."""

import asyncio

import numpy as np
import pytest

from graphcast import probe
from graphcast._util.errors import ReadError
from graphcast.model import Step
from graphcast.model.networks.forward_pass import ForwardPass
from tests.app.driving import until
from tests.conftest import require

require("panel")

import panel as pn

from graphcast_explorer import Explorer
from graphcast_explorer.plots.map import Map
from graphcast_explorer.session.run import Run
from graphcast_explorer.shell.sidebar import Sidebar

HINT, RESULT = "press Run experiment", "the runs are"


@pytest.fixture
def explorer(tiny, monkeypatch):
    monkeypatch.setattr(Map, "_plot", lambda *_: None)  # slow, and test_inside.py renders them
    explorer = Explorer(tiny.model(), tiny.weather())
    explorer.go_to("tab=Experiments&steps=2&variable=temperature&level=850")
    return explorer


def picture(explorer):
    figure = explorer.screen.view.figure
    return figure.frames[figure.panels[0]].plot._pictures.data


def seen(explorer):
    shown = picture(explorer)
    return shown.title, shown.values.tobytes(), explorer.screen.view.caption.text, explorer.link


def reloaded(explorer):
    other = Explorer(catalogue=explorer.state.catalogue)
    other.go_to(explorer.link)
    return other


def test_a_result_goes_and_returns_with_its_settings(explorer, home, monkeypatch):
    view = explorer.screen.view
    view.figure.press()
    large = seen(explorer)
    assert "difference at +12 h" in large[0]
    view.figure.radius = 500
    assert "initial state" in picture(explorer).title
    assert HINT in view.caption.text
    assert "experiment=1" not in explorer.link
    later = reloaded(explorer)
    view.figure.radius = 1500
    assert seen(explorer) == large
    monkeypatch.delattr(ForwardPass, "decode")
    later.screen.view.figure.radius = 1500
    assert seen(later)[:3] == large[:3]


@pytest.mark.parametrize("kind", ["Add a bump", "Sensitivity"])
def test_a_result_stays_through_a_click_a_tab_a_kind_and_a_reload(explorer, kind):
    explorer.go_to(kind=kind, place="10,20", experiment=1)
    view, before = explorer.screen.view, seen(explorer)[:3]
    assert HINT not in before[2]
    view.pick((-40, 200))
    explorer.state.steps = 4
    assert seen(explorer)[:3] == before
    assert seen(reloaded(explorer)) == seen(explorer)
    view.kind = "Skip layers"
    explorer.screen.tab = "Mesh"
    for page in explorer, reloaded(explorer):
        page.screen.tab = "Experiments"
        page.screen.view.kind = kind
        assert seen(page)[:3] == before
    view.figure.press()
    assert view.figure.at == (-40, 200)
    explorer.go_to(place="10,20", steps=2, lead=12, experiment=1)
    assert seen(explorer)[:3] == before


def test_a_links_experiment_leaves_the_timeline_at_its_lead(tiny):
    explorer = Explorer(tiny.model(), tiny.weather())
    view = explorer.views["Experiments"]
    for lead in 0, 1:
        explorer.go_to(tab="Experiments", steps=2, lead=6 * lead, experiment=1)
        assert (explorer.state.lead, view.figure.job.result.ready) == (lead, 2)


def test_an_experiment_runs_after_a_cancelled_longer_forecast(explorer, model_steps):
    state, view = explorer.state, explorer.screen.view
    model_steps.free = 3

    async def visit():
        state.start(60)
        await until(lambda: state.computed == 3)
        state.cancel()
        await until(lambda: not state.running)
        model_steps.let_go()
        view.figure.press()
        await until(lambda: RESULT in view.caption.text and not state.results.is_working)

    asyncio.run(visit())
    assert "difference at +12 h" in picture(explorer).title


def test_only_what_was_stopped_says_so(explorer, model_steps):
    state, view = explorer.state, explorer.screen.view
    model_steps.free = 4
    view.figure.press()

    async def visit():
        for view.kind in "Sensitivity", "Skip layers":
            view.figure.press()
            view.figure.press()  # as a double click does
            assert (view.figure.is_busy, view.display.stop.visible) == (True, True)
            await until(lambda: model_steps.count == 5)
            await asyncio.sleep(0.05)
            view.figure.cancel()
            await until(lambda: "stopped" in view.caption.text.lower())
            assert not view.figure.is_started
        model_steps.let_go()
        view.kind = "Add a bump"
        await until(lambda: not state.results.is_working)

    asyncio.run(visit())
    assert RESULT in view.caption.text


def test_cancelling_the_control_stops_the_experiment(explorer, model_steps):
    state, view = explorer.state, explorer.screen.view

    async def visit():
        view.figure.press()
        await until(lambda: "First the control" in view.caption.text)
        state.cancel()
        await until(lambda: "was stopped at +0 h" in view.caption.text)
        model_steps.let_go()
        view.figure.press()
        await until(lambda: RESULT in view.caption.text and not state.running)

    asyncio.run(visit())
    assert state.lead == 2


def test_a_reload_keeps_no_silenced_level(explorer):
    view = explorer.screen.view
    view.kind = "Silence mesh levels"
    view.figure.levels = []
    view.figure.press()
    assert picture(explorer).title.startswith("No level silenced")
    assert seen(reloaded(explorer)) == seen(explorer)


def test_sensitivity_shows_the_chosen_input_and_the_sign_of_the_change(explorer, tiny):
    explorer.go_to("kind=Sensitivity&place=10,20&detail.steps=1&experiment=1")
    view = explorer.screen.view
    view.figure.param.update(source="temperature", source_level=850)
    assert seen(reloaded(explorer)) == seen(explorer)
    assert "gradient of its 6 h change" in view.caption.text
    assert "temperature at 850 hPa at a red grid point raises that change" in view.caption.text

    shown = picture(explorer)
    target = {"variable": "temperature", "level": 850, "place": (10, 20), "change": True}
    gradient = tiny.model().sensitivity(tiny.weather(), steps=1, **target)
    expected = (gradient.temperature * gradient.temperature_stddev).sel(level=850)[1]
    np.testing.assert_allclose(shown.values, expected.values.ravel(), rtol=1e-4, atol=1e-9)

    explorer.screen.tab = "Mesh"
    explorer.state.level = 500
    assert "experiment=1" not in explorer.link


def test_a_failed_read_is_not_shown_as_no_truth(explorer, monkeypatch):
    def fail(*_):
        raise ReadError("The store is down.")

    view = explorer.screen.view
    with monkeypatch.context() as patch:
        patch.setattr(Run, "truth", fail)
        view.figure.beside = "Charts"
        view.figure.press()
    assert view.problem.text == "The store is down."
    assert view.figure._note.text.startswith("Could not read the truth")
    view.try_again()
    assert (view.problem.text, view.figure._note.text) == ("", "")
    assert view.figure.frames["error"].visible


def test_try_again_runs_a_failed_experiment(explorer, monkeypatch):
    view = explorer.screen.view
    with monkeypatch.context() as patch:
        patch.setattr(probe.Bump, "initial_state", lambda *_: 1 / 0)
        explorer.go_to(place="33,33")
        view.figure.press()
    assert "ZeroDivisionError" in view.problem.text
    view.try_again()
    assert (view.problem.text, RESULT in view.caption.text) == ("", True)


def test_keep_running_is_offered_for_an_experiment_and_reaches_its_job(explorer, model_steps):
    state, view = explorer.state, explorer.screen.view
    sidebar = Sidebar(explorer.screen, is_served=True).__panel__()
    (keep,) = sidebar.select(pn.widgets.Checkbox)

    async def visit():
        view.kind = "Sensitivity"
        assert not keep.visible
        view.figure.press()
        await until(lambda: model_steps.count)
        assert (keep.visible, state.running, view.figure.job.keep_running) == (True, False, False)
        keep.value = True
        await until(lambda: view.figure.job.keep_running)
        model_steps.let_go()
        await until(lambda: not keep.visible)
        assert view.figure.job.result

    asyncio.run(visit())


def test_a_noise_value_shows_its_pattern_and_its_rank(noisy):
    model, weather = noisy.model(), noisy.weather()
    explorer = Explorer(model, weather)
    explorer.go_to(
        "tab=Experiments&kind=Move a noise value&steps=2&variable=temperature&level=850"
        "&detail.index=2&detail.by=-2"
    )
    view = explorer.screen.view
    view.figure.press()
    runs = model.experiment(weather, explorer.state.init, 1, changes=probe.ShiftNoise(2, -2))
    pattern = runs.temperature.sel(level=850).diff("run").values.ravel()
    assert "Noise value 2 moved by −2 σ: difference at +6 h" in picture(explorer).title
    np.testing.assert_allclose(picture(explorer).values, pattern, atol=1e-5)
    sizes = probe.noise_effects(Step.of(model, weather, explorer.state.init), -2).temperature
    rank = list(np.argsort(-sizes.sel(level=850).values)).index(2) + 1
    assert f"number {rank} of {len(sizes)}" in view.caption.text
    assert view.figure.frames["ranking"].visible
