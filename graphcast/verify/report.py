"""Write an evaluation as one self-contained HTML file."""

import base64
import io
from collections.abc import Iterator
from html import escape
from typing import Any

import numpy as np
import xarray as xr
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from graphcast._util.errors import InputError
from graphcast.verify.evaluation import Evaluation
from graphcast.verify.tables import (
    METRIC_NAMES,
    REPORT_OPENING,
    about_region,
    headlines,
    one_field,
    scorecard,
    summary,
    verdict,
)
from graphcast.weather.axes import MEMBER
from graphcast.weather.times import HOUR, LEAD
from graphcast.weather.variables import field_name, presented

_COLOURS = {
    "forecast": "#1f5fd6",
    "baseline": "#17233b",
    "persistence": "#e0801a",
    "climatology": "#8893a7",
    "truth": "#17233b",
    "error": "#d6336c",
}
_LOOK: Any = {
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 11,
    "legend.frameon": False,
    "axes.formatter.use_mathtext": False,
}
_STYLE = """body{font:16px/1.5 system-ui,sans-serif;color:#17233b;max-width:1000px;margin:2em auto;
padding:0 1em}img{max-width:100%}table{border-collapse:collapse}p{color:#5b677d}
td{padding:4px 14px;border-bottom:1px solid #d9dee8}td+td{text-align:right}
tr:first-child{font-weight:600}"""


def report(
    evaluation: Evaluation,
    scores: xr.Dataset,
    title: str,
    against: str,
    baseline_name: str,
    region: str,
) -> str:
    """Return the report's HTML.

    `scores` are by region, and `baseline_name` is the label for the contender `against`.
    """
    rows = summary(scores, against, region)
    table = "".join(
        "<tr>" + "".join(f"<td>{escape(c)}</td>" for c in row) + "</tr>" for row in rows
    )
    about = (
        f"{about_region(scores, region)} The skill score is against {baseline_name}, and below "
        "zero is better. Bands and ± are 95% intervals, where the dates are enough for one."
    )
    parts = [
        f'{REPORT_OPENING}<meta charset="utf-8">',
        f"<title>{escape(title)}</title><style>{_STYLE}</style>",
        f"<h1>{escape(title)}</h1>",
        *(f"<p>{escape(text)}</p>" for text in (" ".join(evaluation.notes), about)),
        f"<table>{table}</table>",
    ]
    card = scorecard(scores, against, region)
    with rc_context(_LOOK):
        for heading, text, figure in _sections(evaluation, scores, card, baseline_name, region):
            parts += [
                f"<h2>{heading}</h2><p>{escape(text)}</p>",
                _image(figure, heading) if figure else "",
            ]
    return "\n".join(parts)


def _sections(
    evaluation: Evaluation, scores: xr.Dataset, card: xr.DataArray, baseline_name: str, region: str
) -> Iterator[tuple[str, str, Figure | None]]:
    no_acc = "Anomaly correlation needs --climatology." if "acc" not in scores.metric else ""
    yield "Skill by lead", no_acc, _by_lead(scores.sel(region=region), baseline_name)
    yield "Scorecard", verdict(card, baseline_name) + " Blue is better.", _scorecard(card)
    fields = headlines(scores)
    aloft = next((name for name, level in fields if level), None)
    surface = next((name for name, level in fields if not level), None)
    extras = {
        "Rank histogram": lambda: _ranks(evaluation, *fields[0], region),
        "Spectra": lambda: _spectra(evaluation, *fields[0]),
        "Latitude by pressure": lambda: aloft and _latitude(evaluation, aloft),
        "Error by terrain height": lambda: surface and _terrain(evaluation, surface, region),
    }
    for heading, draw in extras.items():
        try:
            if figure := draw():
                yield heading, "", figure
        except InputError as error:
            yield heading, str(error), None


def _by_lead(scores: xr.Dataset, baseline_name: str) -> Figure:
    fields = headlines(scores)
    metrics = [m for m in METRIC_NAMES if m in scores.metric]
    figure, panels = _panels(len(fields), len(metrics), 2.4)
    days = scores[LEAD].values / (24 * HOUR)
    for (name, level), row in zip(fields, panels, strict=True):
        unit = presented(name).quantity.shown
        for metric, axes in zip(metrics, row, strict=True):
            for contender in scores.contender.values:
                values = one_field(scores, name, level).sel(contender=contender, metric=metric)
                label = baseline_name if contender == "baseline" else contender
                _band(axes, days, values / (1 if metric == "acc" else unit.scale), contender, label)
            if metric == "spread":
                error = one_field(scores, name, level).sel(contender="forecast", metric="rmse")
                axes.plot(days, error[0] / unit.scale, "--", color=_COLOURS["error"], label="RMSE")
                axes.legend(handles=axes.lines[-1:])
            ylabel = "ACC" if metric == "acc" else f"{METRIC_NAMES[metric]} ({unit.name})"
            axes.set(xlabel="Lead (days)", ylabel=ylabel)
            axes.set_title(field_name(name, level), fontsize=11 if len(metrics) < 4 else 7)
    panels[0, 0].legend()
    return figure


def _scorecard(card: xr.DataArray) -> Figure:
    rows, days = card.sizes["field"], card[LEAD].values / (24 * HOUR)
    figure, ((axes,),) = _panels(1, 1, 1.2 + 0.17 * rows)
    skill = 100 * card.sel(estimate="value").values
    limit = min(100, np.nanmax(abs(skill), initial=1))
    image = axes.imshow(skill, cmap="RdBu_r", vmin=-limit, vmax=limit, aspect="auto")
    labels = map(field_name, card["name"].values, card.level.values.tolist())
    axes.set_yticks(range(rows), list(labels), fontsize=8)
    ticks = range(len(days))[:: len(days) // -10][::-1]
    axes.set_xticks(ticks, [f"{days[i]:g}" for i in ticks])
    axes.set(xlabel="Lead (days)")
    figure.colorbar(image, label="RMSE skill score (%)", shrink=min(1, 20 / rows))
    return figure


def _spectra(evaluation: Evaluation, name: str, level: int | None) -> Figure:
    unit = presented(name).quantity.shown
    power = one_field(evaluation.only([name], [level] if level else []).spectra(), name, level)
    figure, panels = _at_a_few_leads(power / unit.scale**2 / 1000, field_name(name, level))
    for axes, own in panels:
        for signal in own.signal.values:
            _band(axes, own.wavelength_km.values, own.sel(signal=signal), signal, signal)
        axes.set(
            xscale="log",
            yscale="log",
            xlabel="Wavelength at 30–60° (km)",
            ylabel=f"Power ({unit.name})² km",
        )
        axes.invert_xaxis()
        for axis in axes.xaxis, axes.yaxis:
            axis.set(major_formatter="{x:g}", minor_formatter="")
    panels[0][0].legend()
    return figure


def _ranks(evaluation: Evaluation, name: str, level: int | None, region: str) -> Figure | None:
    if MEMBER not in evaluation.aligned.forecast[name].dims:
        return None
    ranks = one_field(evaluation.only([name], [level] if level else []).ranks(region), name, level)
    figure, panels = _at_a_few_leads(100 * ranks.sel(estimate="value"), field_name(name, level))
    for axes, own in panels:
        axes.bar(own["rank"], own, color=_COLOURS["forecast"])
        axes.axhline(100 / own.size, color=_COLOURS["truth"], linestyle="--")
        axes.locator_params("x", integer=True)
        axes.set(xlabel="Members below the truth", ylabel="Area (%)")
    return figure


def _latitude(evaluation: Evaluation, name: str) -> Figure | None:
    if evaluation.aligned.forecast.sizes["level"] < 2:
        return None
    unit, levels = presented(name).quantity.shown, evaluation.aligned.forecast.level.values.tolist()
    scores = evaluation.only([name], levels).scores("latitude", against=())[name]
    rmse = scores.sel(estimate="value", contender="forecast", metric="rmse") / unit.scale
    figure, panels = _at_a_few_leads(rmse, presented(name).label)
    for axes, own in panels:
        mesh = axes.pcolormesh(
            own.latitude, own.level, own.transpose("level", ...), cmap="magma_r", vmin=0
        )
        axes.set(xlabel="Latitude", ylabel="Pressure (hPa)")
        axes.invert_yaxis()
        figure.colorbar(mesh, label=f"RMSE ({unit.name})")
    return figure


def _terrain(evaluation: Evaluation, name: str, region: str) -> Figure:
    unit = presented(name).quantity.shown
    scores = evaluation.only([name]).scores("terrain", region, against=())[name]
    rmse = scores.sel(contender="forecast", metric="rmse") / unit.scale
    figure, panels = _at_a_few_leads(rmse, presented(name).label)
    for axes, own in panels:
        _band(axes, own.height.values, own, "forecast", "")
        axes.set(xlabel="Terrain height (m)", ylabel=f"RMSE ({unit.name})", ylim=(0, None))
    return figure


def _at_a_few_leads(
    values: xr.DataArray, title: str
) -> tuple[Figure, list[tuple[Axes, xr.DataArray]]]:
    leads = values[LEAD].values
    chosen = np.unique(leads[[0, (len(leads) - 1) // 2, -1]])
    figure, (row,) = _panels(1, len(chosen), 3.4)
    figure.suptitle(title)
    for axes, lead in zip(row, chosen, strict=True):
        axes.set_title(f"+{lead / HOUR:g} h")
    return figure, [
        (axes, values.sel({LEAD: lead})) for axes, lead in zip(row, chosen, strict=True)
    ]


def _panels(rows: int, columns: int, height: float) -> tuple[Figure, np.ndarray]:
    figure = Figure((10, height * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False)


def _band(axes: Axes, x: np.ndarray, estimates: xr.DataArray, kind: str, label: str) -> None:
    value, low, high = estimates.transpose("estimate", ...).values
    axes.plot(x, value, ".-" if len(x) < 10 else "-", color=_COLOURS[kind], label=label)
    axes.fill_between(x, low, high, color=_COLOURS[kind], alpha=0.2, linewidth=0)


def _image(figure: Figure, description: str) -> str:
    figure.savefig(png := io.BytesIO(), dpi=130, metadata={"Software": None})
    encoded = base64.b64encode(png.getvalue()).decode()
    return f'<img alt="{description}" src="data:image/png;base64,{encoded}">'
