"""Rehearsing a talk without a browser, so that all that it fetches and computes is on disk."""

import time
from collections.abc import Callable, Sequence
from typing import Any

from graphcast import InputError
from graphcast.cloud import cache
from graphcast.cloud.home import home
from graphcast_explorer.explorer import Explorer
from graphcast_explorer.session.catalogue import Catalogue
from graphcast_explorer.talks import tour, url
from graphcast_explorer.tasks.jobs import picture_jobs

KEPT_AS = "talk"  # in `graphcast cache`
_THE_CHOICE = "model", "case", "data", "init"


def prepare_talk(
    options: dict[str, Any], slides: Sequence[str], say: Callable[[str], None]
) -> None:
    """`options` are the catalogue's. A link to a stop of the tour stands for all of its stops."""
    failed = 0
    with cache.keeping(KEPT_AS):
        catalogue = Catalogue.gather(**options)
        if catalogue.problems:
            raise InputError("\n".join(catalogue.problems))
        for link in (*slides, "stop=1"):
            explorer, words = Explorer(catalogue=catalogue), url.parse(link)
            if not words:
                raise InputError(f"{link} names no view. Copy a link from the address bar.")
            _open(explorer, {key: word for key, word in words.items() if key in _THE_CHOICE})
            say(explorer.state.provenance)
            for title, view in _views(link, words).items():
                began = time.monotonic()
                problem = _rehearse(explorer, view)
                failed += bool(problem)
                say(f"  {title} ({time.monotonic() - began:.0f} s){problem and ': '}{problem}")
    if failed:
        raise InputError(f"{failed} of those views would fail on the day. The others are ready.")
    say(f"Ready, in {home()}. On the day, give the same options without --prepare and --link.")


def _views(link: str, words: url.Words) -> dict[str, url.Words]:
    views = {link.rpartition("?")[2]: words} if "tab" in words or "stop" not in words else {}
    stops = enumerate(tour.STOPS if "stop" in words else (), 1)
    return views | {stop.title: {"stop": str(number)} for number, stop in stops}


def _open(explorer: Explorer, choice: url.Words) -> None:
    state = explorer.state
    explorer.go_to("", **choice)
    for download in state.missing:
        download.fetch()  # here, for its progress bar
    state.download()
    if problem := state.problem or explorer.screen.problem:
        raise InputError(problem)


def _rehearse(explorer: Explorer, words: url.Words) -> str:
    """Returns its problem, if any. With no event loop, every job has ended when `go_to` returns."""
    earlier = picture_jobs()
    explorer.go_to("", **words)
    state, view = explorer.state, explorer.screen.view
    if state.case and not state.computed:  # the slide is there for Run forecast to be pressed
        state.start()
    reads_truth = explorer.screen.reads("lead") and view is not explorer.views["Layers"]
    for lead in (state.lead, *(range(state.last_lead + 1) if reads_truth else ())):
        state.lead = lead
        failures = (job.problem for job in picture_jobs() - earlier)
        if problem := view.problem.text or state.problem or max(failures, default=""):
            return problem
    if inspection := getattr(view, "inspection", None):
        if state.computed < inspection.number:
            state.start(inspection.number)
        inspection.keep()
    return state.problem
