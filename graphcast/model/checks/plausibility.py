"""Check a model's inputs: their values by its statistics, and their placement."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import xarray as xr

from graphcast._util.errors import refuse_if_any
from graphcast.model.channels import Channels
from graphcast.model.checks.placement import (
    SHAPED_BY_TERRAIN,
    against_earlier,
    against_terrain,
    phases,
)
from graphcast.weather.coverage import LAND, is_whole
from graphcast.weather.findings import Fault, ValueFinding, summarised
from graphcast.weather.grids import is_global
from graphcast.weather.layouts.rain import running_total
from graphcast.weather.terrain import TERRAIN
from graphcast.weather.times import STEP, format_time
from graphcast.weather.values import REORDER, Reference, ValueCheck

_BYTES_AT_ONCE = 2**27


def refuse_implausible(inputs: xr.Dataset, channels: Channels) -> None:
    times = inputs.time.values
    found = (next(findings(inputs, str(name), times, channels), None) for name in inputs)
    refuse_if_any(summarised(filter(None, found)), "The data cannot start a forecast")


def reference_for(field: xr.DataArray, channels: Channels) -> Reference:
    """Return the model's statistics of a variable, on the field's levels."""
    levels = channels.task.pressure_levels
    own = [levels.index(p) for p in field.level.values] if "level" in field.dims else [0]
    mean, stddev = (channels.statistic(table, str(field.name))[own] for table in ("mean", "stddev"))
    return Reference(mean, stddev)


def findings(
    fitted: xr.Dataset, name: str, times: np.ndarray, channels: Channels
) -> Iterator[ValueFinding]:
    """Yield what is wrong with a variable at these ascending times, reading each frame once."""
    field, whole_globe = fitted[name], is_global(fitted)
    shows_terrain = whole_globe and name in SHAPED_BY_TERRAIN and TERRAIN in fitted
    terrain = phases(fitted[TERRAIN].values) if shows_terrain else None
    earlier: dict[np.datetime64, tuple[np.ndarray, np.ndarray]] = {}
    for time, frame, found in _frames(field, times, channels, fitted.get(LAND)):
        if found:
            yield replace(found, time=time)
        elif whole_globe:
            votes = phases(frame)
            if terrain is not None and (how := against_terrain(field, votes, terrain)):
                yield ValueFinding(
                    Fault.MISPLACED, name, "has", f"{how} against {TERRAIN}", REORDER, time
                )
            elif time is not None:
                if (before := time - STEP) in earlier:
                    its_frame, its_votes = earlier[before]
                    if how := against_earlier(field, votes, its_votes):
                        what = f"{how} between {format_time(before)} and {format_time(time)}"
                        yield ValueFinding(Fault.MOVED, name, "has", what, REORDER, time)
                    elif total := running_total(field, [its_frame, frame], [before, time]):
                        yield total
                earlier = {time: (frame, votes)}


def _frames(
    field: xr.DataArray, times: np.ndarray, channels: Channels, land: xr.DataArray | None
) -> Iterator[tuple[np.datetime64 | None, np.ndarray, ValueFinding | None]]:
    """Yield each frame's time, its values, and what is wrong with them. A static field has one."""
    check = ValueCheck(field, reference_for(field, channels))
    name, is_filled = str(field.name), field.name in channels.fills
    missing = ValueFinding(
        Fault.MISSING, name, "has", "missing values (NaN)" + " at sea" * is_filled
    )
    mask = land.values if is_filled and land is not None else None
    is_static = "time" not in field.dims
    count = len(times) if is_static else _BYTES_AT_ONCE * field.sizes["time"] // field.nbytes or 1
    for i in range(0, len(times), count):
        own = [None] if is_static else times[i : i + count]
        block = field.values[None] if is_static else field.sel(time=own).values
        checked = check(block.reshape(len(block), len(check.levels), -1))
        for time, frame, found in zip(own, block, checked, strict=True):
            if found and found.fault is Fault.FILL_VALUE:  # NaN would serve a model no better
                found = replace(found, cure="that is a fill value, so values are missing there")
            is_known = is_whole(name, frame, mask) if is_filled else np.isfinite(frame).all()
            yield time, frame, found if is_known else missing
