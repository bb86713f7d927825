"""The forecast for one grid point: through time, and up through the air."""

from dataclasses import dataclass

import numpy as np

from graphcast import derive
from graphcast._util import write_place
from graphcast.weather import DAY, STEP, Variable, why_not
from graphcast_explorer.session.run import Run
from graphcast_explorer.tasks.jobs import Job

STARTS = 4
Point = tuple[int, int]
TimeSeries = tuple[np.ndarray, np.ndarray]
"""Days from the initial time, and values in display units."""


@dataclass(frozen=True, eq=False)
class Meteogram:
    where: str
    init: np.datetime64
    units: str
    forecast: TimeSeries
    truth: TimeSeries
    others: dict[str, TimeSeries]  # by the date of their start


@dataclass(frozen=True, eq=False)
class Profile:
    subject: tuple[Run, str, Point]
    lead: int
    variable: Variable
    levels: np.ndarray
    forecast: np.ndarray
    truth: np.ndarray


def meteogram(
    job: Job, run: Run, name: str, point: Point, level: int, steps: int, starts: int
) -> Meteogram:
    flat, variable = np.ravel_multi_index(point, run.grid.shape), run.data.variable(name)

    def series(of: Run, leads: range, truth: bool = False) -> TimeSeries:
        values = []
        for lead in leads:
            job.check()
            plane = (of.predicted if lead and not truth else of.observed)(name, level, lead)
            values.append(np.nan if plane is None else plane[flat])
        days = (of.init - run.init) / DAY + np.array(leads) / 4
        return days, variable.for_display(np.array(values))

    runs = run.with_neighbours(starts, steps, job)
    first, last = ((other.init - run.init) // STEP for other in (runs[0], runs[-1]))
    daily = all((other.init - run.init) % (4 * STEP) == 0 * STEP for other in runs)
    dates = {other: other.init.astype("datetime64[m]").item() for other in runs if other is not run}
    with run.fetching_truth(name, level, span := range(first, last + steps + 1)):
        truth = series(run, span, truth=True)
    return Meteogram(
        write_place(run.grid.latitude[point[0]], run.grid.longitude[point[1]]),
        run.init,
        variable.quantity.shown.name,
        series(run, range(steps + 1)),
        truth,
        {
            f"{date.day} {date:{'%b' if daily else '%b %H:%M'}}": series(other, range(steps + 1))
            for other, date in dates.items()
        },
    )


def profile(job: Job, run: Run, field: str, point: Point, lead: int) -> Profile | None:
    """Return the field's profile, or temperature's where that says more; None without levels."""
    # Height varies so much with pressure that two profiles of it look alike.
    name = field if run.is_aloft(field) else "geopotential"
    name = "temperature" if name == "geopotential" and "temperature" in run.layout else name
    if why_not(run.layout, name) or run.layout.sizes.get("level", 0) < 2:
        return None
    at, levels = {"latitude": point[0], "longitude": point[1]}, run.layout.level.values
    known, time, truth = run.known_at(lead), run.valid_time(lead), np.full(len(levels), np.nan)
    if not why_not(known, name) and time in known.indexes["time"]:
        truth = derive(known, name).sel(time=time).isel(at).compute().reindex(level=levels).values
    predicted = derive(run.frames[lead - 1], name).isel(at).values.ravel() if lead else truth
    variable = run.data.variable(name)
    shown = map(variable.for_display, (predicted, truth))
    return Profile((run, name, point), lead, variable, levels, *shown)
