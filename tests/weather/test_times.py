from datetime import datetime

import numpy as np
import pytest

from graphcast import InputError
from graphcast.weather.times import parse_time


@pytest.mark.parametrize(
    "time",
    [
        "2022-01-02T06",
        " 2022-01-02 06:00 ",
        "2022010206",
        "2022-01-02T06:00Z",
        "2022-01-02T08:00+02:00",
        datetime(2022, 1, 2, 6),
        np.datetime64("2022-01-02T06"),
    ],
)
def test_times_as_people_type_them(time):
    assert parse_time(time) == np.datetime64("2022-01-02T06")


@pytest.mark.parametrize("time", ["01/02/2022", "tomorrow", "2022-13-01", "", "0222-01-01", 6])
def test_other_times_are_refused(time):
    with pytest.raises(InputError, match="Expected a time"):
        parse_time(time)
