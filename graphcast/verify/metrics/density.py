"""Compute the joint density of forecast and true values."""

import numpy as np
import pandas as pd

from graphcast.verify.align.alignment import Aligned
from graphcast.verify.align.reading import LeadBatch
from graphcast.verify.regions import Region
from graphcast.verify.sums import Named

PIXELS = 120


def extent(region: Region, aligned: Aligned, block: LeadBatch) -> Named:
    """Return the highest value, and the lowest negated, so that both combine by a maximum."""
    areas = aligned.areas_in(region)
    both = np.concatenate([block.forecast[:, areas > 0], block.truth[:, areas > 0]], axis=1)
    return {"highest": np.fmax.reduce(both, axis=1), "less_lowest": np.fmax.reduce(-both, axis=1)}


def shares(
    region: Region, limits: tuple[float, float], aligned: Aligned, block: LeadBatch
) -> Named:
    """Return the area in each pixel of the density, on (lead, forecast, truth)."""
    import datashader

    areas = aligned.areas_in(region)
    canvas = datashader.Canvas(PIXELS, PIXELS, x_range=limits, y_range=limits)
    tables = (
        pd.DataFrame({"truth": real, "forecast": ours, "area": areas})
        for ours, real in zip(block.forecast, block.truth, strict=True)
    )
    pixels = [canvas.points(table, "truth", "forecast", datashader.sum("area")) for table in tables]
    return {"area": np.nan_to_num(np.stack(pixels))}
