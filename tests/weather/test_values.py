"""One check of values serves forecasting, training and scoring, and passes all that is weather."""

import re
from functools import cache
from itertools import product

import numpy as np
import pytest
import xarray as xr

import graphcast
from graphcast import InputError, probe
from graphcast.train import Windows, train
from graphcast.weather.findings import Fault
from graphcast.weather.layouts.rain import RainSeries
from graphcast.weather.times import LEAD, STEP
from graphcast.weather.values import ValueCheck
from tests.conftest import require
from tests.train.test_loop import drifting_waves
from tests.verify.conftest import foreseen
from tests.weather.conftest import RAIN, T2

pytestmark = pytest.mark.filterwarnings("ignore:.*leaves the physical range")

Z, Q, W, MSL = "geopotential", "specific_humidity", "vertical_velocity", "mean_sea_level_pressure"
SMALL = {"updates": 1, "steps": 1, "mesh": 0, "latent": 4, "layers": 1}
EUROPE = {"latitude": slice(30, 72), "longitude": slice(0, 45)}
FILL_VALUES = -9999, 9999, -32767, 1e20, 9.96921e36
OTHER_UNITS = {
    T2: ("°C", lambda v: v - 273.15),
    MSL: ("hPa", lambda v: v / 100),
    RAIN: ("mm", lambda v: v * 1000),
    Q: ("g/kg", lambda v: v * 1000),
    Z: ("m", lambda v: v / 9.80665),
}


@cache
def demo():
    require("netCDF4")
    return graphcast.open_weather("demo").isel(time=slice(40)).load().drop_attrs()


def with_hole(field, fill, **at):
    spoiled = field.copy(deep=True)
    spoiled[at | {"latitude": 3, "longitude": 5}] = fill
    return spoiled.to_dataset()


def worst_error(forecast, truth):
    scores = graphcast.score(forecast, truth).sel(metric="rmse", region="global")
    return max(float(field.max()) for field in scores.values())


@pytest.fixture(params=["in memory", "streamed"])
def reading(request, monkeypatch):
    if request.param == "streamed":
        monkeypatch.setattr("graphcast.train.examples.free_memory", lambda _: 0)


@pytest.mark.parametrize("fill", FILL_VALUES)
def test_a_fill_value_is_found_in_any_variable(tiny, fill):
    weather = tiny.weather().sel(level=[50, 500]).assign(dye=lambda w: w[T2] - 280)
    for name in (name for name in weather if "time" in weather[name].dims):
        field = with_hole(weather[name], fill, time=4)[name]
        found = ValueCheck(field)(field.values.reshape(6, -1, 13 * 24))
        assert [one and one.fault for one in found] == [None] * 4 + [Fault.FILL_VALUE, None], name


def test_a_value_that_only_equals_a_fill_value_is_weather(tiny):
    pressure = tiny.weather()[MSL].clip(max=99_999)
    assert not any(ValueCheck(pressure)(pressure.values.reshape(6, 1, -1)))
    assert not any(ValueCheck(pressure[:, :1, :1])(np.full((6, 1, 1), 99_999, "f4")))


def test_training_refuses_a_fill_value_in_any_frame_until_it_is_nan(reading):
    weather = drifting_waves(20)
    holed = with_hole(weather.dye, -9999, time=7)
    with pytest.raises(InputError, match=r"dye reaches -9999 at 2020-01-02 18:00; replace .* NaN"):
        train(holed, **SMALL)
    mended = train(holed.where(holed != -9999), **SMALL)
    assert mended.channels.statistic("mean", "dye") == pytest.approx(10, abs=0.01)


def test_fine_tuning_windows_statics_and_twins_are_checked_too(tiny):
    weather = tiny.weather()
    holed = weather.assign(with_hole(weather[T2], 1e20, time=5))
    with pytest.raises(InputError, match=f"{T2} reaches 1e"):
        train(holed, base=tiny.folder, updates=1)
    windows = Windows(tiny.model().module(weather), holed)
    with pytest.raises(InputError, match=f"{T2} reaches 1e"):
        windows[len(windows) - 1]
    with pytest.raises(InputError, match="land_sea_mask reaches -9999"):
        train(weather.assign(with_hole(weather.land_sea_mask, -9999)), **SMALL)
    twins = foreseen(weather[[T2]], [1], 3) - 273.15
    with pytest.raises(InputError, match=f"twins cannot be used: {T2} reaches"):
        train(weather[[T2]], twins=twins.assign_coords({LEAD: twins[LEAD] - 2 * STEP}), **SMALL)


def test_validation_leaves_out_dates_with_a_fill_value():
    weather, options = drifting_waves(20), SMALL | {"until": "2020-01-03T18"}
    with pytest.warns(UserWarning, match="Validation leaves out a date: dye reaches -9999"):
        holed = train(with_hole(weather.dye, -9999, time=19), **options)
    shorter = train(weather.isel(time=slice(19)), **options)
    assert holed.training["validation_24h"] == pytest.approx(shorter.training["validation_24h"])


@pytest.mark.parametrize("name", OTHER_UNITS)
def test_a_file_in_other_units_is_named_and_the_advice_works(tiny, name):
    clean, (units, convert) = tiny.weather()[[name]].drop_attrs(), OTHER_UNITS[name]
    first, second = clean.isel(time=slice(3)), convert(clean.isel(time=slice(3, None)))
    advice = f"{name} .* If it is in {re.escape(units)}, set its `units`"
    with pytest.raises(InputError, match=advice):
        train([first, second], **SMALL)
    with pytest.raises(InputError, match=advice):
        tiny.model().forecast(tiny.weather().assign(convert(clean)), steps=1)
    perfect = foreseen(clean, [0], 5)
    with pytest.raises(InputError, match=f"truth's {advice}"):
        graphcast.score(perfect, [first, second])
    with pytest.raises(InputError, match=f"forecast's {advice}"):
        graphcast.score(perfect.where(perfect[LEAD] < 3 * STEP, convert(perfect)), clean)
    second[name].attrs["units"] = units
    assert worst_error(perfect, [first, second]) < 1e-6 * clean[name].max()
    mended, expected = (train(data, **SMALL).channels for data in ([first, second], clean))
    np.testing.assert_allclose(*(c.statistic("mean", name) for c in (mended, expected)), rtol=1e-5)


@pytest.mark.parametrize("name", OTHER_UNITS)
def test_other_units_are_found_in_a_region_and_at_a_late_lead(name):
    truth, convert = demo()[[name]].sel(EUROPE), OTHER_UNITS[name][1]
    perfect = foreseen(truth, [0], 28)
    assert worst_error(perfect, truth) == 0
    for leads in [0], [27]:
        with pytest.raises(InputError, match=f"forecast's {name}"):
            graphcast.score(convert(perfect.isel({LEAD: leads})), truth)
    if name == T2:  # an error in °C is one in K
        assert worst_error(convert(perfect), convert(truth)) == 0
    else:
        with pytest.raises(InputError, match="set its `units`"):
            graphcast.score(convert(perfect), convert(truth))


@pytest.mark.parametrize(
    ("name", "convert"),
    [
        ("dye", lambda v: v * 100),
        ("dye", lambda v: v / 100),
        ("dye", lambda v: v + 273.15),
        ("u_component_of_wind", lambda v: v * 3600 / 1852),
        (W, lambda v: v / -8),
    ],
)
def test_units_that_change_within_the_possible_range_stop_a_training(reading, name, convert):
    clean = (drifting_waves(12) - 10).rename(dye=name).expand_dims(level=[500], axis=1)
    with pytest.raises(InputError, match=f"{name} .* where other frames have"):
        train([clean.isel(time=slice(6)), convert(clean.isel(time=slice(6, None)))], **SMALL)


def test_ascent_in_metres_a_second_neither_starts_nor_is_scored(tiny):
    weather = tiny.weather()
    upward = -weather[W] * 287 * weather.temperature / (981 * weather.level)
    for wrong in upward, weather[W] / 100, weather[W] * 36:
        with pytest.raises(InputError, match=f"{W} .* check its units"):
            tiny.model().forecast(weather.assign({W: wrong.drop_attrs()}), steps=1)
        with pytest.raises(InputError, match=f"forecast's {W} is .* times the truth's"):
            graphcast.score(foreseen(wrong.drop_attrs().to_dataset(name=W), [0], 2), weather)
    assert not tiny.model().check(weather.assign({W: weather[W] / 3})).problems
    assert worst_error(foreseen(weather[[W]] / 10, [0], 2), weather) > 0  # a smooth mean


@pytest.mark.parametrize("block", [2**21, 1], ids=["at once", "a lead at a time"])
@pytest.mark.parametrize("box", [{}, EUROPE], ids=["globe", "Europe"])
def test_summed_rain_is_not_scored_whoever_wrote_it(tiny, monkeypatch, box, block):
    monkeypatch.setattr("graphcast.verify.align.reading._BLOCK_VALUES", block)
    truth = demo()[[RAIN]].sel(box)
    perfect = foreseen(truth, [0], 4)
    total = perfect.cumsum(LEAD).assign_coords(perfect.coords).assign_attrs(tiny.model().attributes)
    with pytest.raises(InputError, match=r"forecast's .* is a running total") as refusal:
        graphcast.score(total, truth)
    renamed = total.rename({RAIN: re.search(r"rename it to (\w+)", str(refusal.value))[1]})
    assert worst_error(renamed, truth) < 1e-8
    summed = truth.cumsum("time").assign_coords(truth.coords)
    with pytest.raises(InputError, match=r"truth's .* running total; .* difference of two totals"):
        graphcast.score(perfect, summed)
    assert worst_error(perfect, summed.diff("time")) < 1e-8


@pytest.mark.parametrize("name", [RAIN, "tp", "tp12", "total_precipitation_24hr"])
def test_rain_that_is_summed_through_each_day_is_not_learned(reading, name):
    rain = demo()[RAIN][:12, ::2, ::2]
    sums = rain.rolling(time={"tp12": 2, "total_precipitation_24hr": 4}.get(name, 1)).sum()[4:]
    assert train(sums.rename(name), **SMALL).training["finished"]
    days = xr.DataArray(np.arange(8) // 4, dims="time", name="day")
    total = sums.groupby(days).cumsum().assign_coords(sums.coords)
    with pytest.raises(InputError, match=r"running total|the sum of"):
        train(total.rename(name), **SMALL)


@pytest.mark.parametrize("box", [{}, EUROPE], ids=["globe", "Europe"])
@pytest.mark.parametrize("steps", [2, 4])
def test_longer_sums_are_scored_unless_they_are_totals(box, steps):
    rain, name = demo()[RAIN].sel(box), f"total_precipitation_{6 * steps}hr"
    truth = rain.rolling(time=steps).sum()[steps:].to_dataset(name=name)
    perfect = foreseen(truth, [0], 12).isel({LEAD: slice(steps - 1, None)})
    total = foreseen(rain[steps:].to_dataset(name=name), [0], 12)
    total = total.cumsum(LEAD).assign_coords(total.coords).sel({LEAD: perfect[LEAD]})
    for leads in slice(None), slice(None, None, steps):
        assert worst_error(perfect.isel({LEAD: leads}), truth) == 0
        with pytest.raises(InputError, match=f"forecast's {name} never eases"):
            graphcast.score(total.isel({LEAD: leads}), truth)


def test_summed_rain_starts_no_forecast(tiny):
    weather = tiny.weather()
    with pytest.raises(InputError, match=f"{RAIN} never eases"):
        tiny.model().forecast(weather.assign({RAIN: weather[RAIN].cumsum("time")}), steps=1)


@pytest.mark.parametrize("size", [1, 3, 8])
def test_in_small_and_dry_regions_only_a_total_is_taken_for_one(size):
    def is_total(frames, witness):
        series = RainSeries(box, times[0])
        series.add(frames, times[1:], witness)
        return bool(series.finding())

    for row, column in np.ndindex(6, 3):
        box = demo()[RAIN][:, 8 * row : 8 * row + size, 32 * column : 32 * column + size]
        for first, count in product((0, 10, 20), (4, 12)):
            times = box.time.values[first : first + count + 1]
            late, rain = (box.values[first + lag : first + lag + count] for lag in (0, 1))
            assert not any(is_total(rain, witness) for witness in (rain, late, 0 * rain, None))
            if rain[:-1].sum() > 0.2 * rain.sum() and rain[1:].any():
                assert is_total(rain.cumsum(0), rain)


def test_a_forecast_that_drifts_is_scored_unless_it_has_holes(tiny):
    weather = tiny.weather()
    forecast = tiny.model().forecast(weather, weather.time[1], 60).drop_attrs()
    times = weather.time.values[0] + STEP * np.arange(62)
    truth = weather.isel(time=np.arange(62) % 6).assign_coords(time=times)
    assert abs(forecast.u_component_of_wind).max() > 400 or forecast.temperature.max() > 800
    assert set(graphcast.score(forecast, truth)) == set(forecast)
    assert set(graphcast.score(forecast.isel({LEAD: [-1]}), truth)) == set(forecast)
    growing = foreseen(truth[[T2]], [1], 40) * xr.DataArray(4.0 ** np.arange(40), dims=LEAD)
    assert worst_error(growing, truth) > 1e20
    with pytest.raises(InputError, match=f"forecast's {T2} reaches 1e"):
        graphcast.score(with_hole(forecast[T2], 1e20, **{LEAD: 50}), truth)


def test_a_model_that_a_change_makes_pour_is_scored_but_rain_of_another_period_is_not():
    weather = demo()
    runs = graphcast.load("demo").experiment(weather, steps=3, changes=probe.Warming(10))[[RAIN]]
    control, pouring = (runs.sel(run=run, drop=True).drop_attrs() for run in runs.run.values)
    factor = float(pouring[RAIN].mean() / control[RAIN].mean())
    assert factor > 5
    assert worst_error(pouring, weather) > worst_error(control, weather)
    with pytest.raises(InputError, match="that it is the sum of six hours"):
        graphcast.score(factor * control, weather)


def test_a_fill_value_that_regridding_has_smeared_is_no_drift(tiny):
    forecast = foreseen(tiny.weather()[[T2]], [0], 4)
    with pytest.raises(InputError, match=r"reaches -2300 K, .* fill value"):
        graphcast.score(with_hole(forecast[T2], -2300, **{LEAD: 3}), tiny.weather())


def test_real_analyses_have_no_finding(shared_data):
    files = "era5_tl31_19590102T00.nc", "era5_1995-07-14T12.nc", "era5-levels-members.grib"
    for path in *(f"user_files/{name}" for name in files), "era5_cyclone_march_2026.nc":
        for field in graphcast.open_weather(shared_data / path).values():
            check = ValueCheck(field)
            points = field.sizes["latitude"] * field.sizes["longitude"]
            assert not any(check(field.values.reshape(-1, len(check.levels), points)))
