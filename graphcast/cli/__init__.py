"""The `graphcast` command."""

from typing import Any

import click

from graphcast.cli import fetching, modelling
from graphcast.cli.forecasting import forecast
from graphcast.cli.learning import lorenz96, train
from graphcast.cli.options import hardware_options as hardware_options, stats_option as stats_option
from graphcast.cli.reporting import (
    say as say,
    stating_the_size,
    without_tracebacks as without_tracebacks,
)
from graphcast.cli.subsetting import subset
from graphcast.cli.verifying import verify
from graphcast.cloud.metering import metered_by


class Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        with without_tracebacks(), metered_by(stating_the_size):
            return super().invoke(context)


@click.group(
    cls=Commands,
    commands=[forecast, verify, train, subset, lorenz96, *modelling.COMMANDS, *fetching.COMMANDS],
    context_settings={"show_default": True, "max_content_width": 100},
)
@click.version_option(package_name="graphcast-explorer")
def main() -> None:
    """Run, verify and train DeepMind's GraphCast weather model."""
