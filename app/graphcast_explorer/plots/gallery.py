"""Tiles to choose from, each with a few words and perhaps a small map of the world."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np
import param
from matplotlib.colors import to_rgb
from panel.custom import JSComponent
from scipy.sparse import csr_array

from graphcast.plot import coastline_degrees
from graphcast_explorer.analysis.picture import Support, interpolator
from graphcast_explorer.style import read_beside

_ROWS, _COLUMNS = 64, 128


class Gallery(JSComponent):
    title = param.String()
    tiles = param.List(doc="Each has a `key`, a `heading` and a `note`, and may be `faint`.")
    chosen = param.Integer(-1, doc="A tile's key.")
    maps = param.Bytes(b"", doc="For each tile's pixels, a position in the palette.")
    palette = param.List()
    coast = param.List(doc="The pixels that a coastline crosses.")
    shape = param.List([_ROWS, _COLUMNS])

    _esm = read_beside(__file__, "gallery.js")
    _stylesheets = [read_beside(__file__, "gallery.css")]  # noqa: RUF012

    def __init__(self, on_choose: Callable[[int], None], **params: Any) -> None:
        super().__init__(**params)
        self._on_choose = on_choose

    def paint(self, shares: np.ndarray, support: Support, palette: Sequence[str]) -> None:
        """Draw a map on each tile, from (tile, point or node) values between 0 and 1."""
        positions = (_to_pixels(support) @ shares.T).T * len(palette)
        self.param.update(
            maps=positions.clip(0, len(palette) - 1).astype(np.uint8).tobytes(),
            palette=[[round(255 * part) for part in to_rgb(colour)] for colour in palette],
            coast=_coast(),
        )

    def _handle_msg(self, key: int) -> None:
        if any(tile["key"] == key for tile in self.tiles):
            self._on_choose(key)


@lru_cache(2)
def _to_pixels(support: Support) -> csr_array:
    rows, columns = (np.indices((_ROWS, _COLUMNS)).reshape(2, -1) + 0.5) * 180 / _ROWS
    return interpolator(support, 90 - rows, columns - 180)


@cache
def _coast() -> list[int]:
    longitude, latitude = coastline_degrees()[np.isfinite(coastline_degrees()).all(1)].T
    rows = ((90 - latitude) * _ROWS / 180).astype(int).clip(max=_ROWS - 1)
    columns = ((longitude + 180) * _ROWS / 180).astype(int) % _COLUMNS
    return np.unique(rows * _COLUMNS + columns).tolist()
