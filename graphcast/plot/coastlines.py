"""The Earth's coastlines."""

from functools import cache
from pathlib import Path

import numpy as np


@cache
def coastline_degrees() -> np.ndarray:
    """Return (point, 2) longitudes and latitudes from Natural Earth, with NaN between lines."""
    return np.load(Path(__file__).with_name("coastlines.npy"))
