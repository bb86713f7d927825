"""One way of looking at a traced step."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import panel as pn
import param

from graphcast import Model
from graphcast.graph.sphere import Place
from graphcast_explorer.analysis.inspection import Inspection
from graphcast_explorer.analysis.picture import Picture
from graphcast_explorer.plots.controls import Part
from graphcast_explorer.plots.globe import Shape
from graphcast_explorer.plots.novelty import Novelty
from graphcast_explorer.session.state import State
from graphcast_explorer.tasks.jobs import Job

LAYER_AXIS = "Layer (0 is the encoder)"


@dataclass(frozen=True)
class Scene:
    picture: Picture
    caption: str
    marks: list[Shape] = field(default_factory=list)


class Lens(param.Parameterized):
    """`measure` runs once for all layers, in a job, so that moving through them costs little."""

    title: ClassVar[str]
    needs_the_globe: ClassVar[bool] = False
    reads_a_field: ClassVar[bool] = False
    draws_the_decoder: ClassVar[bool] = False

    def __init__(self, state: State) -> None:
        super().__init__()
        self.state, self.is_new = state, Novelty()
        self.controls: list[Part] = []
        self.side = pn.Column(sizing_mode="stretch_both")

    def has_controls_at(self, stage: int, last_layer: int) -> bool:
        return 0 <= stage <= last_layer

    def suit(self, model: Model) -> None:
        """Offer what this model has."""

    def question(self, inspection: Inspection) -> tuple:
        """The choices that `measure` depends on, which it is given as arguments."""
        raise NotImplementedError

    def measure(self, inspection: Inspection, job: Job, question: Any) -> Any:
        raise NotImplementedError

    def chart(self, inspection: Inspection, measured: Any, layer: int) -> None:
        """Called for every picture; what has not changed must not be drawn again."""
        raise NotImplementedError

    def scene(self, inspection: Inspection, measured: Any, layer: int) -> Scene:
        raise NotImplementedError

    def place(self, inspection: Inspection) -> Place:
        return self.state.place or inspection.liveliest_place


def after(layer: int) -> str:
    return f"after layer {layer}" if layer else "after the encoder"
