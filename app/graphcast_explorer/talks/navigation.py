"""Setting the page up as a link asks, or a stop of the tour."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from graphcast.forecast import LONGEST
from graphcast_explorer.plots.controls import Way
from graphcast_explorer.session.catalogue import DEMO_DATA, DEMO_MODEL
from graphcast_explorer.session.selection import Selection
from graphcast_explorer.shell.screen import Screen
from graphcast_explorer.talks import tour, url
from graphcast_explorer.talks.url import DETAIL, STARTED, Words
from graphcast_explorer.talks.url_reader import (
    UrlParameters,
    choice_of,
    flag,
    initial_time,
    place,
    within,
)
from graphcast_explorer.views.base import View

_HOURS = range(0, 6 * LONGEST + 1, 6)
_STEPS, _MEMBERS = within(1, LONGEST), within(0, max(Selection.param.members.objects))


class Navigator:
    """A link's model and data may take time to open, so the rest of it waits for them."""

    def __init__(self, screen: Screen) -> None:
        self._screen, self._state = screen, screen.state
        self._asked = UrlParameters({})
        self._awaited: tuple[str, str] | None = None
        self._init, self._is_a_stop = None, False
        self._state.param.watch(self._go_on, ["run", "model", "data", "opening"])
        self._working: dict[tuple[str, str], str] = {}  # the last link of each, in that order
        for view in screen.views.values():
            view.follow, view.ways_back = self.go, self.ways_back

    def remember(self, link: str) -> None:
        """Keep the link of the present view to go back to, if its model and data work."""
        state = self._state
        if state.run and state.run.pairing is state.catalogue.paired(state.model, state.data):
            self._working.pop((state.model, state.data), None)
            self._working |= {} if state.problem else {(state.model, state.data): link}

    def ways_back(self) -> list[Way]:
        """Return the way to the last view of another model or data, or else to the demo."""
        state, demo = self._state, (DEMO_MODEL, DEMO_DATA)
        links = [link for of, link in self._working.items() if of != (state.model, state.data)]
        if links:
            return [Way("Go back", lambda: self.return_to(url.parse(links[-1])))]
        to_the_demo = Way("Back to the demo", lambda: self.go({"model": demo[0], "data": demo[1]}))
        return [] if (state.model, state.data) == demo else [to_the_demo]

    @property
    def is_waiting(self) -> bool:
        return self._awaited is not None

    def dress(self, words: Words) -> None:
        """Apply the parameters that need no drawing, before the page is in the browser."""
        with self._steering():
            UrlParameters(words).apply(self._screen, "tab", "theme", "presenting")

    def go(self, words: Words) -> None:
        screen, state = self._screen, self._state
        asked = self._asked = UrlParameters(words)
        with self._steering():
            asked.apply(screen, "theme", "presenting")
            screen.param.update(asked.take("stop", within(0, len(tour.STOPS))))
            choice = asked.among(state, "model", "case", "data") | asked.take("init", initial_time)
            if asked.refused:  # something else must not stand in for what was asked for
                asked.open.clear()
            else:
                self._choose(choice)
        self._awaited, self._init = (state.model, state.data), choice.get("init")
        self._is_a_stop = bool(screen.stop) and "stop" in words and "tab" not in words
        self._go_on()

    def return_to(self, words: Words) -> None:
        """Go to a link that the page wrote earlier.

        What it does not name goes to its default, except in the tabs that are out of its view.
        """
        defaults = {"theme": "light", "presenting": "0", "stop": "0", "layer": "0", "members": "1"}
        defaults |= {"case": "", "place": "", "pace": "8"}
        defaults |= {} if "run" in words else {"lead": "0"}
        with self._steering():
            self._screen.view.active = False  # so that no job starts for the defaults
            if view := self._screen.views.get(words.get("tab", "")):
                for settings in view, *view.figures.values():
                    settings.reset()
        self.go(defaults | words)

    def _choose(self, choice: dict[str, Any]) -> None:
        state, before = self._state, self._state.choice
        if choice.get("case"):  # it brings its own data and time
            state.param.update(model=choice.get("model", state.model), case=choice["case"])
        elif "model" in choice and "data" not in choice and choice["model"] != state.model:
            state.param.update(choice, data=state.catalogue.data_for(choice["model"], state.data))
        else:
            state.param.update(choice)
        if choice and state.choice == before and state.can_try_again and not state.run:
            state.try_again()

    def _go_on(self, *_: object) -> None:
        screen, state, asked = self._screen, self._state, self._asked
        if self._awaited is None or screen.is_steered:
            return
        if self._awaited != (state.model, state.data):  # the visitor chose otherwise meanwhile
            asked.open, self._awaited, self._init = {}, (state.model, state.data), None
        if state.opening or state.missing:
            return
        if state.run and isinstance(self._init, np.datetime64) and self._init != state.init:
            asked.open, asked.refused = {}, {"init": str(self._init)[:16]}
        elif state.run and self._is_a_stop:
            asked.open = tour.STOPS[screen.stop - 1].words(state.run) | asked.open
        self._awaited = None
        with self._steering():
            self._set_up_the_view()
        screen.wake()
        refused = asked.refused | (asked.open if state.run else {})
        named = ", ".join(f"{key}={word}"[:60] for key, word in list(refused.items())[:5])
        screen.problem = named and f"That asks for what is not on offer here: {named}."

    def _set_up_the_view(self) -> None:
        screen, state, asked = self._screen, self._state, self._asked
        asked.apply(screen, "tab")
        view, state.playing = screen.view, False
        with view.drawn_once():
            screen.wake()
            self._apply(UrlParameters(asked.open), view, "")  # a store brings fields of its own
            asked.apply(state, "steps", "pace")
            if state.fields is not None:
                self._choose_the_field()
                self._choose_the_lead()
            self._apply(asked, view, "", with_figures=True)
        for tab, other in screen.views.items():
            before = f"{url.slug(tab)}."
            if any(key.startswith(before) for key in asked.open):
                with other.drawn_once():
                    self._apply(asked, other, before, with_figures=True)
        if asked.value("play", flag):
            (view.reel.owner if view.reel else state).playing = True

    def _apply(
        self, asked: UrlParameters, view: View, before: str, with_figures: bool = False
    ) -> None:
        view.offer()
        for name in view.defaults:  # in order, since one may reset another
            if name != "enlarged":
                asked.apply(view, name, prefix=before)
        panels = {name: name for figure in view.figures.values() for name in ("", *figure.panels)}
        if (panel := asked.value(before + "enlarged", panels.__getitem__)) is not None:
            view.enlarged = panel
        if with_figures and view.offer(*view.figures.values()):
            for figure, prefix in url.prefixes(view, before).items():
                if starts := asked.value(prefix.removeprefix(DETAIL) + STARTED, flag):
                    figure.unpin()
                for name in figure.defaults:  # in order, since one may decide another's options
                    asked.apply(figure, name, prefix=prefix)
                    view.offer(figure)
                if starts:
                    figure.start()

    def _choose_the_field(self) -> None:
        state, asked = self._state, self._asked
        layers = state.run.model.architecture.layers if state.run else 0
        field = asked.value("variable", choice_of(state.param.field))
        state.param.update(
            asked.among(state, "level")
            | asked.take("place", place)
            | asked.take("layer", within(0, layers)),
            field=field or state.field,
        )

    def _choose_the_lead(self) -> None:
        state = self._state
        steps = self._asked.value("run", _STEPS) or 0
        lead = self._asked.value("lead", lambda hours: _HOURS.index(int(hours)))
        if lead and lead > max(steps, state.last_lead) and not state.stored:
            steps = max(lead, state.steps)
        chosen = self._asked.among(state, "members")
        state.param.update(chosen)
        members = self._asked.value(url.ENSEMBLE, _MEMBERS)
        if members is None:
            members = state.ensemble_size if chosen else 0
        has = state.requested if state.running else state.computed
        planned = self._asked.value(url.PLANNED, _steps_and_members)
        if steps > has or (steps and members > state.members_wanted):
            state.restart(steps, until=lead, members=members, planned=planned)
        elif lead is not None:
            state.follow_until, state.lead = lead, min(lead, state.last_lead)

    @contextmanager
    def _steering(self) -> Iterator[None]:
        self._screen.is_steered = True
        try:
            yield
        finally:
            self._screen.is_steered = False


def _steps_and_members(word: str) -> tuple[int, int]:
    steps, members = word.split(",")
    return _STEPS(steps), _MEMBERS(members)
