"""The `forecast` command."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, get_args

import click
import xarray as xr

from graphcast._util.errors import InputError
from graphcast._util.writing import replacing
from graphcast.cli.clusters import for_workers, planned
from graphcast.cli.options import (
    OUT,
    Listing,
    cluster_options,
    data_option,
    field_options,
    hardware_options,
    init_options,
    initial_times,
    model_option,
    overwrite_option,
    stats_option,
)
from graphcast.cli.reporting import say
from graphcast.forecast.batch import Batch
from graphcast.forecast.ensemble import Ensemble, Method
from graphcast.forecast.request import Request
from graphcast.forecast.writer import FORECAST_FILE, write_netcdf
from graphcast.model.forecaster import check_steps
from graphcast.weather.times import format_time, leads


@click.command(cls=Listing)
@model_option
@stats_option
@data_option
@init_options(default="the first")
@click.option("--steps", type=int, default=40, help="Of 6 hours each.")
@click.option("--out", type=OUT, required=True, help="F.nc or F.zarr.")
@click.option("--members", type=int, help="Make an ensemble of so many.")
@click.option("--seed", type=int, help="Of the members' perturbations.  [default: 0]")
@click.option("--size", type=float, help="Of the perturbations.  [default: the demo's]")
@click.option(
    "--method",
    type=click.Choice(get_args(Method)),
    help="Of the ensemble.  [default: analyses if the data has members, else tendencies]",
)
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
    given = {name: settings.pop(name) for name in ("members", "seed", "size", "method")}
    given = {name: value for name, value in given.items() if value is not None}
    if given and "members" not in given:
        raise InputError(f"Expected --members N, to go with --{next(iter(given))}.")
    settings["ensemble"] = Ensemble(**given) if given else None
    names = for_workers(model, stats, data, scheduler)
    with planned(Request(**names, **settings), wanted, workers, scheduler) as batch:
        if out.suffix == ".nc":
            _to_netcdf(batch, out, overwrite)
        elif not batch.write(out, overwrite):
            say(f"{out} is complete already.")
            return
    times = batch.plan.contents.times
    start = format_time(times[0]) if len(times) == 1 else f"each of {len(times):,} initial times"
    start += f", in {given['members']:,} members" if given else ""
    say(f"Wrote {out}: {6 * batch.request.steps} hours from {start}.")


def _to_netcdf(batch: Batch, out: Path, overwrite: bool) -> None:
    request, contents = batch.request, batch.plan.contents

    def frames(advance: Callable[[], None]) -> Iterator[xr.Dataset]:
        for *member, date in contents.positions:
            for frame in request.frames(contents.times[date], *member):
                yield frame
                del frame  # frees a gigabyte at 0.25°
                advance()

    with (
        replacing(out, FORECAST_FILE, overwrite, batch.plan.inputs) as draft,
        batch.announced(out, len(contents.positions)) as advance,
    ):
        write_netcdf(frames(advance), draft, contents.times, leads(request.steps), contents.layout)
