"""Sum statistics over initial times, here or on workers, and estimate metrics from the sums."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property, partial
from typing import Any

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError
from graphcast._util.literals import Regrid
from graphcast._util.progress import Progress, unreported
from graphcast.forecast.workers import Workers
from graphcast.verify.align.alignment import Aligned, align
from graphcast.verify.align.reading import LeadBatch, blocks, bytes_to_read
from graphcast.verify.sampling import ESTIMATES, MOST_BINS, bins_of, estimate
from graphcast.weather.climatology import open_climatology
from graphcast.weather.grids import MEMBER
from graphcast.weather.opening import Sources, read_forecast, read_weather
from graphcast.weather.regridding.fields import Regridding
from graphcast.weather.times import LEAD, Time

Named = dict[str, np.ndarray]
Sums = dict[str, xr.DataArray]
"""Each variable on (bin, lead, level, statistic, …), where a bin is a run of initial times."""
Statistic = Callable[[Aligned, LeadBatch], Named]
"""A function that returns one block's statistics on (lead, …), to be summed over time."""
Metrics = Callable[[Named], Named]
"""A function that maps the statistics' sums to metrics of the same shape."""


def unreducing(regrid: Regrid) -> Regridding | None:
    """Return the regridding that opens reduced grids, which only "conservative" allows."""
    return Regridding("conservative") if regrid == "conservative" else None


@dataclass(frozen=True, eq=False)
class Inputs:
    """An evaluation's inputs, as the user named them.

    A worker is sent only these, and opens them for itself.
    """

    forecast: Sources
    truth: Sources
    climatology: Sources | None
    baseline: Sources | None
    baseline_truth: Sources | None
    variables: Sequence[str]
    levels: Sequence[int]
    finished_only: bool
    init: Time | None
    regrid: Regrid

    def __reduce__(self) -> tuple:
        return Inputs, tuple(getattr(self, field.name) for field in fields(self))

    @cached_property
    def is_ensemble(self) -> bool:
        """Whether the forecast is an ensemble. The reader drops the axis of a single member."""
        forecast = self.aligned.forecast
        given = self.forecast.dims if isinstance(self.forecast, xr.Dataset) else ()
        is_ours = "ensemble_method" in forecast.attrs
        return is_ours or MEMBER in (*forecast.dims, *self.aligned.baseline.dims, *given)

    @cached_property
    def aligned(self) -> Aligned:
        def forecast(sources: Sources) -> xr.Dataset:
            return read_forecast(sources, self.init, self.finished_only, unreducing(self.regrid))

        def weather(sources: Sources) -> xr.Dataset:
            return read_weather(sources, unreducing(self.regrid))

        opened = {"forecast": forecast(self.forecast), "truth": weather(self.truth)}
        if self.climatology is not None:
            opened["climatology"] = open_climatology(self.climatology)
        if self.baseline is not None:
            own = opened["truth"] if self.baseline_truth is None else weather(self.baseline_truth)
            opened |= {"baseline": forecast(self.baseline), "baseline's truth": own}
        return align(opened, self.variables, self.levels, self.regrid)


@dataclass(frozen=True)
class Accumulator:
    inputs: Inputs
    workers: Workers
    on_progress: Progress

    def sums(
        self,
        statistic: Statistic,
        axes: Mapping[Any, Any],
        against: tuple[str, ...] = (),
        *,
        normals: bool = False,
        bins: int = MOST_BINS,
        combine: np.ufunc = np.add,
    ) -> Sums:
        """Sum the statistics over the initial times. `axes` label their axes after the lead."""
        forecast = self.inputs.aligned.forecast
        times = forecast.time.values
        bin_of, empty = bins_of(times, bins), 0 if combine is np.add else np.nan
        here = self.on_progress if self.workers.client is None else unreported
        work = partial(_one_time, statistic, against, normals, empty, here)
        names: list[str] = []
        sums: dict[str, np.ndarray] = {}

        def nothing(name: str) -> np.ndarray:
            levels = forecast[name].sizes.get("level", 1)
            own = len(names), *map(len, axes.values())
            return np.full((bin_of[-1] + 1, forecast.sizes[LEAD], levels, *own), empty, float)

        with self.workers.fetching(partial(bytes_to_read, self.inputs.aligned, against, normals)):
            for start, (found, own) in enumerate(self.workers.map(work, self.inputs, times)):
                names = found or names
                for name, values in own.items():
                    if name not in sums:
                        sums[name] = nothing(name)
                    total = sums[name][bin_of[start]]
                    combine(total, values.reshape(total.shape), out=total)
                self.on_progress((start + 1) / len(times))
        if not sums:
            raise InputError("The truth has only missing values at the times that are forecast.")
        dims, labels = ("bin", LEAD, "level", "statistic", *axes), {"statistic": names, **axes}
        return {
            name: xr.DataArray(sums[name] if name in sums else nothing(name), labels, dims)
            for name in map(str, forecast)
        }

    def estimates(self, metrics: Metrics, sums: Sums, axis: str = "metric") -> xr.Dataset:
        """Return the metrics, on an `axis` of their names, with their intervals."""
        forecast = self.inputs.aligned.forecast
        times, leads = forecast.time.values, forecast[LEAD].values
        result = xr.Dataset(coords={"estimate": ESTIMATES, LEAD: leads})
        for name, own in sums.items():
            statistics = own.statistic.values.tolist()
            values = estimate(partial(_stacked, metrics, statistics), own.values, times, leads)
            labels = list(metrics(dict.fromkeys(statistics, np.empty((0, 1)))))
            coordinates = own.drop_vars("statistic").coords.assign({axis: labels})
            field = xr.DataArray(
                values, coordinates, ("estimate", LEAD, "level", axis, *own.dims[4:])
            )
            aloft = "level" in forecast[name].dims
            result[name] = (
                field.assign_coords(level=forecast.level) if aloft else field.squeeze("level")
            )
        return result


def _stacked(metrics: Metrics, statistics: list[str], samples: np.ndarray) -> np.ndarray:
    """Map (sample, level, statistic, …) sums to (sample, level, metric, …) metrics."""
    named = dict(zip(statistics, np.moveaxis(samples, 2, 0), strict=True))
    return np.stack(list(metrics(named).values()), axis=2)


def _one_time(
    statistic: Statistic,
    against: tuple[str, ...],
    normals: bool,
    empty: float,
    on_progress: Progress,
    inputs: Inputs,
    init: np.datetime64,
) -> tuple[list[str], Named]:
    """Return the statistics' names, and each variable's on (lead, level, statistic, …)."""
    aligned, named, sums = inputs.aligned, Named(), Named()
    sizes, start = aligned.forecast.sizes, aligned.forecast.indexes["time"].get_loc(init)
    for block in blocks(aligned, init, against, normals):
        named = statistic(aligned, block)
        values = np.stack(np.broadcast_arrays(*named.values()), axis=1)
        if block.name not in sums:
            levels = aligned.forecast[block.name].sizes.get("level", 1)
            sums[block.name] = np.full((sizes[LEAD], levels, *values.shape[1:]), empty, float)
        sums[block.name][block.leads, block.level] = values
        on_progress((start + block.share_read) / sizes["time"])
    return list(named), sums
