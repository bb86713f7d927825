"""Write forecasts as GRIB 2, one step at a time."""

import json
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError
from graphcast._util.writing import OutputKind
from graphcast.forecast.store.writer import zarr_attributes
from graphcast.weather.grids import MEMBER, SAME_PLACE
from graphcast.weather.sources.grib import OWN_MARK, stated_in
from graphcast.weather.times import HOUR, LEAD
from graphcast.weather.variables import SIX_HOURLY, SST

GRIB_SUFFIXES = ".grib2", ".grb2", ".grib"
GRIB_FILE = OutputKind("a forecast", lambda path: bool(stated_in(path)))
_MOST_MEMBERS, _MISSING = 254, 255  # a byte holds their number
_ISOBARIC, _GROUND, _SEA_LEVEL, _HEIGHT = 100, 1, 101, 103  # WMO's code table 4.5
# The category and number in WMO's code table 4.2, the kind of surface, and its height in metres.
_PARAMETERS: dict[str, tuple[int, int, int, int | None]] = {
    "geopotential": (3, 4, _ISOBARIC, None),
    "temperature": (0, 0, _ISOBARIC, None),
    "u_component_of_wind": (2, 2, _ISOBARIC, None),
    "v_component_of_wind": (2, 3, _ISOBARIC, None),
    "specific_humidity": (1, 0, _ISOBARIC, None),
    "vertical_velocity": (2, 8, _ISOBARIC, None),
    "vorticity": (2, 12, _ISOBARIC, None),
    "2m_temperature": (0, 0, _HEIGHT, 2),
    "10m_u_component_of_wind": (2, 2, _HEIGHT, 10),
    "10m_v_component_of_wind": (2, 3, _HEIGHT, 10),
    "100m_u_component_of_wind": (2, 2, _HEIGHT, 100),
    "100m_v_component_of_wind": (2, 3, _HEIGHT, 100),
    SST: (3, 0, _GROUND, None),  # among the ocean's parameters
    "mean_sea_level_pressure": (3, 0, _SEA_LEVEL, None),
    "surface_pressure": (3, 0, _GROUND, None),
    SIX_HOURLY: (1, 52, _GROUND, None),
}
Keys = dict[str, Any]
Dated = tuple[datetime, int, bytes]  # a message, after its initial time and its lead in hours


def check_fits_grib(layout: xr.Dataset) -> None:
    """Raise `InputError` if GRIB cannot hold a forecast with these variables and axes."""
    if unknown := [str(name) for name in layout if name not in _PARAMETERS]:
        raise InputError(f"GRIB has no code for {unknown[0]}. Leave it out with --variables.")
    if layout.sizes.get(MEMBER, 0) and layout[MEMBER].values.max() >= _MOST_MEMBERS:
        raise InputError(f"GRIB holds at most {_MOST_MEMBERS} members. Write NetCDF or Zarr.")
    _grid_keys(layout)


def write_grib(steps: Iterable[xr.Dataset], path: Path, layout: xr.Dataset) -> None:
    """Write the steps of rollouts as they arrive. A member's has the coordinate `number`."""
    grid, members = _grid_keys(layout), layout.sizes.get(MEMBER, 0)
    messages = (message for step in steps for message in _messages(step, grid, members))
    with path.open("wb") as file:
        for *_, message in _by_lead(messages, path.parent) if members else messages:
            file.write(message)
        # Escaped, since that word would pass for the start of a message.
        attributes = json.dumps(zarr_attributes(layout)).replace("GRIB", r"\u0047RIB")
        file.write(OWN_MARK + attributes.encode() + b"\n")


def _by_lead(messages: Iterable[Dated], folder: Path) -> Iterator[Dated]:
    """Put the members of one lead together, as cdo needs them. They wait on disk meanwhile."""
    for start, of_a_date in groupby(messages, key=itemgetter(0)):
        with TemporaryFile(dir=folder) as spool:
            places = [(hours, spool.tell(), spool.write(own)) for _, hours, own in of_a_date]
            for hours, offset, size in sorted(places):
                spool.seek(offset)
                yield start, hours, spool.read(size)


def _messages(step: xr.Dataset, grid: Keys, members: int) -> Iterator[Dated]:
    start = step.time.values[0].astype("datetime64[m]").item()
    hours = int(step[LEAD].values[0] // HOUR)
    for name, field in step.data_vars.items():
        category, number, surface, height = _PARAMETERS[str(name)]
        is_a_sum = name == SIX_HOURLY
        keys = grid | {
            "discipline": 10 if name == SST else 0,
            "dataDate": int(f"{start:%Y%m%d}"),
            "dataTime": int(f"{start:%H%M}"),
            "productDefinitionTemplateNumber": ((0, 8), (1, 11))[bool(members)][is_a_sum],
            "typeOfProcessedData": 4 if members else 1,  # perturbed forecasts, or a forecast
            "typeOfGeneratingProcess": 4 if members else 2,
            "parameterCategory": category,
            "parameterNumber": number,
            "typeOfFirstFixedSurface": surface,
        }
        if members:
            keys |= {
                "perturbationNumber": step[MEMBER].item(),
                "numberOfForecastsInEnsemble": members,
            }
        keys |= {"typeOfStatisticalProcessing": 1} if is_a_sum else {}
        keys["stepRange"] = f"{hours - 6}-{hours}" if is_a_sum else str(hours)
        heights = 100 * field.level.values if "level" in field.dims else [height]
        maps = field.values.reshape(len(heights), *field.shape[-2:])[:, ::-1]  # from the north
        for own, values in zip(heights, maps, strict=True):
            level = {"scaleFactorOfFirstFixedSurface": 0, "scaledValueOfFirstFixedSurface": own}
            in_millimetres = 1000 if is_a_sum else 1  # which are kg m-2
            message = _encoded(keys | (level if own else {}), in_millimetres * values.astype(float))
            yield start, hours, message


def _encoded(keys: Keys, values: np.ndarray) -> bytes:
    import eccodes

    handle = eccodes.codes_grib_new_from_samples("GRIB2")
    try:
        for key, value in ({"centre": _MISSING, "bitsPerValue": 24} | keys).items():
            eccodes.codes_set(handle, key, np.asarray(value).item())
        if np.isnan(values).any():
            eccodes.codes_set(handle, "bitmapPresent", 1)
            values = np.nan_to_num(values, nan=eccodes.codes_get(handle, "missingValue"))
        eccodes.codes_set_values(handle, values.ravel())
        return eccodes.codes_get_message(handle)
    finally:
        eccodes.codes_release(handle)


def _grid_keys(layout: xr.Dataset) -> Keys:
    north, east = layout.latitude.values, layout.longitude.values
    spacing = np.diff(north)
    if np.allclose(spacing, spacing[:1], atol=SAME_PLACE / 10):
        step = np.ptp(north) / len(spacing) if len(spacing) else 1.0
        keys: Keys = {"gridType": "regular_ll", "jDirectionIncrementInDegrees": step}
    else:
        keys = {"gridType": "regular_gg", "N": _gaussian_number(north)}
    return keys | {
        "Ni": len(east),
        "Nj": len(north),
        "latitudeOfFirstGridPointInDegrees": north[-1],
        "latitudeOfLastGridPointInDegrees": north[0],
        "longitudeOfFirstGridPointInDegrees": east[0] % 360,
        "longitudeOfLastGridPointInDegrees": east[-1] % 360,
        "iDirectionIncrementInDegrees": np.ptp(east) / (len(east) - 1) if east[1:].size else 1.0,
    }


def _gaussian_number(latitude: np.ndarray) -> int:
    """Return the number of rows from the equator to a pole, of the grid that has these rows."""
    about = round(90 / np.diff(latitude).mean() - 0.25)
    for count in about, about + 1, max(1, about - 1):
        rows = np.degrees(np.arcsin(np.polynomial.legendre.leggauss(2 * count)[0]))
        if abs(rows - latitude[:, None]).min(axis=1).max() < SAME_PLACE:
            return count
    raise InputError("GRIB needs even or Gaussian latitudes. Write NetCDF, or add --regrid.")
