"""A slider that plays."""

from pathlib import Path
from typing import Any

import param
from panel.custom import JSComponent

from graphcast_explorer.style import ACCENT, INK, RULE

_STYLE = f"""
.player {{ display: flex; align-items: center; gap: 14px; width: 100%; height: 100%; }}
button {{ flex: none; width: 104px; height: 32px; font: inherit; font-size: 14px; cursor: pointer;
  color: {INK}; background: white; border: 1px solid {RULE}; border-radius: 4px; }}
button.playing {{ color: white; background: {INK}; }}
button:disabled {{ opacity: 0.45; cursor: default; }}
input {{ flex: 1; min-width: 0; accent-color: {ACCENT}; }}
"""


class Player(JSComponent):
    """The browser asks for a frame only once it has the last one, so slow frames never queue up."""

    value = param.Integer(0)
    playing = param.Boolean()
    start = param.Integer(0)
    ready = param.Integer(0, doc="The last value that can be shown.")
    end = param.Integer(1, doc="The last value on the slider.")
    answers = param.Integer(0, doc="Counts the browser's requests that have been served.")
    seconds = param.Number(0.1, doc="The pause between frames.")
    caption = param.String("Play")
    subject = param.String(doc="What the slider moves, for screen readers.")

    _esm = Path(__file__).with_name("player.js").read_text(encoding="utf-8")
    _stylesheets = [_STYLE]  # noqa: RUF012

    def __init__(self, value: param.Integer, playing: param.Boolean, **params: Any) -> None:
        super().__init__(value=value, playing=playing, height=34, align="center", **params)
        self._sources = {"value": value, "playing": playing}

    def _handle_msg(self, request: dict[str, int]) -> None:
        if "playing" in request:
            self._set("playing", bool(request["playing"]))
            return
        try:
            if "value" in request:
                self._set("value", min(int(request["value"]), self.ready))
            elif self.playing:
                self._set("value", self.value + 1 if self.value < self.ready else self.start)
        finally:
            self.answers += 1

    def _set(self, name: str, value: object) -> None:
        source = self._sources[name]
        setattr(source.owner, str(source.name), value)
