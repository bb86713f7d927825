"""An experiment beside its control: the difference on a map, and through time."""

from itertools import chain
from typing import Any, ClassVar

import numpy as np
import panel as pn
import param

from graphcast.forecast import LONGEST
from graphcast.graph import Place
from graphcast.model import Change
from graphcast.weather import format_lead
from graphcast_explorer.analysis import experiments
from graphcast_explorer.analysis.experiments import ExperimentMaps, Trial, wind_with
from graphcast_explorer.analysis.fields import Field
from graphcast_explorer.analysis.outcomes import EffectSummary, summarise
from graphcast_explorer.plots import experiment as charts
from graphcast_explorer.plots.charts import Chart
from graphcast_explorer.plots.controls import Notice, Part
from graphcast_explorer.plots.heatmap import Heatmap
from graphcast_explorer.plots.map import Map
from graphcast_explorer.plots.projection import Projection
from graphcast_explorer.session.run import Run
from graphcast_explorer.style import FILL, share
from graphcast_explorer.tasks.results import Call
from graphcast_explorer.views.experiments.experiment import Experiment, has_moved
from graphcast_explorer.views.experiments.maps import responses, start
from graphcast_explorer.views.figure import AMID, Caption
from graphcast_explorer.views.settings import Given

_WORLD = Projection("Robinson")
_BESIDE = {  # the panels that can stand beside the main map, by the word for them
    "Simulator": ("simulator",),
    "Charts": ("spread", "correlation", "error"),
    "Runs": ("control", "experiment"),
    "Longitude-time": ("longitude-time",),
}
_DIFFERENCES = "difference", "simulator", "longitude-time"
_LABELS = "Response", "With charts", "With both runs", "With its path"


class Outcome(Experiment):
    """A subclass declares the settings of one kind of change, and makes the change from them."""

    length = param.Integer(0, bounds=(0, None), doc="The steps that it was started for.")
    close_up = param.Boolean(label="Close up")
    beside: Any = param.Selector(objects=dict(zip(_LABELS, _BESIDE, strict=True)))

    pinned = ("at", "length")
    reads = ("run", "lead", "variable", "level", "place", "enlarged")
    panels: ClassVar[tuple[str, ...]] = ("difference", *chain(*_BESIDE.values()))
    sides: ClassVar[dict[str, tuple[str, ...]]] = _BESIDE
    first_look: ClassVar[int] = LONGEST  # the last lead that the button moves the timeline on to
    no_effect: ClassVar[str] = "The change leaves it exactly as it was."
    close_up_km: ClassVar[int] = 2200
    grows_from_tiny: ClassVar[bool] = False  # so that its size needs a logarithmic axis
    _trial: Trial | None = None

    def change(self, given: Given) -> Change:
        raise NotImplementedError

    def describe(self, given: Given) -> str:
        """Return the change in a few words, for the map's title."""
        raise NotImplementedError

    def is_scored(self, given: Given) -> bool:
        """Return whether the runs' errors against the real weather mean anything."""
        return True

    def demand(self, given: Given) -> Call | None:
        if not given.at:
            return None
        settings = self.change(given), given.length, getattr(given, "background", "forecast")
        return Call(experiments.run_trial, (given.run, *settings))

    def is_local(self, given: Given) -> bool:
        return False

    def hides(self, given: Given) -> set[str]:
        unused = set() if self.is_local(given) else {"close_up"}
        return unused if self._trial else unused | {"beside"}

    def widgets(self, hidden: set[str]) -> list[pn.widgets.Widget]:
        close_up, beside, *own = super().widgets(hidden)
        return [*own, beside, close_up]

    @property
    def lacks_its_control(self) -> bool:
        return self.host.state.computed < self.length

    def start(self) -> None:
        """Run the page's forecast too, since the timeline reaches only as far as that does."""
        state = self.host.state
        with self.host.drawn_once():
            self.length = min(self.length or state.steps, LONGEST)
            if self.lacks_its_control and not (state.running and state.requested >= self.length):
                state.restart(self.length, until=state.follow_until)
            super().start()

    def press(self) -> None:
        """Unlike a link, the button moves the timeline on to the experiment's end."""
        state = self.host.state
        with self.host.drawn_once():
            if not self.is_busy:
                state.follow_until = min(state.steps, self.first_look)
                state.lead = min(state.follow_until, state.computed)
            super().press()

    def cancel(self) -> None:
        with self.host.drawn_once():
            if self.is_busy and self.lacks_its_control:
                self.host.state.cancel()
            super().cancel()

    def build(self) -> pn.Row:
        pick = self.host.pick
        maps = [self.panel(name, Map(pick)) for name in ("difference", "simulator")]
        side = [self.panel(name, Map(pick, small=True)) for name in _BESIDE["Runs"]]
        side += [self.panel(name, Chart()) for name in _BESIDE["Charts"]]
        side.append(self.panel("longitude-time", Heatmap()))
        self._key, self._note = Notice(font_size="14px", margin="0 10px"), Notice(**AMID)
        self._side = pn.Column(*side, self._note, **share(36))
        return pn.Row(*maps, self._side, **FILL)

    def header(self) -> list[Part]:
        return [self._key]

    def load(self, given: Given) -> dict[str, Any]:
        job, call = self.job, self._demanded
        trial = (job.result or job.so_far) if job and not job.failure else None
        if call and given.length and not job:
            trial = self.ask(experiments.recall, *call.arguments)
        field = self.ask(experiments.initial_field, given.run, given.variable, given.level)
        summary = shown = None
        if trial and field:
            about = given.at if self.is_local(given) else self.first_place, self.is_scored(given)
            is_paired = "simulator" in self._beside(given)
            summary = self.ask(summarise, trial, field, *about, is_paired, lead=trial.ready)
            shown = self.ask(experiments.snapshot, trial, field, lead=min(given.lead, trial.ready))
        self._trial = trial
        return {"field": field, "trial": trial, "summary": summary, "shown": shown}

    def draw(
        self,
        given: Given,
        field: Field | None,
        trial: Trial | None,
        summary: EffectSummary | None,
        shown: ExperimentMaps | None,
    ) -> Caption:
        is_local, picked = self.is_local(given), given.at if self.job or trial else given.place
        place = (picked if is_local else None) or self.first_place
        centre, mark = place, place if is_local else None
        if summary and shown:
            centre = summary.centres[min(shown.lead, len(summary.centres) - 1)]
        view = Projection.around(centre, self.close_up_km) if mark and given.close_up else _WORLD
        change = self.describe(given) if trial else ""
        self.subject = "" if given.enlarged == "difference" else change
        result = (shown, summary, change, has_moved(given)) if shown and summary else None
        beside = self._beside(given) if result else ()
        drawn = field if result or not trial else None
        self.update(self._draw_maps, given.run, view, drawn, mark, result, beside)
        self._draw_charts(given, summary, place, beside)
        self._side.visible = bool(beside) and beside != _BESIDE["Simulator"]
        key = self._key_to(given, field, summary) if field and summary and shown else ""
        # Beside the simulator no title names the change, and a handout has no controls that do.
        is_unnamed = key and self.host.is_recorded and summary and summary.shows_the_simulator
        self._key.text = f"{change}. {key}" if is_unnamed else key
        if progress := self._progress(given, trial):
            return progress
        if not (field and summary and trial):
            return self.waiting
        return self.reading(given, field, trial, summary) if summary.has_changed else self.no_effect

    def reading(self, given: Given, field: Field, trial: Trial, summary: EffectSummary) -> str:
        """Return the caption of a finished experiment, which is by default its size."""
        if summary.effect is None:
            return self.waiting
        lead, units = given.lead or trial.steps, summary.scale.units
        apart, *change = summary.effect.values[:, lead - 1]
        said = (
            f"At {format_lead(lead)} the runs are {_figure(apart)} {units} apart, as a global RMS."
        )
        before = np.nan if summary.control_error is None else summary.control_error.values[lead - 1]
        if not (change and before > 0):
            return said
        share = change[0] / before
        verb = f"is {abs(share):.0%} {'larger' if share > 0 else 'smaller'} than"
        verb = f"is {1 + share:.1f} times" if share >= 1 else verb
        verb = "is within 1% of" if abs(share) < 0.01 else verb
        return f"{said} The experiment's error {verb} the control's {_figure(before)} {units}."

    def _beside(self, given: Given) -> tuple[str, ...]:
        """Return the panels to draw with the main map. A link may enlarge any of them."""
        if given.enlarged == "difference":
            return ()
        enlarged = (own for own in self.sides.values() if given.enlarged in own)
        return next(enlarged, self.sides[given.beside])

    def _key_to(self, given: Given, field: Field, summary: EffectSummary) -> str:
        if given.enlarged not in ("", *_DIFFERENCES) or not summary.has_changed:
            return f"{field.label}."
        key = f"{field.label}: red is above the control, blue below, on a stretched scale."
        if not summary.full_wind or given.enlarged == "longitude-time":
            return key
        level, most = wind_with(field)[0][1], _figure(summary.full_wind)
        return f"{key} Arrows: wind at {level} hPa, up to {most} m/s in this run."

    def _progress(self, given: Given, trial: Trial | None) -> str:
        if self.job and self.is_busy:
            if trial and len(trial.control.frames) < trial.steps:
                return f"First the control, which has nothing changed… {self.job.status}"
            return f"Running the experiment… {self.job.status}"
        if not trial:
            return self.tip(self.hint(given))
        is_stopped = self.job and self.job.cancelled
        if is_stopped or given.lead > trial.ready:
            how, when = "was stopped" if is_stopped else "ends", format_lead(trial.ready)
            return f"The experiment {how} at {when}." + self.tip(
                " Run experiment takes it further."
            )
        return ""

    def _draw_charts(
        self, given: Given, summary: EffectSummary | None, place: Place, beside: tuple[str, ...]
    ) -> None:
        is_done = bool(summary and summary.effect is not None)
        is_compared = bool(summary and summary.correlation is not None)
        has_room = not is_compared or given.enlarged == "error"
        for name, is_known, plot, *arguments in (
            ("spread", is_done, charts.plot_spread, self.grows_from_tiny),
            ("correlation", is_compared, charts.plot_correlation),
            ("error", bool(summary and summary.is_scored and has_room), charts.plot_error_change),
            ("longitude-time", is_done, charts.plot_by_longitude, given.run.grid, place),
        ):
            frame = self.frames[name]
            frame.visible = is_known and name in beside
            if frame.visible:
                self.update(plot, frame.plot, summary, *arguments)
        for name in _BESIDE["Charts"]:
            self.frames[name].plot.point_at(min(given.lead, given.length) / 4)
        self._note.text = ""
        if beside != _BESIDE["Runs"] and not is_done:
            self._note.text = "This follows when the experiment is done."
        elif summary and beside == _BESIDE["Charts"] and self.is_scored(given):
            lack = "Could not read the truth" if summary.problem else "The data has no truth"
            self._note.text = "" if summary.is_scored else f"{lack} to score it against."

    def _draw_maps(
        self,
        run: Run,
        view: Projection,
        field: Field | None,
        mark: Place | None,
        result: tuple | None,
        beside: tuple[str, ...],
    ) -> None:
        pictures = responses(field, mark, *result) if field and result else start(run, field, mark)
        for name in "difference", "simulator", *_BESIDE["Runs"]:
            self.frames[name].visible = name in pictures and name in ("difference", *beside)
            if self.frames[name].visible:
                self.frames[name].plot.draw(pictures[name], view)


def _figure(value: float) -> str:
    return np.format_float_positional(value, 2 + (value >= 10), fractional=False, trim="-")
