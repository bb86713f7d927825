"""Colour scales with round limits, in bands that read like contours."""

from dataclasses import dataclass
from typing import Self

import colorcet  # noqa: F401 (registers its maps with Matplotlib)
import numpy as np
from matplotlib import colormaps
from matplotlib.colors import Colormap, to_hex
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from graphcast.weather import Variable

DIVERGING = "RdBu_r"
BRIGHTNESS = "cet_CET_L8"
ERROR_COLOURS = "magma_r"
FIRING = "YlOrRd"
MISSING = "#e4e7ee"
MESH_LEVELS = ("#ffffff", "#ffc53d", "#ff7a45", "#3ecfcf", "#8f86f5", "#52a35f", "#d17fc4")


@dataclass(frozen=True)
class ColourScale:
    low: float
    high: float
    palette: tuple[str, ...]
    units: str
    marks: tuple[tuple[float, str], ...] = ()  # places on the bar and their labels, if not plain

    @classmethod
    def spanning(cls, low: float, high: float, colours: str, units: str, reach: float = 1) -> Self:
        locator = MaxNLocator(24, steps=[1, 2, 2.5, 5, 10])
        bounds = np.asarray(locator.tick_values(low, high if high > low else low + 1)).tolist()
        return cls(bounds[0], bounds[-1], palette(colours, len(bounds) - 1, reach), units)

    @classmethod
    def about_zero(cls, values: np.ndarray, units: str, colours: str = DIVERGING) -> Self:
        """Return a scale with an odd number of bands, so that zero is amid a pale one."""
        limit = _rounded_up(float(np.nanpercentile(abs(values), 99.5)))
        return cls(-limit, limit, palette(colours, 25), units)

    @classmethod
    def of_skill(cls, percent: ArrayLike) -> Self:
        """Return a scale for skill scores, which reaches no further than 100% either way."""
        return cls.about_zero(np.clip(np.nan_to_num(np.atleast_1d(percent)), -100, 100), "%")

    @classmethod
    def stretched(cls, peak: float, units: str) -> Self:
        """Return a scale about zero whose colour grows as a root, so that faint values show."""
        limit, across = _rounded_up(peak), np.linspace(-1, 1, 161)
        colours = colormaps[DIVERGING](0.5 + 0.5 * np.sign(across) * abs(across) ** 0.6)
        return cls(-limit, limit, tuple(map(to_hex, colours)), units)

    @classmethod
    def logarithmic(cls, low: float, high: float, colours: str, units: str) -> Self:
        """Return a scale for values that are given as their logarithm to base 10."""
        high = max(high, 1.01 * low)
        candidates = (m * 10**power for power in range(-4, 7) for m in (1, 2, 5))
        rounds = [n for n in candidates if low <= n <= high]
        if len(rounds) < 3:
            rounds = [n for n in MaxNLocator(5).tick_values(low, high) if low <= n <= high]
        marks = tuple((float(np.log10(n)), f"{n:,.7g}") for n in rounds)
        return cls(float(np.log10(low)), float(np.log10(high)), palette(colours, 32), units, marks)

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
        if self.marks or len(self.palette) <= 1:
            return [place for place, _ in self.marks]
        ticks = MaxNLocator(7, steps=[1, 2, 5, 10]).tick_values(self.low, self.high)
        return [float(f"{tick:.6g}") for tick in ticks if self.low <= tick <= self.high]

    @property
    def labels(self) -> list[str]:
        return [label for _, label in self.marks] or [
            f"{t:g}".replace("-", "−") for t in self.ticks
        ]


TRUE_COLOUR = ColourScale(0, 1, (), "")  # for values that are red, green and blue, from 0 to 1


def _rounded_up(value: float) -> float:
    return float(MaxNLocator(5).tick_values(0, value or 1)[-1])


def palette(name: str | Colormap, bands: int, reach: float = 1) -> tuple[str, ...]:
    return tuple(
        to_hex(colour) for colour in colormaps.get_cmap(name)(np.linspace(0, reach, bands))
    )


PROBABILITY = ColourScale(0, 100, palette("BuPu", 10, 0.8), "%")
