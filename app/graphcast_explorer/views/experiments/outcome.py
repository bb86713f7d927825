"""An experiment beside its control: the difference on a map, and through time."""

from typing import Any

import holoviews as hv
import panel as pn
import param
import xarray as xr

from graphcast.forecast import LONGEST, Change
from graphcast.graph import Place
from graphcast.weather import HOUR, LEAD
from graphcast_explorer.analysis import experiments
from graphcast_explorer.analysis.colours import Scale
from graphcast_explorer.analysis.experiments import Snapshot, Summary, Trial
from graphcast_explorer.analysis.fields import Field, blank, field_label
from graphcast_explorer.analysis.picture import Picture
from graphcast_explorer.formatting import write_time
from graphcast_explorer.plots.charts import Chart
from graphcast_explorer.plots.controls import Notice
from graphcast_explorer.plots.map import Map
from graphcast_explorer.plots.projection import Projection
from graphcast_explorer.session.run import Run
from graphcast_explorer.style import ACCENT, MUTED, PERSISTENCE
from graphcast_explorer.tasks.results import Call
from graphcast_explorer.views.experiments.experiment import (
    FIRST_PLACE,
    Experiment,
    has_moved,
    marked,
)
from graphcast_explorer.views.figure import AMID, FILL, NARROW, Caption
from graphcast_explorer.views.settings import Given

CLOSE_UP_KM = 2200
_WORLD = Projection("Robinson")


class Outcome(Experiment):
    """A subclass declares the settings of one kind of change, and makes the change from them."""

    length = param.Integer(0, bounds=(0, None), doc="The steps that it was started for.")
    close_up = param.Boolean(label="Close up")

    pinned = ("at", "length")
    reads = ("run", "lead", "variable", "level", "place")
    panels = ("difference", "control", "experiment", "spread", "error")

    def change(self, given: Given) -> Change:
        raise NotImplementedError

    def describe(self, given: Given) -> str:
        """Return the change in a few words, for the map's title."""
        raise NotImplementedError

    def demand(self, given: Given) -> Call | None:
        if given.at:
            return Call(experiments.run_trial, (given.run, self.change(given), given.length))
        return None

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
        self._difference = self.panel("difference", Map(self.host.pick))
        self._pair = [
            self.panel(name, Map(self.host.pick, small=True, bar_below=False))
            for name in ("control", "experiment")
        ]
        self._charts = [self.panel(name, Chart()) for name in ("spread", "error")]
        self._note = Notice(**AMID)
        maps = pn.Column(self._difference, pn.Row(*self._pair, **NARROW), **FILL)
        return pn.Row(maps, pn.Column(*self._charts, self._note, **NARROW), **FILL)

    def load(self, given: Given) -> dict[str, Any]:
        job = self.job
        trial = (job.result or job.so_far) if job and not job.failure else None
        field = self.ask(experiments.initial_field, given.run, given.variable, given.level)
        summary = shown = None
        if trial and field:
            summary = self.ask(experiments.summarise, trial, field, lead=trial.ready)
            shown = self.ask(experiments.snapshot, trial, field, lead=min(given.lead, trial.ready))
        return {"field": field, "trial": trial, "summary": summary, "shown": shown}

    def draw(
        self,
        given: Given,
        field: Field | None,
        trial: Trial | None,
        summary: Summary | None,
        shown: Snapshot | None,
    ) -> Caption:
        place = (given.at if self.job else given.place) or FIRST_PLACE
        centre = place if self.is_local(given) else None
        view = Projection.around(centre, CLOSE_UP_KM) if centre and given.close_up else _WORLD
        if summary and shown:
            about = self.describe(given), centre, has_moved(given)
            self.update(self._draw_maps, given.run, view, field, shown, summary.scale, *about)
        else:
            initial = None if trial else field
            self.update(self._draw_maps, given.run, view, initial, None, None, "", centre, False)

        spread, error = self._charts
        spread.visible = bool(summary and summary.effect is not None)
        error.visible = bool(summary and summary.is_scored)
        if trial and spread.visible:
            self.update(self._draw_charts, summary)
            for chart in self._charts:
                chart.plot.point_at(min(given.lead, trial.steps) / 4)
        self._note.text = self._missing_charts(summary)
        return self._caption(given, trial)

    def _missing_charts(self, summary: Summary | None) -> str:
        if summary is None or summary.effect is None:
            return (
                "When the experiment is done, charts show how far it strays from the control, and "
                "what that does to the error."
            )
        if summary.problem:
            return "Could not read the truth to score it against."
        return "" if summary.is_scored else "The data has no truth to score it against."

    def _caption(self, given: Given, trial: Trial | None) -> Caption:
        if self.job and self.is_busy:
            if trial and len(trial.control.frames) < trial.steps:
                return f"First the control, which has nothing changed… {self.job.status}"
            return f"Running the experiment… {self.job.status}"
        if not (self.job and trial):
            return self.hint
        if self.job.cancelled or given.lead > trial.ready:
            how = "was stopped" if self.job.cancelled else "ends"
            return f"The experiment {how} at +{6 * trial.ready} h. Run experiment takes it further."
        return {
            " ".join(self.panels): f"{field_label(given.run, given.variable, given.level)[1]}.",
            "difference": "Red is where the change raised it, blue where it lowered it. Faint "
            "differences are coloured strongly.",
        }

    def _draw_maps(
        self,
        run: Run,
        view: Projection,
        field: Field | None,
        shown: Snapshot | None,
        scale: Scale | None,
        description: str,
        centre: Place | None,
        moved: bool,
    ) -> None:
        main, pair = blank(run, "Working…"), [blank(run, "Control"), blank(run, "Experiment")]
        if field and shown and scale:
            when = f"+{6 * shown.lead} h, {write_time(run.valid_time(shown.lead))}"
            values = shown.difference / field.variable.quantity.shown.scale
            main = Picture(values, run.grid, scale, f"{description}: difference at {when}")
            changed = None if shown.control is None else shown.control + shown.difference
            pair = [
                field.picture(shown.control, f"Control: {field.label}"),
                field.picture(changed, "Experiment"),
            ]
        elif field:
            title = f"{field.label}: initial state at {write_time(run.init)}"
            main = field.picture(field.initial, title)
        self._difference.plot.draw(marked(main, centre, moved), view)
        for frame, picture in zip(self._pair, pair, strict=True):
            frame.plot.draw(picture, view)

    def _draw_charts(self, summary: Summary) -> None:
        effect, units = summary.effect, summary.scale.units
        assert effect is not None
        days = effect[LEAD].values / (24 * HOUR)

        def line(values: xr.DataArray, colour: str) -> list[hv.Element]:
            curve = hv.Curve((days, values.values), "days", str(values.measure.item()))
            dots = hv.Scatter(curve).opts(color=colour, size=5 if len(days) < 20 else 0)
            return [curve.opts(color=colour, line_width=3), dots]

        shared = {"xlabel": "Lead (days)", "xlim": (0, None), "padding": (0.04, 0.1)}
        self._charts[0].plot.draw(
            line(effect[0], ACCENT),
            title="Difference from the control",
            ylabel=f"RMS ({units})",
            ylim=(0, 1.1 * effect[0].max().item() or 1),
            **shared,
        )
        if summary.is_scored:
            zero = hv.Curve(([0, days[-1]], [0, 0])).opts(color=MUTED, line_width=1)
            self._charts[1].plot.draw(
                [*line(effect[1], PERSISTENCE), zero],
                title="Change in error (+ is worse)",
                ylabel=f"RMSE ({units})",
                **shared,
            )
