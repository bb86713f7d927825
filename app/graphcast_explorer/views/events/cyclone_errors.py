"""Every low of several dates, scored by lead."""

from typing import Any

import holoviews as hv
import numpy as np
import panel as pn
import param
import xarray as xr

from graphcast._util import write_count, write_duration
from graphcast.verify import PRESSURE
from graphcast.weather import DAY, LEAD, format_lead
from graphcast_explorer.analysis.storms import TrackScores, track_scores
from graphcast_explorer.plots.charts import LEGEND_ABOVE, Chart, lead_axis
from graphcast_explorer.plots.controls import Way
from graphcast_explorer.plots.skill import curve
from graphcast_explorer.session.state import Session
from graphcast_explorer.style import FILL, MUTED, share
from graphcast_explorer.tasks.results import Call
from graphcast_explorer.views.figure import Caption, Figure, Unready
from graphcast_explorer.views.settings import Given

_CHARTS = {  # each score's title, its display unit, and that unit in the library's
    "track_error": ("Track error, of the tracks that are kept", "km", 1),
    "lost": ("Tracks lost", "%", 0.01),
    "pressure_error": ("Central pressure error", "hPa", 100),
    "along_track": ("Ahead (+) or behind", "km", 1),
    "cross_track": ("Right (+) or left", "km", 1),
}


class CycloneErrors(Figure):
    dates: Any = param.Selector(default=16, objects={f"{n} dates": n for n in (4, 16, 32)})
    length: Any = param.Selector(default=8, objects={"2 days": 8, "3 days": 12, "5 days": 20})

    reads = ("run", "catalogue")
    panels, action = tuple(_CHARTS), "Track them all"

    def suits(self, state: Session) -> bool:
        return PRESSURE in state.run.layout

    def field(self, given: Given) -> tuple[str, None]:
        return PRESSURE, None

    def demand(self, given: Given) -> Call:
        data = given.catalogue.verification_data
        return Call(track_scores, (given.run, given.dates, given.length, data))

    def build(self) -> pn.Row:
        main, *others = (self.panel(name, Chart(cursor=False)) for name in self.panels)
        rows = pn.Row(*others[:2], **FILL), pn.Row(*others[2:], **FILL)
        return pn.Row(main, pn.Column(*rows, **share(55)), **FILL)

    def load(self, given: Given) -> dict[str, Any]:
        if self.job and self.is_busy:
            raise Unready(f"Forecasting and tracking… {self.job.status}".strip())
        if not (self.job and self.job.result):
            cost = write_duration(given.run.cost(given.dates, given.length)[0])
            raise Unready(
                f"This follows every cyclone from {given.dates} dates around the chosen one. "
                f"Their forecasts take about {cost}, and the tracking adds to that.",
                Way(self.action, self.press, computes=True),
            )
        return {"found": self.job.result}

    def draw(self, given: Given, found: TrackScores) -> Caption:
        self.update(self._plot, found)
        last = found.summary.sel(run="forecast").isel({LEAD: -1})
        value, kind = last.sel(estimate="value"), "best tracks" if found.is_best else "true tracks"
        lead = format_lead(found.summary[LEAD].values[-1])
        said = (
            f"{write_count(found.dates, 'date')} give{'s' * (found.dates == 1)} "
            f"{last.tracks.item():,} {kind} at "
            f"{lead}, of which the forecast loses {value.lost:.0%}."
        )
        if np.isfinite(value.track_error):
            said += f" The others are off by {value.track_error:,.0f} km on average."
        if "baseline" in found.summary.run and last.pairs:
            gap, low, high = last.track_error_difference.values
            interval = f" ± {(high - low) / 2:,.0f}" if np.isfinite(low) else ""
            said += f" Where both keep one, that less the baseline’s is {gap:+,.0f}{interval} km."
        has_bands = np.isfinite(found.summary.lost.sel(estimate="low")).any()
        return said + (
            " Bands are 95% intervals." if has_bands else " These dates are too few for intervals."
        )

    def _plot(self, found: TrackScores) -> None:
        summary: xr.Dataset = found.summary
        days, runs = summary[LEAD].values / DAY, summary.run.values.tolist()
        for name, (title, unit, scale) in _CHARTS.items():
            layers = [
                layer
                for run in runs
                for layer in curve(days, summary[name].sel(run=run) / scale, run, run.title(), name)
            ]
            layers.append(hv.HLine(0).opts(color=MUTED, line_width=1))
            look = LEGEND_ABOVE | {"show_legend": len(runs) > 1 and name == "track_error"}
            look |= {"ylim": (0, None)} if name in ("track_error", "lost") else {}
            self.frames[name].plot.draw(layers, title, ylabel=unit, **lead_axis(days[-1]), **look)
