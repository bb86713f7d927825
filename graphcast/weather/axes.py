"""A dataset's axes under GraphCast's names, ascending."""

import re

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError
from graphcast.weather.times import HOUR, parse_time

LEAD, MEMBER = "prediction_timedelta", "number"
OTHER_LEVEL = "level_that_is_not_pressure"
AXES = (MEMBER, "time", LEAD, "dayofyear", "hour", "level", "latitude", "longitude")
AXIS_ATTRIBUTES = {
    "latitude": {"standard_name": "latitude", "units": "degrees_north"},
    "longitude": {"standard_name": "longitude", "units": "degrees_east"},
    "level": {"standard_name": "air_pressure", "units": "hPa", "positive": "down"},
}
_ALIASES = {
    "latitude": ("lat",),
    "longitude": ("lon",),
    "level": ("pressure_level", "isobaricInhPa", "isobaricInPa", "plev", "lev"),
}
_MEMBER_AXES = (MEMBER, "batch", "member", "realization", "sample")


def canonical_axes(source: xr.Dataset) -> list[xr.Dataset]:
    """Usually one dataset. Fields on a start time by a step give one for each start."""
    for axis, aliases in _ALIASES.items():
        for alias in aliases:
            if alias in source.variables and axis not in source.variables:
                source = source.rename({alias: axis})
    if not {"latitude", "longitude"} <= set(source.indexes):
        raise InputError(f"expected latitude and longitude axes, got {list(source.dims)}")
    if empty := [dim for dim in ("latitude", "longitude", "time") if source.sizes.get(dim) == 0]:
        raise InputError(f"it has no {empty[0]}s. A slice must run in the same order as its axis")
    if "level" in source.coords and not _is_pressure(source.level):
        source = source.rename(level=OTHER_LEVEL)
    source = _with_member_axis(source)

    # Beside `valid_time` or `datetime`, `time` is a forecast's start or a lead.
    clocks = ("time",) if LEAD in source.coords else ("valid_time", "datetime", "time")
    clock = next((name for name in clocks if name in source.variables), None)
    parts = [source]
    if clock and set(source[clock].dims) == {"time", "step"}:
        parts = [source.isel(time=start) for start in range(source.sizes["time"])]
    return [_sorted(_filled_dates(_with_time_axis(part, clock))) for part in parts]


def _is_pressure(level: xr.DataArray) -> bool:
    described = " ".join(str(level.attrs.get(key)) for key in ("standard_name", "long_name"))
    other_kind = re.search("hybrid|sigma|height|altitude|depth|model.level", described, re.I)
    return not other_kind and level.attrs.get("units") not in ("m", "km", "K")


def _with_member_axis(source: xr.Dataset) -> xr.Dataset:
    source = source.squeeze([dim for dim in _MEMBER_AXES if source.sizes.get(dim) == 1], drop=True)
    members = next((dim for dim in _MEMBER_AXES if dim in source.dims), None)
    if members is None:
        return source.drop_vars(MEMBER, errors="ignore")
    if members != MEMBER:
        source = source.drop_vars(MEMBER, errors="ignore").rename({members: MEMBER})
    return source.assign_coords({MEMBER: source[MEMBER].values})


def _with_time_axis(source: xr.Dataset, clock: str | None) -> xr.Dataset:
    if clock:
        times = source[clock]
        if MEMBER in times.dims and (times == times.isel({MEMBER: 0})).all():
            times = times.isel({MEMBER: 0})
        if times.dtype.kind != "M" or times.ndim > 1:
            raise InputError(
                f"expected `{clock}` to be one series of dates in the standard calendar"
            )
        source = source.drop_vars({clock, "time"}, errors="ignore")
        source = source.assign_coords(time=(times.dims, times.values.astype("datetime64[ns]")))
        if times.dims not in ((), ("time",)):
            source = source.squeeze([dim for dim in source.dims if dim == "time"])
            source = source.swap_dims({times.dims[0]: "time"})
    return source.drop_vars([name for name in source.coords if name not in AXES])


def _filled_dates(source: xr.Dataset) -> xr.Dataset:
    """ARCO-ERA5's axis runs from 1900 into the future, and its attributes say what is filled."""
    first = source.attrs.get("valid_time_start")
    last = source.attrs.get("valid_time_stop_era5t") or source.attrs.get("valid_time_stop")
    if not (first and last and "time" in source.dims):
        return source
    end = parse_time(last).astype("datetime64[D]") + 23 * HOUR
    return source.sel(time=slice(parse_time(first), end))


def _sorted(source: xr.Dataset) -> xr.Dataset:
    longitude = source.longitude.values.astype(float) % 360
    values = {
        "latitude": source.latitude.values.astype(float),
        "longitude": np.where(longitude > 360 - 1e-4, 0, longitude),  # a zero with rounding noise
    }
    if "level" in source.coords:
        levels = source.level.values
        in_pascals = source.level.attrs.get("units") == "Pa" or levels.max() > 1100
        levels = levels / 100 if in_pascals else levels
        values["level"] = levels.astype(int) if (levels % 1 == 0).all() else levels
    source = source.assign_coords(
        {axis: (source[axis].dims, values[axis], AXIS_ATTRIBUTES[axis]) for axis in values}
    )
    for axis, index in source.indexes.items():
        if axis in ("time", "level") and not index.is_unique:
            raise InputError(f"the {axis} {index[index.duplicated()][0]} is there more than once")
        if not (index.is_monotonic_increasing and index.is_unique):
            order = np.unique(index, return_index=True)[1]  # also drops a repeated 360°
            backwards = np.array_equal(order[::-1], np.arange(len(index)))
            source = source.isel({axis: slice(None, None, -1) if backwards else order})
    return source
