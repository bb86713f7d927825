"""Whose data a result is: its model, and the credit that has to be shown with it."""

from dataclasses import dataclass
from typing import Any, Self, TypeVar

import xarray as xr

CREDIT = "credit"  # an attribute, with sentences that have to be shown wherever the data is
SIMULATED = "simulated"  # an attribute of weather that is not the real Earth's
CHANGES = "changes"  # an attribute of a forecast whose weather or network was changed, in words
STAND_IN = "stand_in"  # an attribute of a field, with a sentence for the credit of what uses it
Credited = TypeVar("Credited", xr.Dataset, xr.DataArray)


@dataclass(frozen=True)
class Origin:
    model: str = ""  # the name of the model that made a forecast
    weights: str = ""  # their digest, if it is one of this package's forecasts
    centre: str = ""  # that wrote a GRIB message
    credit: tuple[str, ...] = ()
    is_simulated: bool = False

    @classmethod
    def of(cls, *holders: Any) -> Self:
        """Read the attributes of datasets or arrays. The credits of all of them are kept."""

        def first(*names: str) -> str:
            return next((line for name in names for line in lines_of(name, *holders)), "")

        return cls(
            first("model", "model_name", "GRIB_model"),
            first("model_digest"),
            first("GRIB_centre"),
            tuple(lines_of(CREDIT, *holders)),
            bool(first(SIMULATED)),
        )


def lines_of(attribute: str, *holders: Any) -> list[str]:
    """Return the distinct lines of an attribute of several datasets or arrays."""
    texts = (str(data.attrs.get(attribute, "")) for data in holders)
    return list(dict.fromkeys(line for text in texts for line in text.splitlines()))


def credited(result: Credited, *sources: Any) -> Credited:
    """Return a result with the credits of the data that it comes from, one on each line.

    It is marked as simulated if any of that is, and says if any of its fields is a stand-in.
    """
    lines = {name: lines_of(name, result, *sources) for name in (CREDIT, SIMULATED)}
    for data in (source for source in sources if isinstance(source, xr.Dataset)):
        lines[CREDIT] += [
            s for s in lines_of(STAND_IN, *data.variables.values()) if s not in lines[CREDIT]
        ]
    return result.assign_attrs({name: "\n".join(own) for name, own in lines.items() if own})
