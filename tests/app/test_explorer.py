"""The page's logic, without a browser. With no event loop, jobs finish before they return."""

import asyncio
import gc
import weakref

import numpy as np
import pytest
import torch
import xarray as xr

import graphcast
from tests.app.driving import until
from tests.conftest import require

require("panel")

import panel as pn

from graphcast_explorer import Explorer
from graphcast_explorer.analysis import inspection
from graphcast_explorer.tasks.jobs import Job


def visit_every_tab(explorer):
    problems = []
    for index, view in enumerate(explorer.views.values()):
        explorer.tabs.active = index
        problems.append(view.problem.text)
    return problems


@pytest.mark.slow
def test_every_tab_draws_an_official_checkpoint(case):
    explorer = Explorer(model=case.model(), weather=case.weather())
    state = explorer.state
    explorer.__panel__().get_root()  # so that plots are really rendered
    assert not any(visit_every_tab(explorer))
    state.param.update(steps=8, place=(50, 10))  # runs past the end of the truth
    state.start()
    assert (state.computed, state.lead, state.running) == (8, 8, False)
    assert not any(visit_every_tab(explorer))
    explorer.tabs.active = 2
    for variable in "total_precipitation_6hr", "vertical_velocity":
        for lead in 0, 1, 8:
            state.param.update(variable=variable, lead=lead)
            assert not explorer.views["Errors"].problem.text


def test_a_closed_page_is_freed(tiny):
    explorer = Explorer(tiny.model(), tiny.weather())
    explorer.go_to("tab=Errors&mode=Scorecard&run=1")  # it has a map, a chart and a heatmap
    root = explorer.__panel__().get_root()
    explorer.__panel__()._cleanup(root)  # as the end of a session does
    del pn.state._views[root.ref["id"]], root
    state = weakref.ref(explorer.state)
    del explorer
    gc.collect()
    assert state() is None


def test_two_frames_give_a_forecast_with_nothing_to_score(tiny):
    explorer = Explorer(tiny.model(), tiny.weather().isel(time=[0, 1]))
    explorer.state.steps = 2
    explorer.state.start()
    (problem,) = filter(None, visit_every_tab(explorer))
    assert "The truth has no time" in problem


@pytest.mark.parametrize(
    ("part", "reason"),
    [({"level": [0]}, "lacks this field, level"), ({"longitude": [0, 2]}, "does not contain")],
)
def test_a_climatology_that_does_not_fit_costs_only_the_acc(tiny, part, reason):
    explorer = Explorer(
        tiny.model(), tiny.weather(), climatology=tiny.weather().mean("time").isel(part)
    )
    explorer.state.steps = 2
    explorer.state.start()
    assert explorer.views["Forecast"].active  # a run leaves the Mesh tab
    explorer.tabs.active = 2
    maps = explorer.views["Errors"].figure
    assert reason in maps.remark.text
    assert list(maps.verdict(explorer.views["Errors"].given(maps)).scores.contender) == [
        "forecast",
        "persistence",
    ]


@pytest.mark.parametrize("step", [1, 2, 3])
def test_pages_trace_is_the_librarys(case, step):
    state = Explorer(case.model(), case.weather()).state
    state.steps = 4
    state.start()
    expected = case.model().trace(case.weather(), step=step)
    ours = inspection.inspect(Job(None), state.run, step).trace
    xr.testing.assert_allclose(ours, expected, atol=1e-5)


def test_a_playing_timeline_and_hidden_tabs_never_trace(tiny, monkeypatch):
    traced, trace = [], inspection.trace

    def counted(step, watch):
        traced.append((step.state.time - step.init) // np.timedelta64(6, "h") + 1)
        return trace(step, watch)

    monkeypatch.setattr(inspection, "trace", counted)

    async def visit():
        explorer = Explorer(tiny.model(), tiny.weather())
        state = explorer.state
        state.steps, explorer.views["Layers"].lens = 4, "Nodes"
        state.start()
        while state.running:
            await asyncio.sleep(0.05)
        state.playing = True
        explorer.tabs.active = 3
        for lead in 0, 1, 2:
            state.lead = lead
            await asyncio.sleep(0.05)
        assert traced == []
        state.playing = False
        while "Bright nodes" not in explorer.views["Layers"].caption.text:
            await asyncio.sleep(0.05)

    asyncio.run(asyncio.wait_for(visit(), 60))
    assert traced == [2]


def test_another_initial_time_drops_the_run_in_progress(tiny, model_steps):
    async def visit():
        state = Explorer(tiny.model(), tiny.weather()).state
        state.start(40)
        await until(lambda: model_steps.count)
        state.init = state.times[1]
        assert (state.computed, state.lead, state.running, state.forecast) == (0, 0, False, None)
        state.start(2)
        await until(lambda: state.ahead == 1)  # so it ends only after the first run has
        model_steps.let_go()
        await until(lambda: not state.running)
        return state

    state = asyncio.run(visit())
    assert (state.computed, model_steps.count) == (2, 1 + 2)
    np.testing.assert_array_equal(state.forecast.time, [np.datetime64("2020-02-29T06")])


def test_choosing_a_model_brings_data_that_fits_it(tiny):
    state = Explorer(tiny.folder, tiny.weather()).state
    state.model = "demo"
    assert not state.problem
    assert state.run.init == np.datetime64("2010-01-10T12")
    assert state.run.data.climatology is not None


def test_opened_demo_weather_keeps_its_climatology():
    assert Explorer(weather=graphcast.open_weather("demo")).state.run.data.climatology is not None


def test_problems_are_shown_on_every_tab(tiny):
    for options, message in [
        ({"model": "absent"}, "no model at absent"),
        (
            {"model": tiny.folder, "weather": tiny.weather().drop_vars("temperature")},
            "lacks temperature",
        ),
        ({"model": tiny.folder, "weather": tiny.weather().isel(time=[0])}, "two frames"),
    ]:
        *of_weather, of_lorenz_96 = visit_every_tab(Explorer(**options))
        assert all(message in problem for problem in of_weather)
        assert not of_lorenz_96


def test_running_out_of_gpu_memory_leaves_the_page_usable(tiny, home, monkeypatch):
    def full(*_):
        raise torch.OutOfMemoryError

    state = Explorer(tiny.model(), tiny.weather()).state
    state.steps = 2
    with monkeypatch.context() as patch:
        patch.setattr("graphcast.model.networks.graphcast.GraphCastNetwork.decode", full)
        state.start()
    assert (state.running, state.computed, "ran out of memory" in state.problem) == (False, 0, True)
    state.start()
    assert (state.computed, state.problem) == (2, "")
