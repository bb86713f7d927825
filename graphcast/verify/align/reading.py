"""Read the values that are to be compared, a few frames at a time."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr

from graphcast._util.errors import InputError
from graphcast.verify.align.alignment import Aligned
from graphcast.verify.align.value_checks import FieldCheck
from graphcast.weather.climatology import day_and_hour
from graphcast.weather.grids import MEMBER, PLANE
from graphcast.weather.provenance import is_remote
from graphcast.weather.sources.store_format import RECORD
from graphcast.weather.sources.transfer_size import bytes_to_fetch
from graphcast.weather.times import LEAD, format_time
from graphcast.weather.variables import describe

_BLOCK_VALUES = 2**21


@dataclass(frozen=True, eq=False)
class LeadBatch:
    """A few leads of one field from one initial time.

    Arrays are (lead, point), with NaN where a value is missing. `normal` is the climatology.
    Members keep their own precision, since many of them take gigabytes.
    """

    name: str
    level: int  # the index among the field's levels
    leads: slice
    valid: pd.DatetimeIndex
    members: np.ndarray  # (member, lead, point); a single forecast is one member
    truth: np.ndarray
    normal: np.ndarray | None
    baselines: list[tuple[np.ndarray, np.ndarray]]  # each one's members, and its own truth
    share_read: float  # the share of this initial time's values that has been read

    @cached_property
    def forecast(self) -> np.ndarray:
        """The mean of the members."""
        return self.members.mean(0, float)


def blocks(
    aligned: Aligned, init: np.datetime64, against: Sequence[str], normals: bool
) -> Iterator[LeadBatch]:
    forecast = aligned.forecast
    members = max(data.sizes.get(MEMBER, 1) for data in (forecast, aligned.baseline))
    parts = []
    for field in forecast.values():
        # The members of all levels at once would take gigabytes at 0.25°.
        levels = field.sizes.get("level", 1)
        size = levels if members == 1 else max(1, _BLOCK_VALUES // (members * aligned.grid.size))
        for first in range(0, levels, size):
            parts.append(
                (first, field.isel(level=slice(first, first + size), missing_dims="ignore"))
            )
    for number, (first, field) in enumerate(parts):
        for block in _blocks_of(field, aligned, init, against, normals, members):
            share = (number + block.share_read) / len(parts)
            yield replace(block, level=first + block.level, share_read=share)


def bytes_to_read(aligned: Aligned, against: Sequence[str], normals: bool) -> int:
    """Return about how much `blocks` would fetch from the cloud, for all initial times."""
    forecast = aligned.forecast
    starts, leads = forecast.time.values, forecast[LEAD].values
    valid = np.unique(starts[:, None] + leads)
    wanted = [
        (forecast, {}),
        (aligned.truth, {"time": np.union1d(valid, starts) if "persistence" in against else valid}),
    ]
    if "baseline" in against:
        wanted += [(aligned.baseline, {"time": starts, LEAD: leads})]
        wanted += [(aligned.baseline_truth, {"time": valid})]
    if normals:
        wanted += [(aligned.normals, day_and_hour(aligned.normals, pd.DatetimeIndex(valid)))]

    def part(fields: xr.Dataset, labels: dict) -> xr.Dataset:
        fields = fields[[name for name in forecast if name in fields]]
        labels |= {"level": forecast.level.values} if "level" in forecast.dims else {}
        return fields.isel(
            {a: np.isin(fields[a], v) for a, v in labels.items() if a in fields.dims}
        )

    return bytes_to_fetch(*(part(fields, labels) for fields, labels in wanted if is_remote(fields)))


def _blocks_of(
    field: xr.DataArray,
    aligned: Aligned,
    init: np.datetime64,
    against: Sequence[str],
    normals: bool,
    most_members: int,
) -> Iterator[LeadBatch]:
    forecast, leads = aligned.forecast, aligned.forecast[LEAD].values
    check = FieldCheck(field, init)
    name, levels = str(field.name), field.level.values if "level" in field.dims else None
    shape = field.sizes.get("level", 1), aligned.grid.size

    def read(fields: xr.Dataset, count: int, **at: object) -> np.ndarray:
        return _frames(fields.get(name), at, levels, (count, *shape))

    def read_members(fields: xr.Dataset, part: np.ndarray) -> np.ndarray:
        own, at = fields.get(name), {"time": init, LEAD: part}
        numbers = own[MEMBER].values if own is not None and MEMBER in own.dims else [None]
        dtype = np.result_type(np.float32 if own is None else own.dtype, np.float32)
        members = np.empty((len(numbers), len(part), *shape), dtype)
        for member, number in zip(members, numbers, strict=True):
            member[:] = read(fields, len(part), **at, **{MEMBER: number})
        return members

    initial = read(aligned.truth, 1, time=init) if "persistence" in against else None
    size = max(1, _BLOCK_VALUES // (most_members * shape[0] * shape[1]))
    for first in range(0, len(leads), size):
        part = leads[first : first + size]
        count, valid = len(part), pd.DatetimeIndex(init + part)
        truth = read(aligned.truth, count, time=valid)
        if np.isnan(truth).all():
            continue
        predicted = read_members(forecast, part)
        is_stored = RECORD in forecast.attrs and describe(name).only != "near storms"
        if is_stored and np.isnan(predicted).all(axis=-1).any():
            raise InputError(
                f"The forecast from {format_time(init)} has lost frames of {name}. Copy the "
                "store again, or run the same `graphcast forecast` again."
            )
        given, normal = {"truth": truth}, None
        if normals and name in aligned.normals:
            normal = read(aligned.normals, count, **day_and_hour(aligned.normals, valid))
            given["climatology"] = normal
        baselines, ensembles = [], {"forecast": predicted}
        for contender in against:
            if contender == "baseline":
                theirs = ensembles["baseline"] = read_members(aligned.baseline, part)
                own_truth = given["baseline's truth"] = read(
                    aligned.baseline_truth, count, time=valid
                )
                holes = np.isnan(theirs + own_truth).any(0)  # both are scored on the same points
                truth = np.where(holes & ~holes.all(-1, keepdims=True), np.nan, truth)
                baselines.append((theirs, own_truth))
            else:
                guess = initial if contender == "persistence" else normal
                guess = np.broadcast_to(np.nan if guess is None else guess, (1, *truth.shape))
                baselines.append((guess, truth))
        check.add({role: values[None] for role, values in given.items()} | ensembles, part)
        for k in range(shape[0]):
            yield LeadBatch(
                name,
                k,
                slice(first, first + count),
                valid,
                _finite(predicted[:, :, k]),
                _finite(truth[:, k]).astype(float),
                None if normal is None else normal[:, k],
                [(_finite(theirs[:, :, k]), real[:, k]) for theirs, real in baselines],
                (first + count) / len(leads),
            )
    check.finish()


def _finite(values: np.ndarray) -> np.ndarray:
    """Return the values, with NaN where one of our forecasts overflowed."""
    return np.where(infinite, np.nan, values) if (infinite := np.isinf(values)).any() else values


def _frames(
    field: xr.DataArray | None, at: dict[str, object], levels: np.ndarray | None, shape: tuple
) -> np.ndarray:
    """Read the field at the labels `at`, as (frame, level, point), with NaN where it is absent."""
    if field is None:
        return np.broadcast_to(np.float32(np.nan), shape)
    frames = np.empty(shape, np.result_type(field.dtype, np.float32))
    found = {
        axis: np.broadcast_to(field.indexes[axis].get_indexer(np.atleast_1d(labels)), shape[0])  # type: ignore[call-overload]
        for axis, labels in at.items()
        if axis in field.dims
    }
    there = np.flatnonzero(np.all([np.ones(shape[0]), *(i >= 0 for i in found.values())], axis=0))
    aloft = np.zeros(1, int) if levels is None else field.indexes["level"].get_indexer(levels)
    if not (len(there) and (aloft >= 0).any()):
        return np.full_like(frames, np.nan)
    once = {axis: np.unique(where[there], return_inverse=True) for axis, where in found.items()}
    wanted = {axis: unique for axis, (unique, _) in once.items()}
    wanted |= {} if levels is None else {"level": aloft[aloft >= 0]}
    runs = {axis: _as_slice(positions) for axis, positions in wanted.items()}
    values = field.variable.isel(runs).compute().transpose(*wanted, *PLANE).values
    inverses = tuple(inverse for _, inverse in once.values())
    outer = values.shape[: len(once)]
    order = np.arange(math.prod(outer)).reshape(outer)
    is_whole = (aloft >= 0).all() and values.size == frames.size
    if is_whole and np.array_equal(order[inverses], np.arange(len(frames))):
        return values.reshape(shape).astype(frames.dtype, copy=False)  # which spares two copies
    values = values[inverses]
    frames[:] = np.nan
    frames[np.ix_(there, aloft >= 0)] = values.reshape(-1, (aloft >= 0).sum(), shape[2])
    return frames


def _as_slice(positions: np.ndarray) -> slice | np.ndarray:
    """Return consecutive positions as a slice, which reads an array without copying it."""
    return slice(positions[0], positions[-1] + 1) if (np.diff(positions) == 1).all() else positions
