"""The one timeline that serves all tabs."""

import panel as pn
import param

from graphcast._util import write_time
from graphcast.weather import format_lead
from graphcast_explorer.plots.controls import Notice, button, dropdown, fixed
from graphcast_explorer.plots.player import Player
from graphcast_explorer.session.state import Session
from graphcast_explorer.style import LINE, TEXT
from graphcast_explorer.tasks.jobs import write_turn


class Timeline(pn.viewable.Viewer):
    can_run = param.Boolean(doc="Where there is no sidebar, it has the Run button.")

    def __init__(self, state: Session, **params: bool) -> None:
        super().__init__(**params)
        self._state = state
        self._run = button(
            "", self._run_or_cancel, None, height=32, min_width=120, visible=self.param.can_run
        )
        self._player = Player(
            state.param.lead, state.param.playing, subject="Lead", seconds=1 / state.param.pace.rx()
        )
        self._pace = dropdown(state.param.pace, 74, margin=(0, 0, 0, 4), align="center")
        self._label = Notice(color=TEXT, text_align="right", font_variant_numeric="tabular-nums")
        state.param.watch(
            self._update, ["run", "lead", "computed", "requested", "running", "stored", "ahead"]
        )
        state.param.watch(self._update, ["members_done", "transfer"])
        self.param.watch(self._update, "can_run")
        self._update()

    def __panel__(self) -> pn.Row:
        edge = {"border-top": f"1px solid {LINE}", "padding": "2px 10px"}
        parts = (
            self._run,
            self._player,
            self._pace,
            fixed(280, self._label, css_classes=["valid-time"]),
        )
        return pn.Row(*parts, sizing_mode="stretch_width", styles=edge)

    def _run_or_cancel(self) -> None:
        if self._state.running:
            self._state.cancel()
        else:
            self._state.start()

    def _update(self, *_: object) -> None:
        state = self._state
        if self.can_run:
            done = state.transfer or state.count_done
            busy = f"Cancel: {write_turn(state.ahead) if state.ahead else done}"
            self._run.label = busy if state.running else "Run forecast"
        end = state.stored or max(1, state.requested if state.running else state.computed)
        self._player.param.update(ready=state.last_lead, end=end)
        if state.stored:
            self._label.text = format_lead(state.lead)
            return
        when = write_time(state.run.valid_time(state.lead)) if state.run else ""
        self._label.text = when and f"{format_lead(state.lead)} · {when}"
