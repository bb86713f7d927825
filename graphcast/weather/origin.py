"""Carry the credit and the terrain of a forecast's input along with the forecast.

The terrain is no field of the forecast. In memory it is in the dataset's provenance, and on disk
in a group of its own, so that other programs see the forecast alone.
"""

from contextlib import suppress
from pathlib import Path
from typing import Any

import xarray as xr

from graphcast._util.errors import InputError
from graphcast._util.netcdf import open_netcdf
from graphcast.weather.merge import on_grid_of
from graphcast.weather.provenance import provenance_of, with_provenance

CREDIT = "credit"  # an attribute, with sentences that have to be shown wherever the data is
SIMULATED = "simulated"  # an attribute of weather that is not the real Earth's
TERRAIN, TERRAIN_GROUP = "geopotential_at_surface", "terrain"


def started_from(forecast: xr.Dataset, weather: xr.Dataset) -> xr.Dataset:
    """Return the forecast with the weather's credit and terrain, if it has them."""
    own = forecast.assign_attrs(
        {k: v for k, v in weather.attrs.items() if k in (CREDIT, SIMULATED)}
    )
    return with_provenance(own, terrain=weather[TERRAIN].compute()) if TERRAIN in weather else own


def lines_of(attribute: str, *datasets: Any) -> list[str]:
    """Return the distinct lines of an attribute of several datasets."""
    texts = (str(data.attrs.get(attribute, "")) for data in datasets)
    return list(dict.fromkeys(line for text in texts for line in text.splitlines()))


def credited(result: xr.Dataset, *sources: Any) -> xr.Dataset:
    """Return a result with the credits of the data that it comes from, one on each line."""
    credit = "\n".join(lines_of(CREDIT, *sources))
    return result.assign_attrs({CREDIT: credit} if credit else {})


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
        else:
            group = open_netcdf(path, TERRAIN_GROUP)
        terrain = group[TERRAIN].load()
        return terrain.assign_coords(longitude=terrain.longitude % 360).sortby("longitude")
    return None
