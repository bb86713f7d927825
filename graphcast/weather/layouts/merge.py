"""Merge fields from several files into one dataset."""

import uuid
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from functools import partial
from importlib.util import find_spec

import numpy as np
import pandas as pd
import xarray as xr

from graphcast._util.errors import InputError
from graphcast.weather.grids import (
    AXES,
    AXIS_ATTRIBUTES,
    PLANE,
    describe_grid,
    is_global,
    on_grid_of,
    positions,
)
from graphcast.weather.layouts.canonical import file_of, without_file
from graphcast.weather.lazy import Indexer, gaps, lazy_variable, mark_gaps
from graphcast.weather.meaning import Meaning
from graphcast.weather.provenance import LeftOut, with_provenance
from graphcast.weather.times import LEAD
from graphcast.weather.variables import HOURLY, SIX_HOURLY

_OFTEN_IGNORED = (HOURLY, SIX_HOURLY, "tisr", "toa_incident_solar_radiation")
_PACKING_ERROR = 3e-4  # of a field's range
_MAX_DASK_CHUNKS = 50_000


def merge_fields(fields: Sequence[xr.DataArray], left_out: LeftOut) -> xr.Dataset:
    """Merge the fields on one of their grids, with NaN at the times and levels that one lacks."""
    coarsest = _common_grid(fields)
    thinned = any("time" in f.dims and f.longitude.size > coarsest.longitude.size for f in fields)
    pieces = defaultdict(list)
    for field in fields:
        try:
            pieces[str(field.name)].append(on_grid_of(coarsest, field))
        except InputError:
            left_out[str(field.name)] = (
                f"in {file_of(field)}, its grid ({describe_grid(field)}) does not contain that of "
                f"{coarsest.name} in {file_of(coarsest)} ({describe_grid(coarsest)}); regrid one"
            )
    for name, same_name in list(pieces.items()):
        odd = [piece for piece in same_name if piece.dims != same_name[0].dims]
        if odd:
            left_out[name] = " but ".join(
                f"{file_of(piece)} has it on ({', '.join(map(str, piece.dims))})"
                for piece in (same_name[0], odd[0])
            )
        if odd or not same_name:
            del pieces[name]
    fields = [piece for same_name in pieces.values() for piece in same_name]
    axes: dict[Hashable, pd.Index] = {
        axis: coarsest.indexes[axis] if axis in PLANE else _union(fields, axis)
        for axis in AXES
        if any(axis in field.dims for field in fields)
    }
    merged = xr.Dataset(
        {name: without_file(_joined(same_name, axes)) for name, same_name in pieces.items()},
        {axis: (axis, index, AXIS_ATTRIBUTES.get(str(axis))) for axis, index in axes.items()},
    )
    if thinned:
        return with_provenance(merged, thinned_to=f"{coarsest.name} in {file_of(coarsest)}")
    return merged


def of_one_meaning(fields: Sequence[xr.DataArray], left_out: LeftOut) -> list[xr.DataArray]:
    """Keep one statistic of each variable: the plain values if any file has them, or else a mean.

    An ensemble's mean would otherwise count as a member, and a monthly mean as a frame.
    """
    each = [Meaning.of(field) for field in fields]
    kept: dict[str, str] = {}
    for meaning in sorted(
        each, key=lambda m: (bool(m.qualifier), not m.is_state, not m.is_typical)
    ):
        used = kept.setdefault(meaning.name, meaning.qualifier)
        if meaning.qualifier != used:
            why = f"the data has its {used or 'plain values'} too"
            left_out[f"the {meaning.qualifier} of {meaning.name}"] = why
    return [field for field, m in zip(fields, each, strict=True) if m.qualifier == kept[m.name]]


def _common_grid(fields: Sequence[xr.DataArray]) -> xr.DataArray:
    """Return a field on the grid that most others contain, preferring global grids."""
    candidates = list(fields)
    for preferred in (
        lambda field: "time" in field.dims,
        lambda field: field.name not in _OFTEN_IGNORED,
        is_global,
    ):
        candidates = list(filter(preferred, candidates)) or candidates

    def extent(field: xr.DataArray) -> tuple:
        return tuple((field.sizes[axis], *field[axis].values[[0, -1]]) for axis in PLANE)

    grids = {extent(field): field for field in fields}
    counts = Counter(map(extent, fields))

    def support(field: xr.DataArray) -> int:
        contain = (
            k for k, f in grids.items() if all(min(positions(field, f, a)) >= 0 for a in PLANE)
        )
        return sum(counts[key] for key in contain)

    return max({extent(field): field for field in candidates[::-1]}.values(), key=support)


def _union(fields: Sequence[xr.DataArray], axis: str) -> pd.Index:
    first, *others = (field.indexes[axis] for field in fields if axis in field.dims)
    others = [index for index in others if not index.equals(first)]
    return pd.Index(np.unique(np.concatenate([first, *others])), name=axis) if others else first


def _joined(pieces: list[xr.DataArray], axes: dict[Hashable, pd.Index]) -> xr.Variable:
    first = pieces[0]
    leading = {dim: axes[dim] for dim in first.dims if dim not in PLANE}
    if len(pieces) == 1 and all(first.indexes[dim].equals(leading[dim]) for dim in leading):
        return first.variable

    sizes = {dim: len(axes[dim]) for dim in first.dims}
    dtype = np.result_type(np.float32, *{piece.dtype for piece in pieces})
    owners = _owners(pieces, leading)
    copies = (owners >= 0).sum(axis=0)
    whole = lazy_variable(sizes, partial(_read, pieces, owners, leading, dtype), dtype)
    if not leading:
        whole.load()  # or a static field would be read from every file that repeats it, each time
    elif (copies > 1).any():
        whole[np.unravel_index((copies > 1).argmax(), copies.shape)].load()  # refuses a conflict
    many = len(pieces) > 1 and 1 < sizes.get("time", 0) < _MAX_DASK_CHUNKS
    if many and LEAD not in sizes and find_spec("dask"):  # a forecast's chunk would be gigabytes
        # So that a user's mean over many files does not have to fit in memory.
        whole = whole.chunk({"time": 1}, name=f"{first.name}-{uuid.uuid4().hex}")
    for piece in pieces[::-1]:
        whole.attrs |= piece.attrs
    mark_gaps(whole, xr.DataArray(copies == 0, leading, list(leading)))
    return whole


def _owners(pieces: list[xr.DataArray], leading: dict[Hashable, pd.Index]) -> np.ndarray:
    """Return which pieces hold each frame, or −1, as (copy, *leading).

    With this table, a read does not have to search the pieces.
    """
    shape = [len(index) for index in leading.values()]
    cells = np.arange(np.prod(shape, dtype=int)).reshape(shape)
    copies, owners = np.zeros(cells.size, int), list[np.ndarray]()
    for number, piece in enumerate(pieces):
        own = np.ix_(*(index.get_indexer(piece.indexes[dim]) for dim, index in leading.items()))
        held = np.ravel(cells[own])[~gaps(piece).values.ravel()]
        for copy in np.unique(copies[held]):
            if copy == len(owners):
                owners.append(np.full(cells.size, -1, np.int32))
            owners[copy][held[copies[held] == copy]] = number
        copies[held] += 1
    return np.array(owners, np.int32).reshape(len(owners), *shape)


def _read(
    pieces: list[xr.DataArray],
    owners: np.ndarray,
    leading: dict[Hashable, pd.Index],
    dtype: np.dtype,
    at: Indexer,
) -> np.ndarray:
    wanted = {dim: index[at[dim]] for dim, index in leading.items()}
    plane = {axis: at[axis] for axis in PLANE}
    shape = pieces[0].variable.isel(plane).shape[-2:]
    block = np.full((*map(len, wanted.values()), *shape), np.nan, dtype)
    for axis, dim in enumerate(leading, 1):
        owners = owners[(slice(None),) * axis + (at[dim],)]
    for piece in (pieces[number] for number in np.unique(owners[owners >= 0])):
        found = {dim: piece.indexes[dim].get_indexer(labels) for dim, labels in wanted.items()}
        own = np.ix_(*(np.flatnonzero(where >= 0) for where in found.values()))
        inside = {dim: where[where >= 0] for dim, where in found.items()}
        earlier, values = block[own], piece.variable.isel(inside | plane).values
        if _disagree(earlier, values, piece.variable.isel(inside)):
            raise InputError(
                f"{file_of(piece)} and another source hold different values of {piece.name}, as "
                "two runs or ensemble members would; give only one, or label each member."
            )
        block[own] = np.where(np.isnan(earlier), values, earlier)
    return block


def _disagree(earlier: np.ndarray, values: np.ndarray, maps: xr.Variable) -> bool:
    both = np.isfinite(earlier) & np.isfinite(values)
    if not both.any():
        return False
    excess = abs(earlier[both] - values[both]).max() - 1e-6 * abs(earlier[both]).max()
    if excess <= _PACKING_ERROR * np.ptp(earlier[both]):
        return False
    # A few points give no range to judge the packing error by, so a whole map is read.
    whole = maps[tuple(np.argwhere(both)[0][:-2])].values
    return bool(excess > _PACKING_ERROR * (np.nanmax(whole) - np.nanmin(whole)))
