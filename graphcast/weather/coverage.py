"""Handle the fields that have gaps by nature: the sea's temperature, and a cyclone's measures."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial

import numpy as np
import xarray as xr

from graphcast.weather.grids import PLANE
from graphcast.weather.lazy import Indexer, lazy_variable
from graphcast.weather.provenance import with_left_out
from graphcast.weather.variables import CYCLONE_EXISTS, describe

LAND = "land_sea_mask"
# Presence is a Gaussian of σ = 120 km around a centre, and the measures are learned within 240 km.
NEAR_A_STORM = np.exp(-2)
_OPEN_SEA = 0.01  # a share of land
_MOST_SEA_MISSING = 0.2  # lakes and ice may be, and a map that is upside down lacks more
_WITHOUT_PRESENCE = f"it means something only near storms, which {CYCLONE_EXISTS} has to mark"


def is_whole(name: Hashable, values: np.ndarray, land: np.ndarray | None = None) -> bool:
    """Return whether a frame has values wherever its variable is defined."""
    known, only = np.isfinite(values), describe(str(name)).only
    if only == "at sea":
        sea = known[land < _OPEN_SEA] if land is not None else np.array([])
        return bool(sea.mean() > 1 - _MOST_SEA_MISSING if sea.size else known.any())
    return bool(only or known.all())


def without_land(weather: xr.Dataset, name: str) -> xr.Dataset:
    """Put NaN over land, as ERA5 has it, in each frame that has values on most of the land.

    Other sources have a placeholder on land, which a model would take for the sea's temperature.
    """
    if name not in weather or LAND not in weather:
        return weather

    def is_sea(values: np.ndarray, land: np.ndarray) -> np.ndarray:
        gaps = (np.isnan(values) & (land > 0.5)).sum((-2, -1), keepdims=True)
        return (2 * gaps > (land > 0.5).sum()) | ~(land > 0.5)

    return weather.assign({name: _masked(weather[name].variable, weather[LAND].variable, is_sea)})


def near_storms(data: xr.Dataset) -> xr.Dataset:
    """Put NaN in the cyclones' measures away from cyclones.

    Without the field of presence, measures that have no NaN yet are left out.
    """
    names = [str(name) for name in data if describe(str(name)).only == "near storms"]
    if not names:
        return data
    if CYCLONE_EXISTS not in data:
        raw = [name for name in names if not _has_gaps(data[name])]
        return with_left_out(data.drop_vars(raw), dict.fromkeys(raw, _WITHOUT_PRESENCE))
    near = partial(_masked, by=data[CYCLONE_EXISTS].variable, keep=lambda _, by: by > NEAR_A_STORM)
    return data.assign({name: near(data[name].variable) for name in names})


def with_presence(data: xr.Dataset, variables: Sequence[str]) -> tuple[str, ...]:
    """Return the chosen variables, plus cyclone presence if any of them needs it as a mask."""
    is_needed = any(describe(name).only == "near storms" for name in variables)
    extra = [CYCLONE_EXISTS] if is_needed and CYCLONE_EXISTS in data else []
    return tuple(dict.fromkeys([*variables, *extra]))


def _has_gaps(field: xr.DataArray) -> bool:
    first = field.isel({axis: slice(1) for axis in field.dims if axis not in PLANE})
    return bool(first.isnull().any())


def _masked(
    field: xr.Variable, by: xr.Variable, keep: Callable[[np.ndarray, np.ndarray], np.ndarray]
) -> xr.Variable:
    """Return the field lazily, with NaN where `keep(field's values, by's values)` is false."""

    def read(at: Indexer) -> np.ndarray:
        values = field.isel(at).values
        other = by.isel(at, missing_dims="ignore").compute().transpose(*at, missing_dims="ignore")
        return np.where(keep(values, other.values), values, np.nan)

    masked = lazy_variable(field.sizes, read, field.dtype)
    masked.attrs = field.attrs
    return masked
