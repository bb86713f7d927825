"""The frame around a plot, whose button lets it fill the stage."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Protocol, runtime_checkable

import panel as pn

from graphcast.graph import Place
from graphcast_explorer.plots.controls import button
from graphcast_explorer.style import when_stacked

_CORNER = {"position": "absolute", "top": "0", "right": "0", "z-index": "3"}
# Its label is for screen readers.
_SYMBOL = """.bk-btn { font-size: 0 !important; padding-block: 0 !important; }
.bk-btn::before { content: var(--symbol) / ""; font-size: 19px; line-height: 1; }"""
# It shows under the pointer, since it would otherwise cover the end of a long title.
_UNLESS_IDLE = ":host { opacity: var(--reveal); } :host(:focus-within) { opacity: 1; }"
_REVEAL = """:host { --reveal: 1; --symbol: "⤢"; } :host(.large) { --symbol: "×"; }
@media (hover: hover) { :host(:not(:hover, .large)) { --reveal: 0; } }"""

Camera = Sequence[float]
"""The latitude and longitude in the middle, and the zoom, where 1 shows all of the picture."""
LEAST_ZOOM, MOST_ZOOM = 0.2, 200


@runtime_checkable
class Movable(Protocol):
    """A globe or a map. Its `camera` is empty for as long as it looks where it began."""

    @property
    def camera(self) -> Camera: ...
    def aim(self, camera: Camera | None) -> None: ...
    def watch_camera(self, on_move: Callable[[], None]) -> None: ...


class Framed(pn.viewable.Viewer):
    def __init__(self, plot: Any, name: str, on_enlarge: Callable[[str], None]) -> None:
        super().__init__()
        self.plot, self._name = plot, name
        height = getattr(plot, "phone_height", "100cqw")
        height = f"min({height}, 480px)" if height else "auto"
        on_a_phone = when_stacked(f""":host {{ flex: none !important; width: auto !important;
          height: {height} !important; max-height: none !important; }}""")
        # A saved picture leaves out whatever has the class "toolbar".
        look = {"height": 24, "margin": 0, "styles": _CORNER, "css_classes": ["toolbar", "enlarge"]}
        self._button = button("", partial(on_enlarge, name), 32, _SYMBOL + _UNLESS_IDLE, **look)
        self._column = pn.Column(
            plot,
            self._button,
            sizing_mode="stretch_both",
            css_classes=["panel", f"panel-{name}"],
            stylesheets=[_REVEAL, on_a_phone],
        )
        self.set_enlarged(False)

    def __panel__(self) -> pn.Column:
        return self._column

    @property
    def visible(self) -> bool:
        return self._column.visible

    @visible.setter
    def visible(self, visible: bool) -> None:
        self._column.visible = visible

    def overlay(self, part: Any) -> None:
        """Add something that places itself over the plot, such as a key."""
        self._column.append(part)

    def set_enlarged(self, enlarged: bool) -> None:
        self._button.label = f"{'Shrink' if enlarged else 'Enlarge'} {self._name}"
        self._column.css_classes = [*self._column.css_classes[:2], *(["large"] if enlarged else [])]

    def mark(self, place: Place | None) -> None:
        if hasattr(self.plot, "mark"):
            self.plot.mark(place)
