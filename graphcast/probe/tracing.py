"""Record one step's latent states and messages, and how much of them the weather causes.

Messages and updates leave a LayerNorm, so their raw length hardly varies. The weather shows in
their *response*: the distance from the same quantity in a reference pass, whose input is the zonal
mean of the weather.
"""

import numpy as np
import torch
import xarray as xr
from torch import Tensor

from graphcast.graph.sphere import Place
from graphcast.model.memory import check_room
from graphcast.model.rollout import State
from graphcast.model.signals import Watcher
from graphcast.model.step import Step
from graphcast.probe.anatomy import node_coordinates
from graphcast.weather.axes import AXIS_ATTRIBUTES

_ROWS = 1024  # at a time, so that they stay in the processor's cache
_BY_NODE, _BY_EDGE = ("layer", "node"), ("layer", "edge")


def trace(step: Step, watch: Watcher | None = None) -> tuple[xr.Dataset, State]:
    """Take the step, and return its trace and the state that it arrives at."""
    graph, size = step.graph, step.model.architecture
    senders, receivers, levels = graph.mesh.all_edges.astype(np.int32)
    layers, nodes = size.gnn_msg_steps + 1, len(graph.mesh.nodes)
    on_cpu = step.model.device.type == "cpu"
    working = 2 * step.model.footprint(graph.grid).step_bytes if on_cpu else 0
    needed = 8 * layers * nodes * size.latent_size + working
    check_room("This trace", needed, torch.device("cpu"), "GraphCast_small's needs about 2 GB.")
    states = np.empty((2, layers, nodes, size.latent_size), np.float32)
    response, update_response, update = np.empty((3, layers, nodes), np.float32)
    message_response, message_length = np.full((2, layers, len(levels)), np.nan, np.float32)
    links = {
        "encoder": np.empty(len(graph.grid_to_mesh.senders), np.float32),
        "decoder": np.empty(3 * graph.grid.size, np.float32),
    }

    signals, finish = step.stepper.begin(step.state)
    for ours, theirs in step.beside_reference(signals):
        if watch:
            watch(ours)
        layer = ours.layer
        if ours.part == "nodes":
            for kept, signal in zip(
                torch.from_numpy(states[:, layer]), (ours, theirs), strict=True
            ):
                kept.copy_(signal.values)
            # The encoder's update is taken to be all that it put on the mesh.
            for first in range(0, nodes, _ROWS):
                rows = slice(first, first + _ROWS)
                now = [signal.values[rows].float() for signal in (ours, theirs)]
                before = [0 if s.before is None else s.before[rows] for s in (ours, theirs)]
                gains = now[0] - before[0], now[1] - before[1]
                response[layer, rows], update[layer, rows] = _distance(*now), _length(gains[0])
                update_response[layer, rows] = _distance(*gains)
        elif ours.part == "mesh":
            message_response[layer, ours.edges] = _distance(ours.values, theirs.values)
            message_length[layer, ours.edges] = _length(ours.values)
        elif ours.part in links:
            links[ours.part][ours.edges] = _distance(ours.values, theirs.values)

    share = np.linalg.norm(update_response, axis=1) / np.linalg.norm(update, axis=1)
    by_corner, corners = ("latitude", "longitude", "corner"), (*graph.grid.shape, 3)
    variables = {
        "mesh_nodes": ((*_BY_NODE, "channel"), states[0], "latent state"),
        "reference_nodes": ((*_BY_NODE, "channel"), states[1], "latent state for zonal-mean input"),
        "response": (_BY_NODE, response, "length of the state less the reference's"),
        "update_response": (_BY_NODE, update_response, "length of the update less the reference's"),
        "weather_share": ("layer", share, "RMS update response over RMS update"),
        "message_response": (
            _BY_EDGE,
            message_response,
            "length of a message less the reference's",
        ),
        "message_length": (_BY_EDGE, message_length, "raw length of a message"),
        "encoder_response": ("link", links["encoder"], "response of a grid-to-mesh message"),
        "decoder_response": (
            by_corner,
            links["decoder"].reshape(corners),
            "response of a mesh-to-grid message",
        ),
    }
    coordinates = {
        "layer": np.arange(layers),
        **node_coordinates(graph.mesh),
        "sender": ("edge", senders),
        "receiver": ("edge", receivers),
        "mesh_level": ("edge", levels),
        "link_point": ("link", graph.grid_to_mesh.senders.astype(np.int32)),
        "link_node": ("link", graph.grid_to_mesh.receivers.astype(np.int32)),
        "corner_node": (by_corner, graph.mesh_to_grid.senders.astype(np.int32).reshape(corners)),
        **{a: (a, list(getattr(graph.grid, a)), AXIS_ATTRIBUTES[a]) for a in by_corner[:2]},
        **step.coordinates,
    }
    described = {
        name: (dims, v, {"long_name": text}) for name, (dims, v, text) in variables.items()
    }
    return xr.Dataset(described, coordinates, {"model": step.model.name}), finish(ours.values)


def messages_into(step: Step, place: Place, watch: Watcher | None = None) -> xr.Dataset:
    mesh, size = step.graph.mesh, step.model.architecture
    node = mesh.nearest_node(*place)
    senders, receivers, levels = mesh.all_edges
    first, end = np.searchsorted(receivers, [node, node + 1])
    messages = np.empty((2, size.gnn_msg_steps, end - first, size.latent_size), np.float32)
    for pair in step.beside_reference(step.stepper.begin(step.state)[0]):
        ours = pair[0]
        if watch:
            watch(ours)
        if ours.part == "decoder":
            break
        # A chunk holds all of a node's incoming edges, or none.
        if ours.part == "mesh" and ours.edges and ours.edges.start <= first < ours.edges.stop:
            own = slice(first - ours.edges.start, end - ours.edges.start)
            messages[:, ours.layer - 1] = [_array(signal.values[own]) for signal in pair]
    dims = ("layer", "edge", "channel")
    return xr.Dataset(
        {"messages": (dims, messages[0]), "reference_messages": (dims, messages[1])},
        {
            "layer": 1 + np.arange(size.gnn_msg_steps),
            "sender": ("edge", senders[first:end]),
            "mesh_level": ("edge", levels[first:end]),
            "receiver": node,
            **step.coordinates,
        },
    )


def _array(values: Tensor) -> np.ndarray:
    return values.float().cpu().numpy()


def _length(values: Tensor) -> np.ndarray:
    return _array(torch.linalg.vector_norm(values.float(), dim=1))


def _distance(a: Tensor, b: Tensor) -> np.ndarray:
    return _length(a.float() - b.float())
