"""Options that several commands share."""

import re
from collections.abc import Callable, Sequence

import click
import numpy as np

from graphcast.errors import InputError
from graphcast.model.devices import PRECISIONS
from graphcast.weather.times import HOUR, parse_time

Command = Callable[..., None]
POSITIVE = click.IntRange(min=1)

model_option = click.option(
    "--model",
    required=True,
    help="demo, small, operational, graphcast, a model's folder, or an .npz checkpoint.",
)
data_option = click.option(
    "--data",
    multiple=True,
    required=True,
    metavar="PATH",
    help="A name from `graphcast sources`, or a file, folder, glob or Zarr URL. Repeat it to merge "
    "several.",
)
stats_option = click.option("--stats", metavar="FOLDER", help="Statistics, if not near the model.")
overwrite_option = click.option("--overwrite", is_flag=True, help="Replace an existing --out.")


def hardware_options(command: Command) -> Command:
    device = click.option(
        "--device", help="cpu, cuda, cuda:1, mps, …  [default: cuda if there is one]"
    )
    precision = click.option(
        "--precision",
        type=click.Choice(list(PRECISIONS)),
        help="[default: bfloat16 to forecast on a GPU that has it, else float32]",
    )
    return device(precision(command))


def init_options(default: str) -> Callable[[Command], Command]:
    init = click.option(
        "--init",
        multiple=True,
        help=f"A UTC time, or START/END with both included. Can be repeated.  [default: {default}]",
    )
    every = click.option("--every", default="12h", help="Between the initial times of a range.")
    return lambda command: init(every(command))


def initial_times(init: Sequence[str], every: str) -> np.ndarray | None:
    return np.concatenate([_times_in(text, every) for text in init]) if init else None


def _times_in(init: str, every: str) -> np.ndarray:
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
