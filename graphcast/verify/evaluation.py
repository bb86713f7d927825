"""Every figure of a forecast's skill, from one initial time or from thousands."""

from collections.abc import Callable, Sequence
from dataclasses import fields
from functools import partial
from typing import Any, Self

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError
from graphcast.forecast.workers import Workers
from graphcast.verify import density, extremes, regions, scores, spectra
from graphcast.verify.common_grid import Regrid
from graphcast.verify.notes import notes
from graphcast.verify.regions import REGIONS, By, Region
from graphcast.verify.sampling import MOST_BINS
from graphcast.verify.tally import Inputs, Metrics, Sums, Tally
from graphcast.weather.axes import RUN
from graphcast.weather.merge import on_grid_of
from graphcast.weather.named import analysis_of
from graphcast.weather.sources import Sources, open_forecast
from graphcast.weather.times import LEAD, Time
from graphcast.weather.variables import presented

NO_SKILL = ("persistence", "climatology")


class Evaluation:
    """A forecast beside its truth, and optionally a climatology and another forecast.

    With a `baseline`, all is scored on the initial times, leads and points that the two share,
    and the baseline against `baseline_truth`. `variables` may name derived fields, and `init`
    dates a forecast that has no date. `regrid="conservative"` averages the finer grids over the
    coarsest one's cells; "auto" does so if that holds such averages. Each method reads the data
    anew. All but `density` give an axis `estimate`: the value, and its 95% interval.
    """

    def __init__(
        self,
        forecast: Sources,
        truth: Sources,
        climatology: Sources | None = None,
        *,
        baseline: Sources | None = None,
        baseline_truth: Sources | None = None,
        variables: Sequence[str] = (),
        levels: Sequence[int] = (),
        init: Time | None = None,
        regrid: Regrid = "auto",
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
            init,
            regrid,
        )
        self._tally, self.aligned = Tally(inputs, workers or Workers(), on_progress), inputs.aligned
        self._notes: list[str] = []

    def only(self, variables: Sequence[str], levels: Sequence[int] = ()) -> Self:
        tally = self._tally
        given = {field.name: getattr(tally.inputs, field.name) for field in fields(Inputs)}
        given |= {"variables": variables, "levels": levels}
        return type(self)(**given, workers=tally.workers, on_progress=tally.on_progress)

    @property
    def notes(self) -> list[str]:
        """What the last scores by region left out, in sentences. Without any, it computes them."""
        if not self._notes:
            self.scores(region="global", against=["baseline"] if self.aligned.baseline else [])
        return self._notes

    def scores(
        self,
        by: By = "region",
        region: Region | Sequence[Region] | None = None,
        *,
        against: Sequence[str] | None = None,
        support: bool = False,
    ) -> xr.Dataset:
        """Each variable on (estimate, contender, metric, `by`, lead, [level]), in SI units.

        The contenders are "forecast", then those of "baseline", "persistence" and "climatology"
        that there are. The metrics `rmse_skill` and `acc_skill` are the forecast's against each.
        By region, `support` adds each score's own `coverage` and `initial_times` to `estimate`.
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
        labels = self.aligned.groups(*grouping).labels
        sums = self._tally.sums(
            partial(scores.statistics, grouping, with_acc),
            {"contender": ["forecast", *against]} | {d: labels[d].values for d in labels.dims},
            tuple(against),
            normals=with_acc or "climatology" in against,
            bins=1 if by == "point" else MOST_BINS,
        )
        result = self._tally.estimates(scores.metrics, sums)
        bounds = np.array([scores.BOUNDS[metric] for metric in result.metric.values])
        interval = {"estimate": ["low", "high"]}
        result.loc[interval] = result.sel(interval).clip(
            *(xr.DataArray(bound, {"metric": result.metric}) for bound in bounds.T)
        )
        cases = [
            own.sel(statistic="cases", contender="forecast").sum("bin") for own in sums.values()
        ]
        most = np.max([own.max(set(own.dims) - {LEAD}) for own in cases], axis=0)
        result = result.assign_coords(initial_times=(LEAD, most.astype(int)))
        if by == "region":
            self._notes = notes(self.aligned, sums)
            result = self._with_coverage(result, sums, grouping[1], support)
        for name, field in self.aligned.forecast.items():
            stated = field.attrs.get("units") or self.aligned.truth[name].attrs.get("units", "")
            result[name].attrs["error_units"] = str(stated or presented(str(name)).quantity.units)
        return result.transpose("estimate", "contender", "metric", *labels.dims, ...)

    def _with_coverage(
        self, result: xr.Dataset, sums: Sums, chosen: tuple[Region, ...], support: bool
    ) -> xr.Dataset:
        totals = {name: own.sum("bin", keepdims=True) for name, own in sums.items()}

        def of_each_score(metrics: Metrics, label: str) -> xr.Dataset:
            values = self._tally.estimates(metrics, totals).sel(estimate=["value"])
            return values.assign_coords(estimate=[label])

        of_points = xr.DataArray(self.aligned.coverage(chosen), dims="region")
        coverage = (of_each_score(scores.shares, "coverage") * of_points).round(9)
        own = coverage.sel(contender="forecast", metric="rmse").values()
        least = np.fmin.reduce([field.min(set(field.dims) - {"region"}) for field in own])
        if support:
            parts = [result, coverage, of_each_score(scores.initial_times, "initial_times")]
            result = xr.concat(parts, "estimate", coords="minimal", compat="override")
        return result.assign_coords(coverage=("region", np.nan_to_num(least)))

    def spectra(self, latitudes: tuple[float, float] = spectra.MIDDLE_LATITUDES) -> xr.Dataset:
        """The zonal power of each `signal` by `wavenumber`, between latitudes on both sides."""
        grid = self.aligned.grid
        spectra.check_circles(np.array(grid.longitude))
        circle = spectra.row_weights(grid, latitudes) @ spectra.circumference(
            np.array(grid.latitude)
        )
        wavenumbers = np.arange(len(grid.longitude) // 2 + 1)
        sums = self._tally.sums(partial(spectra.statistics, latitudes), {"wavenumber": wavenumbers})
        if not any(own.sel(statistic="cases").any() for own in sums.values()):
            raise InputError("A spectrum needs whole circles of latitude, with no missing values.")
        power = self._tally.estimates(spectra.log_power, sums, "signal")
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
            partial(density.extent, region), {}, bins=1, combine=np.fmax
        ).values()
        less_low, high = (extent.sel(statistic=s).max().item() for s in ("less_lowest", "highest"))
        limits = -less_low, float(max(high, np.nextafter(np.float32(-less_low), np.inf)))
        edges = np.linspace(*limits, density.PIXELS + 1)
        axes = dict.fromkeys(("forecast", "truth"), (edges[1:] + edges[:-1]) / 2)
        ((name, sums),) = self._tally.sums(
            partial(density.shares, region, limits), axes, bins=1
        ).items()
        areas = sums.sel(statistic="area", drop=True).squeeze(["bin", "level"]).rename(name)
        areas = areas.assign_coords({LEAD: forecast[LEAD].values})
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
        statistics = partial(extremes.statistics, kind, limits, land)
        sums = own._tally.sums(statistics, {"gain": extremes.GAINS})
        if pooled:  # as if at every lead, of which the last has the longest blocks
            sums = {n: s.sum(LEAD).broadcast_like(s).transpose(*s.dims) for n, s in sums.items()}
        curves = own._tally.estimates(extremes.precision_and_recall, sums)[extremes.TEMPERATURE]
        return (curves.isel({LEAD: -1}, drop=True) if pooled else curves).clip(0, 1)


def score(
    forecast: Sources,
    truth: Sources,
    climatology: Sources | None = None,
    *,
    init: Time | None = None,
    regrid: Regrid = "auto",
) -> xr.Dataset:
    """Return each variable's scores on ([run], metric, region, lead, [level]), in SI units.

    The metrics are `rmse`, `bias` and, given a climatology, `acc`, over all initial times and
    points that have truth. `coverage` is the share of each region that was scored, in the field
    that has least, and the attribute `notes` names all that was not. `init` and `regrid` are as
    for `Evaluation`.
    """
    forecast = open_forecast(forecast, init)
    if RUN in forecast.dims:
        runs = (forecast.sel({RUN: run}, drop=True) for run in forecast[RUN].values)
        each = [score(run, truth, climatology, regrid=regrid) for run in runs]
        said = dict.fromkeys(line for own in each for line in own.attrs["notes"].splitlines())
        joined = xr.concat(each, forecast[RUN], coords="different", compat="equals")
        return joined.assign_attrs(notes="\n".join(said))
    evaluation = Evaluation(forecast, truth, climatology, regrid=regrid)
    own = evaluation.scores(against=()).sel(estimate="value", contender="forecast", drop=True)
    own = own.drop_sel(metric=["rmse_skill", "acc_skill"], errors="ignore")
    return own.assign_attrs(notes="\n".join(evaluation.notes))


def _regions(region: Any, by: By) -> tuple[Region, ...]:
    if by not in ("region", "latitude", "terrain", "point"):
        raise InputError(f"Expected scores by region, latitude, terrain or point, got {by!r}.")
    if region is None:
        return tuple(REGIONS)
    several = not isinstance(region, str) and isinstance(region[0], str | Sequence)
    return tuple(
        r if isinstance(r, str) else regions.box_of(r) for r in (region if several else [region])
    )
