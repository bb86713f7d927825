"""The `graphcast` command."""

import re
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import click
import numpy as np
import xarray as xr

import graphcast
from graphcast.errors import InputError
from graphcast.model.devices import PRECISIONS
from graphcast.output import replacing, write_forecast
from graphcast.progress import progress_bar
from graphcast.train import train as train_model
from graphcast.weather.sources import locate
from graphcast.weather.times import HOUR, format_time, leads, parse_time

POSITIVE = click.IntRange(min=1)


class Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        warnings.formatwarning = lambda message, *_, **__: f"Note: {message}\n"
        try:
            return super().invoke(context)
        except (InputError, OSError) as error:
            raise click.ClickException(str(error)) from error


def hardware_options(command: Callable[..., None]) -> Callable[..., None]:
    device = click.option("--device", help="cpu, cuda, cuda:1, …  [default: cuda if there is one]")
    precision = click.option("--precision", type=click.Choice(list(PRECISIONS)), default="float32")
    return device(precision(command))


data_option = click.option(
    "--data",
    multiple=True,
    required=True,
    metavar="PATH",
    help='"demo", or a NetCDF file, Zarr store, folder or glob. Repeat it to merge several.',
)
stats_option = click.option("--stats", metavar="FOLDER", help="Statistics, if not near the model.")
overwrite_option = click.option("--overwrite", is_flag=True, help="Replace an existing --out.")


@click.group(cls=Commands, context_settings={"show_default": True, "max_content_width": 100})
@click.version_option(package_name="graphcast-explorer")
def main() -> None:
    """Run and train DeepMind's GraphCast weather model."""


@main.command()
@click.option("--model", required=True, help='"demo", a model\'s folder, or an .npz checkpoint.')
@stats_option
@data_option
@click.option(
    "--init",
    multiple=True,
    help="A UTC time, or START/END with both included. Can be repeated.  [default: the first]",
)
@click.option("--every", default="12h", help="Between the initial times of a range.")
@click.option("--steps", type=int, default=40, help="Of 6 hours each.")
@click.option("--out", type=click.Path(path_type=Path), required=True, help="F.nc or F.zarr.")
@overwrite_option
@hardware_options
def forecast(
    model: str,
    stats: str | None,
    data: tuple[str, ...],
    init: tuple[str, ...],
    every: str,
    steps: int,
    out: Path,
    overwrite: bool,
    **hardware: str,
) -> None:
    """Forecast from one or more initial times."""
    if out.suffix not in (".nc", ".zarr"):
        raise InputError(f"Expected --out to end in .nc or .zarr, got {out}.")
    loaded = graphcast.load(model, stats=stats, **hardware)
    weather = graphcast.open_weather(data)
    wanted = [time for text in init for time in _initial_times(text, every)]
    fitted, times = loaded.plan(weather, wanted or None, steps)

    def all_steps() -> Iterator[xr.Dataset]:
        with progress_bar("Forecast", len(times) * steps, show=True) as advance:
            for time in times:
                for step in loaded.rollout(fitted, time, steps):
                    yield step
                    advance()

    inputs = [*_files(data), *map(str, loaded.checkpoint.files)]
    with replacing(out, overwrite=overwrite, inputs=inputs) as draft:
        write_forecast(all_steps(), draft, times, leads(steps))
    start = format_time(times[0]) if len(times) == 1 else f"each of {len(times)} initial times"
    click.echo(f"Wrote {out}: {6 * steps} hours from {start}, on {loaded.device}.")


@main.command()
@data_option
@click.option("--until", help="The last time to learn from.  [default: the data's last]")
@click.option("--minutes", type=float, default=10, help="How long to train.")
@click.option("--out", type=click.Path(path_type=Path), required=True, help="The model's folder.")
@click.option("--steps", type=POSITIVE, default=4, help="The longest rollout to learn from.")
@click.option("--mesh", type=int, help="Mesh refinements.  [default: to suit the grid]")
@click.option("--latent", type=POSITIVE, help="Channels.  [default: to suit the minutes]")
@click.option("--layers", type=POSITIVE, help="Processor layers.  [default: to suit the minutes]")
@click.option("--seed", type=click.IntRange(min=0), default=0)
@overwrite_option
@hardware_options
def train(data: tuple[str, ...], out: Path, overwrite: bool, **options: Any) -> None:
    """Train a model that forecasts every variable of the data."""
    with replacing(out, overwrite=overwrite, inputs=_files(data), model=True) as draft:
        checkpoint = train_model(data, progress=True, **options)
        checkpoint.write(draft)
    size = checkpoint.architecture
    click.echo(
        f"Wrote {out}: mesh {size.mesh_size}, {size.gnn_msg_steps} layers of {size.latent_size} "
        f"channels, {checkpoint.training['updates']} updates. It forecasts "
        f"{', '.join(checkpoint.channels.outputs)}."
    )


def _files(data: tuple[str, ...]) -> list[str]:
    return [place for source in data for place in locate(source)]


def _initial_times(init: str, every: str) -> np.ndarray:
    if init.count("/") != 1:
        return np.array([parse_time(init)])
    start, end = map(parse_time, init.split("/"))
    interval = re.fullmatch(r"([1-9]\d{0,3}) ?([hd])", every.lower())
    if not interval:
        raise InputError(f"Expected --every such as 12h or 2d, got {every!r}.")
    if end < start:
        raise InputError(f"The range {init} ends before it starts.")
    gap = int(interval[1]) * (24 if interval[2] == "d" else 1) * HOUR
    return start + gap * np.arange((end - start) // gap + 1)
