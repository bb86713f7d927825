"""The frame holds all that surrounds the tabs."""

from functools import partial

import panel as pn
from param import parameterized

from graphcast_explorer import style
from graphcast_explorer.plots.controls import Notice, button
from graphcast_explorer.plots.player import Player
from graphcast_explorer.shell.screen import TABS, Screen
from graphcast_explorer.shell.sidebar import Sidebar
from graphcast_explorer.shell.tabbar import TabBar
from graphcast_explorer.shell.tourbar import TourBar
from graphcast_explorer.shell.waiting import WaitingScreen
from graphcast_explorer.shell.window import BrowserWindow
from graphcast_explorer.style import when_folded, when_stacked
from graphcast_explorer.talks import url
from graphcast_explorer.talks.navigation import Navigator
from graphcast_explorer.talks.prose import headed
from graphcast_explorer.talks.saving import Saving
from graphcast_explorer.tasks import visitors
from graphcast_explorer.views.timeline import Timeline

# The tabs come first for the keyboard, although the sidebar stands to their left.
_GRID = ":host { display: grid !important; grid-template: auto minmax(0, 1fr) / auto 1fr; }"
_HEADER = f":host {{ grid-area: 1 / 2; border-bottom: 1px solid {style.LINE}; z-index: 7; }}"
_HEADER += when_stacked(":host { flex-direction: column !important; }")
_MAIN = ":host { grid-area: 2 / 2; isolation: isolate; }"
_CORNER = when_stacked(":host { display: var(--if-unfolded) !important; }")
_MENU = ":host { display: none !important; }" + when_folded(":host { display: flex !important; }")
_MENU += when_stacked(":host { position: absolute !important; top: 39px; right: 6px; }")
_MENU += ".bk-btn-group { width: 100%; }"
_ONLY_THE_OPEN_TAB = ".bk-header { display: none !important; }"


class PageLayout:
    """A frame lays the page out, and keeps the address bar true to the view."""

    def __init__(self, screen: Screen, navigator: Navigator, is_served: bool) -> None:
        self._screen, self._navigator, state = screen, navigator, screen.state
        self._window = BrowserWindow(self._on_key, self._return_to, is_served)
        self._tour = TourBar(self._on_key)
        self._coming_stop: int | None = None  # its text is shown, but its view is not yet
        self._sidebar = Sidebar(screen, is_served).__panel__()
        self._timeline = Timeline(state)
        self._timeline_row = pn.Row(self._timeline, sizing_mode="stretch_width")
        self._problem = Notice(problem=True)
        self._waiting_screen = WaitingScreen(state, navigator.ways_back)
        self._bar = TabBar(self._open, names=list(TABS), chosen=screen.tab)
        self.tabs = pn.Tabs(
            *screen.views.items(),
            active=list(TABS).index(screen.tab),
            sizing_mode="stretch_both",
            stylesheets=[_ONLY_THE_OPEN_TAB],
        )
        self.tabs.param.watch(lambda change: self._open(list(TABS)[change.new]), "active")
        self._stage = pn.Column(self.tabs, self._timeline_row, sizing_mode="stretch_both")
        main = pn.Column(
            self._problem,
            self._waiting_screen,
            self._stage,
            self._tour,
            self._window,
            sizing_mode="stretch_both",
            stylesheets=[_MAIN],
        )
        look = style.page_look({} if is_served else {"min-height": "720px"})  # a cell has no height
        look["stylesheets"].append(_GRID)
        self.page = pn.Row(self._header(), self._sidebar, main, sizing_mode="stretch_both", **look)
        screen.param.watch(self._update, ["changed", "problem"])
        state.param.watch(self._update, ["missing", "opening"])
        screen.param.watch(self._select_the_tab, "tab")
        self._update()

    def _header(self) -> pn.Row:
        self._present = button("", partial(self._switch, "presenting"), 66)
        self._theme = button("", self._switch_theme, 48)
        self._menu = button("", partial(self._switch, "unfolded"), 60, css=_MENU)
        corner = pn.Row(
            button(
                "Tour" if self._navigator.talk.is_the_tour else "Talk",
                lambda: self._navigator.go({"stop": "1"}),
                48,
            ),
            self._present,
            self._theme,
            Saving(self._navigator, self._timeline),
            align="end",
            margin=(0, 6, 4, 0),
            stylesheets=[style.ZOOMED, _CORNER],
        )
        parts = self._bar, self._menu, corner
        return pn.Row(*parts, sizing_mode="stretch_width", stylesheets=[_HEADER, style.SHRINKS])

    def _open(self, tab: str) -> None:
        with pn.io.hold():  # one message, for which the browser lays the page out once
            self._screen.tab = tab

    def _select_the_tab(self, _event: object) -> None:
        self._bar.chosen = self._screen.tab
        self.tabs.active = list(TABS).index(self._screen.tab)

    def _update(self, *_: object) -> None:
        screen, state, window = self._screen, self._screen.state, self._window
        is_dark = screen.theme == "dark"
        look = [name for name, on in (("dark", is_dark), ("presenting", screen.presenting)) if on]
        self.page.css_classes = ["page", *look, *(["unfolded"] if screen.unfolded else [])]
        window.look = look
        self._theme.label = "Light" if is_dark else "Dark"
        self._present.label = "Sidebar" if screen.presenting else "Present"
        self._menu.label = "Close" if screen.unfolded else "Menu"
        self._sidebar.visible = screen.unfolded or not screen.presenting
        self._timeline.can_run = screen.presenting
        self._timeline_row.visible = screen.tab != "Lorenz 96"  # its time is not the weather's
        self._stage.visible = not (state.missing or state.opening)
        self._problem.text = screen.problem
        if screen.stop:
            stops = self._navigator.talk.stops
            stop, count = stops[screen.stop - 1], len(stops)
            words = headed(stop.title(state), f"{screen.stop} of {count}", stop.html(state))
            self._tour.tell(screen.stop, count, words)
            window.wanted_keys = ["next", "back", "leave"]
        else:
            self._tour.hide()
            window.wanted_keys = ["leave"] if screen.presenting or screen.unfolded else []
        # A view that is half set up must not get an entry in the browser's history.
        is_moving = screen.is_steered or self._navigator.is_waiting
        is_moving |= state.playing and Player.is_moving  # an address for each frame slows playing
        if screen.view.active and not is_moving and screen.stop != self._coming_stop:
            window.show_address(url.write(screen))
            self._navigator.remember(window.query)

    def _return_to(self, link: str) -> None:
        self._navigator.return_to(url.parse(link))

    def _switch_theme(self) -> None:
        self._screen.theme = "light" if self._screen.theme == "dark" else "dark"

    def _switch(self, name: str) -> None:
        setattr(self._screen, name, not getattr(self._screen, name))

    def _on_key(self, key: str) -> None:
        screen = self._screen
        if key == "leave":
            innermost = "unfolded" if screen.unfolded else "stop" if screen.stop else "presenting"
            setattr(screen, innermost, Screen.param[innermost].default)
            return
        stop = screen.stop + (1 if key == "next" else -1)

        def go() -> None:
            if self._coming_stop == stop:
                self._coming_stop = None
            if screen.stop == stop:  # else a later key has overtaken this one
                self._navigator.go({"stop": str(stop)})

        if screen.stop and 1 <= stop <= len(self._navigator.talk.stops):
            self._coming_stop = screen.stop = stop  # its text comes at once, and its view later
            parameterized.async_executor(partial(visitors.in_order, go))
