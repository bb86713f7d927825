"""The settings of the system and of its training."""

from typing import Any

import param

from graphcast_explorer.analysis.closures import Setup
from graphcast_explorer.views.base import View
from graphcast_explorer.views.lorenz96.figure import SETTINGS
from graphcast_explorer.views.lorenz96.results import Closures, ClosureSkill, SpaceTime
from graphcast_explorer.views.lorenz96.ring import Ring

FIGURES = {"Learning": Ring, "Closure": Closures, "Forecast": SpaceTime, "Skill": ClosureSkill}


class LorenzView(View):
    mode: Any = param.Selector(objects=list(FIGURES), check_on_set=False)
    forcing: Any = param.Selector(
        default=20, objects={f"Forcing {f}": f for f in (4, 8, 10, 15, 20, 30, 60)}
    )
    coupling: Any = param.Selector(
        default=1, objects={f"Coupling {h}": h for h in (0, 0.25, 0.5, 1, 2, 4)}
    )
    window: Any = param.Selector(
        default=5, objects={f"Window of {m}": m for m in (1, 2, 5, 10, 20)}
    )
    dt: Any = param.Selector(
        objects={f"Step {dt}": dt for dt in (0.005, 0.01, 0.025, 0.05, 0.1, 0.25)}
    )
    neighbours: Any = param.Selector(objects={"Five neighbours": 5, "Its own X alone": 1})

    kinds, as_buttons, figures_share_their_work = FIGURES, ("mode",), True
    needs_a_run = False
    state_problem = ""

    @property
    def subject(self) -> str:
        return f"Lorenz 96: {self.setup}"

    @property
    def setup(self) -> Setup:
        return Setup(**{name: getattr(self, name) for name in SETTINGS})

    @param.depends(*SETTINGS, watch=True)
    def _stop_training(self) -> None:
        """Stop a training of the earlier settings, for which the next would have to wait."""
        self.figure.stop()
