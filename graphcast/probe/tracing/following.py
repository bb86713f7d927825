"""Follow one place's numbers through a step, from its inputs to its forecast.

The forward pass gives the states around the place. The plain network then works through the few
edges into it, and the result of each of its operations is kept.
"""

from dataclasses import replace

import numpy as np
import torch
import xarray as xr
from torch import Tensor

from graphcast._util.errors import check_count, check_holds, check_type
from graphcast.graph import Edges, Place, Subgraph, to_degrees
from graphcast.model.labels import input_coordinates, output_coordinates
from graphcast.model.networks.worked import Variables, worked
from graphcast.model.rollout import filled
from graphcast.model.signals import Signal, Watcher, run_through
from graphcast.model.step import Step

FEATURES = ["length", "up", "east", "north"]
# The prefix of the encoder's and of the decoder's variables, and the axis of their edges.
_PARTS = {"encoder_": "link", "decoder_": "corner"}


@torch.no_grad()
def follow(step: Step, place: Place, watch: Watcher | None = None) -> xr.Dataset:
    """Take the step, and return the result of `Model.follow`."""
    around, channels = Subgraph.around(step.graph, *place), step.model.channels
    normalisation, own = step.stepper.normalisation, slice(point := around.points[0], point + 1)
    packed, states = step.stepper.around_the_network(step.state)[0], []

    def keep(signal: Signal) -> None:
        if signal.site == "mesh_nodes":
            states.append(signal.values[around.nodes].float().cpu())

    outputs = run_through(step.signals(watch), keep)[own]
    previous, current = (
        {name: values[own] for name, values in frame.items()}
        for frame in (step.state.previous, step.state.current)
    )
    here = replace(step.state, previous=previous, current=current)
    inputs, predicted = packed[around.points].cpu(), normalisation.unpack(outputs, current)

    network = worked(step.model.checkpoint, around)
    layers = network.work(inputs, step.noise(), states)

    def by_output(frame: dict[str, Tensor]) -> tuple[tuple[str], np.ndarray]:
        return ("output",), torch.cat([frame[n].flatten() for n in channels.outputs]).cpu().numpy()

    record, last = network.record, len(states)
    variables: Variables = {
        "inputs": (("input",), torch.cat([c[point] for c in packed.columns]).cpu().numpy()),
        "input_mean": (("input",), packed.mean.cpu().numpy().copy()),
        "input_stddev": (("input",), packed.stddev.cpu().numpy().copy()),
        "normalised_inputs": (("input",), inputs[0].numpy()),
        **record.mlp("point_state", 0, "embed points"),
        **record.mlp("point_update", 0, "update points"),
        **_of_a_part("encoder_", record.round(0)),
        **{
            name: (("layer", *dims), np.stack([layer[name][1] for layer in layers]))
            for name, (dims, _) in layers[0].items()
        },
        **_of_a_part("decoder_", record.round(last)),
        **record.output(last),
        **record.constants,
        "normalised_prediction": (("output",), outputs[0].cpu().numpy().copy()),
        "output_scale": by_output(normalisation.output_scale),
        "output_base": by_output(filled(current, channels) | normalisation.output_mean),
        "prediction": by_output(normalisation.masked(predicted, normalisation.gaps(here))),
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
    """Select one stage from the result of `Model.follow`.

    Args:
        followed: The result of `Model.follow`.
        layer: 0 for the encoder, then the processor's layers, and then the decoder.

    Returns:
        That stage's variables under the processor's names, with its edges on the axis `edge`.
    """
    wanted = "the result of `Model.follow`"
    check_type(xr.Dataset, wanted, followed=followed)
    check_holds(["decoder_message"], wanted, followed=followed)
    last = followed.sizes["layer"] + 1
    check_count(0, last, layer=layer)
    if 0 < layer < last:
        return followed[[n for n in followed if "layer" in followed[n].dims]].sel(layer=layer)
    prefix = "decoder_" if layer else "encoder_"
    part = followed[[name for name in map(str, followed) if name.startswith(prefix)]]
    names = {n: n.removeprefix(prefix) for n in map(str, part.variables) if n.startswith(prefix)}
    return part.rename(names | {_PARTS[prefix]: "edge"})


def _senders(edges: Edges, degrees: np.ndarray) -> Variables:
    latitude, longitude = degrees[:, edges.senders]
    return {"sender_latitude": (("edge",), latitude), "sender_longitude": (("edge",), longitude)}


def _of_a_part(prefix: str, variables: Variables) -> Variables:
    return {
        prefix + name: (tuple(_PARTS[prefix] if d == "edge" else d for d in dims), values)
        for name, (dims, values) in variables.items()
    }
