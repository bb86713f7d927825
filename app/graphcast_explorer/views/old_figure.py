"""One of a tab's pictures, which waits for jobs and says so."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import panel as pn

from graphcast_explorer.plots.controls import Notice
from graphcast_explorer.plots.novelty import Novelty
from graphcast_explorer.session.state import State
from graphcast_explorer.tasks.jobs import Job, Latest
from graphcast_explorer.views.old_base import View

Result = TypeVar("Result")
AMID: dict[str, Any] = {"margin": "auto", "padding": "0 40px", "text_align": "center"}
FILL: dict[str, Any] = {"sizing_mode": "stretch_both"}
NARROW: dict[str, Any] = FILL | {"styles": {"flex": "0 0 30%"}}


class Figure:
    """`body` is shown unless `say` was given something to show in its place."""

    def __init__(self, state: State, refresh: Callable[[], None]) -> None:
        self.state, self.refresh = state, refresh
        self.waiting = ""  # what the last `ask` is waiting for, or why it failed
        self.problem = ""
        self._jobs: dict[str, Latest] = {}
        self.is_new = Novelty()
        self._remark = Notice(**AMID)
        self.body = self.build()
        self.layout = pn.Column(self._remark, self.body, **FILL)

    def build(self) -> pn.layout.ListPanel:
        raise NotImplementedError

    def ask(
        self, slot: str, key: Hashable, work: Callable[[Job], Result], *, or_last: bool = False
    ) -> Result | None:
        """`or_last` is for a timeline that plays faster than the answers come."""
        latest = self._jobs.setdefault(slot, Latest(self.refresh, self.refresh))
        job = latest.request(key, work)
        self.waiting = job.problem if job else f"Working… {latest.status}".strip()
        return job.result if job else latest.newest if or_last else None

    def is_working(self, slot: str) -> bool:
        return self._jobs[slot].is_working

    def say(self, text: str) -> None:
        self._remark.text, self.body.visible = text, not text

    def tell(self, text: str) -> None:
        """Above the body, and not in its place."""
        self._remark.text = text

    def rest(self) -> None:
        for latest in self._jobs.values():
            latest.cancel()


class Stage(pn.viewable.Viewer):
    """Builds each figure when it is first chosen, and lets only the chosen one work."""

    def __init__(self, state: State, refresh: Callable[[], None]) -> None:
        super().__init__()
        self._arguments, self._column = (state, refresh), pn.Column(**FILL)
        self.figures: dict[str, Any] = {}

    def __panel__(self) -> pn.Column:
        return self._column

    def present(self, name: str, kind: Callable[..., Figure], draw: Callable[[Any], str]) -> str:
        if name not in self.figures:
            self.figures[name] = kind(*self._arguments)
        chosen = self.figures[name]
        caption = draw(chosen)
        # Out of the page and not just hidden, since the browser lays out hidden plots too.
        if self._column.objects != [chosen.layout]:
            self._column[:] = [chosen.layout]
        self.rest(but=chosen)
        return caption

    def leave(self) -> None:
        self._column.clear()
        self.rest()

    def rest(self, but: Figure | None = None) -> None:
        for figure in self.figures.values():
            if figure is not but:
                figure.rest()


class StagedView(View):
    """A tab that shows one of several figures."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.stage = Stage(state, self.refresh)

    def rest(self) -> None:
        self.stage.leave()
