"""One visitor's tab, theme and text size. The screen needs no page."""

from typing import Any

import param

from graphcast_explorer.session.state import Session
from graphcast_explorer.views.base import View
from graphcast_explorer.views.errors.view import ErrorsView
from graphcast_explorer.views.events.view import EventsView
from graphcast_explorer.views.experiments.view import ExperimentsView
from graphcast_explorer.views.forecast.view import ForecastView
from graphcast_explorer.views.layers.view import LayersView
from graphcast_explorer.views.lorenz96.view import LorenzView
from graphcast_explorer.views.mesh.view import MeshView

TABS = {
    "Mesh": MeshView,
    "Forecast": ForecastView,
    "Errors": ErrorsView,
    "Layers": LayersView,
    "Experiments": ExperimentsView,
    "Events": EventsView,
    "Lorenz 96": LorenzView,
}


class Screen(param.Parameterized):
    tab: Any = param.Selector(objects=list(TABS))
    theme: Any = param.Selector(objects=["light", "dark"])
    presenting = param.Boolean()
    unfolded = param.Boolean(doc="Whether a narrow page shows its sidebar, over the tab.")
    stop = param.Integer(0, doc="Of the talk, from 1 on.")
    edition = param.String(doc="Of that stop's link, if the talk is one's own.")
    problem = param.String(doc="With a link, or with saving.")
    changed = param.Event(doc="Anything that is shown.")

    def __init__(self, state: Session) -> None:
        super().__init__(
            tab="Mesh" if state.catalogue.verification_data.forecast is None else "Errors"
        )
        self.state = state
        self.stop_names: list[str] = []  # of the talk; "" for a stop that has only its number
        self.is_steered = False  # a link is being applied, so the watchers hold back
        self.views: dict[str, Any] = {name: view(state) for name, view in TABS.items()}
        for view in self.views.values():
            view.on_drawn = self._announce
        self.param.watch(self._announce, ["theme", "presenting", "unfolded", "stop"])
        self.param.watch(self._fold, ["tab", "stop"])
        state.param.watch(self._fold, ["place", "missing"])
        state.param.watch(self._show_the_run, ["running", "case"])
        state.param.watch(self._announce, ["run", "model", "data", "steps", "running", "playing"])
        state.param.watch(self._announce, ["members", "members_done"])

    @property
    def view(self) -> View:
        return self.views[self.tab]

    def reads(self, name: str) -> bool:
        """Return whether the figure in view depends on this part of the session."""
        return name in self.view.figure.reads

    @param.depends("tab", watch=True)
    def _select_the_tab(self) -> None:
        if not self.is_steered:
            self.problem = ""
            self.wake()

    def wake(self) -> None:
        for view in self.views.values():  # first, so that the one that leaves can tidy up
            view.active &= view is self.view or view.is_alone
        self.view.active = True
        self._announce()

    def _fold(self, *_: object) -> None:
        self.unfolded = False

    def _show_the_run(self, *_: object) -> None:
        self.unfolded &= not self.state.running
        # On the Mesh tab, nothing would be seen of it.
        if (self.state.running or self.state.case) and self.tab == "Mesh" and not self.is_steered:
            self.tab = "Forecast"

    def _announce(self, *_: object) -> None:
        if not self.is_steered:
            self.changed = True
