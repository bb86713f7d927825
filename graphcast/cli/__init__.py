"""The `graphcast` command."""

import signal
import sys
import warnings
from typing import Any

import click

from graphcast.cli import fetching, modelling
from graphcast.errors import InputError


class Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        warnings.formatwarning = lambda message, *_, **__: f"Note: {message}\n"
        # A job scheduler's SIGTERM would otherwise leave drafts behind.
        previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        try:
            return super().invoke(context)
        except (InputError, OSError) as error:
            raise click.ClickException(str(error)) from error
        finally:
            signal.signal(signal.SIGTERM, previous)


@click.group(
    cls=Commands,
    commands=[*modelling.COMMANDS, *fetching.COMMANDS],
    context_settings={"show_default": True, "max_content_width": 100},
)
@click.version_option(package_name="graphcast-explorer")
def main() -> None:
    """Run and train DeepMind's GraphCast weather model."""
