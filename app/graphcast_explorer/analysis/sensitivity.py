"""The gradient of one forecast value with respect to the input and to the messages."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import xarray as xr

from graphcast import probe
from graphcast.forecast import digest_of
from graphcast.graph import Place
from graphcast.weather import Unit
from graphcast_explorer.analysis.prepared import prepared
from graphcast_explorer.session.run import Run
from graphcast_explorer.tasks.jobs import Job
from graphcast_explorer.tasks.queues import MODEL

STRONGEST = "Strongest"
PLACE, MEAN, ERROR = "place", "mean", "error"  # what the gradient is of


@dataclass(frozen=True, eq=False)
class Dependence:
    """One forecast value's gradient and the ranking of its inputs, in its display units."""

    place: Place  # the target's grid point, or the middle of its region
    unit: Unit
    gradient: xr.Dataset
    ranking: xr.DataArray
    messages: xr.Dataset | None = None  # their contributions, in SI units

    def choose(self, name: str, level: int | str) -> tuple[str, int | None]:
        """Resolve `STRONGEST` in an input's name and level. A surface input has the level None."""
        own_level = None if level == STRONGEST else int(level)
        return probe.strongest_input(self.gradient, None if name == STRONGEST else name, own_level)


def box_around(place: Place) -> tuple[float, float, float, float]:
    """Return a region's south, north, west and east bounds."""
    latitude, longitude = round(place[0]), round(place[1])
    south, north = max(-90, latitude - 10), min(90, latitude + 10)
    return south, north, (longitude - 15) % 360, (longitude + 15) % 360


def outline(place: Place) -> tuple[np.ndarray, np.ndarray]:
    """Return the latitudes and longitudes of a line around that region."""
    south, north, west, east = box_around(place)
    corners, along = np.arange(5), np.linspace(0, 4, 41)
    east = west + (east - west) % 360
    latitude = np.interp(along, corners, [south, south, north, north, south])
    return latitude, np.interp(along, corners, [west, east, east, west, west])


def dependence(
    job: Job, run: Run, name: str, level: int | None, at: Place, steps: int, of: str
) -> Dependence:
    """Return the gradient of a field's change at one place, or of its mean or error around it."""
    place, region = (at, None) if of == PLACE else (None, box_around(at))
    target = probe.Target.of(name, level, place, region, change=of != ERROR, error=of == ERROR)
    stored, unit = run.stored(job), run.data.variable(name).quantity.shown

    key: tuple = target, steps
    if of == ERROR:  # it depends on the truth too
        key += (run.observed(name, level or 0, steps),)

    def work(task: Job) -> Dependence:
        @cache
        def both() -> list[xr.Dataset]:
            arguments = run.model, run.data.weather, run.init, steps, target
            return probe.differentiate(*arguments, messages=True, on_progress=task.advance_to)

        found = prepared(job, stored, ("sensitivity", *key), lambda: both()[0])
        point = (found.target_latitude, found.target_longitude) if of == PLACE else at
        gradient = found / unit.scale
        task.so_far = Dependence(point, unit, gradient, probe.influence(gradient))
        messages = prepared(job, stored, ("attribution", *key), lambda: both()[1])
        return replace(task.so_far, messages=messages)

    return MODEL.share(job, (stored.spec, digest_of(key)), work)
