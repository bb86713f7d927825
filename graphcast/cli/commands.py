"""Declare the commands and their options.

Each command imports the module that does its work only when it runs. So help and usage errors
come at once, and a command loads no more than it needs.
"""

from typing import Any, get_args

import click

from graphcast._util.literals import Method, NetworkName, Regrid
from graphcast.cli.options import (
    FILE,
    OUT,
    POSITIVE,
    Listing,
    cluster_options,
    data_option,
    field_options,
    hardware_options,
    init_options,
    model_option,
    overwrite_option,
    overwrite_result_option,
    stats_option,
)
from graphcast.cli.reporting import stating_the_size, without_tracebacks
from graphcast.cloud.metering import metered_by
from graphcast.model.signals import Site


class Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        with without_tracebacks(), metered_by(stating_the_size):
            return super().invoke(context)


@click.group(cls=Commands, context_settings={"show_default": True, "max_content_width": 100})
@click.version_option(package_name="graphcast-explorer")
def main() -> None:
    """Run, verify and train DeepMind's GraphCast and WeatherNext 2 weather models."""


@main.command(cls=Listing)
@model_option
@stats_option
@data_option
@init_options(default="the first; in a feed or a named archive, the latest")
@click.option("--steps", type=int, default=40, help="Of 6 hours each.")
@click.option("--out", type=OUT, help="F.nc, F.zarr or F.grib2.")
@click.option(
    "--place", multiple=True, metavar="CITY|LAT,LON", help="Print its forecast. Can be repeated."
)
@click.option("--places", type=FILE, help="A CSV file with the names or coordinates of more.")
@click.option("--interpolate", is_flag=True, help="To each place.  [default: the nearest point]")
@click.option("--csv", type=FILE, help="Write the places' table.")
@click.option(
    "--change",
    multiple=True,
    metavar="NAME=…",
    help='Such as skip=3, or "silence=0,1,2 layers=4 region=europe". Can be repeated.',
)
@click.option("--regrid", is_flag=True, help="Interpolate data on another grid to the model's.")
@click.option("--members", type=int, help="Make an ensemble of so many.")
@click.option("--seed", type=int, help="Of the noise, or the members' perturbations.  [default: 0]")
@click.option("--size", type=float, help="Of the perturbations.  [default: the demo's]")
@click.option(
    "--method",
    type=click.Choice(get_args(Method)),
    help="Of the ensemble.  [default: analyses if the data has members, else noise or tendencies]",
)
@field_options("write")
@click.option("--region", help="To write: a name, or south,north,west,east.  [default: the globe]")
@click.option("--valid-times", is_flag=True, help="Write one forecast on valid times, as for cdo.")
@overwrite_option
@hardware_options
@cluster_options
def forecast(**options: Any) -> None:
    """Forecast from one or more initial times. An unfinished F.zarr is resumed."""
    from graphcast.cli import forecasting

    forecasting.forecast(**options)


@main.command(cls=Listing)
@click.argument("forecast")
@click.option(
    "--truth", multiple=True, required=True, metavar="PATH", help="Weather. Can be repeated."
)
@click.option("--climatology", metavar="PATH", help="For anomaly correlation.")
@click.option("--baseline", metavar="PATH", help="Another forecast, or persistence or climatology.")
@click.option(
    "--baseline-truth", multiple=True, metavar="PATH", help="The baseline's own analysis."
)
@click.option(
    "--region", default="global", help="Of the table and report: a name, or south,north,west,east."
)
@click.option("--init", metavar="TIME", help="The initial time, for a forecast that has no date.")
@click.option(
    "--regrid",
    type=click.Choice(get_args(Regrid)),
    default="auto",
    help="Average over the coarsest grid's cells: if it holds such averages, always, or never.",
)
@field_options("score")
@click.option("--csv", type=FILE, help="Write every score of every region.")
@click.option("--by-time", is_flag=True, help="In --csv, give each initial time its own scores.")
@click.option("--html", type=FILE, help="Write a report with figures.")
@overwrite_result_option
@click.option("--finished-only", is_flag=True, help="Score what an unfinished store has.")
@cluster_options
def verify(**options: Any) -> None:
    """Score a forecast file or store, and print a short table."""
    from graphcast.cli import verifying

    verifying.verify(**options)


@main.command(cls=Listing)
@data_option
@click.option("--since", required=True, help="The first time to copy.")
@click.option("--until", required=True, help="The last.")
@click.option("--out", type=OUT, required=True, help="F.zarr.")
@click.option("--model", help="Keep this model's variables, levels and grid.")
@stats_option
@field_options("keep")
@click.option("--resolution", type=click.FloatRange(0, 90, min_open=True), help="In degrees.")
@overwrite_option
def subset(**options: Any) -> None:
    """Save a thinned local copy of weather, every 6 hours. Run it again to resume."""
    from graphcast.cli import subsetting

    subsetting.subset(**options)


@main.command(cls=Listing)
@data_option
@click.option("--out", type=OUT, required=True, help="The model's folder.")
@click.option(
    "--from", "base", metavar="MODEL", help="Fine-tune this model, keeping its statistics."
)
@stats_option
@click.option("--since", help="The first time to learn from.")
@click.option("--until", help="The last; later ones validate.  [default: all but the last tenth]")
@field_options("learn")
@click.option("--minutes", type=float, help="How long to train.  [default: 10]")
@click.option("--updates", type=POSITIVE, help="In place of --minutes, which makes it repeatable.")
@click.option(
    "--batch", type=POSITIVE, help="Rollouts in an update.  [default: one for each process]"
)
@click.option("--steps", type=POSITIVE, help="The longest rollout.  [default: 4]")
@click.option("--rate", type=float, help="The peak learning rate.  [default: to suit the network]")
@click.option("--warm-up", type=float, help="The share of training for it.  [default: 0.02]")
@click.option("--rollouts", type=float, help="The last share, in which they grow.  [default: 0.4]")
@click.option("--rollout-rate", type=float, help="A constant rate for that share.")
@click.option("--paper", is_flag=True, help="Take the paper's size and schedule as the defaults.")
@click.option(
    "--network",
    type=click.Choice(get_args(NetworkName)),
    help="Of a new model.  [default: graphcast]",
)
@click.option("--mesh", type=int, help="Mesh refinements.  [default: to suit the grid]")
@click.option("--latent", type=POSITIVE, help="Channels.  [default: to suit the schedule]")
@click.option("--layers", type=POSITIVE, help="Processor layers.  [default: to suit the schedule]")
@click.option("--heads", type=POSITIVE, help="Of attention.  [default: to suit the channels]")
@click.option("--hops", type=POSITIVE, help="The reach of attention.  [default: to suit the mesh]")
@click.option("--seed", type=click.IntRange(min=0), default=0)
@overwrite_option
@hardware_options
def train(**options: Any) -> None:
    """Train a model, or fine-tune one. Run it again to resume."""
    from graphcast.cli import learning

    learning.train(**options)


@main.command()
@click.option("--forcing", type=float, default=20, help="F.")
@click.option("--coupling", type=float, default=1, help="h.")
@click.option("--window", type=int, default=5, help="The steps that are differentiated through.")
@click.option("--dt", type=float, default=0.005, help="The closed model's time step.")
@click.option("--neighbours", type=int, default=5, help="The slow variables that the network sees.")
@click.option("--seed", type=click.IntRange(0, 2**31), default=0)
@click.option("--csv", type=FILE, help="Write the errors.")
@overwrite_result_option
def lorenz96(**options: Any) -> None:
    """Learn a closure for Lorenz 96, and compare it with a polynomial and with none."""
    from graphcast.cli import learning

    learning.lorenz96(**options)


@main.command()
@model_option
@stats_option
@data_option
@init_options(default="all")
def check(**options: Any) -> None:
    """Say what the data holds, which initial times are usable, and all that is missing."""
    from graphcast.cli import modelling

    modelling.check(**options)


@main.command()
@model_option
@stats_option
@data_option
@click.option("--init", help="A UTC time, or latest.  [default: as for forecast]")
@click.option("--step", type=int, default=1, help="Which step of the forecast to look inside.")
@click.option("--out", type=OUT, required=True, help="F.nc.")
@overwrite_option
@hardware_options
def trace(**options: Any) -> None:
    """Save the latent states and message sizes of one step."""
    from graphcast.cli import modelling

    modelling.trace(**options)


@main.command(cls=Listing)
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
def activations(**options: Any) -> None:
    """Save the values at one site of the network for many dates. An unfinished store is resumed."""
    from graphcast.cli import modelling

    modelling.activations(**options)


@main.command()
def sources() -> None:
    """List the models, weather and famous cases that have names."""
    from graphcast.cli import fetching

    fetching.sources()


@main.command()
@click.argument("names", metavar="NAME...", nargs=-1, required=True)
@click.option("--model", default="small", help="The model that a famous case is fetched for.")
def download(**options: Any) -> None:
    """Fetch official models, samples or famous cases, and keep them for use offline.

    `graphcast sources` lists the names.
    """
    from graphcast.cli import fetching

    fetching.download(**options)


@main.group("cache", invoke_without_command=True)
@click.pass_context
def cache_commands(context: click.Context) -> None:
    """List or clear what has been downloaded."""
    if not context.invoked_subcommand:
        context.invoke(list_cache)


@cache_commands.command("list")
def list_cache() -> None:
    """Show what is in GRAPHCAST_HOME."""
    from graphcast.cli import fetching

    fetching.list_cache()


@cache_commands.command()
@click.argument("names", metavar="[NAME]...", nargs=-1)
def clear(**options: Any) -> None:
    """Remove cloud data that is neither kept nor in use, or else the items that are named."""
    from graphcast.cli import fetching

    fetching.clear(**options)
