"""Parse and format times, all in UTC."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta

import numpy as np

from graphcast._util.errors import InputError, shown

HOUR = np.timedelta64(1, "h").astype("timedelta64[ns]")
STEP = 6 * HOUR
DAY = 24 * HOUR
LEAD = "prediction_timedelta"
Time = str | datetime | np.datetime64
_ZONE = r" ?(?:Z|UTC|GMT|(?P<offset>[+-]\d\d(?::?\d\d)?))?"
_TIME_OF_DAY = r"(\d\d|\d(?!\d))(?::?(\d\d)(?::?(\d\d)(?:\.0+)?)?)?"
_SEPARATED = re.compile(
    rf"(\d{{4}})[-/](\d\d?)[-/](\d\d?)(?:(?:[T_]| +){_TIME_OF_DAY}{_ZONE}| ?Z| UTC)?", re.IGNORECASE
)
_COMPACT = re.compile(
    rf"((?:19|20)\d\d)(\d\d)(\d\d)(?:[T _]?(\d\d)(?::?(\d\d)(?::?(\d\d))?)?{_ZONE})?", re.IGNORECASE
)


def now() -> np.datetime64:
    return np.datetime64("now", "ns")


def parse_time(time: Time) -> np.datetime64:
    if isinstance(time, str):
        time = _parse_text(time)
    if not isinstance(time, date | np.datetime64):
        raise InputError(f"Expected a time, such as '2022-01-01T06', got {time!r}.")
    if isinstance(time, datetime) and time.tzinfo:
        time = time.astimezone(UTC).replace(tzinfo=None)
    seconds = np.datetime64(time).astype("datetime64[s]")
    # Outside these years, nanosecond times overflow silently.
    if not np.datetime64("1700") <= seconds < np.datetime64("2260"):
        raise InputError(f"Expected a time between the years 1700 and 2259, got {time}.")
    return seconds.astype("datetime64[ns]")


def _parse_text(text: str) -> datetime:
    """Parse a time strictly.

    `fromisoformat` would read the offset in 2022-01-01+02:00 as the hour.
    """
    typed = _SEPARATED.fullmatch(text.strip()) or _COMPACT.fullmatch(text.strip())
    if typed and not (typed[5] is None and re.fullmatch(r"-\d\d", typed["offset"] or "")):  # 06-12
        year, month, day, hour, minute, second = (int(part or 0) for part in typed.groups()[:6])
        zone = typed["offset"] or "Z"
        with suppress(ValueError):
            return datetime.fromisoformat(
                f"{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}{zone}"
            )
    raise InputError(
        f"Expected a time such as 2022-01-01T06, year first, in UTC or with +hh:mm, got '{text}'."
    )


def parse_times(times: Time | Iterable[Time]) -> np.ndarray:
    if isinstance(times, range | Mapping):  # which NumPy would expand, or fail on
        raise InputError(f"Expected times, such as '2022-01-01T06', got {shown(times)}.")
    listed = list(times) if isinstance(times, Iterator) else times
    return np.array([parse_time(time) for time in np.ravel(np.asarray(listed))])


def among(times: np.ndarray, ascending: np.ndarray) -> np.ndarray:
    """Return `np.isin(times, ascending)`, which itself takes a second on ERA5's hourly axis."""
    return np.searchsorted(ascending, times, "right") > np.searchsorted(ascending, times)


def format_time(time: np.datetime64) -> str:
    return str(np.datetime_as_string(time, unit="m")).replace("T", " ")


def format_lead(lead: np.timedelta64 | int) -> str:
    """Return a label such as "+72 h" for a lead, which is a duration or a number of steps."""
    is_duration = isinstance(lead, np.timedelta64 | timedelta)
    return f"+{(lead if is_duration else lead * STEP) / HOUR:g} h"


def leads(steps: int) -> np.ndarray:
    return STEP * np.arange(1, steps + 1)


def parse_period(period: str) -> tuple[np.datetime64, np.datetime64]:
    if period.count("/") != 1:
        raise InputError(f"Expected START/END, such as 1990-01-01/2019-12-31T18, got {period!r}.")
    start, end = map(parse_time, period.split("/"))
    if end < start:
        raise InputError(f"The range {period} ends before it starts.")
    return start, end
