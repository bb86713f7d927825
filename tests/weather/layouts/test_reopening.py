"""Opening what is already open does no work, unless the user has changed its layout since."""

import pytest
import xarray as xr

import graphcast
from graphcast.weather.fitting import complete_times
from graphcast.weather.times import HOUR
from tests.weather.conftest import RAIN, T2, assert_same_fields

CHANGES = {
    "renamed": lambda d: d.rename({T2: "t2m", "latitude": "lat"}),
    "transposed": lambda d: d.transpose("longitude", ...),
    "north first": lambda d: d.isel(latitude=slice(None, None, -1)),
    "from the date line": lambda d: d.assign_coords(
        longitude=d.longitude.copy(data=(d.longitude + 180) % 360 - 180)
    ).sortby("longitude"),
    "levels in Pa": lambda d: d.assign_coords(level=100 * d.level.values),
    "in °C": lambda d: d.assign({T2: (d[T2] - 273.15).assign_attrs(d[T2].attrs, units="degC")}),
}


@pytest.fixture(params=["truth", "forecast"])
def opened(request):
    opening = graphcast.open_weather if request.param == "truth" else graphcast.open_forecast
    return opening, opening(request.getfixturevalue(request.param))


def test_a_dataset_and_selections_from_it_are_returned_as_they_are(opened):
    opening, data = opened
    for part in data, data[[T2]], data.isel(time=[1], latitude=slice(2, 5)), data.compute():
        assert opening(part) is part and opening([part]) is part


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_layout_is_read_again(opened, change):
    opening, data = opened
    assert_same_fields(opening(CHANGES[change](data)), data)


def test_rain_is_summed_again_if_its_sums_were_dropped(truth):
    halves = xr.concat(
        [truth[RAIN].assign_coords(time=truth.time - h * HOUR) for h in (3, 0)], "time"
    )
    weather = graphcast.open_weather((halves / 2).rename("tp03"))
    assert_same_fields(graphcast.open_weather(weather.drop_vars(RAIN)), weather)


def test_missing_frames_are_known_until_they_are_filled(truth):
    holed = graphcast.open_weather([truth[["temperature"]], truth[[T2]].drop_isel(time=3)])
    assert len(complete_times(graphcast.open_weather(holed.drop_encoding()))) == 7
    assert len(complete_times(graphcast.open_weather(holed.fillna(truth[list(holed)])))) == 8


def test_an_open_dataset_can_be_saved_and_copied(opened, tmp_path):
    opening, data = opened
    data.copy(deep=True).to_netcdf(tmp_path / "copy.nc")
    assert_same_fields(opening(xr.load_dataset(tmp_path / "copy.nc", decode_timedelta=True)), data)
