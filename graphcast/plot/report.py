"""Write an evaluation as one self-contained HTML file."""

import base64
import io
from collections.abc import Iterator
from functools import partial
from html import escape

import numpy as np
import xarray as xr
from matplotlib import rc_context
from matplotlib.figure import Figure

from graphcast._util.errors import InputError
from graphcast.plot import canvas
from graphcast.plot.diagnostics import by_lead, ranks, spectrum
from graphcast.plot.scales import ERROR_COLOURS, ColourScale
from graphcast.plot.scores import scorecard, skill
from graphcast.verify import tables
from graphcast.verify.display import ShownScore
from graphcast.verify.evaluation import Evaluation
from graphcast.verify.regions import region_title
from graphcast.weather.grids import MEMBER
from graphcast.weather.origin import CREDIT
from graphcast.weather.times import LEAD
from graphcast.weather.variables import presented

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
    rows = tables.summary(scores, against, region)
    table = "".join(
        "<tr>" + "".join(f"<td>{escape(c)}</td>" for c in row) + "</tr>" for row in rows
    )
    about = (
        f"{tables.about_region(scores, region)} The skill score is against {baseline_name}, and "
        "below zero is better. Bands and ± are 95% intervals, where the dates are enough for one."
    )
    parts = [
        f'{tables.REPORT_OPENING}<meta charset="utf-8">',
        f"<title>{escape(title)}</title><style>{_STYLE}</style>",
        f"<h1>{escape(title)}</h1>",
        *(f"<p>{escape(text)}</p>" for text in (" ".join(evaluation.notes), about)),
        f"<table>{table}</table>",
    ]
    with rc_context({"font.size": 9}):
        for heading, text, figure in _sections(evaluation, scores, against, baseline_name, region):
            parts += [
                f"<h2>{heading}</h2><p>{escape(text)}</p>",
                _image(figure, heading) if figure else "",
            ]
    credits = scores.attrs.get(CREDIT, "").splitlines()
    parts += [f"<p><small>{escape(credit)}</small></p>" for credit in credits]
    return "\n".join(parts)


def _sections(
    evaluation: Evaluation, scores: xr.Dataset, against: str, baseline_name: str, region: str
) -> Iterator[tuple[str, str, Figure | None]]:
    no_acc = "Anomaly correlation needs --climatology." if "acc" not in scores.metric else ""
    yield "Skill by lead", no_acc, _skill(scores, baseline_name, region)
    card = tables.scorecard(scores, against, region)
    ax = _panels(1, 1, 1.6 + 0.17 * card.sizes["field"])[0, 0]
    figure = scorecard(scores, against, region=region, baseline_name=baseline_name, ax=ax)
    yield "Scorecard", tables.verdict(card, baseline_name) + " Blue is better.", figure

    fields, every = tables.headlines(scores), scores[LEAD].values
    leads = list(np.unique(every[[0, (len(every) - 1) // 2, -1]]))
    name, level = fields[0]
    aloft = next((name for name, level in fields if level), None)
    surface = next((name for name, level in fields if not level), None)
    extras = {
        "Rank histogram": lambda row: (
            MEMBER in evaluation.aligned.forecast[name].dims
            and ranks(evaluation, name, level=level, lead=leads, region=region, ax=row)
        ),
        "Spectra": lambda row: spectrum(evaluation, name, level=level, lead=leads, ax=row),
        "Latitude by pressure": lambda row: aloft and _latitude(evaluation, aloft, leads, row),
        "Error by terrain height": lambda row: (
            surface and _terrain(evaluation, surface, region, leads, row)
        ),
    }
    for heading, draw in extras.items():
        try:
            if drawn := draw(_panels(1, len(leads), 3.4)[0]):
                yield heading, "", drawn
        except InputError as error:
            yield heading, str(error), None


def _skill(scores: xr.Dataset, baseline_name: str, region: str) -> Figure:
    fields = tables.headlines(scores)
    metrics = [metric for metric in tables.METRIC_NAMES if metric in scores.metric]
    grid = _panels(len(fields), len(metrics), 2.6, width=max(10, 2.8 * len(metrics)))
    draw = partial(skill, scores, region=region, baseline_name=baseline_name)
    for (row, column), ax in np.ndenumerate(grid):
        (name, level), metric = fields[row], metrics[column]
        try:
            draw(name, level=level, metric=metric, ax=ax)
        except InputError:  # this field has no such score
            ax.set_axis_off()
            continue
        ax.get_legend().set_visible(metric == "spread")
    # One legend serves all, so it must not say "ensemble mean", which the CRPS is not of.
    ax = grid[0, metrics.index("crps") if "crps" in metrics else 0]
    figure, (lines, _) = canvas.finish(ax), ax.get_legend_handles_labels()
    canvas.legend(figure, handles=lines, loc="outside upper center", ncols=4, fontsize="large")
    return figure


def _latitude(evaluation: Evaluation, name: str, leads: list, row: np.ndarray) -> Figure | None:
    if evaluation.aligned.forecast.sizes["level"] < 2:
        return None
    unit, levels = presented(name).quantity.shown, evaluation.aligned.forecast.level.values.tolist()
    scores = evaluation.only([name], levels).scores("latitude", against=())[name]
    rmse = ShownScore.of(scores.sel(contender="forecast"), "rmse", unit)
    scale = ColourScale.spanning(0, rmse.top, ERROR_COLOURS, rmse.units)
    for ax, own, title in by_lead(rmse.values[0], leads, row, presented(name).label):
        values = own.transpose("level", ...).values
        ax.pcolormesh(own.latitude, own.level, values, **canvas.colours_of(scale))
        ax.yaxis.set_inverted(True)
        canvas.describe(ax, *title, x="Latitude (°N)", y="Pressure (hPa)")
    canvas.colour_bar(ax, scale, rmse.values.values[0], rmse.label)
    return canvas.finish(ax)


def _terrain(
    evaluation: Evaluation, name: str, region: str, leads: list, row: np.ndarray
) -> Figure:
    unit = presented(name).quantity.shown
    scores = evaluation.only([name]).scores("terrain", region, against=())[name]
    rmse = ShownScore.of(scores.sel(contender="forecast"), "rmse", unit)
    for ax, own, (what, when) in by_lead(rmse.values, leads, row, presented(name).label):
        title = what, f"{region_title(region)}, {when}"
        canvas.band(ax, own.height.values, own.values, canvas.BLUE)
        canvas.describe(ax, *title, x="Terrain height (m)", y=rmse.label)
    ax.set_ylim(bottom=rmse.bottom)
    return canvas.finish(ax)


def _panels(rows: int, columns: int, height: float, width: float = 10) -> np.ndarray:
    """Return the axes of a figure that pyplot does not know, and so needs no display or closing."""
    figure = Figure((width, height * rows), layout="constrained")
    return figure.subplots(rows, columns, squeeze=False)


def _image(figure: Figure, description: str) -> str:
    figure.savefig(png := io.BytesIO(), dpi=130, metadata={"Software": None})
    encoded = base64.b64encode(png.getvalue()).decode()
    return f'<img alt="{description}" src="data:image/png;base64,{encoded}">'
