"""A slider that plays."""

from pathlib import Path
from typing import Any

import param
from panel.custom import JSComponent

from graphcast_explorer.style import ACCENT, INK, MUTED, PANEL, RULE

_STYLE = f"""
.player {{ display: flex; align-items: center; gap: 14px; width: 100%; height: 100%; }}
button {{ flex: none; width: 104px; height: 32px; font: inherit; font-size: 14px; cursor: pointer;
  color: {INK}; background: white; border: 1px solid {RULE}; border-radius: 4px; }}
button.playing {{ color: white; background: {INK}; }}
button:disabled {{ opacity: 0.45; cursor: default; }}
input {{ flex: 1; min-width: 0; accent-color: {ACCENT}; }}
.track {{ position: relative; flex: 1; min-width: 0; display: flex; align-items: center; }}
.track:has(.stop) input {{ position: absolute; opacity: 0; pointer-events: none; }}
.stop {{ position: relative; flex: 1 1 0; min-width: max-content; padding: 0 2px; line-height: 28px;
  font-size: 14px; text-align: center; cursor: pointer; user-select: none; border-radius: 6px;
  color: {INK}; background: #e6edfb; border: 1px solid #c4d3f2; }}
.stop.word {{ flex-grow: 2.4; padding: 0 8px; background: {PANEL}; border-color: {RULE}; }}
.stop + .stop {{ margin-left: 11px; }}
.stop + .stop::before {{ content: ""; position: absolute; left: -9px; top: 9px;
  border: 5px solid transparent; border-left: 6px solid {MUTED}; }}
.stop.current {{ color: white; font-weight: 600; background: {ACCENT}; border-color: {ACCENT}; }}
.track:has(:focus-visible) .current {{ outline: 2px solid {INK}; }}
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
    stops = param.List(doc="Labels from `start` on. With them, the slider is a row of boxes.")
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
