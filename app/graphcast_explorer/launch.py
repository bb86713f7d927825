"""The `graphcast-explorer` command. `panel serve app --args` shares its options."""

import gc
import json
import secrets
import socket
import sys
from argparse import ArgumentParser
from functools import cache
from pathlib import Path
from typing import Any

import click
import panel as pn
import psutil

from graphcast import InputError
from graphcast.cli import hardware_options, say, stats_option, without_tracebacks
from graphcast.model import describe_device, pick_device
from graphcast_explorer.explorer import Explorer
from graphcast_explorer.panel_workarounds import mend_login
from graphcast_explorer.plots.controls import Notice
from graphcast_explorer.session.catalogue import Catalogue
from graphcast_explorer.talks.handout.exporting import export_talk
from graphcast_explorer.talks.rehearsal import checked, prepare_talk
from graphcast_explorer.talks.talk import Talk
from graphcast_explorer.tasks.visitors import LOOPBACK

_STOPPED = "The explorer was stopped."
_OF_THE_SERVER = "port", "address", "show", "basic_auth", "prepare", "link"
_OF_THE_TALK = "talk", "export", "overwrite"
# Visitors share the open files and the models, with their graphs and caches.
_shared_catalogue = cache(Catalogue.gather)


@click.command(context_settings={"show_default": True, "max_content_width": 100})
@click.option("--model", multiple=True, help="A name, folder or .npz. Repeat it to offer several.")
@stats_option
@click.option("--data", multiple=True, metavar="PATH", help="Weather. Repeat it to merge several.")
@click.option("--climatology", metavar="PATH", help="For anomaly correlation.")
@click.option("--forecast", metavar="PATH", help="A file or store of forecasts to score.")
@click.option("--init", metavar="TIME", help="The initial time of a --forecast that has no date.")
@click.option("--baseline", metavar="PATH", help="Another forecast to compare with.")
@click.option("--baseline-truth", metavar="PATH", help="The baseline's own analysis.")
@click.option("--tracks", metavar="CSV", help="Best tracks of cyclones, in IBTrACS's format.")
@click.option("--reference", metavar="START/END", help="The period for thresholds of extremes.")
@click.option("--dictionary", metavar="PATH", help="Features of the model, for the Layers tab.")
@click.option(
    "--size", type=click.FloatRange(0, 0.5), help="Of the first model's ensemble perturbations."
)
@hardware_options
@click.option("--port", type=click.IntRange(1, 65535), default=5006)
@click.option("--address", default="localhost", help="Any other lets other machines in.")
@click.option("--show", is_flag=True, help="Open the page in a browser.")
@click.option("--allow-downloads", is_flag=True, help="Also on an address other than localhost.")
@click.option(
    "--basic-auth",
    type=click.Path(exists=True, dir_okay=False),
    help="Panel's login, with the names and passwords in this JSON file.",
)
@click.option("--talk", metavar="FILE", help="A Markdown file of stops, in the tour's place.")
@click.option(
    "--prepare", is_flag=True, help="Fetch and compute for the talk and each --link; end."
)
@click.option(
    "--export",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Write the talk, or each --link, as one HTML file; end.",
)
@click.option("--overwrite", is_flag=True, help="Replace an earlier --export.")
@click.option("--link", multiple=True, metavar="ADDRESS", help="A view, for --prepare or --export.")
@without_tracebacks(_STOPPED)
def main(allow_downloads: bool, **options: Any) -> None:
    """Serve the GraphCast Explorer. Without options it shows the bundled demo."""
    port, address, show, users, prepare, slides = map(options.pop, _OF_THE_SERVER)
    path, export, overwrite = map(options.pop, _OF_THE_TALK)
    if slides and not (prepare or export):
        raise click.UsageError("--link goes with --prepare or --export.")
    if overwrite and not export:
        raise click.UsageError("--overwrite goes with --export.")
    talk = Talk.read(path)
    device = f"Forecasts run on {describe_device(pick_device(options['device']))}."
    if prepare or export:
        say(device)
        if export:
            export_talk(options, talk, slides, export, overwrite, say)
        return prepare_talk(options, talk, slides, say) if prepare else None
    login = _login(Path(users)) if users else {}
    catalogue = checked(_shared_catalogue(**options), talk)
    say(device)
    gc.freeze()  # or each collection walks through torch and Panel, while every visitor waits
    gc.set_threshold(700, 10, 100)  # a full collection takes 0.15 s, and would come with each view
    try:
        pn.serve(
            lambda: _page(catalogue, path, _policy(allow_downloads, address)),
            port=port,
            address=address,
            websocket_origin=[f"{host}:{port}" for host in _names_of(address)],
            title="GraphCast Explorer",
            show=show,
            check_unused_sessions_milliseconds=2000,
            **login,
        )
        say(_STOPPED)  # by Ctrl-C, which Panel handles itself
    except OSError as error:
        raise click.ClickException(
            f"Cannot listen on {address}:{port} ({error.strerror}). Choose another --port."
        ) from error


def page_from_arguments(arguments: list[str]) -> pn.viewable.Viewer:
    """Return a page for the `arguments` after `--args`, or a notice of what is wrong with them."""
    try:
        options = main.make_context("panel serve app --args", list(arguments)).params
    except click.ClickException as error:
        return Notice(error.format_message(), problem=True)
    if options["basic_auth"]:  # a page without its login would be open to all
        return Notice("--basic-auth is Panel's own option: put it before --args.", problem=True)
    panels = ArgumentParser(add_help=False)
    panels.add_argument("--address", default="localhost")
    address = panels.parse_known_args(sys.orig_argv)[0].address
    allowed = _policy(options.pop("allow_downloads"), address)
    chosen = {n: options[n] for n in options if n not in (*_OF_THE_SERVER, *_OF_THE_TALK)}
    return _page(_shared_catalogue(**chosen), options["talk"], allowed)


def _page(catalogue: Catalogue, talk: str | None, may_download: bool | None) -> pn.viewable.Viewer:
    """Return one visitor's page. The talk is read anew, so that an edit shows on a reload."""
    try:
        return Explorer(catalogue=catalogue, talk=talk, allow_downloads=may_download)
    except InputError as error:
        return Notice(f"{error}\nMend the talk, and reload.", problem=True)


def _login(file: Path) -> dict[str, Any]:
    """Return the server's options for a login with the names and passwords in `file`.

    The file is read here, since Panel takes the name of a missing file for the password itself.
    """
    try:
        users = json.loads(file.read_bytes())
    except ValueError as error:
        raise click.ClickException(f"{file} is not JSON: {error}.") from None
    words = users.values() if isinstance(users, dict) else ()
    if not (words and all(word and isinstance(word, str) for word in words)):
        example = '{"reader": "a long password"}'
        raise click.ClickException(f"{file} must hold names and passwords, as in {example}.")
    page = str(Path(__file__).parent / "shell/login.html")
    mend_login()
    return {
        "basic_auth": users,
        "login_template": page,
        "logout_template": page,
        "cookie_secret": secrets.token_urlsafe(),
    }


def _policy(allow_downloads: bool, address: str) -> bool | None:
    """Return whether visitors may download, or None if that depends on where each one is."""
    return allow_downloads or (None if address in LOOPBACK else False)


def _names_of(address: str) -> set[str]:
    """Return the host names that visitors may type. A page of any other origin cannot connect."""
    names = LOOPBACK - {"::1"}
    if address in LOOPBACK:
        return names
    cards = psutil.net_if_addrs().values()
    numbers = {own.address for card in cards for own in card if own.family == socket.AF_INET}
    return {*names, *numbers, address, socket.gethostname(), socket.getfqdn()}
