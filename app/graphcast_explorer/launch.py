"""The `graphcast-explorer` command, whose options `panel serve app --args` shares."""

import socket
from functools import cache
from typing import Any

import click
import panel as pn

from graphcast.cli.options import hardware_options, stats_option
from graphcast_explorer.catalogue import Catalogue
from graphcast_explorer.explorer import Explorer
from graphcast_explorer.style import Notice

LOOPBACK = {"localhost", "127.0.0.1"}
# Visitors share the open files and the models, with their graphs and caches.
_shared_catalogue = cache(Catalogue.gather)


@click.command(context_settings={"show_default": True, "max_content_width": 100})
@click.option("--model", multiple=True, help="A name, folder or .npz. Repeat it to offer several.")
@stats_option
@click.option("--data", multiple=True, metavar="PATH", help="Weather. Repeat it to merge several.")
@click.option("--climatology", metavar="PATH", help="For anomaly correlation.")
@click.option("--forecast", metavar="PATH", help="A file or store of forecasts to score.")
@click.option("--baseline", metavar="PATH", help="Another forecast to compare with.")
@click.option("--baseline-truth", metavar="PATH", help="The baseline's own analysis.")
@click.option("--tracks", metavar="CSV", help="Best tracks of cyclones, in IBTrACS's format.")
@click.option("--reference", metavar="START/END", help="The period for thresholds of extremes.")
@hardware_options
@click.option("--port", type=click.IntRange(1, 65535), default=5006)
@click.option("--address", default="localhost", help="Any other lets other machines in.")
@click.option("--show", is_flag=True, help="Open the page in a browser.")
def main(port: int, address: str, show: bool, **options: Any) -> None:
    """Serve the GraphCast Explorer. Without options it shows the bundled demo."""
    catalogue = _shared_catalogue(**options)
    if catalogue.problems:
        raise click.ClickException("\n".join(catalogue.problems))
    hosts = (
        LOOPBACK
        if address in LOOPBACK
        else {*LOOPBACK, address, socket.gethostname(), socket.getfqdn()}
    )
    try:
        pn.serve(
            lambda: Explorer(catalogue=catalogue),
            port=port,
            address=address,
            websocket_origin=[f"{host}:{port}" for host in hosts],
            title="GraphCast Explorer",
            show=show,
        )
    except OSError as error:
        raise click.ClickException(
            f"Cannot listen on {address}:{port} ({error.strerror}). Choose another --port."
        ) from error


def page_from_arguments(arguments: list[str]) -> pn.viewable.Viewer:
    try:
        options = main.make_context("panel serve app --args", list(arguments)).params
    except click.ClickException as error:
        return Notice(error.format_message(), problem=True)
    chosen = {name: options[name] for name in options if name not in ("port", "address", "show")}
    return Explorer(catalogue=_shared_catalogue(**chosen))
