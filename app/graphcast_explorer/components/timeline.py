"""Sliders that play."""

import asyncio
from collections.abc import Callable

import panel as pn
import param

from graphcast_explorer.jobs import schedule
from graphcast_explorer.state import State
from graphcast_explorer.style import INK, RULE, WIDGETS, Notice, write_time


class PlayButton(pn.viewable.Viewer):
    """The server sets the pace, so a slow picture slows the film instead of queueing frames."""

    def __init__(
        self,
        playing: param.Boolean,
        advance: Callable[[], None],
        seconds: float,
        label: str = "Play",
    ) -> None:
        super().__init__()
        self._advance, self._seconds, self._label = advance, seconds, label
        self._presses = 0
        self.button = pn.widgets.Toggle.from_param(
            playing, label=label, width=104, align="center", stylesheets=[WIDGETS]
        )
        self.button.param.watch(self._toggled, "value")

    def __panel__(self) -> pn.widgets.Toggle:
        return self.button

    def _toggled(self, event: param.parameterized.Event) -> None:
        self.button.label = "Pause" if event.new else self._label
        self._presses += 1
        press = self._presses

        async def play() -> None:
            while self._presses == press:
                self._advance()
                await asyncio.sleep(self._seconds)

        if event.new:
            schedule(play)


class Timeline(pn.viewable.Viewer):
    def __init__(self, state: State) -> None:
        super().__init__()
        self._state = state
        self._play = PlayButton(state.param.playing, self._advance, seconds=0.2)
        self._slider = pn.widgets.IntSlider(
            show_value=False,
            tooltips=False,
            align="center",
            sizing_mode="stretch_width",
            css_classes=["timeline"],
            stylesheets=[WIDGETS],
        )
        self._slider.param.watch(self._dragged, "value")
        self._label = Notice(color=INK, text_align="right", font_variant_numeric="tabular-nums")
        state.param.watch(self._update, ["run", "lead", "computed", "requested", "running"])
        self._update()

    def __panel__(self) -> pn.Row:
        label = pn.Row(self._label, width=280, align="center")
        edge = {"border-top": f"1px solid {RULE}", "padding": "2px 10px"}
        return pn.Row(self._play, self._slider, label, sizing_mode="stretch_width", styles=edge)

    def _advance(self) -> None:
        self._state.lead = (self._state.lead + 1) % (self._state.computed + 1)

    def _dragged(self, event: param.parameterized.Event) -> None:
        self._state.lead = min(event.new, self._state.computed)

    def _update(self, *_: object) -> None:
        state = self._state
        end = max(1, state.requested if state.running else state.computed)
        self._slider.param.update(end=end, value=state.lead, disabled=not state.computed)
        self._play.button.disabled = not state.computed
        self._label.text = (
            f"+{6 * state.lead} h · {write_time(state.run.valid_time(state.lead))}"
            if state.run
            else ""
        )
