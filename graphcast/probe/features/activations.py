"""Collect the values at one site of the network, over many dates."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
import torch
import xarray as xr

from graphcast._util.errors import InputError
from graphcast._util.progress import with_progress
from graphcast.graph import Graph, Grid
from graphcast.model.changes import Numbers, layers_of
from graphcast.model.forecaster import Forecaster
from graphcast.model.hardware.memory import check_room
from graphcast.model.signals import Site, Watcher
from graphcast.model.step import Step
from graphcast.probe.tracing.anatomy import node_coordinates
from graphcast.weather.fitting import complete_times, with_frame_before
from graphcast.weather.opening import Sources
from graphcast.weather.origin import credited
from graphcast.weather.provenance import is_remote
from graphcast.weather.sources.store_format import FINISHED
from graphcast.weather.sources.transfer_size import fetching, inputs_of
from graphcast.weather.times import Time, format_time, parse_times


def layout(model: Forecaster, graph: Graph, site: Site, layers: Numbers | None) -> xr.Dataset:
    """Return activations with all their axes and attributes, and no date."""
    chosen = layers_of(site, layers, model.architecture)
    row, coordinates = _rows(graph, site)
    width = model.channels.output_width if site == "output" else model.architecture.latent_size
    shape = 0, len(chosen), len(next(iter(coordinates.values()))[1]), width
    about = model.attributes
    return xr.Dataset(
        {site: (("time", "layer", row, "channel"), np.empty(shape, np.float32), about)},
        {"time": np.array([], "datetime64[ns]"), "layer": chosen} | coordinates,
        about,
    )


@torch.no_grad()
def read_out(step: Step, like: xr.Dataset, watch: Watcher | None = None) -> np.ndarray:
    """Return the step's values on (layer, row, channel), and compute nothing after them."""
    (site,), layers = list(like), like.layer.values.tolist()
    values = torch.empty(like[site].shape[1:])
    for signal in step.signals(watch):
        if signal.site == site and signal.layer in layers:
            values[layers.index(signal.layer), signal.rows] = signal.values
            if signal.layer == layers[-1] and signal.rows.stop in (None, values.shape[1]):
                break
    return values.numpy()


def collect(
    model: Forecaster,
    weather: Sources,
    inits: Time | Iterable[Time] | None,
    site: Site,
    layers: Numbers | None,
    progress: bool | None,
    watch: Watcher | None = None,
) -> xr.Dataset:
    fitted, times = planned(model, weather, inits)
    like = layout(model, model.architecture.graph(Grid.of(fitted)), site, layers)
    shape = len(times), *like[site].shape[1:]
    advice = "Name fewer dates or layers, or a store with `out`."
    check_room("Keeping these activations", 4 * math.prod(shape), torch.device("cpu"), advice)
    values = np.empty(shape, np.float32)
    with fetching(inputs_of(fitted, times)):
        for position, time in enumerate(with_progress(times, progress, "Activations", "date")):
            values[position] = read_out(Step(model, *model.start(fitted, time)), like, watch)
    dated = like.drop_vars([site, "time"]).assign_coords(time=times)
    return credited(dated.assign({site: (like[site].dims, values, like[site].attrs)}), fitted)


def planned(
    model: Forecaster, weather: Sources, inits: Time | Iterable[Time] | None
) -> tuple[xr.Dataset, np.ndarray]:
    """Return the fitted weather and the initial times, which by default are all that it has."""
    fitted, times = model.plan(weather, inits, 1)
    if inits is None and is_remote(fitted):
        raise InputError("Name the initial times. All of a cloud store's would be terabytes.")
    return fitted, with_frame_before(complete_times(fitted)) if inits is None else times


def mesh_states(activations: xr.Dataset | xr.DataArray) -> xr.DataArray:
    """Return the mesh's states lazily, with the attributes that name their model."""
    if isinstance(activations, xr.Dataset) and "mesh_nodes" in activations:
        activations = activations.mesh_nodes.assign_attrs(activations.attrs)
    if not (isinstance(activations, xr.DataArray) and {"node", "channel"} <= {*activations.dims}):
        raise InputError("Expected the activations of mesh_nodes, from `Model.activations`.")
    if FINISHED in activations.coords and not activations[FINISHED].all():
        raise InputError("These activations are unfinished. Run the same call or command again.")
    return activations.transpose(..., "node", "channel")


def by_date(states: xr.DataArray) -> Iterator[np.ndarray]:
    """Yield one (node, channel) array at a time, whatever the leading axes are."""
    for position in np.ndindex(states.shape[:-2]):
        values = np.array(states.variable[position].values, np.float32)
        if not np.isfinite(values).all():
            raise InputError("Expected activations without NaN.")
        yield values


def held_out_of(times: np.ndarray, held_out: Time | Iterable[Time] | None) -> np.ndarray:
    """Return which of the times are held out: those named, or else the last third."""
    if held_out is None:
        is_held_out = np.argsort(np.argsort(times)) >= 2 * len(times) // 3
    else:
        named = parse_times(held_out)
        if absent := [time for time in named if time not in times]:
            raise InputError(f"The activations lack the held-out date {format_time(absent[0])}.")
        is_held_out = np.isin(times, named)
    if is_held_out.all() or not is_held_out.any():
        raise InputError("Expected at least one date to fit on, and another to hold out.")
    return is_held_out


def _rows(graph: Graph, site: Site) -> tuple[str, dict[str, tuple]]:
    """Return the name of the site's rows, and their coordinates."""
    if site in ("mesh_nodes", "attention"):
        return "node", node_coordinates(graph.mesh)
    if site in ("grid_nodes", "output"):
        latitude, longitude = graph.grid.points()
        return "point", {
            "point_latitude": ("point", latitude),
            "point_longitude": ("point", longitude),
        }
    kinds = {"encoder_messages": "grid_to_mesh", "decoder_messages": "mesh_to_grid"}
    edges = getattr(graph, kinds.get(site, "mesh_to_mesh"))
    ends = {"sender": ("edge", edges.senders), "receiver": ("edge", edges.receivers)}
    levels = {} if site in kinds else {"mesh_level": ("edge", graph.mesh.all_edges[2])}
    return "edge", ends | levels
