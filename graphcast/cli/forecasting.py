"""The `forecast` command."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import click
import xarray as xr

from graphcast._util.errors import InputError
from graphcast._util.progress import progress_bar
from graphcast._util.stopping import saying_if_stopped
from graphcast._util.writing import check_target, claimed, is_vacant, replacing
from graphcast.cli.options import (
    OUT,
    Listing,
    cluster_options,
    data_option,
    field_options,
    from_anywhere,
    hardware_options,
    init_options,
    initial_times,
    model_option,
    overwrite_option,
    stats_option,
)
from graphcast.cli.reporting import say
from graphcast.cloud.storage import format_size
from graphcast.forecast.request import Batch, Plan, Request
from graphcast.forecast.store import STORE, Store
from graphcast.forecast.workers import connected
from graphcast.forecast.writer import FORECAST_FILE, check_disk, write_netcdf
from graphcast.model.forecaster import check_steps
from graphcast.model.named import is_official
from graphcast.weather.times import format_time, leads

_RESUMABLE = "Stopped; run this again, without --overwrite, to go on where it left off."


@click.command(cls=Listing)
@model_option
@stats_option
@data_option
@init_options(default="the first")
@click.option("--steps", type=int, default=40, help="Of 6 hours each.")
@click.option("--out", type=OUT, required=True, help="F.nc or F.zarr.")
@field_options("write")
@overwrite_option
@hardware_options
@cluster_options
def forecast(
    model: str,
    stats: str | None,
    data: tuple[str, ...],
    init: tuple[str, ...],
    every: str,
    out: Path,
    overwrite: bool,
    workers: int | None,
    scheduler: str | None,
    **settings: Any,
) -> None:
    """Forecast from one or more initial times. An unfinished F.zarr is resumed."""
    if out.suffix not in (".nc", ".zarr"):
        raise InputError(f"Expected --out to end in .nc or .zarr, got {out}.")
    if out.suffix == ".nc" and (workers or scheduler):
        raise InputError("Workers cannot share one NetCDF file. Let --out end in .zarr.")
    wanted = initial_times(init, every)
    check_steps(settings["steps"])  # before any download
    if scheduler:
        model = model if is_official(model) else from_anywhere(model)
        stats, data = stats and from_anywhere(stats), tuple(map(from_anywhere, data))
    request = Request(model, data, stats=stats, **settings)
    with connected(workers, scheduler) as cluster:
        (plan,) = cluster.map(Request.plan, request, [wanted])
        batch = Batch(request, plan, cluster)
        if out.suffix == ".nc":
            _to_netcdf(batch, out, overwrite)
        elif not _to_zarr(batch, out, overwrite):
            say(f"{out} is complete already.")
            return
    times = plan.contents.times
    start = format_time(times[0]) if len(times) == 1 else f"each of {len(times):,} initial times"
    say(f"Wrote {out}: {6 * request.steps} hours from {start}.")


def _to_netcdf(batch: Batch, out: Path, overwrite: bool) -> None:
    request, times = batch.request, batch.plan.contents.times

    def frames(advance: Callable[[], None]) -> Iterator[xr.Dataset]:
        for time in times:
            for frame in request.frames(time):
                yield frame
                del frame  # frees a gigabyte at 0.25°
                advance()

    with (
        replacing(out, FORECAST_FILE, overwrite, batch.plan.inputs) as draft,
        _announced(out, batch.plan, len(times)) as advance,
    ):
        write_netcdf(frames(advance), draft, times, leads(request.steps))


def _to_zarr(batch: Batch, out: Path, overwrite: bool) -> bool:
    """Compute the forecasts that the store lacks, and return whether it lacked any."""
    count = len(batch.plan.contents.times)
    with claimed(out, STORE, batch.plan.inputs) as output:
        resuming = not overwrite and STORE.is_at(out)
        if not resuming:
            check_target(out, STORE, overwrite)
        todo = batch.missing(output.path) if resuming else list(range(count))
        if not todo:
            return False
        if resuming:
            say(f"Resuming: {count - len(todo):,} of {count:,} initial times are done.")
        with _announced(out, batch.plan, len(todo)) as advance:
            if not resuming:
                # An old store is replaced only once the new one has a forecast. A store with a
                # single forecast appears complete or not at all.
                first = todo[:1] if count == 1 or not is_vacant(out, STORE) else []
                with output.replacing(overwrite) as draft:
                    Store(draft).create(batch.plan.contents)
                    for problem in batch.fill(draft, first, advance):
                        raise InputError(problem)
                todo = todo[len(first) :]
            with saying_if_stopped(lambda: _RESUMABLE):
                problems = batch.fill(output.path, todo, advance)
    if problems:
        raise InputError(
            f"{out} is unfinished: {len(problems):,} of {count:,} initial times failed. "
            "Mend the cause and run this again, or score the rest with --finished-only.\n"
            + "\n".join(problems[:3])
        )
    return True


def _announced(out: Path, plan: Plan, times: int) -> AbstractContextManager[Callable[..., None]]:
    """Print the device and the output's size, check the disk, and return a progress bar."""
    steps, frame_bytes = plan.contents.steps, plan.contents.frame_bytes
    size = format_size(times * steps * frame_bytes)
    size += " before compression" if out.suffix == ".zarr" else ""
    say(f"Forecasting on {plan.device}. To write: {times:,} × {steps} steps, {size}.")
    check_disk(out, frame_bytes, times * steps)
    return progress_bar("Forecast", times * steps, show=True)
