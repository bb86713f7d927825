"""Recognise the stores that this package writes, and refuse those that are unfinished."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError, check_format
from graphcast._util.formatting import write_count
from graphcast.weather.grids import MEMBER

RECORD, FINISHED = "made_from", "input_digest"  # an attribute and a coordinate of resumable stores
STORE_FORMAT = 2
UNFINISHED = "unfinished_initial_times"
STATICS_DIGEST = "statics"  # in the record of a subset, a hash of its static fields
FRAMES_LACKING = "frames_still_to_copy"  # an attribute of a subset of format 1


def record_in(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """Return the `made_from` record among a store's attributes, or {} if there is none."""
    try:
        return dict(json.loads(attributes[RECORD]))
    except (KeyError, ValueError, TypeError):
        return {}


def is_subset(attributes: Mapping[str, Any]) -> bool:
    return STATICS_DIGEST in record_in(attributes) or FRAMES_LACKING in attributes


def finished(forecast: xr.Dataset, name: str, leave_out_the_rest: bool = False) -> xr.Dataset:
    """Return the forecast if `graphcast forecast` has finished it, or raise `InputError`.

    With `leave_out_the_rest`, an unfinished one is cut down to its finished initial times.
    """
    check_subset(forecast, name)
    check_format(name, record_in(forecast.attrs).get("format", STORE_FORMAT), STORE_FORMAT)
    if FINISHED not in forecast.coords:
        return forecast
    marks = _marks(forecast, name, "the forecast")
    if marks.all():
        return forecast
    # Of an ensemble, the first members on the dates that have them all; as many as there can be.
    with_all = np.logical_and.accumulate(marks)
    members = 1 + int((with_all.sum(1) * np.arange(1, len(marks) + 1)).argmax())
    done = with_all[members - 1]
    if not (leave_out_the_rest and done.any()):
        what = "members" if MEMBER in forecast.dims else "initial times"
        raise InputError(
            f"{name} is unfinished: it has {marks.sum():,} of {marks.size:,} {what}. Run the "
            "same `graphcast forecast` again to finish it"
            + (", or score those with --finished-only." if done.any() else ".")
        )
    finished_part = forecast.isel({"time": done, MEMBER: slice(members)}, missing_dims="ignore")
    return finished_part.assign_attrs({UNFINISHED: int((~done).sum())})


def check_subset(weather: xr.Dataset, name: str) -> None:
    """Raise `InputError` if the weather is a subset that is unfinished or cannot be trusted."""
    if not is_subset(weather.attrs):
        return
    check_format(name, record_in(weather.attrs).get("format", STORE_FORMAT), STORE_FORMAT)
    refuse_scrambled(weather, name)
    lacking, command = weather.attrs.get(FRAMES_LACKING), "`graphcast subset`"
    if lacking is None and FINISHED in weather.variables:
        lacking = (~_marks(weather, name, command)).sum()
    if lacking:
        frames = write_count(lacking, "frame")
        raise InputError(f"Cannot use {name}: it lacks {frames}; run the same {command} again.")


def refuse_scrambled(subset: xr.Dataset, name: str) -> None:
    """Raise `InputError` if the subset is of format 1 and has members."""
    if FRAMES_LACKING in subset.attrs and MEMBER in subset.dims:
        raise InputError(
            f"Cannot use {name}: it is a subset with members from GraphCast Explorer 0.9.0, which "
            "swapped members with times. Run the same `graphcast subset` with --overwrite, or "
            "with another --out."
        )


def _marks(stored: xr.Dataset, name: str, command: str) -> np.ndarray:
    """Return whether each position is finished, on (member, time)."""
    try:
        marks = stored[FINISHED].transpose(..., "time", missing_dims="ignore")
        return np.atleast_2d(marks.values != 0)
    except (RuntimeError, ValueError) as error:
        raise InputError(f"{name} is damaged in {FINISHED}. Run {command} again.") from error
