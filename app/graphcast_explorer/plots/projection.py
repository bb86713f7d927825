"""Map projections: which place each pixel shows, and the lines drawn over them."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Self

import cartopy.crs as ccrs
import numpy as np

from graphcast._util import write_latitude, write_longitude
from graphcast.plot import coastline_degrees
from graphcast.weather import Case
from graphcast_explorer.analysis.picture import Picture, Support, interpolator

PROJECTIONS = ("Robinson", "Plate carrée", "Orthographic")
REGION = "Region"
Viewport = tuple[float, float, float, float]  # left, bottom, right, top
_DEGREES = ccrs.PlateCarree()


@dataclass(frozen=True)
class Projection:
    name: str
    centre: tuple[float, float] = (0, 0)
    radius: float | None = None  # in metres, of the part that is in view at first

    @classmethod
    def around(cls, place: tuple[float, float], radius_km: float) -> Self:
        return cls("Orthographic", place, 1000 * radius_km)

    @classmethod
    def of_case(cls, case: Case | None) -> Self:
        """Return the projection around a famous case, or the whole world without one."""
        return cls.around(case.place, case.radius_km) if case else cls(PROJECTIONS[0])

    @classmethod
    def named(cls, name: str, place: tuple[float, float] | None = None) -> Self:
        """Return a projection. The orthographic one faces the place, or else the North Pole."""
        if name == REGION:
            return cls.around(place or (50, 0), 2000)
        return cls(name, place or (90, 0)) if name == "Orthographic" else cls(name)

    @cached_property
    def crs(self) -> ccrs.Projection:
        if self.name == "Orthographic":
            return ccrs.Orthographic(self.centre[1], self.centre[0])
        return ccrs.Robinson() if self.name == "Robinson" else _DEGREES

    @property
    def whole(self) -> Viewport:
        (left, right), (bottom, top) = self.crs.x_limits, self.crs.y_limits
        return left, bottom, right, top

    def forward(self, latitude: np.ndarray, longitude: np.ndarray) -> np.ndarray:
        """Return map coordinates on (point, 2), with NaN for what is out of sight."""
        xy = self.crs.transform_points(_DEGREES, *np.broadcast_arrays(longitude, latitude))[:, :2]
        return np.where(np.isfinite(xy), xy, np.nan)

    def inverse(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return latitude and longitude, which are NaN off the map. `x` and `y` may broadcast.

        PROJ would take 0.1 s for the pixels of one map.
        """
        if self.name == "Orthographic":
            radius, tilt = self.crs.ellipsoid.semi_major_metre, math.radians(self.centre[0])
            east, up = x / radius, y / radius
            squared = 1 - east**2 - up**2
            near = np.sqrt(np.where(squared < 0, np.nan, squared))
            north = up * math.cos(tilt) + near * math.sin(tilt)
            front = near * math.cos(tilt) - up * math.sin(tilt)
            longitude = float(self.centre[1]) + np.degrees(np.arctan2(east, front))
            longitude -= 360 * np.round(longitude / 360)
            return np.degrees(np.arctan2(north, np.sqrt(east**2 + front**2))), longitude
        # The other maps have level parallels, along which longitude is evenly spaced.
        rows = np.clip(y.ravel().astype(float), *self.crs.y_limits)
        parallels = _DEGREES.transform_points(self.crs, 0 * rows, rows)[:, 1]
        edges = self.forward(parallels, np.array(180))[:, 0]
        latitude, edge = (own.reshape(y.shape).astype(y.dtype) for own in (parallels, edges))
        on_map = (abs(x) <= edge) & (abs(y) <= self.whole[3])
        return np.where(on_map, latitude, np.nan), np.where(on_map, x * (180 / edge), np.nan)

    def raster(self, picture: Picture, window: Viewport, width: int) -> tuple[np.ndarray, ...]:
        """Return the pixel centres along x and y, and the picture's values there."""
        xs, ys, on_map, to_pixels = _pixels(self, picture.support, window, width)
        image = np.full((*on_map.shape, *picture.values.shape[1:]), np.nan, np.float32)
        image[on_map] = to_pixels @ picture.values
        return xs, ys, image

    def coastlines(self) -> np.ndarray:
        longitude, latitude = coastline_degrees().T.astype(float)
        jumps = np.flatnonzero(abs(np.diff(longitude)) > 180) + 1  # across the date line
        return self.forward(np.insert(latitude, jumps, np.nan), np.insert(longitude, jumps, np.nan))

    def graticule(self) -> np.ndarray:
        along = np.append(np.linspace(-1, 1, 181), np.nan)
        gap = 10 if self.radius else 30
        parallels = [
            self.forward(0 * along + latitude, 180 * along) for latitude in range(gap - 90, 90, gap)
        ]
        meridians = [
            self.forward(90 * along, 0 * along + longitude)
            for longitude in range(-180, 180, 2 * gap)
        ]
        return np.concatenate(parallels + meridians)

    def labels(self) -> list[tuple[float, float, str]]:
        """Return the graticule's labels: beside the map where it has sides, or else on it."""
        latitudes, longitudes = np.arange(-60, 90, 30), np.arange(-120, 180, 60)
        if self.radius:
            latitudes, longitudes = np.arange(-80, 90, 10), np.arange(-180, 180, 20)
            latitude, longitude = self.centre
            points = [
                self.forward(latitudes, np.array(20 * (longitude // 20) - 10)),
                self.forward(np.array(10 * round(latitude / 10) - 5), longitudes),
            ]
        elif self.name == "Orthographic":
            row = 30 if self.centre[0] > 0 else -30
            points = [
                self.forward(latitudes, np.array(30.0)),
                self.forward(np.array(row / 2), longitudes),
            ]
        else:
            gap, longitudes = self.whole[2] / 24, longitudes[::2]
            points = [
                self.forward(latitudes, np.array(-180)) - (1.9 * gap, 0),
                self.forward(np.array(-90), longitudes) - (0, gap * 0.8),
            ]
        texts = [write_latitude(float(degrees)) for degrees in latitudes]
        texts += [write_longitude(float(degrees)) for degrees in longitudes]
        labels = zip(np.concatenate(points), texts, strict=True)
        return [(x, y, text) for (x, y), text in labels if np.isfinite(x)]


@lru_cache(8)
def lines_of(projection: Projection) -> list[np.ndarray]:
    """Return the graticule, the coastlines and the map's outline, each as x and y."""
    outline = np.array(projection.crs.boundary.coords)[:, :2]
    each = projection.graticule(), projection.coastlines(), outline
    return [np.ascontiguousarray(points.T, np.float32) for points in each]


@lru_cache(16)
def _pixels(projection: Projection, support: Support, window: Viewport, width: int) -> tuple:
    """Invert the pixels once, since projecting each frame would take seconds at 0.25°."""
    left, bottom, right, top = window
    side = np.sqrt(2 * (right - left) * (top - bottom)) / width  # as many pixels as a 2:1 map has
    side = max(side, max(right - left, top - bottom) / (2 * width))  # but fewer in a sliver
    edges = [
        np.linspace(a, b, max(3, round((b - a) / side) + 1))
        for a, b in ((left, right), (bottom, top))
    ]
    xs, ys = ((axis[1:] + axis[:-1]) / 2 for axis in edges)
    latitude, longitude = projection.inverse(xs.astype("f4"), ys.astype("f4")[:, None])
    on_map = np.isfinite(latitude)
    to_pixels = interpolator(support, latitude[on_map], longitude[on_map])
    return xs, ys, on_map, to_pixels
