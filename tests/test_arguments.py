"""Arguments that make no sense are refused at once, and NumPy's numbers behave as Python's."""

import itertools
import re
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import xarray as xr

import graphcast
from graphcast import InputError, lorenz96, probe, verify
from graphcast._util import errors
from graphcast.probe import Dictionary
from tests.conftest import PARITY, Case

NO_NUMBERS = [True, np.True_, np.nan, np.inf, -np.inf, 10**400, "3", None, [3], np.timedelta64(3)]


@pytest.mark.parametrize("value", NO_NUMBERS, ids=errors.shown)
def test_the_shared_checks_refuse_what_is_no_number(value):
    for check in (
        errors.check_finite,
        errors.check_positive,
        lambda **size: errors.check_count(0, 9, **size),
        lambda **size: errors.check_between(0, 9, **size),
        lambda size: errors.within([size], 0, 9, "a size"),
    ):
        with pytest.raises(InputError, match="size"):
            check(size=value)


@pytest.mark.parametrize("kind", [np.uint8, np.int64, np.array, xr.DataArray, torch.tensor])
def test_other_libraries_integers_become_pythons(kind):
    assert errors.is_count(kind(3), 3, 3)
    assert type(errors.python_number(kind(3))) is int
    assert errors.within(kind(3), 0, 9, "layers") == errors.within([kind(3)], 0, 9, "layers") == [3]


@pytest.mark.parametrize("endless", [range(10**30), itertools.repeat(1), np.arange(10**6)])
def test_a_huge_list_is_refused_in_a_few_words(endless):
    with pytest.raises(InputError, match=r"^Expected layers from 0 to 9, got .{1,80}$"):
        errors.within(endless, 0, 9, "layers")


PLACE, HUGE = (40, 20), range(10**9)
NO_COUNTS = [True, np.nan, np.inf, 1.5, -1, 10**12, "2", HUGE]
NO_AMOUNTS = [True, np.nan, np.inf, "2", HUGE]
NO_OBJECTS = [5, np.nan, HUGE, xr.Dataset({"mine": 1})]


@pytest.fixture(scope="module")
def given():
    tiny = Case(PARITY / "era5_task")
    model, weather = tiny.model(), graphcast.open_weather(tiny.weather()).load()
    return SimpleNamespace(
        model=model,
        weather=weather,
        init=weather.time.values[1],
        graph=model.graph(weather),
        trace=model.trace(weather),
        states=model.activations(weather, layers=1),
        evaluation=graphcast.Evaluation(model.forecast(weather, steps=1), weather, levels=[500]),
        changed=lambda change: model.experiment(weather, steps=1, changes=change),
    )


COUNTS = {
    "steps": lambda g, n: g.model.forecast(g.weather, steps=n),
    "ensemble's steps": lambda g, n: g.model.ensemble(g.weather, steps=n, members=2),
    "experiment's steps": lambda g, n: g.model.experiment(g.weather, steps=n),
    "gradient's steps": lambda g, n: g.model.sensitivity(
        g.weather, steps=n, variable="t2m", place=PLACE
    ),
    "members": lambda g, n: g.model.ensemble(g.weather, steps=1, members=n),
    "step": lambda g, n: g.model.trace(g.weather, step=n),
    "layers": lambda g, n: g.model.activations(g.weather, g.init, layers=n),
    "hook's layers": lambda g, n: g.changed(probe.Hook("mesh_nodes", lambda _: None, n)),
    "skipped": lambda g, n: g.changed(probe.Skip(n)),
    "mesh": lambda g, n: probe.census(probe.build_graph(n, 30)),
    "components": lambda g, n: probe.principal_components(g.trace, n),
    "active": lambda g, n: Dictionary.fit(g.states, 8, n, updates=2).to_dataset(),
    "dictionary's layer": lambda g, n: Dictionary.load("demo", layer=n).to_dataset(),
    "fast variables": lambda g, n: lorenz96.simulate(lorenz96.System(fast=n), 0.01),
}
AMOUNTS = {
    "resolution": lambda g, x: probe.feeders(probe.build_graph(1, x)),
    "latitude": lambda g, x: probe.reach(g.graph, (x, 0)),
    "depth": lambda g, x: g.changed(probe.Vortex(PLACE, x, np.int16(2000))),
    "bound": lambda g, x: g.model.sensitivity(g.weather, variable="t2m", region=(0, 60, 0, x)),
}
OBJECTS = {
    "model": lambda g, x: graphcast.load(x),
    "checkpoint": lambda g, x: graphcast.Model(x),
    "changes": lambda g, x: g.changed(x),
    "place": lambda g, x: g.model.messages(g.weather, place=x),
    "region": lambda g, x: g.model.sensitivity(g.weather, variable="t2m", region=x),
    "out": lambda g, x: g.model.activations(g.weather, out=x),
    "dictionary": lambda g, x: Dictionary.load(x),
    "features": lambda g, x: probe.match_features(x, g.states, g.weather),
    "graph": lambda g, x: probe.census(x),
    "trace": lambda g, x: probe.similarity(x, PLACE),
    "response": lambda g, x: probe.pattern_correlation(x, x),
    "scores": lambda g, x: verify.spread_over_error(x, 2),
    "weather": lambda g, x: g.model.forecast(x),
    "init": lambda g, x: g.model.forecast(g.weather, x),
    "device": lambda g, x: graphcast.Model(g.model.checkpoint, device=[x]),
    "derived": lambda g, x: graphcast.derive(x, "wind_speed"),
    "scores' region": lambda g, x: g.evaluation.scores(region=x),
    "ranks' region": lambda g, x: g.evaluation.density(region=x),
    "baselines": lambda g, x: g.evaluation.scores(against=x),
    "latitudes": lambda g, x: g.evaluation.spectra(x),
    "levels": lambda g, x: g.evaluation.only(["t"], x).scores(),
    "variables": lambda g, x: g.evaluation.only(x).scores(),
    "months": lambda g, x: verify.thresholds(g.weather, months=[x, 13]),
    "criteria": lambda g, x: verify.find_lows(g.weather, criteria=x),
    "tracks": lambda g, x: verify.track_errors(x, x),
    "scorecard": lambda g, x: verify.scorecard(x, "persistence"),
    "runs": lambda g, x: probe.effect(x),
    "gradient": lambda g, x: probe.influence(x),
    "system": lambda g, x: lorenz96.simulate(x),
}


@pytest.mark.parametrize(
    ("call", "values"),
    [
        pytest.param(call, values, id=name)
        for calls, values in ((COUNTS, NO_COUNTS), (AMOUNTS, NO_AMOUNTS), (OBJECTS, NO_OBJECTS))
        for name, call in calls.items()
    ],
)
def test_a_senseless_argument_is_refused(given, call, values):
    for value in values:
        with pytest.raises(InputError):
            call(given, value)


@pytest.mark.filterwarnings("ignore:The forecast from")
@pytest.mark.parametrize(
    ("call", "number"),
    [pytest.param(call, np.uint8(2), id=name) for name, call in COUNTS.items()]
    + [pytest.param(call, np.int8(30), id=name) for name, call in AMOUNTS.items()],
)
def test_numpys_smallest_integers_give_the_same_result(given, call, number):
    xr.testing.assert_equal(call(given, number), call(given, int(number)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda g: Dictionary.load(None), "`source` to be a path"),
        (lambda g: Dictionary.fit(g.states, 65_536, 65_536), "`active` from 1 to 1,024"),
        (lambda g: g.model.check(g.weather, read_gb=np.nan), "read_gb"),
        (lambda g: verify.Criteria(search_km=np.nan), "search_km"),
        (lambda g: verify.find_lows(g.weather, most=True), "most"),
        (lambda g: lorenz96.simulate(duration=1e12), "duration"),
        (lambda g: lorenz96.experiment(window=True), "window"),
        (lambda g: lorenz96.experiment(updates=10**12), "at most a million"),
        (lambda g: lorenz96.experiment(lorenz96.System(slow=1000, fast=1000)), "smaller system"),
        (lambda g: lorenz96.System(forcing=np.inf), "finite forcing"),
    ],
)
def test_a_refusal_names_the_argument(given, call, message):
    with pytest.raises(InputError, match=message):
        call(given)


def test_features_that_cannot_fit_in_memory_are_refused(given, monkeypatch):
    monkeypatch.setattr("graphcast.model.hardware.memory.free_memory", lambda _: 10**8)
    with pytest.raises(InputError, match="Lower `features` or `active`"):
        Dictionary.fit(given.states, 65_536, 1024)
    assert len(Dictionary.fit(given.states, 64, 4, updates=1)) == 64


def test_a_tuning_longer_than_its_truth_runs_nothing_and_says_what_would_do(given, monkeypatch):
    def run(*_, **__):
        raise RuntimeError("began")

    monkeypatch.setattr("graphcast.verify.tuning.Request.in_memory", run)
    with pytest.raises(InputError, match="needs the true weather") as refusal:
        given.model.tune_ensemble(given.weather, given.init, steps=1460)
    most = int(re.search(r"steps=(\d+)", str(refusal.value))[1])
    with pytest.raises(InputError, match="needs the true weather"):
        given.model.tune_ensemble(given.weather, given.init, steps=most + 1)
    with pytest.raises(RuntimeError, match="began"):
        given.model.tune_ensemble(given.weather, given.init, steps=most)
