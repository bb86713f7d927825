"""A low, followed in the forecast and in the truth."""

from dataclasses import replace
from typing import Any

import holoviews as hv
import numpy as np
import panel as pn
import param
import xarray as xr

from graphcast import verify
from graphcast.graph import Place, distance_km, normalised, to_xyz
from graphcast.plot import PROBABILITY, palette
from graphcast.verify import PRESSURE
from graphcast.weather import DAY
from graphcast_explorer.analysis.picture import Contours, Track, place_at
from graphcast_explorer.analysis.storms import (
    LASTS,
    InitialLows,
    Storm,
    Swarm,
    TrackStart,
    follow,
    follow_members,
    has_a_future,
    liveliest,
    survey,
)
from graphcast_explorer.plots.charts import LEGEND_ABOVE, Chart, lead_axis
from graphcast_explorer.plots.controls import Notice, Part
from graphcast_explorer.plots.map import Map
from graphcast_explorer.plots.projection import Projection
from graphcast_explorer.session.run import Run
from graphcast_explorer.session.state import Session
from graphcast_explorer.style import (
    ACCENT,
    FILL,
    INK,
    MEMBERS,
    MUTED,
    PICK,
    UNSEEN_LABEL,
    WIDGETS,
    share,
)
from graphcast_explorer.views.figure import AMID, Caption, Figure, Unready
from graphcast_explorer.views.settings import Given, PlaceSetting

COLOURS = {"Truth": INK, "Best track": PICK, "Forecast": ACCENT}
_PICKED = "The picked low"


class Cyclones(Figure):
    world = param.Boolean(label="Whole world")
    strikes = param.Boolean(True, label="Strike probability")
    clicked: Any = PlaceSetting(doc="Where the map was last clicked.")
    since = param.Integer(0, bounds=(0, None), doc="The lead at that click, in steps.")

    reads = ("run", "lead", "finished", "running", "place", "catalogue", "members_done")
    panels = ("map", "error", "pressure")

    def build(self) -> pn.Row:
        self._map = self.panel("map", Map(self._on_click))
        self._error, self._pressure = self.panel("error", Chart()), self.panel("pressure", Chart())
        self._note = Notice(**AMID)
        self._lows = pn.widgets.Select(
            label="Low",
            width=270,
            css_classes=["low"],
            stylesheets=[WIDGETS, UNSEEN_LABEL],
            margin=5,
        )
        self._lows.param.watch(self._on_choice, "value")
        self._places, self._lead = dict[str, Place](), 0
        return pn.Row(
            self._map, pn.Column(self._error, self._pressure, self._note, **share(35)), **FILL
        )

    def suits(self, state: Session) -> bool:
        return PRESSURE in state.run.layout

    def field(self, given: Given) -> tuple[str, None]:
        return PRESSURE, None

    def hides(self, given: Given) -> set[str]:
        return set() if given.members_done > 1 else {"strikes"}

    def extra_controls(self) -> list[Part]:
        return [self._lows]

    def load(self, given: Given) -> dict[str, Any]:
        if not self.suits(self.host.state):  # and so does no other event
            forecast = self.link("Show the forecast", {"tab": "Forecast"})
            raise Unready("This model has none of the fields that these events need.", forecast)
        found = self.require(survey, given.run)
        since = given.since if given.clicked == given.place and given.since <= given.finished else 0
        place = given.place
        if not place and found.lows:
            steps = None if has_a_future(given.run) else min(given.finished, LASTS)
            place = self.ask(liveliest, found, steps)
        start = (place, since) if place else None
        storm = start and self.ask(
            follow, found, given.finished, start, given.catalogue.verification_data
        )
        swarm = None
        if storm and storm.tracks and (count := given.members_done) > 1:
            swarm = self.ask(follow_members, given.run, storm, given.finished, lead=count)
        return {"found": found, "start": start, "storm": storm, "swarm": swarm}

    def draw(
        self,
        given: Given,
        found: InitialLows,
        start: TrackStart | None,
        storm: Storm | None,
        swarm: Swarm | None,
    ) -> Caption:
        steps, ready = given.finished, bool(given.finished and storm and "Forecast" in storm.tracks)
        self.update(self._list_the_lows, found, start)
        if ready:
            self.update(self._draw_charts, given.run, steps, storm, swarm)
        if not storm:
            lacking = self.waiting if found.lows or start else "No low passes the tracker's tests."
        elif steps:
            lacking = "The forecast has no such low."
        elif given.running:
            lacking = "Its track follows when the forecast is done."
        else:
            lacking = self.tip("Press Run forecast to see its track.")
        self._note.text = "" if ready else lacking
        for chart in self._error, self._pressure:
            chart.visible = ready
            chart.plot.point_at(given.lead / 4)
        if storm or not self.waiting:  # or the map would leap to the whole world and back
            self.update(self._draw_map, found, storm, swarm, given.lead, given.world, given.strikes)
        tip = self.tip("Pick a low to follow it from the time shown.")
        more = _of_members(swarm, given.strikes) if swarm else tip
        waiting = self.waiting if given.members_done else ""
        return {
            "map": f"{_of_tracks(storm, given.run.role if swarm else 'forecast')} {more}".strip(),
            "pressure map": given.run.caveat if swarm else waiting,
            "map error pressure": storm.note if storm else "",
        }

    def _on_click(self, place: Place) -> None:
        self.host.choose(place=place, clicked=place if self._lead else None, since=self._lead)

    def _list_the_lows(self, found: InitialLows, start: TrackStart | None) -> None:
        chosen = next((label for label, at in found.lows.items() if start == (at, 0)), _PICKED)
        self._places = {}  # so that listing them is not taken for a choice
        self._lows.param.update(options=list(dict.fromkeys([*found.lows, chosen])), value=chosen)
        self._places = found.lows

    def _on_choice(self, event: param.parameterized.Event) -> None:
        if event.new in self._places:
            self.host.pick(self._places[event.new])

    def _draw_charts(self, run: Run, steps: int, storm: Storm, swarm: Swarm | None) -> None:
        def line(values: xr.DataArray, label: str, column: str) -> list[hv.Element]:
            data = (values.time.values - run.init) / DAY, values.values
            curve, colour = hv.Curve(data, "days", column, label=label), COLOURS[label]
            dots = hv.Scatter(data, "days", f"{column}_dots")
            return [curve.opts(color=colour, line_width=2.5), dots.opts(color=colour, size=5)]

        errors, pressures = [hv.Curve([], "days", "none")], []
        if swarm:
            paths = [
                ((t.time.values - run.init) / DAY, t.pressure.values / 100) for t in swarm.tracks
            ]
            pressures.append(hv.Path(paths, ["days", "member"]).opts(color=MEMBERS, line_width=1.2))
        for label, track in storm.tracks.items():
            pressures += line(track.pressure.dropna("time") / 100, label, "pressure")
            if label != "Forecast":
                errors += line(
                    verify.track_errors(storm.tracks["Forecast"], track), label, "track_error"
                )
        shared = lead_axis(1.02 * steps / 4)
        title = "Track error" + (": no true track to compare" if len(storm.tracks) == 1 else "")
        self._error.plot.draw(
            errors, title=title, ylabel="km", ylim=(0, None), show_legend=False, **shared
        )
        self._pressure.plot.draw(
            pressures, title="Central pressure", ylabel="hPa", **LEGEND_ABOVE, **shared
        )

    def _draw_map(
        self,
        found: InitialLows,
        storm: Storm | None,
        swarm: Swarm | None,
        lead: int,
        world: bool,
        strikes: bool,
    ) -> None:
        field, run, self._lead = found.field, found.field.run, lead
        time = run.valid_time(lead)

        def drawn(track: xr.Dataset, colour: str) -> Track:
            now = next(iter(np.flatnonzero(track.time.values == time).tolist()), None)
            return Track(track.latitude.values, track.longitude.values, colour, now, "L")

        tracks = [
            Track(np.array(place[:1]), np.array(place[1:]), MUTED, 0, str(n))
            for n, place in enumerate(found.lows.values(), 1)
            if not lead
        ]
        projection: str | Projection = "Robinson"
        if storm and storm.tracks:
            members = swarm.tracks if swarm else []
            tracks = [
                *(
                    Track(t.latitude.values, t.longitude.values, ACCENT, None, "", 1.1)
                    for t in members
                    if t.time.size
                ),
                *(drawn(other, PICK) for other in storm.others),
                *(drawn(t, COLOURS[label]) for label, t in storm.tracks.items()),
                *tracks,
            ]
            projection = projection if world else _around([*storm.tracks.values(), *members])
        when = run.when(lead)
        picture = field.picture(field.forecast(run, lead), f"Sea-level pressure: {when}")
        pale = palette("YlOrBr", len(picture.scale.palette), 0.55)[::-1]  # under the tracks
        picture = replace(picture, scale=replace(picture.scale, palette=pale), coast=MUTED)
        isobars = Contours(picture.values, 4, colour="#8c5a2b")
        if swarm and strikes:
            title = f"Strike probability, and isobars at {when}"
            scale = replace(PROBABILITY, palette=palette("YlOrRd", 10, 0.75))
            picture = replace(
                picture, values=100 * swarm.strikes.values.ravel(), scale=scale, title=title
            )
        self._map.plot.draw(replace(picture, contours=isobars, tracks=tuple(tracks)), projection)


def _of_tracks(storm: Storm | None, role: str) -> str:
    tracks = [label for label, own in storm.tracks.items() if own.time.size > 1] if storm else []
    drawn = {
        f"blue is the {role}": "Forecast" in tracks,
        "black is the truth": "Truth" in tracks,
        "pink is a best track": "Best track" in tracks or (storm and storm.others),
    }
    said = ", ".join(words for words, is_drawn in drawn.items() if is_drawn)
    return said and f"Tracks: {said}."


def _of_members(swarm: Swarm, strikes: bool) -> str:
    count = len(swarm.tracks)
    lost = sum(not track.time.size for track in swarm.tracks)
    said = f"Thin lines are {count} members" + (f", of which {lost} lack it." if lost else ".")
    within = f" Colours are the share that ever pass within {swarm.strikes.radius_km:g} km."
    return said + (within if strikes else "")


def _around(tracks: list[xr.Dataset]) -> Projection:
    points = np.concatenate([to_xyz(t.latitude.values, t.longitude.values) for t in tracks])
    middle = normalised(points.min(axis=0) + points.max(axis=0))
    radius_km = np.clip(1.25 * distance_km(points, middle).max(), 1800, 6400)
    return Projection.around(place_at(middle), radius_km)
