"""Record one step's latent states and messages, and how much of them the weather causes.

Messages and updates leave a LayerNorm, so their raw length hardly varies. The weather shows in
their *response*: the distance from the same quantity in a reference pass, whose input is by default
the zonal mean of the weather.
"""

from dataclasses import replace
from datetime import date

import numpy as np
import torch
import xarray as xr
from torch import Tensor

from graphcast._util.errors import InputError
from graphcast.graph.sphere import Place
from graphcast.model.changes import Changes, as_changes, changed_step, with_changes
from graphcast.model.checkpoint import Checkpoint
from graphcast.model.forecaster import Forecaster
from graphcast.model.hardware.memory import check_room
from graphcast.model.rollout import Normalisation, State, Stepper
from graphcast.model.signals import Watcher
from graphcast.model.step import Step
from graphcast.probe.tracing.anatomy import graph_coordinates
from graphcast.weather.grids import CONTROL
from graphcast.weather.opening import Sources
from graphcast.weather.times import Time, format_time, parse_time

ZONAL_MEAN = "zonal mean"
_ROWS = 1024  # nodes at a time, so that they stay in the CPU's cache
_BY_NODE, _BY_EDGE = ("layer", "node"), ("layer", "edge")


def trace_against(
    model: Forecaster,
    weather: Sources,
    init: Time | None,
    number: int,
    changes: Changes,
    reference: Time | Changes | Forecaster | Checkpoint,
) -> xr.Dataset:
    """Trace one step against the zonal mean, the control, or another date, change or model."""
    if isinstance(reference, Forecaster | Checkpoint):
        other_model = reference if isinstance(reference, Forecaster) else Forecaster(reference)
        first = Step.first_of(model.in_float32(), weather, init, number)
        ours, theirs = (
            with_changes(own, changes).at(number)
            for own in (first, _with_weights(first, other_model))
        )
        name = f"the model {other_model.name} (weights {other_model.checkpoint.digest[:8]})"
        return trace(ours, reference=theirs)[0].assign_attrs(reference=name)
    is_a_word = isinstance(reference, str) and reference in (ZONAL_MEAN, CONTROL)
    if is_a_word and reference == ZONAL_MEAN:
        return trace(changed_step(model, weather, init, number, changes))[0]
    fitted, time = model.plan_one(weather, init, number)
    other, other_changes, name = time, as_changes(()), CONTROL
    if isinstance(reference, str | np.datetime64 | date) and not is_a_word:
        try:
            other = parse_time(reference)
        except InputError as error:
            raise InputError(
                f'The reference is not "{ZONAL_MEAN}", "{CONTROL}" or a time, nor a loaded model. '
                f"{error}"
            ) from None
        name = f"the forecast from {format_time(other)}"
    elif not is_a_word:
        other_changes, name = as_changes(reference), "a run with other changes"  # type: ignore[arg-type]
    model = model.in_float32()  # the two runs may differ by less than bfloat16 rounds
    ours = changed_step(model, fitted, time, number, changes)
    theirs = Step.first_of(model, fitted, other, number)
    theirs = with_changes(theirs if other == time else theirs.with_noise_of(ours), other_changes)
    traced, _ = trace(ours, reference=theirs.at(number))
    return traced.assign_attrs(reference=name)


def _with_weights(step: Step, other: Forecaster) -> Step:
    """Return the step with another model's weights, on the same chunks so that signals pair up."""
    model, checkpoint = step.model, other.checkpoint
    if (other.architecture, other.channels.task) != (model.architecture, model.channels.task):
        raise InputError(
            f"A reference needs the same sizes, variables and levels. {model.name} has "
            f"{model.architecture} and {model.channels.input_width} inputs, and {other.name} has "
            f"{other.architecture} and {other.channels.input_width}."
        )
    twin = Forecaster(checkpoint, other.name, device=model.device, precision="float32")
    stepper = Stepper(step.network_of(checkpoint), Normalisation(other.channels, model.device))
    return replace(step, model=twin, stepper=stepper)


@torch.no_grad()
def trace(
    step: Step, watch: Watcher | None = None, reference: Step | None = None
) -> tuple[xr.Dataset, State]:
    """Take the step, and return its trace and the state that it arrives at."""
    graph, size = step.graph, step.model.architecture
    layers, nodes = size.layers + 1, len(graph.mesh.nodes)
    on_cpu = step.model.device.type == "cpu"
    working = 2 * step.model.step_cost(graph.grid).step_bytes if on_cpu else 0
    needed = 8 * layers * nodes * size.latent_size + working
    check_room("This trace", needed, torch.device("cpu"), "Free some, or use a smaller model.")
    states = np.empty((2, layers, nodes, size.latent_size), np.float32)
    response, update_response, update = np.empty((3, layers, nodes), np.float32)
    message_response, message_length = np.full(
        (2, layers, graph.mesh.all_edges.shape[1]), np.nan, np.float32
    )
    links = {
        "encoder_messages": np.empty(len(graph.grid_to_mesh.senders), np.float32),
        "decoder_messages": np.empty(3 * graph.grid.size, np.float32),
    }

    signals, finish = step.stepper.watched_by(watch).begin(step.state)
    for theirs, ours in zip((reference or step.on_zonal_mean()).signals(), signals, strict=True):
        layer = ours.layer
        if ours.site == "mesh_nodes":
            kept = torch.from_numpy(states[:, layer])
            kept[0], kept[1] = ours.values, theirs.values
            # The encoder's update is taken to be all that it put on the mesh.
            for first in range(0, nodes, _ROWS):
                rows = slice(first, first + _ROWS)
                now = [signal.values[rows].float() for signal in (ours, theirs)]
                before = [0 if s.before is None else s.before[rows] for s in (ours, theirs)]
                gains = now[0] - before[0], now[1] - before[1]
                response[layer, rows], update[layer, rows] = _distance(*now), _length(gains[0])
                update_response[layer, rows] = _distance(*gains)
        elif ours.site == "processor_messages":
            message_response[layer, ours.rows] = _distance(ours.values, theirs.values)
            message_length[layer, ours.rows] = _length(ours.values)
        elif ours.site in links:
            links[ours.site][ours.rows] = _distance(ours.values, theirs.values)

    share = np.linalg.norm(update_response, axis=1) / np.linalg.norm(update, axis=1)
    by_corner, corners = ("latitude", "longitude", "corner"), (*graph.grid.shape, 3)
    variables = {
        "mesh_nodes": ((*_BY_NODE, "channel"), states[0], "latent state"),
        "reference_nodes": ((*_BY_NODE, "channel"), states[1], "the reference's latent state"),
        "response": (_BY_NODE, response, "length of the state less the reference's"),
        "update_response": (_BY_NODE, update_response, "length of the update less the reference's"),
        "weather_share": ("layer", share, "RMS update response over RMS update"),
        "message_response": (
            _BY_EDGE,
            message_response,
            "length of a message less the reference's",
        ),
        "message_length": (_BY_EDGE, message_length, "raw length of a message"),
        "encoder_response": (
            "link",
            links["encoder_messages"],
            "response of a grid-to-mesh message",
        ),
        "decoder_response": (
            by_corner,
            links["decoder_messages"].reshape(corners),
            "response of a mesh-to-grid message",
        ),
    }
    coordinates = {
        "layer": np.arange(layers),
        **graph_coordinates(graph),
        **step.coordinates,
    }
    described = {
        name: (dims, v, {"long_name": text})
        for name, (dims, v, text) in variables.items()
        if size.has_messages or "edge" not in dims
    }
    about = {
        "model": step.model.name,
        "model_digest": step.model.checkpoint.digest,
        "reference": ZONAL_MEAN,
    }
    return step.credited(xr.Dataset(described, coordinates, about)), finish(ours.values)


@torch.no_grad()
def messages_into(step: Step, place: Place) -> xr.Dataset:
    """Return the result of `Model.messages`."""
    mesh, size = step.graph.mesh, step.model.architecture
    size.check_has_messages("no messages on the mesh. See `attention`")
    node = mesh.nearest_node(*place)
    senders, receivers, levels = mesh.all_edges
    first, end = np.searchsorted(receivers, [node, node + 1])
    messages = np.empty((2, size.layers, end - first, size.latent_size), np.float32)
    for ours, theirs in zip(step.signals(), step.on_zonal_mean().signals(), strict=True):
        if ours.layer > size.layers:
            break
        # A chunk holds all of a node's incoming edges, or none.
        if ours.site == "processor_messages" and ours.rows.start <= first < ours.rows.stop:
            own = slice(first - ours.rows.start, end - ours.rows.start)
            messages[:, ours.layer - 1] = [_array(signal.values[own]) for signal in (ours, theirs)]
    dims = ("layer", "edge", "channel")
    found = xr.Dataset(
        {"messages": (dims, messages[0]), "reference_messages": (dims, messages[1])},
        {
            "layer": 1 + np.arange(size.layers),
            "sender": ("edge", senders[first:end]),
            "mesh_level": ("edge", levels[first:end]),
            "receiver": node,
            **step.coordinates,
        },
    )
    return step.credited(found)


def _array(values: Tensor) -> np.ndarray:
    return values.float().cpu().numpy()


def _length(values: Tensor) -> np.ndarray:
    return _array(torch.linalg.vector_norm(values.float(), dim=1))


def _distance(a: Tensor, b: Tensor) -> np.ndarray:
    return _length(a.float() - b.float())
