"""Carry the terrain of a forecast's input along with the forecast.

The terrain is no field of the forecast. In memory it is in the dataset's provenance, and on disk
in a group of its own, so that other programs see the forecast alone.
"""

from contextlib import suppress
from pathlib import Path

import xarray as xr

from graphcast._util.errors import InputError
from graphcast._util.netcdf import open_netcdf, signature
from graphcast.weather.grids import on_grid_of
from graphcast.weather.origin import credited
from graphcast.weather.provenance import provenance_of, with_provenance

TERRAIN, TERRAIN_GROUP = "geopotential_at_surface", "terrain"


def started_from(forecast: xr.Dataset, weather: xr.Dataset) -> xr.Dataset:
    """Return the forecast with the weather's credit and terrain, if it has them."""
    own = credited(forecast, weather)
    return with_provenance(own, terrain=weather[TERRAIN].compute()) if TERRAIN in weather else own


def terrain_of(forecast: xr.Dataset) -> xr.DataArray | None:
    """Return the surface geopotential on the forecast's grid, or None if that is not known."""
    terrain = provenance_of(forecast).terrain
    files = [file for file in map(Path, provenance_of(forecast).files) if file.exists()]
    if terrain is None and files and "precision" in forecast.attrs:  # as in our own files
        terrain = _stored_in(min(files))
    with suppress(InputError):  # the forecast was regridded
        return None if terrain is None else on_grid_of(forecast, terrain).drop_encoding()
    return None


def _stored_in(path: Path) -> xr.DataArray | None:
    with suppress(OSError, ValueError, KeyError):  # it has no such group
        if path.is_dir():
            group = xr.open_dataset(path, engine="zarr", group=TERRAIN_GROUP, consolidated=False)
        elif signature(path) == b"GRIB":  # which has no groups
            return None
        else:
            group = open_netcdf(path, TERRAIN_GROUP)
        terrain = group[TERRAIN].load()
        return terrain.assign_coords(longitude=terrain.longitude % 360).sortby("longitude")
    return None
