"""Setting the page up as a link asks, or a stop of the tour."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import param

from graphcast import InputError
from graphcast.archive import LONGEST
from graphcast.weather.times import parse_time
from graphcast_explorer import links, tour
from graphcast_explorer.links import DETAIL, Words
from graphcast_explorer.screen import Screen


class Navigator:
    """A link's model and data may take time to open, so the rest of it waits for them."""

    def __init__(self, screen: Screen) -> None:
        self._screen, self._state = screen, screen.state
        self._words: Words = {}  # those that are yet to be acted on
        self._refused: Words = {}
        self._awaited: tuple[str, str] | None = None
        self._init, self._is_a_stop = None, False
        self._state.param.watch(self._go_on, ["run", "model", "data", "opening"])

    @property
    def is_waiting(self) -> bool:
        return self._awaited is not None

    def dress(self, words: Words) -> None:
        """What can be done before the page is in the browser."""
        self._words = dict(words)
        with self._steering():
            self._set(self._screen, "tab", "theme", "presenting")

    def go(self, words: Words) -> None:
        screen, state = self._screen, self._state
        self._words, self._refused, self._awaited = dict(words), {}, None
        with self._steering():
            self._set(screen, "theme", "presenting")
            screen.param.update(self._take("stop", partial(_within, 0, len(tour.STOPS))))
            choice = self._chosen(state, "model", "case", "data") | self._take("init", parse_time)
            if not self._refused:
                self._choose(choice)
        if self._refused:  # something else must not stand in for what was asked for
            self._words = {}
        self._awaited, self._init = (state.model, state.data), choice.get("init")
        self._is_a_stop = bool(screen.stop) and "stop" in words and "tab" not in words
        self._go_on()

    def _choose(self, choice: dict[str, Any]) -> None:
        state = self._state
        if choice.get("case"):  # it brings its own data and time
            state.param.update(model=choice.get("model", state.model), case=choice["case"])
        elif "model" in choice and "data" not in choice and choice["model"] != state.model:
            state.param.update(choice, data=state.catalogue.data_for(choice["model"], state.data))
        else:
            state.param.update(choice)

    def _go_on(self, *_: object) -> None:
        screen, state = self._screen, self._state
        if self._awaited is None or screen.is_steered:
            return
        if self._awaited != (state.model, state.data):  # the visitor chose otherwise meanwhile
            self._words, self._init, self._is_a_stop = {}, None, False
        elif state.opening or state.missing:
            return
        self._awaited = None
        if state.run and self._init is not None and self._init != state.init:
            self._words, self._refused = {}, {"init": str(self._init)[:16]}
        elif state.run and self._is_a_stop:
            self._words = tour.STOPS[screen.stop - 1].words(state.run) | self._words
        with self._steering():
            self._set_up_the_view()
        screen.wake()
        refused = self._refused | (self._words if state.run else {})
        named = ", ".join(f"{key}={word}"[:60] for key, word in list(refused.items())[:5])
        screen.problem = named and f"That asks for what is not on offer here: {named}."

    def _set_up_the_view(self) -> None:
        screen, state = self._screen, self._state
        self._set(screen, "tab")
        view, state.playing = screen.view, False
        own = links.settings_of(view)
        for other in screen.views.values():  # so that nothing is drawn that will not be seen
            other.active &= other is view or other.is_alone
        self._set(view, *own, provisionally=True)
        self._set(state, "steps")
        self._set_the_weather()
        screen.wake()
        self._set(view, *own)  # some of its options are known only now
        if view.is_built and (detail := view.detail):
            self._set(detail, *links.settings_of(detail), prefix=DETAIL)
        self._set_the_weather(finally_=True)
        if (
            state.run
            and hasattr(view, "has_a_result")
            and self._words.pop("experiment", "0") == "1"
        ):
            view.show_result()  # type: ignore[attr-defined]
        if self._words.pop("play", "0") == "1":
            (view.reel.owner if view.reel else state).playing = True

    def _set_the_weather(self, finally_: bool = False) -> None:
        """Twice, since a store of forecasts has its own fields and leads once its tab is awake."""
        state, words, refused = self._state, dict(self._words), dict(self._refused)
        if state.fields is None:
            return
        self._words |= {"field": word} if (word := self._words.pop("variable", None)) else {}
        layers = state.run.model.architecture.gnn_msg_steps if state.run else 0
        state.param.update(
            self._chosen(state, "field", "level")
            | self._take("place", links.place_of)
            | self._take("layer", partial(_within, 0, layers))
        )
        steps = self._take("run", partial(_within, 1, LONGEST)).get("run", 0)
        lead = self._take("lead", _lead).get("lead")
        if not finally_:
            self._words, self._refused = words, refused
            return
        if lead and lead > max(steps, state.last_lead) and not state.stored:
            steps = max(lead, state.steps)
        if steps > (state.requested if state.running else state.computed):
            state.restart(steps, until=lead)
        elif lead is not None:
            state.follow_until, state.lead = lead, min(lead, state.last_lead)

    def _set(
        self, owner: param.Parameterized, *names: str, prefix: str = "", provisionally: bool = False
    ) -> None:
        before = dict(self._words), dict(self._refused)
        owner.param.update(self._chosen(owner, *names, prefix=prefix))
        if provisionally:
            self._words, self._refused = before

    def _chosen(self, owner: param.Parameterized, *names: str, prefix: str = "") -> dict[str, Any]:
        return {
            name: value
            for name in names
            for value in self._take(
                prefix + name, partial(links.meaning, owner.param[name])
            ).values()
        }

    def _take(self, key: str, read: Callable[[str], Any]) -> dict[str, Any]:
        """Empty, if the link lacks the word or it means nothing here."""
        if (word := self._words.pop(key, None)) is not None:
            try:
                return {key: read(word)}
            except (LookupError, ValueError, InputError):
                self._refused[key] = word
        return {}

    @contextmanager
    def _steering(self) -> Iterator[None]:
        self._screen.is_steered = True
        try:
            yield
        finally:
            self._screen.is_steered = False


def _within(low: int, high: int, word: str) -> int:
    if not low <= int(word) <= high:
        raise ValueError(word)
    return int(word)


def _lead(hours: str) -> int:
    return range(0, 6 * LONGEST + 1, 6).index(int(hours))
