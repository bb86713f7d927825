"""The mesh's latent state through one step, and how much of it is due to the weather."""

from dataclasses import replace

import numpy as np
import xarray as xr
from torch import Tensor

from graphcast.graph import Grid, MultiMesh, to_degrees
from graphcast.model.forecaster import Forecaster
from graphcast.model.network import OnLayer
from graphcast.model.rollout import Frame, State
from graphcast.weather.sources import Sources
from graphcast.weather.times import STEP, Time


def trace(
    model: Forecaster,
    weather: Sources,
    init: Time | None = None,
    step: int = 1,
    on_layer: OnLayer | None = None,
) -> xr.Dataset:
    fitted, (time,) = model.plan(weather, init, step)
    stepper, state = model.start(fitted, time)
    for _ in range(step - 1):
        state = stepper.step(state, on_layer)
    size = model.architecture
    latitude, longitude = to_degrees(MultiMesh.refined(size.mesh_size).nodes)

    def latents(start: State) -> np.ndarray:
        layers = np.empty((size.gnn_msg_steps + 1, len(latitude), size.latent_size), np.float32)

        def record(layer: int, nodes: Tensor) -> None:
            layers[layer] = nodes.float().cpu().numpy()
            if on_layer:
                on_layer(layer, nodes)

        stepper.step(start, record)
        return layers

    nodes = latents(state)
    reference = latents(
        _without_weather(state, model.channels.task.weather_inputs, Grid.of(fitted))
    )
    raw = ("layer", "node", "channel")
    return xr.Dataset(
        {
            "mesh_nodes": (raw, nodes, {"long_name": "latent state"}),
            "reference_nodes": (raw, reference, {"long_name": "latent state for zonal-mean input"}),
            **_responses(nodes, reference),
        },
        {
            "layer": np.arange(len(nodes)),
            "node_latitude": ("node", latitude, {"units": "degrees_north"}),
            "node_longitude": ("node", longitude, {"units": "degrees_east"}),
            "time": time,
            "prediction_timedelta": step * STEP,
        },
        {"model": model.name},
    )


def _without_weather(state: State, names: tuple[str, ...], grid: Grid) -> State:
    """Terrain, clocks and sun stay as they are, so that they cancel in the difference."""

    def zonal_mean(frame: Frame) -> Frame:
        rows = {name: frame[name].unflatten(0, grid.shape).mean(1) for name in names}
        return frame | {name: row.repeat_interleave(grid.shape[1], 0) for name, row in rows.items()}

    return replace(state, previous=zonal_mean(state.previous), current=zonal_mean(state.current))


def _responses(nodes: np.ndarray, reference: np.ndarray) -> dict[str, tuple]:
    """Raw lengths leave a LayerNorm and hardly vary; departures from the reference show weather."""
    state, update, whole_update = np.empty((3, *nodes.shape[:2]), np.float32)
    for layer in range(len(nodes)):
        # The encoder's update is taken to be all that it put on the mesh.
        before, reference_before = (nodes[layer - 1], reference[layer - 1]) if layer else (0, 0)
        departure = nodes[layer] - reference[layer]
        state[layer] = np.linalg.norm(departure, axis=1)
        update[layer] = np.linalg.norm(departure - (before - reference_before), axis=1)
        whole_update[layer] = np.linalg.norm(nodes[layer] - before, axis=1)
    share = np.linalg.norm(update, axis=1) / np.linalg.norm(whole_update, axis=1)
    sizes = ("layer", "node")
    return {
        "response": (sizes, state, {"long_name": "length of the state less the reference's"}),
        "update_response": (
            sizes,
            update,
            {"long_name": "length of the update less the reference's"},
        ),
        "weather_share": ("layer", share, {"long_name": "RMS update response over RMS update"}),
    }
