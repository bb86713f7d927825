"""Every result keeps its data's credit, and two models' forecasts are never pooled."""

from dataclasses import replace

import pytest

import graphcast
from graphcast import InputError, probe, verify
from tests import grib
from tests.conftest import PARITY, Case, require
from tests.weather.conftest import T2

CREDIT, PLACE = "Some centre, CC BY 4.0", (45, 300)
TARGET = {"variable": "msl", "place": PLACE}


def runs(model, weather):
    return model.experiment(weather, steps=1, changes=probe.Skip([1]))


def judged(model, weather):
    members = model.ensemble(weather, steps=1, members=2)
    return graphcast.Evaluation(members, weather.drop_attrs(deep=False)).only([T2])


RESULTS = {
    "forecast": lambda m, w: m.forecast(w, steps=1),
    "rollout": lambda m, w: next(m.rollout(w, steps=1)),
    "ensemble": lambda m, w: m.ensemble(w, steps=1, members=2),
    "experiment": runs,
    "effect": lambda m, w: probe.effect(runs(m, w)),
    "decode_early": lambda m, w: m.decode_early(w),
    "trace": lambda m, w: m.trace(w),
    "principal_components": lambda m, w: probe.principal_components(m.trace(w)),
    "similarity": lambda m, w: probe.similarity(m.trace(w), PLACE),
    "messages_by_level": lambda m, w: probe.messages_by_level(m.trace(w)),
    "messages": lambda m, w: m.messages(w, place=PLACE),
    "sensitivity": lambda m, w: m.sensitivity(w, **TARGET),
    "influence": lambda m, w: probe.influence(m.sensitivity(w, **TARGET)),
    "attribute": lambda m, w: m.attribute(w, **TARGET),
    "optimise_initial": lambda m, w: m.optimise_initial(w, steps=1, iterations=1),
    "activations": lambda m, w: m.activations(w, w.time.values[1]),
    "derive": lambda m, w: graphcast.derive(w, "wind_speed"),
    "persistence": lambda m, w: graphcast.persistence(w, m.forecast(w, steps=1)),
    "physics": lambda m, w: verify.physics(m.forecast(w, steps=1)),
    "find_lows": lambda m, w: verify.find_lows(w),
    "scorecard": lambda m, w: verify.scorecard(judged(m, w).scores(), "persistence"),
    "spectra": lambda m, w: judged(m, w).spectra(),
    "density": lambda m, w: judged(m, w).density(),
    "ranks": lambda m, w: judged(m, w).ranks(),
}


@pytest.fixture(scope="module")
def credited():
    case = Case(PARITY / "era5_task")
    return case.model(), case.weather().assign_attrs(credit=CREDIT)


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_keeps_the_credit(credited, name):
    assert RESULTS[name](*credited).attrs["credit"] == CREDIT


def test_stored_activations_keep_the_credit(credited, tmp_path):
    require("zarr", "filelock")
    model, weather = credited
    stored = model.activations(weather, weather.time.values[1], out=tmp_path / "a.zarr")
    assert stored.attrs["credit"] == CREDIT


def test_merged_sources_keep_every_credit(forecast, truth):
    for data, opening in (forecast, graphcast.open_forecast), (truth, graphcast.open_weather):
        parts = [data.isel(time=[k]).assign_attrs(credit=name) for k, name in enumerate("AB")]
        assert opening(parts).attrs["credit"] == "A\nB"


@pytest.mark.parametrize("attribute", ["model", "model_name"])
def test_two_models_on_different_dates_are_refused(forecast, attribute):
    def named(*names):
        return [forecast.isel(time=[k]).assign_attrs({attribute: n}) for k, n in enumerate(names)]

    with pytest.raises(InputError, match="several models: first, second"):
        graphcast.open_forecast(named("first", "second"))
    assert graphcast.open_forecast(named("first", "first")).sizes["time"] == 2


def test_models_are_told_apart_by_their_weights(credited):
    model, weather = credited
    weights = {name: 0.9 * values for name, values in model.checkpoint.weights.items()}
    namesake = graphcast.Model(replace(model.checkpoint, weights=weights), model.name)
    renamed = graphcast.Model(model.checkpoint, "renamed")
    first, start = model.forecast(weather, steps=1), weather.time.values[2]
    with pytest.raises(InputError, match="several models"):
        graphcast.open_forecast([first, namesake.forecast(weather, start, 1)])
    assert graphcast.open_forecast([first, renamed.forecast(weather, start, 1)]).time.size == 2


def test_two_centres_forecasts_in_grib_are_refused(forecast, tmp_path):
    for k, centre in enumerate(["ecmf", "kwbc"]):
        keys = {"centre": centre, "shortName": "2t", "step": 6}
        grib.append(tmp_path / "both.grib2", forecast[T2][k, 0], forecast.time.values[k], **keys)
    with pytest.raises(InputError, match="several models: ecmf, kwbc"):
        graphcast.open_forecast(tmp_path)
