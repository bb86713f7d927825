"""An experiment beside its control: the difference on a map, and through time."""

from typing import Any, ClassVar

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
from graphcast_explorer.plots.controls import Notice
from graphcast_explorer.plots.heatmap import Heatmap
from graphcast_explorer.plots.map import Map
from graphcast_explorer.plots.projection import Projection
from graphcast_explorer.session.run import Run
from graphcast_explorer.tasks.results import Call
from graphcast_explorer.views.experiments.experiment import Experiment, has_moved
from graphcast_explorer.views.experiments.maps import responses, start
from graphcast_explorer.views.figure import AMID, FILL, NARROW, Caption
from graphcast_explorer.views.settings import Given

_WORLD = Projection("Robinson")


class Outcome(Experiment):
    """A subclass declares the settings of one kind of change, and makes the change from them."""

    length = param.Integer(0, bounds=(0, None), doc="The steps that it was started for.")
    close_up = param.Boolean(label="Close up")

    pinned = ("at", "length")
    reads = ("run", "lead", "variable", "level", "place", "enlarged")
    panels = (
        *("difference", "simulator", "control", "experiment", "longitude-time"),
        *("spread", "correlation", "error"),
    )
    no_effect: ClassVar[str] = "The change leaves it exactly as it was."
    close_up_km: ClassVar[int] = 2200
    grows_from_tiny: ClassVar[bool] = False  # so that its size needs a logarithmic axis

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
        return set() if self.is_local(given) else {"close_up"}

    def widgets(self, hidden: set[str]) -> list[pn.widgets.Widget]:
        close_up, *own = super().widgets(hidden)
        return [*own, close_up]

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
                state.follow_until, state.lead = state.steps, min(state.steps, state.computed)
            elif self.lacks_its_control:
                state.cancel()
            super().press()

    def build(self) -> pn.Row:
        pick, small = self.host.pick, {"small": True, "bar_below": False}
        maps = [self.panel(name, Map(pick)) for name in ("difference", "simulator")]
        below = [self.panel(name, Map(pick, **small)) for name in ("control", "experiment")]
        below.append(self.panel("longitude-time", Heatmap()))
        self._charts = [self.panel(name, Chart()) for name in ("spread", "correlation", "error")]
        self._note = Notice(**AMID)
        main = pn.Column(pn.Row(*maps, **FILL), pn.Row(*below, **NARROW), **FILL)
        side = pn.Column(*self._charts, self._note, **FILL, styles={"flex": "0 0 28%"})
        return pn.Row(main, side, **FILL)

    def load(self, given: Given) -> dict[str, Any]:
        job = self.job
        trial = (job.result or job.so_far) if job and not job.failure else None
        field = self.ask(experiments.initial_field, given.run, given.variable, given.level)
        summary = shown = None
        if trial and field:
            about = given.at if self.is_local(given) else self.first_place, self.is_scored(given)
            summary = self.ask(summarise, trial, field, *about, lead=trial.ready)
            shown = self.ask(experiments.snapshot, trial, field, lead=min(given.lead, trial.ready))
        return {"field": field, "trial": trial, "summary": summary, "shown": shown}

    def draw(
        self,
        given: Given,
        field: Field | None,
        trial: Trial | None,
        summary: EffectSummary | None,
        shown: ExperimentMaps | None,
    ) -> Caption:
        is_local = self.is_local(given)
        place = ((given.at if self.job else given.place) if is_local else None) or self.first_place
        centre, mark = place, place if is_local else None
        if summary and shown:
            centre = summary.centres[min(shown.lead, len(summary.centres) - 1)]
        view = Projection.around(centre, self.close_up_km) if mark and given.close_up else _WORLD
        self.subject = self.describe(given) if trial else ""
        result = (shown, summary, self.subject, has_moved(given)) if shown and summary else None
        self.update(
            self._draw_maps, given.run, view, field if result or not trial else None, mark, result
        )
        self._draw_charts(given, summary, place)
        return self._progress(given, trial) or self.reading(given, field, trial, summary)

    def reading(
        self, given: Given, field: Field | None, trial: Trial | None, summary: EffectSummary | None
    ) -> dict[str, str]:
        """Return the caption of a finished experiment."""
        if not (field and summary):
            return {}
        if not summary.has_changed:
            return {" ".join(self.panels): f"{field.label}. {self.no_effect}"}
        winds = wind_with(field) if summary.full_wind else []
        arrows = winds and f"Arrows: wind at {winds[0][1]} hPa, up to {summary.full_wind:g} m/s."
        return {
            " ".join(self.panels): f"{field.label}.",
            "difference simulator longitude-time": "Red is where the change raised it, blue where "
            "it lowered it, on a stretched scale.",
            "difference simulator": arrows or "",
        }

    def _progress(self, given: Given, trial: Trial | None) -> str:
        if self.job and self.is_busy:
            if trial and len(trial.control.frames) < trial.steps:
                return f"First the control, which has nothing changed… {self.job.status}"
            return f"Running the experiment… {self.job.status}"
        if not (self.job and trial):
            return self.hint
        if self.job.cancelled or given.lead > trial.ready:
            how = "was stopped" if self.job.cancelled else "ends"
            when = format_lead(trial.ready)
            return f"The experiment {how} at {when}. Run experiment takes it further."
        return ""

    def _draw_charts(self, given: Given, summary: EffectSummary | None, place: Place) -> None:
        (spread, correlation, error), diagram = self._charts, self.frames["longitude-time"]
        spread.visible = diagram.visible = bool(summary and summary.effect is not None)
        correlation.visible = bool(summary and summary.correlation is not None)
        has_room = not correlation.visible or given.enlarged == "error"
        error.visible = bool(summary and summary.is_scored and has_room)
        for frame, plot, *arguments in (
            (spread, charts.plot_spread, self.grows_from_tiny),
            (correlation, charts.plot_correlation),
            (error, charts.plot_error_change),
            (diagram, charts.plot_by_longitude, given.run.grid, place),
        ):
            if frame.visible:
                self.update(plot, frame.plot, summary, *arguments)
        for chart in self._charts:
            chart.plot.point_at(min(given.lead, given.length) / 4)
        if summary is None or summary.effect is None:
            self._note.text = "When it is done, charts show how far it strays from the control."
        elif summary.problem:
            self._note.text = "Could not read the truth to score it against."
        else:
            lacks_truth = self.is_scored(given) and not summary.is_scored
            self._note.text = "The data has no truth to score it against." if lacks_truth else ""

    def _draw_maps(
        self,
        run: Run,
        view: Projection,
        field: Field | None,
        mark: Place | None,
        result: tuple | None,
    ) -> None:
        pictures = responses(field, mark, *result) if field and result else start(run, field, mark)
        self.frames["simulator"].visible = "simulator" in pictures
        for name, picture in pictures.items():
            self.frames[name].plot.draw(picture, view)
