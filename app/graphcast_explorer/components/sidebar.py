"""Choosing what to forecast, and running it."""

import panel as pn

from graphcast.weather.times import parse_time
from graphcast_explorer.notebook import LiveHTML
from graphcast_explorer.state import State
from graphcast_explorer.style import ACCENT, PANEL, RULE, WIDGETS, Notice, styled

WIDE = {"sizing_mode": "stretch_width"}


class Sidebar(pn.viewable.Viewer):
    def __init__(self, state: State) -> None:
        super().__init__()
        self._state = state
        self._run = pn.widgets.Button(
            label="Run forecast",
            color="primary",
            height=40,
            margin=(16, 10, 5, 10),
            stylesheets=[WIDGETS],
            **WIDE,
        )
        self._cancel = pn.widgets.Button(label="Cancel", stylesheets=[WIDGETS], **WIDE)
        self._run.on_click(self._start)
        self._cancel.on_click(lambda _: state.cancel())
        self._progress = LiveHTML(margin=(8, 10, 0, 10), **WIDE)
        self._status, self._about = Notice(font_size="14px"), Notice(font_size="13px")
        state.param.watch(self._update, ["run", "computed", "requested", "progress", "running"])
        state.param.watch(self._describe, "run")
        self._update()
        self._describe()

    def __panel__(self) -> pn.Column:
        title = f"<b>GraphCast</b> <span style='color:{ACCENT}'>Explorer</span>"
        choices = [self._state.param[name] for name in ("model", "data", "init", "steps")]
        return pn.Column(
            pn.pane.HTML(title, styles={"font-size": "19px", "white-space": "nowrap"}),
            *(styled(pn.widgets.Select, choice, **WIDE) for choice in choices),
            self._run,
            self._cancel,
            self._progress,
            self._status,
            pn.VSpacer(),
            self._about,
            width=216,
            sizing_mode="stretch_height",
            styles={"background": PANEL, "border-right": f"1px solid {RULE}", "padding": "6px"},
        )

    async def _start(self, _click: object) -> None:
        # Async, because a notebook delivers a click ahead of the choices made just before it.
        self._state.start()

    def _update(self, *_: object) -> None:
        state = self._state
        self._run.disabled = state.running or state.run is None
        self._cancel.disabled = not state.running
        fill = f"linear-gradient(to right, {ACCENT} {state.progress:.0%}, {RULE} 0)"
        self._progress.object = (
            f"<div style='height:8px;border-radius:4px;background:{fill}'></div>"
        )
        stage = (
            "Running"
            if state.running
            else "Done"
            if state.computed == state.requested
            else "Stopped"
        )
        self._status.text = (
            f"{stage}: {state.computed} of {state.requested} step{'s' * (state.requested > 1)}"
            if state.requested
            else ""
        )

    def _describe(self, *_: object) -> None:
        self._about.text = "\n\n".join(_remarks(self._state)) if self._state.run else ""


def _remarks(state: State) -> list[str]:
    model, size = state.model, state.model.architecture
    remarks = [
        f"{size.gnn_msg_steps} layers of {size.latent_size} channels, "
        f"{model.checkpoint.parameter_count:,} parameters ({model.device.type.upper()})."
    ]
    if state.data.weather.attrs.get("simulated"):
        remarks.insert(
            0, "This weather is simulated. It comes from a climate model, and never happened."
        )
    period = model.checkpoint.training
    if period and parse_time(period["first"]) <= state.init < parse_time(period["last"]):
        remarks.insert(
            0, "This date is in the model's training period, so its errors may flatter it."
        )
    return remarks
