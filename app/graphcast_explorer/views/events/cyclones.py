"""A low, followed in the forecast and in the truth."""

from dataclasses import dataclass, replace

import holoviews as hv
import numpy as np
import pandas as pd
import panel as pn
import xarray as xr

from graphcast import InputError, verify
from graphcast.graph.sphere import Place, distance_km, normalised, to_degrees, to_xyz
from graphcast.verify.best_tracks import same_storm, storms_between
from graphcast.verify.lows import PRESSURE
from graphcast.weather.merge import on_grid_of
from graphcast.weather.times import HOUR
from graphcast_explorer.components.charts import Chart
from graphcast_explorer.components.colours import palette
from graphcast_explorer.components.fields import Field
from graphcast_explorer.components.map import Map
from graphcast_explorer.components.picture import Contours, Track
from graphcast_explorer.components.projection import Projection
from graphcast_explorer.jobs import Job
from graphcast_explorer.run import Run
from graphcast_explorer.style import (
    ACCENT,
    BESIDE,
    INK,
    MUTED,
    PICK,
    WIDGETS,
    Notice,
    write_place,
    write_time,
)
from graphcast_explorer.views.figure import AMID, FILL, Figure

COLOURS = {"Truth": INK, "Best track": PICK, "Forecast": ACCENT}
_PICKED = "The picked low"
Start = tuple[Place, int]  # and the lead


@dataclass(frozen=True, eq=False)
class Storm:
    tracks: dict[str, xr.Dataset]  # those of COLOURS that there are
    others: list[xr.Dataset]  # the other best tracks
    note: str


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
        found = self.ask("lows", run.origin, lambda _: _survey(run))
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
        storm = start and self.ask(
            "storm", (run, steps, start), lambda job: _follow(run, steps, start, lows, tracks, job)
        )
        self._draw_charts(
            run,
            steps,
            storm or None,
            self.waiting if start else "No low passes the tracker's tests.",
        )
        if (storm or not start or not self.waiting.startswith("Working")) and self.is_new(
            "map", run, storm, state.lead, self._world.value
        ):
            self._draw_map(run, field, lows, storm or None)
        legend = "Blue is the forecast's track, black the truth's" + ", pink a best track" * (
            tracks is not None
        )
        return (
            f"{legend}. Click a low to follow it from the time shown. {storm.note if storm else ''}"
        )

    def _offer(self, lows: dict[str, Place], start: Start | None) -> None:
        chosen = next((label for label, place in lows.items() if start == (place, 0)), _PICKED)
        self._places, self._offering = lows, True
        self._lows.param.update(options=[*lows, *[_PICKED] * (chosen == _PICKED)], value=chosen)
        self._offering = False

    def _on_choice(self, _event: object) -> None:
        if not self._offering and self._lows.value in self._places:
            self.state.place = self._places[self._lows.value]

    def _draw_charts(self, run: Run, steps: int, storm: Storm | None, otherwise: str) -> None:
        ready = storm is not None and bool(steps) and "Forecast" in storm.tracks
        self._note.text = (
            ""
            if ready
            else otherwise
            if not storm
            else "The forecast has no such low."
            if steps
            else "Its track follows the forecast. Press Run forecast."
        )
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
            legend_position="top_left",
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


def _survey(run: Run) -> tuple[Field, dict[str, Place]]:
    lows = verify.find_lows(_truth(run), run.init)
    rows = zip(
        lows.latitude.values.tolist(),
        lows.longitude.values.tolist(),
        lows.pressure.values,
        strict=True,
    )
    return Field(run, PRESSURE, 0), {
        f"{n}: {pressure / 100:.0f} hPa at {write_place(latitude, longitude, decimals=0)}": (
            latitude,
            longitude,
        )
        for n, (latitude, longitude, pressure) in enumerate(rows, 1)
    }


def _truth(run: Run) -> xr.Dataset:
    """With the model's variables and grid, so that both tracks pass the same tests."""
    weather = run.data.weather
    land = {
        name: on_grid_of(run.fitted, weather[name]) for name in ["land_sea_mask"] if name in weather
    }
    return run.pairing.truth.assign(land)


def _follow(
    run: Run, steps: int, start: Start, lows: dict[str, Place], best: pd.DataFrame | None, job: Job
) -> Storm:
    (place, lead), last = start, run.valid_time(steps)
    tracks, failure = {}, ""
    forecasts = {"Truth": None} | ({"Forecast": run.so_far(steps)} if steps else {})
    for label, forecast in forecasts.items():
        try:
            tracks[label] = verify.track(
                _truth(run),
                place,
                run.valid_time(lead),
                forecast=forecast,
                until=last,
                on_frame=job.check,
            )
        except InputError as error:
            failure = str(error)
    if not tracks:
        if not lows or (place in lows.values() and not lead):
            raise InputError(failure)
        nearest = min(lows.values(), key=lambda low: distance_km(to_xyz(*low), to_xyz(*place)))
        storm = _follow(run, steps, (nearest, 0), lows, best, job)
        return replace(
            storm,
            note=f"No cyclone is at the picked place, so this is the nearest. {storm.note}",
        )
    storms = [] if best is None else storms_between(best, run.init, last)
    notes = [
        f"The {label.lower()} track ends: {t.ended}."
        for label, t in tracks.items()
        if steps and t.time[-1] < last
    ]
    notes += ["The truth has no cyclone near this place at that time."] * ("Truth" not in tracks)
    if skipped := max((track.skipped for track in tracks.values()), key=len):
        notes.append(f"Not used, for lack of variables: {skipped}.")
    if (same := same_storm(storms, next(iter(tracks.values())))) is not None:
        tracks["Best track"] = same
        notes.insert(0, f"This is {same.attrs['name']}.")
    return Storm(tracks, [storm for storm in storms if storm is not same], " ".join(notes))


def _around(storm: Storm) -> Projection:
    points = np.concatenate(
        [to_xyz(t.latitude.values, t.longitude.values) for t in storm.tracks.values()]
    )
    middle = normalised(points.min(axis=0) + points.max(axis=0))
    latitude, longitude = map(float, to_degrees(middle))
    return Projection.around(
        (latitude, longitude), np.clip(1.25 * distance_km(points, middle).max(), 1800, 6400)
    )
