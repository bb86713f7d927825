"""The tour's words, under the view that they explain."""

from collections.abc import Callable

import panel as pn

from graphcast_explorer.plots.controls import Notice, button
from graphcast_explorer.style import (
    FAINT,
    HIGHLIGHT,
    LINE,
    PANEL,
    SHRINKS,
    TEXT,
    ZOOMED,
    when_stacked,
)

_HEADING = when_stacked(SHRINKS + ":host { flex: 1 1 0 !important; margin: 4px 0 !important; }")
_TEXT = when_stacked(""":host { order: 1; flex: 0 0 100% !important; font-size: 14px !important;
  padding-bottom: 6px; }""")


class TourBar(pn.viewable.Viewer):
    def __init__(self, on_key: Callable[[str], None]) -> None:
        super().__init__()
        self._count = Notice(font_size="13px", color=FAINT, margin="0")
        self._title = Notice(
            font_size="17px", font_weight="700", color=HIGHLIGHT, white_space="nowrap", margin="0"
        )
        self._text = Notice(
            color=TEXT, font_size="16px", line_height="1.25", margin="auto 0", css=_TEXT
        )
        self._back = button("Back", lambda: on_key("back"), 54)
        self._next = button("Next", lambda: on_key("next"), 62, color="primary")
        self._bar = pn.Row(
            pn.Column(
                self._count,
                self._title,
                width=150,
                align="center",
                margin=(0, 4, 0, 14),
                stylesheets=[_HEADING],
            ),
            self._text,
            pn.Spacer(width=8),
            self._back,
            self._next,
            button("Close", lambda: on_key("leave"), 54),
            min_height=66,
            sizing_mode="stretch_width",
            stylesheets=[ZOOMED, SHRINKS, when_stacked(":host { flex-wrap: wrap; }")],
            styles={"background": PANEL, "border-top": f"1px solid {LINE}", "padding": "0 8px"},
            css_classes=["tour"],
            visible=False,
        )

    def __panel__(self) -> pn.Row:
        return self._bar

    def tell(self, number: int, count: int, title: str, text: str) -> None:
        self._count.text, self._title.text, self._text.text = f"{number} of {count}", title, text
        self._back.disabled, self._next.disabled = number == 1, number == count
        self._bar.visible = True

    def hide(self) -> None:
        self._bar.visible = False
