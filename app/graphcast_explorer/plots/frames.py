"""The frame around a plot, whose button lets it fill the stage."""

from collections.abc import Callable
from functools import partial
from typing import Any

import panel as pn

from graphcast.graph import Place
from graphcast_explorer.plots.controls import button

_CORNER = {"position": "absolute", "top": "0", "right": "0", "z-index": "3"}
_SYMBOL = ".bk-btn { font-size: 19px !important; line-height: 1; padding-block: 0 !important; }"
# It shows under the pointer, since it would otherwise cover the end of a long title.
_UNLESS_IDLE = ":host { opacity: var(--reveal); } :host(:focus-within) { opacity: 1; }"
_REVEAL = """:host { --reveal: 1; }
@media (hover: hover) { :host(:not(:hover, .large)) { --reveal: 0; } }"""


class Framed(pn.viewable.Viewer):
    def __init__(self, plot: Any, name: str, on_enlarge: Callable[[str], None]) -> None:
        super().__init__()
        self.plot = plot
        # A saved picture leaves out whatever has the class "toolbar".
        look = {"height": 24, "margin": 0, "styles": _CORNER, "css_classes": ["toolbar", "enlarge"]}
        self._button = button("⤢", partial(on_enlarge, name), 32, **look)
        self._button.stylesheets = [*self._button.stylesheets, _SYMBOL, _UNLESS_IDLE]
        self._column = pn.Column(
            plot,
            self._button,
            sizing_mode="stretch_both",
            css_classes=["panel", f"panel-{name}"],
            stylesheets=[_REVEAL],
        )

    def __panel__(self) -> pn.Column:
        return self._column

    @property
    def visible(self) -> bool:
        return self._column.visible

    @visible.setter
    def visible(self, visible: bool) -> None:
        self._column.visible = visible

    def set_enlarged(self, enlarged: bool) -> None:
        self._button.label = "×" if enlarged else "⤢"
        self._column.css_classes = [*self._column.css_classes[:2], *(["large"] if enlarged else [])]

    def mark(self, place: Place | None) -> None:
        if hasattr(self.plot, "mark"):
            self.plot.mark(place)
