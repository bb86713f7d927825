"""One picture, on either a globe or a map."""

from collections.abc import Callable
from dataclasses import dataclass, field

import panel as pn

from graphcast.graph import Place
from graphcast_explorer.analysis.picture import Picture
from graphcast_explorer.plots.frames import Camera
from graphcast_explorer.plots.globe import FieldGlobe, Shape
from graphcast_explorer.plots.map import Map


@dataclass(frozen=True)
class Scene:
    picture: Picture
    caption: str
    marks: list[Shape] = field(default_factory=list)  # only a globe shows them


class Surface(pn.viewable.Viewer):
    def __init__(self, on_pick: Callable[[Place], None]) -> None:
        super().__init__()
        self.globe, self.map = FieldGlobe(on_pick), Map(on_pick)
        self._column = pn.Column(sizing_mode="stretch_both")

    def __panel__(self) -> pn.Column:
        return self._column

    @property
    def camera(self) -> Camera:
        return (self.globe if self.globe.__panel__() in self._column.objects else self.map).camera

    def aim(self, camera: Camera | None) -> None:
        self.globe.aim(camera)
        self.map.aim(camera)

    def watch_camera(self, on_move: Callable[[], None]) -> None:
        self.globe.watch_camera(on_move)
        self.map.watch_camera(on_move)

    def mark(self, place: Place | None) -> None:
        self.globe.mark(place)
        self.map.mark(place)

    def draw(self, scene: Scene, on_globe: bool) -> None:
        if on_globe:
            self.globe.draw(scene.picture, scene.marks)
        else:
            self.map.draw(scene.picture)
        shown = (self.globe if on_globe else self.map).__panel__()
        if shown not in self._column.objects:
            self._column[:] = [shown]
