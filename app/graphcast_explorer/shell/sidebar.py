"""Choosing what to forecast, and running it."""

from html import escape
from typing import Any

import panel as pn

from graphcast import Model
from graphcast._util import write_duration
from graphcast.cloud import MODELS, SAMPLES, Download, format_size
from graphcast.model import slow_precision_note, unused_gpu_note
from graphcast.weather import FEEDS, LATEST, age_of, feed_of, is_remote, offline_note, parse_period
from graphcast_explorer.plots.controls import LiveHTML, Notice, button, progress_html, styled
from graphcast_explorer.session.catalogue import DATA_LABELS, DEMO_DATA, DEMO_MODEL, DEMO_MODELS
from graphcast_explorer.session.run import Run
from graphcast_explorer.session.selection import USUAL_MEMBERS
from graphcast_explorer.session.state import Session
from graphcast_explorer.shell.screen import Screen
from graphcast_explorer.shell.when import InitialTime
from graphcast_explorer.style import (
    FAINT,
    HIGHLIGHT,
    LINE,
    PANEL,
    UNSEEN_LABEL,
    WIDGETS,
    when_folded,
)
from graphcast_explorer.tasks.jobs import write_turn

WIDE: dict[str, Any] = {"sizing_mode": "stretch_width"}
_REAL = {
    "Get the real GraphCast": ("small", "sample"),
    "Get WeatherNext 2": ("weathernext2-mini", "sample-milton"),
}

_PLACEMENT = ":host { grid-area: 1 / 1 / 3; overflow: hidden auto; scrollbar-width: thin; }"
_PLACEMENT += when_folded(""":host { display: var(--if-unfolded) !important; grid-area: 2 / 2;
  z-index: 6; box-shadow: 6px 0 14px #0003; }""")


class RealModel:
    """A button that downloads an official model with its sample, over their terms."""

    def __init__(self, state: Session, label: str, model: str, sample: str) -> None:
        self._state, self._downloads = state, (MODELS[model], SAMPLES[sample])
        self._choice = {"model": MODELS[model].title, "data": DATA_LABELS[sample], "steps": 4}
        self._terms = Notice(font_size="12px", line_height="1.2", margin="0 10px")
        get = button(label, self._get, 183, height=30, margin=(1, 10))
        self.layout = pn.Column(get, self._terms, **WIDE)

    def show(self, is_wanted: bool) -> None:
        size = sum(item.size for item in self._downloads if not item.is_here)
        self.layout.visible = is_wanted and (self._state.may_download or not size)
        weights, weather = map(_licence, self._downloads)
        cost = format_size(size) if size else "Downloaded"
        self._terms.text = f"{cost}. Weights: {weights}. Weather: {weather}."

    def _get(self) -> None:
        self._state.param.update(self._choice)
        self._state.download()


class Sidebar(pn.viewable.Viewer):
    def __init__(self, screen: Screen, is_served: bool) -> None:
        super().__init__()
        self._screen = screen
        state = self._state = screen.state
        self._today = button("Today", self._go_to_today, 57, height=32, margin=(8, 0, 0, 10))
        self._search = pn.widgets.TextInput(
            label="Find a city",
            placeholder="Find a city",
            max_length=200,
            width=122,
            margin=(8, 0, 0, 4),
            stylesheets=[WIDGETS, UNSEEN_LABEL],
            css_classes=["search"],
        )
        self._search.param.watch(self._find, "enter_pressed")
        self._today_terms = Notice(font_size="12px", line_height="1.2", margin="3px 10px 0")
        self._found = Notice(font_size="13px", margin="4px 10px 0")
        state.param.watch(lambda note: self._found.param.update(text=note.new), "place_note")
        state.param.watch(lambda _: self._search.param.update(value="", value_input=""), "place")
        self._run = button(
            "Run forecast", state.start, 122, color="primary", height=36, margin=(6, 4, 0, 10)
        )
        self._cancel = button("Cancel", state.cancel, 57, height=36, margin=(6, 0, 0, 0))
        self._real = [RealModel(state, label, *own) for label, own in _REAL.items()]
        keep_running = state.param.keep_running
        self._keep = styled(pn.widgets.Checkbox, keep_running, visible=False, margin=(0, 0, 0, 10))
        self._is_served = is_served
        self._progress = LiveHTML(margin=(8, 10, 0, 10), **WIDE)
        self._status, self._about = Notice(font_size="14px"), Notice(font_size="13px")
        self._gpu = LiveHTML(styles={"font-size": "13px", "color": FAINT}, margin=(0, 10), **WIDE)
        screen.param.watch(self._update, "changed")
        state.param.watch(self._update, ["run", "computed", "progress", "running", "ahead"])
        state.param.watch(self._update, ["members", "members_done", "transfer"])
        described = ["run", "model", "data", "place_note", "steps", "members", "running"]
        state.param.watch(self._describe, described)
        self._update()
        self._describe()

    def __panel__(self) -> pn.Column:
        title = f"<b>GraphCast</b> <span style='color:{HIGHLIGHT}'>Explorer</span>"

        def select(name: str, width: int = 0, margin: tuple = ()) -> pn.widgets.Widget:
            size = {"width": width, "margin": margin} if width else WIDE
            return styled(pn.widgets.Select, self._state.param[name], description=None, **size)

        return pn.Column(
            pn.pane.HTML(title, styles={"font-size": "19px", "white-space": "nowrap"}),
            pn.Row(self._today, self._search),
            self._today_terms,
            self._found,
            *map(select, ("model", "data", "case")),
            InitialTime(self._state),
            pn.Row(select("steps", 100, (5, 0, 5, 10)), select("members", 76, (5, 0, 5, 7))),
            pn.Row(self._run, self._cancel, **WIDE),
            self._progress,
            self._status,
            self._keep,
            pn.VSpacer(),
            self._about,
            self._gpu,
            *(offer.layout for offer in self._real),
            width=216,
            sizing_mode="stretch_height",
            styles={"background": PANEL, "border-right": f"1px solid {LINE}", "padding": "6px"},
            stylesheets=[_PLACEMENT],
        )

    def _go_to_today(self) -> None:
        state = self._state
        model, data = state.catalogue.for_today(state.model, state.data)
        words = {"model": model, "data": data, "init": LATEST, "run": str(state.steps)}
        is_one_of_many = state.members == 1 and state.catalogue.architecture(model).noise_size
        members = USUAL_MEMBERS if is_one_of_many else state.members
        self._screen.view.follow(words | {"tab": "Forecast", "members": str(members)})
        state.download()

    def _find(self, _event: object) -> None:
        def show() -> None:
            self._screen.views["Forecast"].choose(mode="Place")

        if text := (self._search.value_input or "").strip():
            self._state.find_place(text, show)

    def _update(self, *_: object) -> None:
        state = self._state
        self._run.disabled = state.running or state.run is None
        self._cancel.disabled = not state.running
        self._progress.object = progress_html(0 if state.downloading else state.progress)
        ending = "Waiting" if state.asks else "Stopped" if state.is_stopped else "Done"
        status = f"{'Running' if state.running else ending}: {state.count_done}"
        if state.running and not state.progress and is_remote(state.run.data.weather):
            status = f"Reading the two input frames… {state.transfer}".strip()
        if state.running and state.ahead:
            status = f"Waiting: {write_turn(state.ahead)}"
        self._keep.visible = self._is_served and (state.running or state.results.has_lasting_work)
        self._status.text = "\n".join(
            filter(None, [status if state.requested else "", self._cost()])
        )

    def _cost(self) -> str:
        """Return a sentence on the time and disk space that the chosen ensemble would take."""
        state = self._state
        is_done = (state.computed, state.members_done) == (state.steps, state.members)
        if state.members == 1 or state.running or is_done or not state.run:
            return ""
        seconds, size = state.run.cost(state.members + (not state.run.is_a_member), state.steps)
        cost = f"{write_duration(seconds)}, and {format_size(size)} on disk"
        return f"{state.members} members take about {cost}."

    def _describe(self, *_: object) -> None:
        state = self._state
        self._about.text = "\n".join(_remarks(state.run)) if state.run else ""
        self._gpu.object = _hardware_notes(state.run.model) if state.run else ""
        self._gpu.visible = bool(self._gpu.object)
        model, data = state.catalogue.for_today(state.model, state.data)
        is_allowed = state.may_download or not state.catalogue.data[data].is_a_cloud_store
        self._today.disabled = not is_allowed
        missing = state.catalogue.missing(model, data)
        self._today_terms.text = _terms_of_today(data, missing) if is_allowed else ""
        on_a_demo = state.model in DEMO_MODELS and state.data == DEMO_DATA
        has_room = not (state.place_note or self._cost())  # on a 720-pixel screen
        graphcast, successor = self._real
        graphcast.show(on_a_demo and has_room and state.model == DEMO_MODEL)
        successor.show(on_a_demo and has_room)


def _terms_of_today(data: str, missing: list[Download]) -> str:
    (feed,) = (feed for name, feed in FEEDS.items() if DATA_LABELS[name] == data)
    size = feed.start_bytes + sum(download.size for download in missing)
    what = "weather and weights" if missing else "weather"
    licences = dict.fromkeys([feed.licence, *map(_licence, missing)])
    return f"Today fetches {format_size(size)} of {what} ({'; '.join(licences)})."


def _licence(download: Download) -> str:
    """Return a download's licence in a few words, without the credit."""
    return download.licence.partition(",")[0].replace(" Climate Change Service", "")


def _hardware_notes(model: Model) -> str:
    """Return the notes as HTML, folded, or they would push a button off a 720-pixel screen."""
    notes = {
        "Why is the GPU unused?": unused_gpu_note() if model.device.type == "cpu" else "",
        "bfloat16 can be slow here": slow_precision_note(model.dtype, model.device),
    }
    return "".join(
        f"<details><summary>{summary}</summary>{escape(note)}</details>"
        for summary, note in notes.items()
        if note
    )


def _remarks(run: Run) -> list[str]:
    model, size = run.model, run.model.architecture
    remarks = [
        f"{size.layers} layers of {size.latent_size} channels, "
        f"{model.checkpoint.parameter_count:,} parameters ({model.device.type.upper()})."
    ]
    if size.noise_size:
        remarks.insert(0, "A single forecast is one member of an ensemble.")
    if run.data.weather.attrs.get("simulated"):
        remarks.insert(0, "This weather is simulated.")
    if feed_of(run.data.weather):
        newest = run.pairing.times[-1]
        which = "The newest complete run" if run.init == newest else "This run"
        age = f"{which} is {age_of(run.init)} old."
        remarks.insert(0, offline_note(run.data.weather, newest) or age)
    elif is_remote(run.data.weather):
        remarks.insert(0, "Weather is fetched as it is needed, and cached for use offline.")
    if model.checkpoint.training.get("finished") is False:
        remarks.insert(0, "This model's training is not finished.")
    period = model.checkpoint.training_period
    if period and parse_period(period)[0] <= run.init < parse_period(period)[1]:
        remarks.insert(
            0, "This date is in the model's training period, so its errors may flatter it."
        )
    return remarks
