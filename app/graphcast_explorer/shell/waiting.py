"""The screen that stands in for the tabs while a choice is being downloaded or opened."""

from collections.abc import Callable
from html import escape

import panel as pn

from graphcast.cloud import Download, format_size, home
from graphcast_explorer.plots.controls import LiveHTML, Notice, Way, Ways, progress_html
from graphcast_explorer.session.state import Session
from graphcast_explorer.style import FAINT, LINE, TEXT
from graphcast_explorer.tasks.jobs import write_turn


class WaitingScreen(pn.viewable.Viewer):
    def __init__(self, state: Session, ways_back: Callable[[], list[Way]]) -> None:
        super().__init__()
        self._state, self._ways_back = state, ways_back
        self._title = Notice(font_size="22px", font_weight="600", color=TEXT)
        self._items = LiveHTML(sizing_mode="stretch_width", styles={"font-size": "15px"})
        self._where = Notice(font_size="14px")
        self._problem = Notice(problem=True, font_size="13px")
        self._progress = LiveHTML(sizing_mode="stretch_width")
        self._ways = Ways(margin=(10, 7))
        self._card = pn.Column(
            self._title,
            self._items,
            self._where,
            self._progress,
            self._ways,
            self._problem,
            sizing_mode="stretch_width",
            styles={"margin": "auto", "padding": "24px", "width": "min(760px, 100%)"},
            css_classes=["waiting_screen"],
        )
        state.param.watch(self._update, ["model", "data", "run", "opening", "problem", "transfer"])
        state.param.watch(self._update, ["missing", "downloading", "progress", "ahead"])
        self._update()

    def __panel__(self) -> pn.Column:
        return self._card

    def _update(self, *_: object) -> None:
        state = self._state
        self._card.visible = bool(state.missing or state.opening)
        if not self._card.visible:
            return
        size, ways = sum(download.size for download in state.missing), list[Way]()
        if state.opening:
            self._title.text = f"Opening {state.model} and {state.data}…"
        elif state.downloading:
            arrived, ways = format_size(state.progress * size), [Way("Stop", state.cancel)]
            self._title.text = f"Downloading: {arrived} of about {format_size(size)}"
            if state.ahead:
                self._title.text = f"Waiting to download: {write_turn(state.ahead)}"
        else:
            self._title.text = "This needs a download"
            ways = [Way(f"Download {format_size(size)}", state.download)]
        self._items.object = "".join(map(_item, state.missing))
        where = f"It is fetched once, from DeepMind's public bucket, into {home()}."
        self._where.text = state.transfer or (where if state.missing else "")
        self._progress.param.update(object=progress_html(state.progress), visible=state.downloading)
        self._ways.offer([*ways, *self._ways_back()])
        self._problem.text = state.problem


def _item(download: Download) -> str:
    facts = escape(f"{download.about}. Licence: {download.licence}.")
    return (
        f"<div style='padding:10px 0;border-bottom:1px solid {LINE}'>"
        f"<b>{escape(download.title)}</b>, about {format_size(download.size)}"
        f"<div style='color:{FAINT}'>{facts}</div></div>"
    )
