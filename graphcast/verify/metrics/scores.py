"""Compute RMSE, bias, ACC and skill as WeatherBench 2 does: statistic, mean, then metric."""

import numpy as np

from graphcast.verify.align.alignment import Aligned
from graphcast.verify.align.reading import LeadBatch
from graphcast.verify.metrics.probabilities import crps, variance
from graphcast.verify.regions import Groups
from graphcast.verify.sums import Named

BOUNDS = {
    "rmse": (0, np.inf),
    "bias": (-np.inf, np.inf),
    "acc": (-1, 1),
    "crps": (0, np.inf),
    "spread": (0, np.inf),
    "rmse_skill": (-1, np.inf),
    "acc_skill": (-np.inf, 1),
}


def statistics(
    grouping: tuple, with_acc: bool, with_crps: bool, aligned: Aligned, block: LeadBatch
) -> Named:
    """Return statistics on (lead, contender, group), which add up over initial times.

    Each contender also gets the forecast's statistics, named `ours_…`, over just the cases and
    points that both have.
    """
    groups, normal = aligned.groups(*grouping), block.normal if with_acc else None
    usable = np.isfinite(block.forecast + block.truth)
    alone = _means(groups, block.forecast, block.truth, normal, usable)
    each = []
    for members, real in [(block.members, block.truth), *block.baselines]:
        predicted = block.forecast if members is block.members else members.mean(0, float)
        shared = usable & np.isfinite(predicted + real)
        ours = theirs = alone
        if predicted is not block.forecast:
            theirs = _means(groups, predicted, real, normal, shared)
        if not np.array_equal(shared, usable):
            ours = _means(groups, block.forecast, block.truth, normal, shared)
        own = _cases("cases", {"squared": theirs["squared"], "ours_squared": ours["squared"]})
        own["error"] = np.nan_to_num(theirs["error"])
        if with_acc:
            own |= _cases("acc_cases", {"acc": theirs["acc"], "ours_acc": ours["acc"]})
        if with_crps:
            own["crps"] = np.nan_to_num(groups.mean(crps(members, real), shared))
            own |= _cases("spread_cases", {"variance": groups.mean(variance(members), shared)})
        if grouping[0] == "region":
            own |= _support(groups, aligned.areas, block.truth, shared, normal, with_acc)
        each.append(own)
    return {name: np.stack([own[name] for own in each], axis=1) for name in each[0]}


def metrics(sums: Named) -> Named:
    """Return the scores. The skills are the forecast's, against each contender."""
    cases, squared = sums["cases"], sums["squared"]
    scores = {"rmse": np.sqrt(squared / cases), "bias": sums["error"] / cases}
    scores["rmse_skill"] = np.where(
        squared > 0, np.sqrt(sums["ours_squared"] / squared) - 1, np.nan
    )
    if "crps" in sums:
        scores["crps"] = sums["crps"] / cases
        scores["spread"] = np.sqrt(sums["variance"] / sums["spread_cases"])
    if "acc" in sums:
        acc, room = sums["acc"], sums["acc_cases"] - sums["acc"]
        scores["acc"] = acc / sums["acc_cases"]
        scores["acc_skill"] = np.where(room > 0, (sums["ours_acc"] - acc) / room, np.nan)
    return {name: scores[name] for name in BOUNDS if name in scores}


def initial_times(sums: Named) -> Named:
    """Return how many initial times went into each score."""
    return {name: sums[f"{_family(name)}cases"] for name in metrics(sums)}


def shares(sums: Named) -> Named:
    """Return the share of the points' area that had values for each score."""
    return {n: sums[f"{_family(n)}area"] / cases for n, cases in initial_times(sums).items()}


def _family(metric: str) -> str:
    return "acc_" if metric.startswith("acc") else ""


def _cases(count: str, values: Named) -> Named:
    scored = np.isfinite(sum(values.values()))
    return {count: scored} | {name: np.where(scored, v, 0) for name, v in values.items()}


def _means(
    groups: Groups,
    predicted: np.ndarray,
    real: np.ndarray,
    normal: np.ndarray | None,
    usable: np.ndarray,
) -> Named:
    error = predicted - real
    squared = groups.mean(error**2, usable)
    correlation = np.full_like(squared, np.nan)
    if normal is not None:
        ours, theirs = predicted - normal, np.subtract(real, normal, dtype=float)
        known = usable & np.isfinite(normal)
        spread = np.sqrt(groups.mean(ours**2, known) * groups.mean(theirs**2, known))
        correlation[spread == 0] = 0  # as for the climatology itself: no anomaly, no skill
        np.divide(groups.mean(ours * theirs, known), spread, out=correlation, where=spread > 0)
    return {"squared": squared, "error": groups.mean(error, usable), "acc": correlation}


def _support(
    groups: Groups,
    areas: np.ndarray,
    truth: np.ndarray,
    shared: np.ndarray,
    normal: np.ndarray | None,
    with_acc: bool,
) -> Named:
    """Count what had values: the `area` in each group, and the `frames` of the whole grid."""
    support = {
        "area": np.nan_to_num(groups.share(shared)),
        "frames": shared.any(axis=1, keepdims=True),
        "true_frames": np.isfinite(truth).any(axis=1, keepdims=True),
        "frame_area": shared @ (areas / areas.sum())[:, None],
    }
    if with_acc:
        known = shared & (False if normal is None else np.isfinite(normal))
        support["acc_area"] = np.nan_to_num(groups.share(known))
        support["acc_frames"] = known.any(axis=1, keepdims=True)
    return support
