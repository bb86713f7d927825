"""Check a user's choice of variable, level, time and lead against what the data has."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from typing import Any

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError, shown
from graphcast.weather.opening import Sources, open_forecast
from graphcast.weather.times import HOUR, Time, format_lead, format_time, parse_time

Lead = str | timedelta | np.timedelta64
_LEAD = re.compile(r"\+?(\d{1,5}(?:\.\d+)?) ?(?:(d|days?)|h|hours?)", re.IGNORECASE)
_WRITERS: dict[str, Callable[[Any], str]] = {
    "lead": format_lead,
    "init": format_time,
    "time": format_time,
}


def parse_lead(lead: Lead) -> np.timedelta64:
    if isinstance(lead, str) and (typed := _LEAD.fullmatch(lead.strip())):
        return HOUR * float(typed[1]) * (24 if typed[2] else 1)
    if np.iterable(lead) and not isinstance(lead, str):
        raise InputError(f'Expected a lead such as "3D", "72h" or a timedelta, got {shown(lead)}.')
    value: Any = np.asarray(np.timedelta64(lead) if isinstance(lead, timedelta) else lead)
    if value.dtype.kind == "m" and not value.ndim and np.datetime_data(value.dtype)[0] != "generic":
        return value.astype("timedelta64[ns]")[()]
    if re.fullmatch(r"[\d.]+", str(lead)):
        raise InputError(
            f'The lead {lead} is ambiguous. Write "{lead}h" for hours or "{lead}D" for days.'
        )
    raise InputError(f'Expected a lead such as "3D", "72h" or a timedelta, got {lead!r}.')


def pick(axis: xr.DataArray, wanted: Any, argument: str) -> int:
    """Return the position of the wanted label, which may be None if the axis has only one."""
    labels, write = axis.values, _WRITERS.get(argument, str)
    if wanted is None and len(labels) == 1:
        return 0
    if wanted is not None and argument in _WRITERS:
        wanted = parse_lead(wanted) if argument == "lead" else parse_time(wanted)
    is_several = np.iterable(wanted) and not isinstance(wanted, str)
    if is_several or isinstance(wanted, bool | np.bool_):
        raise InputError(f"Expected one {argument}, got {shown(wanted)}.")
    if len(found := np.flatnonzero(labels == wanted)):
        return int(found[0])
    there = (
        ", ".join(map(write, labels))
        if len(labels) <= (4 if argument in _WRITERS else 40)
        else f"{len(labels):,} from {write(labels[0])} to {write(labels[-1])}"
    )
    if wanted is None:
        raise InputError(f"Choose one {argument} with {argument}=. The data has {there}.")
    raise InputError(
        f"The data has no {argument} {_WRITERS.get(argument, repr)(wanted)}. It has {there}."
    )


def at_level(field: xr.DataArray, level: int | None) -> tuple[xr.DataArray, int | None]:
    """Return the field at one level, and that level, which is None at the surface."""
    if "level" in field.dims:
        field = field.isel(level=pick(field.level, level, "level"))
    own = field.level.item() if "level" in field.coords else None
    if level is not None and own != level:
        raise InputError(f"{field.name} has no level {level}. Leave out level=.")
    return field, own


def forecast_from(sources: Sources, init: Time | None) -> xr.Dataset:
    """Open a forecast, which `init` dates only if it has no date."""
    if init is not None:
        with suppress(InputError):
            return open_forecast(sources)
    return open_forecast(sources, init)
