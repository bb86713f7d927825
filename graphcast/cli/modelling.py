"""The commands that check data for a model, and trace one."""

from pathlib import Path

import click

import graphcast
from graphcast._util.errors import InputError
from graphcast._util.writing import replacing
from graphcast.cli.options import (
    OUT,
    data_option,
    hardware_options,
    init_options,
    initial_times,
    model_option,
    overwrite_option,
    stats_option,
)
from graphcast.cli.reporting import say
from graphcast.forecast.writer import netcdf_kind
from graphcast.model.devices import describe_device
from graphcast.model.forecaster import check_steps
from graphcast.weather.places import locate_all
from graphcast.weather.times import format_time

_TRACE_FILE = netcdf_kind(
    "a trace", lambda file: "model" in file.ncattrs() and "mesh_nodes" in file.variables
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
@click.option("--init", help="A UTC time.  [default: the first]")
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


COMMANDS = [check, trace]
