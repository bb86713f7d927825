"""A low, followed in the forecast and in the truth."""

from dataclasses import replace
from functools import partial

import holoviews as hv
import numpy as np
import panel as pn
import xarray as xr

from graphcast import verify
from graphcast.graph.sphere import Place, distance_km, normalised, to_degrees, to_xyz
from graphcast.verify.lows import PRESSURE
from graphcast.weather.times import HOUR
from graphcast_explorer.analysis.colours import palette
from graphcast_explorer.analysis.fields import Field
from graphcast_explorer.analysis.picture import Contours, Track
from graphcast_explorer.analysis.storms import Start, Storm, follow, survey
from graphcast_explorer.formatting import write_time
from graphcast_explorer.plots.charts import LEGEND_ABOVE, Chart
from graphcast_explorer.plots.controls import Notice
from graphcast_explorer.plots.map import Map
from graphcast_explorer.plots.projection import Projection
from graphcast_explorer.session.run import Run
from graphcast_explorer.style import ACCENT, BESIDE, INK, MUTED, PICK, WIDGETS
from graphcast_explorer.views.figure import AMID, FILL, Figure

COLOURS = {"Truth": INK, "Best track": PICK, "Forecast": ACCENT}
_PICKED = "The picked low"


class Cyclones(Figure):
    def build(self) -> pn.Row:
        self._map, self._error, self._pressure = Map(self.state), Chart(), Chart()
        self._note = Notice(**AMID)
        self._lows = pn.widgets.Select(
            label="", width=270, css_classes=["low"], stylesheets=[WIDGETS]
        )
        self._world = pn.widgets.Checkbox(
            label="Whole world", align="center", stylesheets=[WIDGETS]
        )
        self._lows.param.watch(self._on_choice, "value")
        self._world.param.watch(lambda _: self.refresh(), "value")
        self.controls = [self._world, self._lows]
        self._start: Start | None = None
        self._offering = False
        return pn.Row(
            self._map, pn.Column(self._error, self._pressure, self._note, **BESIDE), **FILL
        )

    def draw(self, run: Run, steps: int) -> str:
        state = self.state
        if PRESSURE not in run.layout:
            self.say(f"Tracking a cyclone needs {PRESSURE}, which this model lacks.")
            return ""
        found = self.ask("lows", run.origin, lambda _: survey(run))
        self.say("" if found else self.waiting)
        if not found:
            return ""
        field, lows = found
        is_new_date = self.is_new("date", run.origin)
        if self.is_new("place", state.place) | is_new_date:
            among = state.place in lows.values()
            self._start = (
                (state.place, 0 if is_new_date or among else state.lead) if state.place else None
            )
        start = self._start if self._start and self._start[1] <= steps else None
        start = start or ((next(iter(lows.values())), 0) if lows else None)
        self._offer(lows, start)
        tracks = state.catalogue.evidence.tracks
        storm, self.waiting = None, "No low passes the tracker's tests."
        if start:
            storm = self.ask(
                "storm", (run, steps, start), partial(follow, run, steps, start, lows, tracks)
            )
        self._draw_charts(run, steps, storm)
        drawing = run, storm, state.lead, state.place, self._world.value
        if not (start and self.is_working("storm")) and self.is_new("map", *drawing):
            self._draw_map(run, field, lows, storm)
        best = ", pink a best track" * (tracks is not None)
        return (
            f"Blue is the forecast's track, black the truth's{best}. Click a low to follow it from "
            f"the time shown. {storm.note if storm else ''}"
        )

    def _offer(self, lows: dict[str, Place], start: Start | None) -> None:
        chosen = next((label for label, place in lows.items() if start == (place, 0)), _PICKED)
        self._places, self._offering = lows, True
        self._lows.param.update(options=[*lows, *[_PICKED] * (chosen == _PICKED)], value=chosen)
        self._offering = False

    def _on_choice(self, _event: object) -> None:
        if not self._offering and self._lows.value in self._places:
            self.state.place = self._places[self._lows.value]

    def _draw_charts(self, run: Run, steps: int, storm: Storm | None) -> None:
        ready = storm is not None and bool(steps) and "Forecast" in storm.tracks
        absent = (
            "The forecast has no such low." if steps else "Press Run forecast to see its track."
        )
        self._note.text = "" if ready else absent if storm else self.waiting
        for chart in self._error, self._pressure:
            chart.__panel__().visible = ready
            chart.point_at(self.state.lead / 4)
        if not (storm and ready and self.is_new("charts", storm)):
            return

        def line(values: xr.DataArray, label: str, column: str) -> list[hv.Element]:
            data = (values.time.values - run.init) / (24 * HOUR), values.values
            curve = hv.Curve(data, "days", column, label=label).opts(
                color=COLOURS[label], line_width=2.5
            )
            return [
                curve,
                hv.Scatter(data, "days", f"{column}_dots").opts(color=COLOURS[label], size=5),
            ]

        errors, pressures = [hv.Curve([], "days", "none")], []
        for label, track in storm.tracks.items():
            pressures += line(track.pressure.dropna("time") / 100, label, "pressure")
            if label != "Forecast":
                errors += line(
                    verify.track_errors(storm.tracks["Forecast"], track), label, "track_error"
                )
        shared = {"xlabel": "Lead (days)", "xlim": (0, 1.02 * steps / 4), "padding": (0, 0.1)}
        title = "Track error" + ": no true track to compare" * (len(storm.tracks) == 1)
        self._error.draw(
            errors, title=title, ylabel="km", ylim=(0, None), show_legend=False, **shared
        )
        self._pressure.draw(
            pressures,
            title="Central pressure",
            ylabel="hPa",
            **LEGEND_ABOVE,
            **shared,
        )

    def _draw_map(
        self, run: Run, field: Field, lows: dict[str, Place], storm: Storm | None
    ) -> None:
        lead, time = self.state.lead, run.valid_time(self.state.lead)

        def drawn(track: xr.Dataset, colour: str) -> Track:
            now = np.flatnonzero(track.time.values == time)
            return Track(
                track.latitude.values,
                track.longitude.values,
                colour,
                int(now[0]) if len(now) else None,
                "L",
            )

        tracks = [
            Track(np.array(place[:1]), np.array(place[1:]), MUTED, 0, str(n))
            for n, place in enumerate(lows.values(), 1)
            if not lead
        ]
        projection: str | Projection = "Robinson"
        if storm:
            tracks = [
                *(drawn(other, PICK) for other in storm.others),
                *(drawn(t, COLOURS[label]) for label, t in storm.tracks.items()),
                *tracks,
            ]
            projection = projection if self._world.value else _around(storm)
        picture = field.picture(
            field.forecast(run, lead), f"Sea-level pressure: +{6 * lead} h, {write_time(time)}"
        )
        pale = palette("YlOrBr", len(picture.scale.palette), 0.55)[::-1]  # under the tracks
        picture = replace(picture, scale=replace(picture.scale, palette=pale), coast=MUTED)
        self._map.draw(
            replace(
                picture,
                contours=Contours(picture.values, 4, colour="#8c5a2b"),
                tracks=tuple(tracks),
            ),
            projection,
        )


def _around(storm: Storm) -> Projection:
    points = np.concatenate(
        [to_xyz(t.latitude.values, t.longitude.values) for t in storm.tracks.values()]
    )
    middle = normalised(points.min(axis=0) + points.max(axis=0))
    latitude, longitude = map(float, to_degrees(middle))
    return Projection.around(
        (latitude, longitude), np.clip(1.25 * distance_km(points, middle).max(), 1800, 6400)
    )
