"""The one timeline that serves all tabs."""

import panel as pn

from graphcast_explorer.components.player import Player
from graphcast_explorer.state import State
from graphcast_explorer.style import INK, RULE, Notice, write_time


class Timeline(pn.viewable.Viewer):
    def __init__(self, state: State) -> None:
        super().__init__()
        self._state = state
        self._player = Player(
            state.param.lead, state.param.playing, subject="Lead", sizing_mode="stretch_width"
        )
        self._label = Notice(color=INK, text_align="right", font_variant_numeric="tabular-nums")
        state.param.watch(
            self._update, ["run", "lead", "computed", "requested", "running", "stored"]
        )
        self._update()

    def __panel__(self) -> pn.Row:
        label = pn.Row(self._label, width=280, align="center")
        edge = {"border-top": f"1px solid {RULE}", "padding": "2px 10px"}
        return pn.Row(self._player, label, sizing_mode="stretch_width", styles=edge)

    def _update(self, *_: object) -> None:
        state = self._state
        end = state.stored or max(1, state.requested if state.running else state.computed)
        self._player.param.update(ready=state.last_lead, end=end)
        if state.stored:
            self._label.text = f"+{6 * state.lead} h"
            return
        when = write_time(state.run.valid_time(state.lead)) if state.run else ""
        self._label.text = when and f"+{6 * state.lead} h · {when}"
