"""The numbers, units and limits of the figures of scores, for Matplotlib and the page alike."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError
from graphcast._util.formatting import with_unit
from graphcast.verify.metrics.probabilities import MEMBERS, fair_spread
from graphcast.verify.tables import METRIC_NAMES
from graphcast.weather.times import DAY, LEAD
from graphcast.weather.variables import Unit

_PERCENT = Unit("%", 0.01)


def unit_of_score(metric: str, unit: Unit) -> Unit:
    """Return the unit in which a metric is shown, for a field that is shown in `unit`."""
    return {"acc": Unit(""), "rmse_skill": _PERCENT}.get(metric, unit)


@dataclass(frozen=True, eq=False)
class ShownScore:
    """One metric in its display unit. `values` has the value, low and high on its first axis.

    The bounds are NaN where there is no interval.
    """

    metric: str
    units: str
    values: xr.DataArray

    @classmethod
    def of(cls, scores: xr.DataArray, metric: str, unit: Unit = _PERCENT) -> Self:
        """Take a metric from a scorecard, or from the scores of a field that is shown in `unit`.

        The spread is corrected for the ensemble's size, so that it can be compared with the RMSE.
        """
        if metric == "spread" and MEMBERS not in scores.coords:
            raise InputError("These scores do not say how many members they are of. Score again.")
        if metric == "spread":
            scores = fair_spread(scores, int(scores[MEMBERS]))
        elif "metric" in scores.dims:
            scores = scores.sel(metric=metric)
        if "estimate" not in scores.dims:
            scores = scores.drop_vars("estimate", errors="ignore").expand_dims(estimate=["value"])
        scores = scores.reindex(estimate=["value", "low", "high"]).transpose("estimate", ...)
        unit = unit_of_score(metric, unit)
        return cls(metric, unit.name, scores / unit.scale)

    @property
    def days(self) -> np.ndarray:
        return self.values[LEAD].values / DAY

    @property
    def label(self) -> str:
        name = METRIC_NAMES.get(self.metric, "RMSE change")
        return with_unit(name[0].upper() + name[1:], self.units)

    @property
    def is_signed(self) -> bool:
        """Whether the score's sign matters: too high or too low, better or worse."""
        return self.metric in ("bias", "rmse_skill")

    @property
    def bottom(self) -> float | None:
        """Where its axis starts, or None if the values decide that."""
        return None if self.is_signed or self.metric == "acc" else 0

    @property
    def top(self) -> float:
        """Where its colours end, so that a few cells do not leave all others pale."""
        return float(np.nanpercentile(self.values[0], 99))

    @property
    def may_be_chance(self) -> np.ndarray:
        """Where the interval includes zero."""
        _, low, high = self.values.values
        return (low <= 0) & (high >= 0)


@dataclass(frozen=True, eq=False)
class ShownRanks:
    """Rank histograms in percent of the area, on ([lead,] rank)."""

    shares: xr.DataArray
    calibrated: float  # the share of every rank, if the ensemble is calibrated
    top: float  # of the axis, which is high enough that chance does not look like a slope
    x_label, y_label = "Members below the truth", "Area (%)"

    @classmethod
    def of(cls, ranks: xr.DataArray) -> Self:
        """Take them from one field of `Evaluation.ranks`."""
        shares, even = 100 * ranks.sel(estimate="value"), 100 / ranks.sizes["rank"]
        return cls(shares, even, max(1.2 * shares.fillna(0).max().item(), 2.5 * even))


def shown_power(spectra: xr.DataArray, unit: Unit) -> xr.DataArray:
    """Return one field of `Evaluation.spectra` in `unit` squared times km, with its `label`."""
    squared = f"{unit.name}²" if unit.name.isalpha() else f"({unit.name})²" if unit.name else ""
    label = with_unit("Power", f"{squared} km".strip())
    return (spectra / (1000 * unit.scale**2)).assign_attrs(label=label)
