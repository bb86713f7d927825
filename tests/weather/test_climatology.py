"""Climatologies on one year of dates, as CDO writes them."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import graphcast
from graphcast import InputError
from graphcast.weather.times import LEAD, STEP
from tests.verify.conftest import made_up
from tests.weather.conftest import T2

PLANE = made_up(1, spacing=90)[T2].isel(time=0, drop=True) * 0


def stamped(times):
    """Each mean spells its month, day and hour."""
    stamps = xr.DataArray(10_000 * times.month + 100 * times.day + times.hour, {"time": times})
    return (stamps + PLANE).rename(T2).assign_attrs(cell_methods="time: mean")


def read_at(climatology, valid):
    starts = pd.DatetimeIndex(valid) - STEP
    like = PLANE.expand_dims({"time": starts, LEAD: [STEP]}).to_dataset(name=T2)
    opened = graphcast.open_climatology(climatology)  # and once more, in the next line
    return graphcast.climatology_forecast(opened, like)[T2][:, 0, 0, 0].values.tolist()


VALID = ["2020-02-29T06", "2020-03-01T12", "2021-03-01T18", "2021-12-31T00"]
# CDO dates each mean by the last year that had that day.
YEAR = pd.date_range("2019", periods=365 * 4, freq="6h")
WITH_LEAP_DAY = YEAR.union(pd.date_range("2016-02-29", periods=4, freq="6h"))


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        (WITH_LEAP_DAY, [22906, 30112, 30118, 123100]),
        (YEAR, [22806, 30112, 30118, 123100]),
        (WITH_LEAP_DAY[3::4], [22918, 30118, 30118, 123118]),
        (YEAR[(YEAR.day == 16) & (YEAR.hour == 0)], [21600, 31600, 31600, 121600]),
        (YEAR[-4:], [123106, 123112, 123118, 123100]),
    ],
    ids=["yhourmean", "no leap day", "ydaymean", "ymonmean", "dhourmean"],
)
def test_each_date_gets_the_mean_of_its_day_in_the_calendar(times, expected):
    assert read_at(stamped(times), VALID) == expected


def test_weather_and_means_of_several_years_are_no_climatology():
    for wrong in stamped(YEAR).drop_attrs(), stamped(pd.date_range("2018", "2019-02")):
        with pytest.raises(InputError, match="groupby"):
            graphcast.open_climatology(wrong)


def test_a_climatology_in_other_units_is_refused(forecast, truth):
    normal = truth[[T2]].mean("time")
    assert np.isfinite(graphcast.score(forecast, truth, 0 * normal)[T2].sel(metric="acc")[0]).all()
    with pytest.raises(InputError, match="climatology's 2m_temperature"):
        graphcast.score(forecast, truth, normal - 273.15)
