"""Rename a dataset's axes to GraphCast's names, and sort them in ascending order."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError
from graphcast.weather.grids import (
    AXES,
    AXIS_ATTRIBUTES,
    MEMBER,
    PLANE,
    QUARTER_DEGREE,
    REGRID_IT,
    RUN,
)
from graphcast.weather.layouts.time_axes import is_time_variable, on_time_axes
from graphcast.weather.times import HOUR, LEAD, format_lead, parse_time

OTHER_LEVEL = "level_that_is_not_pressure"
_SPELLINGS = {  # of an axis's name or standard name, and of the units that give it away
    "latitude": ("lat(itude)?", "degrees?_?n(orth)?"),
    "longitude": ("lon(gitude)?", "degrees?_?e(ast)?"),
    "level": (
        "p?lev(el)?|pressure_level|isobaricinh?pa|air_pressure",
        "h?pa|(hecto)?pascals?|mb(ar)?|millibars?",
    ),
}
_MEMBERS = re.compile(
    r"number|batch|samples?|reali[sz]ation|ens(emble)?\d?|(ens(emble)?_?)?mem(bers?)?(_id)?"
    r"|perturbation(_?number)?",
    re.IGNORECASE,
)
_LEVEL_IN_WORDS = re.compile(r" *(\d+(?:\.\d*)?) *(?:hpa|mb)? *", re.IGNORECASE)


def canonical_axes(source: xr.Dataset, init: np.datetime64 | None = None) -> Iterator[xr.Dataset]:
    """Yield the fields that are on a grid, in parts that each have regular axes."""
    alike = defaultdict(list)  # one file may have several axes of time or of level
    for name in source.data_vars:
        alike[frozenset(source.variables[name].dims)].append(name)
    for names in alike.values():
        if (fields := _on_a_grid(source[names])) is not None:
            for part in on_time_axes(_with_level_axis(fields), init, _member_axes(source)):
                part = _with_member_axis(part)
                part = part.drop_vars([name for name in part.coords if name not in AXES])
                yield _sorted(_filled_dates(part))


def is_coordinate(name: Hashable, variable: xr.Variable) -> bool:
    """Return whether a variable labels the fields, even if the file lists it among them."""
    on_the_plane = variable.ndim == 1 and any(_describes(axis, name, variable) for axis in PLANE)
    return on_the_plane or is_time_variable(name, variable)


def flat_axis(source: xr.Dataset) -> tuple[Hashable, np.ndarray, np.ndarray] | None:
    """Return the one axis along which all points lie, with their latitudes and longitudes."""
    north, east = (source.variables.get(_find(axis, source)) for axis in PLANE)
    if north is not None and "reduced_points" in source.variables and "rgrid" in source.dims:
        counts = source.variables["reduced_points"].values  # as CDO writes a reduced grid
        longitude = np.concatenate([np.arange(count) * 360 / count for count in counts])
        return "rgrid", north.values.astype(float).repeat(counts), longitude
    if north is None or east is None or not (north.ndim == 1 and north.dims == east.dims):
        return None
    return north.dims[0], north.values.astype(float), east.values.astype(float)


def members_of(sources: Sequence[xr.Dataset]) -> list[Hashable | None]:
    """Return the label of each source's ensemble member, or None unless it holds just one.

    A file may have several such labels, as when ERA5's `number` of 0 is left over. The one that
    tells the sources apart is used.
    """
    each = [
        {n: s[n].item() for n in _member_axes(s) if n in s.variables and s[n].size == 1}
        for s in sources
    ]
    names = {name for own in each for name in own}
    count = {name: len({own[name] for own in each if name in own}) for name in names}
    return [own[max(own, key=count.__getitem__)] if own else None for own in each]


def _member_axes(source: xr.Dataset) -> list[Hashable]:
    """Return the axes and scalars that label an ensemble's members, `number` first."""
    labels: dict[Hashable, dict] = {dim: {} for dim in source.dims}
    labels |= {name: v.attrs for name, v in source.variables.items() if v.dims in ((), (name,))}
    found = [
        name
        for name, stated in labels.items()
        if _MEMBERS.fullmatch(str(name)) or str(stated.get("standard_name")) == "realization"
    ]
    return sorted(found, key=lambda name: (name != MEMBER, name != "batch"))


def _describes(axis: str, name: Hashable, variable: xr.Variable) -> bool:
    (names, units), stated = _SPELLINGS[axis], variable.attrs.get
    said = (names, name), (names, stated("standard_name")), (units, stated("units"))
    return any(re.fullmatch(pattern, str(text), re.IGNORECASE) for pattern, text in said)


def _find(axis: str, source: xr.Dataset) -> Hashable | None:
    found = [name for name, v in source.coords.variables.items() if _describes(axis, name, v)]
    return min(found, key=lambda name: (name not in source.dims, name != axis), default=None)


def _renamed(source: xr.Dataset, name: Hashable, axis: str) -> xr.Dataset:
    labels = source.variables[name]
    if name == axis and labels.dims in ((), (axis,)):
        return source
    source = source.drop_vars({name, axis, *labels.dims}, errors="ignore")
    source = source.rename_dims({dim: axis for dim in labels.dims if dim != axis})
    return source.assign_coords({axis: ((axis,) * labels.ndim, labels.values, labels.attrs)})


def _on_a_grid(source: xr.Dataset) -> xr.Dataset | None:
    """Return the fields on `latitude` and `longitude`, or None if they are not maps."""
    found = {axis: _find(axis, source) for axis in PLANE}
    if "rgrid" in source.dims or flat_axis(source):
        raise InputError(
            "its points are not on rows of latitude and columns of longitude. If they fill "
            f"circles of latitude, as a reduced grid's do, {REGRID_IT.format(1)}, or score it with "
            f"--regrid conservative. For any others, use `cdo remapnn,{QUARTER_DEGREE} IN OUT`"
        )
    if None in found.values():
        bare = [d for d in source.dims for a in PLANE if re.fullmatch(_SPELLINGS[a][0], str(d))]
        if len(bare) == 2:
            raise InputError(
                f"its axes `{bare[0]}` and `{bare[1]}` come without their values; save the "
                "coordinates with the fields"
            )
        return None
    dims = [dim for name in found.values() for dim in source.variables[name].dims]
    if len(dims) < 2:
        return None
    if len(dims) > 2:
        raise InputError(
            "its points are not on rows of latitude and columns of longitude; regrid it, for "
            f"example with `cdo remapbil,{QUARTER_DEGREE} IN OUT`"
        )
    for axis, name in found.items():
        source = _renamed(source, name, axis)
    if empty := [dim for dim, size in source.sizes.items() if not size]:
        raise InputError(f"it has no {empty[0]}s. A slice must run in the same order as its axis")
    return source


def _with_level_axis(source: xr.Dataset) -> xr.Dataset:
    name = _find("level", source)
    if name is None or source.variables[name].ndim > 1:
        return source
    if (labels := source.variables[name]).dtype.kind in "OSUT":
        texts = [re.fullmatch(_LEVEL_IN_WORDS, text) for text in labels.values.astype(str).flat]
        if not all(texts):
            return _renamed(source, name, OTHER_LEVEL)
        numbers = np.reshape([float(text[1]) for text in texts if text], labels.shape)
        source = source.assign_coords({name: (labels.dims, numbers, labels.attrs)})
    return _renamed(source, name, "level" if _is_pressure(source[name]) else OTHER_LEVEL)


def _is_pressure(level: xr.DataArray) -> bool:
    described = " ".join(str(level.attrs.get(key)) for key in ("standard_name", "long_name"))
    other_kind = re.search("hybrid|sigma|height|altitude|depth|model.level", described, re.I)
    return not other_kind and level.attrs.get("units") not in ("m", "km", "K", "layer", "level")


def _with_member_axis(source: xr.Dataset) -> xr.Dataset:
    axes = _member_axes(source)
    source = source.squeeze([dim for dim in axes if source.sizes.get(dim) == 1], drop=True)
    members = next((dim for dim in axes if dim in source.dims), None)
    if members is None:
        return source.drop_vars(MEMBER, errors="ignore")
    if members != MEMBER:
        source = source.drop_vars(MEMBER, errors="ignore").rename({members: MEMBER})
    return source.assign_coords({MEMBER: source[MEMBER].values})


def _filled_dates(source: xr.Dataset) -> xr.Dataset:
    """Cut the time axis to the dates that the attributes say are filled.

    ARCO-ERA5's axis runs from 1900 into the future.
    """
    first = source.attrs.get("valid_time_start")
    last = source.attrs.get("valid_time_stop_era5t") or source.attrs.get("valid_time_stop")
    if not (first and last and "time" in source.dims):
        return source
    end = parse_time(last).astype("datetime64[D]") + 23 * HOUR
    return source.sel(time=slice(parse_time(first), end))


def _sorted(source: xr.Dataset) -> xr.Dataset:
    for axis, index in source.indexes.items():
        if not index.is_unique:
            twice = index[index.duplicated()][0]
            what = f"lead {format_lead(twice)}" if axis == LEAD else f"{axis} {twice}"
            raise InputError(f"the {what} is there more than once")
    longitude = source.longitude.values.astype(float) % 360
    values = {
        "latitude": source.latitude.values.astype(float),
        "longitude": np.where(longitude > 360 - 1e-4, 0, longitude),  # a zero with rounding noise
    }
    if "level" in source.coords:
        levels = source.level.values
        in_pascals = re.match("pa", str(source.level.attrs.get("units")), re.IGNORECASE)
        levels = levels / 100 if in_pascals or levels.max() > 1100 else levels
        values["level"] = levels.astype(int) if (levels % 1 == 0).all() else levels
    source = source.assign_coords(
        {axis: (source[axis].dims, values[axis], AXIS_ATTRIBUTES[axis]) for axis in values}
    )
    for axis, index in source.indexes.items():
        if axis != RUN and not (index.is_monotonic_increasing and index.is_unique):
            order = np.unique(index, return_index=True)[1]  # also drops a repeated 360°
            backwards = np.array_equal(order[::-1], np.arange(len(index)))
            source = source.isel({axis: slice(None, None, -1) if backwards else order})
    return source
