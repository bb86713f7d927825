"""Adding a statistic up over initial times, here or on workers, and estimating from the sums."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property, partial
from typing import Any

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError
from graphcast.forecast.workers import Workers
from graphcast.verify.alignment import Aligned, align
from graphcast.verify.reading import Block, blocks
from graphcast.verify.sampling import ESTIMATES, MOST_BINS, Metric, bins_of, estimate
from graphcast.weather.axes import LEAD
from graphcast.weather.sources import (
    Sources,
    finished,
    open_climatology,
    open_forecast,
    open_weather,
)

Sums = dict[str, np.ndarray]
Statistic = Callable[[Aligned, Block], np.ndarray]
"""(lead, …) of one block, which adds up over initial times."""
Progress = Callable[[float], None]


@dataclass(frozen=True, eq=False)
class Inputs:
    """As the user named them. A worker is sent just these, and opens them for itself."""

    forecast: Sources | xr.DataArray
    truth: Sources
    climatology: Sources | None
    baseline: Sources | None
    baseline_truth: Sources | None
    variables: Sequence[str]
    levels: Sequence[int]
    finished_only: bool

    def __reduce__(self) -> tuple:
        return Inputs, tuple(getattr(self, field.name) for field in fields(self))

    @cached_property
    def aligned(self) -> Aligned:
        ours, weather = self._opened(self.forecast), open_weather(self.truth)
        normals = None if self.climatology is None else open_climatology(self.climatology)
        its_truth = weather if self.baseline_truth is None else open_weather(self.baseline_truth)
        rival = None if self.baseline is None else (self._opened(self.baseline), its_truth)
        return align(ours, weather, normals, rival, self.variables, self.levels)

    def _opened(self, source: Any) -> xr.Dataset:
        source = source.to_dataset() if isinstance(source, xr.DataArray) else source
        if isinstance(source, xr.Dataset):
            return finished(source, "The forecast", self.finished_only)
        return open_forecast(source, finished_only=self.finished_only)


@dataclass(frozen=True)
class Tally:
    inputs: Inputs
    workers: Workers
    on_progress: Progress

    def sums(
        self,
        statistic: Statistic,
        against: tuple[str, ...] = (),
        *,
        normals: bool = False,
        bins: int = MOST_BINS,
        combine: np.ufunc = np.add,
    ) -> Sums:
        """Each variable on (bin, lead, level, …), where a bin is a run of initial times."""
        times = self.inputs.aligned.forecast.time.values
        bin_of, empty = bins_of(times, bins), 0 if combine is np.add else np.nan
        here = self.on_progress if self.workers.client is None else None
        work = partial(_one_time, statistic, against, normals, empty, here)
        sums: Sums = {}
        for start, own in enumerate(self.workers.map(work, self.inputs, times)):
            for name, values in own.items():
                if name not in sums:
                    sums[name] = np.full((bin_of[-1] + 1, *values.shape), empty, float)
                combine(sums[name][bin_of[start]], values, out=sums[name][bin_of[start]])
            self.on_progress((start + 1) / len(times))
        if not sums:
            raise InputError("The truth has only missing values at the times that are forecast.")
        return sums

    def estimates(self, metric: Metric, sums: Sums, axes: dict) -> xr.Dataset:
        """`axes` label the metric's own."""
        forecast = self.inputs.aligned.forecast
        times, leads = forecast.time.values, forecast[LEAD].values
        result = xr.Dataset(coords={"estimate": ESTIMATES, LEAD: leads} | axes)
        some = next(iter(sums.values())).shape
        for name in map(str, forecast):
            levels = forecast[name].sizes.get("level", 1)
            own = sums[name] if name in sums else np.zeros((*some[:2], levels, *some[3:]))
            shape = 3, len(leads), levels, *map(len, axes.values())
            values = estimate(metric, own, times, leads).reshape(shape)
            field = xr.DataArray(values, dims=("estimate", LEAD, "level", *axes))
            aloft = "level" in forecast[name].dims
            result[name] = (
                field.assign_coords(level=forecast.level) if aloft else field.squeeze("level")
            )
        return result


def _one_time(
    statistic: Statistic,
    against: tuple[str, ...],
    normals: bool,
    empty: float,
    on_progress: Progress | None,
    inputs: Inputs,
    init: np.datetime64,
) -> Sums:
    aligned, sums = inputs.aligned, {}
    sizes, start = aligned.forecast.sizes, aligned.forecast.indexes["time"].get_loc(init)
    for block in blocks(aligned, init, against, normals):
        values = statistic(aligned, block)
        if block.name not in sums:
            levels = aligned.forecast[block.name].sizes.get("level", 1)
            sums[block.name] = np.full((sizes[LEAD], levels, *values.shape[1:]), empty, float)
        sums[block.name][block.leads, block.level] = values
        if on_progress:
            on_progress((start + block.share_read) / sizes["time"])
    return sums
