"""The `forecast` command."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError
from graphcast._util.progress import Progress, with_progress
from graphcast._util.writing import replacing
from graphcast.cli.clusters import for_workers, planned
from graphcast.cli.initial_times import initial_times
from graphcast.cli.reporting import say
from graphcast.forecast.batch import Batch
from graphcast.forecast.ensemble import Ensemble
from graphcast.forecast.request import Request
from graphcast.forecast.store.writer import FORECAST_FILE, write_netcdf
from graphcast.model.checks.planning import check_steps
from graphcast.model.frames import collect
from graphcast.place import find
from graphcast.place.series import fields_at
from graphcast.place.table import table_of
from graphcast.place.text import CSV_FILE, as_text, write_csv
from graphcast.verify.regions import box_of
from graphcast.weather.opening import open_forecast
from graphcast.weather.origin import CREDIT
from graphcast.weather.times import format_time, leads


def forecast(
    model: str,
    stats: str | None,
    data: tuple[str, ...],
    init: tuple[str, ...],
    every: str,
    out: Path | None,
    place: tuple[str, ...],
    csv: Path | None,
    region: str | None,
    valid_times: bool,
    overwrite: bool,
    workers: int | None,
    scheduler: str | None,
    **settings: Any,
) -> None:
    _check_outputs(out, place, csv, bool(workers or scheduler))
    wanted = initial_times(init, every)
    check_steps(settings["steps"])  # before any download
    settings["ensemble"], settings["region"] = _ensemble(settings), region and box_of(region)
    is_one = not settings["ensemble"] and (wanted is None or np.unique(wanted).size == 1)
    if valid_times and not (is_one and out and out.suffix == ".nc"):
        raise InputError("--valid-times writes one forecast, without members, to --out F.nc.")
    spot = find(place[0]) if place else None
    request = Request(**for_workers(model, stats, data, scheduler), **settings)
    with planned(request, wanted, workers, scheduler) as batch, ExitStack() as stack:
        layout = batch.plan.contents.layout
        # Levels that are only for the file need not be in the table.
        levels = request.levels if request.variables or not out else ()
        if spot:
            read = partial(fields_at, spot=spot, variables=request.variables, levels=levels)
            read(layout)  # which refuses a place outside the region
        if csv:
            draft = stack.enter_context(replacing(csv, CSV_FILE, overwrite, batch.plan.inputs))
        if out:
            _write(batch, out, overwrite, valid_times)
        if spot:
            table = table_of(read(open_forecast(out)) if out else _kept(batch, read), spot)
            say(as_text(table))
            if csv:
                write_csv(table, draft)
        elif CREDIT in layout.attrs:
            say(layout.attrs[CREDIT])
    if csv:
        say(f"Wrote {csv}.")


def _check_outputs(
    out: Path | None, place: tuple[str, ...], csv: Path | None, on_workers: bool
) -> None:
    if csv and not place:
        raise InputError("Expected --place NAME, to go with --csv.")
    if not (out or place):
        raise InputError("Expected --out F.nc or F.zarr, or --place NAME.")
    if len(place) > 1:
        raise InputError("Expected one --place. For more, write --out and use graphcast.at.")
    if out and out.suffix not in (".nc", ".zarr"):
        raise InputError(f"Expected --out to end in .nc or .zarr, got {out}.")
    if csv and out and csv.resolve().is_relative_to(out.resolve()):
        raise InputError("Expected --csv to be apart from --out.")
    if on_workers and not (out and out.suffix == ".zarr"):
        raise InputError("Workers cannot share one NetCDF file. Let --out end in .zarr.")


def _ensemble(settings: dict[str, Any]) -> Ensemble | None:
    given = {name: settings.pop(name) for name in ("members", "seed", "size", "method")}
    given = {name: value for name, value in given.items() if value is not None}
    if given and "members" not in given:
        raise InputError(f"Expected --members N, to go with --{next(iter(given))}.")
    return Ensemble(**given) if given else None


def _write(batch: Batch, out: Path, overwrite: bool, valid_times: bool) -> None:
    request, contents = batch.request, batch.plan.contents
    if out.suffix == ".nc":
        with (
            replacing(out, FORECAST_FILE, overwrite, batch.plan.inputs) as draft,
            batch.announced(out, contents.positions) as on_progress,
        ):
            axes = contents.times, leads(request.steps)
            write_netcdf(_frames(batch, on_progress), draft, *axes, contents.layout, valid_times)
    elif not batch.write(out, overwrite):
        say(f"{out} is complete already.")
        return
    times = contents.times
    start = format_time(times[0]) if len(times) == 1 else f"each of {len(times):,} initial times"
    start += f", in {request.ensemble.members:,} members" if request.ensemble else ""
    say(f"Wrote {out}: {6 * request.steps} hours from {start}.")


def _frames(batch: Batch, on_progress: Progress) -> Iterator[xr.Dataset]:
    times, positions = batch.plan.contents.times, batch.plan.contents.positions
    rollouts = (batch.request.frames(times[date], *member) for *member, date in positions)
    total = len(positions) * batch.request.steps
    return with_progress(chain.from_iterable(rollouts), on_progress, total=total)


def _kept(batch: Batch, read: Callable[[xr.Dataset], xr.Dataset]) -> xr.Dataset:
    """Run the forecasts, and keep only what is `read` of each frame."""
    request, contents = batch.request, batch.plan.contents

    def points(*start: Any) -> Iterator[xr.Dataset]:
        return map(read, request.frames(*start))

    with batch.announced(None, contents.positions) as on_progress:
        layout = read(contents.layout)
        return collect(points, layout, contents.times, request.steps, request.title, on_progress)
