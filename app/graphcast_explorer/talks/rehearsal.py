"""Going through a talk without a browser: to check its links, to prepare it or to export it."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from graphcast import InputError
from graphcast.cloud import cache, home
from graphcast.weather import is_remote
from graphcast_explorer.session.catalogue import DEMO_DATA, DEMO_MODEL, Catalogue
from graphcast_explorer.session.state import Session
from graphcast_explorer.shell.screen import Screen
from graphcast_explorer.talks import url
from graphcast_explorer.talks.navigation import Navigator
from graphcast_explorer.talks.talk import Stop, Talk

KEPT_AS = "talk"  # in `graphcast cache`
Say = Callable[[str], None]
_OF_ANY_MODEL = {"tab", "mode", "lens", "kind", "place", "enlarged", "projection", "steps", "run"}


def check_links(talk: Talk, catalogue: Catalogue) -> None:
    """Raise `InputError` with the line of each link that would be refused. Nothing is computed."""
    if talk.is_the_tour:  # which suits any model
        return
    navigator, problems = _dry_navigator(catalogue, talk), []
    for number, stop in enumerate(talk.stops, 1):
        if stop.line and (refused := _refused(navigator, number, stop)):
            named = ", ".join(f"{key}={word}"[:60] for key, word in refused.items())
            offered = navigator.instead_of(next(iter(refused)))
            choices = f" Choose among {', '.join(offered)}." if 0 < len(offered) <= 20 else ""
            problems.append(f"{talk.name}, line {stop.line}: Not on offer here: {named}.{choices}")
    if problems:
        raise InputError("\n".join(problems))


def _dry_navigator(catalogue: Catalogue, talk: Talk) -> Navigator:
    navigator = Navigator(Screen(Session(catalogue)), talk)
    navigator.screen.state.results.is_dry = True
    return navigator


def _refused(navigator: Navigator, number: int, stop: Stop) -> url.Words:
    state, catalogue = navigator.screen.state, navigator.screen.state.catalogue
    navigator.go({"stop": str(number)})
    if state.opening and not catalogue.data[state.data].is_a_cloud_store:
        with suppress(InputError):  # the page says why they do not fit
            catalogue.pair(state.model, state.data)
            state.try_again()
    if state.run or navigator.refused:
        return navigator.refused
    # Its model or data is a download, so the demo stands in for what is the same in all.
    catalogue.pair(DEMO_MODEL, DEMO_DATA)
    stand_in = _dry_navigator(catalogue, navigator.talk)
    stand_in.go({"model": DEMO_MODEL, "data": DEMO_DATA})
    stand_in.go(url.without(stand_in.words_of(stop), *url.CHOICE))
    bad = {key: word for key, word in stand_in.refused.items() if key in _OF_ANY_MODEL}
    return bad or stand_in.unknown


def prepare_talk(options: dict[str, Any], talk: Talk, slides: Sequence[str], say: Say) -> None:
    """Load each slide's data, and the talk's. `options` are the catalogue's.

    A link to a stop stands for all of the talk's stops. One that fails stops no other.
    """
    failed = 0
    with cache.keeping(KEPT_AS):
        catalogue = checked(Catalogue.gather(**options), talk)
        for link in (*slides, "stop=1"):
            navigator, began = Navigator(Screen(Session(catalogue)), talk), time.monotonic()
            navigator.screen.state.results.prepares = True
            for title, problem in visit(navigator, link, "stop" in url.parse(link), say):
                problem = problem or _play_through(navigator.screen)
                failed += bool(problem)
                say(f"  {title} ({time.monotonic() - began:.0f} s){problem and ': '}{problem}")
                began = time.monotonic()
    if failed:
        raise InputError(f"{failed} of those views would fail on the day. The others are ready.")
    say(f"Ready, in {home()}. On the day, give the same options without --prepare and --link.")


def checked(catalogue: Catalogue, talk: Talk) -> Catalogue:
    """Return the catalogue, unless there is a problem with it or with the talk."""
    if catalogue.problems:
        raise InputError("\n".join(catalogue.problems))
    check_links(talk, catalogue)
    return catalogue


def visit(navigator: Navigator, link: str, whole_talk: bool, say: Say) -> Iterator[tuple[str, str]]:
    """Show a link's view, and perhaps each stop on its model. Yield each one's title and problem.

    With no event loop, each job has ended by the time that the change which asked for it returns.
    """
    words, state, query = url.parse(link), navigator.screen.state, link.rpartition("?")[2]
    if not words:
        yield link, "That names no view. Copy a link from the address bar."
        return
    if problem := _go(navigator, {key: words[key] for key in words if key in url.CHOICE}):
        yield query, problem
        return
    say(state.provenance)
    if "tab" in words or not whole_talk:
        yield query, _go(navigator, words) or _settle(navigator.screen)
    for number, stop in enumerate(navigator.talk.stops if whole_talk else (), 1):
        problem = _go(navigator, {"stop": str(number)}) or _settle(navigator.screen)
        yield stop.title(state), problem


def _go(navigator: Navigator, words: url.Words) -> str:
    """Follow a link, with the downloads that it needs, and return its problem, if any."""
    state = navigator.screen.state
    navigator.go(words)
    try:
        for download in state.missing:
            download.fetch()  # here, for its progress bar
    except InputError as error:
        return str(error)
    state.download()
    return navigator.screen.problem or ("" if state.run else state.problem)


def _settle(screen: Screen) -> str:
    """Press what would be pressed on the day, and return the view's problem, if any."""
    state, view = screen.state, screen.view
    if state.case and not state.computed:  # the slide is there for Run forecast to be pressed
        state.start(until=state.lead)
    if view.remark and view.ways and view.ways[0].computes and not view.problem.text:
        if view.figure.action and state.run and is_remote(state.run.fitted):
            return f"{view.remark}\n  To have that done, add &experiment=1 to the stop's link."
        view.ways[0].take()
    return problem_of(screen)


def _play_through(screen: Screen) -> str:
    if not (reel := screen.view.reel):
        return ""
    for value in (*reel.values, getattr(reel.owner, reel.name)):
        setattr(reel.owner, reel.name, value)
        if problem := problem_of(screen):
            return problem
    return ""


def problem_of(screen: Screen) -> str:
    return screen.view.problem.text or screen.state.problem or screen.view.remark or ""
