"""What every tab shares: it is built when first opened, and draws only while it is in view."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar

import panel as pn
import param

from graphcast_explorer.plots.controls import Notice, Part, dropdown
from graphcast_explorer.session.run import Run
from graphcast_explorer.session.state import State
from graphcast_explorer.style import page_look
from graphcast_explorer.tasks.jobs import explain
from graphcast_explorer.views.timeline import Timeline

PASSING = -1  # the precedence of a parameter that a link leaves out


@dataclass(frozen=True)
class Reel:
    """What plays: a parameter and its values. Its owner has `playing` too."""

    title: str
    owner: Any
    name: str
    values: range
    seconds: float  # of each frame, in an animation


class View(pn.viewable.Viewer):
    active = param.Boolean(precedence=PASSING)

    follows: ClassVar[tuple[str, ...]] = ()  # the state's parameters that change the picture

    def __init__(self, state: State) -> None:
        super().__init__()
        self.state = state
        self.problem, self.caption = Notice(problem=True), Notice()
        self.on_drawn: Callable[[], None] = lambda: None
        self.is_alone = False  # it has a notebook cell of its own
        self._parts: list[Part] = []
        self._drawing = self._stale = False
        self._body = pn.Column(sizing_mode="stretch_both")
        self._layout = pn.Column(
            self.problem,
            self._body,
            sizing_mode="stretch_both",
            margin=(6, 10, 0, 10),
            css_classes=["view"],
        )
        state.param.watch(self.refresh, ["run", "problem", *self.follows])
        self.param.watch(self.refresh, [name for name in self.param if name != "name"])

    def __panel__(self) -> pn.Column:
        return self._layout

    def _repr_mimebundle_(self, include: Any = None, exclude: Any = None) -> Any:
        self.is_alone = self.active = True
        timeline = [Timeline(self.state, can_run=True)] * bool(self.follows)
        cell = pn.Column(self, *timeline, sizing_mode="stretch_width", height=620, **page_look())
        return cell._repr_mimebundle_(include, exclude)

    @property
    def is_built(self) -> bool:
        return bool(self._parts)

    @property
    def detail(self) -> param.Parameterized | None:
        """Once it is built: the chosen part of the tab, if that has settings of its own."""
        return None

    @property
    def reel(self) -> Reel | None:
        if "lead" not in self.follows or not self.state.last_lead:
            return None
        return Reel("Timeline", self.state, "lead", range(self.state.last_lead + 1), seconds=0.2)

    @property
    def subject(self) -> str:
        """What a saved picture has to say, beyond its own titles."""
        return self.state.provenance

    @property
    def needs_a_run(self) -> bool:
        return True

    @property
    def state_problem(self) -> str:
        return self.state.problem or self.state.catalogue.evidence.problem

    def build(self) -> list[Part]:
        raise NotImplementedError

    def draw(self, run: Run) -> None:
        raise NotImplementedError

    def rest(self) -> None:
        """It went out of view, so its jobs can stop."""

    @param.depends("active", watch=True)
    def _rest_when_hidden(self) -> None:
        if self.is_built and not self.active:
            self.rest()

    def refresh(self, *_: object) -> None:
        """What a drawing sets off, such as a list that gets new options, is drawn after it."""
        self._stale = True
        while self._stale and self.active and not self._drawing:
            self._stale, self._drawing = False, True
            try:
                self._redraw()
            finally:
                self._drawing = False
            self.on_drawn()

    @contextmanager
    def drawn_once(self) -> Iterator[None]:
        """At the end of the block, so that no job starts for a choice that is half made."""
        self._drawing = True
        try:
            yield
        finally:
            self._drawing = False
        self.refresh()

    def _redraw(self) -> None:
        self.problem.text = self.state_problem
        self._body.visible = self.state.run is not None or not self.needs_a_run
        if not self._body.visible:
            return
        try:
            with pn.io.hold():
                self._parts = self._parts or self.build()
                self.draw(self.state.run)
                if not self._body.objects:  # only now, so that it arrives with its picture
                    self._body[:] = self._parts
        except Exception as error:
            self.problem.text = explain(error)
            self._body.visible = False  # it would show an earlier choice under this one's name


def field_pickers(
    state: State, *, tight: bool = False, derived: bool = False
) -> list[pn.widgets.Widget]:
    chosen, margin = state.param["field" if derived else "variable"], 5 if tight else (5, 10)
    has_levels = pn.bind(lambda name, _: state.is_aloft(name), chosen, state.param.fields)
    return [
        dropdown(chosen, 190, margin=margin, css_classes=["variable"]),
        dropdown(state.param.level, 102, margin=margin, visible=has_levels),
    ]
