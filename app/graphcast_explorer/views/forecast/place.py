"""The forecast for the picked place: through time, and up through the air."""

from dataclasses import dataclass

import holoviews as hv
import numpy as np
import panel as pn

from graphcast import InputError, derive
from graphcast.weather.times import HOUR
from graphcast.weather.variables import Variable
from graphcast_explorer.analysis.fields import Field, field_label
from graphcast_explorer.formatting import write_place, write_time
from graphcast_explorer.plots.charts import LEGEND_ABOVE, Chart
from graphcast_explorer.plots.skill import LINES
from graphcast_explorer.session.run import Run
from graphcast_explorer.style import ACCENT, WIDGETS
from graphcast_explorer.tasks.jobs import Job
from graphcast_explorer.views.figure import FILL, Figure

STARTS = 4
Point = tuple[int, int]
Series = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True, eq=False)
class Meteogram:
    """Days from the initial time, and values in display units."""

    forecast: Series
    truth: Series
    others: list[Series]


@dataclass(frozen=True, eq=False)
class Profile:
    subject: tuple[Run, str, Point]
    lead: int
    variable: Variable
    forecast: np.ndarray
    truth: np.ndarray


class AtThePlace(Figure):
    def build(self) -> pn.Column:
        self._meteogram, self._profile = Chart(), Chart(cursor=False)
        self.starts = pn.widgets.Checkbox(
            label=f"Run {STARTS - 1} neighbouring starts too",
            stylesheets=[WIDGETS],
            margin=(0, 10, 4, 30),
            css_classes=["toolbar"],  # which a saved picture leaves out
        )
        self.starts.param.watch(lambda _: self.refresh(), "value")
        self._limits = 0.0, 1.0
        return pn.Column(self._meteogram, self.starts, self._profile, **FILL)

    def draw(self, run: Run, field: Field) -> None:
        state, point = self.state, run.grid.nearest_point(*self.state.place)
        where = write_place(run.grid.latitude[point[0]], run.grid.longitude[point[1]])
        steps = 0 if state.running else state.computed
        if self.is_new("date", run.origin):  # each new date would otherwise cost four forecasts
            self.starts.value = False
        self.starts.visible, starts = bool(steps), STARTS if steps and self.starts.value else 1
        key = run, field.label, point, steps, starts
        if steps:
            series = self.ask(
                "series", key, lambda job: _meteogram(run, field, point, steps, starts, job)
            )
        else:
            series, self.waiting = None, "The meteogram follows the forecast."
        self.tell("" if series else self.waiting)
        self._meteogram.__panel__().visible = bool(series)
        if series and self.is_new("series", series):
            self._draw_meteogram(series, field, where)
        self._meteogram.point_at(state.lead / 4)

        # Height varies so much with pressure that two profiles of it look alike.
        name = field.name if run.is_aloft(field.name) else "geopotential"
        name = "temperature" if name == "geopotential" and "temperature" in run.layout else name
        has_levels = name in run.model.channels.outputs or name == field.name
        has_levels &= len(run.model.channels.task.pressure_levels) > 1
        subject, lead = (run, name, point), state.lead
        profile = (
            self.ask("profile", (subject, lead), lambda _: _profile(*subject, lead), or_last=True)
            if has_levels
            else None
        )
        shown = profile is not None and profile.subject == subject
        self._profile.__panel__().visible = shown
        if profile and shown and self.is_new("profile", subject, profile.lead):
            self._draw_profile(profile, run.layout.level.values)

    def _draw_meteogram(self, series: Meteogram, field: Field, where: str) -> None:
        faint = {"color": ACCENT, "alpha": 0.45, "line_width": 1.5}
        layers = [
            hv.Curve(other, "days", "start", label="Others").opts(**faint)
            for other in series.others
        ]
        for kind in "forecast", "truth":
            layers.append(
                hv.Curve(getattr(series, kind), "days", "series", label=kind.title()).opts(
                    **LINES[kind]
                )
            )
        self._meteogram.draw(
            layers,
            title=f"Meteogram at {where}",
            xlabel=f"Days from {write_time(field.run.init)}",
            ylabel=field.units,
            padding=(0, 0.15),
            **LEGEND_ABOVE,
        )

    def _draw_profile(self, profile: Profile, levels: np.ndarray) -> None:
        variable, values = profile.variable, np.array([profile.truth, profile.forecast])
        low, high = np.fmin.reduce(values, None), np.fmax.reduce(values, None)
        # The limits hold still until a line leaves them.
        if (
            self.is_new("column", profile.subject)
            or low < self._limits[0]
            or high > self._limits[1]
        ):
            room = 0.25 * (high - low) or 1
            self._limits = low - room, high + room
        layers = [
            hv.Path([np.stack([own, levels], axis=1)], ["profile", "level"]).opts(**LINES[kind])
            for kind, own in zip(("truth", "forecast"), values, strict=True)
        ]
        self._profile.draw(
            layers,
            key=(profile.subject, self._limits),
            title=f"Profile, +{6 * profile.lead} h"
            + ", no truth" * bool(np.isnan(profile.truth).all()),
            xlabel=f"{variable.label} ({variable.quantity.shown.name})",
            ylabel="Pressure (hPa)",
            invert_yaxis=True,
            xlim=self._limits,
            ylim=(levels[0], levels[-1]),
        )


def _meteogram(
    run: Run, field: Field, point: Point, steps: int, starts: int, job: Job
) -> Meteogram:
    flat, name, level = np.ravel_multi_index(point, run.grid.shape), field.name, field.level

    def series(of: Run, leads: range, truth: bool = False) -> Series:
        values = []
        for lead in leads:
            job.check()
            plane = (
                of.predicted(name, level, lead)
                if lead and not truth
                else of.observed(name, level, lead)
            )
            values.append(np.nan if plane is None else plane[flat])
        days = (of.init - run.init) / (24 * HOUR) + np.array(leads) / 4
        return days, field.variable.for_display(np.array(values))

    runs = run.with_neighbours(starts, steps, job)
    first, last = ((other.init - run.init) // (6 * HOUR) for other in (runs[0], runs[-1]))
    others = [series(other, range(steps + 1)) for other in runs if other is not run]
    return Meteogram(
        series(run, range(steps + 1)), series(run, range(first, last + steps + 1), True), others
    )


def _profile(run: Run, name: str, point: Point, lead: int) -> Profile:
    at, variable = (
        dict(zip(("latitude", "longitude"), point, strict=True)),
        field_label(run, name, 0)[0],
    )
    try:
        truth = derive(run.known_at(lead), name).sel(time=run.valid_time(lead)).isel(at).values
    except (KeyError, InputError):
        truth = np.full(run.layout.level.size, np.nan)
    predicted = derive(run.frames[lead - 1], name).isel(at).values.ravel() if lead else truth
    return Profile(
        (run, name, point), lead, variable, *map(variable.for_display, (predicted, truth))
    )
