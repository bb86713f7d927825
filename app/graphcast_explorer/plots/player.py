"""A slider that plays."""

from typing import Any, ClassVar

import panel as pn
import param
from panel.custom import JSComponent

from graphcast_explorer.panel_workarounds import in_notebook
from graphcast_explorer.style import read_beside


class Player(JSComponent):
    """The browser asks for a frame only once it has the last one, so slow frames never queue up.

    It shows those that it has seen before by itself, and tells the server where it comes to rest.
    """

    is_moving: ClassVar[bool] = False  # whether what changes now is only a player's frame

    value = param.Integer(0)
    playing = param.Boolean()
    start = param.Integer(0)
    ready = param.Integer(0, doc="The last value that can be shown.")
    end = param.Integer(1, doc="The last value on the slider.")
    answers = param.Integer(0, doc="Counts the browser's requests that have been served.")
    seconds = param.Number(0.1, doc="From one frame to the next.")
    caption = param.String("Play")
    stops = param.List(doc="Labels from `start` on. With them, the slider is a row of boxes.")
    subject = param.String(doc="What the slider moves, for screen readers.")

    remembers = param.Boolean(doc="A notebook's other cells have to be told of every frame.")

    _esm = read_beside(__file__, "frame_cache.js") + read_beside(__file__, "player.js")
    _stylesheets = [read_beside(__file__, "player.css")]  # noqa: RUF012

    def __init__(self, value: param.Integer, playing: param.Boolean, **params: Any) -> None:
        params |= {"min_height": 34, "align": "center", "sizing_mode": "stretch_width"}
        params |= {"remembers": not in_notebook()}
        super().__init__(value=value, playing=playing, **params)
        self._sources = {"value": value, "playing": playing}

    def _handle_msg(self, request: dict[str, int]) -> None:
        if "playing" in request:
            self.set("playing", bool(request["playing"]))
            return
        with pn.io.hold():  # one message, which the browser takes for the whole frame
            try:
                Player.is_moving = True
                if self.playing or not request.get("while_playing"):  # else a link has stopped it
                    self.set("value", max(self.start, min(int(request["value"]), self.ready)))
            finally:
                Player.is_moving = False
                self.answers += 1

    def set(self, name: str, value: object) -> None:
        """Set the parameter that its "value" or "playing" follows."""
        source = self._sources[name]
        setattr(source.owner, str(source.name), value)
