"""Draw what a forecast value depends on: its inputs, and the messages that carry them."""

import re
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from graphcast._util.errors import InputError, check_holds
from graphcast._util.formatting import write_place, write_time
from graphcast.graph import to_degrees
from graphcast.plot import canvas
from graphcast.plot.choices import pick
from graphcast.plot.geography import MapExtent
from graphcast.plot.graphs import draw_arrows
from graphcast.plot.maps import draw_field
from graphcast.plot.scales import FIRING, ColourScale
from graphcast.probe.gradients.sensitivity import per_stddev, strongest_input
from graphcast.probe.tracing.strongest import contributing
from graphcast.verify.regions import Region, box_of
from graphcast.weather.times import HOUR, Time, parse_time
from graphcast.weather.variables import Unit, describe, field_name


def sensitivity(
    gradient: xr.Dataset,
    variable: str | None = None,
    *,
    level: int | None = None,
    time: Time | None = None,
    region: Region | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Map how much the target changes per standard deviation of one input at each grid point.

    Args:
        gradient: The result of `Model.sensitivity`.
        variable: The input's long or short name. The default is the one with most influence.
        level: Its pressure level in hPa. The default is the one with most influence.
        time: The input frame's time. The default is the initial time.
        region: A region's name, or a box (south, north, west, east) in degrees. The default is the
            target's surroundings.
        ax: The Axes to draw in, which may be cartopy's. The default is a new figure's.

    Returns:
        The figure.
    """
    name, level = strongest_input(gradient, variable, level)
    target, unit = _target_of(gradient, "gradient", "sensitivity")
    field = per_stddev(gradient, name) / unit.scale
    scale = ColourScale.stretched(float(abs(field).max()), f"{unit.name} per σ")
    frame = -1 if time is None else pick(gradient.time, time, "time")
    field = (field.sel(level=level) if level else field).isel(time=frame)
    hours = (parse_time(gradient.target_time) - gradient.time.values[-1]) / HOUR
    window = (
        _surroundings(gradient, 2500 + 60 * hours)
        if region is None
        else MapExtent.of_region(region)
    )
    ax, degrees = draw_field(field, lambda _: scale, [field_name(name, level)], window, ax, "cells")
    when = write_time(field.time.values)
    canvas.caption(ax, f"How that input, at {when}, moves the {hours:g} h {target}")
    _mark_the_target(ax, window, degrees, gradient)
    return canvas.finish(ax, canvas.notes_of(gradient))


def attribution(
    found: xr.Dataset,
    layer: int | None = None,
    *,
    step: int | None = None,
    count: int = 60,
    region: Region | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw each layer's and mesh level's share of a value, or map one layer's messages behind it.

    Args:
        found: The result of `Model.attribute`.
        layer: The layer whose largest contributions to map: 0 for the encoder, then the processor's
            layers, and then the decoder. By default, the shares of all are drawn as a table.
        step: The step of the forecast, counting from 1. The default is the last.
        count: The most messages to map. None under a twentieth of the largest is drawn.
        region: A region's name, or a box (south, north, west, east) in degrees. The default holds
            the messages.
        ax: The Axes to draw in, which for a map may be cartopy's. The default is a new figure's.

    Returns:
        The figure.
    """
    check_holds(["encoder", "share_by_layer"], "the result of `Model.attribute`", found=found)
    target, unit = _target_of(found, "found", "attribute")
    step = found.step.values[-1 if step is None else pick(found.step, step, "step")]
    behind = f"Behind the {6 * found.step.values[-1]} h {target}."
    if layer is None:
        title = f"{'Messages' if 'share' in found else 'Attention'} of step {step}"
        return _draw_shares(percent_shares(found, step), title, behind, found, ax)
    arrows, last = contributing(found, layer, count, step), found.sizes["layer"] + 1
    ends = to_degrees(np.vstack([arrows.starts, arrows.ends]))
    window = MapExtent.around(*ends, margin=4) if len(arrows.values) else _surroundings(found, 2500)
    window = window if region is None else MapExtent.of_region(region)
    (ax,) = canvas.panels(ax, window.figure_size)
    degrees = draw_arrows(ax, window, arrows, np.where(arrows.values > 0, canvas.RED, canvas.BLUE))
    _mark_the_target(ax, window, degrees, found)
    part = {0: "Encoder", last: "Decoder"}.get(layer, f"Layer {layer}")
    reading = "None of this layer's can reach it."
    if len(arrows.values):
        largest = f"{abs(arrows.values).max() / unit.scale:.2g} {unit.name}"
        reading = f"Red raises it and blue lowers it, the widest by {largest}."
    canvas.describe(ax, f"{part}: messages of step {step}")
    canvas.caption(ax, f"{behind} {reading}")
    return canvas.finish(ax, canvas.notes_of(found))


def percent_shares(found: xr.Dataset, step: int) -> np.ndarray:
    """Return the percentage of one step's contributions, as (layer, mesh level)."""
    if "share" in found:
        shares = found.share.sel(step=step).transpose("layer", "edge_level").values
    else:  # a single mesh
        shares = abs(found.attention.sel(step=step)).sum("node").values[:, None]
    return 100 * shares / (shares.sum() or 1)


def _draw_shares(
    percent: np.ndarray, title: str, note: str, found: xr.Dataset, ax: Axes | None
) -> Figure:
    scale, (layers, levels) = ColourScale.spanning(0, percent.max(), FIRING, "%"), percent.shape
    (ax,) = canvas.panels(ax, (5.5, 3))
    edges = np.arange(layers + 1) + 0.5, np.arange(levels + 1) - 0.5
    ax.pcolormesh(*edges, percent.T, edgecolor="white", linewidth=0.3, **canvas.colours_of(scale))
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_locator(MaxNLocator(8, integer=True))
    canvas.describe(ax, title, x="Layer", y="Level (0 is longest)")
    ax.yaxis.set_visible("share" in found)
    canvas.caption(ax, note, below=34)
    canvas.colour_bar(ax, scale, percent, "Share (%)")
    return canvas.finish(ax, canvas.notes_of(found))


def _target_of(result: xr.Dataset, argument: str, call: str) -> tuple[str, Unit]:
    """Return the target in words, and its unit."""
    stated = re.fullmatch(r"(.*?)(\S+)(?: at (\d+) hPa)?", str(result.attrs.get("target", "")))
    if not stated:
        raise InputError(
            f"Expected `{argument}` to be the result of `Model.{call}`, with its attributes."
        )
    name = field_name(stated[2], stated[3] and int(stated[3]))  # type: ignore[arg-type]
    if "target_region" in result.attrs:
        where = f"over {result.target_region.replace('_', ' ')}"
    else:
        where = f"at {write_place(result.target_latitude, result.target_longitude, decimals=0)}"
    return f"{stated[1]}{name[0].lower()}{name[1:]} {where}", describe(stated[2]).quantity.shown


def _outline(result: xr.Dataset) -> tuple[np.ndarray, np.ndarray]:
    """Return the latitudes and longitudes of the target's point, or of a line around its region."""
    if "target_region" not in result.attrs:
        return np.array([result.target_latitude]), np.array([result.target_longitude])
    box = MapExtent.of_region(box_of(result.target_region))
    along = np.linspace(box.west, box.east, 30)
    return np.r_[[box.south] * 30, [box.north] * 30, box.south], np.r_[along, along[::-1], box.west]


def _surroundings(result: xr.Dataset, km: float) -> MapExtent:
    return MapExtent.around(*_outline(result), margin=min(90, km / 111))


def _mark_the_target(
    ax: Axes, window: MapExtent, degrees: dict[str, Any], result: xr.Dataset
) -> None:
    latitude, longitude = _outline(result)
    look: Any = {"marker": "o", "markersize": 9, "fillstyle": "none"} if len(latitude) == 1 else {}
    for x in window.turns(longitude):
        ax.plot(
            x,
            latitude,
            color=canvas.INK,
            linewidth=1,
            scalex=False,
            scaley=False,
            **look,
            **degrees,
        )
