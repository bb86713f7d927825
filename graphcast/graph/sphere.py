"""Points and grids on the unit sphere. Angles are in degrees."""

from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from graphcast._util.errors import InputError, is_number, python_number, shown
from graphcast._util.identity import pin

EARTH_RADIUS_KM = 6371
Place = tuple[float, float]  # latitude and longitude
OnTheGrid = TypeVar("OnTheGrid", xr.Dataset, xr.DataArray)


def to_xyz(latitude: ArrayLike, longitude: ArrayLike) -> np.ndarray:
    """Convert latitudes and longitudes to unit vectors.

    Args:
        latitude: Degrees north, of any shape.
        longitude: Degrees east, of a shape that broadcasts with `latitude`.

    Returns:
        An array of shape (..., 3), in which x points to 0°N 0°E and z to the North Pole.
    """
    lat, lon = np.broadcast_arrays(_radians(latitude), _radians(longitude))
    return np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], axis=-1)


def _radians(degrees: ArrayLike) -> np.ndarray:
    values = np.asarray(degrees)
    if values.dtype.kind not in "iuf":
        raise InputError(f"Expected degrees, got {shown(degrees)}.")
    # NumPy would take the sine of a small integer in half precision.
    return np.radians(values if values.dtype.kind == "f" else values.astype(float))


def to_degrees(xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Convert (..., 3) vectors to latitudes, and to longitudes from 0 to 360, in degrees."""
    x, y, z = np.moveaxis(xyz, -1, 0)
    return np.degrees(np.arctan2(z, np.hypot(x, y))), np.degrees(np.arctan2(y, x)) % 360


def distance_km(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return the great-circle distance in km between unit vectors of shape (..., 3)."""
    return 2 * EARTH_RADIUS_KM * np.arcsin(np.minimum(np.linalg.norm(a - b, axis=-1) / 2, 1))


def chord_of(km: float) -> float:
    """Return the straight distance between two unit vectors that are `km` apart on the globe."""
    return 2 * np.sin(min(km / EARTH_RADIUS_KM, np.pi) / 2)


def check_place(place: Place) -> None:
    try:
        latitude, longitude = place
        is_on_earth = is_number(latitude, -90, 90) and is_number(longitude, -360, 360)
    except (TypeError, ValueError):
        is_on_earth = False
    if not is_on_earth:
        raise InputError(
            f"Expected a place as (latitude, longitude) in degrees, got {shown(place)}."
        )


def normalised(xyz: np.ndarray) -> np.ndarray:
    return xyz / np.linalg.norm(xyz, axis=-1, keepdims=True)


def along_arcs(starts: np.ndarray, ends: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Return (arc, share, 3) points on great circles, at shares from 0 to 1 of their chords."""
    along = shares[..., None]
    return normalised(starts[..., None, :] * (1 - along) + ends[..., None, :] * along)


@dataclass(frozen=True)
class Grid:
    """A latitude-longitude grid with ascending axes, whose points run fastest along longitude.

    The axes are tuples, so that a grid can be the key of a cache.
    """

    latitude: tuple[float, ...]
    longitude: tuple[float, ...]

    @classmethod
    def of(cls, weather: xr.Dataset | xr.DataArray) -> Self:
        return cls(*(tuple(weather[axis].values.tolist()) for axis in ("latitude", "longitude")))

    @classmethod
    def regular(cls, spacing: float) -> Self:
        """Return the global grid with this spacing in degrees. It has both poles, as ERA5 does."""
        latitude = np.linspace(-90, 90, round(180 / spacing) + 1)
        longitude = np.linspace(0, 360, round(360 / spacing), endpoint=False)
        return cls(tuple(latitude.tolist()), tuple(longitude.tolist()))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.latitude), len(self.longitude)

    @property
    def size(self) -> int:
        return len(self.latitude) * len(self.longitude)

    def points(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the latitude and the longitude of every point, as flat arrays."""
        latitude, longitude = np.meshgrid(self.latitude, self.longitude, indexing="ij")
        return latitude.ravel(), longitude.ravel()

    def nearest_point(self, latitude: float, longitude: float) -> tuple[int, int]:
        """Return the row and column of the grid point nearest to a place."""
        east = (np.array(self.longitude) - longitude + 180) % 360 - 180
        return int(abs(np.array(self.latitude) - latitude).argmin()), int(abs(east).argmin())

    def cell_corners(
        self, latitude: np.ndarray, longitude: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the four points around each place and their bilinear weights, as (place, 4)."""
        rows, columns = self.shape
        y = np.interp(latitude, self.latitude, np.arange(rows))
        turns = (longitude - float(self.longitude[0])) / 360
        x = (turns - np.floor(turns)) * columns
        y = y.astype(x.dtype)  # a map's pixels are in float32, for speed
        south, west = np.minimum(np.floor(y), rows - 2), np.minimum(np.floor(x), columns - 1)
        row_weights, column_weights = (1 - (y - south), y - south), (1 - (x - west), x - west)
        row, column = columns * south.astype(np.int32), west.astype(np.int32)
        sides = column, np.where(column + 1 < columns, column + 1, 0)
        corners = [own + side for own in (row, row + columns) for side in sides]
        weights = [row * column for row in row_weights for column in column_weights]
        return np.stack(corners, axis=1), np.stack(weights, axis=1)

    def row_areas(self) -> np.ndarray:
        """Return the area of one cell in each row, on the unit sphere."""
        latitude = np.array(self.latitude)
        bounds = np.concatenate([[-90], (latitude[1:] + latitude[:-1]) / 2, [90]])
        if len(latitude) > 1:  # a region's outer rows do not reach the poles
            first, last = np.diff(latitude)[[0, -1]]
            bounds[0] = -90 if latitude[0] - first < -90 else latitude[0] - first / 2
            bounds[-1] = 90 if latitude[-1] + last > 90 else latitude[-1] + last / 2
        return np.diff(np.sin(np.radians(bounds))) * 2 * np.pi / len(self.longitude)

    def point_areas(self) -> np.ndarray:
        """Return the area of each point's cell on the unit sphere, as (point,)."""
        return np.repeat(self.row_areas(), len(self.longitude))

    def mean(self, values: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Return the area mean of (..., latitude, longitude) over these rows. NaN is kept."""
        return np.average(values[..., rows, :].mean(-1, dtype=float), -1, self.row_areas()[rows])


pin(Grid, "Grid", "latitude", "longitude")


def regular_grid(resolution: float) -> Grid:
    """Return `Grid.regular` for a spacing that a user gave, or raise `InputError`."""
    resolution = python_number(resolution)
    if not (
        is_number(resolution, 0.25, 90) and np.isclose(180 / resolution, round(180 / resolution))
    ):
        raise InputError(
            f"Expected a resolution of 0.25° or more that divides 180°, got {shown(resolution)}."
        )
    return Grid.regular(resolution)


def area_mean(fields: OnTheGrid) -> OnTheGrid:
    """Return the area mean over latitude and longitude, of the points that have a value."""
    areas = xr.DataArray(Grid.of(fields).row_areas(), dims="latitude")
    return fields.weighted(areas).mean(["latitude", "longitude"])
