"""An experiment beside its control: the difference on a map, and through time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import holoviews as hv
import numpy as np
import panel as pn
import xarray as xr

from graphcast import InputError, probe
from graphcast.forecast.changes import Change
from graphcast.probe.experiments import side_by_side
from graphcast.weather.times import HOUR, LEAD
from graphcast_explorer.analysis.colours import Scale
from graphcast_explorer.analysis.fields import Field, blank
from graphcast_explorer.analysis.picture import Picture
from graphcast_explorer.formatting import write_time
from graphcast_explorer.plots.charts import Chart
from graphcast_explorer.plots.controls import Notice
from graphcast_explorer.plots.map import Map
from graphcast_explorer.plots.novelty import Novelty
from graphcast_explorer.session.run import Run
from graphcast_explorer.session.state import State
from graphcast_explorer.style import ACCENT, BESIDE, MUTED, PERSISTENCE
from graphcast_explorer.tasks.jobs import Job, Latest


@dataclass(frozen=True, eq=False)
class Trial:
    control: Run
    changed: Run
    description: str

    @classmethod
    def beside(cls, run: Run, change: Change, description: str) -> Self:
        """The page's forecast is the control, unless it is not in float32."""
        exact = replace(run.pairing, model=run.model.in_float32())
        control = run if exact.model is run.model else run.find(exact, run.init, ())
        return cls(control, run.find(exact, run.init, (change,)), description)

    @property
    def change(self) -> Change:
        return self.changed.changes[0]

    def compute(self, steps: int, job: Job) -> None:
        if not self.control.frames:
            self.control.compute(steps, job)
        self.changed.compute(steps, job)

    def difference(self, name: str, level: int, lead: int) -> np.ndarray:
        """(point,), in SI units."""
        if lead:
            return self.changed.predicted(name, level, lead) - self.control.predicted(
                name, level, lead
            )
        bump = self.change
        if isinstance(bump, probe.Bump) and bump.variable == name:
            return bump.on(self.control.grid)
        return np.zeros(self.control.grid.size)


@dataclass(frozen=True, eq=False)
class Summary:
    trial: Trial
    field: Field
    steps: int
    scale: Scale
    effect: xr.DataArray | None  # (measure, lead), in display units; None while it still runs


def summarise(trial: Trial, name: str, level: int, steps: int, finished: bool, job: Job) -> Summary:
    field = Field(trial.control, name, level)
    unit = field.variable.quantity.shown.scale
    peaks = [np.percentile(abs(trial.difference(name, level, n)), 99.9) for n in range(steps + 1)]
    scale = Scale.stretched(max(peaks) / unit, field.units)
    if not (finished and steps):
        return Summary(trial, field, steps, scale, None)
    runs = side_by_side(
        *(run.forecast(name, level, steps) for run in (trial.control, trial.changed))
    )
    try:
        effect = probe.effect(runs, trial.control.truth(name, level, steps, job))
    except InputError:  # the data ends here, or is out of reach
        effect = probe.effect(runs)
    by_lead = effect[name].squeeze("level") if "level" in effect.dims else effect[name]
    return Summary(trial, field, steps, scale, by_lead / unit)


class Outcome:
    def __init__(self, state: State, refresh: Callable[[], None]) -> None:
        self._state = state
        self._difference = Map(state.pick)
        self._pair = [Map(state.pick, small=True, bar_below=False) for _ in range(2)]
        self._spread, self._error, self._remark = (
            Chart(),
            Chart(),
            Notice(margin="auto", text_align="center"),
        )
        self._summarising: Latest[Summary] = Latest(refresh)
        self._reading: Latest[Field] = Latest(refresh)
        self._is_new = Novelty()
        self._maps = pn.Row(*self._pair, sizing_mode="stretch_both", styles={"flex": "0 0 35%"})
        charts = pn.Column(
            self._spread,
            self._error,
            self._remark,
            **BESIDE,
        )
        pictures = pn.Column(self._difference, self._maps, sizing_mode="stretch_both")
        self.layout = pn.Row(pictures, charts, sizing_mode="stretch_both")

    def draw(self, run: Run, trial: Trial | None, ready: int, finished: bool) -> str:
        """Returns a problem, if there is one."""
        name, level, place = self._state.variable, self._state.level, self._state.place
        if trial is None:
            read = self._reading.request(
                (run.origin, name, level), lambda _: Field(run, name, level)
            )
            field = read.result if read else None
            if self._is_new("trial", None) | self._is_new("maps", field, run.origin, place):
                self._before(run, field)
            return read.problem if read else ""
        key = trial, name, level, ready, finished
        job = self._summarising.request(key, lambda job: summarise(*key, job))
        summary = job.result if job else self._summarising.newest
        is_another = self._is_new("trial", trial)
        if summary and summary.trial is trial:
            # While a newer summary is on its way, three more maps would only hold it up.
            if job and self._is_new("maps", summary, self._state.lead, place):
                self._draw_maps(summary)
                self._draw_charts(summary)
        elif is_another:
            self._before(run, None)  # an earlier experiment must not stand in for this one
        return job.problem if job else ""

    def _before(self, run: Run, field: Field | None) -> None:
        title = f"{field.label}: initial state at {write_time(run.init)}" if field else ""
        self._difference.draw(
            field.picture(field.initial, title) if field else blank(run, "Starting…")
        )
        for map_, title in zip(self._pair, ("Control", "Experiment"), strict=True):
            map_.draw(blank(run, title))
        self._spread.__panel__().visible = self._error.__panel__().visible = False
        self._remark.text = (
            "How far the experiment strays from the control, and what that does to the error, "
            "will be drawn here."
        )

    def _draw_maps(self, summary: Summary) -> None:
        trial, field, lead = summary.trial, summary.field, min(self._state.lead, summary.steps)
        run, difference = trial.control, trial.difference(field.name, field.level, lead)
        shown = difference / field.variable.quantity.shown.scale
        title = (
            f"{trial.description}: difference at +{6 * lead} h, {write_time(run.valid_time(lead))}"
        )
        place = getattr(trial.change, "place", None)
        self._difference.draw(Picture(shown, run.grid, summary.scale, title, place=place))
        control = field.forecast(run, lead)
        self._pair[0].draw(field.picture(control, f"Control: {field.label}"))
        self._pair[1].draw(
            field.picture(None if control is None else control + difference, "Experiment")
        )

    def _draw_charts(self, summary: Summary) -> None:
        effect = summary.effect
        scored = effect is not None and len(effect) > 1 and bool(effect[1].notnull().any())
        self._spread.__panel__().visible, self._error.__panel__().visible = (
            effect is not None,
            scored,
        )
        waiting, unscored = (
            "The charts follow when the experiment is done.",
            "The data has no truth to score it against.",
        )
        self._remark.text = waiting if effect is None else "" if scored else unscored
        if effect is not None and self._is_new("charts", summary):
            units = summary.field.units
            days = effect[LEAD].values / (24 * HOUR)

            def line(values: xr.DataArray, colour: str) -> list[hv.Element]:
                curve = hv.Curve((days, values.values), "days", str(values.measure.item()))
                dots = hv.Scatter(curve).opts(color=colour, size=5 if len(days) < 20 else 0)
                return [curve.opts(color=colour, line_width=3), dots]

            shared = {"xlabel": "Lead (days)", "xlim": (0, None), "padding": (0.04, 0.1)}
            self._spread.draw(
                line(effect[0], ACCENT),
                title="Difference from the control",
                ylabel=f"RMS ({units})",
                ylim=(0, 1.1 * effect[0].max().item() or 1),
                **shared,
            )
            if scored:
                zero = hv.Curve(([0, days[-1]], [0, 0])).opts(color=MUTED, line_width=1)
                title = "Change in error (above 0 is worse)"
                self._error.draw(
                    [*line(effect[1], PERSISTENCE), zero],
                    title=title,
                    ylabel=f"RMSE ({units})",
                    **shared,
                )
        for chart in self._spread, self._error:
            chart.point_at(min(self._state.lead, summary.steps) / 4)
