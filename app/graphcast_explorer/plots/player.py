"""A slider that plays."""

from typing import Any

import param
from panel.custom import JSComponent

from graphcast_explorer.style import read_beside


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

    _esm = read_beside(__file__, "player.js")
    _stylesheets = [read_beside(__file__, "player.css")]  # noqa: RUF012

    def __init__(self, value: param.Integer, playing: param.Boolean, **params: Any) -> None:
        params |= {"height": 34, "align": "center", "sizing_mode": "stretch_width"}
        super().__init__(value=value, playing=playing, **params)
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
