"""The dark globe that the mesh and its messages are drawn on."""

from collections.abc import Callable
from functools import cache

from matplotlib import colormaps
from matplotlib.colors import LinearSegmentedColormap

from graphcast.graph import MultiMesh, Place
from graphcast.plot import MESH_LEVELS
from graphcast.probe import shapes
from graphcast_explorer.plots.globe import Globe, Shape, shape
from graphcast_explorer.style import PICK

OCEAN, COAST, GRID = "#0f1d38", "#93a6c9", "#c5d0e6"
ENCODER_LINKS, DECODER_LINKS = "#b6ff5c", PICK
ATTENDED = "#ffd84d"
NIGHT = "graphcast_night"
if NIGHT not in colormaps:
    colormaps.register(
        LinearSegmentedColormap.from_list(NIGHT, ["#05081a", "#14255c", "#2a4274", "#56637f"])
    )


def dark_globe(on_pick: Callable[[Place], None]) -> Globe:
    return Globe(on_pick, surface=shape(shapes.sphere(MultiMesh.refined(4)), OCEAN))


@cache
def level_lines(level: int) -> Shape:
    lines = shapes.mesh_level(MultiMesh.refined(level), level)
    return shape(lines, MESH_LEVELS[level], size=max(1, 3.4 - 0.8 * level), name=f"Level {level}")


def swatch(colour: str, line: str = "solid") -> str:
    """Return a legend's line, on the globe's dark ground, where pale colours can be told apart."""
    chip = (
        "display:inline-block;vertical-align:middle;padding:6px 5px;margin-right:8px;"
        f"border-radius:4px;background:{OCEAN}"
    )
    return (
        f"<span style='{chip}'><div style='width:21px;border-top:3px {line} {colour}'></div></span>"
    )
