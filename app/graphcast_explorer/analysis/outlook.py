"""The everyday forecast for a place: temperature, rain, wind and pressure."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

import graphcast
from graphcast.graph import Place
from graphcast.place import DIRECTION, PERCENTILES, Spot, city_at, fields_at, table_of
from graphcast.weather import MEMBER, started_from
from graphcast_explorer.session.run import Run
from graphcast_explorer.tasks.jobs import Job

_DAY = pd.Timedelta(days=1)
_MOST_TICKS = 11


@dataclass(frozen=True, eq=False)
class Strip:
    title: str
    values: np.ndarray  # the low, middle and high ones, which are the same without members
    is_a_sum: bool  # over the six hours before
    from_zero: bool
    directions: np.ndarray | None  # that the wind comes from, in degrees


@dataclass(frozen=True, eq=False)
class Outlook:
    name: str
    about_the_point: str
    time_zone: str
    members: int
    days: np.ndarray  # from the initial time
    midnights: np.ndarray
    ticks: list[tuple[float, str]]
    strips: list[Strip]


def table_at(run: Run, spot: Spot, steps: int, members: int) -> pd.DataFrame:
    """Return the table of `graphcast.at` for so many steps, and for the members if several."""
    runs = enumerate(run.members[:members] if members > 1 else [])
    each = [one.so_far(steps).assign_coords({MEMBER: n}) for n, one in runs] or [run.so_far(steps)]
    forecast = graphcast.open_forecast([started_from(one, run.fitted) for one in each])
    return table_of(fields_at(forecast, spot), spot)


def outlook(job: Job, run: Run, place: Place, lead: tuple[int, int]) -> Outlook:
    """Return the outlook once so many steps and members, the two parts of `lead`, are done."""
    (steps, members), spot = lead, city_at(place)
    members = members if members > 1 else 0
    table = table_at(run, spot, steps, members)
    ends = [f", {share}%" for share in PERCENTILES] if members else ["", "", ""]
    strips = []
    for title in (name.removesuffix(ends[1]) for name in table if name.endswith(ends[1])):
        if title != DIRECTION:
            is_rain, is_wind = "precipitation" in title, "wind speed" in title
            values = table[[title + end for end in ends]].values.T
            directions = table[DIRECTION].values if is_wind and DIRECTION in table else None
            strips.append(Strip(title, values, is_rain, is_rain or is_wind, directions))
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
    return Outlook(
        spot.label,
        table.attrs["notes"].splitlines()[0].partition(": ")[2],
        zone,
        members,
        np.arange(1, steps + 1) / 4,
        days_at(0),
        ticks[:: -(-len(ticks) // _MOST_TICKS)],
        strips[:4],
    )
