"""What all kinds of experiment share: the button, and the place that they were started at."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from graphcast._util import write_place
from graphcast.graph import Place
from graphcast_explorer.analysis.picture import Picture, Track
from graphcast_explorer.style import INK
from graphcast_explorer.views.figure import Figure
from graphcast_explorer.views.settings import Given, PlaceSetting


class Experiment(Figure):
    at: Any = PlaceSetting(doc="Where it was started. A later click leaves the result in view.")

    pinned: ClassVar[tuple[str, ...]] = ("at",)
    advice: ClassVar[str]
    first_place: ClassVar[Place] = 45.0, 310.0  # Atlantic storm track, until one is picked
    action = "Run experiment"

    def hint(self, given: Given) -> str:
        """Return the caption until it is started."""
        return self.advice

    def start(self) -> None:
        with self.host.drawn_once():
            self.at = self.at or self.host.state.place or self.first_place
            super().start()


def has_moved(given: Given) -> bool:
    """Return whether another place has been picked since the experiment was started."""
    return given.place not in (None, given.at)


def marked(picture: Picture, place: Place | None, moved: bool) -> Picture:
    """Mark the experiment's place: with a cross, once the map's own marker has moved on."""
    if not (place and moved):
        return replace(picture, place=place)
    return replace(picture, tracks=(Track(np.array(place[:1]), np.array(place[1:]), INK, 0, "+"),))


def around(given: Given) -> str:
    return f" around {write_place(*given.at, decimals=0)}"
