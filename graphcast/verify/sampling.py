"""Estimate a metric and its 95% interval from sums over bins of neighbouring dates."""

from collections.abc import Callable

import numpy as np
from scipy.special import stdtrit

from graphcast.weather.times import HOUR

ESTIMATES = ["value", "low", "high"]
MOST_BINS = 24  # so that memory does not grow with the number of dates
_RESAMPLES = 200
_ERRORS_CORRELATED_FOR = 72 * HOUR  # beyond the lead
Metric = Callable[[np.ndarray], np.ndarray]
"""A function that maps sums on (sample, …) to a metric for each sample."""


def bins_of(times: np.ndarray, most: int = MOST_BINS) -> np.ndarray:
    return np.arange(len(times)) * min(most, len(times)) // len(times)


def estimate(metric: Metric, sums: np.ndarray, times: np.ndarray, leads: np.ndarray) -> np.ndarray:
    """Map (bin, lead, …) sums to (estimate, lead, …) metrics, by a circular block bootstrap.

    A block is longer than the lead, since forecasts that overlap in time share their errors. A few
    blocks understate the spread, which Student's t makes up for. Fewer than three give no interval.
    """
    starts = times[np.searchsorted(bins_of(times, len(sums)), np.arange(len(sums)))]
    results = []
    with np.errstate(invalid="ignore", divide="ignore"):
        for lead, of_lead in zip(leads, sums.swapaxes(0, 1), strict=True):
            value = metric(of_lead.sum(axis=0, keepdims=True))[0]
            used = np.flatnonzero(of_lead.reshape(len(sums), -1).any(axis=1))
            margin = np.full_like(value, np.nan)
            if len(used) >= 3:
                length = int(
                    np.ceil((lead + _ERRORS_CORRELATED_FOR) / np.median(np.diff(starts[used])))
                )
                if (blocks := len(used) / length) >= 3:
                    samples = metric(np.tensordot(_draws(len(used), length), of_lead[used], 1))
                    spread = samples.std(axis=0) * np.sqrt(blocks / (blocks - 1))
                    margin = stdtrit(blocks - 1, 0.975) * spread
            results.append([value, value - margin, value + margin])
    return np.array(results).swapaxes(0, 1)


def _draws(bins: int, length: int) -> np.ndarray:
    """Return how often each bootstrap sample draws each bin, as (sample, bin).

    The draws are the same for every field and baseline.
    """
    firsts = np.random.default_rng(0).integers(bins, size=(_RESAMPLES, -(-bins // length), 1))
    drawn = ((firsts + np.arange(length)) % bins).reshape(_RESAMPLES, -1)[:, :bins]
    return (drawn[..., None] == np.arange(bins)).sum(axis=1).astype(float)
