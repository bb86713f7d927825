"""Track cyclones in the fields that WeatherNext 2 predicts for them, by its authors' rules.

The tracker repeats 0.9 of a centre's last move, goes to the greatest presence within 250 km, and
then to the mean position within 250 km of that, weighted by presence. It reads the wind and the
pressure there. A track ends when the presence within 500 km, summed and divided by the number of
points on the whole globe, is under 1e-5. Of two tracks within 500 km, the later one ends.

A new storm begins at the greatest presence of a 5° box, if that is over 0.3 and no other centre is
within 500 km. It counts only if it outlasts 2.5 days. On a coarse grid, the radii grow to match.
"""

from collections.abc import Iterable, Iterator
from functools import lru_cache

import numpy as np
import pandas as pd
import xarray as xr
from scipy.spatial import KDTree

from graphcast.graph.sphere import (
    EARTH_RADIUS_KM,
    Grid,
    Place,
    chord_of,
    distance_km,
    normalised,
    to_degrees,
    to_xyz,
)
from graphcast.weather.grids import PLANE, is_global
from graphcast.weather.regridding.weights import neighbours
from graphcast.weather.times import HOUR, STEP, format_time
from graphcast.weather.variables import CYCLONE_EXISTS, CYCLONE_PRESSURE, CYCLONE_WIND, KNOT

UNITS = {
    "latitude": "degrees_north",
    "longitude": "degrees_east",
    "pressure": "Pa",
    "wind": "m s-1",
}
SHORTEST_LIFE = 60 * HOUR
_MEASURES = {CYCLONE_PRESSURE: 100, CYCLONE_WIND: KNOT}  # and the factors to SI units
_MOMENTUM, _SEARCH_KM, _APART_KM, _LEAST_MEAN = 0.9, 250, 500, 1e-5
_BOX_DEGREES, _BIRTH = 5, 0.3


class Presence:
    """The cyclone outputs at one time."""

    def __init__(self, fields: xr.Dataset) -> None:
        self._fields, self._grid = fields, Grid.of(fields)
        self.values = np.nan_to_num(self._map(CYCLONE_EXISTS).ravel().astype(float))
        self._tree = _tree_of(self._grid)
        rows, columns = (np.diff(own).min(initial=180) for own in vars(self._grid).values())
        self._globe = self._grid.size if is_global(fields) else (180 / rows + 1) * 360 / columns
        self._widening = max(1, EARTH_RADIUS_KM * np.radians(rows) / _SEARCH_KM)

    def centre_near(self, guess: np.ndarray, steps: float = 1) -> np.ndarray | None:
        """Return the centre that a guess leads to, or None if no storm is there."""
        near = self._within(guess, _SEARCH_KM * steps)
        if not self.values[near].max(initial=0) > 0:
            return None
        near = self._within(self._tree.data[near[self.values[near].argmax()]], _SEARCH_KM)
        centre = normalised(self.values[near] @ self._tree.data[near])
        total = self.values[self._within(centre, _APART_KM)].sum()
        return centre if total / self._globe >= _LEAST_MEAN else None

    def peaks(self) -> np.ndarray:
        """Return the unit vectors at which a storm may begin, the strongest first."""
        points = np.flatnonzero(self.values > _BIRTH)
        points = points[np.argsort(-self.values[points], kind="stable")]
        boxes = np.stack(self._grid.points(), axis=1)[points] // _BOX_DEGREES
        return self._tree.data[points[np.sort(np.unique(boxes, axis=0, return_index=True)[1])]]

    def fix(self, centre: np.ndarray) -> tuple[float, ...]:
        """Return a centre's position and measures, in the order of `UNITS`."""
        north, east = to_degrees(centre)
        (rows,), (by_row,) = neighbours("latitude", self._fields.latitude.values, north[None])
        (columns,), (by_column,) = neighbours(
            "longitude", self._fields.longitude.values, east[None]
        )
        measures = (
            factor * by_row @ self._map(name)[np.ix_(rows, columns)] @ by_column
            if name in self._fields
            else np.nan
            for name, factor in _MEASURES.items()
        )
        return float(north), float(east) % 360, *measures

    def _map(self, name: str) -> np.ndarray:
        return self._fields.variables[name].transpose(*PLANE).values

    def _within(self, place: np.ndarray, km: float) -> np.ndarray:
        chord = chord_of(self._widening * km)
        return np.array(self._tree.query_ball_point(place, chord, return_sorted=True), int)


@lru_cache(1)
def _tree_of(grid: Grid) -> KDTree:
    return KDTree(to_xyz(*grid.points()), balanced_tree=False)


class Storm:
    """One track. Its first fix is the given place, and has no measures."""

    def __init__(self, place: Place, time: np.datetime64) -> None:
        self.times, self.ended, self.here = [time], "", to_xyz(*place)
        self.centres: list[tuple[float, ...]] = [(place[0], place[1] % 360, np.nan, np.nan)]
        self._move = np.zeros(3)  # in one step

    def advance(self, when: np.datetime64, frame: Presence, others: list["Storm"]) -> None:
        """Find the centre at a later time, or again at the first."""
        steps = (when - self.times[-1]) / STEP
        guess = normalised(self.here + _MOMENTUM * steps * self._move)
        if (centre := frame.centre_near(guess, max(1, steps))) is None:
            self.ended = f"the network has no cyclone there at {format_time(when)}"
        elif not _is_apart(centre, others):
            self.ended = f"it joins another at {format_time(when)}"
        elif steps:
            self._move, self.here = (centre - self.here) / steps, centre
            self.times.append(when)
            self.centres.append(frame.fix(centre))
        else:
            self.here, self.centres = centre, [frame.fix(centre)]

    @property
    def is_found(self) -> bool:
        """Whether the network has this storm at any time."""
        return len(self.times) > 1 or not self.ended

    @property
    def track(self) -> xr.Dataset:
        columns = zip(UNITS.items(), np.transpose(self.centres), strict=True)
        return xr.Dataset(
            {name: ("time", values, {"units": units}) for (name, units), values in columns},
            {"time": pd.DatetimeIndex(self.times).as_unit("ns")},
            {"skipped": "", "ended": self.ended or "the data ends"},
        )


def advancing_storms(
    storms: list[Storm], frames: Iterable[tuple[np.datetime64, xr.Dataset]], births: bool = False
) -> Iterator[np.datetime64]:
    """Show each frame to the storms, and yield its time. With `births`, new ones are appended."""
    for when, fields in frames:
        if CYCLONE_EXISTS not in fields or not (fields := _outputs(fields))[CYCLONE_EXISTS].count():
            continue  # as at the initial time
        frame = Presence(fields)
        alive: list[Storm] = []
        for storm in (storm for storm in storms if not storm.ended):
            storm.advance(when, frame, alive)
            alive += [] if storm.ended else [storm]
        for peak in frame.peaks() if births else ():
            if _is_apart(peak, alive):
                north, east = to_degrees(peak)
                (new := Storm((float(north), float(east)), when)).advance(when, frame, alive)
                if not new.ended:
                    storms.append(new)
                    alive.append(new)
        yield when


def _outputs(fields: xr.Dataset) -> xr.Dataset:
    return fields[[name for name in (CYCLONE_EXISTS, *_MEASURES) if name in fields]].compute()


def _is_apart(centre: np.ndarray, storms: list[Storm]) -> bool:
    others = np.reshape([storm.here for storm in storms], (-1, 3))
    return bool((distance_km(others, centre) >= _APART_KM).all())
