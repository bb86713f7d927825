"""The Layers tab: the choice of lens, and the stage of the network that it looks at."""

from functools import cached_property
from typing import Any

import param

from graphcast_explorer.plots.controls import Part
from graphcast_explorer.plots.player import Player
from graphcast_explorer.session.state import Session
from graphcast_explorer.views.base import Reel, View
from graphcast_explorer.views.layers.attention import Attention
from graphcast_explorer.views.layers.decoding import Decoding
from graphcast_explorer.views.layers.features import FeatureLens
from graphcast_explorer.views.layers.follow import Follow
from graphcast_explorer.views.layers.lens import last_layer
from graphcast_explorer.views.layers.messages import Messages
from graphcast_explorer.views.layers.nodes import Nodes
from graphcast_explorer.views.layers.probing import Probing
from graphcast_explorer.views.layers.sizes import Sizes
from graphcast_explorer.views.layers.stages import ENCODER, INPUTS, boxes
from graphcast_explorer.views.settings import PASSING

LENSES = {
    "Follow a place": Follow,
    "Nodes": Nodes,
    "Messages": Messages,
    "Attention": Attention,
    "Probe": Probing,
    "Decode early": Decoding,
    "Features": FeatureLens,
    "Sizes": Sizes,
}


class LayersView(View):
    lens: Any = param.Selector(objects=list(LENSES), check_on_set=False)
    stage = param.Integer(INPUTS, bounds=(INPUTS, None), doc="The decoder and output come last.")
    surface: Any = param.Selector(objects=["Globe", "Map"])
    close_up = param.Boolean(label="Close up")
    playing = param.Boolean(precedence=PASSING)

    kinds, chooser, as_buttons = LENSES, "lens", ("lens", "surface")

    def __init__(self, state: Session) -> None:
        super().__init__(state)
        self._layers = 0  # of the last model that was open
        state.param.watch(self._follow_the_session, ["run", "layer"])
        self._follow_the_session()

    def header(self) -> list[Part]:
        if "stage" not in self.figure.reads:
            return []
        last = last_layer(self.state.run)
        self._diagram.param.update(stops=boxes(last), ready=last + 2, end=last + 2)
        return [self._diagram]

    @cached_property
    def _diagram(self) -> Player:
        words = {"caption": "Play layers", "subject": "Layer"}
        return Player(
            self.param.stage, self.param.playing, seconds=0.6, start=INPUTS, margin=(2, 10), **words
        )

    @property
    def time_is_moving(self) -> bool:
        return self.state.playing or self.state.running

    @property
    def reel(self) -> Reel | None:
        if "stage" not in self.figure.reads:
            return super().reel
        stages = range(INPUTS, self._layers + 3)
        return Reel("Layers", self, "stage", stages, seconds=0.8) if self.state.run else None

    @property
    def _layer(self) -> int:
        return max(0, min(self.stage, self._layers))

    @param.depends("stage", watch=True)
    def _set_the_layer(self) -> None:
        """Make the session's layer the stage, as far as that is on the mesh."""
        if self._layers:
            self.stage = min(self.stage, self._layers + 2)
            self.state.layer = self._layer

    def _follow_the_session(self, *_: object) -> None:
        layers = last_layer(self.state.run) if self.state.run else self._layers
        before, self._layers = self._layers, layers
        if before and layers != before:  # the decoder stays the decoder in another model
            is_past = self.stage > before
            self.stage = self.stage + layers - before if is_past else min(self.stage, layers)
        elif self.state.layer != self._layer:
            self.stage = self.state.layer
        self._set_the_layer()

    @param.depends("lens", watch=True)
    def _begin_where_the_lens_does(self) -> None:
        """A place is followed from its inputs. The other lenses look at the mesh."""
        first = INPUTS if isinstance(self.figure, Follow) else ENCODER
        was_at_the_start, self.defaults["stage"] = self.stage == self.defaults["stage"], first
        self.stage = first if was_at_the_start else self.stage

    @param.depends("active", "lens", watch=True)
    def _pause_when_hidden(self) -> None:
        self.playing &= self.active and "stage" in self.figure.reads
