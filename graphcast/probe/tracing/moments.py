"""Sums from which correlations follow, so that dates can be read one at a time."""

from typing import Any

import numpy as np


class CrossMoments:
    """The moments of the columns of x, which may be sparse, and of those of y."""

    def __init__(self) -> None:
        self.count = 0
        self.x = self.y = self.xx = self.yy = self.xy = np.zeros(())
        # The count, and the sums of x and its square, where each column of y is NaN.
        self._gaps = self._x_in_gaps = self._xx_in_gaps = np.zeros(())

    def add(self, x: Any, y: np.ndarray) -> None:
        if (gaps := np.isnan(y)).any():
            y, self._gaps = np.where(gaps, 0, y), self._gaps + gaps.sum(0)
            self._x_in_gaps = self._x_in_gaps + x.T @ gaps
            self._xx_in_gaps = self._xx_in_gaps + (x * x).T @ gaps
        self.count += len(y)
        self.x, self.xx = self.x + x.sum(0), self.xx + (x * x).sum(0)
        self.y, self.yy = self.y + y.sum(0), self.yy + (y * y).sum(0)
        self.xy = self.xy + x.T @ y

    def correlation(self) -> np.ndarray:
        """Return Pearson's r on (x, y), where y has values. It is 0 for a constant column."""
        count, x = np.maximum(self.count - self._gaps, 1), self.x[:, None] - self._x_in_gaps
        spreads = []
        for total, squares, whole in (
            (x, self.xx[:, None] - self._xx_in_gaps, self.xx[:, None]),
            (self.y, self.yy, self.yy),
        ):
            variance = squares - total**2 / count
            spreads.append(np.where(variance > 1e-12 * whole, variance, 0) ** 0.5)
        return ratio(self.xy - x * self.y / count, spreads[0] * spreads[1])


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return np.divide(top, bottom, out=np.zeros_like(top), where=bottom > 0)
