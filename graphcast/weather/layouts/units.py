"""Match the units that a field states to those that its variable can be converted from."""

import re

import xarray as xr

from graphcast._util.errors import InputError
from graphcast.weather.variables import Unit, Variable, summed_over

_PER_HOURS = r"/ ?\(?(\d+) ?h(?:ours?|rs?)?\)?$"  # as in units of mm/6h


def unit_of(field: xr.DataArray, variable: Variable) -> Unit:
    """Return the field's unit. A field that states none is taken to be in SI units."""
    quantity = variable.quantity
    if variable.kind == "unknown":
        return Unit(quantity.units)
    units = (quantity.shown, *quantity.others, Unit(quantity.units))
    known = {plain_units(unit.name): unit for unit in units}
    stated = str(field.attrs.get("units") or quantity.units)
    per = re.search(_PER_HOURS, stated)
    amount = stated[: per.start()] if per and summed_over(int(per[1])) == variable.name else stated
    if plain_units(amount) not in known:
        raise InputError(f"expected `{field.name}` in {quantity.units}, got units of {stated!r}")
    return known[plain_units(amount)]


def plain_units(units: str) -> str:
    """Normalise the spelling of units.

    `m**2 s**-2`, `m^2/s^2`, `m² s⁻²` and `m²/s²` all become `m2s-2`.
    """
    units = re.sub(r"[\s*^._{}]", "", units.lower().translate(str.maketrans("¹²⁻−", "12--")))
    for spelled, short in (r"degrees?", "deg"), (r"met(re|er)s?", "m"), (r"pascals?", "pa"):
        units = re.sub(spelled, short, units)
    return re.sub(r"/([a-z]+)(\d?)", lambda per: f"{per[1]}-{per[2] or 1}", units)
