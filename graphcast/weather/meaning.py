"""The record of what a field is: an instant, a statistic, a difference or a gradient, and whose.

A field's attributes hold the record, in CF's terms where there are any, so it survives saving.
"""

import re
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, Self

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError
from graphcast.weather.origin import STAND_IN, Origin
from graphcast.weather.variables import (
    Quantity,
    Unit,
    Variable,
    describe,
    field_name,
    hours_of,
    is_rain,
    presented,
)

MEAN, SPREAD = "mean", "standard_deviation"
_TIME_AXES = r"\w*time\w*|step|lead|forecast_period"
_MEMBER_AXES = r"reali[sz]ation|number|\w*member\w*|ens(emble)?|sample"
_TYPICAL = "", MEAN, "median"  # the statistics that are an estimate of the field itself
_ON_ITS_SCALE = *_TYPICAL, "minimum", "maximum", "percentile", "mode", "mid_range"
_DISPERSIONS = SPREAD, "range"  # in the field's unit, but without its offset
_FROM_INPUTS = "(of its inputs)"
_DIVERGING, _SEQUENTIAL = "RdBu_r", "YlOrRd"


class Form(StrEnum):
    VALUE = "value"
    DIFFERENCE = "difference"
    GRADIENT = "gradient"
    SCORE = "score"


@dataclass(frozen=True)
class Meaning:
    """What the numbers of one field are. By default they are its variable at an instant.

    Rain has its period in its name, since a dataset may hold it over several periods.
    """

    name: str
    units: str = ""  # as the field states them
    form: Form = Form.VALUE
    gradient_of: str = ""  # the forecast value that a gradient is taken of
    over_time: str = ""  # a statistic, by its name in CF's `cell_methods`
    over_members: str = ""  # the same, of an ensemble's members
    is_box_mean: bool = False  # over each grid cell, and not a sample at its centre
    is_from_statistics: bool = False  # like the speed of the mean wind, which is no mean speed
    summed: str = ""  # how rain was summed, if that leaves its period unknown
    forecast_up_to: str = ""  # the longest lead, if a forecast was opened as weather
    may_be_forecast: bool = False  # its file calls it one, but gives no lead
    stand_in: str = ""  # a sentence on what the values are, if the source lacks the variable
    origin: Origin = field(default_factory=Origin, compare=False)

    @classmethod
    def of(cls, values: xr.DataArray, *holders: xr.Dataset) -> Self:
        """Read a field's record. Its credit and model are those of the dataset that holds it."""
        stated = values.attrs.get
        text = str(stated("cell_methods", ""))
        return cls(
            str(values.name),
            str(stated("units", "")),
            next((form for form in Form if form == str(stated("form"))), Form.VALUE),
            str(stated("gradient_of", "")),
            _method(text, _TIME_AXES, ignored=("sum",) if _accumulates(values) else ()),
            _method(text, _MEMBER_AXES),
            _method(text, "area") == MEAN,
            _FROM_INPUTS in text,
            str(stated("summed", "")),
            str(stated("forecast_up_to", "")),
            str(stated("GRIB_dataType")) == "fc",
            str(stated(STAND_IN, "")),
            Origin.of(*holders, values),
        )

    @property
    def cell_methods(self) -> str:
        methods = {"area": MEAN * self.is_box_mean, "time": self.over_time}
        methods["realization"] = self.over_members
        said = [f"{axis}: {method}" for axis, method in methods.items() if method]
        return " ".join(said + [_FROM_INPUTS] * self.is_from_statistics)

    @property
    def attributes(self) -> dict[str, str]:
        """The attributes from which `of` reads this record."""
        own = {
            "units": self.units if self.has_own_units else "",
            # Stated even for plain values, so that xarray drops it from a value plus a difference.
            "form": self.form.value,
            "gradient_of": self.gradient_of if self.form is Form.GRADIENT else "",
            "cell_methods": self.cell_methods,
            "summed": self.summed,
            "forecast_up_to": self.forecast_up_to,
            "GRIB_dataType": "fc" * self.may_be_forecast,
            STAND_IN: self.stand_in,
        }
        usual = {} if self.has_own_units else describe(self.name).attributes
        return usual | {key: text for key, text in own.items() if text}

    @property
    def hours(self) -> float | None:
        """The period of a sum of rain, if it is fixed and known."""
        return None if self.summed else hours_of(self.name)

    @property
    def is_state(self) -> bool:
        """Whether the field gives the weather at its time, so that it can start or be scored."""
        return self.form is Form.VALUE and not self.over_time and self.over_members in _TYPICAL

    @property
    def is_typical(self) -> bool:
        """Whether the field is the weather itself, or its mean or median."""
        return self.form is Form.VALUE and {self.over_time, self.over_members} <= {*_TYPICAL}

    @property
    def has_own_units(self) -> bool:
        """Whether the values are in other units than their variable, as a variance is."""
        statistics = {self.over_time, self.over_members} - {*_ON_ITS_SCALE, *_DISPERSIONS}
        return self.form in (Form.GRADIENT, Form.SCORE) or bool(statistics)

    @property
    def is_relative(self) -> bool:
        """Whether the values are distances between values, to which no unit's offset applies."""
        dispersed = not {self.over_time, self.over_members}.isdisjoint(_DISPERSIONS)
        return self.form is Form.DIFFERENCE or dispersed

    @property
    def qualifier(self) -> str:
        """What the field is of its variable, such as "ensemble spread"; "" for an instant."""
        members = "spread" if self.over_members == SPREAD else self.over_members.replace("_", " ")
        parts = [
            f"{self.over_time.replace('_', ' ')} over time" * bool(self.over_time),
            f"ensemble {members}" * bool(members),
            self.form.value * (self.form is not Form.VALUE),
        ]
        return " of the ".join(filter(None, parts[::-1]))

    def label(self, level: int | None = None) -> str:
        """Return the field's name in a title, such as "Temperature at 850 hPa, ensemble mean"."""
        plain = field_name(self.name, level)
        if self.form is Form.GRADIENT and self.gradient_of:
            return f"Sensitivity of the {self.gradient_of} to {plain[0].lower()}{plain[1:]}"
        source = "from the " * self.is_from_statistics
        return f"{plain}, {source}{self.qualifier}" if self.qualifier else plain

    @property
    def variable(self) -> Variable:
        """The variable, with the unit and colours that suit these values of it."""
        plain, signed = presented(self.name, self.units), self.form is not Form.VALUE
        if self.has_own_units:
            units, shown = self.units, Unit(self.units)
        elif self.is_relative:
            units, shown = plain.quantity.units, replace(plain.quantity.shown, offset=0)
        else:
            return plain
        colours = _DIVERGING if signed else _SEQUENTIAL
        return replace(plain, quantity=Quantity(units, shown, colours, signed=signed))

    def variable_for(self, values: np.ndarray, level: int | None) -> Variable:
        """Return `variable` if it suits these values, which xarray's arithmetic may have changed.

        Subtracting two fields keeps their attributes, so only the values tell a difference.
        """
        own, known = self.variable, values[np.isfinite(values)]
        if not (self.is_typical and known.size):
            return own
        if own.quantity.never_negative:
            # A learned model's rain is a little negative, and that is shown as none.
            slack = 5e-4 if is_rain(self.name) else 0
            if known.min() < -slack and known.mean() < abs(known).mean() / 3:
                return replace(self, form=Form.DIFFERENCE).variable
        elif (size := abs(known).mean()) < own.least_size(level):
            raise InputError(
                f"{self.name} averages {size:.3g} {own.quantity.units}, which no weather does. If "
                "it is in other units, state them in its attribute `units`. If it is a difference, "
                'set its attribute `form` to "difference", and if it is a spread, `cell_methods` '
                f'to "realization: {SPREAD}".'
            )
        return own


def meanings(data: xr.Dataset) -> dict[str, Meaning]:
    return {str(name): Meaning.of(values, data) for name, values in data.data_vars.items()}


def check_is_weather(data: xr.Dataset, purpose: str) -> None:
    """Raise `InputError` if a field of the table is a spread, a difference or the like."""
    for name, meaning in meanings(data).items():
        if not meaning.is_typical and describe(name).kind != "unknown":
            raise InputError(f"{purpose} needs {name} itself, and this is its {meaning.qualifier}.")


def marked(data: xr.Dataset, **changes: Any) -> xr.Dataset:
    """Return the dataset with these parts of every field's record changed."""
    return data.assign({name: restated(values, **changes) for name, values in data.items()})


def restated(values: xr.DataArray, **changes: Any) -> xr.DataArray:
    """Return the field with these parts of its record changed."""
    before = Meaning.of(values)
    others = {key: v for key, v in values.attrs.items() if key not in before.attributes}
    result = values.copy(deep=False)
    result.attrs = others | replace(before, **changes).attributes
    return result


def _accumulates(values: xr.DataArray) -> bool:
    """Return whether a sum over time may be the variable itself, as it is for rain and fluxes."""
    name = str(values.name)
    return is_rain(name) or describe(name).kind == "unknown"


def _method(cell_methods: str, axes: str, ignored: tuple[str, ...] = ()) -> str:
    """Return the statistic that CF's `cell_methods` gives for an axis, or "" for none."""
    entries = re.findall(r"((?:\w+: *)+)(\w+)", re.sub(r"\(.*?\)", "", cell_methods.lower()))
    for names, method in entries:
        named = any(re.fullmatch(axes, name) for name in re.findall(r"\w+", names))
        if named and method not in ("point", *ignored):
            return method
    return ""
