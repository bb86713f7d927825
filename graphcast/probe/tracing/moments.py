"""Sums from which correlations follow, so that dates can be read one at a time."""

from typing import Any

import numpy as np


class CrossMoments:
    """The moments of the columns of x, which may be sparse, and of those of y."""

    def __init__(self) -> None:
        self.count = 0
        self.x = self.y = self.xx = self.yy = self.xy = np.zeros(())

    def add(self, x: Any, y: np.ndarray) -> None:
        self.count += len(y)
        self.x, self.xx = self.x + x.sum(0), self.xx + (x * x).sum(0)
        self.y, self.yy = self.y + y.sum(0), self.yy + (y * y).sum(0)
        self.xy = self.xy + x.T @ y

    def correlation(self) -> np.ndarray:
        """Return Pearson's r on (x, y). It is 0 for a column that is constant or has NaN."""
        covariance = self.xy - np.outer(self.x, self.y) / self.count
        spreads = []
        for total, squares in (self.x, self.xx), (self.y, self.yy):
            variance = squares - total**2 / self.count
            spreads.append(np.where(variance > 1e-12 * squares, variance, 0) ** 0.5)
        return ratio(covariance, np.outer(*spreads))


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return np.divide(top, bottom, out=np.zeros_like(top), where=bottom > 0)
