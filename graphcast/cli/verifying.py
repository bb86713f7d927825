"""The `verify` command."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import xarray as xr

from graphcast._util.errors import InputError
from graphcast._util.progress import progress_bar
from graphcast._util.writing import check_same, replacing, starting_with
from graphcast.cli.options import from_anywhere
from graphcast.cli.reporting import say
from graphcast.forecast.workers import connected
from graphcast.verify.evaluation import NO_SKILL, Evaluation
from graphcast.verify.regions import REGIONS, box_of
from graphcast.verify.sampling import ESTIMATES
from graphcast.verify.tables import (
    CSV_OPENING,
    REPORT_OPENING,
    about_region,
    scorecard,
    summary,
    verdict,
    write_csv,
)
from graphcast.weather.origin import CREDIT
from graphcast.weather.sources.locate import locate_all, short_name

_TABLE = starting_with("a table of scores", CSV_OPENING)
_REPORT = starting_with("a report", REPORT_OPENING)


def verify(
    forecast: str,
    truth: tuple[str, ...],
    climatology: str | None,
    baseline: str | None,
    baseline_truth: tuple[str, ...],
    region: str,
    csv: Path | None,
    by_time: bool,
    html: Path | None,
    overwrite: bool,
    workers: int | None,
    scheduler: str | None,
    **selection: Any,
) -> None:
    region = "_".join(region.lower().split()).replace(",_", ",")
    box_of(region)
    against = (
        "persistence" if baseline is None else baseline if baseline in NO_SKILL else "baseline"
    )
    if against == "climatology" and not climatology:
        raise InputError("Expected --climatology PATH, to go with --baseline climatology.")
    if by_time and not csv:
        raise InputError("Expected --csv F, to go with --by-time.")
    if csv and html and csv.resolve() == html.resolve():
        raise InputError("Expected --csv and --html to be two files, got one.")
    other = baseline if against == "baseline" else None
    baseline_name = short_name(other) if other else against
    named = [source for source in (forecast, *truth, climatology, other, *baseline_truth) if source]
    inputs = locate_all(named)

    def found(source: Any) -> Any:
        if not source or not scheduler:
            return source or None
        return (
            from_anywhere(source) if isinstance(source, str) else list(map(from_anywhere, source))
        )

    with ExitStack() as stack:
        drafts = {
            out: stack.enter_context(replacing(out, kind, overwrite=True, inputs=inputs))
            for out, kind in ((csv, _TABLE), (html, _REPORT))
            if out
        }
        for out in drafts:
            if out.exists() and not overwrite:
                say(f"{out} exists. Without --overwrite, other results will not replace it.")
        cluster = stack.enter_context(connected(workers, scheduler))
        bar = stack.enter_context(ExitStack())
        on_progress = bar.enter_context(progress_bar("Scoring"))
        evaluation = Evaluation(
            *map(found, (forecast, truth, climatology)),
            baseline=found(other),
            baseline_truth=found(baseline_truth),
            workers=cluster,
            on_progress=on_progress,
            **selection,
        )
        regions = list(dict.fromkeys([*REGIONS, region]))
        scores = evaluation.scores(
            region=regions, against=None if html else [against], support=True
        )
        if not scores.coverage.sel(region=region) > 0:
            raise InputError(f"The data has no point in the region {region}.")
        if csv:
            written = scores
            if by_time:
                written = evaluation.scores("time", regions, against=[against], support=True)
            written = written.sel(contender=["forecast", against] if baseline else ["forecast"])
            write_csv(written, drafts[csv], against if baseline else None)
        scores = scores.sel(estimate=ESTIMATES)
        if html:
            from graphcast.plot.report import report

            title = f"Scores of {short_name(forecast)}"
            drafts[html].write_text(
                report(evaluation, scores, title, against, baseline_name, region), "utf-8"
            )
        bar.close()
        say("\n".join([*evaluation.notes, *scores.attrs.get(CREDIT, "").splitlines()]))
        _print_scores(scores, against, baseline_name, region)
        if not overwrite:
            for out, draft in drafts.items():
                check_same(out, draft)
    if not climatology:
        say("There is no ACC without --climatology PATH; wb2-climatology is ERA5's.")
    for out in drafts:
        say(f"Wrote {out}.")


def _print_scores(scores: xr.Dataset, against: str, baseline_name: str, region: str) -> None:
    say(about_region(scores, region))
    say(f"The skill score is against {baseline_name}; below zero is better.\n")
    rows = summary(scores, against, region)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for label, *cells in rows:
        say("  ".join([label.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]))
    by_what = " That is by RMSE; compare ensembles by CRPS." if "crps" in scores.metric else ""
    say("\n" + verdict(scorecard(scores, against, region), baseline_name) + by_what)
