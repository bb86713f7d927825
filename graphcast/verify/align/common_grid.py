"""Bring a forecast and the data that it is compared with to the same points or cells.

Averages are known by WeatherBench 2's names or layout, by `cell_methods` of `area: mean`, or by the
attributes that CDO and xESMF leave. Finer data is averaged before any field is derived.
"""

from typing import get_args

import numpy as np
import xarray as xr
from scipy.sparse import csr_array

from graphcast._util.errors import InputError
from graphcast._util.literals import Regrid
from graphcast.graph import Grid
from graphcast.weather.grids import PLANE, SAME_PLACE, describe_grid, is_global, positions
from graphcast.weather.meaning import meanings
from graphcast.weather.regridding.fields import regridded
from graphcast.weather.regridding.weights import overlaps

_SMALLEST_CELL = 0.25  # degrees, for a single point


def averaged(inputs: dict[str, xr.Dataset], regrid: Regrid) -> tuple[dict[str, xr.Dataset], str]:
    """Average the finer inputs over the coarsest one's cells, and return them with a note.

    With "auto", that is done only if the coarsest holds such averages itself.
    """
    if regrid not in get_args(Regrid):
        raise InputError(f"Expected regrid to be auto, conservative or none, got {regrid!r}.")
    targets = [
        role
        for role, data in inputs.items()
        if role != "climatology"
        and regrid != "none"
        and (regrid == "conservative" or any(m.is_box_mean for m in meanings(data).values()))
    ]
    if not targets:
        return inputs, ""
    target = max(targets, key=lambda role: (_cell_size(inputs[role]), role == "truth"))
    finer = [role for role, data in inputs.items() if _is_to_be_averaged(data, inputs[target])]
    if not finer:
        return inputs, ""
    said = (
        f"The {' and the '.join(finer)} {'are' if len(finer) > 1 else 'is'} averaged over the "
        f"{target}'s grid cells (conservative regridding)."
    )
    return inputs | {role: box_means(inputs[role], inputs[target]) for role in finer}, said


def on_shared_points(forecast: xr.Dataset, other: xr.Dataset, role: str) -> xr.Dataset:
    """Return the forecast at the points that the other has too."""
    shared = {axis: np.flatnonzero(positions(forecast, other, axis) >= 0) for axis in PLANE}
    # A grid of another kind meets this one by chance, at the poles or the equator.
    if any(len(at) < min(4, forecast.sizes[a], other.sizes[a]) for a, at in shared.items()):
        raise InputError(
            f"The {role} ({describe_grid(other)}) does not contain the forecast's grid, nor a part "
            'of it. Regrid the finer one with --regrid conservative or regrid="conservative".'
        )
    return forecast.isel({a: at for a, at in shared.items() if len(at) < forecast.sizes[a]})


def thinned(shared: xr.Dataset, forecast: xr.Dataset) -> str:
    """Return a note if the shared points only sample the forecast's finer grid, or else ""."""
    if _cell_size(shared) <= 1.5 * _cell_size(forecast):
        return ""
    return (
        "The forecast is sampled at a coarser grid's points. If that grid holds averages over "
        "its cells, use --regrid conservative."
    )


def _cell_size(data: xr.Dataset) -> float:
    return round(spacing(data, "latitude") * spacing(data, "longitude"), 4)


def _is_to_be_averaged(data: xr.Dataset, target: xr.Dataset) -> bool:
    ours, theirs = _cell_size(data), _cell_size(target)
    if not (ours and theirs) or ours > 1.02 * theirs:
        return False
    shifted = any((positions(target, data, axis) < 0).all() for axis in PLANE)
    return shifted or ours < 0.98 * theirs


def spacing(data: xr.Dataset, axis: str) -> float:
    """Return the usual distance between rows or columns, in degrees; 0 if there is only one."""
    values = data[axis].values
    steps = np.diff(values)
    if axis == "longitude":
        steps = np.minimum(steps, 360 - steps)
    return float(np.quantile(steps, 0.5, method="lower")) if len(steps) else 0


def globe_around(data: xr.Dataset, cut_from: xr.Dataset | None = None) -> Grid:
    """Return the data's grid, continued at its own spacing until it covers the globe."""
    if is_global(data):
        return Grid.of(data)
    axes = []
    for axis, (low, high) in zip(
        PLANE, ((-90, 90 + SAME_PLACE), (0, 360 - SAME_PLACE)), strict=True
    ):
        own = data[axis].values
        step = spacing(data, axis) or spacing(cut_from or data, axis) or _SMALLEST_CELL
        lattice = np.arange(low + (own[0] - low + SAME_PLACE) % step - SAME_PLACE, high, step)
        after = np.searchsorted(own, lattice)
        away = np.minimum(abs(own[after - 1] - lattice), abs(own[after % len(own)] - lattice))
        axes.append(tuple(np.union1d(own, lattice[away > 0.6 * step]).tolist()))
    return Grid(*axes)


def box_means(data: xr.Dataset, like: xr.Dataset) -> xr.Dataset:
    """Return the lazy mean over each cell of `like` that the data covers completely.

    This is conservative regridding, with WeatherBench 2's cell bounds.
    """
    fine, coarse = globe_around(data), globe_around(like)
    weights, axes = [], {}
    for axis in PLANE:
        ours, theirs = (np.array(getattr(grid, axis)) for grid in (fine, coarse))
        shares = overlaps(axis, ours, theirs)[np.searchsorted(theirs, like[axis].values)]
        shares = shares[:, np.searchsorted(ours, data[axis].values)].toarray()
        whole = shares.sum(axis=1) > 1 - 1e-4
        if not whole.any():
            raise InputError(
                f"The grid ({describe_grid(data)}) covers no whole cell of the one that it is to "
                f"be averaged over ({describe_grid(like)})."
            )
        weights.append(csr_array(shares[whole] / shares[whole].sum(axis=1, keepdims=True)))
        axes[axis] = like[axis].variable[whole]
    terms = [(weights[0], weights[1])]
    fields = {
        name: regridded(str(name), own.variable, terms, float)
        for name, own in data.data_vars.items()
    }
    return data.drop_dims(PLANE).assign_coords(axes).assign(fields)
