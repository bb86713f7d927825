"""Present scores as tables: the scorecard, a printed summary and CSV."""

import csv
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError, check_holds, shown
from graphcast._util.formatting import spreadsheet_text, with_unit
from graphcast.verify.notes import percent
from graphcast.weather.origin import credited
from graphcast.weather.times import HOUR, LEAD, format_time
from graphcast.weather.variables import field_name, in_table_order, presented

CSV_OPENING = "variable,level,lead_hours,region,metric,value"
_CSV_COLUMNS = [*CSV_OPENING.split(","), "units", "coverage", "initial_times"]
REPORT_OPENING = '<!doctype html><meta name="generator" content="graphcast verify">'
IN_FIELD_UNITS = "rmse", "bias", "crps", "spread"
METRIC_NAMES = {"rmse": "RMSE", "bias": "bias", "acc": "ACC", "crps": "CRPS", "spread": "spread"}
FieldKey = tuple[str, int | None]
_HEADLINES = {
    "geopotential": 500,
    "temperature": 850,
    "2m_temperature": None,
    "mean_sea_level_pressure": None,
    "10m_u_component_of_wind": None,
    "specific_humidity": 700,
}


def fields_of(scores: xr.Dataset) -> Iterator[FieldKey]:
    """Yield each (variable, level): the variables aloft first, each from the top down."""
    for name in sorted(in_table_order(scores), key=lambda name: "level" not in scores[name].dims):
        for level in scores.level.values.tolist() if "level" in scores[name].dims else [None]:
            yield name, level


def one_field(scores: xr.Dataset, name: str, level: int | None) -> xr.DataArray:
    field = scores[name]
    return field.sel(level=level, drop=True) if "level" in field.dims else field


def headlines(scores: xr.Dataset) -> list[FieldKey]:
    """Return up to six headline fields.

    The usual ones come first, at the nearest level there is, and then one level of each other
    variable.
    """
    chosen: list[FieldKey] = []
    for name in dict.fromkeys([*_HEADLINES, *map(str, scores)]):
        if name in scores:
            field, wanted = scores[name], _HEADLINES.get(name) or 500
            if "level" not in field.dims:
                chosen.append((name, None))
            elif len(levels := field.dropna("level", how="all").level.values):
                chosen.append((name, levels[abs(levels - wanted).argmin()].item()))
    return chosen[:6]


def scorecard(scores: xr.Dataset, against: str, region: str = "global") -> xr.DataArray:
    """Tabulate the RMSE skill score of every field and lead against one baseline.

    Args:
        scores: The result of `Evaluation.scores`, by region.
        against: The contender to compare with: "baseline", "persistence" or "climatology".
        region: One of the regions in `scores`.

    Returns:
        The forecast's RMSE divided by the baseline's, minus 1, on (estimate, field, lead). Below
        zero, the forecast is better. Each field has a `name`, and a `level` in hPa that is 0 at the
        surface.
    """
    check_holds(["contender", "region"], "the result of `Evaluation.scores`", scores=scores)
    for axis, label in ("contender", against), ("region", region):
        if not (isinstance(label, str) and label in scores[axis]):
            there = ", ".join(np.ravel(scores[axis]))
            raise InputError(f"The scores have no {axis} {shown(label)}, only {there}.")
    skill = scores.sel(contender=against, region=region, metric="rmse_skill", drop=True)
    fields = list(fields_of(skill))
    card = xr.concat([one_field(skill, *key) for key in fields], "field").rename("rmse_skill")
    card = card.assign_coords(
        name=("field", [name for name, _ in fields]),
        level=("field", [level or 0 for _, level in fields]),  # 0 at the surface
    )
    return credited(card.transpose("estimate", "field", LEAD), scores)


def share_won(card: xr.DataArray) -> tuple[float, int]:
    """Return the share of a scorecard's cells in which the forecast beats the baseline.

    Args:
        card: The result of `scorecard`.

    Returns:
        The share from 0 to 1 among the cells that have a score, and the number of those cells. The
        share is NaN if there are none.
    """
    check_holds(["estimate"], "the result of `scorecard`", card=card)
    skill = card.sel(estimate="value").values
    cells = int(np.isfinite(skill).sum())
    return float((skill < 0).sum() / cells) if cells else np.nan, cells


def verdict(card: xr.DataArray, baseline: str) -> str:
    share, cells = share_won(card)
    if not cells:
        return f"No cell can be compared with {baseline}."
    text = f"Better than {baseline} in {share:.1%} of {cells:,} cells"
    high = card.sel(estimate="high").values
    if tested := int(np.isfinite(high).sum()):
        sure = (high < 0).sum() / tested
        text += f"; significantly in {sure:.1%} of the {tested:,} with an interval"
    return text + "."


def about_region(scores: xr.Dataset, region: str) -> str:
    """Return a sentence that names the region, and how much of it the scores stand for."""
    coverage = scores.coverage.sel(region=region).item()
    part = f", of which some or all fields cover {percent(coverage)}" if coverage < 1 else ""
    return f"Region: {region}{part}."


def summary(scores: xr.Dataset, against: str, region: str) -> list[list[str]]:
    """Return rows of text with the headline fields' RMSE and skill score at a few leads."""
    hours = scores[LEAD].values / HOUR
    usual = [i for i, h in enumerate(hours) if h in (24, 72, 120, 240)]
    columns = sorted({*usual, len(hours) - 1, *([0] if len(usual) < 3 else [])})
    rows = [["RMSE (skill score)", *(f"{hours[i]:g} h" for i in columns)]]
    for name, level in headlines(scores):
        unit = presented(name).quantity.shown
        field = one_field(scores, name, level).sel(region=region).isel({LEAD: columns})
        value, _, high = field.sel(contender="forecast", metric="rmse").values / unit.scale
        skills = field.sel(contender=against, metric="rmse_skill", estimate="value").values
        cells = [
            _with_margin(v, margin) + (f" ({skill:+.0%})" if np.isfinite(v + skill) else "")
            for v, margin, skill in zip(value, high - value, skills, strict=True)
        ]
        rows.append([with_unit(field_name(name, level), unit.name), *cells])
        for metric in ("crps", "spread") if "crps" in scores.metric else ():
            value, _, high = field.sel(contender="forecast", metric=metric).values / unit.scale
            rows.append([f"  {METRIC_NAMES[metric]}", *map(_with_margin, value, high - value)])
            if metric == "crps":
                theirs = field.sel(contender=against, metric=metric).values / unit.scale
                rows.append(
                    [f"  {against}'s CRPS", *map(_with_margin, theirs[0], theirs[2] - theirs[0])]
                )
    rows.append(["Initial times", *(f"{n:,}" for n in scores.initial_times.values[columns])])
    return rows


def _with_margin(value: float, margin: float) -> str:
    if np.isnan(value):
        return "–"
    return f"{value:#.3g}".rstrip(".") + (f" ±{margin:.2g}" if margin >= 0 else "")


def write_csv(scores: xr.Dataset, path: Path, against: str | None = None) -> None:
    """Write scores that were computed with `support=True` as CSV, in SI units.

    What could not be scored has no row. The contender `against` is written as the baseline, and any
    others under their own names. Scores by time have the last column `initial_time`.
    """
    metrics, contenders = scores.metric.values.tolist(), scores.contender.values.tolist()
    own = [metric for metric in metrics if not metric.endswith("skill")]
    columns = {metric: ("forecast", metric) for metric in own}
    if against:
        columns |= {f"baseline_{m}" if m in own else m: (against, m) for m in metrics}
    others = [contender for contender in contenders if contender not in ("forecast", against)]
    columns |= {f"{other}_{metric}": (other, metric) for other in others for metric in own}
    hours = list(enumerate(f"{h:g}" for h in scores[LEAD].values / HOUR))
    regions = list(enumerate(map(spreadsheet_text, scores.region.values)))
    each_time = (
        [[format_time(time)] for time in scores.time.values] if "time" in scores.dims else [[]]
    )
    starts = list(enumerate(each_time))
    scores = scores.sel(estimate=["value", "coverage", "initial_times"])
    with path.open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow([*_CSV_COLUMNS, *["initial_time"] * ("time" in scores.dims)])
        for name, level in fields_of(scores):
            field = one_field(scores, name, level)
            field = field if "time" in field.dims else field.expand_dims("time")
            cells = field.transpose("time", LEAD, "region", "contender", "metric", ...).values
            for (t, start), (i, lead), (j, region), column in product(
                starts, hours, regions, columns
            ):
                who, metric = columns[column]
                value, coverage, times = cells[
                    t, i, j, contenders.index(who), metrics.index(metric)
                ]
                if np.isfinite(value):
                    units = field.attrs["error_units"] if metric in IN_FIELD_UNITS else "1"
                    row = spreadsheet_text(name), level, lead, region, column, f"{value:.9g}"
                    support = f"{coverage:.6g}", int(times)
                    table.writerow([*row, spreadsheet_text(units), *support, *start])
