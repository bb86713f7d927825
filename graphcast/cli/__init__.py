"""The `graphcast` command, and what the page's command shares with it."""

from graphcast.cli.commands import main
from graphcast.cli.options import hardware_options, stats_option
from graphcast.cli.reporting import say, without_tracebacks
