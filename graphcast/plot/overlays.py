"""Draw contours and wind arrows over a map. The page takes its intervals and speeds from here."""

from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from graphcast.plot.canvas import INK, inches_across
from graphcast.plot.geography import MapExtent
from graphcast.plot.scales import ColourScale
from graphcast.plot.snapshots import Snapshot

SEAMLESS: dict[str, Any] = {"edgecolor": "face", "linewidth": 0.1}  # or a PDF shows hairlines
_ARROWS_PER_INCH = 4


def contour_interval(name: str, level: int | None) -> float | None:
    """Return forecasters' interval for a close map, in hPa or dam; None for any other field."""
    if name == "geopotential" and level:
        return 4 if level > 600 else 6 if level > 350 else 12
    return 4 if name == "mean_sea_level_pressure" else None


def full_wind(u: np.ndarray, v: np.ndarray) -> float:
    """Return the speed, in m/s, of an arrow that is as long as the gap between two."""
    return 5 * np.ceil(np.nanpercentile(np.hypot(u, v), 95) / 5 + 1e-6)


def fill_bands(
    contourf: Callable[..., Any],
    at: tuple[np.ndarray, np.ndarray],
    values: np.ndarray,
    scale: ColourScale,
    degrees: dict[str, Any],
) -> None:
    """Fill between contours with one of Matplotlib's two calls for that, in the scale's colours."""
    bounds = np.linspace(scale.low, scale.high, len(scale.palette) + 1)
    margin = (bounds[1] - bounds[0]) / 100  # a plateau exactly on the last bound is left empty
    inside = values.clip(scale.low + margin, scale.high - margin)
    filled = contourf(*at, inside, bounds, colors=scale.palette, **degrees)
    if not degrees:  # on a projection, the outline of the data would show
        filled.set(**SEAMLESS)


def draw_contours(ax: Axes, window: MapExtent, degrees: dict[str, Any], shown: Snapshot) -> str:
    """Draw labelled contours, and return a sentence on them."""
    x, y, values = window.points(shown.variable.for_display(shown.values))
    low, high = np.nanmin(values), np.nanmax(values)
    gap = contour_interval(shown.meaning.name, shown.level) if shown.meaning.is_typical else None
    if gap:
        gap *= 2 if window.east - window.west > 216 else 1
    else:
        gap = np.diff(MaxNLocator(10, steps=[1, 2, 5, 10]).tick_values(low, high))[0]
    if len(levels := gap * np.arange(np.ceil(low / gap), high / gap)) and min(values.shape) > 1:
        lines = ax.contour(x, y, values, levels, colors=INK, linewidths=0.6, zorder=1.6, **degrees)
        ax.clabel(lines, levels[np.rint(levels / gap) % 2 == 0], fmt="%g", fontsize="x-small")
    unit = shown.variable.quantity.shown.name
    return f"Lines: {shown.label[0].lower()}{shown.label[1:]}, every {gap:g} {unit}"


def draw_wind(
    ax: Axes, window: MapExtent, degrees: dict[str, Any], u: xr.DataArray, v: xr.DataArray
) -> float:
    """Draw arrows at some of the grid points in view, and return `full_wind`."""
    (x, y, east), (*_, north) = window.points(u), window.points(v)
    gap = (window.east - window.west) / (_ARROWS_PER_INCH * inches_across(ax))

    def thinned(centres: np.ndarray, size: float) -> slice:
        stride = max(1, round(size * len(centres) / (np.ptp(centres) or size)))
        return slice(stride // 2, None, stride)

    rows, columns, full = thinned(y, gap / window.aspect), thinned(x, gap), full_wind(east, north)
    arrows = x[columns], y[rows], east[rows, columns], north[rows, columns]
    look: dict[str, Any] = {"scale": full * len(x[columns]), "scale_units": "width", "zorder": 1.7}
    ax.quiver(*arrows, color=INK, units="inches", width=0.009, pivot="middle", **look, **degrees)
    return full
