"""The whole page."""

import os
from collections.abc import Sequence

import panel as pn

from graphcast.weather.sources import Sources
from graphcast_explorer import style
from graphcast_explorer.catalogue import Catalogue, ModelSource
from graphcast_explorer.components.lobby import Lobby
from graphcast_explorer.components.sidebar import Sidebar
from graphcast_explorer.components.timeline import Timeline
from graphcast_explorer.notebook import load_extensions
from graphcast_explorer.state import State
from graphcast_explorer.views.errors import ErrorsView
from graphcast_explorer.views.events import EventsView
from graphcast_explorer.views.experiments import ExperimentsView
from graphcast_explorer.views.forecast import ForecastView
from graphcast_explorer.views.layers import LayersView
from graphcast_explorer.views.lorenz96 import LorenzView
from graphcast_explorer.views.mesh import MeshView

TABS = {
    "Mesh": MeshView,
    "Forecast": ForecastView,
    "Errors": ErrorsView,
    "Layers": LayersView,
    "Experiments": ExperimentsView,
    "Events": EventsView,
    "Lorenz 96": LorenzView,
}


class Explorer(pn.viewable.Viewer):
    """The page, for a notebook cell or a server. Without arguments it shows the demo.

    `model` is a loaded model, a name or a path, or a list of them. `weather`, also called `data`,
    and `climatology` are whatever `graphcast.open_weather` takes. What is chosen is in `state`.
    The other keywords are the launcher's options.
    A server passes a `catalogue` instead, which its visitors share.
    """

    def __init__(
        self,
        model: ModelSource | Sequence[ModelSource] | None = None,
        weather: Sources | None = None,
        *,
        data: Sources | None = None,
        climatology: Sources | None = None,
        forecast: Sources | None = None,
        baseline: Sources | None = None,
        baseline_truth: Sources | None = None,
        tracks: str | os.PathLike[str] | None = None,
        reference: str | None = None,
        stats: str | None = None,
        device: str | None = None,
        precision: str | None = None,
        catalogue: Catalogue | None = None,
    ) -> None:
        super().__init__()
        load_extensions()
        sources = data if weather is None else weather
        self.state = State(
            catalogue
            or Catalogue.gather(
                model,
                sources,
                climatology,
                stats,
                device,
                precision,
                forecast=forecast,
                baseline=baseline,
                baseline_truth=baseline_truth,
                tracks=tracks,
                reference=reference,
            )
        )
        self.views = {name: view(self.state) for name, view in TABS.items()}
        self.tabs = pn.Tabs(
            *self.views.items(), sizing_mode="stretch_both", stylesheets=[style.TABS]
        )
        if self.state.catalogue.evidence.forecast is not None:
            self.tabs.active = list(TABS).index("Errors")
        self._timeline = pn.Row(Timeline(self.state), sizing_mode="stretch_width")
        self.tabs.param.watch(self._show_active_tab, "active")
        if self.tabs.active:
            # Panel drops what a job draws between the browser's fetching the page and showing it.
            pn.state.onload(self._show_active_tab)
        else:
            self._show_active_tab()
        self.state.param.watch(self._show_the_run, ["running", "case"])
        if pn.state.curdoc and pn.state.curdoc.session_context:
            pn.state.on_session_destroyed(self._leave)

        self._stage = pn.Column(self.tabs, self._timeline, sizing_mode="stretch_both")
        self.state.param.watch(self._make_way_for_the_lobby, ["missing", "opening"])
        self._make_way_for_the_lobby()
        main = pn.Column(
            Lobby(self.state),
            self._stage,
            sizing_mode="stretch_both",
            styles={"min-width": "620px"},
        )
        self._page = pn.Row(
            Sidebar(self.state),
            main,
            sizing_mode="stretch_both",
            min_height=640,
            styles=style.PAGE,
        )

    def __panel__(self) -> pn.Row:
        return self._page

    def _show_active_tab(self, *_: object) -> None:
        chosen = list(self.views.values())[self.tabs.active]
        for view in self.views.values():  # first, so that the one that leaves can tidy up
            view.active &= view is chosen
        chosen.active = True
        self._timeline.visible = not isinstance(chosen, LorenzView)  # its time is not the weather's

    def _show_the_run(self, *_: object) -> None:
        # On the Mesh tab, nothing would be seen of it.
        if (self.state.running or self.state.case) and self.views["Mesh"].active:
            self.tabs.active = list(TABS).index("Forecast")

    def _make_way_for_the_lobby(self, *_: object) -> None:
        self._stage.visible = not (self.state.missing or self.state.opening)

    def _leave(self, _session: object) -> None:
        self.state.cancel()
        for view in self.views.values():
            view.close()
