"""Writing a talk, or some links, as a handout from the command line."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from graphcast import InputError
from graphcast._util import replacing
from graphcast.cloud import format_size
from graphcast_explorer.panel_workarounds import load_extensions
from graphcast_explorer.session.catalogue import Catalogue
from graphcast_explorer.session.state import Session
from graphcast_explorer.shell.screen import Screen
from graphcast_explorer.talks import url
from graphcast_explorer.talks.handout.document import HANDOUT, Handout
from graphcast_explorer.talks.navigation import Navigator
from graphcast_explorer.talks.rehearsal import Say, checked, problem_of, visit
from graphcast_explorer.talks.talk import Talk
from graphcast_explorer.views.timeline import Timeline


def export_talk(
    options: dict[str, Any], talk: Talk, links: Sequence[str], out: Path, overwrite: bool, say: Say
) -> None:
    """Write the links' views, after a talk of one's own. With neither, write the tour.

    A link that names a stop and no tab stands for the whole talk, on that model and data.
    """
    with replacing(out, HANDOUT, overwrite) as draft:
        catalogue = checked(Catalogue.gather(**options), talk)
        handout, is_stated = Handout(), False
        load_extensions()
        has_the_talk = any(map(_is_the_talk, links)) or (links and talk.is_the_tour)
        for link in _each_once(links if has_the_talk else ("stop=1", *links)):
            navigator = Navigator(screen := Screen(Session(catalogue)), talk)
            screen.state.results.may_fetch_any_amount = True
            timeline = Timeline(screen.state)
            for view in screen.views.values():
                view.__panel__()
            for title, problem in visit(navigator, link, _is_the_talk(link), say):
                _refuse(title, problem)
                say(f"  {title}")
                is_later = _is_the_talk(link) and screen.stop > 1
                is_kept = is_later and not navigator.talk.stops[screen.stop - 1].line
                recording = handout.add(navigator, timeline, same_view=is_kept)
                for _ in recording.steps() if recording else ():
                    _refuse(title, problem_of(screen))
                    if handout.large_size and not is_stated:
                        is_stated = True
                        say(f"{handout.large_size}, or more with later stops. Ctrl-C stops it.")
        handout.write(draft)
    say(f"Wrote {out} ({format_size(out.stat().st_size)}).")


def _each_once(links: Sequence[str]) -> list[str]:
    """Links to several stops on one model and date all stand for the same talk."""
    keys = (
        url.join(url.without(url.parse(link), "stop")) if _is_the_talk(link) else n
        for n, link in enumerate(links)
    )
    return list(dict(zip(keys, links, strict=True)).values())


def _is_the_talk(link: str) -> bool:
    return "stop" in url.parse(link) and "tab" not in url.parse(link)


def _refuse(title: str, problem: str) -> None:
    if problem:
        raise InputError(f"Nothing was written, since “{title}” cannot be shown: {problem}")
