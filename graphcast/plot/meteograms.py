"""Draw a forecast for one place."""

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from graphcast._util.errors import InputError
from graphcast._util.formatting import write_place, write_time
from graphcast.graph.sphere import Place
from graphcast.place.cities import Spot, find
from graphcast.place.series import Series, everyday, fields_at, series_of
from graphcast.place.table import GridPoint, notes_on
from graphcast.plot import canvas
from graphcast.plot.choices import forecast_from, pick
from graphcast.weather.derived import why_not
from graphcast.weather.grids import MEMBER
from graphcast.weather.opening import Sources
from graphcast.weather.times import LEAD, Time
from graphcast.weather.variables import presented

_COLOURS = canvas.RED, canvas.BLUE, "#2b9a66", canvas.INK
_MOST_ARROWS = 40
_ARROW: dict = {"units": "inches", "scale": 6, "width": 0.014, "pivot": "middle"}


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
    usual, spot = everyday(opened), find(place)
    if all(why_not(opened, name) for name in usual):
        raise InputError(f"A meteogram needs one of {', '.join(usual)}. The forecast has none.")
    fields, start = fields_at(opened, [spot]).isel(point=0), opened.time.values[0]
    series = {one.meaning.name: one for one in series_of(fields)}
    times = start + opened[LEAD].values

    column, notes = canvas.panels(ax, (8, 7), rows=len(usual)), notes_on(fields, spot)
    for axes, name, colour in zip(column, usual, _COLOURS, strict=True):
        one = series.get(name)
        if one is None:
            axes.text(0.5, 0.5, "Not in this forecast", ha="center", transform=axes.transAxes)
            axes.set_yticks([])
        else:
            _draw(axes, times, dates.date2num(start), one, colour)
        if one and one.directions is not None:
            whose = "members' mean " if MEMBER in opened.dims else ""
            notes.insert(0, f"Arrows fly with the {whose}wind, and north is up.")
        variable = one.variable if one else presented(name)
        label = "\n".join(variable.label.rsplit(" ", 1))
        axes.set_ylabel(f"{label}\n({variable.quantity.shown.name})", fontsize="small")
        axes.ticklabel_format(axis="y", useOffset=False)
        _time_axis(axes, start, times[-1], labelled=axes is column[-1])
        canvas.as_chart(axes)
    title = _title(spot, GridPoint.of(fields, spot), start, opened.sizes.get(MEMBER))
    title += ["; ".join(one.meaning.label() for one in series.values() if one.meaning.qualifier)]
    canvas.describe(column[0], *title, y=column[0].get_ylabel())
    column[0].figure.align_ylabels(column)
    return canvas.finish(column[0], notes)


def _draw(ax: Axes, times: np.ndarray, start: float, series: Series, colour: str) -> None:
    """Draw a field, with arrows that fly with any wind. `start` is the initial time in days."""
    middle, low, high = series.band
    has_members = len(series.rows) > 1
    if series.bars is None:
        canvas.band(ax, times, series.band if has_members else series.rows, colour)
    else:
        left, right = start + np.array(series.bars)
        if has_members:
            ax.bar(left, high - low, right - left, low, align="edge", color=colour, alpha=0.2)
            ax.hlines(middle, left, right, color=colour)
        else:
            ax.bar(left, middle, right - left, align="edge", color=colour)
    # Not fixed limits, so that the axis still grows for whatever else is drawn in it.
    ax.update_datalim([(start, limit) for limit in series.limits])
    ax.margins(y=0)
    if series.directions is not None:
        days, directions = series.arrows(_MOST_ARROWS)
        x, origin = start + days, np.radians(directions)
        flying, strip = (-np.sin(origin), -np.cos(origin)), ax.get_xaxis_transform()
        ax.quiver(x, np.full(len(x), 0.9), *flying, transform=strip, color=canvas.GREY, **_ARROW)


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


def _title(spot: Spot, point: GridPoint, start: np.datetime64, members: int | None) -> list[str]:
    place = write_place(point.latitude, point.longitude, decimals=2)
    height = "unknown" if point.height_m is None else f"{round(point.height_m):,} m"
    shown = f": median and 10–90% of {members} members" if members else ""
    return [
        spot.label,
        f"Nearest grid point {place}, terrain height {height}",
        f"Forecast from {write_time(start)}{shown}",
    ]
