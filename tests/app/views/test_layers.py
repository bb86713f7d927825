"""The Layers tab's numbers, its stage, and what it keeps in memory."""

import gc
from weakref import ref

import numpy as np
import pytest

from graphcast.graph import to_xyz
from tests.buckets import weather_for_era5_model
from tests.conftest import ERA5_MODEL, require

require("panel")

from graphcast_explorer import Explorer
from graphcast_explorer.analysis.inspection import inspect
from graphcast_explorer.session.catalogue import DEMO_MODEL
from graphcast_explorer.tasks.results import Call


@pytest.fixture
def explorer(tiny):
    return Explorer(tiny.model(), tiny.weather())


def traced(view):
    jobs = view.state.results.at_other_leads(Call(inspect, (view.state.run,)))
    return next((job.result for _, job in jobs), None)


def test_persistence_keeps_the_initial_state_at_a_later_step():
    explorer = Explorer(ERA5_MODEL, weather_for_era5_model(4))
    view = explorer.views["Layers"]
    explorer.go_to("tab=Layers&lens=Decode early&run=2&lead=12&variable=mean_sea_level_pressure")
    run = explorer.state.run
    field = run.data.weather.mean_sea_level_pressure.astype(float)
    change = field.sel(time=run.valid_time(2)) - field.sel(time=run.init)
    areas = run.fitted.latitude.copy(data=run.grid.row_areas())
    expected = np.sqrt((change**2).weighted(areas).mean().item())
    scale = run.data.variable("mean_sea_level_pressure").quantity.shown.scale
    errors = view.figure.load(view.given(view.figure))["measured"].errors
    np.testing.assert_allclose(errors["Persistence"], expected / scale, rtol=1e-4)
    assert traced(view).number == 2


def test_messages_mark_the_picked_place(explorer):
    explorer.go_to("tab=Layers&lens=Messages&stage=1")
    view = explorer.views["Layers"]
    globe = view.figure.frames["picture"].plot.globe.__panel__()
    arrows = len(globe.marks)
    for view.stage, explorer.state.place in (1, (45, 320)), (0, (-20, 100)):
        ring = np.frombuffer(globe.marks[-1]["points"], np.float32).reshape(-1, 3)
        np.testing.assert_allclose(ring.mean(axis=0), to_xyz(*explorer.state.place), atol=0.01)
        assert len(globe.marks) == (arrows if view.stage else 1) + 2


def test_stage_and_layer_stay_together_out_of_view(explorer):
    state, view = explorer.state, explorer.views["Layers"]
    last = state.run.model.architecture.gnn_msg_steps
    for view.stage, stage, layer in (-1, -1, 0), (1, 1, 1), (99, last + 2, last):
        assert (view.stage, state.layer) == (stage, layer)
    state.layer = 1
    assert (view.stage, traced(view)) == (1, None)
    assert view.reel.values == range(-1, last + 3)


def test_the_decoder_stays_the_decoder_in_another_model(tiny):
    explorer = Explorer(tiny.model(), tiny.weather())
    state, view, first = explorer.state, explorer.views["Layers"], explorer.state.model
    view.stage = state.run.model.architecture.gnn_msg_steps + 1
    depths = set()
    for state.model in DEMO_MODEL, first:
        depths.add(last := state.run.model.architecture.gnn_msg_steps)
        assert (view.stage, state.layer) == (last + 1, last)
    assert len(depths) == 2


def test_no_lens_keeps_an_earlier_trace_alive(explorer):
    explorer.go_to("tab=Layers&lens=One node&run=2&lead=6&detail.in_full=1")
    view = explorer.views["Layers"]
    first = ref(traced(view))
    for view.lens in "Decode early", "Messages":
        assert traced(view) is first()
    explorer.state.lead = 2
    gc.collect()
    assert (traced(view).number, first()) == (2, None)
