"""Read the values that are to be compared, a few frames at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from graphcast._util.errors import InputError
from graphcast.verify.alignment import Aligned
from graphcast.verify.value_checks import check_block
from graphcast.weather.climatology import day_and_hour
from graphcast.weather.lazy import PLANE
from graphcast.weather.sources import RECORD
from graphcast.weather.times import LEAD, format_time

_BLOCK_VALUES = 2**21


@dataclass(frozen=True, eq=False)
class Block:
    """A few leads of one field from one initial time.

    Arrays are (lead, point), with NaN where a value is missing. `normal` is the climatology.
    """

    name: str
    level: int  # its position
    leads: slice
    valid: pd.DatetimeIndex
    forecast: np.ndarray
    truth: np.ndarray
    normal: np.ndarray | None
    baselines: list[tuple[np.ndarray, np.ndarray]]  # each with its own truth
    share_read: float  # of this initial time


def blocks(
    aligned: Aligned, init: np.datetime64, against: Sequence[str], normals: bool
) -> Iterator[Block]:
    forecast = aligned.forecast
    leads = forecast[LEAD].values
    made = {"forecast": forecast, "baseline": aligned.baseline}
    ours = [role for role, data in made.items() if {"model", "precision"} <= data.attrs.keys()]
    for number, (key, field) in enumerate(forecast.data_vars.items()):
        name, levels = str(key), field.level.values if "level" in field.dims else None
        shape = field.sizes.get("level", 1), aligned.grid.size

        def read(fields: xr.Dataset, count: int, **at: object) -> np.ndarray:
            return _frames(fields.get(name), at, levels, (count, *shape))  # noqa: B023

        initial = read(aligned.truth, 1, time=init) if "persistence" in against else None
        size = max(1, _BLOCK_VALUES // (shape[0] * shape[1]))
        for first in range(0, len(leads), size):
            part = leads[first : first + size]
            count, valid = len(part), pd.DatetimeIndex(init + part)
            truth = read(aligned.truth, count, time=valid)
            if np.isnan(truth).all():
                continue
            predicted = read(forecast, count, time=init, **{LEAD: part})
            if RECORD in forecast.attrs and np.isnan(predicted).all(axis=-1).any():
                raise InputError(
                    f"The forecast from {format_time(init)} has lost frames of {name}. Copy the "
                    "store again, or run the same `graphcast forecast` again."
                )
            given, normal = {"truth": truth, "forecast": predicted}, None
            if normals and name in aligned.normals:
                normal = read(aligned.normals, count, **day_and_hour(aligned.normals, valid))
                given["climatology"] = normal
            baselines = []
            for contender in against:
                if contender == "baseline":
                    theirs = read(aligned.baseline, count, time=init, **{LEAD: part})
                    own_truth = read(aligned.baseline_truth, count, time=valid)
                    given |= {"baseline": theirs, "baseline's truth": own_truth}
                    holes = np.isnan(theirs + own_truth)  # both are scored on the same points
                    truth = np.where(holes & ~holes.all(-1, keepdims=True), np.nan, truth)
                    baselines.append((theirs, own_truth))
                else:
                    guess = initial if contender == "persistence" else normal
                    baselines.append(
                        (np.broadcast_to(np.nan if guess is None else guess, truth.shape), truth)
                    )
            check_block(given, field, part, ours)
            for k in range(shape[0]):
                yield Block(
                    name,
                    k,
                    slice(first, first + count),
                    valid,
                    _finite(predicted[:, k]),
                    _finite(truth[:, k]),
                    None if normal is None else normal[:, k],
                    [(_finite(theirs[:, k]), real[:, k]) for theirs, real in baselines],
                    (number + (first + count) / len(leads)) / len(forecast),
                )


def _finite(values: np.ndarray) -> np.ndarray:
    """Return the values in double precision, with NaN where one of our forecasts overflowed."""
    return np.where(np.isinf(values), np.nan, values.astype(float))


def _frames(
    field: xr.DataArray | None, at: dict[str, object], levels: np.ndarray | None, shape: tuple
) -> np.ndarray:
    """Read the field at the labels `at`, as (frame, level, point), with NaN where it is absent."""
    if field is None:
        return np.broadcast_to(np.float32(np.nan), shape)
    frames = np.full(shape, np.nan, np.result_type(field.dtype, np.float32))
    found = {
        axis: np.broadcast_to(field.indexes[axis].get_indexer(np.atleast_1d(labels)), shape[0])  # type: ignore[call-overload]
        for axis, labels in at.items()
        if axis in field.dims
    }
    there = np.flatnonzero(np.all([np.ones(shape[0]), *(i >= 0 for i in found.values())], axis=0))
    aloft = np.zeros(1, int) if levels is None else field.indexes["level"].get_indexer(levels)
    if not (len(there) and (aloft >= 0).any()):
        return frames
    once = {axis: np.unique(where[there], return_inverse=True) for axis, where in found.items()}
    wanted = {axis: unique for axis, (unique, _) in once.items()}
    wanted |= {} if levels is None else {"level": aloft[aloft >= 0]}
    values = field.variable.isel(wanted).compute().transpose(*wanted, *PLANE).values
    values = values[tuple(inverse for _, inverse in once.values())]
    frames[np.ix_(there, aloft >= 0)] = values.reshape(-1, (aloft >= 0).sum(), shape[2])
    return frames
