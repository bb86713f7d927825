"""The choice of experiment."""

from typing import Any

import param

from graphcast_explorer.session.state import Session
from graphcast_explorer.views.base import View
from graphcast_explorer.views.experiments import changes, laboratory
from graphcast_explorer.views.experiments.noise import Shifting
from graphcast_explorer.views.experiments.outcome import Outcome
from graphcast_explorer.views.experiments.sensitivity import Sensitivity

FIGURES = {
    "Add a bump": laboratory.Bumping,
    "Tropical heating": laboratory.HeatingTest,
    "Cyclone": laboratory.Cyclone,
    "Geostrophic adjustment": laboratory.Adjustment,
    "A warmer world": laboratory.WarmerWorld,
    "Butterfly": laboratory.ButterflyTest,
    "Move a noise value": Shifting,
    "Silence mesh levels": changes.Silencing,
    "Skip layers": changes.Skipping,
    "Scale a channel": changes.Scaling,
    "Steer a feature": changes.Steering,
    "Patch from another date": changes.Patching,
    "Sensitivity": Sensitivity,
}


class ExperimentsView(View):
    kind: Any = param.Selector(objects=list(FIGURES), check_on_set=False)

    kinds, chooser = FIGURES, "kind"

    def __init__(self, state: Session) -> None:
        super().__init__(state)
        state.param.watch(self._stop_without_a_control, ["run", "running"])

    def _stop_without_a_control(self, *_: object) -> None:
        """Cancelling the page's forecast stops the experiments that wait for it."""
        for figure in self.figures.values():
            if isinstance(figure, Outcome) and figure.lacks_its_control and not self.state.running:
                figure.stop()
