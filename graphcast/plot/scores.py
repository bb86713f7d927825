"""Draw scores by lead: one field's curves, and every field's scorecard."""

from collections.abc import Iterator, Mapping

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter
from matplotlib.figure import Figure

from graphcast._util.errors import InputError
from graphcast.plot import canvas
from graphcast.plot.choices import Lead, at_level, pick
from graphcast.plot.evaluations import Scored, evaluated, narrowed, notes_of
from graphcast.plot.scales import MISSING, ColourScale
from graphcast.verify import tables
from graphcast.verify.display import ShownScore
from graphcast.verify.evaluation import Evaluation
from graphcast.verify.notes import percent
from graphcast.verify.regions import Region, box_of, name_of, region_title
from graphcast.weather.grids import RUN
from graphcast.weather.layouts.names import name_in
from graphcast.weather.opening import Sources
from graphcast.weather.times import LEAD, format_lead
from graphcast.weather.variables import field_name, presented

Curve = tuple[str, str, xr.DataArray]  # the name that picks its colour, its label, and its scores


def skill(
    scores: Scored | Mapping[str, Scored],
    variable: str,
    *,
    level: int | None = None,
    metric: str = "rmse",
    region: Region | None = None,
    lead: Lead | None = None,
    truth: Sources | None = None,
    baseline_name: str = "baseline",
    ax: Axes | None = None,
) -> Figure:
    """Draw one field's score against the lead, with its 95% interval where there is one.

    Args:
        scores: An `Evaluation`, the result of `score` or `Evaluation.scores`, or a forecast to
            score against `truth`. A dict of these, by label, compares their forecasts.
        variable: A variable's long or short name, or a derived field.
        level: The pressure level in hPa, if there are several.
        metric: "rmse", "bias", "acc", "crps", or "spread". That is drawn with the RMSE, and
            times √((n + 1)/n) for n members, so that a calibrated ensemble's two curves meet.
        region: A region's name, or a box (south, north, west, east) in degrees. The default is the
            globe, or the only region that was scored.
        lead: For `scores(by="time")`, the one lead to draw against the initial time, such as "3D".
        truth: Anything that `open_weather` takes, if `scores` is a forecast.
        baseline_name: The label of an evaluation's baseline.
        ax: The Axes to draw in. The default is a new figure's.

    Returns:
        The figure.
    """
    if metric not in tables.METRIC_NAMES:
        raise InputError(f"Expected a metric of {', '.join(tables.METRIC_NAMES)}, got {metric!r}.")
    labelled = isinstance(scores, Mapping) and not isinstance(scores, xr.Dataset)
    given: dict = dict(scores) if labelled else {"": scores}  # type: ignore[arg-type]
    curves: list[Curve] = []
    tabled, notes, subjects = [], [], set()
    for label, one in given.items():
        if isinstance(one := evaluated(one, truth), Evaluation):
            one = narrowed(one, variable, level)
        table = _in_region(one, region, [] if labelled else None)
        if (name := name_in(table, variable)) not in table:
            raise InputError(f"The scores have no {name}, only {', '.join(map(str, table))}.")
        field, own_level = at_level(table[name], level)
        if "time" in field.dims:
            field = field.isel({LEAD: pick(field[LEAD], lead, "lead")})
        elif lead is not None:
            raise InputError('`lead` goes with the result of `Evaluation.scores(by="time")`.')
        curves += _curves(field, metric, str(label), baseline_name)
        when = f" at {format_lead(field[LEAD].values.flat[0])}" if "time" in field.dims else ""
        subjects.add((field_name(name, own_level) + when, table.region.item()))
        tabled.append(table)
        notes += notes_of(one)
    if not curves:
        raise InputError(f"There is no {metric} of {variable} in this region.")
    if len(subjects) > 1:
        raise InputError(
            "The scores are of different levels, regions or leads. Choose one of each."
        )

    unit = presented(name, field.attrs.get("error_units", "")).quantity.shown
    (ax,) = canvas.panels(ax, (6, 3.8))
    colours = canvas.line_colours(kind for kind, *_ in curves)
    for (_, label, curve), colour in zip(curves, colours, strict=True):
        shown = ShownScore.of(curve, metric, unit)
        along = curve.time.values if when else shown.days
        canvas.band(ax, along, shown.values.values, colour, label)
        if metric == "spread":
            error = ShownScore.of(curve, "rmse", unit).values[0]
            ax.plot(along, error.values, "--", color=colour, label="RMSE of its mean")
    if shown.is_signed:
        ax.axhline(0, color=canvas.GREY, linewidth=0.8)
    ax.set(xlim=(None if when else 0, None), ylim=(shown.bottom, None))
    if when:
        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
    across = "Initial time (UTC)" if when else "Lead (days)"
    canvas.describe(ax, subjects.pop()[0], _sample(tabled), x=across, y=shown.label)
    canvas.as_chart(ax)
    canvas.legend(ax)
    return canvas.finish(ax, notes)


def scorecard(
    scores: Scored,
    against: str | None = None,
    *,
    region: Region | None = None,
    truth: Sources | None = None,
    baseline_name: str = "the baseline",
    ax: Axes | None = None,
) -> Figure:
    """Draw the RMSE of every field and lead relative to a baseline's. Blue is better.

    Args:
        scores: An `Evaluation`, the result of its `scores`, or a forecast to score against `truth`.
        against: "baseline", "persistence" or "climatology". The default is the first of these that
            the scores have.
        region: A region's name, or a box (south, north, west, east) in degrees. The default is the
            globe, or the only region that was scored.
        truth: Anything that `open_weather` takes, if `scores` is a forecast.
        baseline_name: The name of an evaluation's baseline.
        ax: The Axes to draw in. The default is a new figure's.

    Returns:
        The figure.
    """
    scored = evaluated(scores, truth)
    table = _in_region(scored, region, [against] if against else None)
    if table.sizes.get("contender", 0) < 2 or "estimate" not in table.dims:
        raise InputError("A scorecard needs a baseline. Give an Evaluation, or all its scores.")
    if "time" in table.dims:
        raise InputError("A scorecard needs the scores of all dates together, not by time.")
    others = table.contender[1:]
    against = others.values[pick(others, against, "baseline") if against else 0]
    card = tables.scorecard(table.expand_dims("region"), str(against), table.region.item())
    shown = ShownScore.of(card, "rmse_skill")
    values, days = shown.values.values[0], shown.days
    scale = ColourScale.of_skill(values)

    (ax,) = canvas.panels(ax, (8, 1.8 + 0.16 * len(values)))
    ax.set_facecolor(MISSING)
    ax.imshow(values, aspect="auto", interpolation="nearest", **canvas.colours_of(scale))
    names = card["name"].values
    labels = [field_name(*key) for key in zip(names, card.level.values.tolist(), strict=True)]
    ax.set_yticks(range(len(labels)), labels, fontsize=8, parse_math=False)
    for row in np.flatnonzero(names[1:] != names[:-1]):
        ax.axhline(row + 0.5, color="white", linewidth=1.5)
    ticks = range(len(days))[:: len(days) // -10][::-1]
    ax.set_xticks(ticks, [f"{days[i]:.4g}" for i in ticks])
    name = baseline_name if against == "baseline" else str(against)
    subject = "The ensemble mean's RMSE" if _is_ensemble(table.isel(contender=0)) else "RMSE"
    canvas.describe(ax, f"{subject} against {name}", _sample([table]), x="Lead (days)")
    canvas.colour_bar(ax, scale, values, "RMSE skill score (%); blue is better")
    return canvas.finish(ax, notes_of(scored))


def _in_region(
    scores: Evaluation | xr.Dataset, region: Region | None, against: list[str] | None
) -> xr.Dataset:
    if region is not None:
        box_of(region)
    if isinstance(scores, Evaluation):
        scores = scores.scores(region="global" if region is None else region, against=against)
    if not all(axis in scores.coords for axis in ("region", "metric")) or LEAD not in scores.dims:
        raise InputError("Expected scores by region and lead, as `score` returns them.")
    scores = scores.expand_dims([axis for axis in ("region", "metric") if axis not in scores.dims])
    default = "global" if "global" in scores.region else None
    wanted = default if region is None else name_of(region)
    return scores.isel(region=pick(scores.region, wanted, "region"))


def _curves(field: xr.DataArray, metric: str, label: str, baseline_name: str) -> Iterator[Curve]:
    """Yield each contender or run that has the metric. Of labelled scores, only the forecast."""
    if metric not in field.metric:
        needs = {"acc": "a climatology", "crps": "an ensemble", "spread": "an ensemble"}
        raise InputError(
            f"The scores have no {metric}, which needs {needs.get(metric, 'scoring')}."
        )
    if label and "contender" in field.dims:
        field = field.isel(contender=0, drop=True)
    axis = next((axis for axis in ("contender", RUN) if axis in field.coords), None)
    for own in field.transpose(axis, ...) if axis in field.dims else [field]:
        kind = ", ".join(filter(None, [label, own[axis].item() if axis else ""])) or "forecast"
        name, ensemble = baseline_name if kind == "baseline" else kind, _is_ensemble(own)
        if np.isfinite(own.sel(metric=metric)).any() and (ensemble or metric != "spread"):
            of_mean = ensemble and metric not in ("crps", "spread")
            yield kind, name + (" (ensemble mean)" if of_mean else ""), own


def _is_ensemble(scores: xr.DataArray | xr.Dataset) -> bool:
    fields = scores.values() if isinstance(scores, xr.Dataset) else [scores]
    return "spread" in scores.metric and any((f.sel(metric="spread") > 0).any() for f in fields)


def _sample(scores: list[xr.Dataset]) -> str:
    """Say what the scores are averaged over, such as "Europe, 12 initial times"."""
    said = region_title(scores[0].region.item())
    if (covered := min(float(own.get("coverage", xr.DataArray(1)).min()) for own in scores)) < 1:
        said += f" (as little as {percent(covered)} of it)"
    counts = {int(n) for own in scores for n in np.ravel(own.get("initial_times", 0)) if n}
    if counts and "time" not in scores[0].dims:
        span = "–".join(f"{n:,}" for n in sorted({min(counts), max(counts)}))
        said += f", {span} initial time{'' if span == '1' else 's'}"
    return said
