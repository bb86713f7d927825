from pathlib import Path

import numpy as np
import pytest

import graphcast
from benchmarks import demo_dynamics, demo_ensemble, demo_features
from benchmarks.skill import skill
from graphcast import demo, probe, verify
from graphcast.weather.times import parse_time
from tests.conftest import require

require("netCDF4")


def test_bundle_is_under_32_megabytes_and_weathernext2_adds_under_6():
    def size(folder):
        return sum(file.stat().st_size for file in folder.rglob("*"))

    successor = size(demo.MODELS["demo-wn2"])
    assert successor < 6e6
    assert size(Path(demo.__file__).parent) - successor < 32e6


def test_weather_is_held_out_and_has_a_climatology(model, weather):
    assert weather.attrs["simulated"]
    assert weather.time.min() > parse_time(model.checkpoint.training["last"])
    assert weather.time.dt.dayofyear.isin(graphcast.open_climatology("demo").dayofyear).all()


@pytest.mark.slow
def test_z500_skill(model, weather):
    assert (skill(model, weather, "geopotential", every=6)[0, 1:] <= [0.2, 0.45, 0.65]).all()


def test_ten_days_stay_within_the_range_of_weather(model, weather):
    last = model.forecast(weather, steps=40).isel(prediction_timedelta=-1)
    for name in last:
        margin = 0.25 * (weather[name].max() - weather[name].min())
        assert weather[name].min() - margin < last[name].min(), name
        assert last[name].max() < weather[name].max() + margin, name


def test_ten_days_keep_the_weathers_waves(model, weather):
    forecast = model.forecast(weather, steps=40).isel(prediction_timedelta=slice(-4, None))
    power = graphcast.Evaluation(forecast, weather, variables=["z"], levels=[500]).spectra()
    storms = power.geopotential.sel(estimate="value", wavenumber=slice(4, 12))
    assert 0.5 < storms.sel(signal="forecast").sum() / storms.sel(signal="truth").sum() < 2


def test_every_layer_responds_to_the_weather(model, weather):
    early, late = (model.trace(weather, weather.time[i]) for i in (1, 60))
    assert (early.weather_share[1:] >= 1 / 3).all()
    assert (late.weather_share[1:] >= 1 / 3).all()
    for layer in early.layer:  # the default picture changes with the date
        assert np.corrcoef(early.response[layer], late.response[layer])[0, 1] < 0.9


def test_the_simulated_earth_has_the_real_ones_mass(weather):
    assert (abs(verify.physics(weather).mean_pressure - 101_200) < 400).all()
    assert weather.mean_sea_level_pressure.min() < 97_000


@pytest.mark.parametrize("name", probe.PRESETS)
def test_the_simulator_bears_out_each_presets_theory(name):
    change = probe.PRESETS[name].change
    found = probe.findings(change, probe.simulated_response(name).chunk())  # lazy, as the page's
    assert [finding.claim for finding in found if not finding.holds] == []
    assert found or change.size > 1e-3


@pytest.mark.slow
def test_it_responds_to_held_out_bumps_as_its_simulator_does(model, weather):
    found = demo_dynamics.on_other_bumps(model, weather)
    # Over the whole globe, showers that no model can foresee hold day 1 under about 0.76.
    assert (found["T500 nearby"].mean("time") >= [0.7, 0.4]).all()
    assert found.T500.mean("time")[1] >= 0.4
    assert found.left.max() < 0.5


@pytest.mark.slow
def test_512_features_explain_85_per_cent_on_held_out_dates(model, weather):
    activations = model.activations(weather, layers=4)
    assert demo_features.learned(activations) >= 0.85
    bundled = probe.Dictionary.load("demo")
    assert bundled.explained(activations) >= 0.85
    assert parse_time(bundled.period.partition("/")[2]) < weather.time.min()


@pytest.mark.slow
def test_silencing_the_top_messages_does_what_they_predict(model, weather):
    moved = demo_features.silenced(model, weather)
    assert moved["top"] == pytest.approx(moved["predicted"], rel=0.5)
    assert -moved["top"] > 10 * moved["random of the top 1,000"] > 10 * moved["random"]


@pytest.mark.slow
def test_an_optimised_input_halves_day_3s_error_and_cuts_day_5s_by_a_quarter(model, weather):
    before, after = demo_features.optimised(model, weather)
    assert (after / before <= [0.5, 0.75]).all()


@pytest.mark.slow
def test_eight_members_beat_the_control_and_spread_as_far_as_they_err(model, weather):
    scores = demo_ensemble.scored(model, weather, demo_ensemble.SCORED_ON)
    error, crps, ratio = scores.geopotential.sel(level=500).values
    assert (crps <= 0.85 * error).all()
    assert ratio == pytest.approx(1, abs=0.2)
