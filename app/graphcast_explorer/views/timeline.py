"""The one timeline that serves all tabs."""

from functools import cached_property

import panel as pn
import param

from graphcast._util import write_time
from graphcast.weather import format_lead
from graphcast_explorer.plots.controls import Notice, button, dropdown
from graphcast_explorer.plots.player import Player
from graphcast_explorer.session.state import Session
from graphcast_explorer.style import LINE, SHRINKS, TEXT, ZOOMED, when_folded, when_stacked
from graphcast_explorer.tasks.jobs import write_turn

# On a phone, the buttons and the time go under the slider.
_ROW = SHRINKS + when_stacked(":host { flex-wrap: wrap; }")
_PLAYER = when_stacked(":host { flex: 1 0 65% !important; margin: 2px 0 !important; }")
_BUTTONS = ":host(:not(.shown)) { display: none !important; }"
_BUTTONS += when_folded(":host(:not(.shown)) { display: flex !important; }")
_BUTTONS += when_stacked(f":host {{ order: 1; }} {SHRINKS}")
_TIME = when_stacked(f":host {{ order: 1; flex: 1 0 205px !important; }} {SHRINKS}")
_TIME_TEXT = when_stacked(":host { font-size: 14px !important; margin-inline: 0 !important; }")


class Timeline(pn.viewable.Viewer):
    """Where there is no sidebar, it has the Run button. It also goes on with a stopped run."""

    can_run = param.Boolean(doc="Whether it has the Run button even on a wide page.")

    def __init__(self, state: Session, **params: bool) -> None:
        super().__init__(**params)
        self._state = state
        self._run = button("", self._run_or_go_on, None, height=32, min_width=110)
        self._cancel = button("Cancel", state.cancel, 62, height=32)
        self._buttons = pn.Row(self._run, self._cancel, align="center", stylesheets=[_BUTTONS])
        self.player = Player(
            state.param.lead,
            state.param.playing,
            subject="Lead",
            seconds=1 / state.param.pace.rx(),
            stylesheets=[_PLAYER],
        )
        self._pace = dropdown(state.param.pace, 74, margin=(0, 0, 0, 4), align="center")
        self._label = Notice(
            css=_TIME_TEXT, color=TEXT, text_align="right", font_variant_numeric="tabular-nums"
        )
        state.param.watch(
            self._update, ["run", "lead", "computed", "requested", "running", "stored", "ahead"]
        )
        state.param.watch(self._update, ["members_done", "transfer"])
        self.param.watch(self._update, "can_run")
        self._update()

    def __panel__(self) -> pn.Row:
        return self._row

    @cached_property
    def _row(self) -> pn.Row:
        edge = {"border-top": f"1px solid {LINE}", "padding": "2px 10px"}
        look = {"align": "center", "stylesheets": [ZOOMED, _TIME], "css_classes": ["valid-time"]}
        parts = self._buttons, self.player, self._pace, pn.Row(self._label, width=280, **look)
        return pn.Row(*parts, sizing_mode="stretch_width", styles=edge, stylesheets=[_ROW])

    def _run_or_go_on(self) -> None:
        (self._state.go_on if self._state.is_stopped else self._state.start)()

    def _update(self, *_: object) -> None:
        state, label = self._state, "Run forecast"
        if state.running:
            label = write_turn(state.ahead) if state.ahead else state.transfer or state.count_done
        elif state.is_stopped:
            label = f"Stopped at {state.count_done}. Go on"
        self._run.param.update(label=label, disabled=state.running or state.run is None)
        self._cancel.visible = state.running
        self._buttons.css_classes = ["shown"] if self.can_run or state.is_stopped else []
        end = state.stored or max(1, state.requested if state.running else state.computed)
        self.player.param.update(ready=state.last_lead, end=end)
        if state.stored:
            self._label.text = format_lead(state.lead)
            return
        when = write_time(state.run.valid_time(state.lead)) if state.run else ""
        self._label.text = when and f"{format_lead(state.lead)} · {when}"
