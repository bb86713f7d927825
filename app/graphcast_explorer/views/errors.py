"""Where and when is the model wrong?"""

from dataclasses import dataclass

import holoviews as hv
import numpy as np
import panel as pn
import xarray as xr

import graphcast
from graphcast.model.frames import LEAD
from graphcast.weather.times import HOUR, STEP
from graphcast_explorer.components.charts import Chart
from graphcast_explorer.components.colours import Scale
from graphcast_explorer.components.fields import Field, field_pickers
from graphcast_explorer.components.map import Map
from graphcast_explorer.components.picture import Picture
from graphcast_explorer.jobs import Latest
from graphcast_explorer.run import Run
from graphcast_explorer.style import ACCENT, INK, MUTED, Notice, write_time
from graphcast_explorer.views.base import Part, View, toolbar

LINES = {
    "Forecast": {"color": ACCENT, "line_width": 3},
    "Persistence": {"color": "#e0801a", "line_width": 2},
    "Climatology": {"color": MUTED, "line_width": 2, "line_dash": "dashed"},
}


@dataclass(frozen=True, eq=False)
class Verdict:
    """Global scores of one field on (metric, lead), for the forecast and each baseline."""

    field: Field
    scores: dict[str, xr.DataArray]
    error_scale: Scale
    why_no_acc: str


def judge(field: Field, steps: int) -> Verdict:
    run, weather, climatology = field.run, field.run.data.weather, field.run.data.climatology
    forecast = run.forecast(field.name, field.level, steps)
    forecasts = {"Forecast": forecast}
    if run.observed(field.name, field.level, 0) is not None:
        forecasts["Persistence"] = graphcast.persistence(weather, forecast)
    why_no_acc = ""
    if climatology is None:
        why_no_acc = (
            "Anomaly correlation needs a climatology. Start the explorer with "
            "--climatology PATH; a mean over time of the same data will do."
        )
    else:
        try:
            normal = graphcast.climatology_forecast(climatology, forecast)
            if normal[field.name].isnull().all():
                raise graphcast.InputError("The climatology lacks this level or these days.")
            forecasts["Climatology"] = normal
        except graphcast.InputError as error:
            climatology, why_no_acc = None, f"There is no anomaly correlation. {error}"
    scores = {}
    for label, candidate in forecasts.items():
        everywhere = graphcast.score(candidate, weather, climatology)[field.name].sel(
            region="global"
        )
        scores[label] = everywhere.squeeze("level") if "level" in everywhere.dims else everywhere
    # The worst frame fixes the colours, so that errors are seen to grow.
    worst = scores["Forecast"].sel(metric="rmse").fillna(0).idxmax().values // STEP
    *_, errors = _compared(field, int(worst))
    return Verdict(field, scores, Scale.about_zero(np.nan_to_num(errors), field.units), why_no_acc)


class ErrorsView(View):
    follows = ("lead", "computed", "running", "variable", "level", "place")

    def build(self) -> list[Part]:
        self._maps = [Map(self.state, small=True) for _ in range(3)]
        self._rmse, self._acc, self._remark = (
            Chart(),
            Chart(),
            Notice(margin="auto", padding="0 40px", text_align="center"),
        )
        self._charts = pn.Row(self._rmse, self._acc, self._remark, sizing_mode="stretch_both")
        self._judging: Latest[Verdict] = Latest(self.refresh)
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
        state, lead = self.state, self.state.lead
        field = Field(run, state.variable, state.level)
        self._draw_scores(field)
        when = write_time(run.valid_time(lead))
        self._heading.text = f"{field.label}, from {write_time(run.init)}"
        predicted, truth, error = _compared(field, lead)
        scale = (
            self._verdict.error_scale
            if self._verdict
            else Scale.about_zero(np.nan_to_num(error), field.units)
        )
        pictures = [
            field.picture(predicted, f"Forecast +{6 * lead} h, {when}"),
            field.picture(truth, f"{'No truth for' if truth is None else 'Truth,'} {when}"),
            Picture(error, run.grid, scale, f"Forecast − truth, {when}"),
        ]
        for map_, picture in zip(self._maps, pictures, strict=True):
            map_.draw(picture)

    def _draw_scores(self, field: Field) -> None:
        state, steps = self.state, self.state.computed
        subject = field.run, field.name, field.level
        shown = self._verdict and self._verdict.field
        if shown and (shown.run, shown.name, shown.level) != subject:
            self._verdict = None
        if state.running:
            remark = "The scores follow when the forecast is done."
        elif not steps:
            remark = "Press Run forecast to see how the error grows."
        else:
            job = self._judging.request((subject, steps), lambda _: judge(field, steps))
            if job and job.result and job.result is not self._verdict:
                self._verdict = job.result
                self._plot(job.result)
            remark = job.problem if job else "Scoring…"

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

        field, shared = verdict.field, {"xlabel": "Lead (days)", "xlim": (0, None), "padding": 0.04}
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


def _compared(field: Field, lead: int) -> tuple[np.ndarray | None, np.ndarray | None, np.ndarray]:
    """Forecast, truth, and the error: that one in display units, and unclipped, as it is scored."""
    run = field.run
    predicted = run.predicted(field.name, field.level, lead)
    truth = run.observed(field.name, field.level, lead)
    if predicted is None or truth is None:
        return predicted, truth, np.full(run.grid.size, np.nan)
    return predicted, truth, (predicted - truth) / field.variable.quantity.shown.scale
