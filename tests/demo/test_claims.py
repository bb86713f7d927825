"""What the tour and the notebooks say of the demo is true of it."""

import numpy as np
import pytest
import torch

import graphcast
from benchmarks import demo_dynamics, demo_ensemble
from graphcast import probe, verify
from graphcast.graph import area_mean, to_xyz
from graphcast.weather.times import HOUR, LEAD
from graphcast.weather.variables import GRAVITY
from tests.conftest import require

require("netCDF4")

pytestmark = pytest.mark.slow
INIT, DAY = np.datetime64("2010-01-12T00", "ns"), 24 * HOUR


@pytest.fixture(scope="module")
def evaluation(model, weather):
    return graphcast.Evaluation(model.forecast(weather, INIT, 20), weather, "demo")


def height(fields):
    return fields.geopotential.sel(level=500).squeeze()


def test_errors_grow_fastest_in_the_northern_storm_tracks(evaluation):
    scores = evaluation.scores("latitude", against=[]).sel(estimate="value", metric="rmse")
    last = height(scores).isel({LEAD: -1})
    assert 35 < last.idxmax() < 75
    assert last.sel(latitude=slice(-15, 15)).max() < last.max() / 3


def test_the_model_beats_both_baselines_and_is_weakest_on_water(evaluation):
    scores = evaluation.scores()
    rmse = height(scores).sel(estimate="value", region="global", metric="rmse")
    ours, still, usual = (rmse.sel(contender=c) for c in ("forecast", "persistence", "climatology"))
    assert (ours < np.minimum(still, usual)).all()
    assert still[0] / usual[0] < 0.3 < 0.8 < still[7] / usual[7]
    card = verify.scorecard(scores, "climatology").sel(estimate="value").mean(LEAD)
    assert set(card.sortby(card)["name"].values[-2:]) <= {
        "specific_humidity",
        "total_precipitation_6hr",
    }


def test_the_demo_blurs_short_waves(evaluation):
    spectra = evaluation.only(["specific_humidity"], [700]).spectra().specific_humidity
    short = spectra.sel(estimate="value", wavenumber=slice(15, 29)).sum("wavenumber").squeeze()
    kept = (short.sel(signal="forecast") / short.sel(signal="truth")).values
    assert kept[19] < kept[3] < 1


def test_short_edges_speak_most_and_the_forecast_forms_with_depth(model, weather):
    sizes = probe.messages_by_level(model.trace(weather, INIT)).mean("layer").values
    assert sizes[3] > 1.5 * sizes[:3].max()
    truth = height(weather.sel(time=INIT + 6 * HOUR))
    squares = (height(model.decode_early(weather, INIT)) - truth) ** 2
    errors = squares.weighted(np.cos(np.radians(weather.latitude))).mean(["latitude", "longitude"])
    assert (errors.diff("layer") < 0).all()
    runs = (model.experiment(weather, INIT, 1, changes=probe.Silence(n)) for n in ([0, 1, 2], 3))
    long, short = (height(probe.effect(both, weather))[1] for both in runs)
    assert short > 5 * abs(long)


def test_what_europe_forgets_moves_east(model, weather):
    near = torch.tensor(model.graph(weather).mesh.nodes @ to_xyz(50, 10) > np.cos(1500 / 6371))

    def forget(step, layer, nodes):
        if (step, layer) == (1, 4):
            nodes[near] = nodes.mean(dim=0)

    squares = height(model.experiment(weather, INIT, 4, changes=forget).diff("run")) ** 2
    east = ((weather.longitude + 180) % 360 - 180).weighted(squares).mean(["latitude", "longitude"])
    assert east[-1] > east[0] + 3


@pytest.mark.parametrize("name", ["warm bump", "tropical heating", "cyclone", "warmer world"])
def test_the_demo_passes_a_classic_test(model, weather, name):
    response = demo_dynamics.on_a_preset(model, weather, name)
    found = probe.findings(probe.PRESETS[name].change, response)
    assert found
    assert [finding for finding in found if not finding.holds] == []


def test_only_the_simulator_and_bfloat16_have_a_butterfly_effect(model, weather):
    def apart(responses):
        large, tiny = (
            r.v_component_of_wind.sel({"level": 300, LEAD: DAY}).std() for r in responses
        )
        return large / tiny

    runs = (model.experiment(weather, steps=4, changes=probe.Butterfly(n)) for n in (1e-2, 1e-4))
    assert 50 < apart(map(demo_dynamics.response, runs)) < 200
    assert apart(map(probe.simulated_response, ["butterfly 0.01", "butterfly 0.0001"])) < 1.5
    exact, rounded = (
        demo_dynamics.energy_after_one_step(p, weather, 1e-4) for p in ("float32", "bfloat16")
    )
    assert exact < 2 < 100 < rounded


def test_the_successor_spreads_as_far_as_it_errs_and_not_by_shifting_whole_members(weather):
    successor = graphcast.load("demo-wn2")
    scores = demo_ensemble.scored(successor, weather, demo_ensemble.SCORED_ON)
    for name, level in demo_ensemble.FIELDS.items():
        ratios = scores[name].sel(level=level, row="spread over error")
        assert (abs(ratios - 1) < 0.2).all(), name
    crps = scores.geopotential.sel(level=500, row="CRPS") / GRAVITY
    np.testing.assert_allclose(crps, [5.22, 13.03, 19.21], rtol=0.02)
    members = height(successor.ensemble(weather, INIT, 4, members=4).isel({LEAD: -1}))
    assert area_mean(members).std() < 0.3 * area_mean(members.var("number")) ** 0.5


def test_a_member_of_the_successor_keeps_the_short_waves_that_graphcast_blurs(model, weather):
    inits = weather.time.values[1:50:16]
    kept = [
        demo_dynamics.short_wave_power(own.forecast(weather, inits, 20), weather)
        for own in (model, graphcast.load("demo-wn2"))
    ]
    assert kept[0] < 0.5 < 0.7 < kept[1] < 1.3
