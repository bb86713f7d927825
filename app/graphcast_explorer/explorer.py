"""`Explorer` assembles the whole page."""

import os
from collections.abc import Sequence
from functools import partial

import panel as pn
from param import parameterized

from graphcast import InputError
from graphcast.probe import Dictionary
from graphcast.weather import Sources, Time
from graphcast_explorer.frame import PageLayout
from graphcast_explorer.panel_workarounds import load_extensions
from graphcast_explorer.session.catalogue import Catalogue, ModelSource
from graphcast_explorer.session.state import Session
from graphcast_explorer.shell.screen import Screen
from graphcast_explorer.talks import url
from graphcast_explorer.talks.navigation import Navigator
from graphcast_explorer.talks.rehearsal import check_links
from graphcast_explorer.talks.talk import Talk
from graphcast_explorer.tasks import visitors


class Explorer(pn.viewable.Viewer):
    """The page, for a notebook cell or a server. Without arguments it shows the demo.

    `model` is a loaded model, a name or a path, or a list of them. `weather`, also called `data`,
    and `climatology` are whatever `graphcast.open_weather` takes. `state` holds the choices.
    `talk` is the path of a Markdown file, which takes the tour's place.
    Each of `views` can be shown alone in a cell. The other keywords are the launcher's options.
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
        init: Time | None = None,
        baseline: Sources | None = None,
        baseline_truth: Sources | None = None,
        tracks: str | os.PathLike[str] | None = None,
        reference: str | None = None,
        dictionary: str | os.PathLike[str] | Dictionary | None = None,
        size: float | None = None,
        stats: str | None = None,
        device: str | None = None,
        precision: str | None = None,
        talk: str | os.PathLike[str] | None = None,
        allow_downloads: bool | None = None,
        catalogue: Catalogue | None = None,
    ) -> None:
        super().__init__()
        load_extensions()
        own = Talk.read(talk)
        sources = data if weather is None else weather
        catalogue = catalogue or Catalogue.gather(
            model,
            sources,
            climatology,
            stats,
            device,
            precision,
            dictionary,
            size,
            forecast=forecast,
            init=init,
            baseline=baseline,
            baseline_truth=baseline_truth,
            tracks=tracks,
            reference=reference,
        )
        check_links(own, catalogue)
        if allow_downloads is None:
            allow_downloads = visitors.is_at_this_machine()
        self.state = Session(catalogue, allow_downloads)
        self.screen = Screen(self.state)
        self._navigator, words = Navigator(self.screen, own), visitors.asked_for()
        words = words or ({} if talk is None else {"stop": "1"})
        self._navigator.dress(words)
        self._frame = PageLayout(self.screen, self._navigator, visitors.is_served())
        self.views, self.tabs = self.screen.views, self._frame.tabs
        if not visitors.is_served():
            self._navigator.go(words)
            return
        # Panel would read the address's theme too.
        pn.config.theme = "default"  # type: ignore[misc]
        pn.state.on_session_destroyed(visitors.tidy_up)
        if words or self.screen.tab != "Mesh":
            # The page's frame is shown first, since a link's view may take a while.
            go = partial(visitors.in_order, partial(self._navigator.go, words))
            pn.state.onload(lambda: parameterized.async_executor(go))
        else:
            self.screen.wake()

    def __panel__(self) -> pn.Row:
        return self._frame.page

    @property
    def link(self) -> str:
        """Return the current view as the query of a URL."""
        return url.write(self.screen)

    def go_to(self, link: str = "", **settings: object) -> None:
        """Show the view that `link` names, which is a URL or its query.

        URL parameters can be keywords too, as in `go_to(tab="Layers", layer=3)`.
        A value that is not on offer raises `InputError`.
        """
        words = url.parse(link) | {key: url.plain(value) for key, value in settings.items()}
        self._navigator.go(words)
        if self.screen.problem:
            raise InputError(self.screen.problem)
