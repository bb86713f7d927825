"""What each lens reads from a trace. It covers all layers, so moving through them costs little."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from graphcast import InputError, probe
from graphcast.graph import Place
from graphcast.plot import TRUE_COLOUR, ColourScale, node_field
from graphcast.probe import decode_early
from graphcast.weather import PLANE
from graphcast_explorer.analysis.fields import field_label
from graphcast_explorer.analysis.inspection import Inspection, reads_a_trace
from graphcast_explorer.analysis.prepared import prepared
from graphcast_explorer.tasks.jobs import Job
from graphcast_explorer.tasks.queues import MODEL

_ALL_FIELDS_BYTES = 2**30  # within this, another field needs no second decoding


@dataclass(frozen=True, eq=False)
class NodeValues:
    name: str
    values: np.ndarray  # (layer, node), or colours (layer, node, 3)
    scale: ColourScale
    summary: xr.DataArray  # the density of the nodes' paths, or the components' spreads
    explained: float | None = None  # the components' share of the variance


@reads_a_trace
def node_values(
    job: Job, inspection: Inspection, quantity: str, channel: int, raw: bool
) -> NodeValues:
    trace = inspection.trace
    if quantity == "Components":
        found = probe.principal_components(trace, raw=raw)
        limit = np.percentile(abs(found.scores), 98, axis=(0, 1))
        colours = np.clip(0.5 + 0.5 * found.scores.values / np.maximum(limit, 1e-12), 0, 1)
        spreads, explained = found.scores.std("node"), found.explained.sum().item()
        return NodeValues("Three components", colours, TRUE_COLOUR, spreads, explained)
    kind, one = ("state", channel) if quantity == "Channel" else (quantity.lower(), None)
    name, values, scale = node_field(trace, kind, one, raw)
    return NodeValues(name, values, scale, _density(values))


def _density(values: np.ndarray) -> xr.DataArray:
    import datashader  # slow to import, and only this chart needs it

    layers = np.arange(len(values), dtype=float)
    span = min(0, values.min()), values.max() * 1.02 or 1
    canvas = datashader.Canvas(320, 380, x_range=(0, layers[-1]), y_range=span)
    paths = pd.DataFrame(values.T.astype(float)).rename(columns=str)
    return canvas.line(paths, x=layers, y=list(paths), axis=1, agg=datashader.count())


@reads_a_trace
def message_sizes(job: Job, inspection: Inspection, raw: bool) -> np.ndarray:
    """Return the mean size on (layer from 1, mesh level)."""
    return probe.messages_by_level(inspection.trace, raw=raw).values


@reads_a_trace
def attention_of(job: Job, inspection: Inspection, place: Place) -> xr.Dataset:
    states = (layer.values for layer in inspection.trace.mesh_nodes)
    return probe.attention(inspection.step, place, states)


@dataclass(frozen=True, eq=False)
class LinearFit:
    label: str
    found: xr.Dataset  # in display units
    scale: ColourScale


@reads_a_trace
def linear_fit(job: Job, inspection: Inspection, name: str, level: int, target: str) -> LinearFit:
    """Fit a field's "Input", which the model must take in, or its "Change"."""
    variable, label = field_label(inspection.run, name, level)
    trace, shown, values = inspection.trace, variable.quantity.shown, inspection.before(name, level)
    if values is None:
        values = inspection.after(name, level)
    elif target == "Change":
        label, values = f"{label}, change", inspection.after(name, level) - values
    plane = {axis: trace[axis].values for axis in PLANE}
    field = xr.DataArray(values.reshape(inspection.run.grid.shape) / shown.scale, plane)
    found = probe.linear_probe(trace, field)
    return LinearFit(label, found, ColourScale.about_zero(found.target.values, shown.name))


@dataclass(frozen=True, eq=False)
class EarlyForecasts:
    label: str
    changes: np.ndarray  # (layer, point), in display units
    scale: ColourScale
    errors: dict[str, np.ndarray]  # by layer
    problem: str  # why the truth could not be read


@reads_a_trace
def early_forecasts(job: Job, inspection: Inspection, name: str, level: int) -> EarlyForecasts:
    run, problem = inspection.run, ""
    variable, label = field_label(run, name, level)
    shown, start = variable.quantity.shown, inspection.before(name, level)
    key = "decoded", inspection.number, name, level if run.is_aloft(name) else None
    by_layer = prepared(job, run.stored(job), key, lambda: _decode(job, inspection, name, level))
    decoded = by_layer[name].values.reshape(-1, run.grid.size)

    def rms(errors: np.ndarray) -> np.ndarray:
        squares = errors.reshape(-1, *run.grid.shape).astype(float) ** 2
        return np.sqrt(run.grid.mean(squares)) / shown.scale

    errors = {"Against the last layer": rms(decoded - decoded[-1])}
    try:
        if (truth := run.observed(name, level, inspection.number)) is not None:
            errors["Against the truth"] = rms(decoded - truth)
            # Not `start`, which after step 1 is the model's own forecast.
            if (initial := run.observed(name, level, 0)) is not None:
                errors["Persistence"] = np.full(len(decoded), rms(initial - truth))
    except InputError as error:
        problem = str(error)
    changes = (decoded - (0 if start is None else start)) / shown.scale
    label += "" if start is None else ", 6-hour change"
    scale = ColourScale.about_zero(changes[-1], shown.name)
    return EarlyForecasts(label, changes, scale, errors, problem)


def _decode(job: Job, inspection: Inspection, name: str, level: int) -> xr.Dataset:
    run, count = inspection.run, inspection.last_layer + 1
    keep_all = count * inspection.outcome.nbytes <= _ALL_FIELDS_BYTES

    def work(shared: Job) -> list[xr.Dataset]:
        frames = []
        for frame in decode_early(inspection.step, shared.check):
            frames.append(frame if keep_all else run.select(frame, name, level).copy(deep=True))
            shared.advance_to(len(frames) / count)
        inspection.decoded[:] = frames if keep_all else []
        return frames

    key = inspection, "decoded", keep_all or (name, level)
    frames = inspection.decoded or MODEL.share(job, key, work)
    return xr.concat([run.select(frame, name, level) for frame in frames], "layer")
