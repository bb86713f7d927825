"""The error at the timeline's lead, taken apart: by latitude, terrain, wavelength and value."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar

import holoviews as hv
import numpy as np
import panel as pn
import xarray as xr
from matplotlib.ticker import MaxNLocator

from graphcast._util import write_latitude
from graphcast.plot import ERROR_COLOURS, ColourScale
from graphcast.verify import PIXELS, ShownScore, region_title
from graphcast.weather import LEAD, is_global
from graphcast_explorer.analysis import errors
from graphcast_explorer.analysis.scoring import Question, at_lead
from graphcast_explorer.plots.charts import Chart
from graphcast_explorer.plots.heatmap import Axis, Heatmap
from graphcast_explorer.plots.skill import curve
from graphcast_explorer.session.state import Session
from graphcast_explorer.style import FILL, MUTED, share
from graphcast_explorer.views.errors.figure import ALWAYS_READ, BESIDE_A_RIVAL, ErrorFigure
from graphcast_explorer.views.figure import Caption
from graphcast_explorer.views.settings import Given

# As shares of the highest wavenumber. They are 3 to 5 grid lengths long; shorter ones are filtered.
_SHORT_WAVES = 0.4, 0.6
_LEAST_POWER = 1e-9  # as a share of the most, below which there is only rounding


class Breakdown(ErrorFigure):
    """All leads are computed at once, so that the limits hold still while time plays."""

    caption: ClassVar[Caption]
    compute: ClassVar[Callable[..., xr.DataArray]]

    def plot(self, question: Question, always: xr.DataArray, now: xr.DataArray, when: str) -> None:
        raise NotImplementedError

    def load(self, given: Given) -> dict[str, Any]:
        self.require_a_forecast(given)
        return {"values": self.require(type(self).compute, self.question(given))}

    def draw(self, given: Given, values: xr.DataArray) -> Caption:
        self.update(self._plot_at, self.question(given), values, given.lead)
        return self.reading(at_lead(values, given.lead)[0])

    def reading(self, now: xr.DataArray) -> Caption:
        return self.caption

    def _plot_at(self, question: Question, values: xr.DataArray, lead: int) -> None:
        self.plot(question, values, *at_lead(values, lead))


class Latitude(Breakdown):
    reads = (*(name for name in ALWAYS_READ if name != "level"), "against")
    panels, compute = ("rmse", "skill"), errors.by_latitude

    def reading(self, now: xr.DataArray) -> Caption:
        dots = ", and a dot may be chance" if self._has_dots else ""
        return {
            "rmse skill": "The error along each circle of latitude.",
            "skill": f"Blue is where the forecast beats the baseline{dots}.",
        }

    def question(self, given: Given) -> Question:
        return replace(super().question(given), level=None, label="")  # it shows all levels

    def build(self) -> pn.Row:
        self._rmse, self._skill = Heatmap(), Heatmap()
        return pn.Row(self.panel("rmse", self._rmse), self.panel("skill", self._skill), **FILL)

    def plot(self, question: Question, always: xr.DataArray, now: xr.DataArray, when: str) -> None:
        unit, latitudes, levels = question.unit, now.latitude.values, now.level.values[::-1]
        now = now.isel(level=slice(None, None, -1)).transpose(..., "latitude", "level")
        marks = [mark for mark in range(-60, 90, 30) if latitudes[0] <= mark <= latitudes[-1]]
        places = np.interp(marks, latitudes, np.arange(len(latitudes))).tolist()
        marked = tuple(zip(places, map(write_latitude, marks), strict=True))
        x = Axis("Latitude", len(latitudes), names=marked)
        named = tuple((i, str(level or "")) for i, level in enumerate(levels))
        upwards = "Pressure (hPa)" if levels[0] else "One level"
        y = Axis(upwards, len(levels), names=named[:: -(-len(levels) // 13)])
        rmse, every = (ShownScore.of(s[{"contender": 0}], "rmse", unit) for s in (now, always))
        scale = ColourScale.spanning(0, every.top, ERROR_COLOURS, rmse.units)
        self._rmse.draw(rmse.values.values[0], scale, f"{rmse.label}, {when}", x, y)
        skill, every = (ShownScore.of(s[{"contender": 1}], "rmse_skill") for s in (now, always))
        title = f"RMSE against {question.baseline.name} (%), {when}"
        scale, self._has_dots = ColourScale.of_skill(every.values[0]), skill.may_be_chance.any()
        self._skill.draw(skill.values.values[0], scale, title, x, y, dots=skill.may_be_chance)


class Terrain(Breakdown):
    panels, compute = ("rmse", "bias"), errors.by_terrain
    caption = "Grid points in bins of their height; the lowest is mostly sea."

    def suits(self, state: Session) -> bool:
        data = state.catalogue.launch_data() if state.stored else state.run.data
        return "geopotential_at_surface" in data.weather

    def reading(self, now: xr.DataArray) -> Caption:
        rmse = now.sel(estimate="value", contender="forecast", metric="rmse").dropna("height")
        if rmse.size < 2:
            return self.caption
        worst = rmse.idxmax("height").item()
        return f"{self.caption} The forecast's RMSE is largest in the bin around {worst:z,.0f} m."

    def build(self) -> pn.Row:
        self._rmse, self._bias = Chart(cursor=False), Chart(cursor=False)
        return pn.Row(self.panel("rmse", self._rmse), self.panel("bias", self._bias), **FILL)

    def plot(self, question: Question, always: xr.DataArray, now: xr.DataArray, when: str) -> None:
        for metric, name, chart in ("rmse", "RMSE", self._rmse), ("bias", "Bias", self._bias):
            shown, every = (ShownScore.of(s, metric, question.unit) for s in (now, always))
            layers, labels = [], ("Forecast", question.baseline.label)
            for contender, label in zip(now.contender.values, labels, strict=True):
                values = shown.values.sel(contender=contender)
                layers += curve(now.height.values, values, contender, label, metric, dots=True)
            reach = 1.05 * float(abs(every.values[0]).max()) or 1
            chart.draw(
                layers,
                key=question,
                title=f"{region_title(question.region)}: {name} by terrain height, {when}",
                xlabel="Terrain height (m)",
                padding=(0.04, 0),
                ylabel=shown.label,
                ylim=(-reach if shown.is_signed else 0, reach),
                legend_position="top_left",
            )


class Spectra(Breakdown):
    reads, panels, compute = (*ALWAYS_READ, *BESIDE_A_RIVAL), ("spectra",), errors.spectra
    caption = (
        "A forecast with less power than the truth has blurred. A scale whose error has as much "
        "as the truth is no longer predicted."
    )

    def suits(self, state: Session) -> bool:
        return is_global(state.fields)

    def build(self) -> pn.Row:
        self._chart = Chart(cursor=False)
        return pn.Row(self.panel("spectra", self._chart), **FILL)

    def draw(self, given: Given, values: xr.DataArray) -> Caption:
        caption, labels = super().draw(given, values), _labels(self.question(given))
        now = at_lead(values, given.lead)[0].sel(estimate="value")
        short = _short_waves(now)
        totals = short.sum("wavenumber", skipna=False)
        true, others = totals.sel(signal="truth"), totals.drop_sel(signal=["truth", "error"])
        has_them = true > _LEAST_POWER * now.sel(signal="truth").max()
        if others.size == 1 or not (has_them and np.isfinite(others).all()):
            return caption
        kept = (f"{own.item():,.0%} ({labels[own.signal.item()]})" for own in others / true)
        longest, shortest = short.wavelength_km.values[[0, -1]].round(-1)
        return (
            f"Share of the truth's power in the shaded waves, of {shortest:,.0f} to "
            f"{longest:,.0f} km: {', '.join(kept)}. Under 100% is blur, and more is added noise."
        )

    def plot(self, question: Question, always: xr.DataArray, now: xr.DataArray, when: str) -> None:
        lengths, values = now.wavelength_km.values, always.sel(estimate="value")
        top = 2 * float(values.max()) or 1
        bottom = max(float(values.min()) / 2, top * _LEAST_POWER)
        layers: list[hv.Element] = []
        for signal in now.signal.values:
            layers += curve(
                lengths,
                now.sel(signal=signal).clip(min=bottom),
                signal,
                _labels(question)[signal],
                "power",
            )
        if now.sizes["signal"] > 3:  # the caption then compares them there
            band = hv.VSpan(*_short_waves(now).wavelength_km.values[[-1, 0]])
            layers.append(band.opts(color=MUTED, alpha=0.15, line_alpha=0))
        rounds = (m * 10**power for power in range(2, 5) for m in (1, 2, 5))
        self._chart.draw(
            layers,
            key=question,
            title=f"Zonal spectrum at 30–60° N and S, {when}",
            xlabel="Wavelength (km)",
            ylabel=always.label,
            logx=True,
            logy=True,
            invert_xaxis=True,
            xlim=(lengths[-1] / 1.05, lengths[0] * 1.05),
            ylim=(bottom, top),
            xticks=[(km, f"{km:,}") for km in rounds if lengths[-1] <= km <= lengths[0]],
            legend_position="bottom_left",
        )


def _short_waves(power: xr.DataArray) -> xr.DataArray:
    count = power.sizes["wavenumber"]
    return power.isel(wavenumber=slice(*(round(count * share) for share in _SHORT_WAVES)))


def _labels(question: Question) -> dict[str, str]:
    run, members = question.subject.run, question.subject.members
    is_one_of_many = run and (members or run.is_a_member)
    return {
        "forecast": run.role.capitalize() if run and is_one_of_many else "Forecast",
        "truth": "Truth",
        "error": "Error",
        errors.MEAN: f"Mean of {members}",
        errors.RIVAL: question.baseline.label,
    }


class Density(Breakdown):
    reads, panels, compute = (*ALWAYS_READ, "region"), ("density",), errors.density
    caption = (
        "Every grid point, by its area. A perfect forecast lies on the diagonal; one that plays "
        "safe is flatter than it."
    )

    def build(self) -> pn.Row:
        self._table = Heatmap()
        middle = pn.Column(self.panel("density", self._table), **share(64))
        return pn.Row(pn.HSpacer(), middle, pn.HSpacer(), **FILL)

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
            ColourScale.logarithmic(highest / 1000, highest, "YlGnBu", "%"),
            f"{region_title(question.region)}: share of the area (%), {when}",
            *(Axis(f"{side} ({unit.name})", PIXELS, names=names) for side in ("Truth", "Forecast")),
            lines=(((-0.5, -0.5), (PIXELS - 0.5, PIXELS - 0.5)),),
        )
