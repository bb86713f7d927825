"""The laboratory's changes, against theory. They are read from the state that a run starts with."""

import numpy as np
import pytest
import xarray as xr

import graphcast
from graphcast import InputError, derive, probe, verify
from graphcast.forecast.spec import ForecastSpec
from graphcast.model.changes import with_changes
from graphcast.model.step import Step
from graphcast.probe import Add, Bump, Butterfly, Heating, Steady, Vortex, Warming
from graphcast.weather.times import STEP
from tests.conftest import require

require("netCDF4")

T, Q, P = "temperature", "specific_humidity", "mean_sea_level_pressure"
TERRAIN = "geopotential_at_surface"


@pytest.fixture(scope="module")
def model():
    return graphcast.load("demo", device="cpu")


@pytest.fixture(scope="module")
def weather():
    return graphcast.open_weather("demo").isel(time=slice(10)).load()


@pytest.fixture(scope="module")
def started(model, weather):
    """A function from changes to the initial weather."""
    first, like = Step.of(model, weather, None, 1), weather.isel(time=[1])

    def start(*changes):
        frame = with_changes(first, changes).state.current
        fields = {n: f.copy(data=frame[n].T.numpy().reshape(f.shape)) for n, f in like.items()}
        return like.assign(fields).astype(float)

    return start


@pytest.mark.parametrize("place", [(40, 150), (-50, 359)])
def test_a_vortex_is_in_geostrophic_and_hydrostatic_balance(started, place):
    added = started(Vortex(place, 8, 1500)) - started()
    centre = added.sel(latitude=place[0], longitude=place[1], method="nearest")
    assert centre[P].item() == pytest.approx(-800, rel=0.06)
    speed, rest = (derive(added, f"{kind}wind_speed") for kind in ("", "ageostrophic_"))
    assert np.sqrt((rest**2).mean() / (speed**2).mean()) < 0.08
    layers = np.log(centre.level.values)
    implied = -np.diff(centre.geopotential.values[0]) / np.diff(layers) / 287.05
    np.testing.assert_allclose(implied, centre[T][0].rolling(level=2).mean()[1:], atol=0.3)


def test_a_vortex_without_wind_has_the_same_mass(started):
    plain, balanced, still = (
        started(),
        started(Vortex((40, 150))),
        started(Vortex((40, 150), wind=False)),
    )
    assert [name for name in plain if not still[name].equals(balanced[name])] == [
        name for name in plain if "wind" in name
    ]
    assert all(still[name].equals(plain[name]) for name in plain if "wind" in name)


def test_warming_keeps_relative_humidity_and_hydrostatic_balance(started):
    before, after = started(), started(Warming(2))
    np.testing.assert_allclose((after - before)[T], 2, atol=1e-4)
    humidities = (derive(fields, "relative_humidity") for fields in (before, after))
    np.testing.assert_allclose(*humidities, rtol=1e-4, atol=1e-4)
    old, new = (verify.physics(fields) for fields in (before, after))
    assert new.column_water / old.column_water == pytest.approx(1.07**2, abs=0.02)
    assert new.hydrostatic_residual == pytest.approx(old.hydrostatic_residual, abs=0.02)
    # Over a polar sea, dry air of 2 K more lifts 500 hPa by R ΔT ln(p₀ / 500).
    sea = {"latitude": -60, "longitude": 240}
    rise = (after - before).geopotential.sel(level=500).sel(sea, method="nearest")
    expected = 287.05 * 2 * np.log(before[P].sel(sea, method="nearest") / 50_000)
    assert rise.item() == pytest.approx(expected.item(), rel=0.06)


def test_heating_adds_a_quarter_of_a_day_to_each_step(model, weather):
    runs = model.experiment(weather, steps=1, changes=Heating((0, 120), 4)).squeeze()
    added = runs.isel(run=1) - runs.isel(run=0)
    assert [name for name in added if added[name].any()] == [T]
    heated = added[T].where(added[T] > 0, drop=True)
    assert added[T].max().item() == pytest.approx(1, abs=0.03)
    assert (heated.level.min(), abs(heated.latitude).max() < 15) == (200, True)
    assert 40 < abs(heated.longitude - 120).max() < 45


def test_a_butterfly_scales_with_its_size_and_leaves_water(started, weather):
    added = started(Butterfly(0.01)) - started()
    change = weather.v_component_of_wind[:2].diff("time")
    assert added.v_component_of_wind.std() / change.std() == pytest.approx(0.01, rel=1e-3)
    assert not added[Q].any()


def test_add_reads_increments_as_users_have_them(started, weather):
    plain, two = started(), 0 * weather[T].isel(time=0, drop=True).drop_attrs() + 2
    expected = started(Add(xr.Dataset({T: two})))
    np.testing.assert_allclose((expected - plain)[T], 2, atol=1e-4)
    foreign = two.rename(latitude="lat", longitude="lon")[:, ::-1].assign_attrs(units="degC")
    for same in (
        xr.Dataset({"t": 2}),
        foreign.rename("ta"),
        xr.Dataset({"T": two.isel(level=0, drop=True)}),
    ):
        xr.testing.assert_equal(started(Add(same)), expected)
    dated = foreign.isel(lon=0, drop=True).expand_dims(time=weather.time.values[:1])
    xr.testing.assert_equal(started(Add(dated.assign_coords(prediction_timedelta=STEP))), expected)
    assert (started(Add(two[3, 30, 20])) - plain)[T].sum() == pytest.approx(2, abs=1e-4)
    patch = two.sel(level=[500], latitude=slice(30, 60)).isel(longitude=[94, 95, 0, 1])
    added = (started(Add(patch.to_dataset())) - plain)[T]
    assert added.sum().item() == pytest.approx(2 * patch.size, rel=1e-4)
    assert added.sel(patch.coords).min() > 1.99


def test_deliberate_terrain_is_not_taken_for_wrong_units(model, weather, started):
    lower = weather.assign({TERRAIN: weather[TERRAIN] / 4})
    direct = model.forecast(lower, steps=1)
    runs = model.experiment(weather, steps=1, changes=Add(-0.75 * weather[[TERRAIN]]))
    xr.testing.assert_allclose(runs.sel(run="experiment", drop=True), direct, rtol=1e-3, atol=0.01)
    assert not started(Add(-weather[[TERRAIN]]))[TERRAIN].any()
    with pytest.raises(InputError, match=r"check its units, or .*probe\.Add"):
        model.forecast(weather.assign({TERRAIN: weather[TERRAIN] / 9.81}), steps=1)


def test_impossible_humidity_is_refused_in_the_data_too(model, weather):
    spoiled = weather.copy(deep=True)
    spoiled[Q][1, -1, 20, 20] = 2
    with pytest.raises(InputError, match="specific_humidity reaches 2 kg kg-1, which is imposs"):
        model.forecast(spoiled, steps=1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (Bump((0, 0), 2, variable="q"), "specific_humidity reaches .* impossible"),
        (Bump((0, 0), -0.002, variable="q"), "specific_humidity becomes negative"),
        (Bump("London"), "Expected a place"),
        (Bump((0, 0), "2"), "finite amount"),
        (Bump((0, 0), radius_km=None), "positive radius_km"),
        (Bump((0, 0), variable="lsm"), "only `Add` changes it"),
        (Warming(-250), "temperature reaches .* impossible"),
        (Warming(float("nan")), "finite kelvin"),
        (Vortex((5, 0)), "further from the equator"),
        (Vortex((40, 0), 900), "impossible"),
        (Heating((0, 400)), "Expected a place"),
        ("cyclone", "got 'cyclone'"),
        (Heating, "Expected a change"),
        (Add({"t": 1}), "Expected a Dataset"),
        (Add(xr.Dataset({"t": np.nan})), "finite values"),
        (Add(xr.Dataset({"sst": 1})), "takes no sea_surface_temperature"),
        (Add(xr.Dataset({"t": ((), 1, {"units": "m"})})), "units"),
        (Add(xr.Dataset({"orog": 1}), every_step=True), "and once"),
        (Add(xr.Dataset({"t": ("level", [1])}, {"level": [123]})), "a level among"),
        (Add(xr.Dataset({"t": ("longitude", [1, 1])}, {"longitude": [0, 90]})), "Regrid"),
    ],
)
def test_a_bad_change_is_refused_with_its_cause(model, weather, change, message):
    with pytest.raises(InputError, match=message):
        model.experiment(weather, steps=1, changes=change)


def test_bad_arguments_are_refused_at_the_call(model, weather):
    for options in {"steps": 0}, {"init": "1999-01-01"}, {"watch": "all"}:
        with pytest.raises(InputError):
            model.rollout(weather, **options)
    with pytest.raises(InputError, match="background"):
        model.experiment(weather, background="mean")
    with pytest.raises(InputError, match="not a steady background"):
        model.experiment(weather, changes=Butterfly(), background="steady")


def test_a_steady_control_is_the_daily_mean_and_does_not_drift(case, device):
    model, weather = case.model(device=device), case.weather()
    runs = model.experiment(weather, steps=4, changes=Bump((50, 0)), background="steady")
    fitted = model.fit(weather)
    mean = fitted.sel(time=fitted.time.dt.hour == runs.time.dt.hour.item()).mean("time")
    drift = runs.geopotential.sel(run="control") - mean.geopotential
    assert abs(drift).max() / 9.80665 < 0.01
    assert abs(runs[T].diff("run")).max() > 0.1


def test_a_stored_run_with_forcing_resumes_exactly(tiny):
    model, weather = tiny.model(device="cpu"), tiny.weather()
    fitted, init = model.plan_one(weather, None, 3)
    spec = ForecastSpec.of(model, fitted, init, [Steady.of(fitted, init), Heating((0, 120), 1)])
    *first, last = spec.rollout(3)
    done = [frame.squeeze(["time", "prediction_timedelta"]) for frame in first]
    xr.testing.assert_equal(next(spec.rollout(3, done=done)), last)


def test_short_names_reach_the_sensitivity(tiny):
    model, where = tiny.model(), {"place": (50, 0), "level": 500}
    short, long = (model.sensitivity(tiny.weather(), variable=n, **where) for n in ("t", T))
    xr.testing.assert_identical(short, long)


def test_pattern_correlation_ignores_size_and_weighs_by_area(weather):
    north = 0 * weather[P][0] + np.radians(weather.latitude)
    assert probe.pattern_correlation(np.sin(north), -3 * np.sin(north)) == pytest.approx(-1)
    # On a sphere, the mean of sin² is 1/3 and that of sin⁴ is 1/5.
    alike = probe.pattern_correlation(0 * north + 1, np.sin(north) ** 2)
    assert alike == pytest.approx(5**0.5 / 3, abs=1e-3)


def test_findings_take_runs_or_a_response_and_name_a_mistake():
    bump, true = probe.PRESETS["warm bump"].change, probe.simulated_response("warm bump")
    (expected,) = probe.findings(bump, true)
    runs = xr.concat(
        [0 * true, true], xr.DataArray(["control", "experiment"], dims="run", name="run")
    )
    for response in runs, true.isel(time=0):
        assert probe.findings(Bump(bump.place, 2, 1500, "t"), response) == [expected]
    for wrong, message in (("cyclone", true), "one change"), ((bump, true[T]), "a Dataset"):
        with pytest.raises(InputError, match=message):
            probe.findings(*wrong)
    with pytest.raises(InputError, match="no time in common"):
        probe.pattern_correlation(true[T], true[T].assign_coords(time=true.time + STEP))
