"""Rehearsing a talk without a browser, so that all that it fetches and computes is on disk."""

import time
from collections.abc import Callable, Sequence
from typing import Any

from graphcast import InputError
from graphcast.cloud import cache
from graphcast.cloud.home import home
from graphcast_explorer import links, tour
from graphcast_explorer.catalogue import Catalogue
from graphcast_explorer.explorer import Explorer

KEPT_AS = "talk"  # in `graphcast cache`


def prepare_talk(
    options: dict[str, Any], slides: Sequence[str], say: Callable[[str], None]
) -> None:
    """`options` are the catalogue's. A link to a stop of the tour stands for all of its stops."""
    with cache.keeping(KEPT_AS):
        catalogue = Catalogue.gather(**options)
        if catalogue.problems:
            raise InputError("\n".join(catalogue.problems))
        for link in (*slides, "stop=1"):
            explorer, words = Explorer(catalogue=catalogue), links.parse(link)
            if not words:
                raise InputError(f"{link} names no view. Copy a link from the address bar.")
            choice = {k: w for k, w in words.items() if k in ("model", "case", "data", "init")}
            _open(explorer, choice)
            say(explorer.state.provenance)
            views = (
                {link[link.find("?") + 1 :]: words} if "tab" in words or "stop" not in words else {}
            )
            if "stop" in words:
                views |= {stop.title: {"stop": str(n)} for n, stop in enumerate(tour.STOPS, 1)}
            for title, view in views.items():
                began = time.monotonic()
                _rehearse(explorer, view)
                say(f"  {title} ({time.monotonic() - began:.0f} s)")
    say(f"Ready, in {home()}. On the day, give the same options without --prepare and --link.")


def _open(explorer: Explorer, choice: links.Words) -> None:
    state = explorer.state
    explorer.go_to("", **choice)
    for download in state.missing:
        download.fetch()  # here, for its progress bar
    state.download()
    if problem := state.problem or explorer.screen.problem:
        raise InputError(problem)


def _rehearse(explorer: Explorer, words: links.Words) -> None:
    """With no event loop, every job has ended when `go_to` returns."""
    explorer.go_to("", **words)
    state, view = explorer.state, explorer.screen.view
    if state.case and not state.computed:  # the slide is there for Run forecast to be pressed
        state.start()
    if "lead" in view.follows and view is not explorer.views["Layers"]:
        for lead in range(state.last_lead + 1):
            state.lead = lead  # each lead reads its own truth
    if problem := view.problem.text or state.problem:
        raise InputError(problem)
    if inspection := getattr(view, "inspection", None):
        if state.computed < inspection.number:
            state.start(inspection.number)
        inspection.keep()
