"""The identities that 0.9.0 gave. Users' stored work is found by them, so none may ever change."""

import sys
from dataclasses import dataclass, fields, is_dataclass
from importlib import import_module
from inspect import getsource
from pkgutil import walk_packages

import numpy as np
import pytest
import xarray as xr

import graphcast
from graphcast import probe
from graphcast._util import identity
from graphcast._util.identity import pin, stored_repr
from graphcast.forecast import Ensemble, ForecastSpec, digest_of
from graphcast.forecast.perturbations import LaggedStart, OtherTraining, PerturbedTendencies
from graphcast.forecast.request import Request
from graphcast.forecast.store import format1
from graphcast.forecast.store.resumable import mark_of
from graphcast.graph import Grid
from graphcast.model.changes import Change
from graphcast.model.config import Task
from graphcast.model.networks.graphcast_architecture import GraphCastArchitecture
from graphcast.model.networks.weathernext2_architecture import WeatherNext2Architecture
from graphcast.model.noise import Draw
from graphcast.probe.features.activation_store import ActivationRequest
from graphcast.probe.gradients.targets import ErrorTarget
from graphcast.weather.lazy import GAPS
from graphcast.weather.provenance import Carried, with_provenance
from tests.conftest import require

PLACE, WEIGHTS = (40.5, 20), np.arange(6, dtype="f4").reshape(3, 2)
FIELD = xr.Dataset(
    {"t2m": (("latitude", "longitude"), WEIGHTS, {"units": "K"})},
    {"latitude": [-10.0, 0, 10], "longitude": [0.0, 180]},
    {"title": "an increment"},
)
DICTIONARY = probe.Dictionary(WEIGHTS, -WEIGHTS, WEIGHTS[1], 2, 1, "tiny", "0123", "2020/2021")
# The fields of each differ from one another and from their defaults.
EXAMPLES = [
    (probe.Add(FIELD, True), "c51c99ca9d2cfd5f"),
    (probe.Bump(PLACE, 1.5, 900, "geopotential", 500), "91f4ef3254d89934"),
    (probe.Butterfly(0.01), "edc61b859fa41bc8"),
    (probe.Heating(PLACE, 0.3), "025e6b69e4d72f83"),
    (probe.Hook("output", probe.Skip(1), 2), "b31428cc1c1f544a"),
    (probe.Patch("2020-02-29", 1, "both", PLACE, 900, (2, 3)), "f2d6618df4baa26c"),
    (probe.Scale(range(3), 1, 0.5, PLACE, 900), "d37e280cbc1e22fc"),
    (probe.Silence([0, 1]), "8d659d801e7245d0"),
    (probe.Skip(2), "e16718fa17182505"),
    (probe.Steady(FIELD.drop_attrs()), "eb3a699e0cbab18a"),
    (probe.Steer(DICTIONARY, 1, 2.5, PLACE, 900), "88adf9ad65bf2950"),
    (probe.Vortex(PLACE, 6, 900, False), "bb7e482cc796ed53"),
    (probe.Warming(1.5), "59f366f028fde8ba"),
    (PerturbedTendencies(7, 3, 0.19), "b575927a9ac75f60"),
    (LaggedStart(np.datetime64("2020-02-29T00", "ns")), "e5c75bca1927f240"),
    (probe.Noise(WEIGHTS, 7, 3), "ec172645d5f595cc"),
    (probe.ShiftNoise(3, 1.5, None), "6c2d38aebb644be2"),
    (OtherTraining("0123"), "107c8b9461412bf8"),
    (
        WeatherNext2Architecture(1.0, 5, 512, 16, 4, 15, 2048, 30, 31, 33, 0.7, 3.0),
        "922f51797e88548f",
    ),
    (DICTIONARY, "ea689a6356a23c10"),
    (probe.Target("temperature", 850, PLACE, True), "c2c2f38ad2d03b70"),
    (ErrorTarget("temperature", 850, "tropics", True), "03bf15d3ba272fc6"),
    (Grid.regular(45), "594090649fa87834"),
    (GraphCastArchitecture(1.0, 5, 512, 16, 2, 0.7, 0.62), "59d726a227fc466e"),
    (
        Task(("temperature",), ("geopotential",), ("year_progress_sin",), (500, 850)),
        "cd7665eb06b24a9d",
    ),
]
each_example = pytest.mark.parametrize(
    ("example", "digest"), EXAMPLES, ids=[type(example).__name__ for example, _ in EXAMPLES]
)


@pytest.fixture
def rewritten(monkeypatch):
    """Rebuilds an object in another module, with other names and two more fields."""
    monkeypatch.setattr(identity, "_PINS", pins := dict(identity._PINS))

    def rebuild(example, **more):
        cls, names = type(example), [f.name for f in fields(example)]
        lines = ["from dataclasses import dataclass, field", "@dataclass(frozen=True)"]
        later = {f.name: f" = {f.default!r}" for f in fields(cls) if f.name in pins[cls].later}
        lines += ["class Renamed:", *(f"    new_{n}: object{later.get(n, '')}" for n in names)]
        lines += ["    added: float = 1.0", "    listed: list = field(default_factory=list)"]
        exec("\n".join(lines), scope := {"__name__": "graphcast.model"})
        pin(scope["Renamed"], pins[cls].name, *pins[cls].first, later=pins[cls].later)
        return scope["Renamed"](*(getattr(example, name) for name in names), **more)

    return rebuild


@each_example
def test_each_stored_class_keeps_its_identity(example, digest):
    assert digest_of(example)[:16] == digest


@each_example
def test_new_names_and_new_fields_at_their_defaults_change_nothing(example, digest, rewritten):
    assert digest_of(rewritten(example))[:16] == digest
    assert digest_of(rewritten(example, added=np.int64(1)))[:16] == digest
    assert stored_repr(rewritten(example)) == stored_repr(example)
    others = [rewritten(example, added=value) for value in (2, None, np.ones(2))]
    others += [example, rewritten(example, listed=[0])]
    assert len(set(map(digest_of, others))) == len(set(map(stored_repr, others))) == len(others)


def test_a_module_that_is_edited_keeps_its_identities(monkeypatch):
    monkeypatch.setattr(identity, "_PINS", dict(identity._PINS))
    source = getsource(sys.modules[Grid.__module__]).replace("pin(Grid", "pin(Lattice")
    for old, new in {
        "class Grid:": "class Lattice:",
        "latitude: tuple[float, ...]": "rows: tuple[float, ...]",
        "longitude: tuple[float, ...]": "columns: tuple[float, ...]\n    flat: bool = False",
    }.items():
        assert source.count(old) == 1
        source = source.replace(old, new)
    exec(source, scope := {"__name__": "graphcast.model", "Grid": None})
    lattice, grid = scope["Lattice"].regular(45), Grid.regular(45)
    assert (digest_of(lattice), stored_repr(lattice)) == (digest_of(grid), repr(grid))


def test_a_later_field_can_be_renamed_too(monkeypatch):
    monkeypatch.setattr(identity, "_PINS", {})

    @dataclass
    class Before:
        size: float
        shape: str = "round"

    @dataclass
    class After:
        width: float
        outline: str = "round"

    pin(Before, "Spot", "size")
    pin(After, "Spot", "size", later=["shape"])
    assert digest_of([Before(1), Before(1, "flat")]) == digest_of([After(1), After(1, "flat")])
    for names in ("shape", "size"), ("depth", "size"), ("size", "shape", "depth"):
        with pytest.raises(TypeError, match="have to begin in the order"):
            pin(Before, "Spot", *names)


def test_every_change_has_a_literal_identity_and_a_name_of_its_own():
    require("netCDF4", "zarr")
    for package in "model", "forecast", "probe":
        for module in walk_packages([f"{graphcast.__path__[0]}/{package}"], f"{package}."):
            if module.name != "probe.shapes":  # PyVista loads slowly
                import_module(f"graphcast.{module.name}")
    kinds = [Change]
    for kind in kinds:
        kinds += kind.__subclasses__()
    own = {k for k in kinds if k.__module__.startswith("graphcast")} - {Change, probe.Increment}
    assert own == {type(example) for example, _ in EXAMPLES if isinstance(example, Change)}
    assert all(map(is_dataclass, own))
    assert len({pinned.name for pinned in identity._PINS.values()}) == len(identity._PINS)


def test_a_class_of_this_package_without_a_pin_has_no_identity():
    with pytest.raises(TypeError, match="Ensemble enters an identity, so it needs a `pin`"):
        digest_of(Ensemble())


def test_a_users_subclass_is_not_taken_for_its_parent():
    class Mine(probe.Skip):
        pass

    assert digest_of(Mine(2)) != digest_of(probe.Skip(2))


def test_how_a_dataset_was_opened_is_no_part_of_its_identity():
    opened = with_provenance(FIELD.copy(), is_remote=True)
    opened.t2m.attrs[GAPS] = Carried.of("some frames are missing", None)
    assert digest_of(probe.Add(opened)) == digest_of(probe.Add(FIELD))
    assert GAPS not in FIELD.t2m.attrs


def test_checkpoints_keep_their_identities(case):
    assert (
        case.model().checkpoint.digest
        == {
            "era5_task": "a5d6e2fc8996344a87c0475df30b25700ab904d04c1268156fb5e045c00bd7fa",
            "operational_task": "f40ff9253a89690ec27cf04112112d8154447096257611e2a58d34a4e51f8a35",
        }[case.folder.name]
    )


def test_forecasts_keep_their_identities(tiny):
    model, weather = tiny.model(), tiny.weather()
    fitted, init = model.fit(weather), weather.time.values[1]
    changes = [(), [probe.Bump(PLACE)], [probe.Steady.of(fitted, init), probe.Skip(1)]]
    specs = [ForecastSpec.of(model, fitted, init, these) for these in changes]
    assert [spec.digest for spec in specs] == [
        "6aed3c6fed67980fa7b83b2b949fb68b4ffeeb85e1cbe9321edc5dc249690164",
        "b7e29becfdbc79297a3fd3c1ea2f2cd6a7d1252d23ac15032314b3ec95402cd1",
        "e598f3546577d4cdbae06d7941eb501a4473f10bf9ba78cb5e9425520a887e64",
    ]
    assert mark_of(specs[0]) == 105799091884758
    assert [format1.folder_name(spec, lambda _: None) for spec in specs[:2]] == [
        "3d976268ebf6d8a4177cf2a8d2e9da8a",
        "e6ab16bc6b2e8d2d8c43e74f41d184f4",
    ]


@pytest.mark.parametrize(
    ("method", "record", "digest"),
    [
        ("tendencies", {"seed": 7, "size": 0.19}, "5663629860c775f6"),
        ("lagged", {}, "0bae9e2c3865341d"),
        ("analyses", {}, "ad387356e567ff9f"),
    ],
)
def test_ensembles_keep_their_identities(tiny, method, record, digest):
    model, weather = tiny.model(), tiny.weather()
    if method == "analyses":
        members = xr.DataArray(np.float32([0, 1]), {"number": [0, 1]})
        weather = weather.assign(temperature=weather.temperature + members)
    request = Request(model, [weather], 2, variables=("t",), ensemble=Ensemble(2, 7, None, method))
    assert request.spec(weather.time.values[2], 1).digest[:16] == digest
    assert request.record == {
        "format": 2,
        "numerics": 1,
        "model": model.checkpoint.digest,
        "precision": "float32",
        "steps": 2,
        "variables": ["temperature"],
        "levels": [50, 100, 150, 200, 250, 300, 400, 500, 600, 700, 850, 925, 1000],
        "ensemble": {"method": method, **record},
    }


def test_stores_of_activations_keep_their_identity(tiny):
    model = tiny.model()
    assert ActivationRequest(model, [tiny.weather()], 1, layers=1).record == {
        "format": 2,
        "numerics": 1,
        "model": model.checkpoint.digest,
        "precision": "float32",
        "steps": 1,
        "variables": ["mesh_nodes"],
        "site": "mesh_nodes",
        "layers": [1],
        "grid": "5021ec0898a7d5bbf36da2f842ca4578730731884ed5d00e23233801eb419947",
    }


def test_weathernext2_keeps_its_identity_and_its_noise(noisy):
    model, weather = noisy.model(), noisy.weather()
    assert model.checkpoint.digest[:16] == "dbf69df0f8fcdd87"
    request = Request(model, [weather], 1, ensemble=Ensemble(3, 7))
    assert request.spec(weather.time.values[1], 2).digest[:16] == "c771a349485996cc"
    assert Draw(7, 2)(weather.time.values[1], 3, 2).tolist() == pytest.approx(
        [0.2654193, -0.7633386]
    )
