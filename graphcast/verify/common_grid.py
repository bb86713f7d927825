"""Bring a forecast and the data that it is compared with to the same points."""

from typing import Literal, get_args

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError
from graphcast.verify.cells import box_means, spacing
from graphcast.weather.grids import describe_grid
from graphcast.weather.lazy import PLANE
from graphcast.weather.meaning import meanings
from graphcast.weather.merge import positions

Regrid = Literal["auto", "conservative", "none"]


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
