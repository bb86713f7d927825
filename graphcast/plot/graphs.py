"""Draw the mesh, and a trace's nodes and messages."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Circle

from graphcast._util.errors import InputError, check_count, check_holds, check_type, within
from graphcast._util.formatting import write_time
from graphcast.graph import Graph, MultiMesh, Place, along_arcs, normalised, to_degrees, to_xyz
from graphcast.graph.sphere import check_place
from graphcast.plot import canvas
from graphcast.plot.coastlines import coastline_degrees
from graphcast.plot.geography import MapExtent
from graphcast.plot.overlays import fill_bands
from graphcast.plot.scales import BRIGHTNESS, ColourScale
from graphcast.probe.tracing.anatomy import A_TRACE
from graphcast.probe.tracing.strongest import Arrows, strongest
from graphcast.verify.regions import Region
from graphcast.weather.times import LEAD

# The page's hues for the mesh's levels, made dark enough for paper.
LEVEL_COLOURS = canvas.INK, "#c98a00", "#e0501a", "#0f9bb0", "#6a5ce0", "#2b9a66", "#c055ae"
_FINEST_SHOWN = 4


def mesh(
    graph: Graph | MultiMesh,
    levels: int | Sequence[int] | None = None,
    *,
    place: Place = (30, 340),
    ax: Axes | None = None,
) -> Figure:
    """Draw the multi-mesh on a globe, with each level in a colour of its own.

    Args:
        graph: The result of `Model.graph` or `probe.build_graph`, or its `mesh`.
        levels: One mesh level or several. The default is all up to 4, since finer ones are a blur.
        place: (latitude, longitude) in degrees, which the globe faces.
        ax: The Axes to draw in. The default is a new figure's.

    Returns:
        The figure.
    """
    check_type(Graph | MultiMesh, "the result of `Model.graph`", graph=graph)
    check_place(place)
    own = graph.mesh if isinstance(graph, Graph) else graph
    usual = range(min(own.refinements, _FINEST_SHOWN) + 1)
    usual = graph.levels if isinstance(graph, Graph) and graph.hops else usual
    chosen = sorted(set(within(usual if levels is None else levels, 0, own.refinements, "levels")))
    towards, right = to_xyz(*place), to_xyz(0, place[1] + 90)

    def seen(points: np.ndarray) -> np.ndarray:
        flat = points @ np.stack([right, np.cross(towards, right)], axis=1)
        return np.where((points @ towards)[..., None] >= 0, flat, np.nan)

    (ax,) = canvas.panels(ax, (3.5, 3.9))
    ax.add_patch(Circle((0, 0), 1, facecolor="#f3f5f9", edgecolor=canvas.GREY, linewidth=0.5))
    longitude, latitude = coastline_degrees().T
    ax.plot(*seen(to_xyz(latitude, longitude)).T, color=canvas.GREY, linewidth=0.5, zorder=1)
    for level in chosen[::-1]:
        edges = own.edges(level)
        starts, ends = own.nodes[edges[edges[:, 0] < edges[:, 1]].T]
        arcs = seen(along_arcs(starts, ends, np.linspace(0, 1, 2 + (32 >> level))))
        look: dict[str, Any] = {"color": LEVEL_COLOURS[level], "linewidth": 1.8 / 1.7**level}
        ax.add_collection(LineCollection(list(arcs[np.isfinite(arcs).any((1, 2))]), **look))
    ax.set(xlim=(-1.02, 1.02), ylim=(-1.02, 1.02), aspect=1)
    ax.set_axis_off()
    finest = 10 * 4 ** max(chosen, default=0) + 2
    whole = f"Multi-mesh: {finest:,}" + (f" of {len(own.nodes):,}" * (finest < len(own.nodes)))
    canvas.describe(
        ax, f"Level {chosen[0]}: {finest:,} nodes" if len(chosen) == 1 else f"{whole} nodes"
    )
    if len(chosen) > 1:
        _level_key(ax, chosen, loc="upper center", bbox_to_anchor=(0.5, 0))
    return canvas.finish(ax)


def nodes(
    trace: xr.Dataset | xr.DataArray,
    layer: int | None = None,
    *,
    quantity: Literal["state", "update"] = "state",
    channel: int | None = None,
    raw: bool = False,
    region: Region | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Map the response of the mesh's nodes after one layer, on the scale that all layers share.

    Args:
        trace: The result of `Model.trace`. Or it is any values on the axis `node` alone, such as a
            feature's, which are mapped as they are under their name.
        layer: 0 for the encoder, and then the processor's layers.
        quantity: "state", or "update" for what this layer adds.
        channel: One channel of the state to map, in place of the length of all.
        raw: Whether to map the values themselves, and not their departure from the reference.
        region: A region's name, or a box (south, north, west, east) in degrees.
        ax: The Axes to draw in, which may be cartopy's. The default is a new figure's.

    Returns:
        The figure.
    """
    check_holds(["node_latitude", "node_longitude"], A_TRACE, trace=trace)
    if isinstance(trace, xr.DataArray):
        (title, values, scale), about = _as_they_are(trace.squeeze()), []
    else:
        title, values, scale = _of_a_layer(trace, layer, quantity, channel, raw)
        about = _about(trace, raw)
    window = MapExtent() if region is None else MapExtent.of_region(region)
    (ax,) = canvas.panels(ax, window.figure_size)
    degrees = window.draw(ax, canvas.INK if scale.low < 0 else "white")
    x, y, own = _around_the_map(trace, values, window)
    fill_bands(ax.tricontourf, (x, y), own, scale, degrees)
    canvas.describe(ax, title)
    canvas.caption(ax, *about)
    canvas.colour_bar(ax, scale, values, scale.units)
    return canvas.finish(ax, canvas.notes_of(trace))


def _as_they_are(field: xr.DataArray) -> tuple[str, np.ndarray, ColourScale]:
    if field.dims != ("node",) or not np.isfinite(values := field.values.astype(float)).all():
        raise InputError(f"Expected one number for each node, got the axes {field.dims}, or NaN.")
    units = str(field.attrs.get("units", ""))
    scale = ColourScale.spanning(values.min(), values.max(), BRIGHTNESS, units)
    is_signed = values.min() < 0 < values.max()
    return (
        str(field.name or ""),
        values,
        ColourScale.about_zero(values, units) if is_signed else scale,
    )


def _of_a_layer(
    trace: xr.Dataset, layer: int | None, quantity: str, channel: int | None, raw: bool
) -> tuple[str, np.ndarray, ColourScale]:
    check_holds(["mesh_nodes", "response"], A_TRACE, trace=trace)
    if quantity not in ("state", "update") or (quantity == "update" and channel is not None):
        raise InputError('Expected the quantity "state", or "update" without a channel.')
    check_count(int(quantity == "update"), trace.sizes["layer"] - 1, layer=layer)
    if channel is not None:
        check_count(0, trace.sizes["channel"] - 1, channel=channel)
    name, values, scale = node_field(trace, quantity, channel, raw)
    return f"{name} after {f'layer {layer}' if layer else 'the encoder'}", values[layer], scale


def messages(
    trace: xr.Dataset,
    layer: int,
    *,
    count: int = 300,
    mesh_level: int | None = None,
    raw: bool = False,
    region: Region | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Map the strongest messages of one layer as arrows, whose width grows with their response.

    Args:
        trace: The result of `Model.trace`.
        layer: One of the processor's layers, counting from 1.
        count: How many messages to draw, of those that arrive in the region.
        mesh_level: The one mesh level to choose them from. The default is all.
        raw: Whether to go by a message's own length, and not by its distance from the reference's.
        region: A region's name, or a box (south, north, west, east) in degrees.
        ax: The Axes to draw in, which may be cartopy's. The default is a new figure's.

    Returns:
        The figure.
    """
    arrows = strongest(trace, layer, count, mesh_level, raw, region)
    assert arrows.levels is not None
    window = MapExtent() if region is None else MapExtent.of_region(region)
    (ax,) = canvas.panels(ax, window.figure_size)
    draw_arrows(ax, window, arrows, np.array(LEVEL_COLOURS)[arrows.levels])
    canvas.describe(ax, f"Layer {layer}: {len(arrows.values):,} strongest messages")
    canvas.caption(ax, *_about(trace, raw))
    _level_key(ax, np.unique(arrows.levels).tolist(), loc="lower left", frameon=True, borderpad=0.2)
    return canvas.finish(ax, canvas.notes_of(trace))


def node_field(
    trace: xr.Dataset, quantity: str, channel: int | None, raw: bool
) -> tuple[str, np.ndarray, ColourScale]:
    """Return the name, the (layer, node) values and the colours of a "state" or an "update"."""
    if channel is not None:
        one = trace.isel(channel=channel)
        values = one.mesh_nodes.values - (0 if raw else one.reference_nodes.values)
        scale = ColourScale.about_zero(values, "raw" if raw else "departure")
        return f"Channel {channel}", values, scale
    is_an_update, units = quantity == "update", "length" if raw else "response"
    values = (trace.update_response if is_an_update else trace.response).values
    if raw:
        states = trace.mesh_nodes.values
        earlier = [0, *states[:-1]] if is_an_update else len(states) * [0]
        values = np.stack(
            [np.linalg.norm(a - b, axis=1) for a, b in zip(states, earlier, strict=True)]
        )
    low, high = np.percentile(values[int(is_an_update) :], [0.5, 99.5])
    scale = ColourScale.spanning(low if raw else 0, high, BRIGHTNESS, units)
    return f"{quantity.title()} {units}", values, scale


def draw_arrows(ax: Axes, window: MapExtent, arrows: Arrows, colours: np.ndarray) -> dict[str, Any]:
    """Draw the window, and arrows along great circles. Return the options that place degrees."""
    degrees = window.draw(ax, "#9aa5b8")
    # Each stops short of its ends and keeps to its right, so that both directions show.
    arcs = along_arcs(arrows.starts, arrows.ends, np.linspace(0.1, 0.95, 18))
    arcs = normalised(arcs + 0.04 * np.cross(arrows.ends, arrows.starts)[:, None])
    north, east = to_degrees(arcs)
    inches = canvas.inches_across(ax)
    thickness = np.clip(inches * 45 / (window.east - window.west), 0.5, 1.6)
    lines, widths, shades = [], [], []
    for n in np.argsort(arrows.strengths):
        for x in window.turns(np.unwrap(east[n], period=360)):
            # As complex numbers on the page, in which the barbs are a turn away from the shaft.
            shaft = x + 1j * window.aspect * north[n]
            heading = np.exp(1j * np.angle(shaft[-1] - shaft[-2]))
            barb = heading * min(0.3 * abs(shaft[-1] - shaft[0]), (window.east - window.west) / 35)
            head = shaft[-1] - barb * np.array([np.exp(0.45j), 0, np.exp(-0.45j)])
            line = np.r_[shaft, head]
            lines.append(np.c_[line.real, line.imag / window.aspect])
            widths.append(thickness * (0.55 + 0.9 * arrows.strengths[n]))
            shades.append(colours[n])
    drawn = LineCollection(lines, colors=shades, linewidths=widths, capstyle="round", **degrees)
    ax.add_collection(drawn, autolim=False)
    return degrees


def _around_the_map(
    trace: xr.Dataset | xr.DataArray, values: np.ndarray, window: MapExtent
) -> np.ndarray:
    """Return longitudes, latitudes and values that reach past the map's edges and to the poles."""
    points = np.stack([trace.node_longitude.values, trace.node_latitude.values, values])
    poles = []
    for side in -90, 90:
        nearest = np.isclose(side * points[1], (side * points[1]).max())
        poles.append(
            np.stack(np.broadcast_arrays(np.arange(0, 360, 5), side, values[nearest].mean()))
        )
    points = np.hstack([points, *poles])
    copies = np.hstack([points + [[turn], [0], [0]] for turn in (-720, -360, 0, 360)])  # noqa: RUF005
    return copies[:, (window.west - 70 < copies[0]) & (copies[0] < window.east + 70)]


def _level_key(ax: Axes, levels: list[int], **place: Any) -> None:
    lines = [
        Line2D([], [], color=LEVEL_COLOURS[n], label=f"Level {n}" if n == levels[0] else str(n))
        for n in levels
    ]
    spacing = {"handlelength": 0.8, "handletextpad": 0.3, "columnspacing": 0.7}
    canvas.legend(ax, handles=lines, ncols=len(lines), **spacing, **place)


def _about(trace: xr.Dataset, raw: bool) -> list[str]:
    said = [f"The step to {write_time(trace.time.values + trace[LEAD].values)}"]
    return said if raw else [*said, f"Reference: {trace.attrs.get('reference', 'not stated')}"]
