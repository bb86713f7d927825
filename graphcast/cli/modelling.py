"""The commands that check data for a model, and look inside one."""

from pathlib import Path
from typing import Any, get_args

import click

import graphcast
from graphcast._util.errors import InputError
from graphcast._util.writing import replacing
from graphcast.cli.clusters import for_workers, planned
from graphcast.cli.options import (
    OUT,
    Listing,
    cluster_options,
    data_option,
    hardware_options,
    init_options,
    initial_times,
    model_option,
    overwrite_option,
    stats_option,
)
from graphcast.cli.reporting import say
from graphcast.forecast.store.writer import netcdf_kind
from graphcast.model.forecaster import check_steps
from graphcast.model.hardware.devices import describe_device
from graphcast.model.signals import Site
from graphcast.probe.features.activation_store import ActivationRequest, check_suffix
from graphcast.weather.sources.locate import locate_all
from graphcast.weather.times import format_time

_TRACE_FILE = netcdf_kind(
    "a trace",
    lambda file: "model" in file.ncattrs() and {"mesh_nodes", "response"} <= set(file.variables),
)


@click.command()
@model_option
@stats_option
@data_option
@init_options(default="all")
def check(
    model: str, stats: str | None, data: tuple[str, ...], init: tuple[str, ...], every: str
) -> None:
    """Say what the data holds, which initial times are usable, and all that is missing."""
    wanted = initial_times(init, every)
    survey = graphcast.load(model, stats=stats, device="cpu").check(data, wanted)
    say(survey)
    if survey.problems:
        raise SystemExit(1)


@click.command()
@model_option
@stats_option
@data_option
@click.option("--init", help="A UTC time, or latest.  [default: as for forecast]")
@click.option("--step", type=int, default=1, help="Which step of the forecast to look inside.")
@click.option("--out", type=OUT, required=True, help="F.nc.")
@overwrite_option
@hardware_options
def trace(
    model: str,
    stats: str | None,
    data: tuple[str, ...],
    init: str | None,
    step: int,
    out: Path,
    overwrite: bool,
    **hardware: str,
) -> None:
    """Save the latent states and message sizes of one step."""
    if out.suffix != ".nc":
        raise InputError(f"Expected --out to end in .nc, got {out}.")
    check_steps(step)
    loaded = graphcast.load(model, stats=stats, **hardware)
    inputs = [*locate_all(data), *map(str, loaded.checkpoint.files)]
    with replacing(out, _TRACE_FILE, overwrite, inputs) as draft:
        say(f"Tracing on {describe_device(loaded.device)}.")
        traced = loaded.trace(data, init, step)
        traced.to_netcdf(draft)
    say(
        f"Wrote {out}: step {step} from {format_time(traced.time.values)}, {traced.sizes['layer']} "
        f"layers of {traced.sizes['node']:,} nodes."
    )


@click.command(cls=Listing)
@model_option
@stats_option
@data_option
@init_options(default="all")
@click.option("--site", type=click.Choice(get_args(Site)), default="mesh_nodes")
@click.option("--layers", multiple=True, type=int, metavar="N…", help="To keep.  [default: all]")
@click.option("--out", type=OUT, required=True, help="F.zarr.")
@overwrite_option
@hardware_options
@cluster_options
def activations(
    model: str,
    stats: str | None,
    data: tuple[str, ...],
    init: tuple[str, ...],
    every: str,
    layers: tuple[int, ...],
    out: Path,
    overwrite: bool,
    workers: int | None,
    scheduler: str | None,
    **settings: Any,
) -> None:
    """Save the values at one site of the network for many dates. An unfinished store is resumed."""
    check_suffix(out)
    wanted, names = initial_times(init, every), for_workers(model, stats, data, scheduler)
    request = ActivationRequest(steps=1, layers=layers or None, **names, **settings)
    with planned(request, wanted, workers, scheduler) as batch:
        is_new, contents = batch.write(out, overwrite), batch.plan.contents
    kept = f"{request.site} of layers {contents.record['layers']} on {len(contents.times):,} dates"
    say(f"Wrote {out}: {kept}." if is_new else f"{out} is complete already.")


COMMANDS = [check, trace, activations]
