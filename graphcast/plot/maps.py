"""Map a field, or the difference between two."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Colormap
from matplotlib.figure import Figure

from graphcast._util.errors import InputError, is_number, one_or_several
from graphcast._util.formatting import write_time
from graphcast.plot import canvas
from graphcast.plot.choices import Lead
from graphcast.plot.geography import MapExtent
from graphcast.plot.overlays import SEAMLESS, draw_contours, draw_wind, fill_bands
from graphcast.plot.scales import MISSING, ColourScale, palette
from graphcast.plot.snapshots import Snapshot, snapshot
from graphcast.verify.evaluation import changed_run
from graphcast.verify.regions import Region
from graphcast.weather.derived import SURFACE_WIND, WIND, is_aloft, levels_of, shared_levels
from graphcast.weather.grids import CONTROL, MEMBER, RUN, describe_grid, on_grid_of
from graphcast.weather.layouts.names import name_in
from graphcast.weather.layouts.rain import with_rain_of
from graphcast.weather.meaning import Form
from graphcast.weather.opening import Sources, forecast_or_weather
from graphcast.weather.times import LEAD, Time

_MOST_SMOOTHED = 250_000  # more cells in view are too small to see, and slow to fill with bands


def map(
    data: Sources,
    variable: str,
    *,
    level: int | None = None,
    lead: Lead | None = None,
    time: Time | None = None,
    init: Time | None = None,
    member: int | None = None,
    region: Region | None = None,
    limits: tuple[float, float] | None = None,
    cmap: str | Colormap | None = None,
    contours: str | tuple[str, int] | None = None,
    wind: bool | int = False,
    ax: Axes | None = None,
) -> Figure:
    """Map one field of a forecast or of weather, in the page's units and colours.

    A level, lead or time may be left out where the data has only one.

    Args:
        data: Anything that `open_forecast` or `open_weather` takes.
        variable: A variable's long or short name, or a derived field.
        level: The pressure level in hPa.
        lead: A forecast's lead, such as "3D", "72h" or a timedelta.
        time: The valid time in UTC, for weather or in place of `lead`.
        init: A forecast's initial time in UTC.
        member: The number of an ensemble's member. The default is their mean.
        region: A region's name, or a box (south, north, west, east) in degrees. The default is all
            that the data covers.
        limits: The lowest and highest value that the colours must span, in the units shown. The
            default spans the values in view.
        cmap: A Matplotlib colour map, or its name.
        contours: A variable to draw as lines, such as "msl". One aloft is at the map's level,
            unless it comes with its own, as in ("z", 500). The colours are then smooth too.
        wind: Whether to draw arrows for the wind at the map's level, or else at 10 m. A pressure
            level in hPa gives that level's.
        ax: The Axes to draw in, which may be cartopy's. The default is a new figure's.

    Returns:
        The figure.
    """
    opened = forecast_or_weather(data, init)
    shown = snapshot(opened, variable, level, lead, time, init, member)
    if limits is not None and not (_are_numbers(limits, 2) and limits[0] < limits[1]):
        raise InputError(f"Expected limits as (lowest, highest), got {limits!r}.")
    entry = shown.variable

    def scale_of(values: np.ndarray) -> ColourScale:
        quantity = entry.quantity
        if limits is None or quantity.signed:
            scale = ColourScale.of_field(entry, values if limits is None else np.array(limits))
        else:
            scale = ColourScale.spanning(*limits, quantity.colours, quantity.shown.name, reach=0.88)
        return scale if cmap is None else replace(scale, palette=palette(cmap, len(scale.palette)))

    def overlay(name: str, own_level: int | None) -> Snapshot:
        at = own_level or (shown.level if is_aloft(opened, name_in(opened, name)) else None)
        return snapshot(opened, name, at, lead, time, init, member)

    if not (
        cmap is None or isinstance(cmap, Colormap) or (isinstance(cmap, str) and cmap in colormaps)
    ):
        raise InputError(f"Expected one of Matplotlib's colour maps for cmap, got {cmap!r}.")
    lines = contours and overlay(*_with_its_level(contours))
    wind_level = None if isinstance(wind, bool | np.bool_) else wind
    components = WIND if wind_level or shown.level else SURFACE_WIND
    arrows = [overlay(name, wind_level) for name in components if wind]

    field, title = entry.for_display(shown.values), [shown.heading, shown.when]
    window = _window(field, region)
    ax, degrees = draw_field(field, scale_of, title, window, ax, "bands" if lines else "pixels")
    said = [draw_contours(ax, window, degrees, lines)] if lines else []
    if arrows:
        full = draw_wind(ax, window, degrees, arrows[0].values, arrows[1].values)
        where = f"{arrows[0].level} hPa" if arrows[0].level else "10 m"
        said.append(f"Arrows: wind at {where}, full length at {full:g} m/s")
    if said:
        canvas.caption(ax, *said)
    return canvas.finish(ax, canvas.notes_of(opened))


def _with_its_level(contours: str | tuple[str, int]) -> tuple[str, int | None]:
    match contours:
        case str():
            return contours, None
        case (str(name), level):
            return name, level
    raise InputError(f'Expected contours such as "msl" or ("z", 500), got {contours!r}.')


def difference(
    data: Sources,
    other: Sources | None,
    variable: str,
    *,
    level: int | None = None,
    lead: Lead | None = None,
    time: Time | None = None,
    init: Time | None = None,
    member: int | None = None,
    region: Region | None = None,
    limit: float | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Map a field of `data` less that of `other`, in colours that are centred on zero.

    Args:
        data: Anything that `open_forecast` or `open_weather` takes.
        other: The truth or another forecast, which is read at the same valid time. Weather of one
            time may also be taken from weather of another. With None, `data` is an experiment,
            whose control is subtracted, or it holds differences already.
        variable: A variable's long or short name, or a derived field.
        level: The pressure level in hPa.
        lead: The lead of `data`, such as "3D", "72h" or a timedelta.
        time: The valid time in UTC, for weather or in place of `lead`.
        init: The initial time of `data` in UTC.
        member: The number of a member of `data`. The default is an ensemble's mean.
        region: A region's name, or a box (south, north, west, east) in degrees.
        limit: The largest difference that the colours must span, in the units shown.
        ax: The Axes to draw in, which may be cartopy's. The default is a new figure's.

    Returns:
        The figure.
    """
    if limit is not None and not (_are_numbers([limit], 1) and limit > 0):
        raise InputError(f"Expected a limit above zero, got {limit!r}.")
    both = _operands(forecast_or_weather(data, init), other, variable)
    first = snapshot(both[0], variable, level, lead, time, init, member)
    if len(both) == 1:
        said = "" if first.meaning.form is Form.DIFFERENCE else ", difference"
        field, title = first.values, [first.heading + said, first.when]
    else:
        second = _counterpart(both[1], first, member if other is None else None)
        ours, theirs = first.meaning, second.meaning
        if ours.qualifier != theirs.qualifier and not (ours.is_typical and theirs.is_typical):
            raise InputError(f"Cannot subtract {second.label} from {first.label}.")
        smaller = min(first.values, second.values, key=lambda values: values.size)
        field = on_grid_of(smaller, first.values) - on_grid_of(smaller, second.values)
        title = _subtraction(first, second)
        if theirs.qualifier not in ("", ours.qualifier):
            title.append(f"What is subtracted is the {theirs.qualifier}")
    unit = first.meaning.variable.quantity.shown

    def scale_of(values: np.ndarray) -> ColourScale:
        return ColourScale.about_zero(values if limit is None else np.array(limit), unit.name)

    ax, _ = draw_field(field / unit.scale, scale_of, title, _window(field, region), ax)
    return canvas.finish(ax, canvas.notes_of(*both))


def _operands(data: xr.Dataset, other: Sources | None, variable: str) -> list[xr.Dataset]:
    if other is None:
        if RUN not in data.dims:
            return [data]
        return [data.sel({RUN: [run]}) for run in (changed_run(data), CONTROL)]
    name = name_in(data, variable)
    both = [data, with_rain_of([name], forecast_or_weather(other))]
    if all(levels_of(one, name) for one in both):  # columns of unlike depth would differ anyway
        return [one.sel(level=shared_levels(name, *both)) for one in both]
    return both


def _counterpart(other: xr.Dataset, first: Snapshot, member: int | None) -> Snapshot:
    """Return the same field of `other`, at the same valid time and if possible the same lead."""
    time, init = first.valid, None
    if first.lead is None and LEAD not in other.dims and other.sizes.get("time") == 1:
        time = None
    elif LEAD in other.dims and other.sizes["time"] > 1:
        if first.valid is None or first.lead is None:
            raise InputError("The other data has several forecasts. Choose with .sel(time=…).")
        init = first.valid - first.lead
    member = member if MEMBER in other.dims else None
    try:
        return snapshot(other, first.meaning.name, first.level, None, time, init, member)
    except InputError as error:
        raise InputError(f"Cannot subtract the other data. {error}") from None


def _subtraction(first: Snapshot, second: Snapshot) -> list[str]:
    """Return the lines of a title that says what is taken from what."""
    if first.valid != second.valid:
        return [first.heading, f"{first.when} − {second.when}"]
    if first.lead == second.lead and first.which and second.which not in ("", first.which):
        return [f"{first.label}, {first.which} − {second.which}", first.when]
    ours, theirs = (s.what + (f" ({s.which})" if s.which else "") for s in (first, second))
    valid = "" if first.valid is None else f"valid {write_time(first.valid)}"
    return [first.label, f"{ours} − {'the other' if theirs == ours else theirs}", valid]


def _window(field: xr.DataArray, region: Region | None) -> MapExtent:
    window = MapExtent.of_grid(field) if region is None else MapExtent.of_region(region)
    if not next(window.cells(field), None):
        raise InputError(f"The region {region} is outside the data's {describe_grid(field)}.")
    return window


def draw_field(
    field: xr.DataArray,
    scale_of: Callable[[np.ndarray], ColourScale],
    title: Sequence[str],
    window: MapExtent,
    ax: Axes | None,
    fill: Literal["pixels", "cells", "bands"] = "pixels",
) -> tuple[Axes, dict[str, Any]]:
    """Draw the field, title and colour bar. Return the axes, and the options that place degrees.

    "cells" and smooth "bands" stay vectors in a PDF.
    """
    parts = list(window.cells(field))
    seen = np.concatenate([values[np.isfinite(values)] for *_, values in parts])
    if not seen.size:
        raise InputError(f"{title[0]} has only missing values here.")
    scale = scale_of(seen)
    (ax,) = canvas.panels(ax, window.figure_size)
    degrees = window.draw(ax)
    ax.set_facecolor(MISSING)
    if fill == "bands" and seen.size > _MOST_SMOOTHED:
        fill = "pixels"
    if fill == "bands":
        x, y, values = window.points(field)
        fill_bands(ax.contourf, (x, y), values, scale, degrees)
    for part in parts if fill != "bands" else ():
        look: Any = {"rasterized": True} if fill == "pixels" else SEAMLESS
        ax.pcolormesh(*part, **look, **canvas.colours_of(scale), **degrees)
    canvas.describe(ax, *title)
    canvas.colour_bar(ax, scale, seen, scale.units)
    return ax, degrees


def _are_numbers(values: object, count: int) -> bool:
    listed = one_or_several(values, "the limits of the colours")
    return len(listed) == count and all(is_number(value) for value in listed)
