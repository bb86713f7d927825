"""Every mode, lens and experiment, on checkpoints of different kinds, without a browser."""

import asyncio

import numpy as np
import pytest
import xarray as xr

from graphcast import probe
from graphcast.weather.times import LEAD
from tests.app.driving import until
from tests.buckets import weather_for_era5_model
from tests.conftest import ERA5_MODEL, require

require("panel")

from graphcast_explorer import Explorer


def opened(tab, *sources):
    explorer = Explorer(*sources)
    explorer.__panel__().get_root()  # so that plots are really rendered
    explorer.tabs.active = list(explorer.views).index(tab)
    return explorer.state, explorer.views[tab]


@pytest.fixture(params=["without rain input or poles", "without temperature"])
def sources(request):
    if request.param == "without temperature":
        return ERA5_MODEL, weather_for_era5_model(4)
    folder = ERA5_MODEL.parent / "parity/operational_task"
    return folder, folder / "input.nc"


@pytest.mark.slow
def test_every_lens_draws_every_kind_of_stage(sources):
    state, view = opened("Layers", *sources)
    last = state.run.model.architecture.gnn_msg_steps
    variants = {
        "Nodes": [{"quantity": "Update", "raw": True}, {"quantity": "Components"}],
        "Messages": [{}, {"mesh_level": 0, "raw": True}],
        "Follow a place": [{"edge": 2, "numbers": "Normalised"}, {"edge": 999}],
        "Probe": [{"target": "Change"}],
        "Decode early": [{}],
    }
    for view.lens, choices in variants.items():
        for choice in choices:
            view.figure.param.update(choice)
            for view.stage in -1, 0, last, last + 1, last + 2:
                assert (view.problem.text, state.layer) == ("", np.clip(view.stage, 0, last))
                assert view.caption.text.endswith(".")
    view.param.update(surface="Map", stage=1)
    for name in list(state.param.variable.objects)[:4]:
        state.variable = name
        assert not view.problem.text


@pytest.mark.slow
def test_every_experiment_runs(sources):
    state, view = opened("Experiments", *sources)
    state.steps = 2
    *changes, sensitivity = view.param.kind.objects
    assert len(changes) >= 4
    for kind in changes:
        view.kind = kind
        if kind == "Steer a feature":  # which test_features.py gives a dictionary
            assert "no features yet" in view.remark
            continue
        assert "press Run experiment" in view.caption.text  # not the result of another kind
        view.figure.press()
        assert not view.problem.text
        assert not view.figure.job.result.changed.frames[1].equals(state.run.frames[1])
    view.kind = sensitivity
    view.figure.press()
    assert not view.problem.text
    assert view.figure.job.result.ranking[0] > 0
    view.figure.steps = 1
    assert "press Run experiment" in view.caption.text
    state.init = state.times[1]
    assert not any(figure.is_started for figure in view.figures.values())


def test_a_bfloat16_forecast_is_not_the_control(tiny):
    state, view = opened("Experiments", tiny.model(precision="bfloat16"), tiny.weather())
    state.steps, view.kind = 2, "Skip layers"
    view.figure.press()
    trial = view.figure.job.result
    expected = tiny.model().experiment(tiny.weather(), steps=2, changes=probe.Skip(2))
    for number, run in enumerate((trial.control, trial.changed)):
        xr.testing.assert_equal(xr.concat(run.frames, LEAD), expected.isel(run=number, drop=True))


def test_another_date_drops_an_experiment_in_progress(tiny, model_steps):
    model_steps.free = 4  # the control's

    async def visit():
        state, view = opened("Experiments", tiny.model(), tiny.weather())
        state.steps = 4
        view.figure.press()
        await until(lambda: view.figure.job.so_far and model_steps.count == 5)
        state.init = state.times[1]
        assert (view.figure.job, view.figure.is_busy, state.lead) == (None, False, 0)
        state.start(2)
        await until(lambda: state.ahead == 1)  # so it ends only after the experiment has
        model_steps.let_go()
        await until(lambda: not state.running)
        return view.figure.job, state.computed

    assert (asyncio.run(visit()), model_steps.count) == ((None, 2), 4 + 1 + 2)
