"""What every tab shares: it is built when first opened, and draws only while it is in view."""

from typing import ClassVar

import panel as pn
import param

from graphcast_explorer.jobs import explain
from graphcast_explorer.run import Run
from graphcast_explorer.state import State
from graphcast_explorer.style import Notice

Part = pn.viewable.Viewable | pn.viewable.Viewer


def toolbar(*controls: Part) -> pn.Row:
    """It wraps where a notebook's cell is narrow."""
    return pn.Row(*controls, sizing_mode="stretch_width", styles={"flex-wrap": "wrap"})


class View(pn.viewable.Viewer):
    active = param.Boolean()

    follows: ClassVar[tuple[str, ...]] = ()  # the state's parameters that change the picture

    def __init__(self, state: State) -> None:
        super().__init__()
        self.state = state
        self.problem, self.caption = Notice(problem=True), Notice()
        self._parts: list[Part] = []
        self._drawing = self._stale = False
        self._body = pn.Column(sizing_mode="stretch_both")
        self._layout = pn.Column(
            self.problem, self._body, sizing_mode="stretch_both", margin=(6, 10, 0, 10)
        )
        state.param.watch(self.refresh, ["run", "problem", *self.follows])
        self.param.watch(self.refresh, [name for name in self.param if name != "name"])

    def __panel__(self) -> pn.Column:
        return self._layout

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

    def close(self) -> None:
        """The visitor has left."""
        self.active = False

    def refresh(self, *_: object) -> None:
        """What a drawing sets off, such as a list that gets new options, is drawn after it."""
        self._stale = True
        while self._stale and self.active and not self._drawing:
            self._stale, self._drawing = False, True
            try:
                self._redraw()
            finally:
                self._drawing = False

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
