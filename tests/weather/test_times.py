from datetime import datetime

import numpy as np
import pandas as pd
import pytest

from graphcast import InputError
from graphcast.weather.times import format_lead, parse_time


@pytest.mark.parametrize(
    "time",
    [
        "2022-01-02T06",
        " 2022-01-02 06:00 ",
        "2022010206",
        "2022-01-02T06:00Z",
        "2022-01-02T08:00+02:00",
        "2022-01-01T23:00-0700",
        "2022-1-2 6:00 UTC",
        "2022/01/02 06",
        "202201020600",
        "20220102T06Z",
        "2022-01-02T06:00:00.000000000",
        datetime(2022, 1, 2, 6),
        np.datetime64("2022-01-02T06"),
    ],
)
def test_times_as_people_type_them(time):
    assert parse_time(time) == np.datetime64("2022-01-02T06")


@pytest.mark.parametrize(
    "time",
    [
        *("01/02/2022", "01-02-22", "01022022", "22010206", "2022-01-02+06:00", "2022-01-02-06"),
        *("2022-01-02 6 pm", "2022-01-02 06:00 CST", "2022-01-02T123", "2022-01", "202201026"),
        *("2022-01-02 06-12", "tomorrow", "2022-13-01", "", "0222-01-01", 6),
    ],
)
def test_other_times_are_refused(time):
    with pytest.raises(InputError, match="Expected a time"):
        parse_time(time)


@pytest.mark.parametrize("lead", [12, np.int64(12), np.timedelta64(3, "D"), pd.Timedelta(days=3)])
def test_a_lead_is_a_duration_or_a_number_of_steps(lead):
    assert format_lead(lead) == "+72 h"
