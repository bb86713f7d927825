"""The error at the timeline's lead, taken apart: by latitude, terrain, wavelength and value."""

import numpy as np
import panel as pn
import xarray as xr
from matplotlib.ticker import MaxNLocator

from graphcast.verify.density import PIXELS
from graphcast.weather.times import LEAD
from graphcast_explorer.analysis.colours import Scale
from graphcast_explorer.analysis.scoring import Question, at_lead
from graphcast_explorer.formatting import write_latitude
from graphcast_explorer.plots.charts import Chart
from graphcast_explorer.plots.heatmap import Axis, Heatmap
from graphcast_explorer.plots.skill import curve, region_title
from graphcast_explorer.tasks.jobs import Job
from graphcast_explorer.views.errors.base import ERROR_COLOURS, ErrorFigure, skill_scale
from graphcast_explorer.views.figure import FILL


class Breakdown(ErrorFigure):
    """All leads are computed at once, so that the limits hold still while time plays."""

    caption: str

    def compute(self, question: Question, job: Job) -> xr.DataArray:
        raise NotImplementedError

    def plot(self, question: Question, always: xr.DataArray, now: xr.DataArray, when: str) -> None:
        raise NotImplementedError

    def key(self, question: Question) -> tuple:
        chosen = {"region": question.region, "against": question.rival}
        return question.name, question.level, *(chosen[name] for name in self.uses)

    def draw(self, question: Question) -> str:
        key = self.key(question)
        values = self.answer(question, key, lambda job: self.compute(question, job))
        self.say(self.waiting if values is None else "")
        if values is not None and self.is_new("plot", question.subject, key, self.state.lead):
            self.plot(question, values, *at_lead(values, self.state.lead))
        return self.caption


class Latitude(Breakdown):
    uses = ("against",)
    caption = (
        "The error along each circle of latitude. On the right, blue is where the forecast is "
        "the better, and a dot may be chance."
    )

    def build(self) -> pn.Row:
        self._rmse, self._skill = Heatmap(), Heatmap()
        return pn.Row(self._rmse, self._skill, **FILL)

    def key(self, question: Question) -> tuple:
        return question.name, question.rival

    def compute(self, question: Question, job: Job) -> xr.DataArray:
        evaluation = question.evaluation(job, span="column")
        scores = evaluation.scores("latitude", against=[question.rival.contender])[question.name]
        return scores if "level" in scores.dims else scores.expand_dims(level=[0])

    def plot(self, question: Question, always: xr.DataArray, now: xr.DataArray, when: str) -> None:
        unit, latitudes, levels = question.unit, now.latitude.values, now.level.values[::-1]
        now = now.isel(level=slice(None, None, -1)).transpose(..., "latitude", "level")
        marks = [mark for mark in range(-60, 90, 30) if latitudes[0] <= mark <= latitudes[-1]]
        places = np.interp(marks, latitudes, np.arange(len(latitudes))).tolist()
        x = Axis(
            "Latitude",
            len(latitudes),
            names=tuple(zip(places, map(write_latitude, marks), strict=True)),
        )
        named = tuple((i, str(level or "")) for i, level in enumerate(levels))
        y = Axis(
            "Pressure (hPa)" if levels[0] else "One level",
            len(levels),
            names=named[:: -(-len(levels) // 13)],
        )
        rmse, skill = (
            {"contender": 0, "metric": 0},
            {"contender": 1, "metric": list(now.metric).index("rmse_skill")},
        )
        highest = np.nanpercentile(always[rmse][{"estimate": 0}], 99) / unit.scale
        scale = Scale.spanning(0, highest, ERROR_COLOURS, unit.name)
        self._rmse.draw(
            now[rmse].values[0] / unit.scale, scale, f"RMSE ({unit.name}), {when}", x, y
        )
        value, low, high = 100 * now[skill].values
        title = f"RMSE against {question.rival.name} (%), {when}"
        scale = skill_scale(100 * always[skill][{"estimate": 0}].values)
        self._skill.draw(value, scale, title, x, y, dots=(low <= 0) & (high >= 0))


class Terrain(Breakdown):
    caption = (
        "Grid points in bins of their height; the lowest is mostly sea. GraphCast is at its "
        "weakest near the ground over mountains, so try a surface field."
    )

    def build(self) -> pn.Row:
        self._rmse, self._bias = Chart(cursor=False), Chart(cursor=False)
        return pn.Row(self._rmse, self._bias, **FILL)

    def compute(self, question: Question, job: Job) -> xr.DataArray:
        against = [question.rival.contender]
        scores = question.evaluation(job).scores("terrain", question.region, against=against)
        return question.own(scores) / question.unit.scale

    def plot(self, question: Question, always: xr.DataArray, now: xr.DataArray, when: str) -> None:
        for metric, name, chart in ("rmse", "RMSE", self._rmse), ("bias", "Bias", self._bias):
            layers = []
            for contender, label in zip(
                now.contender.values, ("Forecast", question.rival.label), strict=True
            ):
                values = now.sel(contender=contender, metric=metric)
                layers += curve(now.height.values, values, contender, label, metric, dots=True)
            reach = 1.05 * float(abs(always.sel(metric=metric, estimate="value")).max()) or 1
            chart.draw(
                layers,
                key=(question.subject, self.key(question)),
                title=f"{region_title(question.region)}: {name} by terrain height, {when}",
                xlabel="Terrain height (m)",
                padding=(0.04, 0),
                ylabel=f"{name} ({question.unit.name})",
                ylim=(0 if metric == "rmse" else -reach, reach),
                show_legend=metric == "rmse",
                legend_position="top_left",
            )


class Spectra(Breakdown):
    uses = ()
    caption = (
        "A forecast with less power than the truth has blurred. A scale whose error has as much "
        "as the truth is no longer predicted."
    )

    def build(self) -> pn.Row:
        self._chart = Chart(cursor=False)
        return pn.Row(self._chart, **FILL)

    def compute(self, question: Question, job: Job) -> xr.DataArray:
        power = question.own(question.evaluation(job, alone=True).spectra())
        return power / (1000 * question.unit.scale**2)

    def plot(self, question: Question, always: xr.DataArray, now: xr.DataArray, when: str) -> None:
        lengths, values = now.wavelength_km.values, always.sel(estimate="value")
        top = 2 * float(values.max()) or 1
        bottom = max(float(values.min()) / 2, top * 1e-9)
        layers = []
        for signal in now.signal.values:
            layers += curve(
                lengths, now.sel(signal=signal).clip(min=bottom), signal, signal.title(), "power"
            )
        rounds = (m * 10**power for power in range(2, 5) for m in (1, 2, 5))
        self._chart.draw(
            layers,
            key=(question.subject, self.key(question)),
            title=f"{question.label}: zonal spectrum at 30–60° north and south, {when}",
            xlabel="Wavelength (km)",
            ylabel=f"Power ({question.unit.name}² km)"
            if question.unit.name.isalpha()
            else f"Power (({question.unit.name})² km)",
            logx=True,
            logy=True,
            invert_xaxis=True,
            xlim=(lengths[-1] / 1.05, lengths[0] * 1.05),
            ylim=(bottom, top),
            xticks=[(km, f"{km:,}") for km in rounds if lengths[-1] <= km <= lengths[0]],
            legend_position="top_right",
        )


class Density(Breakdown):
    uses = ("region",)
    caption = (
        "Every grid point, by its area. A perfect forecast lies on the diagonal; one that plays "
        "safe is flatter than it."
    )

    def build(self) -> pn.Row:
        self._table = Heatmap()
        middle = pn.Column(self._table, **FILL, styles={"flex": "0 0 64%"})
        return pn.Row(pn.HSpacer(), middle, pn.HSpacer(), **FILL)

    def compute(self, question: Question, job: Job) -> xr.DataArray:
        return 100 * question.evaluation(job, alone=True).density(question.region)

    def plot(self, question: Question, always: xr.DataArray, now: xr.DataArray, when: str) -> None:
        unit, shares = question.unit, now.transpose("truth", "forecast").values
        shown = (now.truth.values - unit.offset) / unit.scale
        marks = [
            m for m in MaxNLocator(7).tick_values(*shown[[0, -1]]) if shown[0] <= m <= shown[-1]
        ]
        names = tuple((float(np.interp(m, shown, np.arange(PIXELS))), f"{m:g}") for m in marks)
        highest = float(always.max(["truth", "forecast"]).median(LEAD))
        self._table.draw(
            np.log10(shares, out=np.full_like(shares, np.nan), where=shares > 0),
            Scale.logarithmic(highest / 1000, highest, "YlGnBu", "%"),
            f"{region_title(question.region)}: share of the area (%), {when}",
            *(Axis(f"{side} ({unit.name})", PIXELS, names=names) for side in ("Truth", "Forecast")),
            lines=(((-0.5, -0.5), (PIXELS - 0.5, PIXELS - 0.5)),),
            empty="#00000000",
        )
