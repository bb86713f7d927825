"""A tab: it shows one of its figures, and computes only while it is in view."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar

import panel as pn
import param

from graphcast import InputError
from graphcast.graph import Place
from graphcast_explorer.plots.controls import Notice, Part, Way
from graphcast_explorer.plots.player import Player
from graphcast_explorer.session.state import Session
from graphcast_explorer.style import page_look, when_stacked
from graphcast_explorer.tasks.jobs import explain
from graphcast_explorer.views.figure import Caption, Figure, Unready
from graphcast_explorer.views.settings import PASSING, Given, Offers, Settings
from graphcast_explorer.views.stage import Stage
from graphcast_explorer.views.timeline import Timeline

_CAPTION = when_stacked(":host { font-size: 14px !important; }")


@dataclass(frozen=True)
class Reel:
    """The parameter that a player steps through, and its values. Its owner has `playing`."""

    title: str
    owner: Any
    name: str
    values: range
    seconds: float  # of each frame, in an animation


class View(Settings, pn.viewable.Viewer):
    """A tab. Its parameters are the settings that its figures share, and the choice of figure."""

    active = param.Boolean(precedence=PASSING)
    enlarged = param.String(doc="The panel that fills the stage, if any.")

    kinds: ClassVar[Mapping[str, type[Figure]]]
    chooser: ClassVar[str] = "mode"  # the setting that names the figure, if there are several
    figures_share_their_work: ClassVar[bool] = False  # so that a link asks for it once

    def __init__(self, state: Session) -> None:
        super().__init__()
        self.state = state
        self.figures = {name: kind(self) for name, kind in self.kinds.items()}
        self.problem, self.caption = Notice(problem=True), Notice(css=_CAPTION)
        self.remark: str | None = None  # what stands in the figure's place, if anything does
        self.ways: list[Way] = []  # on from a problem or a remark
        self.ways_back: Callable[[], list[Way]] = list  # from a model or data that has failed
        self.display: Stage | None = None  # until it is put in a page, a view only loads its data
        self.on_drawn: Callable[[], None] = lambda: None
        self.follow: Callable[[dict[str, str]], None] = lambda _: None  # a link's parameters
        self.is_alone = False  # it has a notebook cell of its own
        self.is_recorded = False  # for a handout
        self._busy = self._stale = False
        self._seen: object = None
        self._scene = 0
        state.param.watch(self._on_change, [name for name in state.param if name != "name"])
        for owner in self, *self.figures.values():
            owner.param.watch(self._on_change, [name for name in owner.param if name != "name"])

    def __panel__(self) -> pn.Column:
        self.display = self.display or Stage(
            self.problem, self.caption, lambda: self.figure.press(), lambda: self.figure.cancel()
        )
        return self.display.layout

    def _repr_mimebundle_(self, include: Any = None, exclude: Any = None) -> Any:
        layout, self.is_alone, self.active = self.__panel__(), True, True
        timeline = [Timeline(self.state, can_run=True)] if "lead" in self.figure.reads else []
        cell = pn.Column(layout, *timeline, sizing_mode="stretch_width", height=620, **page_look())
        return cell._repr_mimebundle_(include, exclude)

    @property
    def figure(self) -> Figure:
        return self.figures[getattr(self, self.chooser, next(iter(self.figures)))]

    @property
    def needs_a_run(self) -> bool:
        return True

    @property
    def is_ready(self) -> bool:
        return self.state.run is not None or not self.needs_a_run

    @property
    def reel(self) -> Reel | None:
        if "lead" not in self.figure.reads or not self.state.last_lead:
            return None
        return Reel("Timeline", self.state, "lead", range(self.state.last_lead + 1), seconds=0.2)

    @property
    def heading(self) -> str:
        """The text at the end of the toolbar."""
        return self.figure.subject if self.enlarged in self.figure.panels else ""

    @property
    def subject(self) -> str:
        """The text that a saved picture needs beside its own titles."""
        return self.state.provenance

    @property
    def state_problem(self) -> str:
        return self.state.problem or self.state.catalogue.verification_data.problem

    def offers(self, given: Given) -> Offers:
        """Offer the figures that suit the model. If none does, the first says why."""
        suited = [name for name, figure in self.figures.items() if figure.suits(self.state)]
        names = suited or list(self.figures)[:1]
        return {self.chooser: ({name: name for name in names}, names[0])}

    def header(self) -> list[Part]:
        """Return the components that stay above all of the tab's figures."""
        return []

    def pick(self, place: Place) -> None:
        self.state.place = place

    def choose(self, **choices: Any) -> None:
        """Change settings of the figure, the tab and the session, with one drawing for all."""
        with self.drawn_once():
            for owner in self.figure, self, self.state:
                owner.param.update({k: choices.pop(k) for k in list(choices) if k in owner.param})

    def enlarge(self, panel: str) -> None:
        self.enlarged = "" if self.enlarged == panel else panel

    def try_again(self) -> None:
        """Start what has failed, or what waits for consent to a large transfer."""
        if self.state_problem:
            self.state.try_again()
            return
        with self.state.results.consenting(bool(self.figure.asks)), self.drawn_once():
            if self.figure.job and self.figure.job.failure:
                self.figure.start()
            self.state.results.forget_failures()

    def start_afresh(self) -> None:
        with self.drawn_once():
            for settings in self.figure, self:
                settings.reset()

    def given(self, figure: Figure) -> Given:
        read = {n: getattr(self if hasattr(type(self), n) else self.state, n) for n in figure.reads}
        values = read | {name: getattr(figure, name) for name in figure.defaults}
        return Given(**{k: tuple(v) if isinstance(v, list) else v for k, v in values.items()})

    def offer(self, *figures: Figure) -> bool:
        """Bring the options up to date with the session, and return whether it can be drawn."""
        if not self.is_ready:
            return False
        self.take_offers(Given())
        for figure in figures:
            figure.take_offers(self.given(figure))
        return True

    def refresh(self) -> None:
        """Draw after a change. Unless a player made it, the browser's frames are outdated."""
        self._scene += not Player.is_moving
        self._redraw()

    def _redraw(self) -> None:
        """Load and draw, and then start the jobs that this asked for, each of which redraws."""
        self._stale = True
        while self._stale and not self._busy:
            self._busy = True
            try:
                self._show()
            finally:
                self._busy = False
            self.on_drawn()

    @contextmanager
    def drawn_once(self) -> Iterator[None]:
        """Draw at the end of the block, so that no job starts for a choice that is half made."""
        was_busy, self._busy = self._busy, True
        try:
            yield
        finally:
            self._busy = was_busy
        self.refresh()

    def _inputs(self) -> object:
        if not self.active:
            return None
        own = [getattr(self, name) for name in self.defaults]
        given = self.is_ready and self.given(self.figure)
        return self.state_problem, self.state.place, self.figure.refusal, own, given

    def _on_change(self, *_: object) -> None:
        if self._busy:
            self._stale = True
            self._scene += not Player.is_moving
        elif self._inputs() != self._seen:
            self.refresh()

    def _show(self) -> None:
        figure = self.figure
        is_shown = self.active and self.offer(figure)
        if figure is not self.figure:  # it did not suit the model
            self.offer(figure := self.figure)
        figure.asked, figure.to_start = set(), set()
        self._stale, self._seen = False, self._inputs()
        if is_shown:
            with pn.io.hold(freeze=True):
                self._load_and_draw(figure, self.given(figure))
        else:
            self.problem.text = self.state_problem if self.active else ""
            self.remark, self.ways = None, self._mends() if self.active else []
            if self.display:
                self.display.offer(self.ways, is_a_question=False)
                (self.display.clear if self.active else self.display.put_away)()
                self.display.label(self._scene, is_waiting=False)
        self.state.results.want(self._redraw, figure.asked, figure.to_start)
        figure.to_start = set()

    def _load_and_draw(self, figure: Figure, given: Given) -> None:
        caption: Caption = ""
        display, remark, crash, ways = self.display, None, "", list[Way]()
        if display:
            display.prepare(figure, self.state.place)
        try:
            figure.begin_loading(given)
            data = figure.load(given)
            if display:
                figure.await_quick_jobs()
                caption = figure.draw(given, **data)
        except Unready as reason:
            remark, ways = str(reason) or figure.waiting, reason.ways
        except InputError as reason:
            remark, ways = str(reason), [Way("Reset this tab", self.start_afresh)]
        except Exception as error:
            remark, crash = "", explain(error)  # or an earlier choice would pass for this one
            ways = [Way("Reset this tab", self.start_afresh)]
        refusal = "" if figure.hides(given) >= set(figure.typed) else figure.refusal
        self.problem.text = crash or self.state_problem or figure.failure or refusal
        self.remark, self.ways = remark, ways if crash else self._mends() or ways
        if display:
            has_a_credit = "lead" in figure.reads and not self.is_recorded  # which has its own
            display.heading.text = self.heading
            display.credit.text = self.state.credit if has_a_credit else ""
            question = self.state.asks if self.state_problem else figure.asks
            display.offer(self.ways, bool(question))
            controls = self._toolbar(display, figure, given)
            display.show(figure, controls, self.header(), self.enlarged, caption, remark)
            display.label(self._scene, bool(figure.waiting))

    def _mends(self) -> list[Way]:
        """Return the ways on from the session's problem, or else from the figure's failure."""
        state = self.state
        if not self.state_problem:
            is_failed = self.figure.failure
            return [Way(self.figure.asks or "Try again", self.try_again)] if is_failed else []
        if state.asks:
            return [Way(state.asks, self.try_again)]
        retry = [Way("Try again", self.try_again)] if state.can_try_again else []
        return retry + (self.ways_back() if state.problem else [])

    def _toolbar(self, display: Stage, figure: Figure, given: Given) -> list:
        unused, hidden = set(self.defaults) - {self.chooser, *figure.reads}, figure.hides(given)
        shared = self.widgets(unused | hidden)
        first = [widget for widget in shared if self.chooser in widget.css_classes]
        pickers = display.field_pickers(self.state, set(figure.reads) - hidden)
        own = [*figure.widgets(hidden), *figure.extra_controls()]
        rest = [widget for widget in shared if widget not in first]
        return [*first, *pickers, *rest, *own]
