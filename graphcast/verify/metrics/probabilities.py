"""The statistics of an ensemble. Members are on the first axis.

For n members x and the truth y, the fair CRPS is mean|xᵢ − y| − Σ|xᵢ − xⱼ| / (2n(n − 1)), over all
ordered pairs. The spread is the root of the mean variance, with n − 1. The Brier score is not
corrected for a small n. A derived field is derived in each member first, and a point that any
member lacks is left out.
"""

from collections.abc import Iterator
from typing import TypeVar

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError, check_holds, is_count, python_number
from graphcast.verify.align.alignment import Aligned
from graphcast.verify.align.reading import LeadBatch
from graphcast.verify.regions import Region
from graphcast.verify.sums import Named

MEMBERS = "members"  # a coordinate of an ensemble's scores, with their number
_PIECE_VALUES = 2**19
Scores = TypeVar("Scores", xr.Dataset, xr.DataArray)


def crps(members: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Return the fair CRPS at each point. That of one member is its absolute error."""
    count, scores = len(members), []
    for own, real in zip(_in_pieces(members), _in_pieces(truth, members.size), strict=True):
        errors = np.sort(own - real, axis=0)
        # Sorted member i has weight 2i − n + 1.
        pairs = np.tensordot(2 * np.arange(count) - count + 1, errors, 1)
        scores.append(abs(errors).mean(0) - pairs / max(1, count * (count - 1)))
    return np.concatenate(scores, -1)


def variance(members: np.ndarray) -> np.ndarray:
    if len(members) == 1:
        return np.full(members.shape[1:], np.nan)
    return np.concatenate([own.var(0, ddof=1) for own in _in_pieces(members)], -1)


def _in_pieces(values: np.ndarray, size: int = 0) -> Iterator[np.ndarray]:
    """Split along the points, in double precision. Arrays with one `size` are split alike."""
    count = 1 + (size or values.size) // _PIECE_VALUES
    return (piece.astype(float) for piece in np.array_split(values, count, -1))


def rank_statistics(region: Region, ranks: int, aligned: Aligned, block: LeadBatch) -> Named:
    """Return the area at each rank of the truth, on (lead, rank). Ties share theirs evenly."""
    areas = _usable_areas(region, aligned, block)
    below, tied = (block.members < block.truth).sum(0), (block.members == block.truth).sum(0)
    shares = areas / (tied + 1)
    steps = _histograms(below, shares, ranks + 1) - _histograms(below + tied + 1, shares, ranks + 1)
    return {"area": steps.cumsum(1)[:, :-1].clip(min=0)}


def rank_shares(sums: Named) -> Named:
    return {"share": sums["area"] / sums["area"].sum(-1, keepdims=True)}


def event_statistics(
    region: Region, threshold: float, below: bool, aligned: Aligned, block: LeadBatch
) -> Named:
    """Return the area and the events' area, on (lead, number of members that foresee one)."""
    passes = np.less if below else np.greater
    votes = passes(block.members, np.float64(threshold)).sum(0)  # not in the members' precision
    areas = _usable_areas(region, aligned, block)
    weights = {"area": areas, "events": areas * passes(block.truth, threshold)}
    return {name: _histograms(votes, own, len(block.members) + 1) for name, own in weights.items()}


def brier_scores(sums: Named) -> Named:
    """Return Murphy's partition, repeated along the probabilities, and the reliability curve."""
    area, events = sums["area"], sums["events"]
    share, frequency = rank_shares(sums)["share"], events / area
    probability = np.linspace(0, 1, area.shape[-1])
    base = events.sum(-1, keepdims=True) / area.sum(-1, keepdims=True)

    def mean_square(distance: np.ndarray) -> np.ndarray:
        return (share * np.nan_to_num(distance) ** 2).sum(-1, keepdims=True)

    parts = {
        "reliability": mean_square(frequency - probability),
        "resolution": mean_square(frequency - base),
        "uncertainty": base * (1 - base),
    }
    parts = {"brier": parts["reliability"] - parts["resolution"] + parts["uncertainty"], **parts}
    curves = {"frequency": frequency, "share": share}
    return {name: np.broadcast_to(part, area.shape) for name, part in parts.items()} | curves


def _usable_areas(region: Region, aligned: Aligned, block: LeadBatch) -> np.ndarray:
    """Return weights on (lead, point) that give each initial time the same say."""
    areas = aligned.areas_in(region) * np.isfinite(block.forecast + block.truth)
    return areas / np.maximum(areas.sum(1, keepdims=True), 1e-300)


def _histograms(bins: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    return np.array([np.bincount(*lead, count) for lead in zip(bins, weights, strict=True)])


def fair_spread(scores: Scores, members: int) -> Scores:
    """Correct an ensemble's spread for its size, so that it can be compared with the mean's RMSE.

    Args:
        scores: The result of `score`, or one variable of it.
        members: The number of members.

    Returns:
        The spread times the root of (members + 1) / members, in the variable's SI unit and
        without the axis `metric`.
    """
    return scores.sel(metric="spread", drop=True) * np.sqrt(1 + 1 / members)


def spread_over_error(scores: Scores, members: int) -> Scores:
    """Compare an ensemble's spread with the error of its mean.

    Args:
        scores: The result of `score`, or one variable of it.
        members: The number of members.

    Returns:
        The spread over the RMSE, times the root of (members + 1) / members, without the axis
        `metric`. It is 1 for a calibrated ensemble, however few its members are.
    """
    check_holds(["metric"], "the result of `score`", scores=scores)
    members = python_number(members)
    if not is_count(members, 2) or "spread" not in scores.metric:
        raise InputError("Expected the scores of an ensemble with at least 2 members.")
    return fair_spread(scores, members) / scores.sel(metric="rmse", drop=True)
