"""Rehearsing a talk without a page, so that all that it fetches and computes is on disk."""

import time
from collections.abc import Callable, Sequence
from typing import Any

from graphcast import InputError
from graphcast.cloud import cache, home
from graphcast.weather import is_remote
from graphcast_explorer.session.catalogue import Catalogue
from graphcast_explorer.session.state import Session
from graphcast_explorer.shell.screen import Screen
from graphcast_explorer.talks import tour, url
from graphcast_explorer.talks.navigation import Navigator

KEPT_AS = "talk"  # in `graphcast cache`
_THE_CHOICE = "model", "case", "data", "init"


def prepare_talk(
    options: dict[str, Any], slides: Sequence[str], say: Callable[[str], None]
) -> None:
    """Load each slide's data, and the tour's. `options` are the catalogue's.

    A link to a stop of the tour stands for all of its stops. One that fails stops no other.
    """
    failed = 0
    with cache.keeping(KEPT_AS):
        catalogue = Catalogue.gather(**options)
        if catalogue.problems:
            raise InputError("\n".join(catalogue.problems))
        for link in (*slides, "stop=1"):
            screen, words = Screen(Session(catalogue)), url.parse(link)
            navigator, screen.state.results.prepares = Navigator(screen), True
            if problem := _open(screen, navigator, words):
                failed += 1
                say(f"{link}: {problem}")
                continue
            say(screen.state.provenance)
            for title, view in _views(link, words).items():
                began = time.monotonic()
                navigator.go(view)
                problem = screen.problem or _rehearse(screen)
                failed += bool(problem)
                say(f"  {title} ({time.monotonic() - began:.0f} s){problem and ': '}{problem}")
    if failed:
        raise InputError(f"{failed} of those views would fail on the day. The others are ready.")
    say(f"Ready, in {home()}. On the day, give the same options without --prepare and --link.")


def _views(link: str, words: url.Words) -> dict[str, url.Words]:
    views = {link.rpartition("?")[2]: words} if "tab" in words or "stop" not in words else {}
    stops = enumerate(tour.STOPS if "stop" in words else (), 1)
    return views | {stop.title: {"stop": str(number)} for number, stop in stops}


def _open(screen: Screen, navigator: Navigator, words: url.Words) -> str:
    """Open a link's model and data, and return the problem with that, if any."""
    if not words:
        return "That names no view. Copy a link from the address bar."
    navigator.go({key: word for key, word in words.items() if key in _THE_CHOICE})
    try:
        for download in screen.state.missing:
            download.fetch()  # here, for its progress bar
    except InputError as error:
        return str(error)
    screen.state.download()
    return screen.state.problem or screen.problem


def _rehearse(screen: Screen) -> str:
    """Load the view at every lead, and return its problem, if any.

    With no event loop, each job has ended by the time that the change which asked for it returns.
    """
    state, view = screen.state, screen.view
    if state.case and not state.computed:  # the slide is there for Run forecast to be pressed
        state.start()
    if view.remark and view.ways and not view.problem.text:  # which would be taken on the day
        if view.figure.action and state.run and is_remote(state.run.fitted):
            link = f"{url.write(screen)}&experiment=1"
            return f"{view.remark}\n  To have that done now, add --link '{link}'"
        view.ways[0].take()
    plays = screen.reads("lead") and not screen.reads("stage")  # a trace waits for a pause
    for lead in (state.lead, *(range(state.last_lead + 1) if plays else ())):
        state.lead = lead
        if problem := view.problem.text or state.problem or view.remark:
            return problem
    return ""
