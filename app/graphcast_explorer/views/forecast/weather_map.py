"""The weather map, and beside it the picked place."""

from typing import Any

import numpy as np
import panel as pn
import param

from graphcast._util import write_place, write_time
from graphcast.graph import Grid, Place
from graphcast.weather import Case
from graphcast_explorer.analysis.ensembles import (
    CHANCE,
    CONTROL,
    SPAGHETTI,
    SPREAD,
    MemberSummary,
    plume,
    summary,
)
from graphcast_explorer.analysis.fields import Field, blank
from graphcast_explorer.analysis.picture import Picture
from graphcast_explorer.analysis.place import STARTS, Meteogram, Profile, meteogram, profile
from graphcast_explorer.analysis.synoptic import Synoptic, anomaly, overlays
from graphcast_explorer.plots.controls import Notice
from graphcast_explorer.plots.globe import FieldGlobe
from graphcast_explorer.plots.map import Map
from graphcast_explorer.plots.place import MeteogramChart, ProfileChart
from graphcast_explorer.plots.projection import REGION, Projection
from graphcast_explorer.session.run import Run
from graphcast_explorer.style import FILL, share
from graphcast_explorer.views.figure import AMID, Caption, Figure
from graphcast_explorer.views.settings import Given, NumberSetting, Offers

GLOBE = "Globe"
_ON_FLAT_MAPS = {"extras.Contours", "extras.Wind"}


class WeatherMap(Figure):
    show: Any = param.Selector(objects=[SPREAD, SPAGHETTI, CHANCE, CONTROL])
    threshold: Any = NumberSetting(None, label="Threshold", doc="In display units.")
    below = param.Boolean(label="Below")
    starts = param.Boolean(label=f"{STARTS - 1} more starts")

    reads = (
        *("run", "lead", "finished", "requested", "field", "level", "place", "case"),
        *("extras", "projection", "centre", "members", "members_done", "members_requested"),
    )
    panels = ("map", "globe", "meteogram", "profile")

    def offers(self, given: Given) -> Offers:
        of_members = {name: name for name in (SPREAD, SPAGHETTI, CHANCE)}
        return {"show": (of_members | {given.run.role.capitalize(): CONTROL}, SPREAD)}

    def build(self) -> pn.Row:
        self._map = self.panel("map", Map(self.host.pick))
        self._globe = self.panel("globe", FieldGlobe(self.host.pick))
        self._meteogram = self.panel("meteogram", MeteogramChart())
        self._profile = self.panel("profile", ProfileChart())
        self._note, self._surface = Notice(**AMID), pn.Column(**FILL)
        self._side = pn.Column(self._note, self._meteogram, self._profile, **share(30))
        return pn.Row(self._surface, self._side, **FILL)

    def hides(self, given: Given) -> set[str]:
        hidden = set() if _is_at_a_place(given) and given.finished else {"starts"}
        hidden |= set() if given.members_done > 1 else {"show"}
        shown = given.show if _is_of_members(given) else CONTROL
        hidden |= set() if shown == CONTROL else {*_ON_FLAT_MAPS, "extras.Anomaly"}
        hidden |= _ON_FLAT_MAPS if given.projection == GLOBE else set()
        lines, arrows = overlays(given.run, given.field)
        hidden |= {f"extras.{n}" for n, has in (("Contours", lines), ("Wind", arrows)) if not has}
        hidden |= set() if shown in (SPAGHETTI, CHANCE) else {"threshold"}
        return hidden | (set() if shown == CHANCE else {"below"})

    def load(self, given: Given) -> dict[str, Any]:
        run, lead, flat = given.run, given.lead, given.projection != GLOBE
        lines = (flat and extra in given.extras for extra in ("Contours", "Wind"))
        synoptic = self.ask(Synoptic, run, given.field, given.level, *lines)
        data: dict[str, Any] = {"synoptic": synoptic}
        if synoptic and _is_of_members(given):
            choice = given.show, given.threshold, given.below, given.finished
            moment = lead, given.members_done
            data["together"] = self.ask(summary, synoptic.field, *choice, lead=moment)
        elif synoptic and "Anomaly" in given.extras:
            data["departure"] = self.ask(anomaly, synoptic, lead=lead)
        if _is_at_a_place(given):
            at = run, given.field, run.grid.nearest_point(*given.place)
            data["column"] = self.ask(profile, *at, lead=lead)
            if given.finished:
                starts = STARTS if given.starts else 1
                data["series"] = self.ask(meteogram, *at, given.level, given.finished, starts)
            if count := given.members_done:
                data["members"] = self.ask(plume, *at, given.level, given.finished, lead=count)
        return data

    def draw(
        self,
        given: Given,
        synoptic: Synoptic | None,
        departure: Picture | None = None,
        series: Meteogram | None = None,
        column: Profile | None = None,
        together: MemberSummary | None = None,
        members: np.ndarray | None = None,
    ) -> Caption:
        own = together.picture if together else departure
        needs_its_own = _is_of_members(given) or "Anomaly" in given.extras
        shown = own or (None if needs_its_own and not self.failure else synoptic)
        where = given.projection, given.centre, given.case
        self.update(self._draw_map, given.run, shown, 0 if own else given.lead, *where)
        self._side.visible = _is_at_a_place(given)
        after_the_run = "The meteogram follows the forecast."
        self._note.text = "" if series else self.waiting if given.finished else after_the_run
        for frame, values in (self._meteogram, series), (self._profile, column):
            frame.visible = bool(values)
        if series:
            self.update(self._meteogram.plot.plot, series, members, given.run.role)
        if column:
            self.update(self._profile.plot.plot, column)
        self._meteogram.plot.point_at(given.lead / 4)
        if not (synoptic and shown):
            return self.waiting if _is_of_members(given) else "The model starts from this weather."
        what = together.quantity if together else ""
        reading = _reading(self._picture, given.run.grid, given.place, what) if given.place else ""
        of_the_map = filter(
            None, [synoptic.legend, _remark(given, synoptic.field), self.tip(_next_step(given))]
        )
        return {
            "map globe" if together else "map globe meteogram": reading,
            "globe map": together.legend if together else " ".join(of_the_map),
            "meteogram": "" if members is None or not series else "Pale lines are the members.",
            "meteogram map globe": given.run.caveat if together or members is not None else "",
        }

    def _draw_map(
        self,
        run: Run,
        shown: Synoptic | Picture | None,
        lead: int,
        projection: str,
        centre: tuple[float, float] | None,
        case: Case | None,
    ) -> None:
        reading = blank(run, f"Reading the weather of {write_time(run.init)}…")
        self._picture = shown.picture(lead) if isinstance(shown, Synoptic) else shown or reading
        self._map.visible, self._globe.visible = projection != GLOBE, projection == GLOBE
        if projection == GLOBE:
            self._globe.plot.draw(self._picture)
        elif case and projection == REGION:
            self._map.plot.draw(self._picture, Projection.of_case(case))
        else:
            self._map.plot.draw(self._picture, Projection.named(projection, centre))
        surface = pn.panel(self._globe if projection == GLOBE else self._map)
        if self._surface.objects != [surface]:
            self._surface[:] = [surface]


def _reading(picture: Picture, grid: Grid, place: Place, what: str) -> str:
    """Return the value at the nearest grid point, which the meteogram shows too."""
    row, column = grid.nearest_point(*place)
    value, units = picture.values.reshape(grid.shape)[row, column], picture.scale.units
    where = write_place(grid.latitude[row], grid.longitude[column])
    return f"At {where}: {what}{value:.1f} {units}." if np.isfinite(value) else ""


def _is_of_members(given: Given) -> bool:
    return given.members_done > 1 and given.show != CONTROL


def _is_at_a_place(given: Given) -> bool:
    return bool(given.place) and "Meteogram" in given.extras


def _remark(given: Given, field: Field) -> str:
    if not given.lead and field.initial is None:
        if field.problem:
            return ""
        if field.name in given.run.model.channels.task.weather_inputs:
            return "The data is empty at this initial time. Choose another."
        return "The data does not have this field at the initial time; the forecast will."
    if given.members_requested > 1 and given.show != CONTROL:
        return f"This is the {given.run.role}. The members take its place once two are done."
    if given.case:
        return given.case.story
    return "" if given.requested else "The model starts from this weather."


def _next_step(given: Given) -> str:
    if not given.requested:
        return "Press Run forecast to see what it predicts."
    if given.members > 1 and not given.members_requested:
        return f"This is one forecast. Run forecast adds {given.members} members."
    return "" if given.case else "Scroll or pinch to zoom, and pick a place."
