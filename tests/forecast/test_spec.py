from dataclasses import dataclass, field, replace

import numpy as np
import pytest
import torch
import xarray as xr

import graphcast
from benchmarks.official_sizes import random_checkpoint
from graphcast import InputError, probe
from graphcast.forecast.spec import ForecastSpec, numerics_version
from graphcast.graph import Grid
from graphcast.model.changes import Change, as_changes
from graphcast.model.channels import Channels


def spec(model, weather, *changes):
    return ForecastSpec.of(model, model.fit(weather), weather.time.values[1], changes)


@dataclass(frozen=True)
class Holding(Change):
    content: object = field(repr=False)


class Plain(Change):
    def __init__(self, content):
        self.content = content


def test_whatever_changes_the_forecast_changes_the_digest(tiny, monkeypatch):
    model, weather = tiny.model(), tiny.weather()
    checkpoint, statistics = model.checkpoint, model.channels.statistics

    def nudged(name):
        other = weather.copy(deep=True)
        other[name].values.flat[0] += 0.25
        return other

    def doubled(table):
        tables = replace(statistics, **{table: 2 * getattr(statistics, table)})
        return replace(checkpoint, channels=Channels(model.channels.task, tables))

    heavier = replace(checkpoint, weights={k: 2 * v for k, v in checkpoint.weights.items()})
    checkpoints = [heavier, *map(doubled, vars(statistics))]
    models = [graphcast.Model(other, precision="float32") for other in checkpoints]
    weathers = [
        weather,
        nudged("temperature"),
        nudged("land_sea_mask"),
        weather.assign_coords(time=weather.time + np.timedelta64(6, "h")),
        weather.assign_coords(longitude=weather.longitude + 1),
    ]
    one, two = probe.Skip(1), probe.Skip(2)
    changes = [(one,), (two,), (probe.Silence(1),), (one, two), (two, one), (one, one)]
    specs = [
        *(spec(other, weather) for other in (*models, tiny.model(precision="bfloat16"))),
        *(spec(model, other) for other in weathers),
        *(spec(model, weather, *these) for these in changes),
    ]
    monkeypatch.setattr("graphcast.forecast.spec.numerics_version", lambda *_: 99)
    specs.append(spec(model, weather))
    assert len(set(specs)) == len(specs)


def test_names_and_spellings_do_not(tiny):
    model, weather = tiny.model(), tiny.weather()
    renamed = graphcast.Model(model.checkpoint, "another name", precision="float32")
    assert spec(renamed, weather.isel(time=[0, 1])) == spec(model, weather)
    bumps = probe.Bump((40, 20), 2), probe.Bump([40.0, np.float32(20)], 2.0)
    assert len({spec(model, weather, bump) for bump in bumps}) == 1


@pytest.mark.parametrize("kind", [Holding, Plain])
@pytest.mark.parametrize(
    "wrap", [np.array, torch.tensor, xr.DataArray, lambda v: {"t": xr.Dataset({"t": ("x", v)})}]
)
def test_changes_are_told_apart_by_what_they_hold(tiny, kind, wrap):
    model, weather, values = tiny.model(), tiny.weather(), np.ones(5000)
    other = values.copy()
    other[2500] += 1e-9
    first, again, second = (spec(model, weather, kind(wrap(v))) for v in (values, values, other))
    assert first == again != second


def test_a_function_has_no_digest(tiny):
    with pytest.raises(InputError, match="function cannot be stored"):
        spec(tiny.model(), tiny.weather(), *as_changes(lambda *_: None))


def test_an_input_that_changes_is_not_forecast_under_the_old_digest(tiny):
    made = spec(tiny.model(), tiny.weather())
    made.weather.load().temperature.values[1] += 1
    with pytest.raises(InputError, match="changed while it was in use"):
        made.rollout(1)


def test_only_the_official_graphs_have_other_numerics_than_format_1():
    model = graphcast.Model(random_checkpoint("small", latent_size=2, gnn_msg_steps=1))
    assert [numerics_version(model, Grid.regular(spacing)) for spacing in (1, 2)] == [2, 1]
