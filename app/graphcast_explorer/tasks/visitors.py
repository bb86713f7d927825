"""Tell a served page about its visitor."""

import asyncio
import gc
from collections.abc import Callable
from functools import partial
from hashlib import sha256
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

import panel as pn

from graphcast.model import return_free_memory

LOOPBACK = {"localhost", "127.0.0.1", "::1"}
VISITOR_COOKIE = "graphcast_visitor"


def session() -> Any:
    """Return Bokeh's session context, or None in a notebook or a script."""
    return pn.state.curdoc and pn.state.curdoc.session_context


def is_served() -> bool:
    """Return whether a server runs this page, rather than a notebook or a script."""
    return bool(session())


def visitor() -> str:
    """Return the visitor's identifier, which survives a reload once the page has set its cookie."""
    if not is_served():
        return ""
    known = pn.state.cookies.get(VISITOR_COOKIE, "")
    return known if known.isalnum() else sha256(session().id.encode()).hexdigest()[:24]


def is_at_this_machine() -> bool:
    """Return whether the visitor is at the server's machine, or has a tunnel to it.

    A proxy's connections are local too, but they ask for another host name.
    """
    if not is_served():
        return True
    request = session().request
    named = urlsplit(f"//{request.host}").hostname
    return named in LOOPBACK and ip_address(request.remote_ip).is_loopback


def asked_for() -> dict[str, str]:
    """Return the URL parameters with which the page was opened."""
    arguments = pn.state.session_args.items() if is_served() else ()
    words = {key: values[-1].decode(errors="replace") for key, values in arguments}
    return {key: word for key, word in words.items() if not key.startswith("bokeh")}


async def in_order(change: Callable[[], object]) -> None:
    """Call `change` under the page's lock, which a coroutine does not hold.

    Without the lock, Panel can deliver a later picture ahead of an earlier one.
    """
    if not (visit := session()):
        change()
        return
    changed = asyncio.get_running_loop().create_future()

    def under_the_lock() -> None:
        if visit.session.connection_count and not pn.state.loaded:
            # Panel drops what changes between the browser's fetching the page and showing it.
            pn.state.onload(partial(pn.state.execute, under_the_lock, schedule=True))
            return
        try:
            with pn.io.hold():
                change()
            changed.set_result(None)
        except Exception as error:
            changed.set_exception(error)

    pn.state.execute(under_the_lock, schedule=True)
    while not (changed.done() or visit.destroyed):
        await asyncio.wait([changed], timeout=1)
    if changed.done():
        changed.result()


def tidy_up(_session: object) -> None:
    """Give the memory of a session that has ended back to the system."""
    gc.collect()
    return_free_memory()
