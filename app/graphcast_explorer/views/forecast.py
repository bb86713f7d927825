"""What does the model predict?"""

import numpy as np
import panel as pn
import param

from graphcast_explorer.components.fields import Field, field_pickers
from graphcast_explorer.components.globe import FieldGlobe
from graphcast_explorer.components.map import Map
from graphcast_explorer.components.projection import PROJECTIONS
from graphcast_explorer.run import Run
from graphcast_explorer.style import styled, write_place, write_time
from graphcast_explorer.views.base import Part, View, toolbar


class ForecastView(View):
    projection: param.Selector[str] = param.Selector(objects=[*PROJECTIONS, "Globe"])

    follows = ("lead", "variable", "level", "place", "running")

    def build(self) -> list[Part]:
        self._map, self._globe = Map(self.state), FieldGlobe(self.state)
        self._stage, self._on_globe = pn.Column(sizing_mode="stretch_both"), None
        projections = styled(pn.widgets.RadioButtonGroup, self.param.projection)
        controls = toolbar(*field_pickers(self.state), pn.HSpacer(), projections)
        return [controls, self._stage, self.caption]

    def draw(self, run: Run) -> None:
        state = self.state
        field = Field(run, state.variable, state.level)
        values = run.predicted(field.name, field.level, state.lead)
        when = f"+{6 * state.lead} h forecast for" if state.lead else "initial state at"
        picture = field.picture(
            values, f"{field.label}: {when} {write_time(run.valid_time(state.lead))}"
        )

        on_globe = self.projection == "Globe"
        if on_globe:
            self._globe.draw(picture)
        else:
            self._map.draw(picture, self.projection)
        if on_globe != self._on_globe:
            self._stage[:], self._on_globe = [self._globe if on_globe else self._map], on_globe

        if values is None:
            hint = "The data does not have this field at the initial time; the forecast will."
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
