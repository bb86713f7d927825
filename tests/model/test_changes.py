from typing import get_args

import numpy as np
import pytest
import torch

from graphcast import InputError, probe
from graphcast.forecast import ForecastSpec
from graphcast.model import Change
from graphcast.model.signals import Site
from tests.probe.oracle import assert_same_step

TARGET = {"variable": "2m_temperature", "place": (44, 30)}
SITES = get_args(Site)


@pytest.mark.parametrize("site", SITES)
def test_a_hook_reads_and_replaces_every_row_of_its_site(tiny, noisy, device, site):
    case = noisy if site == "attention" else tiny
    model, weather, seen = case.model(device=device), case.weather(), {}

    def read(signal):
        seen.setdefault((signal.step, signal.layer), []).append(signal.values.cpu())

    runs = model.experiment(weather, steps=2, changes=probe.Hook(site, read))
    assert runs.sel(run="control", drop=True).equals(runs.sel(run="experiment", drop=True))
    layers = model.architecture.sites[site]
    assert list(seen) == [(step, layer) for step in (1, 2) for layer in layers]
    kept = model.activations(weather, weather.time.values[1], site=site)[site][0]
    np.testing.assert_array_equal([torch.cat(seen[1, layer]) for layer in layers], kept)

    def halve_in_place(signal):
        signal.values /= 2

    returned, in_place = (
        model.experiment(weather, steps=1, changes=probe.Hook(site, halve, layers[-1]))
        for halve in (lambda signal: signal.values / 2, halve_in_place)
    )
    assert returned.equals(in_place)
    assert probe.effect(returned).temperature.min() > 1e-4


@pytest.mark.parametrize("recompute", [False, True])
def test_gradients_pass_through_a_hook_to_its_own_weights(tiny, device, recompute):
    model, weather = tiny.model(device=device), tiny.weather()
    net = model.module(weather, recompute=recompute).requires_grad_(False)

    def value(gain):
        hook = probe.Hook("processor_messages", lambda signal: gain * signal.values, 2)
        return net(net(net.state(weather), hook), hook).current["u_component_of_wind"][40, 1]

    gain = torch.ones((), device=device, requires_grad=True)
    value(gain).backward()
    assert gain.grad.item() == pytest.approx((value(1.02) - value(0.98)).item() / 0.04, rel=0.01)
    learned = probe.Hook("mesh_nodes", lambda signal: gain * signal.values)
    assert model.trace(weather, step=2, changes=learned).mesh_nodes.equals(
        model.trace(weather, step=2).mesh_nodes
    )


class InOneStep(Change):
    def watcher(self, step):
        def watch(signal):
            if (signal.site, signal.step) == ("mesh_nodes", 3):
                signal.values = signal.values / 2

        return watch


@pytest.mark.parametrize("kind", ["hook", "patch"])
def test_a_resumed_run_knows_its_step(tiny, kind):
    model, weather = tiny.model(), tiny.weather()
    change = InOneStep() if kind == "hook" else probe.Patch(weather.time.values[3], 1, steps=3)
    spec = ForecastSpec.of(model, model.fit(weather), weather.time.values[1], [change])
    whole, control = list(spec.rollout(3)), list(model.rollout(weather, steps=3))
    assert [a.equals(b) for a, b in zip(whole, control, strict=True)] == [True, True, False]
    assert next(spec.rollout(3, done=[f.squeeze() for f in whole[:2]])).equals(whole[2])


def test_decode_early_and_sensitivity_follow_the_changes(tiny):
    model, weather = tiny.model(), tiny.weather()
    changes = [
        probe.Silence(1),
        probe.Bump((40, 30), 3, 4000),
        lambda step, layer, nodes: nodes * 0.9,
    ]

    def changed(weather):
        return model.experiment(weather, steps=2, changes=changes).sel(run="experiment", drop=True)

    last = model.decode_early(weather, step=2, changes=changes).isel(layer=-1, drop=True)
    assert_same_step(model, last, changed(weather).isel(prediction_timedelta=[1]))
    gradient = model.sensitivity(weather, steps=2, changes=changes, **TARGET).temperature
    push = (np.sign(gradient) * 0.2).reset_coords(drop=True)
    at = {"latitude": 44, "longitude": 30, "method": "nearest"}
    up, down = (
        changed(weather.isel(time=[0, 1]).assign(temperature=weather.temperature + s * push))
        for s in (1, -1)
    )
    moved = (up - down)["2m_temperature"].sel(**at)[0, -1].item() / 2
    assert (gradient * push).sum().item() == pytest.approx(moved, rel=0.01)


def test_a_traces_reference_can_be_another_date_or_run(tiny):
    model, weather = tiny.model(), tiny.weather()
    other, scale = weather.time.values[3], probe.Scale(0, layer=2, factor=3)
    dated = model.trace(weather, step=2, reference=str(other)[:13])
    np.testing.assert_array_equal(dated.reference_nodes, model.trace(weather, other, 2).mesh_nodes)
    effect = model.trace(weather, changes=scale, reference="control")
    assert (effect.response.max("node") > 0).values.tolist() == [False, False, True, True]
    assert not model.trace(weather, changes=scale, reference=[scale]).response.any()
    silenced = model.trace(weather, changes=probe.Silence(0))
    assert not silenced.message_response[1:, silenced.mesh_level == 0].any()
    with pytest.raises(InputError, match='not "zonal mean", "control" or a time'):
        model.trace(weather, reference="mean")


def test_patching_both_after_the_last_layer_gives_the_other_dates_change(case, device):
    model, weather = case.model(device=device), case.weather()
    first, other = weather.time.values[[1, 3]]
    names = list(model.channels.task.weather_inputs)
    start = weather[names].sel(time=first, drop=True) - weather[names].sel(time=other, drop=True)
    expected = model.forecast(weather, other, 2)[names].squeeze("time", drop=True) + start

    def patched(*changes):
        runs = model.experiment(weather, first, 2, changes=changes)
        return runs.sel(run="experiment", time=first, drop=True)

    both = patched(probe.Patch(other, part="both"))
    assert_same_step(model, both, expected)
    assert both.equals(patched(probe.Patch(other), probe.Patch(other, 0, "grid")))
    for part in "mesh", "grid":
        with pytest.raises(AssertionError):
            assert_same_step(model, patched(probe.Patch(other, part=part)), expected)
    assert patched(probe.Patch(first, 1, "both")).equals(patched())


def test_a_patch_in_a_region_changes_only_that_region(tiny):
    model, weather = tiny.model(), tiny.weather()
    patch = probe.Patch(weather.time.values[3], part="grid", place=(0, 180), radius_km=3000)
    moved = model.experiment(weather, steps=1, changes=patch).diff("run")["2m_temperature"]
    bump = probe.Bump((0, 180), radius_km=3000).on(model.graph(weather).grid)
    np.testing.assert_array_equal(moved.values.ravel() != 0, bump > 0)


def test_a_patch_is_identified_by_the_other_dates_weather_too(tiny):
    model, weather = tiny.model(), tiny.weather()
    edited, times = weather.copy(deep=True), weather.time.values
    edited.temperature[3] += 1
    plain, patched = (
        {ForecastSpec.of(model, model.fit(w), times[1], changes) for w in (weather, edited)}
        for changes in ([], [probe.Patch(times[4])])
    )
    assert (len(plain), len(patched)) == (1, 2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (probe.Hook("nodes", print), "Expected a site of grid_nodes"),
        (probe.Hook("grid_nodes", print, 1), "layers 0 or 4 for grid_nodes"),
        (probe.Hook("output", lambda signal: signal.values[:1]), "output of shape"),
        (probe.Hook("output", lambda step, layer, nodes: None), "a function of a signal"),
        (lambda signal: None, "One of a signal needs a `probe.Hook`"),
        (probe.Patch("1999-01-01"), "the data lacks"),
        (probe.Patch("2020-02-29", part="edges"), "Expected the part"),
        (probe.Patch("2020-02-29", layer=9), "`layer` from 0 to 3"),
    ],
)
def test_impossible_hooks_and_patches_are_refused(tiny, change, message):
    with pytest.raises(InputError, match=message):
        tiny.model().experiment(tiny.weather(), steps=1, changes=change)
