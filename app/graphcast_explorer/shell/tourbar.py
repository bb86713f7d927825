"""A talk's words, under the view that they explain."""

from collections.abc import Callable

import panel as pn

from graphcast_explorer.plots.controls import LiveHTML, button
from graphcast_explorer.style import LINE, PANEL, SHRINKS, ZOOMED, read_beside, when_stacked

WORDS_CSS = read_beside(__file__, "words.css")
_BUTTONS = when_stacked(":host { position: absolute !important; top: 4px; right: 4px; }")


class TourBar(pn.viewable.Viewer):
    def __init__(self, on_key: Callable[[str], None]) -> None:
        super().__init__()
        self._words = LiveHTML(
            css=WORDS_CSS + SHRINKS, sizing_mode="stretch_width", align="center", margin=(4, 8)
        )
        self._back = button("Back", lambda: on_key("back"), 54)
        self._next = button("Next", lambda: on_key("next"), 62, color="primary")
        close = button("Close", lambda: on_key("leave"), 54)
        self._bar = pn.Row(
            self._words,
            pn.Row(self._back, self._next, close, align="center", stylesheets=[_BUTTONS]),
            min_height=66,
            sizing_mode="stretch_width",
            stylesheets=[ZOOMED, SHRINKS],
            styles={"background": PANEL, "border-top": f"1px solid {LINE}", "padding": "0 8px"},
            css_classes=["tour"],
            visible=False,
        )

    def __panel__(self) -> pn.Row:
        return self._bar

    def tell(self, number: int, count: int, html: str) -> None:
        self._words.object = html
        self._back.disabled, self._next.disabled = number == 1, number == count
        self._bar.visible = True

    def hide(self) -> None:
        self._bar.visible = False
