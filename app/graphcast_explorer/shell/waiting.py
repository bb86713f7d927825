"""The screen that stands in for the tabs while a choice is being downloaded or opened."""

from collections.abc import Callable
from html import escape
from typing import Any

import panel as pn

from graphcast.cloud import Download, format_size, home
from graphcast_explorer.plots.controls import LiveHTML, Notice, button, progress_html
from graphcast_explorer.session.catalogue import DEMO_DATA, DEMO_MODEL
from graphcast_explorer.session.state import Session
from graphcast_explorer.style import FAINT, LINE, TEXT
from graphcast_explorer.tasks.jobs import write_turn

_BIG: dict[str, Any] = {"height": 40, "margin": (5, 10)}


class WaitingScreen(pn.viewable.Viewer):
    """The waiting screen also offers the way back from a choice that waits or has failed."""

    def __init__(self, state: Session, return_to: Callable[[str], None]) -> None:
        super().__init__()
        self._state, self._return_to = state, return_to
        self.last_link = ""  # of the last view whose model and data were open
        self._title = Notice(font_size="22px", font_weight="600", color=TEXT)
        self._items = LiveHTML(sizing_mode="stretch_width", styles={"font-size": "15px"})
        self._where = Notice(font_size="14px")
        self._problem = Notice(problem=True, font_size="13px")
        self._progress = LiveHTML(sizing_mode="stretch_width")
        self._get = button("", state.download, 190, color="primary", **_BIG)
        self._stop = button("Stop", state.cancel, 190, **_BIG)
        self._back = button("", self._go_back, 160, **_BIG)
        self._card = pn.Column(
            self._title,
            self._items,
            self._where,
            self._progress,
            pn.Row(self._get, self._stop, self._back, margin=(10, 0)),
            self._problem,
            sizing_mode="stretch_width",
            styles={"margin": "auto", "padding": "24px", "width": "min(760px, 100%)"},
            css_classes=["waiting_screen"],
        )
        state.param.watch(self._update, ["model", "data", "run", "opening", "problem"])
        state.param.watch(self._update, ["missing", "downloading", "progress", "ahead"])
        self._update()

    def __panel__(self) -> pn.Column:
        return self._card

    def _go_back(self) -> None:
        if self.last_link:
            self._return_to(self.last_link)
        else:
            self._state.param.update(model=DEMO_MODEL, data=DEMO_DATA)

    def _update(self, *_: object) -> None:
        state = self._state
        is_waiting = bool(state.missing or state.opening)
        has_failed = not (is_waiting or state.run) and bool(state.problem)
        can_go_back = bool(self.last_link) or (state.model, state.data) != (DEMO_MODEL, DEMO_DATA)
        self._card.visible = is_waiting or (has_failed and can_go_back)
        if not self._card.visible:
            return
        size = sum(download.size for download in state.missing)
        if has_failed:
            self._title.text = ""
        elif state.opening:
            self._title.text = f"Opening {state.model} and {state.data}…"
        elif state.ahead:
            self._title.text = f"Waiting to download: {write_turn(state.ahead)}"
        elif state.downloading:
            arrived = format_size(state.progress * size)
            self._title.text = f"Downloading: {arrived} of about {format_size(size)}"
        else:
            self._title.text = "This needs a download"
        self._items.object = "".join(map(_item, state.missing))
        where = f"It is fetched once, from DeepMind's public bucket, into {home()}."
        self._where.text = where if state.missing else ""
        self._progress.param.update(object=progress_html(state.progress), visible=state.downloading)
        self._get.label = f"Download {format_size(size)}"
        self._get.visible = bool(state.missing) and not state.downloading
        self._stop.visible = state.downloading
        self._back.label = "Go back" if self.last_link else "Back to the demo"
        self._problem.text = "" if has_failed else state.problem  # the tabs show a failure to open


def _item(download: Download) -> str:
    facts = escape(f"{download.about}. Licence: {download.licence}.")
    return (
        f"<div style='padding:10px 0;border-bottom:1px solid {LINE}'>"
        f"<b>{escape(download.title)}</b>, about {format_size(download.size)}"
        f"<div style='color:{FAINT}'>{facts}</div></div>"
    )
