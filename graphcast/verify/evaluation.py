"""Every figure of a forecast's skill, from one initial time or from thousands."""

from collections.abc import Callable, Sequence
from dataclasses import fields
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError
from graphcast.forecast.workers import Workers
from graphcast.verify import density, extremes, regions, scores, spectra
from graphcast.verify.notes import notes
from graphcast.verify.regions import REGIONS, By, Region
from graphcast.verify.sampling import MOST_BINS
from graphcast.verify.tally import Inputs, Tally
from graphcast.weather.axes import LEAD
from graphcast.weather.merge import on_grid_of
from graphcast.weather.named import analysis_of
from graphcast.weather.sources import Sources

NO_SKILL = ("persistence", "climatology")


class Evaluation:
    """A forecast beside its truth, and optionally a climatology and another forecast.

    With a `baseline`, all is scored on the initial times, leads and points that the two share,
    and the baseline against `baseline_truth`. `variables` may name derived fields. Each method
    reads the data anew. All but `density` give an axis `estimate`: the value, and its 95% interval.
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
        inputs = Inputs(
            forecast,
            truth,
            climatology,
            baseline,
            analysis_of(baseline) if baseline_truth is None else baseline_truth,
            [variables] if isinstance(variables, str) else variables,
            levels,
            finished_only,
        )
        self._tally, self.aligned = Tally(inputs, workers or Workers(), on_progress), inputs.aligned

    def only(self, variables: Sequence[str], levels: Sequence[int] = ()) -> Self:
        tally = self._tally
        given = {field.name: getattr(tally.inputs, field.name) for field in fields(Inputs)}
        given |= {"variables": variables, "levels": levels}
        return type(self)(**given, workers=tally.workers, on_progress=tally.on_progress)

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
                name
                for name in ("baseline", "climatology")
                if getattr(self._tally.inputs, name) is not None
            ]
            against = sorted([*given, "persistence"], key=["baseline", *NO_SKILL].index)
        if unknown := set(against) - {"baseline", *NO_SKILL}:
            raise InputError(f"Expected baseline, persistence or climatology, got {unknown.pop()}.")
        grouping = by, _regions(region, by)
        with_acc = self._tally.inputs.climatology is not None and by != "point"
        sums = self._tally.sums(
            partial(scores.statistics, grouping, with_acc),
            tuple(against),
            normals=with_acc or "climatology" in against,
            bins=1 if by == "point" else MOST_BINS,
        )
        labels = self.aligned.groups(*grouping).labels
        axes = {"metric": scores.METRICS, "contender": ["forecast", *against]}
        result = self._tally.estimates(
            scores.metrics, sums, axes | {d: labels[d].values for d in labels.dims}
        )
        result[{"estimate": [1, 2]}] = result.isel(estimate=[1, 2]).clip(
            *(xr.DataArray(bound, {"metric": scores.METRICS}) for bound in scores.BOUNDS.T)
        )
        cases = [s[:, :, :, 0, 0].sum(axis=0).max(axis=(1, 2)) for s in sums.values()]
        result = result.assign_coords(initial_times=(LEAD, np.max(cases, axis=0).astype(int)))
        if by == "region":
            result = result.assign_coords(coverage=("region", self.aligned.coverage(grouping[1])))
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
        power = self._tally.estimates(
            spectra.log_power, self._tally.sums(partial(spectra.statistics, latitudes)), axes
        )
        power = power.isel(wavenumber=slice(1, None)).map(np.exp)
        return power.assign_coords(wavelength_km=circle / 1000 / power.wavenumber)

    def density(self, region: Region = "global") -> xr.DataArray:
        """Of one field: the share of the area by `forecast` and `truth` value, at each lead."""
        forecast = self.aligned.forecast
        if len(forecast) > 1 or forecast.sizes.get("level", 1) > 1:
            raise InputError(
                "A density is of one field. Choose it with `only([variable], [level])`."
            )
        (extent,) = self._tally.sums(
            partial(density.extent, region), bins=1, combine=np.fmax
        ).values()
        less_low, high = np.nanmax(extent.reshape(-1, 2), axis=0)
        limits = float(-less_low), float(max(high, np.nextafter(np.float32(-less_low), np.inf)))
        ((name, sums),) = self._tally.sums(partial(density.shares, region, limits), bins=1).items()
        edges = np.linspace(*limits, density.PIXELS + 1)
        axes = dict.fromkeys(("forecast", "truth"), (edges[1:] + edges[:-1]) / 2)
        areas = xr.DataArray(sums[0, :, 0], {LEAD: forecast[LEAD].values} | axes, name=name)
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
        sums = own._tally.sums(partial(extremes.statistics, kind, limits, land))
        axes = {"metric": ["precision", "recall"], "gain": extremes.GAINS}
        if pooled:  # as if at every lead, of which the last has the longest blocks
            sums = {n: np.broadcast_to(s.sum(1, keepdims=True), s.shape) for n, s in sums.items()}
        curves = own._tally.estimates(extremes.precision_and_recall, sums, axes)[
            extremes.TEMPERATURE
        ]
        return (curves.isel({LEAD: -1}, drop=True) if pooled else curves).clip(0, 1)


def score(forecast: Sources, truth: Sources, climatology: Sources | None = None) -> xr.Dataset:
    """Each variable's scores on (metric, region, prediction_timedelta, [level]), in SI units.

    The metrics are `rmse`, `bias` and, given a climatology, `acc`, over all initial times that
    have truth. Leads that have none are left out. Truth for a part of the globe scores that part,
    and `coverage` is the share of each region that it has.
    """
    everything = Evaluation(forecast, truth, climatology).scores(against=())
    own = everything.sel(estimate="value", contender="forecast", drop=True)
    return own.sel(metric=["rmse", "bias", "acc"][: 2 if climatology is None else 3])


def _regions(region: Any, by: By) -> tuple[Region, ...]:
    if by not in ("region", "latitude", "terrain", "point"):
        raise InputError(f"Expected scores by region, latitude, terrain or point, got {by!r}.")
    if region is None:
        return tuple(REGIONS)
    several = not isinstance(region, str) and isinstance(region[0], str | Sequence)
    return tuple(
        r if isinstance(r, str) else regions.box_of(r) for r in (region if several else [region])
    )
