"""Where and when is the model wrong?"""

import holoviews as hv
import numpy as np
import panel as pn

from graphcast.weather.axes import LEAD
from graphcast.weather.formats import is_remote
from graphcast.weather.times import HOUR
from graphcast_explorer.components.charts import Chart
from graphcast_explorer.components.colours import Scale
from graphcast_explorer.components.fields import Field, blank, field_pickers
from graphcast_explorer.components.map import Map
from graphcast_explorer.components.picture import Picture
from graphcast_explorer.components.projection import Projection
from graphcast_explorer.jobs import Latest
from graphcast_explorer.judging import Comparison, Verdict, compare, judge
from graphcast_explorer.run import Run
from graphcast_explorer.style import ACCENT, INK, MUTED, PERSISTENCE, Notice, write_time
from graphcast_explorer.views.base import Part, View, toolbar

LINES = {
    "Forecast": {"color": ACCENT, "line_width": 3},
    "Persistence": {"color": PERSISTENCE, "line_width": 2},
    "Climatology": {"color": MUTED, "line_width": 2, "line_dash": "dashed"},
}


class ErrorsView(View):
    follows = ("lead", "computed", "running", "variable", "level", "place", "case")

    def build(self) -> list[Part]:
        self._maps = [Map(self.state, small=True) for _ in range(3)]
        self._rmse, self._acc, self._remark = (
            Chart(),
            Chart(),
            Notice(margin="auto", padding="0 40px", text_align="center"),
        )
        self._charts = pn.Row(self._rmse, self._acc, self._remark, sizing_mode="stretch_both")
        self._judging: Latest[Verdict] = Latest(self.refresh)
        self._comparing: Latest[Comparison] = Latest(self.refresh)
        self._drawn: tuple = ()
        self._verdict: Verdict | None = None
        self._heading = Notice(font_size="16px", font_weight="600", color=INK, text_align="right")
        self.caption.text = (
            "Red is where the forecast is too high, blue too low. It has skill while it beats "
            "persistence (nothing changes) and climatology (the seasonal mean)."
        )
        controls = toolbar(*field_pickers(self.state), self._heading)
        return [
            controls,
            pn.Row(*self._maps, sizing_mode="stretch_both"),
            self._charts,
            self.caption,
        ]

    def draw(self, run: Run) -> None:
        name, level, lead = subject = self.state.variable, self.state.level, self.state.lead
        self._draw_scores(run, name, level)
        job = self._comparing.request(
            (run, subject), lambda _: compare(Field(run, name, level), lead)
        )
        # While the timeline plays faster than truth arrives, the newest that has is shown.
        shown = job.result if job else self._comparing.newest
        if shown and shown.field.run is run:
            self._draw_maps(run, shown)
        elif not (shown and shown.field.run.origin == run.origin):
            self._heading.text = ""
            for map_ in self._maps:
                map_.draw(blank(run, "Reading…"))
        if job:
            self.problem.text = (
                self.state.problem or job.problem or (shown.problem if shown else "")
            )
        elif is_remote(run.data.weather):
            self._heading.text = f"Reading the truth for {write_time(run.valid_time(lead))}…"

    def _draw_maps(self, run: Run, shown: Comparison) -> None:
        field, verdict, when = shown.field, self._verdict, write_time(run.valid_time(shown.lead))
        self._heading.text = f"{field.label}, from {write_time(run.init)}"
        judged = verdict and (verdict.field.name, verdict.field.level) == (field.name, field.level)
        if self._drawn == (
            drawing := (shown, judged and verdict, self.state.place, self.state.case)
        ):
            return
        self._drawn = drawing
        scale = (
            verdict.error_scale
            if verdict and judged
            else Scale.about_zero(np.nan_to_num(shown.error), field.units)
        )
        truth_title = "No truth for" if shown.truth is None else "Truth,"
        pictures = [
            field.picture(shown.predicted, f"Forecast +{6 * shown.lead} h, {when}"),
            field.picture(shown.truth, f"{truth_title} {when}"),
            Picture(shown.error, run.grid, scale, f"Forecast − truth, {when}"),
        ]
        case = self.state.case
        projection = Projection.around(case.place, case.radius_km) if case else "Robinson"
        for map_, picture in zip(self._maps, pictures, strict=True):
            map_.draw(picture, projection)

    def _draw_scores(self, run: Run, name: str, level: int) -> None:
        state, steps = self.state, self.state.computed
        subject = run, name, level
        shown = self._verdict and self._verdict.field
        if shown and (shown.run, shown.name, shown.level) != subject:
            self._verdict = None
        if state.running:
            remark = "The scores follow when the forecast is done."
        elif not steps:
            remark = "Press Run forecast to see how the error grows."
        else:
            job = self._judging.request(
                (subject, steps), lambda job: judge(Field(*subject), steps, job)
            )
            if job and job.result and job.result is not self._verdict:
                self._verdict = job.result
                self._plot(job.result)
            remark = job.problem if job else "Reading the truth, and scoring…"

        has_acc = self._verdict is not None and not self._verdict.why_no_acc
        self._remark.text = self._verdict.why_no_acc if self._verdict else remark
        for chart, visible in (self._rmse, self._verdict is not None), (self._acc, has_acc):
            chart.__panel__().visible = visible
            chart.point_at(state.lead / 4)

    def _plot(self, verdict: Verdict) -> None:
        def curves(metric: str, divisor: float = 1) -> list[hv.Element]:
            layers = []
            for label, scores in verdict.scores.items():
                days, values = (
                    scores[LEAD].values / (24 * HOUR),
                    scores.sel(metric=metric).values / divisor,
                )
                if (label, metric) == ("Climatology", "acc"):
                    values = np.zeros_like(values)  # it has no anomaly; zero is no skill
                layers.append(
                    hv.Curve((days, values), "days", metric, label=label).opts(**LINES[label])
                )
                if len(days) == 1 or np.isnan(values).any():  # a lone point makes no line
                    layers.append(
                        hv.Scatter(layers[-1], label="").opts(color=LINES[label]["color"], size=8)
                    )
            return layers

        field, shared = (
            verdict.field,
            {"xlabel": "Lead (days)", "xlim": (0, None), "padding": (0.04, 0.1)},
        )
        self._rmse.draw(
            curves("rmse", field.variable.quantity.shown.scale),
            title="Global root-mean-square error",
            ylabel=f"RMSE ({field.units})",
            ylim=(0, None),
            legend_position="bottom_right",
            **shared,
        )
        if not verdict.why_no_acc:
            self._acc.draw(
                curves("acc"),
                title="Global anomaly correlation",
                ylabel="ACC",
                show_legend=False,
                **shared,
            )
