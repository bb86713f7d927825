"""An experiment's charts through time."""

from typing import Any

import holoviews as hv
import numpy as np
import xarray as xr

from graphcast._util import write_latitude, write_longitude
from graphcast.graph import Grid, Place
from graphcast.plot import ColourScale
from graphcast.weather import DAY, LEAD
from graphcast_explorer.analysis.outcomes import BAND, EffectSummary
from graphcast_explorer.plots.charts import LEGEND_ABOVE, Chart, lead_axis
from graphcast_explorer.plots.heatmap import Axis, Heatmap
from graphcast_explorer.style import ACCENT, INK, MUTED, PERSISTENCE


def plot_spread(chart: Chart, summary: EffectSummary, logarithmic: bool) -> None:
    assert summary.effect is not None
    ours, truth = summary.effect[0], summary.true_size
    layers = _line(ours, "difference", ACCENT, "" if truth is None else "Network")
    layers += [] if truth is None else _line(truth, "simulated", INK, "Simulator")
    sizes = np.concatenate([ours, [] if truth is None else truth])
    look: dict[str, Any] = {"ylim": (0, 1.1 * sizes.max() or 1)}
    if logarithmic and sizes.min() > 0:
        look = {"logy": True, "ylim": (sizes.min() / 2, 2 * sizes.max())}
    look |= {"ylabel": f"RMS ({summary.scale.units})"} | LEGEND_ABOVE
    chart.draw(layers, "Difference from the control", **_by_lead(ours), **look)


def plot_error_change(chart: Chart, summary: EffectSummary) -> None:
    assert summary.effect is not None
    change, units = summary.effect[1], summary.scale.units
    layers = [*_line(change, "error_change", PERSISTENCE), _zero(change)]
    chart.draw(layers, "Change in error (+ is worse)", ylabel=f"RMSE ({units})", **_by_lead(change))


def plot_correlation(chart: Chart, summary: EffectSummary) -> None:
    assert summary.effect is not None
    assert summary.correlation is not None
    values = summary.correlation
    look = {
        "ylabel": "Correlation",
        "ylim": (values.fillna(0).clip(max=0).min().item() - 0.05, 1.05),
    }
    layers = [*_line(values, "correlation", ACCENT), _zero(values)]
    chart.draw(layers, "Network against simulator", **_by_lead(summary.effect), **look)


def plot_by_longitude(table: Heatmap, summary: EffectSummary, grid: Grid, place: Place) -> None:
    """Draw the longitude-time diagram, with the place a quarter of the way across."""
    columns, leads = summary.by_longitude.shape
    first = grid.nearest_point(place[0], place[1] - 90)[1]
    east = (np.arange(0, 360, 120) - grid.longitude[first]) % 360 * columns / 360
    marks = tuple(sorted(zip(east.tolist(), map(write_longitude, range(0, 360, 120)), strict=True)))
    days = tuple(
        (n, f"{n / 4:g}") for n in range(0, leads, 1 if leads < 5 else 4 * (1 + leads // 24))
    )
    south, north = (write_latitude(np.clip(place[0] + d, -90, 90), 0) for d in (-BAND, BAND))
    table.draw(
        np.roll(summary.by_longitude, -first, axis=0),
        ColourScale.stretched(abs(summary.by_longitude).max(), summary.scale.units),
        f"Mean of {south}–{north} ({summary.scale.units})",
        Axis("", columns, names=marks),
        Axis("Lead (days)", leads, names=days),
    )


def _line(values: xr.DataArray, column: str, colour: str, label: str = "") -> list[hv.Element]:
    data = values[LEAD].values / DAY, values.values
    dots = hv.Scatter(data, "days", column).opts(color=colour, size=5 if values.size < 20 else 0)
    return [hv.Curve(data, "days", column, label=label).opts(color=colour, line_width=3), dots]


def _zero(like: xr.DataArray) -> hv.Curve:
    return hv.Curve((_by_lead(like)["xlim"], [0, 0])).opts(color=MUTED, line_width=1)


def _by_lead(like: xr.DataArray) -> dict[str, Any]:
    return lead_axis(1.04 * (like[LEAD].values[-1] / DAY))
