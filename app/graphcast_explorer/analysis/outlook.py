"""The everyday forecast for a place: temperature, rain, wind and pressure."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

import graphcast
from graphcast.graph import Place
from graphcast.place import (
    GridPoint,
    Series,
    Spot,
    city_at,
    fields_at,
    in_words,
    series_of,
    table_of,
)
from graphcast.weather import MEMBER, started_from
from graphcast_explorer.session.run import Run
from graphcast_explorer.tasks.jobs import Job

_DAY = pd.Timedelta(days=1)
_MOST_TICKS, _STEPS_WITH_HOURS = 11, 12


@dataclass(frozen=True, eq=False)
class Outlook:
    name: str
    about_the_point: str
    time_zone: str
    members: int
    midnights: np.ndarray  # in days from the initial time
    ticks: list[tuple[float, str]]
    strips: list[Series]
    table: dict[str, list[str]]  # the command's, with one column of times
    times: list[str]  # of each step, in the time zone


def column_at(run: Run, spot: Spot, steps: int, members: int) -> xr.Dataset:
    """Return the fields that `graphcast.at` reads, for the first steps and members."""
    runs = enumerate(run.members[:members] if members > 1 else [])
    each = [one.so_far(steps).assign_coords({MEMBER: n}) for n, one in runs] or [run.so_far(steps)]
    forecast = graphcast.open_forecast([started_from(one, run.fitted) for one in each])
    return fields_at(forecast, [spot]).isel(point=0)


def table_at(run: Run, spot: Spot, steps: int, members: int) -> pd.DataFrame:
    return table_of(column_at(run, spot, steps, members), spot)


def outlook(job: Job, run: Run, place: Place, lead: tuple[int, int]) -> Outlook:
    """Return a place's meteogram. `lead` holds the numbers of steps and members that are done."""
    (steps, members), spot = lead, city_at(place)
    members = members if members > 1 else 0
    column = column_at(run, spot, steps, members)
    zone, start = spot.time_zone or "UTC", pd.Timestamp(run.init, tz="UTC")
    first, last = (time.tz_convert(zone).date() for time in (start, start + steps * _DAY / 4))
    dates = pd.date_range(first, last)

    def days_at(hour: int) -> np.ndarray:
        local = (dates + hour * _DAY / 24).tz_localize(
            zone, ambiguous=np.ones(len(dates), bool), nonexistent="shift_forward"
        )
        return np.asarray((local - start) / _DAY)

    begins, ends_at = (np.clip(days_at(hour), 0, steps / 4) for hour in (0, 24))
    ticks = [
        (float(begin + end) / 2, f"{date:%a} {date.day}")
        for begin, end, date in zip(begins, ends_at, dates, strict=True)
        if end - begin > steps / 80  # else there is no room for the label
    ]
    valid = pd.date_range(start, periods=steps + 1, freq=_DAY / 4)[1:].tz_convert(zone)
    if steps <= _STEPS_WITH_HOURS:
        ticks = [(n / 4, f"{time:%a %H:%M}") for n, time in enumerate(valid, 1)]
    most = _MOST_TICKS // 2 if steps <= _STEPS_WITH_HOURS else _MOST_TICKS
    return Outlook(
        spot.label,
        str(GridPoint.of(column, spot)),
        zone,
        members,
        days_at(0),
        ticks[:: -(-len(ticks) // most)],
        series_of(column)[:4],
        dict(list(in_words(table_of(column, spot)).items())[bool(spot.time_zone) :]),
        [f"{time:%a} {time.day} {time:%b %H:%M %Z}" for time in valid],
    )
