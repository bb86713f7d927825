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


def test_every_lens_draws_every_kind_of_stage(sources):
    state, view = opened("Layers", *sources)
    last = state.run.model.architecture.gnn_msg_steps
    variants = {
        "Nodes": [{"quantity": "Update", "raw": True}, {"quantity": "Components"}],
        "Messages": [{}, {"mesh_level": 0, "raw": True}],
        "One node": [{"in_full": True}],
        "Probe": [{"target": "Change"}],
        "Decode early": [{}],
    }
    for view.lens, choices in variants.items():
        for choice in choices:
            view.lenses[view.lens].param.update(choice)
            for view.stage in -1, 0, last, last + 1, last + 2:
                assert (view.problem.text, state.layer) == ("", np.clip(view.stage, 0, last))
                assert view.caption.text.endswith(".")
    view.param.update(surface="Map", stage=1)
    for name in list(state.param.variable.objects)[:4]:
        state.variable = name
        assert not view.problem.text


def test_every_experiment_runs(sources):
    state, view = opened("Experiments", *sources)
    state.steps = 2
    *changes, sensitivity = view.param.kind.objects
    assert len(changes) >= 4
    for kind in changes:
        view.kind = kind
        view.start()
        assert not view.problem.text
        assert not view.trial.changed.frames[1].equals(state.run.frames[1])
    view.kind = sensitivity
    view.start()
    assert not view.problem.text
    assert view.dependence.ranking[0] > 0
    for kind, change in ("Sensitivity", {"place": (0, 0)}), ("Skip layers", {}):
        view.kind = kind  # neither shows the result of other settings
        state.param.update(change)
        assert "press Run experiment" in view.caption.text
    state.init = state.times[1]
    assert (view.trial, view.dependence) == (None, None)


def test_a_bfloat16_forecast_is_not_the_control(tiny):
    state, view = opened("Experiments", tiny.model(precision="bfloat16"), tiny.weather())
    state.steps, view.kind = 2, "Skip layers"
    view.start()
    expected = tiny.model().experiment(tiny.weather(), steps=2, changes=probe.Skip(2))
    for number, run in enumerate((view.trial.control, view.trial.changed)):
        xr.testing.assert_equal(xr.concat(run.frames, LEAD), expected.isel(run=number, drop=True))


def test_another_date_drops_an_experiment_in_progress(tiny, model_steps):
    model_steps.free = 4  # the control's

    async def visit():
        state, view = opened("Experiments", tiny.model(), tiny.weather())
        state.steps = 4
        view.start()
        await until(lambda: view.trial and model_steps.count == 5)
        state.init = state.times[1]
        assert (view.trial, view.busy, state.lead) == (None, False, 0)
        state.start(2)
        await until(lambda: state.ahead == 1)  # so it ends only after the experiment has
        model_steps.let_go()
        await until(lambda: not state.running)
        return view.trial, state.computed

    assert (asyncio.run(visit()), model_steps.count) == ((None, 2), 4 + 1 + 2)
