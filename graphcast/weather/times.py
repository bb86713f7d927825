"""Times as people type and read them. All are UTC."""

import re
from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime

import numpy as np

from graphcast.errors import InputError

HOUR = np.timedelta64(1, "h").astype("timedelta64[ns]")
STEP = 6 * HOUR
Time = str | datetime | np.datetime64


def parse_time(time: Time) -> np.datetime64:
    if isinstance(time, str):
        try:
            time = datetime.fromisoformat(re.sub(r"^(\d{8})(\d\d)$", r"\1T\2", time.strip()))
        except ValueError:
            raise InputError(
                f"Expected a time such as 2022-01-01T06, year first with hyphens, got '{time}'."
            ) from None
    if not isinstance(time, date | np.datetime64):
        raise InputError(f"Expected a time, such as '2022-01-01T06', got {time!r}.")
    if isinstance(time, datetime) and time.tzinfo:
        time = time.astimezone(UTC).replace(tzinfo=None)
    seconds = np.datetime64(time).astype("datetime64[s]")
    # Outside these years, nanoseconds wrap around without a word.
    if not np.datetime64("1700") <= seconds < np.datetime64("2260"):
        raise InputError(f"Expected a time between the years 1700 and 2259, got {time}.")
    return seconds.astype("datetime64[ns]")


def parse_times(times: Time | Iterable[Time]) -> np.ndarray:
    listed = list(times) if isinstance(times, Iterator) else times
    return np.array([parse_time(time) for time in np.ravel(np.asarray(listed))])


def format_time(time: np.datetime64) -> str:
    return str(np.datetime_as_string(time, unit="m")).replace("T", " ")


def leads(steps: int) -> np.ndarray:
    return STEP * np.arange(1, steps + 1)
