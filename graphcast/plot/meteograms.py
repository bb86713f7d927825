"""Draw a forecast for one place."""

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from graphcast._util.errors import InputError
from graphcast._util.formatting import write_place, write_time
from graphcast.graph.sphere import Place
from graphcast.place.table import DIRECTION, EVERYDAY, SPEED, at
from graphcast.plot import canvas
from graphcast.plot.choices import forecast_from, pick
from graphcast.weather.axes import MEMBER
from graphcast.weather.derived import why_not
from graphcast.weather.periods import SIX_HOURLY
from graphcast.weather.sources import Sources
from graphcast.weather.times import STEP, Time
from graphcast.weather.variables import presented

_COLOURS = canvas.RED, canvas.BLUE, "#2b9a66", canvas.INK
_MOST_ARROWS = 40


def meteogram(
    forecast: Sources,
    place: str | Place,
    *,
    init: Time | None = None,
    ax: canvas.Panels | None = None,
) -> Figure:
    """Draw the temperature, rain, wind and pressure at the grid point nearest to a place.

    An ensemble is drawn as its median, and a band from its 10th to its 90th percentile.

    Args:
        forecast: Anything that `open_forecast` takes.
        place: A city, such as "Seattle" or "Portland, Maine", or (latitude, longitude) in degrees.
        init: The initial time in UTC, if there are several.
        ax: Four Axes, or one to divide into four. The default is a new figure.

    Returns:
        The figure.
    """
    opened = forecast_from(forecast, init)
    opened = opened.isel(time=[pick(opened.time, init, "init")])
    if not (names := [name for name in EVERYDAY if not why_not(opened, name)]):
        raise InputError(f"A meteogram needs one of {', '.join(EVERYDAY)}. The forecast has none.")
    table, start = at(opened, place, variables=names), opened.time.values[0]
    times = table.index.values

    column = canvas.panels(ax, (8, 7), rows=len(EVERYDAY))
    for axes, name, colour in zip(column, EVERYDAY, _COLOURS, strict=True):
        variable = presented(name)
        if name not in names:
            axes.text(0.5, 0.5, "Not in this forecast", ha="center", transform=axes.transAxes)
            axes.set_yticks([])
        elif name == SIX_HOURLY:
            _rain(axes, times, _rows(table, name), colour)
        else:
            canvas.band(axes, times, _rows(table, name), colour)
        if name == SPEED and name in names:
            _arrows(axes, table)
        label = "\n".join(variable.label.rsplit(" ", 1))
        axes.set_ylabel(f"{label}\n({variable.quantity.shown.name})", fontsize="small")
        axes.ticklabel_format(axis="y", useOffset=False)
        _time_axis(axes, start, times[-1], labelled=axes is column[-1])
        canvas.as_chart(axes)
    title = _title(table, start, opened.sizes.get(MEMBER))
    canvas.describe(column[0], *title, y=column[0].get_ylabel())
    column[0].figure.align_ylabels(column)
    notes = table.attrs["notes"].splitlines()[1:]  # the title has the first
    if DIRECTION in table:
        whose = "members' mean " if MEMBER in opened.dims else ""
        notes.insert(0, f"Arrows fly with the {whose}wind, and north is up.")
    return canvas.finish(column[0], notes)


def _rows(table: pd.DataFrame, name: str) -> np.ndarray:
    """Return a field's values, or an ensemble's median and then its 10th and 90th percentiles."""
    rows = table.loc[:, table.columns.str.startswith(presented(name).label)].to_numpy().T
    return rows[[1, 0, 2]] if len(rows) > 1 else rows


def _rain(ax: Axes, times: np.ndarray, rows: np.ndarray, colour: str) -> None:
    """Draw each total over the six hours in which it fell."""
    middles = times - STEP / 2
    if len(rows) > 1:
        ax.bar(middles, rows[2] - rows[1], 0.22, rows[1], color=colour, alpha=0.2)
        ax.hlines(rows[0], middles - 0.44 * STEP, middles + 0.44 * STEP, color=colour)
    else:
        ax.bar(middles, rows[0], 0.22, color=colour)
    ax.set_ylim(0, 1.08 * np.nanmax(rows, initial=1))


def _arrows(ax: Axes, table: pd.DataFrame) -> None:
    """Draw arrows that fly with the wind, in a strip above the speeds."""
    ax.set_ylim(0, 1.3 * np.nanmax(_rows(table, SPEED), initial=1))
    if DIRECTION in table:
        some = table[DIRECTION].iloc[:: 1 + (len(table) - 1) // _MOST_ARROWS]
        x, origin = dates.date2num(some.index.values), np.radians(some.to_numpy())
        look: dict = {
            "units": "inches",
            "scale": 6,
            "width": 0.014,
            "pivot": "middle",
            "color": canvas.GREY,
        }
        flying, strip = (-np.sin(origin), -np.cos(origin)), ax.get_xaxis_transform()
        ax.quiver(x, np.full(len(x), 0.9), *flying, transform=strip, **look)


def _time_axis(ax: Axes, start: np.datetime64, end: np.datetime64, labelled: bool) -> None:
    ax.set_xlim(*dates.date2num([start, end + (end - start) / 50]))
    locator = dates.AutoDateLocator("UTC", minticks=3, maxticks=11)
    forms = ["%Y", "%d %b", "%d %b", "%H:%M", "%H:%M", "%S"]
    zeros = ["", "%d %b", "%d %b", "%d %b", "%H:%M", "%H:%M"]
    ax.xaxis.set_major_locator(locator)
    ax.xaxis.set_major_formatter(
        dates.ConciseDateFormatter(locator, "UTC", forms, zero_formats=zeros, show_offset=False)
    )
    ax.tick_params(labelsize="small", labelbottom=labelled)
    ax.set_xlabel("Valid time (UTC)" if labelled else "")


def _title(table: pd.DataFrame, start: np.datetime64, members: int | None) -> list[str]:
    about = table.attrs
    point = write_place(about["latitude"], about["longitude"], decimals=2)
    height = "unknown" if about["height_m"] is None else f"{round(about['height_m']):,} m"
    shown = f": median and 10–90% of {members} members" if members else ""
    return [
        about["place"],
        f"Nearest grid point {point}, terrain height {height}",
        f"Forecast from {write_time(start)}{shown}",
    ]
