"""Cut one map's values out of a forecast or weather, with the words that say what they are."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError
from graphcast._util.formatting import write_time
from graphcast.plot.choices import Lead, at_level, pick
from graphcast.weather.derived import RECIPES, derive, levels_of
from graphcast.weather.grids import MEMBER, PLANE, RUN
from graphcast.weather.layouts.names import name_in
from graphcast.weather.layouts.rain import check_is_no_total
from graphcast.weather.meaning import Meaning
from graphcast.weather.provenance import is_remote
from graphcast.weather.times import LEAD, Time, format_lead, parse_time
from graphcast.weather.variables import Variable, describe


@dataclass(frozen=True, eq=False)
class Snapshot:
    values: xr.DataArray  # (latitude, longitude), in SI units
    meaning: Meaning
    level: int | None
    label: str
    which: str  # the run or member in words, such as "member 3", or ""
    valid: np.datetime64 | None  # None for a field that never changes
    lead: np.timedelta64 | None  # None for weather

    @property
    def variable(self) -> Variable:
        return self.meaning.variable_for(self.values.values, self.level)

    @property
    def what(self) -> str:
        return "weather" if self.lead is None else f"{format_lead(self.lead)} forecast"

    @property
    def heading(self) -> str:
        return f"{self.label}, {self.which}" if self.which else self.label

    @property
    def when(self) -> str:
        if self.valid is None:
            return ""
        return ("" if self.lead is None else f"{self.what} for ") + write_time(self.valid)


def snapshot(
    data: xr.Dataset,
    variable: str,
    level: int | None = None,
    lead: Lead | None = None,
    time: Time | None = None,
    init: Time | None = None,
    member: int | None = None,
) -> Snapshot:
    name = name_in(data, variable)
    if name not in data and name not in RECIPES:
        raise InputError(f"The data has no {name}. It has {', '.join(map(str, data))}.")
    if not is_remote(data):  # or one map would cost several
        check_is_no_total(data, name)
    whole = derive(data, name)
    field, level = at_level(whole, level)
    field, valid, own_lead = _at_one_time(field, lead, time, init)
    field, which = _of_one_run(field, member)
    if others := [str(axis) for axis in field.dims if axis not in PLANE]:
        raise InputError(
            f"A map cannot show the axis {others[0]}. Choose with .sel({others[0]}=…)."
        )
    column = levels_of(data, name)
    meaning = Meaning.of(whole, data)
    label = meaning.label(level) + (f", {column[-1]}–{column[0]} hPa" if column else "")
    values = field.reset_coords(drop=True).transpose(*PLANE).compute().astype(float)
    return Snapshot(values, meaning, level, label, which, valid, own_lead)


def _at_one_time(
    field: xr.DataArray, lead: Lead | None, time: Time | None, init: Time | None
) -> tuple[xr.DataArray, np.datetime64 | None, np.timedelta64 | None]:
    """Return the field, its valid time and its lead."""
    if "time" not in field.dims:
        return field, None, None
    if LEAD not in field.dims:
        if lead is not None or init is not None:
            raise InputError(
                "This is weather, which has no lead or init. Choose with time=, or if it is a "
                "forecast, date it with open_forecast(data, init)."
            )
        field = field.isel(time=pick(field.time, time, "time"))
        return field, field.time.values[()], None
    if lead is not None and time is not None:
        raise InputError("Give lead= or the valid time=, not both. The initial time is init=.")
    field = field.isel(time=pick(field.time, init, "init"))
    valid = field.time + field[LEAD]
    at = pick(field[LEAD], lead, "lead") if time is None else pick(valid, parse_time(time), "time")
    return field.isel({LEAD: at}), valid.values[at], field[LEAD].values[at]


def _of_one_run(field: xr.DataArray, member: int | None) -> tuple[xr.DataArray, str]:
    if field.sizes.get(RUN) == 1:
        field = field.squeeze(RUN)
    said = [str(field[RUN].values)] if RUN in field.coords else []
    if member is not None:
        if MEMBER not in field.dims:
            raise InputError("The data is no ensemble. Leave out member=.")
        field = field.isel({MEMBER: pick(field[MEMBER], member, "member")})
        said.append(f"member {member}")
    elif MEMBER in field.dims:
        of_storms = describe(str(field.name)).only == "near storms"
        said.append(f"mean of {field.sizes[MEMBER]} members" + " where they have one" * of_storms)
        field = field.astype(float).mean(MEMBER, skipna=of_storms)
    return field, ", ".join(said)
