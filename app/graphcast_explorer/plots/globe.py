"""A globe that turns, zooms and reports clicks. The browser draws it, with Panel's own vtk.js."""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

import numpy as np
import panel as pn
import param
import pyvista as pv
from contourpy import contour_generator
from matplotlib.colors import to_rgb
from panel.custom import JSComponent
from scipy.sparse import csr_array

from graphcast.graph import MultiMesh, Place, to_degrees, to_xyz
from graphcast.plot import MISSING, coastline_degrees
from graphcast.probe import shapes
from graphcast_explorer.analysis.picture import FIRST_SIGHT, Picture, Support, interpolator
from graphcast_explorer.panel_workarounds import bundled_vtk_js
from graphcast_explorer.plots.frames import Camera
from graphcast_explorer.style import INK, read_beside

Shape = dict[str, Any]
_CONTOUR_COLUMNS = 180  # finer lines cannot be told apart on a whole globe


def shape(data: pv.PolyData, colour: str, *, size: float = 1, name: str = "") -> Shape:
    """Geometry as it is sent. `size` is the width in pixels of lines or points."""
    cells = {"verts": data.verts, "lines": data.lines, "polys": data.faces}
    return {
        "name": name,
        "colour": to_rgb(colour),
        "size": size,
        "points": data.points.astype(np.float32).tobytes(),
        **{kind: numbers.astype(np.uint32).tobytes() for kind, numbers in cells.items()},
    }


class Globe(JSComponent):
    """Each parameter is sent only when it changes, so a new frame costs just its `values`."""

    library = param.String()
    surface = param.Dict(default={})
    values = param.Bytes(b"", doc="float32, one or three for each point of the surface.")
    legend = param.Dict(default={})
    scenery = param.List(doc="Shapes that seldom change.")
    faded = param.Boolean(doc="Whether the scenery's named lines recede behind the marks.")
    hidden = param.List(doc="Names of shapes.")
    marks = param.List(doc="Shapes that follow the picked place.")
    eye = param.List(
        [*FIRST_SIGHT, 1, 0], doc="Latitude, longitude, zoom, and a count of requests."
    )
    camera = param.List(doc="Like `eye`, if the globe has been moved from where that puts it.")
    aims = param.Integer(0, doc="Counts the requests to go to `camera`.")
    subject = param.List(doc="A place that the globe turns to, unless that is in sight already.")

    phone_height = "100cqw"
    _esm = read_beside(__file__, "globe.js")
    _stylesheets = [read_beside(__file__, "globe.css")]  # noqa: RUF012

    def __init__(self, on_pick: Callable[[Place], None], **params: Any) -> None:
        super().__init__(library=bundled_vtk_js(), sizing_mode="stretch_both", **params)
        self._on_pick = on_pick

    def look_at(self, place: Place, zoom: float) -> None:
        self.eye = [*place, zoom, self.eye[-1] + 1]

    def aim(self, camera: Camera | None) -> None:
        self.param.update(camera=list(camera or ()), aims=self.aims + 1)

    def watch_camera(self, on_move: Callable[[], None]) -> None:
        self.param.watch(lambda _: on_move(), "camera")

    def mark(self, place: Place | None) -> None:
        """Bring a place into sight. Its mark is among the `marks`."""
        self.subject = list(place or ())

    def _handle_msg(self, place: dict[str, float]) -> None:
        self._on_pick((round(place["latitude"], 2), round(place["longitude"] % 360, 2)))


class FieldGlobe(pn.viewable.Viewer):
    def __init__(self, on_pick: Callable[[Place], None]) -> None:
        super().__init__()
        self._globe = Globe(on_pick)
        self.aim, self.watch_camera = self._globe.aim, self._globe.watch_camera
        self._picked: Place | None = None
        self._own: tuple[Place | None, list[Shape]] = None, []

    def __panel__(self) -> Globe:
        return self._globe

    @property
    def camera(self) -> Camera:
        return self._globe.camera

    def look_at(self, place: Place, zoom: float) -> None:
        self._globe.look_at(place, zoom)

    def turn_to(self, place: Place | None) -> None:
        self._globe.mark(place)

    def mark(self, place: Place | None) -> None:
        """Mark the picked place and turn to it, unless the picture has a place of its own."""
        if place != self._picked:
            self._picked = place
            self.turn_to(place)
            self._globe.marks = self._marks()

    def _marks(self) -> list[Shape]:
        place, shapes = self._own[0] or self._picked, self._own[1]
        return [*shapes, *(marker(place) if place else [])]

    def draw(self, picture: Picture, marks: list[Shape] | None = None) -> None:
        surface, to_surface = _surface_for(picture.support)
        scale, self._own = picture.scale, (picture.place, [*_lines(picture), *(marks or [])])
        self._globe.param.update(
            surface=surface,
            values=(to_surface @ picture.values).astype(np.float32).tobytes(),
            legend={
                "title": picture.title,
                "units": scale.units,
                "limits": [scale.low, scale.high],
                "ticks": scale.ticks,
                "labels": scale.labels,
                "palette": [to_rgb(colour) for colour in scale.palette],
            },
            scenery=[coast(picture.coast)],
            marks=self._marks(),
        )


def _lines(picture: Picture) -> list[Shape]:
    if not ((contours := picture.contours) and (grid := contours.support)):
        return []
    every = slice(None, None, -(-grid.shape[1] // _CONTOUR_COLUMNS))
    east, lines = grid.longitude[every], []
    for values in contours.values.reshape(-1, *grid.shape)[:, every, every]:
        around = np.ma.masked_invalid(np.hstack([values, values[:, :1]]))
        tracer = contour_generator([*east, east[0] + 360], grid.latitude[every], around)
        lines += [np.asarray(line) for level in contours.levels for line in tracer.lines(level)]
    if not lines:
        return []
    points = [to_xyz(line[:, 1], line[:, 0]) for line in lines]
    starts, ends = np.concatenate([p[:-1] for p in points]), np.concatenate([p[1:] for p in points])
    return [shape(shapes.arcs(starts, ends, 1.001, pieces=1), contours.colour, size=1.6)]


def marker(place: Place) -> list[Shape]:
    """Return the mark of a place, which is dark around light to show on any colour."""
    point, rings = to_xyz(*place), ((0.022, INK), (0.012, "white"))
    return [shape(shapes.ring(point, chord, 1.002), colour, size=3) for chord, colour in rings]


@cache
def coast(colour: str) -> Shape:
    """Return the Earth's coastlines, on the globe."""
    longitude, latitude = coastline_degrees().T
    points = to_xyz(latitude, longitude)
    joined = np.isfinite(longitude[:-1] + longitude[1:])
    arcs = shapes.arcs(points[:-1][joined], points[1:][joined], 0.998, pieces=1)
    return shape(arcs, colour, size=1.4)


@lru_cache(4)
def _surface_for(support: Support) -> tuple[Shape, csr_array]:
    points = len(support.nodes) if isinstance(support, MultiMesh) else 4 * support.size
    mesh = MultiMesh.refined(5 if points < 20_000 else 6 if points < 500_000 else 7)
    return shape(shapes.sphere(mesh), MISSING), interpolator(support, *to_degrees(mesh.nodes))
