"""Writing a view as URL parameters."""

from typing import Any
from urllib.parse import parse_qsl, urlencode

import param

from graphcast import CASES
from graphcast.cloud import MODELS
from graphcast.weather import Case, format_time
from graphcast_explorer.session.catalogue import DATA_LABELS
from graphcast_explorer.shell.screen import TABS, Screen
from graphcast_explorer.views.base import View
from graphcast_explorer.views.figure import Figure

Words = dict[str, str]
DETAIL = "detail."  # before the settings of the chosen part of a tab
STARTED = "experiment"  # for a figure whose work on demand has been started
ENSEMBLE = "ensemble"  # the members to run, if they are not as many as are chosen
PLANNED = "planned"  # the steps and members that a run was to have, if it was stopped
CAMERA = "camera."  # before the name of a globe's or a map's panel
EDITION = "edition"  # of the stop's link, so that a reload notices an edit of the talk
CHOICE = "model", "case", "data", "init"
OF_THE_PRESENTER = "theme", "presenting", "stop", EDITION
_SHORT_NAMES = {
    "model": {download.title: name for name, download in MODELS.items()},
    "data": {label: name for name, label in DATA_LABELS.items()},
}


def parse(link: str) -> Words:
    """Return the URL parameters of a whole address, or of its query."""
    query = link.strip().rpartition("?")[2].partition("#")[0]
    return dict(parse_qsl(query, keep_blank_values=True))


def write(screen: Screen) -> str:
    state, view = screen.state, screen.view
    words = _words(screen, "tab") | _words(state, "model")
    words |= _words(state, "case" if state.case else "data")
    if state.run:
        words["init"] = format_time(state.init).replace(" ", "T")
    words |= _words(state, "steps")
    if steps := state.requested if state.running else state.computed:
        words["run"] = str(steps)
    words |= _words(state, "members") if state.ensemble_size else {}
    if steps and state.members_wanted != state.ensemble_size:
        words[ENSEMBLE] = str(state.members_wanted)
    if steps and state.is_stopped:
        words[PLANNED] = plain((state.requested, state.members_requested))
    if state.last_lead and (state.stored or not state.running):
        words["lead"] = str(6 * state.lead)
    if name := state.variable if screen.reads("variable") else state.field:
        words |= {"variable": name} | (_words(state, "level") if state.is_aloft(name) else {})
    words |= _words(state, "pace") if _is_changed(state, "pace") else {}
    words |= {"layer": str(state.layer)} if state.layer else {}
    words |= {"place": plain(state.place)} if state.place or state.case else {}
    for tab, other in screen.views.items():
        before = "" if other is view else f"{slug(tab)}."
        words |= {} if before and screen.stop else _of_a_view(other, before)
    if state.layer and words.get("stage") == str(state.layer):  # which says the same
        del words["stage"]
    words |= {CAMERA + panel: plain(own) for panel, own in view.figure.cameras.items()}
    words |= _words(screen, *(n for n in OF_THE_PRESENTER if _is_changed(screen, n)))
    if screen.stop and (name := screen.stop_names[screen.stop - 1]):
        words["stop"] = name
    return join(words if screen.stop else without(words, EDITION))


def join(words: Words) -> str:
    return "?" + urlencode(words, safe=",:")


def of_the_view(words: Words) -> Words:
    """Return a link without the presenter's choices, and without the work of hidden figures."""
    others = {slug(name) for tab, view in TABS.items() for name in (tab, *view.kinds)}
    hidden = [key for key in words if "." in key and key.partition(".")[0] in others]
    return without(words, *OF_THE_PRESENTER, *hidden)


def without(words: Words, *keys: str) -> Words:
    return {key: word for key, word in words.items() if key not in keys}


def slug(name: str) -> str:
    return name.lower().replace(" ", "-")


def prefixes(view: View, before: str) -> dict[Figure, str]:
    """Return what goes before each figure's settings, given what goes before its view's."""
    named = {figure: f"{before}{slug(name)}." for name, figure in view.figures.items()}
    return named if before else named | {view.figure: DETAIL}


def _of_a_view(view: View, before: str) -> Words:
    """Return the parameters of a tab's figure, if that is in view.

    Out of view, only work that was started has any, which begin with its tab's or figure's name.
    """
    words: Words = {}
    for figure, prefix in prefixes(view, before).items():
        is_chosen = figure is view.figure
        is_started = figure.is_started and (is_chosen or not view.figures_share_their_work)
        if is_started or (is_chosen and not before):
            words |= {before + key: word for key, word in _words(view, *view.changed()).items()}
            words |= {prefix + key: word for key, word in _words(figure, *figure.changed()).items()}
        if is_started:
            words[prefix.removeprefix(DETAIL) + STARTED] = "1"
    return words


def plain(value: object) -> str:
    if isinstance(value, list | tuple):
        return ",".join(map(plain, value))
    if isinstance(value, float):
        return f"{value:.6g}"
    return "" if value is None else str(int(value) if isinstance(value, bool) else value)


def word_for(parameter: param.Parameter, value: Any) -> str:
    if isinstance(value, Case):
        return next(name for name, case in CASES.items() if case is value)
    if isinstance(value, str):
        return _SHORT_NAMES.get(str(parameter.name), {}).get(value, value)
    return plain(value)


def _words(owner: param.Parameterized, *names: str) -> Words:
    return {name: word_for(owner.param[name], getattr(owner, name)) for name in names}


def _is_changed(owner: param.Parameterized, name: str) -> bool:
    return getattr(owner, name) != type(owner).param[name].default
