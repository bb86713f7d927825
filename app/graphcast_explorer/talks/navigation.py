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
from graphcast_explorer.talks import url
from graphcast_explorer.talks.names import fill_link
from graphcast_explorer.talks.talk import Stop, Talk
from graphcast_explorer.talks.url import DETAIL, STARTED, Words
from graphcast_explorer.talks.url_reader import (
    UrlParameters,
    camera,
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
    """Follows links. A link's model and data may take time to open, so the rest waits for them."""

    def __init__(self, screen: Screen, talk: Talk | None = None) -> None:
        self.screen, self._state, self.talk = screen, screen.state, talk or Talk.read()
        self.refused: Words = {}  # of the last link
        self.unknown: Words = {}  # the refused words that name no setting
        self._asked = UrlParameters({})
        self._awaited: tuple[str, str] | None = None
        self._init = None
        self._is_whole = False  # what the link does not name goes back to its default
        self._stop: Stop | None = None  # whose view is to be shown
        self._stops_link: str | None = None  # the link of the last stop that was shown
        self._state.param.watch(lambda chosen: self._suit_the_tour(chosen.new), "model")
        self._state.param.watch(self._go_on, ["run", "model", "data", "opening"])
        self._suit_the_tour(self._state.model)
        self._working: dict[tuple[str, str], str] = {}  # last link by model and data, oldest first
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

    def instead_of(self, key: str) -> list[str]:
        """Return the labels on offer for a word of the last link that was refused.

        For the word by which another tab chooses its figure, they are this tab's own.
        """
        view = self.screen.view
        if key != view.chooser and any(key == own.chooser for own in self.screen.views.values()):
            return [f"{view.chooser}={name}" for name in view.param[view.chooser].get_range()]
        return self._asked.offered.get(key, [])

    @property
    def is_waiting(self) -> bool:
        return self._awaited is not None

    def dress(self, words: Words) -> None:
        """Apply the parameters that need no drawing, before the page is in the browser."""
        with self._steering():
            UrlParameters(words).apply(self.screen, "tab", "theme", "presenting")

    def go(self, words: Words, is_whole: bool = False) -> None:
        screen, state = self.screen, self._state
        asked = self._asked = UrlParameters(words)
        with self._steering():
            asked.apply(screen, "theme", "presenting")
            self._turn_to_the_stop()
            choice = asked.among(state, "model", "case", "data") | asked.take("init", initial_time)
            if asked.refused:  # something else must not stand in for what was asked for
                asked.open, self._stop, is_whole = {}, None, False
            else:
                self._choose(choice)
        self._awaited, self._init = (state.model, state.data), choice.get("init")
        self._is_whole, self.refused = is_whole or bool(self._stop), dict(asked.refused)
        self._go_on()

    def return_to(self, words: Words) -> None:
        """Go to a link that the page wrote earlier, and leave nothing of the present view."""
        defaults = {"theme": "light", "presenting": "0", "stop": "0", "case": "", "pace": "8"}
        self.go(defaults | words, is_whole=True)

    def words_of(self, stop: Stop) -> Words:
        """Return a stop's link for the model and data that are open."""
        return url.of_the_view(url.parse(fill_link(stop.link, self._state.run)))

    def _suit_the_tour(self, model: str) -> None:
        """Each network has a tour of its own, so choosing the other one ends a tour."""
        talk = self.talk.suited(self._state.catalogue.architecture(model).has_messages)
        if talk is not self.talk:
            self.screen.stop, self._stop, self._stops_link = 0, None, None
        self.talk, self.screen.stop_names = talk, [stop.name for stop in talk.stops]

    def _turn_to_the_stop(self) -> None:
        """Take the stop's own view, unless the link names one, or the stop keeps the last."""
        screen, asked = self.screen, self._asked
        named = UrlParameters(asked.open).among(self._state, "model")
        self._suit_the_tour(named.get("model", self._state.model))
        number = asked.value("stop", self.talk.number_of)
        edition = asked.value(url.EDITION, str)
        screen.stop, self._stop = screen.stop if number is None else number, None
        if not number:
            return
        stop = self.talk.stops[number - 1]
        screen.edition = "" if self.talk.is_the_tour else stop.edition
        if edition not in (None, stop.edition):  # the talk was edited
            asked.open, self._stops_link = {}, None
        is_kept = not stop.line and stop.link == self._stops_link
        self._stops_link = stop.link
        if stop.link and "tab" not in asked.open and not is_kept:
            own = url.parse(stop.link)
            asked.open = {key: own[key] for key in url.CHOICE if key in own} | asked.open
            self._stop = stop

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
        screen, state, asked = self.screen, self._state, self._asked
        if self._awaited is None or screen.is_steered:
            return
        if self._awaited != (state.model, state.data):  # the visitor chose otherwise meanwhile
            asked.open, self._awaited, self._init = {}, (state.model, state.data), None
            self._is_whole = bool(self._stop)
        if state.opening or state.missing:
            return
        if state.run and isinstance(self._init, np.datetime64) and self._init != state.init:
            asked.open, asked.refused, self._is_whole = {}, {"init": str(self._init)[:16]}, False
        elif state.run and self._stop:
            asked.open = url.without(self.words_of(self._stop), *url.CHOICE) | asked.open
        if state.run and self._is_whole:
            asked.open = {"layer": "0", "members": "1", "place": ""} | asked.open
        self._awaited = None
        with self._steering():
            self._set_up_the_view()
        screen.wake()
        self.unknown = asked.open if state.run else {}
        refused = self.refused = asked.refused | self.unknown
        named = ", ".join(f"{key}={word}"[:60] for key, word in list(refused.items())[:5])
        screen.problem = named and f"That asks for what is not on offer here: {named}."

    def _set_up_the_view(self) -> None:
        screen, state, asked = self.screen, self._state, self._asked
        asked.apply(screen, "tab")
        view, state.playing = screen.view, False
        with view.drawn_once():
            for settings in (view, *view.figures.values()) if self._is_whole else ():
                settings.reset()
            screen.wake()
            self._apply(UrlParameters(asked.open), view, "")  # a store brings fields of its own
            self._let_the_run_limit_an_experiment()
            asked.apply(state, "steps", "pace")
            if state.fields is not None:
                self._choose_the_field()
                self._choose_the_lead()
            self._apply(asked, view, "", with_figures=True)
            cameras = {name: asked.value(url.CAMERA + name, camera) for name in view.figure.panels}
            if any(cameras.values()):
                view.figure.aim({name: own for name, own in cameras.items() if own})
        for tab, other in screen.views.items():
            before = f"{url.slug(tab)}."
            if any(key.startswith(before) for key in asked.open):
                with other.drawn_once():
                    self._apply(asked, other, before, with_figures=True)
        if asked.value("play", flag):
            (view.reel.owner if view.reel else state).playing = True

    def _let_the_run_limit_an_experiment(self) -> None:
        """Without `steps`, it would have the default length and lengthen the run to that."""
        words, has_a_length = self._asked.open, "length" in self.screen.view.figure.defaults
        if has_a_length and {STARTED, "run"} <= words.keys() and "steps" not in words:
            words.setdefault(f"{DETAIL}length", words["run"])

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
        differs = steps > has or (steps and members > state.members_wanted)
        if self._is_whole:  # so a longer forecast, or an ensemble, would be another picture
            lead, steps = steps if lead is None else lead, steps or has
            differs = (steps, members) != (has, state.members_wanted)
        if steps and differs:
            state.restart(steps, until=lead, members=members, planned=planned)
        elif lead is not None:
            state.follow_until, state.lead = lead, min(lead, state.last_lead)

    @contextmanager
    def _steering(self) -> Iterator[None]:
        self.screen.is_steered = True
        try:
            yield
        finally:
            self.screen.is_steered = False


def _steps_and_members(word: str) -> tuple[int, int]:
    steps, members = word.split(",")
    return _STEPS(steps), _MEMBERS(members)
