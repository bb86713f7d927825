"""Find the pressure minima of one time, and test which of them are cyclones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import xarray as xr
from scipy import ndimage

from graphcast._util.errors import (
    check_between,
    check_finite,
    check_positive,
    check_type,
    use_python_numbers,
)
from graphcast.graph import Grid
from graphcast.graph.sphere import (
    EARTH_RADIUS_KM,
    normalised,
    to_degrees,
    to_xyz,
)
from graphcast.weather.derived import WIND, derive, why_not
from graphcast.weather.grids import PLANE, neighbours_along

PRESSURE = "mean_sea_level_pressure"
_STEERING_LEVELS = 200, 500, 700, 850
TROPICS = 30
_EDGE_DEGREES = 1e-6  # added to a radius, so that rounding drops no point on its edge


@dataclass(frozen=True)
class Criteria:
    """The tests by which the tracker accepts a pressure minimum as a cyclone.

    The defaults are for grids of up to 1°, and those of the first four are ECMWF's. `for_spacing`
    scales them for a coarser grid.

    Args:
        search_km: The radius around the predicted position in which the next centre is sought, for
            a step of six hours.
        near_km: The radius around a low within which the next three tests must hold.
        vorticity: The cyclonic vorticity to exceed at 850 hPa, in s⁻¹.
        land_wind: The 10 m wind speed to exceed for a low over land, in m/s.
        warm_core: Whether a low poleward of 30° needs a maximum of 850–200 hPa thickness. By
            default it does if it began in the tropics.
        merge_km: The radius around a minimum in which a deeper centre of the same low is sought.
        closed_hpa: The rise in pressure between two minima that makes them two lows.
    """

    search_km: float = 445
    near_km: float = 278
    vorticity: float = 5e-5
    land_wind: float = 8
    warm_core: bool | None = None
    merge_km: float = 556
    closed_hpa: float = 2

    def __post_init__(self) -> None:
        use_python_numbers(self)
        check_positive(search_km=self.search_km, near_km=self.near_km)
        check_between(0, np.inf, merge_km=self.merge_km, closed_hpa=self.closed_hpa)
        check_finite(vorticity=self.vorticity, land_wind=self.land_wind)
        check_type(bool | None, "True, False or None", warm_core=self.warm_core)

    @classmethod
    def for_spacing(cls, degrees: float) -> Self:
        """Return the criteria for a grid whose spacing is `degrees`.

        A coarse grid places a low less exactly, and smooths its vorticity and wind.
        """
        fine, cell = cls(), np.radians(degrees) * EARTH_RADIUS_KM
        return replace(
            fine,
            search_km=max(fine.search_km, 1.8 * cell),
            near_km=max(fine.near_km, 1.5 * cell),
            merge_km=max(fine.merge_km, 2.25 * cell),
            vorticity=fine.vorticity / max(1, degrees),
            land_wind=fine.land_wind / max(1, degrees) ** 0.5,
        )


class Lows:
    """The lows of one time. Fields are flat arrays, and are read only if a test needs them."""

    def __init__(self, fields: xr.Dataset, criteria: Criteria | None) -> None:
        check_type(Criteria | None, "a `Criteria`", criteria=criteria)
        self.fields, self.grid = fields, Grid.of(fields)
        self.criteria = criteria or Criteria.for_spacing(np.median(np.diff(self.grid.latitude)))
        self._latitude = np.array(self.grid.latitude)
        self.skipped: set[str] = set()
        self._read: dict[tuple, list[np.ndarray | None]] = {}
        self.pressure = fields[PRESSURE].transpose(*PLANE).values.ravel().astype(float)
        self.west, self.east = neighbours_along(fields.longitude.values)

    @cached_property
    def points(self) -> np.ndarray:
        return to_xyz(np.array(self.grid.latitude)[:, None], self.grid.longitude).reshape(-1, 3)

    @cached_property
    def minima(self) -> np.ndarray:
        return np.flatnonzero(self._is_minimum)

    @cached_property
    def _is_minimum(self) -> np.ndarray:
        return self._is_peak(-self.pressure)

    def field(self, name: str, level: int | None = None) -> np.ndarray | None:
        return self.levels(name, level)[0]

    def levels(self, name: str, *levels: int | None) -> list[np.ndarray | None]:
        """Return a field at some levels, in one read. One that is missing or has gaps is None."""
        if (name, levels) not in self._read:
            field = None if why_not(self.fields, name) else derive(self.fields, name)
            planes = {} if field is None else _planes(field, levels)
            whole = {level: own for level, own in planes.items() if np.isfinite(own).all()}
            self._read[name, levels] = [whole.get(level) for level in levels]
        return self._read[name, levels]

    def around(self, centre: np.ndarray, km: float) -> np.ndarray:
        latitude, columns = to_degrees(centre)[0], len(self.grid.longitude)
        reach = np.degrees(km / EARTH_RADIUS_KM) + _EDGE_DEGREES
        first, last = self._latitude.searchsorted([latitude - reach, latitude + reach])
        band = self.points[first * columns : last * columns]
        return first * columns + np.flatnonzero(
            band @ centre >= np.cos(np.radians(min(reach, 180)))
        )

    def minima_around(self, centre: np.ndarray, km: float) -> np.ndarray:
        near = self.around(centre, km)
        return near[self._is_minimum[near]]

    def depths(self, points: np.ndarray) -> np.ndarray:
        """Return how far each point lies below the mean of its surroundings by area, in Pa.

        The surroundings are a run of longitudes in each row, whose sum two running totals give.
        """
        latitude, longitude = np.radians(self.grid.latitude), np.radians(self.grid.longitude)
        reach = 2 * self.criteria.near_km / EARTH_RADIUS_KM + np.radians(_EDGE_DEGREES)
        least_cosine = np.cos(reach) if reach < np.pi else -np.inf
        rows, columns = np.divmod(points, len(longitude))
        thrice = np.concatenate([longitude + turn * 2 * np.pi for turn in (-1, 0, 1)])
        areas = self.grid.point_areas().reshape(self.grid.shape)
        pressure = self.pressure.reshape(self.grid.shape)
        sums = np.zeros((3, len(points)))
        for row, own in enumerate(latitude):
            near = np.flatnonzero(abs(latitude[rows] - own) <= reach)
            north, east = latitude[rows[near]], longitude[columns[near]]
            cosine = (least_cosine - np.sin(north) * np.sin(own)) / (np.cos(north) * np.cos(own))
            half = np.arccos(cosine.clip(-1, 1))
            first, last = (
                thrice.searchsorted(east - half),
                thrice.searchsorted(east + half, "right"),
            )
            last = np.where(cosine <= -1, first + len(longitude), last)  # the whole circle, once
            parts = areas[row], np.nan_to_num(areas[row] * pressure[row]), np.isnan(pressure[row])
            totals = np.pad(np.tile(parts, 3).cumsum(1), [(0, 0), (1, 0)])
            sums[:, near] += totals[:, last] - totals[:, first]
        area, weighted, gaps = sums
        return np.where(gaps, np.nan, weighted / area) - self.pressure[points]

    def main_centre(self, point: int, warm_core: bool) -> int:
        """Return the deepest nearby cyclone that no closed isobar separates from this minimum."""
        near = self.around(self.points[point], self.criteria.merge_km)
        near = near[self.pressure[near] < self.pressure[point] + 100 * self.criteria.closed_hpa]
        deeper = near[(self.pressure[near] < self.pressure[point]) & self._is_minimum[near]]
        if not len(deeper):
            return point
        columns = len(self.grid.longitude)
        first, last = near[[0, -1]] // columns
        inside, start = np.zeros((last + 1 - first, columns), bool), first * columns
        inside.flat[near - start] = True
        turn = columns // 2 - point % columns  # so that the array's edge cuts no basin
        basins = ndimage.label(np.roll(inside, turn, axis=1), np.ones((3, 3)))[0]
        basins = np.roll(basins, -turn, axis=1).ravel()
        joined = deeper[basins[deeper - start] == basins[point - start]]
        joined = joined[np.argsort(self.pressure[joined], kind="stable")]
        return next((p for p in joined if self.passes(p, warm_core)), point)

    def passes(self, point: int, warm_core: bool) -> bool:
        latitude = self.grid.latitude[point // len(self.grid.longitude)]
        near = self.around(self.points[point], self.criteria.near_km)
        if (vorticity := self.field("vorticity", 850)) is None:
            self.skipped.add("850 hPa vorticity")
        elif (np.copysign(1, latitude) * vorticity[near]).max() <= self.criteria.vorticity:
            return False
        land = self.field("land_sea_mask")
        if land is None or land[point] > 0.5:
            if land is None or (wind := self.field("10m_wind_speed")) is None:
                self.skipped.add("10 m wind over land")
            elif wind[near].max() <= self.criteria.land_wind:
                return False
        if warm_core and abs(latitude) >= TROPICS:
            upper, lower = self.levels("geopotential", 200, 850)
            if upper is None or lower is None:
                self.skipped.add("warm core")
            else:
                return bool(self._is_peak(upper - lower)[near].any())
        return True

    def centre(self, point: int) -> tuple[float, float, float]:
        """Return a low's latitude, longitude and pressure.

        A parabola along each axis places it between grid points, and the pressure is the grid
        point's.
        """
        row, column = divmod(point, len(self.grid.longitude))
        plane = self.pressure.reshape(self.grid.shape)
        latitude, longitude = self.grid.latitude, self.grid.longitude
        north = _vertex(plane[row - 1 : row + 2, column]) * (latitude[row + 1] - latitude[row])
        beside = [self.west[column], column, self.east[column]]
        east = _vertex(plane[row, beside]) * ((longitude[beside[2]] - longitude[column]) % 360)
        return latitude[row] + north, (longitude[column] + east) % 360, self.pressure[point]

    def steering(self, place: np.ndarray) -> np.ndarray | None:
        """Return the steering wind around a place as a 3-D vector in m/s, or None without winds."""
        near = self.around(place, self.criteria.near_km)
        winds = zip(*(self.levels(name, *_STEERING_LEVELS) for name in WIND), strict=True)
        means = [
            (u[near].mean(), v[near].mean())
            for u, v in winds
            if u is not None and v is not None and len(near)
        ]
        if not means:
            self.skipped.add("steering wind")
            return None
        east = normalised(np.cross([0, 0, 1], place))
        return np.mean(means, axis=0) @ np.stack([east, np.cross(place, east)])

    def _is_peak(self, values: np.ndarray) -> np.ndarray:
        """Return where a point is at least as high as its eight neighbours.

        Points in a flat area or at the grid's edge do not count.
        """
        plane, columns = values.reshape(self.grid.shape), np.arange(len(self.east))
        rows = plane[:-2], plane[1:-1], plane[2:]
        others = [row[:, at] for row in rows for at in (self.west, columns, self.east)]
        peak = (rows[1] >= np.maximum.reduce(others)) & (rows[1] > np.minimum.reduce(others))
        peak &= (self.west != columns) & (self.east != columns)
        return np.pad(peak, [(1, 1), (0, 0)]).ravel()


def _planes(field: xr.DataArray, levels: Sequence[int | None]) -> dict[int | None, np.ndarray]:
    """Return the field at those of the levels that it has. None stands for a surface field."""
    if "level" not in field.dims:
        return {None: field.variable.compute().transpose(*PLANE).values.ravel()}
    known = list(field.indexes["level"])
    found = [level for level in levels if level in known]
    if not found:
        return {}
    own = field.variable.isel(level=[known.index(level) for level in found]).compute()
    return dict(zip(found, map(np.ravel, own.transpose("level", *PLANE).values), strict=True))


def _vertex(three: np.ndarray) -> float:
    curvature = three[0] - 2 * three[1] + three[2]
    return (three[0] - three[2]) / (2 * curvature) if curvature > 0 else 0
