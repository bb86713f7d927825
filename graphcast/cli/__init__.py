"""The `graphcast` command."""

import os
import signal
import warnings
from typing import Any

import click
import torch

from graphcast._util.errors import OUT_OF_MEMORY, InputError
from graphcast._util.writing import discard_drafts
from graphcast.cli import fetching, modelling
from graphcast.cli.forecasting import forecast
from graphcast.cli.learning import lorenz96, train
from graphcast.cli.verifying import verify


class Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        warnings.formatwarning = lambda message, *_, **__: f"Note: {message}\n"
        previous = signal.signal(signal.SIGTERM, _leave_no_draft)
        try:
            return super().invoke(context)
        except (InputError, OSError) as error:
            raise click.ClickException(str(error)) from error
        except torch.OutOfMemoryError as error:
            raise click.ClickException(OUT_OF_MEMORY) from error
        finally:
            signal.signal(signal.SIGTERM, previous)


def _leave_no_draft(number: int, _frame: object) -> None:
    # Raising here could leave one of xarray's locks held, and hang while the file is closed.
    discard_drafts()
    os._exit(128 + number)


@click.group(
    cls=Commands,
    commands=[forecast, verify, train, lorenz96, *modelling.COMMANDS, *fetching.COMMANDS],
    context_settings={"show_default": True, "max_content_width": 100},
)
@click.version_option(package_name="graphcast-explorer")
def main() -> None:
    """Run, verify and train DeepMind's GraphCast weather model."""
