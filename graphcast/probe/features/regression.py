"""Read a field from the mesh's state by ridge regression, and score that on held-out data."""

from collections.abc import Iterable

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError
from graphcast.probe.features.activations import by_date, held_out_of, mesh_states
from graphcast.probe.tracing.anatomy import as_plane
from graphcast.probe.tracing.latents import states
from graphcast.probe.tracing.moments import CrossMoments
from graphcast.probe.tracing.nodes import on_nodes
from graphcast.weather.origin import credited
from graphcast.weather.times import Time
from graphcast.weather.variables import describe, long_name

SECTORS = 6
_RIDGE = 0.02  # of a channel's mean variance


def linear_probe(
    trace: xr.Dataset,
    field: xr.DataArray,
    *,
    raw: bool = False,
    held_out: Time | Iterable[Time] | None = None,
) -> xr.Dataset:
    """Measure how well a ridge regression can read a field from each layer's latent state.

    Args:
        trace: The result of `Model.trace`, or of `Model.activations` for several dates.
        field: A global field on (latitude, longitude), with no missing values but the sea's on
            land, whose nodes are left out. For activations it has a `time` with their dates too,
            and may be on the nodes already.
        raw: Whether to use the state and the field themselves. By default a trace loses its
            reference and the field its zonal mean; with activations, both lose each node's mean
            over the dates that are fitted on.
        held_out: The dates of the activations that are only read. The default is the last third.

    Returns:
        The `target`, which is the field at each node, and the regression's `reading` of it by
        layer, both in the field's units. `r2` scores that for each layer, and `correlation` on
        (layer, channel) is each channel's with the target. In a trace, each sixth of the longitudes
        is read by a fit to the others. With activations, all are of the held-out dates.
    """
    if "time" in mesh_states(trace).dims:
        return credited(_across_dates(mesh_states(trace), field, raw, held_out), trace)
    if held_out is not None or "response" not in trace:
        raise InputError("Expected a trace, or to hold out dates, the activations of several.")
    target = _of_one_date(field, trace, raw)
    known = np.isfinite(target)
    sector = (trace.node_longitude.values % 360 * SECTORS // 360).astype(int) % SECTORS
    correlations, readings = [], np.empty((trace.sizes["layer"], len(target)))
    for layer, reading in enumerate(readings):
        values = states(trace, layer, raw).astype(float)
        whole, gram = CrossMoments(), values[known].T @ values[known]
        whole.add(values, target[:, None])
        correlations.append(whole.correlation()[:, 0])
        for tested in (sector == number for number in np.unique(sector)):
            fitted = CrossMoments()
            fitted.add(values[known & ~tested], target[known & ~tested, None])
            left_out = values[known & tested]
            weights, offset = _ridge(fitted, gram - left_out.T @ left_out)
            reading[tested] = values[tested] @ weights + offset
    found = _scored(readings, target, np.stack(correlations), ("node",), trace.response.coords)
    return credited(found, trace)


def _across_dates(
    activations: xr.DataArray,
    field: xr.DataArray,
    raw: bool,
    held_out: Time | Iterable[Time] | None,
) -> xr.Dataset:
    if "layer" not in activations.dims:
        activations = activations.expand_dims("layer")
    is_held_out = held_out_of(activations.time.values, held_out)
    targets = _of_many_dates(field, activations)
    known = np.isfinite(targets).all(0)
    targets, scale = np.where(known, targets, np.nan), abs(targets[:, known]).max()
    targets = targets - (0 if raw else targets[~is_held_out].mean(0))
    if np.ptp(targets[:, known]) <= 1e-7 * scale:
        raise InputError("This field is the same on every date, so there is nothing to read.")
    correlations, readings = [], []
    for layer in range(activations.sizes["layer"]):
        early, late = (activations.isel(layer=layer, time=p) for p in (~is_held_out, is_held_out))
        mean = 0 if raw else sum(values.astype(float) for values in by_date(early)) / len(early)
        fitted, scored, gram = CrossMoments(), CrossMoments(), np.zeros(())
        for values, target in zip(by_date(early), targets[~is_held_out], strict=True):
            fitted.add(centred := (values.astype(float) - mean)[known], target[known, None])
            gram = gram + centred.T @ centred
        weights, offset = _ridge(fitted, gram)
        for values, target in zip(by_date(late), targets[is_held_out], strict=True):
            scored.add(centred := values.astype(float) - mean, target[:, None])
            readings.append(centred @ weights + offset)
        correlations.append(scored.correlation()[:, 0])
    read = np.reshape(readings, (len(correlations), len(late), -1))
    coordinates = activations.isel(time=is_held_out).coords
    return _scored(
        read, targets[is_held_out], np.stack(correlations), ("time", "node"), coordinates
    )


def _ridge(moments: CrossMoments, gram: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the weights and the offset."""
    mean, level = moments.x / moments.count, moments.y[0] / moments.count
    covariance = gram - moments.count * np.outer(mean, mean)
    ridge = _RIDGE * covariance.diagonal().mean() or 1
    with_target = moments.xy[:, 0] - level * moments.x
    weights = np.linalg.solve(covariance + ridge * np.eye(len(gram)), with_target)
    return weights, level - mean @ weights


def _scored(
    readings: np.ndarray,
    target: np.ndarray,
    correlations: np.ndarray,
    dims: tuple[str, ...],
    coordinates: xr.Coordinates,
) -> xr.Dataset:
    readings = np.where(np.isnan(target), np.nan, readings)
    misses = np.nanmean(((readings - target) ** 2).reshape(len(readings), -1), axis=1)
    return xr.Dataset(
        {
            "r2": ("layer", 1 - misses / np.nanvar(target)),
            "correlation": (("layer", "channel"), correlations),
            "reading": (("layer", *dims), readings),
            "target": (dims, target),
        },
        coordinates,
    )


def _of_one_date(field: xr.DataArray, trace: xr.Dataset, raw: bool) -> np.ndarray:
    plane = as_plane(field).astype(float)
    values = plane if raw else plane - plane.mean("longitude")
    target = _complete(on_nodes(values, trace), plane.rename(field.name))
    if values.max() - values.min() <= 1e-7 * abs(plane).max():
        raise InputError("This field is the same along each latitude, so there is nothing to read.")
    return target


def _of_many_dates(field: xr.DataArray, activations: xr.DataArray) -> np.ndarray:
    times = activations.time.values
    if isinstance(field, xr.DataArray) and "node" in field.dims:
        found = field.reindex(time=times) if "time" in field.dims else field
    else:  # a date at a time, since the grid may be large
        each = [on_nodes(field, activations.isel(time=n)) for n in range(len(times))]
        found = xr.concat(each, "time")
    found = found.squeeze([d for d, n in found.sizes.items() if n == 1 and d != "time"])
    if set(found.dims) - {"time"} != {"node"} or found.sizes["node"] != activations.sizes["node"]:
        raise InputError(
            f"Expected one value for each date and node, got {dict(found.sizes)}. Select a level."
        )
    values = _complete(found.transpose(..., "node"), found)
    return np.broadcast_to(values, (len(times), found.sizes["node"]))


def _complete(on_the_mesh: xr.DataArray, field: xr.DataArray) -> np.ndarray:
    is_at_sea = (
        describe(long_name(str(field.name))).only == "at sea" and on_the_mesh.count() > SECTORS
    )
    if field.isnull().any() and not is_at_sea:
        raise InputError("Expected a field that covers the globe, with no missing value.")
    return on_the_mesh.values.astype(float)
