"""A window on the Earth, drawn with coastlines in a plain Axes or in cartopy's."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator

from graphcast._util.errors import InputError
from graphcast._util.formatting import write_latitude, write_longitude
from graphcast.plot.canvas import INK
from graphcast.plot.coastlines import coastline_degrees
from graphcast.verify.regions import Region, box_of
from graphcast.weather.grids import is_global

Cells = tuple[np.ndarray, np.ndarray, np.ndarray]  # longitudes, latitudes and values
_TURNS = -720, -360, 0, 360, 720


@dataclass(frozen=True)
class MapExtent:
    """Bounds in degrees. East is above west, so across the date line it is above 180."""

    south: float = -90
    north: float = 90
    west: float = -180
    east: float = 180

    @classmethod
    def of_region(cls, region: Region) -> Self:
        south, north, west, east = box_of(region)
        width = min(360, east - west if east >= west else (east - west) % 360)
        if not width or south == north:
            raise InputError(f"A map needs a region with an area, got {region!r}.")
        if isinstance(region, str) and (west, east) == (0, 360):
            return cls(south, north)
        return cls(south, north, west, west + width)

    @classmethod
    def of_grid(cls, field: xr.DataArray) -> Self:
        if is_global(field):
            return cls()
        x, y, _ = _cells(field)
        return cls(y[0], y[-1]) if x[-1] - x[0] > 359.9 else cls(y[0], y[-1], x[0], x[-1])

    @classmethod
    def around(cls, latitude: np.ndarray, longitude: np.ndarray, margin: float) -> Self:
        """Return the narrowest window that has a margin around all the points."""
        _, east = _eastward(np.unique(longitude % 360))
        south, north = max(-90, latitude.min() - margin), min(90, latitude.max() + margin)
        width = min(360, max(np.ptp(east) + 4 * margin, 1.5 * (north - south)))
        middle = (east[0] + east[-1]) / 2
        return cls(south, north, middle - width / 2, middle + width / 2)

    @property
    def aspect(self) -> float:
        """The length of a degree north over one east, which keeps the shapes in the middle true."""
        middle = min(60, abs(self.south + self.north) / 2)
        return 1 if self.east - self.west > 180 else 1 / np.cos(np.radians(middle))

    @property
    def figure_size(self) -> tuple[float, float]:
        tall = self.aspect * (self.north - self.south) / (self.east - self.west)
        height = float(np.clip(6.4 * tall, 1.4, 4.2))
        return float(np.clip(height / tall + 1.6, 5.5, 8)), height + 0.9

    def cells(self, field: xr.DataArray) -> Iterator[Cells]:
        """Yield the parts of a field that are in view, of which there are two across its seam."""
        edges, y, values = _cells(field)
        rows = np.flatnonzero((y[1:] > self.south) & (y[:-1] < self.north))
        for x in (edges + turn for turn in _TURNS):
            columns = np.flatnonzero((x[1:] > self.west) & (x[:-1] < self.east))
            if len(rows) and len(columns):
                yield (
                    x[columns[0] : columns[-1] + 2].clip(self.west, self.east),
                    y[rows[0] : rows[-1] + 2].clip(self.south, self.north),
                    values[np.ix_(rows, columns)],
                )

    def points(self, field: xr.DataArray) -> Cells:
        """Return the longitudes, latitudes and values of the points in view and next to it."""
        east = np.concatenate([field.longitude.values + turn for turn in _TURNS])

        def reaching(centres: np.ndarray, low: float, high: float) -> np.ndarray:
            gap = 1.01 * np.median(np.diff(centres))
            return np.flatnonzero((low - gap < centres) & (centres < high + gap))

        rows = reaching(field.latitude.values, self.south, self.north)
        columns = reaching(east, self.west, self.east)
        values = field.values[np.ix_(rows, columns % field.sizes["longitude"])]
        return east[columns], field.latitude.values[rows], values

    def turns(self, longitude: np.ndarray) -> list[np.ndarray]:
        """Return the copies of an unbroken line's longitudes, 360° apart, that may be in view."""
        copies = (longitude + turn for turn in _TURNS)
        return [x for x in copies if x.max() >= self.west and x.min() <= self.east]

    def draw(self, ax: Axes, colour: str = INK) -> dict[str, Any]:
        """Frame the window and draw its coasts. Return the options that place degrees in it."""
        if hasattr(ax, "projection"):
            degrees, lines = self._project(ax), _coasts()
        else:
            degrees = {}
            lines = [np.c_[x, line[:, 1]] for line in _coasts() for x in self.turns(line[:, 0])]
            ax.set(xlim=(self.west, self.east), ylim=(self.south, self.north), aspect=self.aspect)
            for axis in ax.xaxis, ax.yaxis:
                steps = [1, 1.5, 3, 6, 9] if np.ptp(axis.get_view_interval()) > 90 else [1, 2, 5]
                axis.set_major_locator(MaxNLocator("auto", steps=steps))
            ax.xaxis.set_major_formatter(lambda degrees, _: write_longitude(degrees))
            ax.yaxis.set_major_formatter(lambda degrees, _: write_latitude(degrees))
            ax.tick_params(labelsize="small")
        coasts = LineCollection(lines, colors=colour, linewidths=0.5, zorder=1.5, **degrees)
        coasts.set_in_layout(False)
        ax.add_collection(coasts, autolim=False)
        return degrees

    def _project(self, ax: Any) -> dict[str, Any]:
        from cartopy.crs import PlateCarree

        if ax.get_autoscale_on():  # or else the caller has chosen an extent
            middle, half = (self.west + self.east) / 2, (self.east - self.west) / 2
            if self.north - self.south == half == 180:
                ax.set_global()
            else:
                ax.set_extent((-half, half, self.south, self.north), PlateCarree(middle))
        return {"transform": PlateCarree()}


def _cells(field: xr.DataArray) -> Cells:
    if min(field.shape) < 2:
        raise InputError("A map needs at least two latitudes and two longitudes.")
    order, east = _eastward(field.longitude.values)
    y = _edges(field.latitude.values).clip(-90, 90)
    if is_global(field):  # a Gaussian grid's outer cells reach the poles too
        y[[0, -1]] = -90, 90
    return _edges(east), y, field.values[:, order]


def _eastward(longitude: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Order ascending longitudes from after their widest gap, and return them without a jump."""
    first = np.diff(longitude, prepend=longitude[-1] - 360).round(2).argmax()
    order = np.roll(np.arange(len(longitude)), -first)
    return order, longitude[order] - 360 * (order >= first) * (first > 0)


def _edges(centres: np.ndarray) -> np.ndarray:
    beyond = np.pad(centres.astype(float), 1, "reflect", reflect_type="odd")
    return (beyond[1:] + beyond[:-1]) / 2


def _coasts() -> list[np.ndarray]:
    points = coastline_degrees()
    joined = abs(np.diff(points[:, 0])) < 180  # not at a NaN, nor across the date line
    return [line for line in np.split(points, 1 + np.flatnonzero(~joined)) if len(line) > 1]
