"""Find where one mesh node looks, in each layer of a network that attends."""

from collections.abc import Iterable

import numpy as np
import torch
import xarray as xr
from torch import Tensor

from graphcast._util.errors import InputError
from graphcast.graph import Place, distance_km, to_degrees, to_xyz
from graphcast.model.step import Step
from graphcast.probe.tracing.anatomy import node_coordinates
from graphcast.weather.derived import WIND

_STEERING_HPA = 500


@torch.no_grad()
def attention(
    step: Step, place: Place, states: Iterable[np.ndarray | Tensor] | None = None
) -> xr.Dataset:
    """Return the result of `Model.attention`. The mesh's `states` from a trace spare the step."""
    graph, size = step.graph, step.model.architecture
    if not graph.hops:
        raise InputError(f"{size.title} passes messages, and has no attention. See `messages`.")
    node, xyz = graph.mesh.nearest_node(*place), graph.mesh.nodes
    attended = np.array([*dict.fromkeys([node, *graph.mesh.within(graph.hops, node)])])
    if states is None:
        states = (signal.values for signal in step.signals() if signal.site == "mesh_nodes")
    forward = step.stepper.forward_pass(step.state)
    near = np.array(
        [
            forward.attention_weights(number, torch.as_tensor(own[attended])).cpu().numpy()
            for number, own in zip(range(1, size.layers + 1), states, strict=False)
        ]
    )
    weight = np.zeros((*near.shape[:2], len(xyz)), np.float32)
    weight[..., attended] = near

    km = distance_km(xyz[attended], xyz[node])
    across = np.linalg.norm(np.cross(xyz[attended], xyz[node]), axis=1)
    wind, level = _wind_direction(step, xyz[node])
    upstream = -km * (xyz[attended] @ wind) / np.maximum(across, 1e-12)
    found = xr.Dataset(
        {
            "weight": (("layer", "head", "node"), weight),
            "distance_km": (("layer", "head"), near @ km),
            "upstream_km": (("layer", "head"), near @ upstream),
        },
        {
            "layer": 1 + np.arange(size.layers),
            "attended": ("node", np.isin(np.arange(len(xyz)), attended)),
            "receiver": node,
            **node_coordinates(graph.mesh),
            **step.coordinates,
        },
        {"model": step.model.name, "even_km": km.mean(), "wind_level": level},
    )
    return step.credited(found)


def _wind_direction(step: Step, point: np.ndarray) -> tuple[np.ndarray, int]:
    """Return the unit vector of the input's wind nearest to 500 hPa, or NaN, and its level."""
    task, grid = step.model.channels.task, step.graph.grid
    if not set(WIND) <= set(task.weather_inputs):
        return np.full(3, np.nan), 0
    column = int(abs(np.array(task.pressure_levels) - _STEERING_HPA).argmin())
    latitude, longitude = to_degrees(point)
    row = np.ravel_multi_index(grid.nearest_point(float(latitude), float(longitude)), grid.shape)
    u, v = (step.state.current[name][int(row), column].item() for name in WIND)
    east = to_xyz(0, longitude + 90)
    wind = u * east + v * np.cross(point, east)
    return wind / (np.hypot(u, v) or np.nan), task.pressure_levels[column]
