"""The Layers tab's numbers, its stage, and what it keeps in memory."""

import gc
from weakref import ref

import numpy as np
import pytest

from graphcast import probe
from graphcast.graph import to_xyz
from tests.buckets import weather_for_era5_model
from tests.conftest import ERA5_MODEL, require

require("panel")

from graphcast_explorer import Explorer
from graphcast_explorer.analysis.inspection import inspect
from graphcast_explorer.plots.globe import Globe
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
    explorer.go_to("tab=Layers&lens=Probe&run=2&lead=6")
    view = explorer.views["Layers"]
    first = ref(traced(view))
    for view.lens in "Decode early", "Messages":
        assert traced(view) is first()
    explorer.state.lead = 2
    gc.collect()
    assert (traced(view).number, first()) == (2, None)


def test_the_strongest_messages_are_the_strongest_of_all_levels(explorer):
    explorer.go_to("tab=Layers&lens=Messages&stage=2")
    view = explorer.screen.view
    trace, globe = traced(view).trace, view.figure.frames["picture"].plot.globe.__panel__()
    sizes, levels = trace.message_response.values[2], trace.mesh_level.values
    arrows = probe.shapes.strongest_messages(trace, 2, 300)
    assert sum(len(mark["points"]) for mark in globe.marks) == arrows.points.size * 4
    assert f"has rank {(sizes >= sizes[levels == 0].max()).sum():,}." in view.caption.text


@pytest.mark.parametrize(("lens", "stages"), [("Nodes", [0, 1, 2, 3]), ("Messages", [1, 2, 3])])
def test_a_chart_stands_only_beside_the_stages_that_it_is_about(explorer, lens, stages):
    explorer.go_to(tab="Layers", lens=lens)
    view, shown = explorer.screen.view, []
    for view.stage in range(-1, 6):
        shown += [view.stage] if view.figure.frames["chart"].visible else []
    assert shown == stages


@pytest.mark.parametrize("tab", ["Mesh", "Layers"])
def test_the_globe_turns_to_a_linked_city(explorer, tab):
    explorer.go_to(tab=tab, place="Tokyo")
    (globe,) = explorer.screen.view.__panel__().select(Globe)
    assert globe.subject == pytest.approx([35.7, 139.7], abs=0.1)
    assert globe.marks


@pytest.mark.parametrize(("model", "is_normed"), [("demo", True), ("demo-wn2", False)])
def test_only_an_update_that_leaves_a_layer_norm_is_said_to(model, is_normed):
    explorer = Explorer(model)
    explorer.go_to("tab=Layers&lens=Nodes&layer=1&detail.quantity=Update&detail.raw=1")
    caption = explorer.screen.view.caption.text
    assert caption.startswith("The raw length of each update.")
    assert ("LayerNorm" in caption) == is_normed
