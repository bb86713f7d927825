"""Map the tracks of cyclones."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke

from graphcast._util.errors import InputError
from graphcast._util.formatting import write_time
from graphcast.plot import canvas
from graphcast.plot.geography import MapExtent
from graphcast.verify.events.best_tracks import storms_between
from graphcast.verify.regions import Region
from graphcast.weather.grids import MEMBER, PLANE, RUN

Tracks: TypeAlias = xr.Dataset | pd.DataFrame
_MOST_DATES, _MOST_NAMES = 8, 12


def tracks(
    tracks: Tracks | Mapping[str, Tracks], *, region: Region | None = None, ax: Axes | None = None
) -> Figure:
    """Map cyclone tracks, with a ring at each start and a dot at each 00 UTC.

    Args:
        tracks: A result of `verify.track`, `storm_tracks` or `read_best_tracks`, or a dict of them
            by label. An ensemble's members are thin lines, and the first single track has dates.
        region: A region's name, or a box (south, north, west, east) in degrees. The default
            surrounds the tracks.
        ax: The Axes to draw in, which may be cartopy's. The default is a new figure's.

    Returns:
        The figure.
    """
    labelled = isinstance(tracks, Mapping) and not isinstance(tracks, xr.Dataset)
    given: dict[Any, Any] = dict(tracks) if labelled else {"": tracks}
    groups = [group for label, one in given.items() for group in _groups(str(label), one)]
    if not (every := [line for _, lines in groups for line in lines]):
        raise InputError("The tracks have no positions.")
    times, *points = (np.concatenate([line[key] for line in every]) for key in ("time", *PLANE))
    window = (
        MapExtent.around(points[0], points[1], 5) if region is None else MapExtent.of_region(region)
    )

    (ax,) = canvas.panels(ax, window.figure_size)
    degrees = window.draw(ax, canvas.GREY)
    dated = next((lines[0] for _, lines in groups if len(lines) == 1), every[0])
    colours = canvas.line_colours(label for label, _ in groups)
    for (label, lines), colour in zip(groups, colours, strict=True):
        thin = len(lines) > 1
        style: dict = {
            "color": colour,
            "alpha": 0.6 if thin else 1,
            "zorder": 2 if thin else 3,
        } | degrees
        for line in lines:
            y, days = line.latitude.values, line.indexes["time"]
            midnights = np.flatnonzero(days == days.normalize()).tolist()
            dots: dict = {"marker": "o", "markersize": 2 if thin else 4, "markevery": midnights}
            for x in window.turns(np.unwrap(line.longitude.values, period=360)):
                ax.plot(x, y, linewidth=0.8 if thin else 1.8, label=label, **dots, **style)
                ax.plot(x[0], y[0], "o", markersize=8, markerfacecolor="none", **style)
                label = ""
                for i in midnights[:: 1 + len(midnights) // _MOST_DATES] if line is dated else ():
                    _write_date(ax, x[i], y[i], days[i], degrees)
    title = f"Cyclone track{'s' if len(every) > 1 else ''}, with dots at 00 UTC"
    canvas.describe(ax, title, f"{write_time(times.min())} to {write_time(times.max())}")
    if 0 < len(ax.get_legend_handles_labels()[0]) <= _MOST_NAMES:
        canvas.legend(ax, frameon=True)
    return canvas.finish(ax, canvas.notes_of(*given.values()))


def _groups(label: str, given: object) -> Iterator[tuple[str, list[xr.Dataset]]]:
    """Yield each entry of the legend with its lines: a storm, a run, or all of the members."""
    needed = {"time", *PLANE}
    if isinstance(given, pd.DataFrame) and needed | {"storm", "name", "pressure"} <= set(given):
        for storm in storms_between(given, given.time.min(), given.time.max()):
            yield from _groups(_joined(label, storm.attrs["name"]), storm)
    elif not (isinstance(given, xr.Dataset) and set(PLANE) <= set(given) and "time" in given.dims):
        raise InputError("Expected the result of verify.track or verify.read_best_tracks.")
    elif axis := next((axis for axis in (RUN, "storm") if axis in given.dims), None):
        for name in given[axis].values:
            yield from _groups(_joined(label, str(name)), given.sel({axis: name}))
    else:
        count = given.sizes.get(MEMBER, 0)
        each = [given.isel({MEMBER: i}) for i in range(count)] or [given]
        lines = [line for one in each if (line := one.dropna("time", subset=PLANE)).sizes["time"]]
        members = f"{count} members" if len(lines) == count else f"{len(lines)} of {count} members"
        yield _joined(label, members if count else ""), lines


def _joined(*words: str) -> str:
    return ", ".join(filter(None, words))


def _write_date(ax: Axes, x: float, y: float, day: pd.Timestamp, degrees: dict[str, Any]) -> None:
    ax.annotate(
        f"{day.day} {day:%b}",
        (x, y),
        (6, -10),
        textcoords="offset points",
        fontsize="small",
        path_effects=[withStroke(linewidth=2.5, foreground="white")],
        annotation_clip=True,
        in_layout=False,
        xycoords=degrees.get("transform", "data"),
    )
