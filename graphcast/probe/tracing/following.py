"""Follow one place's numbers through a step, from its inputs to its forecast.

The forward pass gives the states around the place. The plain network then works through the few
edges into it, and the result of each of its operations is kept.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
import xarray as xr
from torch import Tensor

from graphcast._util.errors import check_count, check_holds, check_type
from graphcast.graph import Edges, Place, Subgraph, to_degrees
from graphcast.model.checkpoint import Checkpoint
from graphcast.model.labels import input_coordinates, output_coordinates
from graphcast.model.networks.plain_graphcast import PlainGraphCast
from graphcast.model.signals import Signal, Watcher, run_through
from graphcast.model.step import Step

FEATURES = ["length", "up", "east", "north"]
# The prefix of the encoder's and of the decoder's variables, and the axis of their edges.
_PARTS = {"encoder_": "link", "decoder_": "corner"}
Variables = dict[str, tuple[tuple[str, ...], Any]]


class _Recorded(PlainGraphCast):
    """Keeps each block's input and its operations' results, by the block's layer and role."""

    def __init__(self, checkpoint: Checkpoint, graph: Subgraph) -> None:
        super().__init__(checkpoint, graph)
        self._blocks = {b.name: b for b in checkpoint.architecture.blocks(checkpoint.channels)}
        self.record: dict[tuple[int, str], list[np.ndarray]] = {}

    def operations(self, block: str, x: Tensor) -> Iterator[Tensor]:
        results, size = list(super().operations(block, x)), self._blocks[block]
        self.record[size.layer, size.role] = [values.numpy() for values in (x, *results)]
        return iter(results)


@torch.no_grad()
def follow(step: Step, place: Place, watch: Watcher | None = None) -> xr.Dataset:
    """Take the step, and return the result of `Model.follow`."""
    step.model.architecture.check_has_messages("no messages on the mesh to follow")
    around, channels = Subgraph.around(step.graph, *place), step.model.channels
    normalisation, own = step.stepper.normalisation, slice(point := around.points[0], point + 1)
    packed, states = step.stepper.around_the_network(step.state)[0], []

    def keep(signal: Signal) -> None:
        if signal.site == "mesh_nodes":
            states.append(signal.values[around.nodes].float().cpu())

    outputs = run_through(step.signals(watch), keep)[own]
    current = {name: values[own] for name, values in step.state.current.items()}
    inputs = packed[around.points].cpu()

    network = _Recorded(step.model.checkpoint, around)
    grid = network.encode(inputs)[0]
    edges = network.embed_edges("mesh", around.mesh_to_mesh)
    for layer in network.layers:
        edges = network.exchange(layer, states[layer], edges)[1]
    network.decode(grid, states[-1])

    def by_output(frame: dict[str, Tensor]) -> tuple[tuple[str], np.ndarray]:
        return ("output",), torch.cat([frame[n].flatten() for n in channels.outputs]).cpu().numpy()

    record, last = network.record, len(states)
    layers = [_round(record, layer) for layer in range(1, last)]
    variables: Variables = {
        "inputs": (("input",), torch.cat([c[point] for c in packed.columns]).cpu().numpy()),
        "input_mean": (("input",), packed.mean.cpu().numpy().copy()),
        "input_stddev": (("input",), packed.stddev.cpu().numpy().copy()),
        "normalised_inputs": (("input",), inputs[0].numpy()),
        **_mlp("point_state", record[0, "embed points"]),
        **_mlp("point_update", record[0, "update points"]),
        **_of_a_part("encoder_", _round(record, 0)),
        **{
            name: (("layer", *dims), np.stack([layer[name][1] for layer in layers]))
            for name, (dims, _) in layers[0].items()
        },
        **_of_a_part("decoder_", _round(record, last)),
        **_hidden("output", record[last, "output"][1:-1], ()),
        "normalised_prediction": (("output",), outputs[0].cpu().numpy().copy()),
        "output_scale": by_output(normalisation.output_scale),
        "output_base": by_output(current | normalisation.output_mean),
        "prediction": by_output(normalisation.unpack(outputs, current)),
    }
    points = np.stack(step.graph.grid.points())[:, around.points]
    nodes = np.stack(to_degrees(step.graph.mesh.nodes[around.nodes]))
    coordinates = {
        **input_coordinates(channels),
        **output_coordinates(channels),
        **_of_a_part("encoder_", _senders(around.grid_to_mesh, points)),
        **_senders(around.mesh_to_mesh, nodes),
        **_of_a_part("decoder_", _senders(around.mesh_to_grid, nodes)),
        **dict(zip(("latitude", "longitude"), points[:, 0], strict=True)),
        **dict(zip(("node_latitude", "node_longitude"), nodes[:, 0], strict=True)),
        "layer": np.arange(1, last),
        "feature": FEATURES,
        **step.coordinates,
    }
    about = {"model": step.model.name, "input_sum": channels.input_sum}
    return step.credited(xr.Dataset(variables, coordinates, about))


def stage_of(followed: xr.Dataset, layer: int) -> xr.Dataset:
    """Select one round of messages from the result of `Model.follow`.

    Args:
        followed: The result of `Model.follow`.
        layer: 0 for the encoder, then the processor's layers, and then the decoder.

    Returns:
        That round's variables under the processor's names, with its edges on the axis `edge`.
    """
    wanted = "the result of `Model.follow`"
    check_type(xr.Dataset, wanted, followed=followed)
    check_holds(["message"], wanted, followed=followed)
    last = followed.sizes["layer"] + 1
    check_count(0, last, layer=layer)
    if 0 < layer < last:
        return followed[[n for n in followed if "layer" in followed[n].dims]].sel(layer=layer)
    prefix = "decoder_" if layer else "encoder_"
    part = followed[[name for name in map(str, followed) if name.startswith(prefix)]]
    names = {n: n.removeprefix(prefix) for n in map(str, part.variables) if n.startswith(prefix)}
    return part.rename(names | {_PARTS[prefix]: "edge"})


def _round(record: dict[tuple[int, str], list[np.ndarray]], layer: int) -> Variables:
    """Return one round of messages into the first receiver."""
    message, update = record[layer, "message"], record[layer, "update"]
    embedded = record.get((layer, "embed edges")) or record[1, "embed edges"]
    edge, sender, _ = np.split(message[0], 3, axis=1)
    receiver, total = np.split(update[0][0], 2)
    return {
        "features": (("edge", "feature"), embedded[0]),
        "edge_state": (("edge", "channel"), edge),
        "sender": (("edge", "channel"), sender),
        "receiver": (("channel",), receiver),
        **_mlp("message", message, ("edge",)),
        "message_sum": (("channel",), total),
        **_mlp("receiver_update", update),
        "updated": (("channel",), receiver + update[-1][0]),
    }


def _mlp(name: str, results: list[np.ndarray], rows: tuple[str, ...] = ()) -> Variables:
    """Name a block's results, for all of its rows if they have an axis, and else for the first."""
    *_, before_norm, result = results
    return {
        **_hidden(name, results[1:-2], rows),
        f"{name}_before_norm": ((*rows, "channel"), before_norm if rows else before_norm[0]),
        name: ((*rows, "channel"), result if rows else result[0]),
    }


def _hidden(name: str, results: list[np.ndarray], rows: tuple[str, ...]) -> Variables:
    """Name the results of Linear and SiLU in turn, in each hidden layer."""
    stacked = np.stack(results, axis=1)[slice(None) if rows else 0]
    dims = *rows, "hidden", "channel"
    return {
        f"{name}_linear": (dims, stacked[..., ::2, :]),
        f"{name}_silu": (dims, stacked[..., 1::2, :]),
    }


def _senders(edges: Edges, degrees: np.ndarray) -> Variables:
    latitude, longitude = degrees[:, edges.senders]
    return {"sender_latitude": (("edge",), latitude), "sender_longitude": (("edge",), longitude)}


def _of_a_part(prefix: str, variables: Variables) -> Variables:
    return {
        prefix + name: (tuple(_PARTS[prefix] if d == "edge" else d for d in dims), values)
        for name, (dims, values) in variables.items()
    }
