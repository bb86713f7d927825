"""The choice of event."""

from functools import partial
from typing import Any

import panel as pn
import param

from graphcast_explorer.plots.controls import Part, styled, toolbar
from graphcast_explorer.session.run import Run
from graphcast_explorer.views.events.cyclones import Cyclones
from graphcast_explorer.views.events.extremes import Extremes
from graphcast_explorer.views.events.rivers import Rivers
from graphcast_explorer.views.figure import StagedView

FIGURES: dict[str, Any] = {
    "Cyclones": Cyclones,
    "Atmospheric rivers": Rivers,
    "Heat": partial(Extremes, "heat"),
    "Cold": partial(Extremes, "cold"),
}


class EventsView(StagedView):
    mode: Any = param.Selector(objects=list(FIGURES))

    follows = ("lead", "running", "place", "case")

    def build(self) -> list[Part]:
        self._controls = pn.Row()
        modes = styled(pn.widgets.RadioButtonGroup, self.param.mode)
        return [toolbar(modes, pn.HSpacer(), self._controls), self.stage, self.caption]

    def draw(self, run: Run) -> None:
        steps = 0 if self.state.running else self.state.computed
        self.caption.text = self.stage.present(
            self.mode, FIGURES[self.mode], lambda f: f.draw(run, steps)
        )
        controls = getattr(self.stage.figures[self.mode], "controls", [])
        if self._controls.objects != controls:
            self._controls[:] = controls
