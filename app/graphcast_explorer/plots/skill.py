"""Scores as curves, with their intervals, alike on every tab."""

import holoviews as hv
import numpy as np
import xarray as xr

from graphcast.verify import ShownScore, region_title
from graphcast.weather import DAY, STEP
from graphcast_explorer.analysis.scoring import Question, Verdict
from graphcast_explorer.plots.charts import LEGEND_ABOVE, Chart, lead_axis
from graphcast_explorer.style import ACCENT, INK, MUTED, PERSISTENCE, PICK, RULE

LINES: dict[str, dict] = {
    "forecast": {"color": ACCENT, "line_width": 3},
    "baseline": {"color": INK, "line_width": 2},
    "persistence": {"color": PERSISTENCE, "line_width": 2},
    "climatology": {"color": MUTED, "line_width": 2, "line_dash": "dashed"},
    "truth": {"color": INK, "line_width": 2},
    "mean": {"color": ACCENT, "line_width": 2, "line_dash": "dashed"},
    "rival": {"color": PERSISTENCE, "line_width": 3},
    "error": {"color": PICK, "line_width": 2},
}
_TITLES = {
    "rmse": "root-mean-square error",
    "bias": "bias",
    "acc": "anomaly correlation",
    "rmse_skill": "skill score",
}


def curve(
    x: np.ndarray, estimates: xr.DataArray, kind: str, label: str, column: str, dots: bool = False
) -> list[hv.Element]:
    """Return a line in its band, which is empty where there is no interval."""
    value, low, high = estimates.transpose("estimate", ...).values
    colour, known = LINES[kind]["color"], np.isfinite(low + high)
    band = hv.Area((x[known], low[known], high[known]), "x", [f"{column}_low", f"{column}_high"])
    line = hv.Curve((x, value), "x", column, label=label).opts(**LINES[kind])
    points = [hv.Scatter((x, value), "x", column).opts(color=colour, size=8)] if dots else []
    return [line, *points, band.opts(color=colour, alpha=0.18, line_alpha=0, show_legend=False)]


def plot_by_lead(chart: Chart, question: Question, verdict: Verdict, metric: str) -> None:
    shown = ShownScore.of(verdict.scores.sel(region=question.region), metric, question.unit)
    days, last = shown.days, question.subject.steps * STEP / DAY
    contenders = shown.values.contender.values
    layers = []
    for contender in [question.baseline.contender] if metric == "rmse_skill" else contenders:
        values = shown.values.sel(contender=contender)
        label = question.baseline.label if contender == "baseline" else contender.title()
        lone = len(days) == 1 or bool(values.sel(estimate="value").isnull().any())
        kind = "forecast" if metric == "rmse_skill" else contender
        layers += curve(days, values, kind, label, metric, lone)
    if shown.is_signed:
        layers.append(hv.HLine(0).opts(color=MUTED, line_width=1))
    note = ""
    if days[-1] < last:
        layers.append(hv.VSpan(days[-1], last).opts(color=RULE, alpha=0.5, line_width=0))
        is_another_forecast = question.baseline.contender == "baseline"
        note = "; grey: no truth or baseline" if is_another_forecast else "; grey: no truth"
    against = f" against {question.baseline.name}" if metric == "rmse_skill" else ""
    chart.draw(
        layers,
        title=f"{region_title(question.region)}: {_TITLES[metric]}{against}",
        ylabel=shown.label,
        ylim=(shown.bottom, None),
        show_legend=metric != "rmse_skill",
        **lead_axis(1.02 * last, note),
        **LEGEND_ABOVE,
    )
