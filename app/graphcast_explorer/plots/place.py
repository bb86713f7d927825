"""The charts of one place: through time, and up through the air."""

import holoviews as hv
import numpy as np

from graphcast._util import write_time
from graphcast.weather import format_lead
from graphcast_explorer.analysis.place import Meteogram, Profile
from graphcast_explorer.plots.charts import LEGEND_ABOVE, Chart
from graphcast_explorer.plots.skill import LINES
from graphcast_explorer.style import ACCENT, MEMBERS


class MeteogramChart(Chart):
    def plot(self, series: Meteogram, members: np.ndarray | None, role: str) -> None:
        faint = {"color": ACCENT, "alpha": 0.45, "line_width": 1.5}
        layers = [
            hv.Curve(other, "days", "start").opts(**faint) for other in series.others.values()
        ]
        names = {"forecast": "Forecast", "truth": "Truth"}
        if members is not None:
            paths = [(series.forecast[0], values) for values in members]
            layers.append(hv.Path(paths, ["days", "member"]).opts(color=MEMBERS, line_width=1.2))
            names["forecast"] = role.capitalize()
        for kind, name in names.items():
            line = hv.Curve(getattr(series, kind), "days", "series", label=name)
            layers.append(line.opts(**LINES[kind]))
        if series.others:
            starts = [(days[0], values[0], name) for name, (days, values) in series.others.items()]
            look = {"text_font_size": "11px", "text_color": ACCENT, "text_align": "left"}
            layers.append(hv.Labels(starts, ["x", "y"]).opts(**look, text_baseline="bottom"))
        self.draw(
            layers,
            title=f"Meteogram at {series.where}",
            xlabel=f"Days from {write_time(series.init)}",
            ylabel=series.units,
            padding=(0, 0.15),
            **LEGEND_ABOVE,
        )


class ProfileChart(Chart):
    def __init__(self) -> None:
        super().__init__(cursor=False)
        self._subject: object = None
        self._limits = 0.0, 1.0

    def plot(self, profile: Profile) -> None:
        variable, values = profile.variable, np.array([profile.truth, profile.forecast])
        low, high = np.fmin.reduce(values, None), np.fmax.reduce(values, None)
        # The limits hold still until a line leaves them.
        if profile.subject != self._subject or low < self._limits[0] or high > self._limits[1]:
            room = 0.25 * (high - low) or 1
            self._subject, self._limits = profile.subject, (low - room, high + room)
        layers = [
            hv.Curve((own, profile.levels), "profile", "level", label=kind.title()).opts(
                **LINES[kind]
            )
            for kind, own in zip(("truth", "forecast"), values, strict=True)
        ]
        lacking = ", no truth" if np.isnan(profile.truth).all() else ""
        self.draw(
            layers,
            key=(profile.subject, self._limits),
            title=f"Profile, {format_lead(profile.lead)}{lacking}",
            xlabel=f"{variable.label} ({variable.quantity.shown.name})",
            ylabel="Pressure (hPa)",
            invert_yaxis=True,
            xlim=self._limits,
            ylim=(profile.levels[0], profile.levels[-1]),
            **LEGEND_ABOVE,
        )
