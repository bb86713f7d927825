"""Record how a dataset was opened: what it is read from, and what was left out."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, Self

import xarray as xr

LeftOut = dict[str, str]
"""The reason why each variable, part of one or file was not used, kept for later messages."""
PROVENANCE = "provenance"


class Reason(StrEnum):
    """The reasons for leaving a file out that later steps act on."""

    IS_A_FORECAST = "it is a forecast"
    GIVES_ONLY_RAIN = "it is a short forecast, of which only the rain is used"


class Carried(str):
    """An attribute that holds an object in memory, and is saved as its plain text.

    Attributes follow a dataset through xarray's operations, but must be fit for any file.
    """

    content: Any

    @classmethod
    def of(cls, text: str, content: object) -> Self:
        attribute = cls(text)
        attribute.content = content
        return attribute

    def __deepcopy__(self, _memo: dict) -> Self:
        return self  # the content is never changed


@dataclass(frozen=True, eq=False)
class Provenance:
    """What is known of a dataset while it is in memory. None of it is true of a saved copy."""

    left_out: LeftOut = field(default_factory=dict)
    files: frozenset[str] = frozenset()  # that a forecast is read from
    read_from: Mapping[str, set[str]] = field(default_factory=dict)  # the files of each variable
    thinned_to: str = ""  # the field whose coarser grid the others were put on
    is_remote: bool = False
    is_archive: bool = False  # one of the stores that have a name
    feed: Any = None  # the `FeedReader` that reads it, which `reader_of` returns
    terrain: xr.DataArray | None = None  # that a forecast started from
    layout: Mapping[Any, tuple] = field(default_factory=dict)  # of each variable, as it was opened


def provenance_of(data: xr.Dataset) -> Provenance:
    attribute = data.attrs.get(PROVENANCE)
    return attribute.content if isinstance(attribute, Carried) else Provenance()


def with_provenance(data: xr.Dataset, **changes: Any) -> xr.Dataset:
    """Return the dataset with these parts of its provenance replaced."""
    record = replace(provenance_of(data), **changes)
    return data.assign_attrs({PROVENANCE: Carried.of("GraphCast Explorer", record)})


def lasting(attributes: Mapping[Any, Any]) -> dict[Any, Any]:
    """Return the attributes that are worth saving."""
    return {key: value for key, value in attributes.items() if not isinstance(value, Carried)}


def is_remote(data: xr.Dataset) -> bool:
    """Return whether reading the dataset's values may use the network."""
    return provenance_of(data).is_remote


def left_out_of(data: xr.Dataset) -> LeftOut:
    return provenance_of(data).left_out


def with_left_out(data: xr.Dataset, reasons: LeftOut) -> xr.Dataset:
    return with_provenance(data, left_out=left_out_of(data) | reasons)
