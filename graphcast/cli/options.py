"""Options that several commands share."""

import glob
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import click

from graphcast._util.literals import Precision

Command = Callable[..., None]
POSITIVE = click.IntRange(min=1)


class OutputPath(click.Path):
    """A path option that expands `~`, which a shell does not do in `--out=~/f.nc`."""

    def convert(self, value: Any, *context: Any) -> Any:  # type: ignore[override]
        return super().convert(os.path.expanduser(value), *context)


OUT, FILE = OutputPath(path_type=Path), OutputPath(path_type=Path, dir_okay=False)

model_option = click.option(
    "--model",
    required=True,
    help="demo, demo-wn2, a name from `graphcast sources`, a model's folder, or an .npz file.",
)
data_option = click.option(
    "--data",
    multiple=True,
    required=True,
    metavar="PATH",
    help="A name from `graphcast sources`, or a file, folder, glob or Zarr URL. Repeat it to merge "
    "several.",
)
stats_option = click.option(
    "--stats", metavar="FOLDER", help="Statistics or configuration, if not near the model."
)
overwrite_option = click.option(
    "--overwrite", is_flag=True, help="Replace an earlier output at --out."
)
overwrite_result_option = click.option(
    "--overwrite", is_flag=True, help="Replace an earlier result that differs."
)


def hardware_options(command: Command) -> Command:
    device = click.option("--device", help="cpu, cuda, cuda:1, mps, …  [default: cuda if it works]")
    precision = click.option(
        "--precision",
        type=click.Choice(get_args(Precision)),
        help="[default: float32, but bfloat16 for GraphCast on a GPU that has it]",
    )
    return device(precision(command))


def cluster_options(command: Command) -> Command:
    workers = click.option(
        "--workers", type=click.IntRange(1, 256), help="Start so many Dask workers on this machine."
    )
    scheduler = click.option("--scheduler", metavar="ADDRESS", help="Use a running Dask cluster.")
    return workers(scheduler(command))


def field_options(verb: str) -> Callable[[Command], Command]:
    variables = click.option(
        "--variables", multiple=True, metavar="NAME…", help=f"To {verb}.  [default: all]"
    )
    levels = click.option(
        "--levels", multiple=True, type=int, metavar="HPA…", help=f"To {verb}.  [default: all]"
    )
    return lambda command: variables(levels(command))


class Listing(click.Command):
    """A command that reads `--levels 500 850` and `--levels 500,850` as a repeated option."""

    def parse_args(self, context: click.Context, arguments: list[str]) -> list[str]:
        spelled: list[str] = []
        listing = ""
        for argument in arguments:
            option, _, value = argument.partition("=")
            if option in ("--variables", "--levels", "--layers") and self._repeats(option):
                listing = option
            elif argument.startswith("-") or not listing:
                listing = ""
                spelled.append(argument)
                continue
            else:
                value = argument
            spelled += [f"{listing}={item}" for item in value.replace(",", " ").split()]
        return super().parse_args(context, spelled)

    def _repeats(self, option: str) -> bool:
        return any(option in known.opts and known.multiple for known in self.params)


def from_anywhere(source: str) -> str:
    """Make a local path absolute, since a Dask worker may have another working directory."""
    path = os.path.expanduser(source)
    is_local = source != "demo" and (os.path.exists(path) or glob.glob(path, recursive=True))
    return os.path.abspath(path) if is_local else source


def init_options(default: str) -> Callable[[Command], Command]:
    init = click.option(
        "--init",
        multiple=True,
        help=f"A UTC time, latest, or START/END with both included. Can be repeated.  "
        f"[default: {default}]",
    )
    every = click.option("--every", default="12h", help="Between the initial times of a range.")
    return lambda command: init(every(command))
