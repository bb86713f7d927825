"""The `forecast` command."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import xarray as xr

from graphcast._util.errors import InputError
from graphcast._util.progress import progress_bar
from graphcast._util.writing import check_target, is_vacant, replacing
from graphcast.cli.options import (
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
from graphcast.cloud.home import format_size
from graphcast.forecast.workers import connected
from graphcast.forecast.writer import check_disk, write_netcdf
from graphcast.model.forecaster import check_steps
from graphcast.model.named import is_official
from graphcast.runs import Plan, Request, Store
from graphcast.weather.times import format_time, leads


@click.command(cls=Listing)
@model_option
@stats_option
@data_option
@init_options(default="the first")
@click.option("--steps", type=int, default=40, help="Of 6 hours each.")
@click.option("--out", type=click.Path(path_type=Path), required=True, help="F.nc or F.zarr.")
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
        if out.suffix == ".nc":
            _to_netcdf(request, plan, out, overwrite)
        elif not _to_zarr(Store(out, request, plan, cluster), overwrite):
            click.echo(f"{out} is complete already.")
            return
    times = plan.times
    start = format_time(times[0]) if len(times) == 1 else f"each of {len(times):,} initial times"
    click.echo(f"Wrote {out}: {6 * request.steps} hours from {start}, on {plan.device}.")


def _to_netcdf(request: Request, plan: Plan, out: Path, overwrite: bool) -> None:
    def frames(advance: Callable[[], None]) -> Iterator[xr.Dataset]:
        for time in plan.times:
            for frame in request.frames(time):
                yield frame
                del frame  # a gigabyte at 0.25°
                advance()

    with replacing(out, overwrite=overwrite, inputs=plan.inputs) as draft:
        steps = _announce(draft, plan, len(plan.times), request.steps)
        with progress_bar("Forecast", steps, show=True) as advance:
            write_netcdf(frames(advance), draft, plan.times, leads(request.steps))


def _to_zarr(store: Store, overwrite: bool) -> bool:
    """Whether there was anything to do."""
    out, plan = store.path, store.plan
    check_target(out, True, plan.inputs)
    resuming = not (overwrite or is_vacant(out))
    todo = store.missing() if resuming else list(range(len(plan.times)))
    if not todo:
        return False
    if resuming:
        click.echo(
            f"Resuming: {len(plan.times) - len(todo):,} of {len(plan.times):,} initial times are "
            "done."
        )
    steps = _announce(out, plan, len(todo), store.request.steps)
    with progress_bar("Forecast", steps, show=True) as advance:
        if not resuming:
            # An old store goes only once the new has a forecast. A single one is all or nothing.
            first = todo[:1] if len(todo) == 1 or not is_vacant(out) else []
            with replacing(out, overwrite=overwrite, inputs=plan.inputs) as draft:
                (new := replace(store, path=draft)).create()
                for problem in new.fill(first, advance):
                    raise InputError(problem)
            todo = todo[len(first) :]
        problems = store.fill(todo, advance)
    if problems:
        raise InputError(
            f"{out} is unfinished: {len(problems):,} of {len(plan.times):,} initial times failed. "
            "Mend the cause and run this again, or score the rest with --finished-only.\n"
            + "\n".join(problems[:3])
        )
    return True


def _announce(out: Path, plan: Plan, times: int, steps: int) -> int:
    size = format_size(times * steps * plan.frame_bytes)
    click.echo(
        f"To write: {times:,} × {steps} steps, "
        f"{size}{' before compression' * (out.suffix == '.zarr')}."
    )
    check_disk(out, plan.frame_bytes, times * steps)
    return times * steps
