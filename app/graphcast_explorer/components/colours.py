"""Colour scales with round limits, in bands that read like contours."""

from dataclasses import dataclass
from typing import Self

import colorcet  # noqa: F401 (registers its maps with Matplotlib)
import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex
from matplotlib.ticker import MaxNLocator

from graphcast.weather.variables import Variable

DIVERGING = "cet_CET_D1A"
MISSING = "#e4e7ee"
MESH_LEVELS = ("#ffffff", "#ffc53d", "#ff7a45", "#3ecfcf", "#8f86f5", "#52a35f", "#6b7f9e")


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    palette: tuple[str, ...]
    units: str

    @classmethod
    def spanning(cls, low: float, high: float, colours: str, units: str, reach: float = 1) -> Self:
        bounds = MaxNLocator(24, steps=[1, 2, 2.5, 5, 10]).tick_values(
            low, high if high > low else low + 1
        )
        return cls(
            float(bounds[0]), float(bounds[-1]), palette(colours, len(bounds) - 1, reach), units
        )

    @classmethod
    def about_zero(cls, values: np.ndarray, units: str, colours: str = DIVERGING) -> Self:
        """With an odd number of bands, so that zero is in the middle of a pale one."""
        limit = float(
            MaxNLocator(5).tick_values(0, float(np.nanpercentile(abs(values), 99.5)) or 1)[-1]
        )
        return cls(-limit, limit, palette(colours, 25), units)

    @classmethod
    def of_field(cls, variable: Variable, shown: np.ndarray) -> Self:
        quantity = variable.quantity
        if quantity.signed:
            return cls.about_zero(shown, quantity.shown.name, quantity.colours)
        low, high = np.nanpercentile(shown, [0.3, 99.7])
        low = 0 if quantity.never_negative else low
        # The darkest colours are left out: they would swallow the coastlines.
        return cls.spanning(low, high, quantity.colours, quantity.shown.name, reach=0.88)

    @property
    def ticks(self) -> list[float]:
        if len(self.palette) == 1:
            return []
        ticks = MaxNLocator(7, steps=[1, 2, 5, 10]).tick_values(self.low, self.high)
        return [float(f"{tick:.6g}") for tick in ticks if self.low <= tick <= self.high]


def palette(name: str, bands: int, reach: float = 1) -> tuple[str, ...]:
    return tuple(to_hex(colour) for colour in colormaps[name](np.linspace(0, reach, bands)))
