"""Regrid fields lazily, as they are read.

A reduced or flat grid is first brought to whole columns, a row at a time. Like any other grid it is
then a matrix, which is multiplied by one set of weights for its rows and one for its columns.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any

import numpy as np
import xarray as xr
from scipy.sparse import csr_array, hstack, vstack

from graphcast._util.errors import InputError
from graphcast._util.literals import Interpolation
from graphcast.graph import Grid
from graphcast.weather.grids import AXIS_ATTRIBUTES, PLANE, SAME_PLACE, describe_grid, is_global
from graphcast.weather.layouts.axes import flat_axis
from graphcast.weather.lazy import Indexer, lazy_variable
from graphcast.weather.meaning import restated
from graphcast.weather.origin import CREDIT, credited
from graphcast.weather.regridding.weights import linear, overlaps
from graphcast.weather.variables import WIND, describe, long_name

Term = tuple[csr_array, csr_array]
"""Weights for the rows and for the columns, which give `rows @ map @ columns.T`."""
_WEIGHTS = {"bilinear": linear, "conservative": overlaps}


@dataclass(frozen=True, eq=False)
class Regridding:
    """What the reader does to each source. Without a `grid`, it only fills out reduced rows."""

    method: Interpolation
    grid: Grid | None = None
    _sources: dict[Grid, str] = field(default_factory=dict)  # in words, for those interpolated

    def in_columns(self, source: xr.Dataset) -> xr.Dataset:
        """Return a source whose points lie along one axis on latitude and longitude instead."""
        if (flat := flat_axis(source)) is None:
            return source
        axis, latitude, longitude = flat
        if not (rows := _rows_of(latitude, longitude % 360)):
            return source  # which the reader refuses
        widest = max(rows, key=len)
        wanted = np.array(self.grid.longitude) if self.grid else longitude[widest] % 360
        weights = _along_rows(self.method, rows, longitude % 360, wanted)
        axes = dict(zip(PLANE, (latitude[[row[0] for row in rows]], wanted), strict=True))
        filled = Grid(*(tuple(labels.tolist()) for labels in axes.values()))
        self._sources[filled] = f"{len(latitude):,} points in {len(rows)} rows"
        fields = {}
        for name, own in source.data_vars.items():
            if axis in own.dims:
                sizes = {d: n for d, n in own.sizes.items() if d != axis}
                sizes |= {plane: len(labels) for plane, labels in axes.items()}
                read = partial(_read_rows, long_name(str(name)), own.variable, weights, len(rows))
                fields[name] = lazy_variable(sizes, read)
                fields[name].attrs = own.attrs
        others = source.drop_dims({axis, "lat"} & set(source.dims))
        return others.assign_coords(axes).assign(fields)

    def on_the_grid(self, given: xr.DataArray) -> xr.DataArray:
        """Return a canonical field on the grid."""
        if self.grid is None or (own := Grid.of(given)) == self.grid:
            return given
        if not is_global(given):
            raise InputError(
                f"only a global grid can be regridded, and it has {describe_grid(given)}"
            )
        terms = _terms(self.method, own, self.grid, describe(str(given.name)).quantity is WIND)
        if any(weights.nnz > weights.shape[0] for weights in terms[0]) or terms[1:]:
            self._sources.setdefault(own, "{} × {} points".format(*own.shape))
        axes = {a: (a, list(getattr(self.grid, a)), AXIS_ATTRIBUTES[a]) for a in PLANE}
        others = {name: labels for name, labels in given.coords.items() if name not in PLANE}
        result = xr.DataArray(
            regridded(str(given.name), given.variable, terms), others | axes, name=given.name
        )
        return restated(result, is_box_mean=self.method == "conservative")

    def marked(self, result: xr.Dataset) -> xr.Dataset:
        """Return the result with a sentence on its interpolation, to be shown wherever it is."""
        grids = " and one of ".join(dict.fromkeys(self._sources.values()))
        said = f"Interpolated {self.method}ly from a grid of {grids}."
        return credited(result, xr.Dataset(attrs={CREDIT: said})) if grids else result


def regridded(
    name: str, given: xr.Variable, terms: Sequence[Term], dtype: Any = np.float32
) -> xr.Variable:
    """Return the lazy sum of the terms, for a variable whose last two axes are the plane."""
    sizes = dict(given.sizes) | {a: w.shape[0] for a, w in zip(PLANE, terms[0], strict=True)}
    result = lazy_variable(sizes, partial(_read_maps, name, given, terms), dtype)
    result.attrs = given.attrs
    return result


@lru_cache(4)
def _terms(method: Interpolation, own: Grid, grid: Grid, is_a_component: bool) -> list[Term]:
    (north, east), (rows, columns) = (
        [np.array(getattr(one, axis)) for axis in PLANE] for one in (own, grid)
    )
    along = _WEIGHTS[method]("longitude", east, columns)
    if (
        method == "conservative"
        or north[0] - SAME_PLACE < rows[0] < rows[-1] < north[-1] + SAME_PLACE
    ):
        return [(_WEIGHTS[method]("latitude", north, rows), along)]
    if is_a_component:  # a meridian goes on over the pole, where east and north turn about
        ends, far = (-180 - north[0], 180 - north[-1]), -linear("longitude", east, columns + 180)
    else:  # a pole has one value, which is the mean around it
        ends, far = (-90, 90), csr_array(np.full(along.shape, 1 / len(east)))
    across = linear("latitude", np.r_[ends[0], north, ends[1]], rows)
    between = csr_array((len(rows), len(north) - 2))
    beyond = csr_array(hstack([across[:, [0]], between, across[:, [-1]]]))
    return [(across[:, 1:-1], along), (beyond, far)]


def _read_maps(name: str, given: xr.Variable, terms: Sequence[Term], at: Indexer) -> np.ndarray:
    *leading, wanted_rows, wanted_columns = at.values()
    terms = [(rows[wanted_rows], columns[wanted_columns]) for rows, columns in terms]
    given = given[*leading] if leading else given
    result = np.zeros((*given.shape[:-2], *(weights.shape[0] for weights in terms[0])))
    used = [np.flatnonzero(np.diff(rows.indptr)) for rows, _ in terms]  # the poles' term has few
    terms = [(rows[own], columns) for own, (rows, columns) in zip(used, terms, strict=True)]
    # A frame at a time, since the caller's blocks are sized for the new grid.
    for frame in np.ndindex(given.shape[: -3 if "level" in given.dims else -2]):
        maps = given[frame].values
        for level in np.ndindex(maps.shape[:-2]):
            for own, (rows, columns) in zip(used, terms, strict=True):
                result[frame + level][own] += _weighted(name, maps[level], rows, columns)
    return result


def _weighted(
    name: str, values: np.ndarray, rows: csr_array | None, columns: csr_array
) -> np.ndarray:
    """Apply the weights. NaN spreads, but a field such as the sea's keeps its outline."""

    def applied(own: np.ndarray) -> np.ndarray:
        return (own if rows is None else rows @ own) @ columns.T

    if not describe(name).only:
        return applied(values)
    known = applied(np.isfinite(values).astype(float))
    return applied(np.nan_to_num(values)) / np.where(known > 0.5 - 1e-9, known, np.nan)


def _rows_of(latitude: np.ndarray, longitude: np.ndarray) -> list[np.ndarray]:
    """Return the points of each circle of latitude, or none unless all are evenly spaced."""
    order = np.argsort(latitude, kind="stable")
    rows = np.split(order, 1 + np.flatnonzero(np.diff(latitude[order]) > SAME_PLACE))
    rows = [row[np.argsort(longitude[row])] for row in rows]
    is_even = (np.allclose(np.diff(longitude[r]), 360 / len(r), atol=SAME_PLACE) for r in rows)
    # Scattered points are rows of one each, which only a pole may be.
    return rows if len(rows) > 2 and min(map(len, rows[1:-1])) > 3 and all(is_even) else []


def _along_rows(
    method: Interpolation, rows: list[np.ndarray], longitude: np.ndarray, wanted: np.ndarray
) -> csr_array:
    """Return weights on (row and wanted longitude, point)."""
    parts = []
    for row in rows:
        own = _WEIGHTS[method]("longitude", longitude[row], wanted)
        shape = len(wanted), len(longitude)
        parts.append(csr_array((own.data, row[own.indices], own.indptr), shape))
    return csr_array(vstack(parts))


def _read_rows(
    name: str, given: xr.Variable, weights: csr_array, count: int, at: Indexer
) -> np.ndarray:
    *leading, rows, columns = at
    block = given.isel({axis: at[axis] for axis in leading}).compute().transpose(*leading, ...)
    maps = _weighted(name, block.values.reshape(-1, block.shape[-1]), None, weights)
    return maps.reshape(*block.shape[:-1], count, -1)[..., at[rows], :][..., at[columns]]
