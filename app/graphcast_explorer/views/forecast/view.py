"""The weather map, and beside it the picked place."""

from typing import Any

import numpy as np
import panel as pn
import param

from graphcast.weather.cases import Case
from graphcast.weather.formats import is_remote
from graphcast_explorer.analysis.fields import blank, field_pickers
from graphcast_explorer.analysis.picture import Picture
from graphcast_explorer.analysis.synoptic import Synoptic
from graphcast_explorer.formatting import write_place, write_time
from graphcast_explorer.plots.controls import Part, dropdown, styled, toolbar
from graphcast_explorer.plots.globe import FieldGlobe
from graphcast_explorer.plots.map import Map
from graphcast_explorer.plots.novelty import Novelty
from graphcast_explorer.plots.projection import PROJECTIONS, REGION, Projection
from graphcast_explorer.session.run import Run
from graphcast_explorer.tasks.jobs import Latest
from graphcast_explorer.views.base import View
from graphcast_explorer.views.figure import NARROW
from graphcast_explorer.views.forecast.place import AtThePlace


class ForecastView(View):
    projection: param.Selector[str] = param.Selector(objects=[*PROJECTIONS, REGION, "Globe"])
    extras: Any = param.ListSelector(
        ["Contours", "Meteogram"], objects=["Contours", "Wind", "Anomaly", "Meteogram"]
    )

    follows = ("lead", "field", "level", "place", "running", "case")

    def build(self) -> list[Part]:
        self._map, self._globe = Map(self.state), FieldGlobe(self.state)
        self._stage, self._on_globe = pn.Column(sizing_mode="stretch_both"), None
        self._reading: Latest[Synoptic] = Latest(self.refresh)
        self._anomalies: Latest[Picture] = Latest(self.refresh)
        self.place = AtThePlace(self.state, self.refresh)
        self._side = pn.Column(self.place.layout, **NARROW)
        self._case: Case | None = None
        self._is_new = Novelty()
        extras = styled(pn.widgets.CheckButtonGroup, self.param.extras)
        pickers = field_pickers(self.state, derived=True)
        controls = toolbar(*pickers, extras, pn.HSpacer(), dropdown(self.param.projection, 140))
        return [controls, pn.Row(self._stage, self._side, sizing_mode="stretch_both"), self.caption]

    def rest(self) -> None:
        self.place.rest()

    def draw(self, run: Run) -> None:
        state = self.state
        self._follow_the_case()
        flat = self.projection != "Globe"
        contours, wind = (flat and extra in self.extras for extra in ("Contours", "Wind"))
        subject = state.field, state.level, contours, wind
        shown = self._reading.newest
        # What could not be read at first is there once the forecast has read it.
        again = run if shown and shown.field.problem and run.frames else None
        job = self._reading.request((run.origin, subject, again), lambda _: Synoptic(run, *subject))
        self._side.visible = bool(state.place) and "Meteogram" in self.extras
        if not self._side.visible:
            self.place.rest()
        if job and job.result:
            self._draw_field(run, job.result)
            if self._side.visible:
                self.place.draw(run, job.result.field)
        elif job:
            self.problem.text = job.problem
        elif is_remote(run.data.weather) or not shown or shown.field.run.origin != run.origin:
            self.caption.text, self._side.visible = "The model starts from this weather.", False
            self._show_blank(run)

    def _show_blank(self, run: Run) -> None:
        if self._is_new("map", run.origin, self.projection):
            self._show(blank(run, f"Reading the weather of {write_time(run.init)}…"))

    def _follow_the_case(self) -> None:
        if self._case is not (case := self.state.case or None):
            self._case = case
            if case or self.projection == REGION:
                self.projection = REGION if case else PROJECTIONS[0]
            if case:  # its place was not picked, and its truth is a long download
                self.extras = [extra for extra in self.extras if extra != "Meteogram"]

    def _picture(self, run: Run, synoptic: Synoptic) -> Picture | None:
        lead = self.state.lead
        if "Anomaly" not in self.extras:
            return synoptic.picture(run, lead)
        if self._is_new("anomalies", run.origin):  # another run's must not stand in for this one's
            self._anomalies = Latest(self.refresh)
        job = self._anomalies.request(
            (run, synoptic, lead), lambda _: synoptic.picture(run, lead, True)
        )
        if job and job.problem:
            self.problem.text = job.problem
            return synoptic.picture(run, lead)
        return job.result if job else self._anomalies.newest

    def _show(self, picture: Picture) -> None:
        on_globe = self.projection == "Globe"
        if on_globe:
            self._globe.draw(picture)
        elif self._case and self.projection == REGION:
            self._map.draw(picture, Projection.of_case(self._case))
        else:
            self._map.draw(picture, self.projection)
        if on_globe != self._on_globe:
            self._stage[:], self._on_globe = [self._globe if on_globe else self._map], on_globe

    def _draw_field(self, run: Run, synoptic: Synoptic) -> None:
        state, field = self.state, synoptic.field
        if (picture := self._picture(run, synoptic)) is None:
            self._show_blank(run)
            return
        # An anomaly may be one of an earlier choice, which is shown until this one's arrives.
        content = picture if "Anomaly" in self.extras else (run, synoptic, picture.title)
        if self._is_new("map", content, self.projection, state.place, state.case):
            self._show(picture)
        absent = not state.lead and field.initial is None
        if absent and field.problem:
            self.problem.text, hint = state.problem or field.problem, ""
        elif absent and field.name in run.model.channels.task.weather_inputs:
            hint = "The data is empty at this initial time. Choose another."
        elif absent:
            hint = "The data does not have this field at the initial time; the forecast will."
        elif state.case:
            hint = state.case.story + " Press Run forecast." * (not state.requested)
        elif state.computed or state.running:
            hint = "Scroll to zoom; click a place."
        else:
            hint = "The model starts from this weather. Press Run forecast to see what it predicts."
        value = picture.at(*state.place) if state.place else np.nan
        reading = (
            f"At {write_place(*state.place)}: {value:.1f} {field.units}. "
            if np.isfinite(value)
            else ""
        )
        self.caption.text = " ".join(filter(None, [reading + synoptic.legend, hint]))
