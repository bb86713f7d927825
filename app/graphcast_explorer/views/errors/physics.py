"""The forecast's budgets and balances by lead, against their range in the analyses."""

from typing import Any

import holoviews as hv
import panel as pn
import xarray as xr

from graphcast.weather import DAY, LEAD, MEMBER, is_global
from graphcast_explorer.analysis.errors import budgets
from graphcast_explorer.plots.charts import Chart, lead_axis
from graphcast_explorer.session.state import Session
from graphcast_explorer.style import ACCENT, FILL, MUTED
from graphcast_explorer.views.errors.figure import ErrorFigure
from graphcast_explorer.views.figure import Caption, Unready
from graphcast_explorer.views.settings import Given

_CHARTS = {  # each diagnostic's title, its display unit, and that unit in SI units
    "mean_pressure": ("Mean sea-level pressure", "hPa", 100),
    "column_water": ("Column water", "kg/m²", 1),
    "column_energy": ("Column energy", "MJ/m²", 1e6),
    "negative_humidity": ("Negative humidity", "% of the air", 0.01),
    "negative_rain": ("Negative rain", "% of the globe", 0.01),
    "hydrostatic_residual": ("Hydrostatic residual", "RMS (°C)", 1),
    "ageostrophic_ratio": ("Ageostrophic wind", "% of geostrophic", 0.01),
}


class Physics(ErrorFigure):
    reads = ("question", "dates", "lead", "running")
    panels = tuple(_CHARTS)

    def suits(self, state: Session) -> bool:
        return is_global(state.fields)

    def build(self) -> pn.Column:
        frames = [self.panel(name, Chart()) for name in self.panels]
        self._rows = pn.Row(*frames[:3], **FILL), pn.Row(*frames[3:], **FILL)
        return pn.Column(*self._rows, **FILL)

    def load(self, given: Given) -> dict[str, Any]:
        self.require_a_forecast(given)
        found = self.require(budgets, self.of_all_fields(given))
        self.dates_scored = found.sizes["time"]
        if not any(name in found for name in self.panels):
            skill = self.link("Show its skill", {"mode": "Skill"})
            raise Unready("This forecast has none of the fields that the budgets need.", skill)
        return {"found": found}

    def draw(self, given: Given, found: xr.Dataset) -> Caption:
        self.update(self._plot, found)
        for frame in self.frames.values():
            frame.plot.point_at(given.lead / 4)
        count = found.sizes["time"]
        lines = "the forecast" if count == 1 else f"the first {count} forecasts"
        lines = f"each member of {lines}" if MEMBER in found.dims else lines
        has_bands = any("analyses" in field.attrs for field in found.values())
        bands = ", and grey the range of the analyses" if has_bands else ""
        lacking = sum(name not in found for name in self.panels)
        skipped = f"It lacks the fields for {lacking} of the {len(self.panels)} checks."
        note = found.departures.partition("\n")[0] or (skipped if lacking else "")
        return f"Blue is {lines}{bands}. {note or 'No truth is needed.'}"

    def _plot(self, found: xr.Dataset) -> None:
        days = found[LEAD].values / DAY
        for row, names in zip(self._rows, (self.panels[:3], self.panels[3:]), strict=True):
            row.visible = any(name in found for name in names)
        for name, (title, unit, scale) in _CHARTS.items():
            self.frames[name].visible = name in found
            if name not in found:
                continue
            layers = [
                hv.Curve((days, values / scale), "days", name).opts(color=ACCENT, line_width=2.5)
                for values in found[name].transpose(..., LEAD).values.reshape(-1, len(days))
            ]
            if "analyses" in found[name].attrs:
                low, high = (2 * [bound / scale] for bound in found[name].analyses)
                band = hv.Area(([0, days[-1]], low, high), "days", [name, f"{name}_high"])
                layers.insert(0, band.opts(color=MUTED, alpha=0.25, line_color=MUTED))
            self.frames[name].plot.draw(layers, title, ylabel=unit, **lead_axis(days[-1]))
