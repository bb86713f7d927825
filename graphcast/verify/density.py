"""Forecast against truth, point by point, as a density."""

import numpy as np
import pandas as pd

from graphcast.verify.alignment import Aligned
from graphcast.verify.reading import Block
from graphcast.verify.regions import Region

PIXELS = 120


def extent(region: Region, aligned: Aligned, block: Block) -> np.ndarray:
    """(lead, 2): less the lowest value, and the highest, so that both combine by a maximum."""
    areas = aligned.areas_in(region)
    both = np.concatenate([block.forecast[:, areas > 0], block.truth[:, areas > 0]], axis=1)
    return np.stack([-both.min(axis=1), both.max(axis=1)], axis=1)


def shares(
    region: Region, limits: tuple[float, float], aligned: Aligned, block: Block
) -> np.ndarray:
    """(lead, forecast, truth): the area in each pixel."""
    import datashader

    areas = aligned.areas_in(region)
    canvas = datashader.Canvas(PIXELS, PIXELS, x_range=limits, y_range=limits)
    tables = (
        pd.DataFrame({"truth": real, "forecast": ours, "area": areas})
        for ours, real in zip(block.forecast, block.truth, strict=True)
    )
    pixels = [canvas.points(table, "truth", "forecast", datashader.sum("area")) for table in tables]
    return np.nan_to_num(np.stack(pixels))
