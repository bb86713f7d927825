import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
import xarray as xr

import graphcast
from graphcast import InputError
from graphcast.forecast.perturbations import PerturbedTendencies
from graphcast.graph import to_xyz
from graphcast.model.rollout import Stepper
from graphcast.weather import LEAD, STEP
from tests.conftest import PARITY, TESTS, require

TINY = PARITY / "era5_task"
pytestmark = pytest.mark.filterwarnings("ignore:The forecast from")


@pytest.fixture
def command():
    require("zarr", "click", "filelock", "dask", "netCDF4")
    from tests.commands import run

    def forecast(out, *options, data=TINY / "input.nc", **outcome):
        inputs = "--model", TINY, "--data", data, "--precision", "float32", "--steps", 2
        return run("forecast", *inputs, "--out", out, *options, **outcome)

    return forecast


@pytest.fixture
def steps_taken(monkeypatch):
    taken, step = [], Stepper.step
    monkeypatch.setattr(Stepper, "step", lambda *given: taken.append(None) or step(*given))
    return taken


def assert_same(path, expected):
    xr.testing.assert_equal(graphcast.open_forecast(path), graphcast.open_forecast(expected))


def test_the_random_field_has_the_stated_variance_and_correlations():
    points = torch.tensor(to_xyz(0, np.degrees(np.array([0, 700, 1400]) / 6371))).float()
    init = np.datetime64("1959-01-01", "ns")
    fields = np.array(
        [
            [PerturbedTendencies(0, number, 1).field(points, init, step) for step in (1, 3)]
            for number in range(3000)
        ]
    )
    assert fields.std(0) == pytest.approx(1, abs=0.05)
    assert np.corrcoef(fields[:, 1].T)[0, 1:] == pytest.approx(np.exp([-0.5, -2]), abs=0.05)
    assert np.corrcoef(fields[..., 0].T)[0, 1] == pytest.approx(np.exp(-1), abs=0.05)
    assert np.corrcoef(fields[1:, 0, 0], fields[:-1, 0, 0])[0, 1] == pytest.approx(0, abs=0.05)


def test_a_members_first_change_is_the_controls_times_one_field(case, device):
    model, weather = case.model(device=device), case.weather()
    member = model.ensemble(weather, steps=1, members=2, seed=5, size=0.3).isel(number=1).squeeze()
    control, init = model.forecast(weather, steps=1).squeeze(), weather.time.values[1]
    points = torch.tensor(model.graph(weather).grid_xyz).float()
    factor = 1 + 0.3 * PerturbedTendencies(5, 1, 0.3).field(points, init, 1).clamp(-2, 2).numpy()
    for name in model.channels.outputs:
        expected = control[name]
        if name in model.channels.task.input_variables:
            start = weather[name].sel(time=init)
            expected = start + (expected - start) * factor.reshape(start.shape[-2:])
        assert abs(member[name] - expected).max() < 1e-3 * model.channels.output_scale(name).max()


def test_a_member_depends_on_nothing_but_its_seed_and_number(tiny):
    model, weather = tiny.model(), tiny.weather()
    many = model.ensemble(weather, weather.time.values[1:3], steps=3, members=3)
    assert many.temperature.dims[:3] == ("number", "time", LEAD)
    few = model.ensemble(weather.isel(time=[1, 2]), steps=2, members=2)  # without the future
    xr.testing.assert_identical(few, many.isel({"number": [0, 1], "time": [1], LEAD: [0, 1]}))
    other = model.ensemble(weather, steps=1, members=1, seed=1)
    firsts = [*many.temperature[:, 0, 0], other.temperature[0, 0, 0]]
    assert len({field.values.tobytes() for field in firsts}) == 4


def test_lagged_members_are_earlier_forecasts_of_the_same_times(tiny):
    model, weather = tiny.model(), tiny.weather()
    lagged = model.ensemble(weather.isel(time=range(4)), steps=2, members=3, method="lagged")
    assert lagged.time == weather.time[3]
    for lag in range(3):
        earlier = model.forecast(weather, lagged.time.values - lag * STEP, 2 + lag)
        np.testing.assert_array_equal(lagged.temperature[lag], earlier.temperature[:, lag:])
    with pytest.raises(InputError, match="Each lagged member starts 6 hours earlier"):
        model.ensemble(weather, weather.time.values[2], 1, members=3, method="lagged")


def test_analyses_bring_their_own_members(tiny, command, tmp_path):
    model, weather = tiny.model(), tiny.weather()
    offsets = xr.DataArray([0, 0.5, -0.5], {"number": [1, 2, 7]})
    analyses = weather.assign(temperature=(weather.temperature + offsets).astype("f4"))
    members = model.ensemble(analyses, steps=2, members=3)
    alone = model.forecast(analyses.sel(number=7, drop=True), steps=2)
    xr.testing.assert_equal(members.sel(number=7, drop=True), alone)
    analyses.to_netcdf(tmp_path / "members.nc")
    for name in "f.nc", "f.zarr":
        command(tmp_path / name, "--members", 3, data=tmp_path / "members.nc")
        assert_same(tmp_path / name, members)
    with pytest.raises(InputError, match="analyses with 8 members, got 3"):
        model.ensemble(analyses)


@pytest.mark.parametrize("name", ["f.nc", "f.zarr"])
def test_the_command_writes_the_same_members_and_says_that_they_are_untuned(
    tiny, command, tmp_path, name
):
    times = "2020-02-29T00", "2020-02-29T12"
    said = command(tmp_path / name, "--members", 3, "--seed", 4, "--init", "/".join(times))
    assert_same(tmp_path / name, tiny.model().ensemble(tiny.weather(), times, 2, 3, seed=4))
    assert "has not been tuned" in said
    assert "has not been tuned" in graphcast.score(tmp_path / name, tiny.weather()).notes
    tuned = "--members", 2, "--size", 0.2, "--overwrite"
    assert "tuned" not in command(tmp_path / name, *tuned).replace(str(tmp_path), "")


def test_a_store_is_extended_and_mended_without_repeating_work(
    tiny, command, tmp_path, steps_taken
):
    out, expected = tmp_path / "f.zarr", tiny.model().ensemble(tiny.weather(), steps=2, members=4)
    command(out, "--members", 2)
    (out / "temperature/1.0.1.0.0.0").write_bytes(b"damaged")
    with pytest.raises(InputError, match="is damaged"):
        graphcast.score(out, tiny.weather())
    steps_taken.clear()
    assert "1 of 4 members are done" in command(out, "--members", 4)
    assert len(steps_taken) == 1 + 2 * 2
    assert_same(out, expected)
    np.testing.assert_array_equal(xr.open_zarr(out).temperature, expected.temperature)
    for options, differs in {
        ("--members", 3): "members (it has 4)",
        ("--members", 5, "--seed", 1): "ensemble (it has method tendencies, seed 0, size 0.19)",
        (): "ensemble",
    }.items():
        assert f"differs in its {differs}" in command(out, *options, fails=True)
    assert "complete already" in command(out, "--members", 4)


def test_a_store_whose_new_members_are_unfinished_is_not_scored(
    tiny, command, tmp_path, monkeypatch
):
    command(out := tmp_path / "f.zarr", "--members", 2)
    with monkeypatch.context() as patch:
        patch.setattr(Stepper, "step", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            command(out, "--members", 3)
    with pytest.raises(InputError, match="it has 2 of 3 members"):
        graphcast.score(out, tiny.weather())
    before = graphcast.open_forecast(tiny.model().ensemble(tiny.weather(), steps=2, members=2))
    assert graphcast.open_forecast(out, finished_only=True).temperature.variable.equals(
        before.temperature.variable
    )
    assert "2 of 3 members are done" in command(out, "--members", 3)


def test_a_stored_ensemble_of_format_2_opens_and_is_extended(tiny, command, tmp_path, steps_taken):
    shutil.unpack_archive(TESTS / "formats/ensemble_2.zip", tmp_path)
    command(tmp_path / "f.zarr", "--members", 3, "--variables", "t2m", "--size", 0.2)
    assert len(steps_taken) == 2
    expected = tiny.model().ensemble(tiny.weather(), steps=2, members=3, size=0.2)
    found = graphcast.open_forecast(tmp_path / "f.zarr")["2m_temperature"]
    np.testing.assert_allclose(found, expected["2m_temperature"], atol=1e-3)


@pytest.mark.slow
def test_workers_make_the_same_members(tiny, command, tmp_path):
    command(tmp_path / "f.zarr", "--members", 3, "--workers", 2)
    assert_same(tmp_path / "f.zarr", tiny.model().ensemble(tiny.weather(), steps=2, members=3))


@pytest.mark.slow
def test_tuning_finds_the_size_that_the_truth_was_made_with(tiny):
    """A truth that is itself a member is matched by that member's size."""
    model, weather = tiny.model(), tiny.weather().isel(time=[0, 1])
    member = model.ensemble(weather, steps=2, members=1, seed=9, size=0.05).squeeze(drop=True)
    valid = weather.time.values[1] + member[LEAD].values
    later = member.rename({LEAD: "time"}).assign_coords(time=valid).drop_attrs(deep=False)
    size = model.tune_ensemble([weather, later], weather.time.values[1], 2, members=6)
    assert size == pytest.approx(0.05, rel=0.2)


def test_only_the_demo_counts_as_tuned(tiny):
    require("netCDF4")
    demo = graphcast.load("demo")
    weights = {name: 1.001 * array for name, array in demo.checkpoint.weights.items()}
    other = graphcast.Model(replace(demo.checkpoint, weights=weights), "demo")
    attributes = [model.ensemble("demo", steps=1, members=1).attrs for model in (demo, other)]
    assert ["ensemble_caveat" in own for own in attributes] == [False, True]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"members": 0}, "1 to 1,000 members"),
        ({"seed": -1}, "a seed from 0"),
        ({"size": 0.6}, "size 0 to 0.5"),
        ({"method": "bred"}, "tendencies, lagged or analyses"),
        ({"method": "lagged", "size": 0.1}, "A size is for perturbed tendencies"),
        ({"method": "analyses"}, "analyses with 8 members, got none"),
    ],
)
def test_impossible_ensembles_are_refused(tiny, options, message):
    with pytest.raises(InputError, match=message):
        tiny.model().ensemble(tiny.weather(), steps=1, **options)
