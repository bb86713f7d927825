"""Every figure of a forecast's skill, from one initial time or from thousands."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, Literal, Self

import numpy as np
import xarray as xr

from graphcast.cluster import Workers
from graphcast.errors import InputError
from graphcast.verify import density, extremes, regions, scores, spectra
from graphcast.verify.alignment import Aligned, align
from graphcast.verify.notes import notes
from graphcast.verify.reading import Block, blocks
from graphcast.verify.regions import REGIONS, Groups, Region
from graphcast.verify.sampling import ESTIMATES, MOST_BINS, Metric, bins_of, estimate
from graphcast.weather.axes import LEAD
from graphcast.weather.merge import on_grid_of
from graphcast.weather.named import analysis_of
from graphcast.weather.sources import (
    Sources,
    finished,
    open_climatology,
    open_forecast,
    open_weather,
)

By = Literal["region", "latitude", "terrain", "point"]
NO_SKILL = ("persistence", "climatology")
Sums = dict[str, np.ndarray]
Statistic = Callable[["Evaluation", Block], np.ndarray]
"""(lead, …) of one block, which adds up over initial times."""


class Evaluation:
    """A forecast beside its truth, and optionally a climatology and another forecast.

    With a `baseline`, all is scored on the initial times, leads and points that the two share,
    and the baseline against `baseline_truth`. `variables` may name derived fields. Each method
    reads the data once, and gives an axis `estimate`: the value, and its 95% interval.
    """

    def __init__(
        self,
        forecast: Sources | xr.DataArray,
        truth: Sources,
        climatology: Sources | None = None,
        *,
        baseline: Sources | None = None,
        baseline_truth: Sources | None = None,
        variables: Sequence[str] = (),
        levels: Sequence[int] = (),
        finished_only: bool = False,
        workers: Workers | None = None,
        on_progress: Callable[[float], None] = lambda _: None,
    ) -> None:
        if baseline is None and baseline_truth is not None:
            raise InputError("Expected a baseline to go with the baseline's truth, got none.")
        self._arguments: dict[str, Any] = {
            "forecast": forecast,
            "truth": truth,
            "climatology": climatology,
            "baseline": baseline,
            "baseline_truth": analysis_of(baseline) if baseline_truth is None else baseline_truth,
            "variables": [variables] if isinstance(variables, str) else variables,
            "levels": levels,
            "finished_only": finished_only,
        }
        self._workers, self._on_progress = workers or Workers(), on_progress
        self.aligned = _aligned(**self._arguments)
        self._groups: dict[tuple, Groups] = {}

    def __reduce__(self) -> tuple:
        """A worker opens the data for itself."""
        return partial(Evaluation, **self._arguments), ()

    def only(self, variables: Sequence[str], levels: Sequence[int] = ()) -> Self:
        arguments: dict[str, Any] = self._arguments | {"variables": variables, "levels": levels}
        return type(self)(**arguments, workers=self._workers, on_progress=self._on_progress)

    @cached_property
    def notes(self) -> list[str]:
        """What was scored and what was not, in sentences."""
        return notes(self.aligned)

    def scores(
        self,
        by: By = "region",
        region: Region | Sequence[Region] | None = None,
        *,
        against: Sequence[str] | None = None,
    ) -> xr.Dataset:
        """Each variable on (estimate, contender, metric, `by`, lead, [level]), in SI units.

        The contenders are "forecast", then those of "baseline", "persistence" and "climatology"
        that there are. The metrics `rmse_skill` and `acc_skill` are the forecast's against each.
        """
        if against is None:
            given = [
                name for name in ("baseline", "climatology") if self._arguments[name] is not None
            ]
            against = sorted([*given, "persistence"], key=["baseline", *NO_SKILL].index)
        if unknown := set(against) - {"baseline", *NO_SKILL}:
            raise InputError(f"Expected baseline, persistence or climatology, got {unknown.pop()}.")
        grouping = by, _regions(region, by)
        with_acc = self._arguments["climatology"] is not None and by != "point"
        sums = self._sums(
            partial(_errors, grouping, with_acc),
            tuple(against),
            normals=with_acc or "climatology" in against,
            bins=1 if by == "point" else MOST_BINS,
        )
        labels = self._grouped(*grouping).labels
        axes = {"metric": scores.METRICS, "contender": ["forecast", *against]}
        result = self._estimates(
            scores.metrics, sums, axes | {d: labels[d].values for d in labels.dims}
        )
        result[{"estimate": [1, 2]}] = result.isel(estimate=[1, 2]).clip(
            *(xr.DataArray(bound, {"metric": scores.METRICS}) for bound in scores.BOUNDS.T)
        )
        cases = [s[:, :, :, 0, 0].sum(axis=0).max(axis=(1, 2)) for s in sums.values()]
        result = result.assign_coords(initial_times=(LEAD, np.max(cases, axis=0).astype(int)))
        if by == "region":
            result = result.assign_coords(coverage=("region", self._coverage(grouping[1])))
        result = result.transpose("estimate", "contender", "metric", *labels.dims, ...)
        return result if with_acc else result.drop_sel(metric=["acc", "acc_skill"])

    def spectra(self, latitudes: tuple[float, float] = spectra.MIDDLE_LATITUDES) -> xr.Dataset:
        """The zonal power of each `signal` by `wavenumber`, between latitudes on both sides."""
        grid = self.aligned.grid
        spectra.check_circles(np.array(grid.longitude))
        circle = spectra.row_weights(grid, latitudes) @ spectra.circumference(
            np.array(grid.latitude)
        )
        wavenumbers = np.arange(len(grid.longitude) // 2 + 1)
        axes = {"signal": spectra.SIGNALS, "wavenumber": wavenumbers}
        power = self._estimates(spectra.log_power, self._sums(partial(_power, latitudes)), axes)
        power = power.isel(wavenumber=slice(1, None)).map(np.exp)
        return power.assign_coords(wavelength_km=circle / 1000 / power.wavenumber)

    def density(self, region: Region = "global") -> xr.DataArray:
        """Of one field: the share of the area by `forecast` and `truth` value, at each lead."""
        fields = self.aligned.forecast
        if len(fields) > 1 or fields.sizes.get("level", 1) > 1:
            raise InputError(
                "A density is of one field. Choose it with `only([variable], [level])`."
            )
        if not self._areas_in(region).any():
            raise InputError("The data has no point in this region.")
        (extent,) = self._sums(partial(_extent, region), bins=1, combine=np.fmax).values()
        less_low, high = np.nanmax(extent.reshape(-1, 2), axis=0)
        limits = float(-less_low), float(max(high, np.nextafter(np.float32(-less_low), np.inf)))
        ((name, sums),) = self._sums(partial(_shares, region, limits), bins=1).items()
        edges = np.linspace(*limits, density.PIXELS + 1)
        axes = dict.fromkeys(("forecast", "truth"), (edges[1:] + edges[:-1]) / 2)
        areas = xr.DataArray(sums[0, :, 0], {LEAD: fields[LEAD].values} | axes, name=name)
        return areas / areas.sum(list(axes))

    def extremes(
        self, kind: extremes.Kind, thresholds: xr.Dataset, *, pooled: bool = False
    ) -> xr.DataArray:
        """`precision` and `recall` by `gain`, over land poleward of 20° in the kind's season.

        They are by lead, unless all leads are `pooled`.
        """
        if kind not in ("heat", "cold"):
            raise InputError(f"Expected heat or cold, got {kind!r}.")
        own = self.only([extremes.TEMPERATURE])
        land = own.aligned.static("land_sea_mask", "Scoring extremes") > 0.5
        limits = on_grid_of(own.aligned.forecast, thresholds[["median", kind]])
        sums = own._sums(partial(_warnings, kind, limits, land))
        axes = {"metric": ["precision", "recall"], "gain": extremes.GAINS}
        if pooled:  # as if at every lead, of which the last has the longest blocks
            sums = {n: np.broadcast_to(s.sum(1, keepdims=True), s.shape) for n, s in sums.items()}
        curves = own._estimates(extremes.precision_and_recall, sums, axes)[extremes.TEMPERATURE]
        return (curves.isel({LEAD: -1}, drop=True) if pooled else curves).clip(0, 1)

    def _sums(
        self,
        statistic: Statistic,
        against: tuple[str, ...] = (),
        *,
        normals: bool = False,
        bins: int = MOST_BINS,
        combine: np.ufunc = np.add,
    ) -> Sums:
        """Each variable on (bin, lead, level, …), where a bin is a run of initial times."""
        bin_of = bins_of(self.aligned.forecast.time.values, bins)
        work = partial(_one_time, statistic, against, normals, 0 if combine is np.add else np.nan)
        sums: Sums = {}
        for start, own in enumerate(self._workers.map(work, self, range(len(bin_of)))):
            for name, values in own.items():
                if name not in sums:
                    empty = 0 if combine is np.add else np.nan
                    sums[name] = np.full((bin_of[-1] + 1, *values.shape), empty, float)
                combine(sums[name][bin_of[start]], values, out=sums[name][bin_of[start]])
            self._on_progress((start + 1) / len(bin_of))
        if not sums:
            raise InputError("The truth has only missing values at the times that are forecast.")
        return sums

    def _estimates(self, metric: Metric, sums: Sums, axes: dict) -> xr.Dataset:
        forecast = self.aligned.forecast
        times, leads = forecast.time.values, forecast[LEAD].values
        result = xr.Dataset(coords={"estimate": ESTIMATES, LEAD: leads} | axes)
        for name in map(str, forecast):
            levels = forecast[name].sizes.get("level", 1)
            some = next(iter(sums.values()))
            own = sums.get(name, np.zeros((*some.shape[:2], levels, *some.shape[3:])))
            shape = 3, len(leads), levels, *map(len, axes.values())
            values = estimate(metric, own, times, leads).reshape(shape)
            field = xr.DataArray(values, dims=("estimate", LEAD, "level", *axes))
            aloft = "level" in forecast[name].dims
            result[name] = (
                field.assign_coords(level=forecast.level) if aloft else field.squeeze("level")
            )
        return result

    def _grouped(self, by: By, chosen: tuple[Region, ...]) -> Groups:
        if (by, chosen) not in self._groups:
            grid, areas = self.aligned.grid, self.aligned.areas
            if by == "region":
                groups = regions.by_region(grid, areas, chosen)
            elif by == "terrain":
                terrain = self.aligned.static("geopotential_at_surface", "Error by terrain height")
                if not (areas := self._areas_in(chosen[0])).any():
                    raise InputError("The data has no point in this region.")
                groups = regions.by_terrain(areas, terrain)
            else:
                groups = (
                    regions.by_point(grid) if by == "point" else regions.by_latitude(grid, areas)
                )
            self._groups[by, chosen] = groups
        return self._groups[by, chosen]

    def _areas_in(self, region: Region) -> np.ndarray:
        return self.aligned.areas * regions.inside(self.aligned.grid, region)

    def _coverage(self, chosen: tuple[Region, ...]) -> np.ndarray:
        whole = self.aligned.whole
        areas = np.repeat(whole.row_areas(), len(whole.longitude))
        shares = [(self._areas_in(r).sum(), areas @ regions.inside(whole, r)) for r in chosen]
        return np.array([min(1, own / all_) if all_ else np.nan for own, all_ in shares])


def score(forecast: Sources, truth: Sources, climatology: Sources | None = None) -> xr.Dataset:
    """Each variable's scores on (metric, region, prediction_timedelta, [level]), in SI units.

    The metrics are `rmse`, `bias` and, given a climatology, `acc`, over all initial times that
    have truth. Leads that have none are left out. Truth for a part of the globe scores that part,
    and `coverage` is the share of each region that it has.
    """
    everything = Evaluation(forecast, truth, climatology).scores(against=())
    own = everything.sel(estimate="value", contender="forecast", drop=True)
    return own.sel(metric=["rmse", "bias", "acc"][: 2 if climatology is None else 3])


def _aligned(
    forecast: Sources | xr.DataArray,
    truth: Sources,
    climatology: Sources | None,
    baseline: Sources | None,
    baseline_truth: Sources | None,
    variables: Sequence[str],
    levels: Sequence[int],
    finished_only: bool,
) -> Aligned:
    def opened(source: Any) -> xr.Dataset:
        source = source.to_dataset() if isinstance(source, xr.DataArray) else source
        if isinstance(source, xr.Dataset):
            return finished(source, "The forecast", finished_only)
        return open_forecast(source, finished_only=finished_only)

    ours, weather = opened(forecast), open_weather(truth)
    normals = None if climatology is None else open_climatology(climatology)
    its_truth = weather if baseline_truth is None else open_weather(baseline_truth)
    rival = None if baseline is None else (opened(baseline), its_truth)
    return align(ours, weather, normals, rival, variables, levels)


def _regions(region: Any, by: By) -> tuple[Region, ...]:
    if by not in ("region", "latitude", "terrain", "point"):
        raise InputError(f"Expected scores by region, latitude, terrain or point, got {by!r}.")
    if region is None:
        return tuple(REGIONS)
    several = not isinstance(region, str) and isinstance(region[0], str | Sequence)
    return tuple(
        r if isinstance(r, str) else regions.box_of(r) for r in (region if several else [region])
    )


def _one_time(
    statistic: Statistic,
    against: tuple[str, ...],
    normals: bool,
    empty: float,
    evaluation: Evaluation,
    start: int,
) -> Sums:
    forecast, sums = evaluation.aligned.forecast, {}
    for block in blocks(evaluation.aligned, start, against, normals):
        values = statistic(evaluation, block)
        if block.name not in sums:
            levels = forecast[block.name].sizes.get("level", 1)
            sums[block.name] = np.full(
                (forecast.sizes[LEAD], levels, *values.shape[1:]), empty, float
            )
        sums[block.name][block.leads, block.level] = values
        evaluation._on_progress((start + block.share_read) / forecast.sizes["time"])
    return sums


def _errors(grouping: tuple, with_acc: bool, evaluation: Evaluation, block: Block) -> np.ndarray:
    return scores.statistics(evaluation._grouped(*grouping), block, with_acc)


def _power(latitudes: tuple[float, float], evaluation: Evaluation, block: Block) -> np.ndarray:
    grid = evaluation.aligned.grid
    return spectra.statistics(grid, spectra.row_weights(grid, latitudes), block)


def _extent(region: Region, evaluation: Evaluation, block: Block) -> np.ndarray:
    return density.extent(evaluation._areas_in(region), block)


def _shares(region: Region, limits: tuple, evaluation: Evaluation, block: Block) -> np.ndarray:
    return density.shares(evaluation._areas_in(region), limits, block)


def _warnings(
    kind: extremes.Kind, limits: xr.Dataset, land: np.ndarray, evaluation: Evaluation, block: Block
) -> np.ndarray:
    aligned = evaluation.aligned
    return extremes.statistics(kind, limits, aligned.grid.points()[0], aligned.areas * land, block)
