"""GRIB is written here with ecCodes, message by message, as a weather centre would."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import graphcast
from graphcast import InputError
from tests import grib
from tests.buckets import RAIN, by_hour
from tests.conftest import require

require("cfgrib")

import eccodes

SHORT_NAMES = {
    "geopotential": "z",
    "temperature": "t",
    "u_component_of_wind": "u",
    "v_component_of_wind": "v",
    "vertical_velocity": "w",
    "specific_humidity": "q",
    "2m_temperature": "2t",
    "mean_sea_level_pressure": "msl",
    "10m_u_component_of_wind": "10u",
    "10m_v_component_of_wind": "10v",
    "geopotential_at_surface": "z",
    "land_sea_mask": "lsm",
}


def message(plane, name, start, edition=1, **keys):
    kind = "pl" if "level" in plane.coords else "sfc"
    handle, start = (
        eccodes.codes_grib_new_from_samples(f"regular_ll_{kind}_grib{edition}"),
        pd.Timestamp(start),
    )
    settings = {
        "Ni": 24,
        "Nj": 13,
        "latitudeOfFirstGridPointInDegrees": 90,
        "latitudeOfLastGridPointInDegrees": -90,
        "longitudeOfFirstGridPointInDegrees": 7,
        "longitudeOfLastGridPointInDegrees": 352,
        "iDirectionIncrementInDegrees": 15,
        "jDirectionIncrementInDegrees": 15,
        "dataDate": int(f"{start:%Y%m%d}"),
        "dataTime": 100 * start.hour,
        "shortName": name,
        "bitsPerValue": 32,
    }
    settings |= {"level": int(plane.level)} if kind == "pl" else {}
    for key, value in (settings | keys).items():
        eccodes.codes_set(handle, key, value)
    eccodes.codes_set_values(handle, plane.values[::-1].ravel().astype(float))
    content = eccodes.codes_get_message(handle)
    eccodes.codes_release(handle)
    return content


def instant_messages(weather, edition):
    for time in weather.time.values:
        for name, short in SHORT_NAMES.items():
            field = weather.sel(time=time)[name]
            for plane in field if "level" in field.dims else [field]:
                yield message(plane, short, time, edition)


def rain_messages(rain, first, spans):
    """One for each range of hours after the time `first`."""
    for start, end in spans:
        hours = rain.sel(
            time=slice(first + np.timedelta64(start + 1, "h"), first + np.timedelta64(end, "h"))
        )
        yield message(hours.sum("time"), "tp", first, stepType="accum", stepRange=f"{start}-{end}")


@pytest.fixture
def weather(tiny):
    weather = tiny.weather().isel(time=[0, 1])
    return weather.assign({RAIN: abs(weather[RAIN])})


def write(path, weather, spans, edition=1):
    first = weather.time.values[0] - np.timedelta64(6, "h")
    rain = rain_messages(by_hour(weather[RAIN]), first, spans)
    path.write_bytes(b"".join([*instant_messages(weather, edition), *rain]))
    return path


HOURLY = [(hour, hour + 1) for hour in range(12)]


@pytest.mark.parametrize(("edition", "spans"), [(1, HOURLY), (2, HOURLY), (1, [(0, 6), (6, 12)])])
def test_one_file_of_mixed_levels_and_steps_gives_the_same_forecast(
    tiny, weather, tmp_path, edition, spans
):
    path = write(tmp_path / "download.f000", weather, spans, edition)
    ours, clean = (tiny.model().forecast(w, steps=1) for w in (tmp_path, weather))
    for name in clean:
        assert (abs(ours[name] - clean[name]) <= 1e-3 * clean[name].std()).all(), name
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("spans", "message"),
    [([(0, 6), (0, 12)], "since the start of a forecast"), ([(5, 6), (11, 12)], "a sixth")],
)
def test_rain_over_other_hours_is_refused(tiny, weather, tmp_path, spans, message):
    with pytest.raises(InputError, match=message):
        tiny.model().forecast(write(tmp_path / "a.grib", weather, spans))


def test_broken_and_conflicting_files_are_named(weather, tmp_path):
    path = write(tmp_path / "a.grib", weather, HOURLY)
    whole = path.read_bytes()
    path.write_bytes(whole[:-100])
    with pytest.raises(InputError, match=r"Cannot read .*a\.grib"):
        graphcast.open_weather(path)
    path.write_bytes(whole + b"".join(instant_messages(weather + 1, 1)))
    with pytest.raises(InputError, match="different values of z for one time"):
        graphcast.open_weather(path)


def test_a_reduced_grid_says_how_to_regrid(tmp_path):
    handle = eccodes.codes_grib_new_from_samples("reduced_gg_pl_32_grib2")
    (tmp_path / "a.grib2").write_bytes(eccodes.codes_get_message(handle))
    with pytest.raises(InputError, match=r"graphcast\.regrid"):
        graphcast.open_weather(tmp_path)


def test_one_point_of_a_message_can_be_read(weather, tmp_path):
    opened = graphcast.open_weather(write(tmp_path / "a.grib", weather, HOURLY))
    at = {"time": weather.time[1], "level": [850, 500], "latitude": 45, "longitude": 22}
    xr.testing.assert_allclose(opened.temperature.sel(at), weather.temperature.sel(at))


def test_rows_that_alternate_in_direction_are_turned(weather, tmp_path):
    field = weather["2m_temperature"][0, :6]
    stored = field.copy()
    stored[::2] = field.values[::2, ::-1]  # from the north, the second, fourth and sixth
    path = grib.append(
        tmp_path / "a.grib", stored, "2020", shortName="2t", alternativeRowScanning=1
    )
    np.testing.assert_allclose(graphcast.open_weather(path)["2m_temperature"][0], field, rtol=1e-6)


def test_a_real_file_with_alternating_rows_equals_cfgribs_reading(shared_data):
    path = shared_data / "more_user_files/alternate-scanning.grib"
    theirs = xr.load_dataset(path, engine="cfgrib", indexpath="").t2m
    theirs = theirs.assign_coords(longitude=theirs.longitude.round(6) % 360).sortby(
        ["latitude", "longitude"]
    )
    np.testing.assert_array_equal(graphcast.open_weather(path)["2m_temperature"][0], theirs)


def test_one_point_opens_and_model_levels_are_named(weather, tmp_path):
    field = weather["2m_temperature"][0]
    point = grib.append(tmp_path / "point.grib", field[5:6, 5:6], "2020", shortName="2t")
    assert graphcast.open_weather(point)["2m_temperature"].item() == pytest.approx(
        field[5, 5].item()
    )
    hybrid = grib.append(tmp_path / "ml.grib", field, "2020", shortName="t", typeOfLevel="hybrid")
    with pytest.raises(InputError, match="get pressure levels"):
        graphcast.open_weather(hybrid)
