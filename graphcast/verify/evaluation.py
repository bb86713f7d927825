"""Score a forecast against the truth, from one initial time or from thousands."""

import warnings
from collections.abc import Sequence
from dataclasses import fields
from functools import partial
from typing import Any, Self

import numpy as np
import xarray as xr

from graphcast._util.errors import (
    InputError,
    check_function,
    check_holds,
    check_type,
    is_number,
    one_or_several,
)
from graphcast._util.literals import Regrid
from graphcast._util.progress import Progress, unreported
from graphcast.forecast.workers import Workers
from graphcast.verify.events import extremes
from graphcast.verify.metrics import density, probabilities, scores, spectra
from graphcast.verify.notes import notes
from graphcast.verify.regions import REGIONS, By, Region, box_of
from graphcast.verify.sampling import MOST_BINS
from graphcast.verify.sums import Accumulator, Inputs, Metrics, Sums, unreducing
from graphcast.weather.grids import CONTROL, MEMBER, RUN, on_grid_of
from graphcast.weather.meaning import Form
from graphcast.weather.opening import CALIBRATION, Sources, read_forecast
from graphcast.weather.origin import Credited, credited
from graphcast.weather.sources.archives import analysis_of
from graphcast.weather.times import LEAD, Time
from graphcast.weather.variables import describe, presented

NO_SKILL = ("persistence", "climatology")
_BASELINES = ("baseline", *NO_SKILL)


class Evaluation:
    """A forecast aligned with its truth, and optionally a climatology and a baseline forecast.

    Each method reads the data again. All but `density` return an axis `estimate`: the "value", and
    the bounds "low" and "high" of its 95% interval, which are NaN with too few dates.

    Args:
        forecast: Anything that `open_forecast` takes, with one run, or an experiment whose control
            is then the baseline. Of an ensemble, the mean is scored, and the members give the
            probabilistic scores.
        truth: Anything that `open_weather` takes.
        climatology: Anything that `open_climatology` takes. ACC needs it.
        baseline: Another forecast. Everything is then scored on the initial times, leads and points
            that the two share.
        baseline_truth: The truth that the baseline is scored against. The default is `truth`, or
            HRES's own analysis for the named HRES forecasts.
        variables: The variables to score, which may be derived fields. The default is all.
        levels: The pressure levels to score, in hPa. The default is all.
        init: The initial time in UTC, for a forecast or baseline that has no date.
        regrid: "conservative" averages the finer grids over the coarsest one's cells, and takes
            reduced grids too. "none" scores the points that all share, and "auto" averages only if
            the coarsest grid holds such averages itself.
        finished_only: Whether to score the finished part of an unfinished store, which otherwise
            raises `InputError`.
        workers: A Dask pool from `graphcast.forecast.workers.connected`. By default the work is
            done in this process.
        on_progress: A function that gets the share that is read, from 0 to 1.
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
        on_progress: Progress = unreported,
    ) -> None:
        check_function(on_progress=on_progress)
        check_type(Workers | None, "a `Workers`", workers=workers)
        if baseline is None and isinstance(forecast, xr.Dataset) and forecast.sizes.get(RUN) == 2:
            forecast, baseline = _against_its_control(forecast)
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
        self._tally = Accumulator(inputs, workers or Workers(), on_progress)
        self.aligned = inputs.aligned
        self._notes: list[str] = []

    def only(self, variables: Sequence[str], levels: Sequence[int] = ()) -> Self:
        """Return an evaluation of the same inputs for another choice of fields.

        Args:
            variables: The variables to score, which may be derived fields.
            levels: The pressure levels to score, in hPa. The default is all.
        """
        tally = self._tally
        given = {field.name: getattr(tally.inputs, field.name) for field in fields(Inputs)}
        given |= {"variables": variables, "levels": levels}
        return type(self)(**given, workers=tally.workers, on_progress=tally.on_progress)

    @property
    def notes(self) -> list[str]:
        """Sentences on what the latest scores by region covered and left out.

        If there are no such scores yet, this computes them, which reads the data.
        """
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
        """Compute RMSE, bias, ACC and skill scores, as WeatherBench 2 defines them.

        Args:
            by: How points are grouped: by "region", "latitude", "terrain" height or "point". With
                "time", each initial time has scores of its own by region, on the axis `time`.
            region: A region's name, a box (south, north, west, east) in degrees, or a list of them.
                The default is all named regions. Scores by terrain use the first, and those by
                latitude or point ignore it.
            against: The baselines to compare with, among "baseline", "persistence" and
                "climatology". The default is all that are available.
            support: Whether scores by region get their own "coverage" and "initial_times", as two
                more labels of `estimate`.

        Returns:
            Each variable on (estimate, contender, metric, group, lead, [level]). The group is
            `region`, `latitude`, `height` in m, or `latitude` and `longitude`. The contenders are
            "forecast" and then the baselines. The metrics `rmse` and `bias` are in the variable's
            SI unit. `acc` needs a climatology, and is not computed by point. The ratios
            `rmse_skill` and `acc_skill` are the forecast's against each contender. An ensemble
            adds the fair `crps`, which for a single forecast is its mean absolute error, and the
            `spread`, both in the variable's SI unit, and the coordinate `members`.
        """
        inputs = self._tally.inputs
        if against is None:
            against = [
                b for b in _BASELINES if b == "persistence" or getattr(inputs, b) is not None
            ]
        against = [str(name) for name in one_or_several(against, "the names of baselines")]
        if unknown := set(against) - set(_BASELINES):
            raise InputError(f"Expected baseline, persistence or climatology, got {unknown.pop()}.")
        by_time, by = by == "time", "region" if by == "time" else by
        grouping, times = (by, _regions(region, by)), self.aligned.forecast.time.values
        with_acc = inputs.climatology is not None and by != "point"
        labels = self.aligned.groups(*grouping).labels
        sums = self._tally.sums(
            partial(scores.statistics, grouping, with_acc, inputs.is_ensemble),
            {"contender": ["forecast", *against]} | {d: labels[d].values for d in labels.dims},
            tuple(against),
            normals=with_acc or "climatology" in against,
            bins=len(times) if by_time else 1 if by == "point" else MOST_BINS,
        )
        if by == "region":
            self._notes = notes(self.aligned, sums)
        if by_time:
            sums = {name: _each_time_apart(own, times) for name, own in sums.items()}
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
        if inputs.is_ensemble:
            made = {"forecast": self.aligned.forecast, "baseline": self.aligned.baseline}
            members = [
                made.get(c, xr.Dataset()).sizes.get(MEMBER, 1) for c in result.contender.values
            ]
            result = result.assign_coords({probabilities.MEMBERS: ("contender", members)})
        if by == "region":
            result = self._with_coverage(result, sums, grouping[1], support)
        for name, field in self.aligned.forecast.items():
            stated = field.attrs.get("units") or self.aligned.truth[name].attrs.get("units", "")
            result[name].attrs["error_units"] = str(stated or presented(str(name)).quantity.units)
            result[name].attrs["form"] = Form.SCORE.value
        return self._credited(
            result.transpose("estimate", "contender", "metric", *labels.dims, ...)
        )

    def _credited(self, result: Credited) -> Credited:
        return credited(result, self.aligned.forecast, self.aligned.truth, self.aligned.baseline)

    def _with_coverage(
        self, result: xr.Dataset, sums: Sums, chosen: tuple[Region, ...], support: bool
    ) -> xr.Dataset:
        totals = {name: own.sum("bin", keepdims=True) for name, own in sums.items()}

        def of_each_score(metrics: Metrics, label: str) -> xr.Dataset:
            values = self._tally.estimates(metrics, totals).sel(estimate=["value"])
            return values.assign_coords(estimate=[label])

        of_points = xr.DataArray(self.aligned.coverage(chosen), dims="region")
        coverage = (of_each_score(scores.shares, "coverage") * of_points).round(9)
        # The sea's temperature would make every other field look incomplete.
        whole = [name for name in coverage if not describe(str(name)).only] or list(coverage)
        own = coverage[whole].sel(contender="forecast", metric="rmse").values()
        least = np.fmin.reduce([field.min(set(field.dims) - {"region"}) for field in own])
        if support:
            parts = [result, coverage, of_each_score(scores.initial_times, "initial_times")]
            result = xr.concat(parts, "estimate", coords="minimal", compat="override")
        forecast = self.aligned.forecast
        if MEMBER not in forecast.dims and (caveat := forecast.attrs.get(CALIBRATION)):
            result = result.assign_attrs({CALIBRATION: caveat})
        return result.assign_coords(coverage=("region", np.nan_to_num(least)))

    def spectra(self, latitudes: tuple[float, float] = spectra.MIDDLE_LATITUDES) -> xr.Dataset:
        """Compute the zonal power spectra of the forecast, the truth and the error.

        Args:
            latitudes: The band to average over in both hemispheres, as its least and greatest
                distance from the equator in degrees.

        Returns:
            Each variable by `estimate`, lead, level, `signal` and `wavenumber` from 1, in its SI
            unit squared times metres. The coordinate `wavelength_km` labels the wavenumbers.
        """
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
        return self._credited(power.assign_coords(wavelength_km=circle / 1000 / power.wavenumber))

    def density(self, region: Region = "global") -> xr.DataArray:
        """Compute the joint density of one field's forecast and true values.

        Choose the variable and level first, with `only`.

        Args:
            region: A region's name, or a box (south, north, west, east) in degrees.

        Returns:
            The share of the area in each bin, on (lead, forecast, truth), which sums to 1 at each
            lead. The last two axes are labelled in the variable's SI unit.
        """
        forecast = self._one_field("A density")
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
        return self._credited(areas / areas.sum(list(axes)))

    def ranks(self, region: Region = "global") -> xr.Dataset:
        """Compute an ensemble's rank histograms, which are flat if it is calibrated.

        Args:
            region: A region's name, or a box (south, north, west, east) in degrees.

        Returns:
            Each variable on (estimate, lead, [level], rank): the share of the area in which so many
            members are below the truth. Ties are shared evenly among their ranks.
        """
        ranks = np.arange(self._members("A rank histogram") + 1)
        statistics = partial(probabilities.rank_statistics, region, len(ranks))
        sums = self._tally.sums(statistics, {"rank": ranks})
        shares = self._tally.estimates(probabilities.rank_shares, sums)
        return self._credited(shares.squeeze("metric", drop=True).clip(0, 1))

    def brier(
        self, threshold: float, region: Region = "global", *, below: bool = False
    ) -> xr.Dataset:
        """Score an ensemble's probability that one field passes a threshold.

        Choose the variable and level first, with `only`.

        Args:
            threshold: The value, in the variable's SI unit.
            region: A region's name, or a box (south, north, west, east) in degrees.
            below: Whether the event is a value below the threshold, and not one above it.

        Returns:
            On (estimate, lead), the `brier` score, which is `reliability` less `resolution` plus
            `uncertainty`. By forecast `probability` too, the event's observed `frequency`, and the
            `share` of the area that was given that probability.
        """
        if not is_number(threshold):
            raise InputError(f"Expected a number for the threshold, got {threshold!r}.")
        (name,), members = self._one_field("A Brier score"), self._members("A Brier score")
        statistics = partial(probabilities.event_statistics, region, threshold, below)
        sums = self._tally.sums(statistics, {"probability": np.arange(members + 1) / members})
        found = self._tally.estimates(probabilities.brier_scores, sums)[name].clip(0, 1)
        parts = (found.squeeze("level") if "level" in found.dims else found).to_dataset("metric")
        totals = parts.drop_vars(["frequency", "share"]).isel(probability=0, drop=True)
        if not (totals.brier + totals.uncertainty).sel(estimate="value").fillna(0).any():
            warnings.warn(
                f"Every value is on one side of {threshold:g}, so the score says nothing. Is the "
                "threshold in SI units?",
                stacklevel=2,
            )
        caveat = self.aligned.forecast.attrs.get(CALIBRATION)
        return self._credited(parts.assign(totals)).assign_attrs(
            {CALIBRATION: caveat} if caveat else {}
        )

    def _one_field(self, what: str) -> xr.Dataset:
        forecast = self.aligned.forecast
        if len(forecast) > 1 or forecast.sizes.get("level", 1) > 1:
            raise InputError(f"{what} is of one field. Choose it with `only([variable], [level])`.")
        return forecast

    def _members(self, what: str) -> int:
        counts = {field.sizes.get(MEMBER, 1) for field in self.aligned.forecast.values()}
        if len(counts) > 1 or (counts == {1} and not self._tally.inputs.is_ensemble):
            raise InputError(f"{what} needs an ensemble, with members of every field.")
        return counts.pop()

    def extremes(
        self, kind: extremes.Extreme, thresholds: xr.Dataset, *, pooled: bool = False
    ) -> xr.DataArray:
        """Compute precision and recall for extremes of 2 m temperature.

        A warning is given where `median + gain * (forecast - median)` passes the threshold. Only
        land poleward of 20° counts, in summer for heat and in winter for cold, so the truth needs
        `land_sea_mask`.

        Args:
            kind: "heat" or "cold".
            thresholds: The result of `verify.thresholds`, in K.
            pooled: Whether to pool all leads into one curve.

        Returns:
            The metrics `precision` and `recall`, from 0 to 1 and weighted by area, on (estimate,
            [lead,] metric, gain).
        """
        if kind not in ("heat", "cold"):
            raise InputError(f"Expected heat or cold, got {kind!r}.")
        check_holds(["median", kind], "the result of `verify.thresholds`", thresholds=thresholds)
        own = self.only([extremes.TEMPERATURE])
        land = own.aligned.static("land_sea_mask", "Scoring extremes") > 0.5
        limits = on_grid_of(own.aligned.forecast, thresholds[["median", kind]])
        statistics = partial(extremes.statistics, kind, limits, land)
        sums = own._tally.sums(statistics, {"gain": extremes.GAINS})
        if pooled:  # every lead gets the pooled sums; the last has the longest bootstrap blocks
            sums = {n: s.sum(LEAD).broadcast_like(s).transpose(*s.dims) for n, s in sums.items()}
        curves = own._tally.estimates(extremes.precision_and_recall, sums)[extremes.TEMPERATURE]
        return self._credited((curves.isel({LEAD: -1}, drop=True) if pooled else curves).clip(0, 1))


def score(
    forecast: Sources,
    truth: Sources,
    climatology: Sources | None = None,
    *,
    init: Time | None = None,
    regrid: Regrid = "auto",
) -> xr.Dataset:
    """Score a forecast against the truth, over all initial times and points that have truth.

    Args:
        forecast: Anything that `open_forecast` takes. An experiment's axis `run` is kept.
        truth: Anything that `open_weather` takes.
        climatology: Anything that `open_climatology` takes. ACC needs it.
        init: The initial time in UTC, for a forecast that has no date.
        regrid: "auto", "conservative" or "none", as for `Evaluation`.

    Returns:
        Each variable on ([run], metric, region, lead, [level]). The metrics are `rmse` and `bias`
        in the variable's SI unit and, given a climatology, `acc` from -1 to 1. Those of an ensemble
        are of its mean, and it adds `crps` and `spread`. `coverage` is the share of each region
        that was scored, in the field that has least, and the attribute `notes` names what was not.
    """
    given, forecast = forecast, read_forecast(forecast, init, False, unreducing(regrid))
    if RUN in forecast.dims:
        runs = (forecast.sel({RUN: run}, drop=True) for run in forecast[RUN].values)
        each = [score(run, truth, climatology, regrid=regrid) for run in runs]
        said = dict.fromkeys(line for own in each for line in own.attrs["notes"].splitlines())
        joined = xr.concat(each, forecast[RUN], coords="different", compat="equals")
        return joined.assign_attrs(notes="\n".join(said))
    if isinstance(given, xr.Dataset) and given.sizes.get(MEMBER) == 1:
        forecast = given  # the reader drops the axis of a single member
    evaluation = Evaluation(forecast, truth, climatology, init=init, regrid=regrid)
    own = evaluation.scores(against=()).sel(estimate="value", contender="forecast")
    own = own.drop_vars(["estimate", "contender"])
    own = own.drop_sel(metric=["rmse_skill", "acc_skill"], errors="ignore")
    return own.assign_attrs(notes="\n".join(evaluation.notes))


def _each_time_apart(sums: xr.DataArray, times: np.ndarray) -> xr.DataArray:
    """Turn a bin for each initial time into a last axis, under a single bin."""
    apart = sums.rename(bin="time").assign_coords(time=times).transpose(..., "time")
    return apart.expand_dims("bin")


def changed_run(runs: xr.Dataset) -> str:
    """Return the name of the one run beside an experiment's control, or raise `InputError`."""
    changed = [run for run in runs[RUN].values.tolist() if run != CONTROL]
    if (len(changed), runs.sizes[RUN]) != (1, 2):
        raise InputError(
            f'Expected one run and its control. Select them with .sel({RUN}=[…, "{CONTROL}"]).'
        )
    return changed[0]


def _against_its_control(runs: xr.Dataset) -> tuple[xr.Dataset, xr.Dataset | None]:
    if CONTROL not in runs[RUN].values:
        return runs, None
    return runs.sel({RUN: changed_run(runs)}, drop=True), runs.sel({RUN: CONTROL}, drop=True)


def _regions(region: Any, by: By) -> tuple[Region, ...]:
    if by not in ("region", "latitude", "terrain", "point"):
        raise InputError(
            f"Expected scores by region, latitude, terrain, point or time, got {by!r}."
        )
    if region is None:
        return tuple(REGIONS)
    parts = one_or_several(region, "a region")
    each = parts if parts and isinstance(parts[0], str | Sequence) else [region]
    return tuple(r if isinstance(r, str) else box_of(r) for r in each)
