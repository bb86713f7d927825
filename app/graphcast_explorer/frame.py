"""The frame holds all that surrounds the tabs."""

from functools import partial

import panel as pn
from param import parameterized

from graphcast_explorer import style
from graphcast_explorer.plots.controls import Notice, button
from graphcast_explorer.plots.player import Player
from graphcast_explorer.shell.screen import TABS, Screen
from graphcast_explorer.shell.sidebar import Sidebar
from graphcast_explorer.shell.tourbar import TourBar
from graphcast_explorer.shell.waiting import WaitingScreen
from graphcast_explorer.shell.window import BrowserWindow
from graphcast_explorer.talks import tour, url
from graphcast_explorer.talks.export import Saving
from graphcast_explorer.talks.navigation import Navigator
from graphcast_explorer.tasks import visitors
from graphcast_explorer.views.timeline import Timeline


class PageLayout:
    """A frame lays the page out, and keeps the address bar true to the view."""

    def __init__(self, screen: Screen, navigator: Navigator, is_served: bool) -> None:
        self._screen, self._navigator, state = screen, navigator, screen.state
        self._window = BrowserWindow(self._on_key, self._return_to, is_served)
        self._tour = TourBar(self._on_key)
        self._waiting_screen = WaitingScreen(state, self._return_to)
        self._coming_stop: int | None = None  # its text is shown, but its view is not yet
        self._sidebar = Sidebar(screen, is_served).__panel__()
        self._timeline = Timeline(state)
        self._timeline_row = pn.Row(self._timeline, sizing_mode="stretch_width")
        self._problem = Notice(problem=True)
        self._present = button("", self._switch_size, 66)
        self._theme = button("", self._switch_theme, 48)
        corner = pn.Row(
            button("Tour", lambda: navigator.go({"stop": "1"}), 48),
            self._present,
            self._theme,
            Saving(screen),
            stylesheets=[style.ZOOMED],
            styles={"position": "absolute", "top": "2px", "right": "6px", "z-index": "5"},
        )
        self.tabs = pn.Tabs(
            *screen.views.items(),
            active=list(TABS).index(screen.tab),
            sizing_mode="stretch_both",
            stylesheets=[style.TABS],
        )
        self.tabs.param.watch(
            lambda click: screen.param.update(tab=list(TABS)[click.new]), "active"
        )
        self._stage = pn.Column(corner, self.tabs, self._timeline_row, sizing_mode="stretch_both")
        main = pn.Column(
            self._problem,
            self._waiting_screen,
            self._stage,
            self._tour,
            self._window,
            sizing_mode="stretch_both",
            styles={"min-width": "620px"},
        )
        least = {"min-height": "640px" if is_served else "720px"}  # a cell has no height of its own
        self.page = pn.Row(
            self._sidebar, main, sizing_mode="stretch_both", **style.page_look(least)
        )
        screen.param.watch(self._update, ["changed", "problem"])
        state.param.watch(self._update, ["missing", "opening"])
        screen.param.watch(self._select_the_tab, "tab")
        self._update()

    def _select_the_tab(self, _event: object) -> None:
        self.tabs.active = list(TABS).index(self._screen.tab)

    def _update(self, *_: object) -> None:
        screen, state, window = self._screen, self._screen.state, self._window
        is_dark = screen.theme == "dark"
        look = [name for name, on in (("dark", is_dark), ("presenting", screen.presenting)) if on]
        if look != window.look:
            self.page.css_classes, window.look = ["page", *look], look
        self._theme.label = "Light" if is_dark else "Dark"
        self._present.label = "Sidebar" if screen.presenting else "Present"
        self._sidebar.visible, self._timeline.can_run = not screen.presenting, screen.presenting
        self._timeline_row.visible = screen.tab != "Lorenz 96"  # its time is not the weather's
        self._stage.visible = not (state.missing or state.opening)
        self._problem.text = screen.problem
        if screen.stop:
            stop = tour.STOPS[screen.stop - 1]
            self._tour.tell(screen.stop, len(tour.STOPS), stop.title, stop.text(state.run))
            window.wanted_keys = ["next", "back", "leave"]
        else:
            self._tour.hide()
            window.wanted_keys = ["leave"] if screen.presenting else []
        # A view that is half set up must not get an entry in the browser's history.
        is_moving = screen.is_steered or self._navigator.is_waiting
        is_moving |= state.playing and Player.is_moving  # an address for each frame slows playing
        if screen.view.active and not is_moving and screen.stop != self._coming_stop:
            window.show_address(url.write(screen))
            if state.run:
                self._waiting_screen.last_link = window.query

    def _return_to(self, link: str) -> None:
        self._navigator.return_to(url.parse(link))

    def _switch_theme(self) -> None:
        self._screen.theme = "light" if self._screen.theme == "dark" else "dark"

    def _switch_size(self) -> None:
        self._screen.presenting = not self._screen.presenting

    def _on_key(self, key: str) -> None:
        screen = self._screen
        if key == "leave":
            screen.param.update({"stop": 0} if screen.stop else {"presenting": False})
            return
        stop = screen.stop + (1 if key == "next" else -1)

        def go() -> None:
            if self._coming_stop == stop:
                self._coming_stop = None
            if screen.stop == stop:  # else a later key has overtaken this one
                self._navigator.go({"stop": str(stop)})

        if screen.stop and 1 <= stop <= len(tour.STOPS):
            self._coming_stop = screen.stop = stop  # its text comes at once, and its view later
            parameterized.async_executor(partial(visitors.in_order, go))
