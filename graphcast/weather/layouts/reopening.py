"""Recognise a dataset that is canonical already, so that opening it again does no work."""

from collections.abc import Hashable

import xarray as xr

from graphcast.weather.grids import MEMBER, RUN
from graphcast.weather.provenance import lasting, provenance_of, with_provenance
from graphcast.weather.times import HOUR, LEAD
from graphcast.weather.variables import SIX_HOURLY, is_rain


def sealed(data: xr.Dataset) -> xr.Dataset:
    """Return the dataset with a note of its layout, as the reader leaves it."""
    return with_provenance(data, layout={n: _layout(v) for n, v in data.variables.items()})


def is_open(data: xr.Dataset, as_forecast: bool) -> bool:
    """Return whether the reader gave this dataset, or one that it is only a selection from.

    Attributes outlive renaming, transposing and the like, so the layout is compared.
    """
    before = provenance_of(data).layout
    rains, all_rains = ({n for n in names if is_rain(n)} for names in (data, before))
    return (
        bool(data)
        and (LEAD in data.dims) == as_forecast
        and set(data.dims) == set(data.indexes)
        and all(_is_same(before.get(n), _layout(v)) for n, v in data.variables.items())
        and all(_is_canonical(data, axis) for axis in data.indexes)
        and (SIX_HOURLY in rains or rains in (set(), all_rains))  # else it may have to be summed
    )


def _layout(variable: xr.Variable) -> tuple:
    return variable.dims, variable.dtype, lasting(variable.attrs)


def _is_same(before: tuple | None, now: tuple) -> bool:
    # As text, since an attribute may be an array.
    return before is not None and before[:2] == now[:2] and repr(before[2]) == repr(now[2])


def _is_canonical(data: xr.Dataset, axis: Hashable) -> bool:
    labels = data.indexes[axis]
    if len(labels) < (2 if axis == MEMBER else 1) or not labels.is_unique:
        return False
    first, last = labels[0], labels[-1]
    return (axis == RUN or labels.is_monotonic_increasing) and not (
        (axis == "longitude" and not 0 <= first <= last < 360)
        or (axis == "level" and last > 1100)
        or (axis == LEAD and first < 0 * HOUR)
    )
