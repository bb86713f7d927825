"""RMSE, bias, ACC and skill as WeatherBench 2 defines them: statistic, then mean, then metric."""

import numpy as np

from graphcast.verify.alignment import Aligned
from graphcast.verify.reading import Block
from graphcast.verify.regions import Groups

METRICS = ["rmse", "bias", "acc", "rmse_skill", "acc_skill"]
BOUNDS = np.array([[0, np.inf], [-np.inf, np.inf], [-1, 1], [-1, np.inf], [-np.inf, 1]])


def statistics(grouping: tuple, with_acc: bool, aligned: Aligned, block: Block) -> np.ndarray:
    """(lead, 7, contender, group), which add up over initial times.

    Beside each contender's own stand the forecast's, for just the cases that both have.
    """
    groups, normal = aligned.groups(*grouping), block.normal if with_acc else None
    each = [_one(groups, *pair, normal) for pair in [(block.forecast, block.truth), *block.rivals]]
    squared, error, acc = np.array(each).transpose(1, 2, 0, 3)
    ours_squared, ours_acc = squared[:, :1], acc[:, :1]
    scored, correlated = np.isfinite(squared + ours_squared), np.isfinite(acc + ours_acc)
    return np.stack(
        [
            *(np.where(scored, values, 0) for values in (1, squared, error, ours_squared)),
            *(np.where(correlated, values, 0) for values in (1, acc, ours_acc)),
        ],
        axis=1,
    )


def metrics(sums: np.ndarray) -> np.ndarray:
    """(sample, level, 7, …) -> (sample, level, metric, …). Skills are the forecast's."""
    cases, squared, error, ours_squared, acc_cases, acc, ours_acc = np.moveaxis(sums, 2, 0)
    rmse_skill = np.where(squared > 0, np.sqrt(ours_squared / squared) - 1, np.nan)
    acc_skill = np.where(acc_cases > acc, (ours_acc - acc) / (acc_cases - acc), np.nan)
    values = np.sqrt(squared / cases), error / cases, acc / acc_cases, rmse_skill, acc_skill
    return np.stack(values, axis=2)


def _one(
    groups: Groups, predicted: np.ndarray, real: np.ndarray, normal: np.ndarray | None
) -> list[np.ndarray]:
    error = predicted - real
    squared = groups.mean(error**2)
    correlation = np.full_like(squared, np.nan)
    if normal is not None:
        ours, theirs = predicted - normal, np.subtract(real, normal, dtype=float)
        spread = np.sqrt(groups.mean(ours**2) * groups.mean(theirs**2))
        correlation[spread == 0] = 0  # as for the climatology itself: no anomaly, no skill
        np.divide(groups.mean(ours * theirs), spread, out=correlation, where=spread > 0)
    return [squared, groups.mean(error), correlation]
