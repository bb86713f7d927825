"""What does the model predict?"""

import numpy as np
import panel as pn
import param

from graphcast.weather.cases import Case
from graphcast.weather.formats import is_remote
from graphcast_explorer.components.fields import Field, blank, field_pickers
from graphcast_explorer.components.globe import FieldGlobe
from graphcast_explorer.components.map import Map
from graphcast_explorer.components.picture import Picture
from graphcast_explorer.components.projection import PROJECTIONS, REGION, Projection
from graphcast_explorer.jobs import Latest
from graphcast_explorer.run import Run
from graphcast_explorer.style import styled, write_place, write_time
from graphcast_explorer.views.base import Part, View, toolbar


class ForecastView(View):
    projection: param.Selector[str] = param.Selector(objects=[*PROJECTIONS, REGION, "Globe"])

    follows = ("lead", "variable", "level", "place", "running", "case")

    def build(self) -> list[Part]:
        self._map, self._globe = Map(self.state), FieldGlobe(self.state)
        self._stage, self._on_globe = pn.Column(sizing_mode="stretch_both"), None
        self._reading: Latest[Field] = Latest(self.refresh)
        self._case: Case | None = None
        projections = styled(pn.widgets.RadioButtonGroup, self.param.projection)
        controls = toolbar(*field_pickers(self.state), pn.HSpacer(), projections)
        return [controls, self._stage, self.caption]

    def draw(self, run: Run) -> None:
        state = self.state
        self._follow_the_case()
        name, level = state.variable, state.level
        shown = self._reading.newest
        # What could not be read at first is there once the forecast has read it.
        again = run if shown and shown.problem and run.frames else None
        key = run.origin, name, level, again
        job = self._reading.request(key, lambda _: Field(run, name, level))
        if job and job.result:
            self._draw_field(run, job.result)
        elif job:
            self.problem.text = job.problem
        elif is_remote(run.data.weather) or not shown or shown.run.origin != run.origin:
            self.caption.text = "The model starts from this weather."
            self._show(blank(run, f"Reading the weather of {write_time(run.init)}…"))

    def _follow_the_case(self) -> None:
        if self._case is not (case := self.state.case or None):
            self._case = case
            if case or self.projection == REGION:
                self.projection = REGION if case else PROJECTIONS[0]

    def _show(self, picture: Picture) -> None:
        on_globe = self.projection == "Globe"
        if on_globe:
            self._globe.draw(picture)
        elif self._case and self.projection == REGION:
            self._map.draw(picture, Projection.around(self._case.place, self._case.radius_km))
        else:
            self._map.draw(picture, self.projection)
        if on_globe != self._on_globe:
            self._stage[:], self._on_globe = [self._globe if on_globe else self._map], on_globe

    def _draw_field(self, run: Run, field: Field) -> None:
        state = self.state
        values = field.forecast(run, state.lead)
        when = f"+{6 * state.lead} h forecast for" if state.lead else "initial state at"
        picture = field.picture(
            values, f"{field.label}: {when} {write_time(run.valid_time(state.lead))}"
        )
        self._show(picture)
        if values is None and field.problem:
            self.problem.text, hint = state.problem or field.problem, ""
        elif values is None and field.name in run.model.channels.task.weather_inputs:
            hint = "The data is empty at this initial time. Choose another."
        elif values is None:
            hint = "The data does not have this field at the initial time; the forecast will."
        elif state.case:
            hint = state.case.story + " Press Run forecast." * (not state.requested)
        elif state.computed or state.running:
            hint = "Each frame is predicted from the two before it. Scroll to zoom; click a place."
        else:
            hint = "The model starts from this weather. Press Run forecast to see what it predicts."
        value = picture.at(*state.place) if state.place else np.nan
        reading = (
            f"At {write_place(*state.place)}: {value:.1f} {field.units}. "
            if np.isfinite(value)
            else ""
        )
        self.caption.text = reading + hint
