"""RMSE, bias and ACC as WeatherBench 2 defines them: statistic, then mean, then metric."""

import numpy as np
import xarray as xr

from graphcast.errors import InputError, refuse_if_any
from graphcast.graph import Grid
from graphcast.model.frames import FORECAST_AXES
from graphcast.verify.baselines import matching, normal_at
from graphcast.verify.regions import REGIONS, region_areas
from graphcast.verify.truth import check_truth
from graphcast.weather.axes import LEAD, MEMBER
from graphcast.weather.fitting import snapshot_problems
from graphcast.weather.grids import describe_grid
from graphcast.weather.lazy import PLANE
from graphcast.weather.merge import positions
from graphcast.weather.rain import SIX_HOURLY
from graphcast.weather.sources import Sources, left_out_of, open_climatology, open_weather
from graphcast.weather.times import format_time
from graphcast.weather.variables import describe


def score(forecast: xr.Dataset, truth: Sources, climatology: Sources | None = None) -> xr.Dataset:
    """Each variable's scores on (metric, region, prediction_timedelta, [level]), in SI units.

    The metrics are `rmse`, `bias` and, given a climatology, `acc`, over all initial times that
    have truth. Leads that have none are left out. Truth for a part of the globe scores that part,
    and `coverage` is the share of each region that it has.
    """
    forecast = _with_all_axes(forecast)
    weather = open_weather(truth)
    forecast, weights, coverage = _overlap(forecast, weather)
    observed = matching(forecast, weather, "truth")
    unusable = [
        f"{name} is left out: {why}"
        for name, why in left_out_of(weather).items()
        if name in forecast and name not in weather and name != SIX_HOURLY
    ]
    refuse_if_any(unusable + snapshot_problems(observed), "This cannot serve as truth")
    valid = forecast.time.values[:, None] + forecast[LEAD].values
    has_truth = np.isin(valid, observed.time.values if "time" in observed.dims else valid[:0])
    if not has_truth.any():
        raise InputError(
            f"The truth has no time between {format_time(valid.min())} and "
            f"{format_time(valid.max())} at which the forecast is valid."
        )
    forecast = forecast[list(observed)]
    if "level" in observed.dims:
        forecast = forecast.sel(level=observed.level)
    normals = xr.Dataset()
    if climatology is not None:
        normals = matching(forecast, open_climatology(climatology), "climatology")

    scored = np.flatnonzero(has_truth.any(axis=0))
    by_lead: dict[str, list[np.ndarray]] = {str(name): [] for name in forecast}
    for j in scored:
        starts = np.flatnonzero(has_truth[:, j])
        statistics: dict[str, list[np.ndarray]] = {name: [] for name in by_lead}
        for i in starts:
            one = forecast.isel({"time": [i], LEAD: [j]})
            real = observed.sel(time=valid[i, j])
            normal = normal_at(normals, valid[i, j]).compute()
            if "level" in normal.dims:
                normal = normal.reindex(level=forecast.level)
            for name, rows in statistics.items():
                ours, theirs = one[name].compute(), real[name].compute()
                check_truth(theirs, ours)
                rows.append(_statistics(ours, theirs, normal.get(name), weights))
        for name, rows in statistics.items():
            squared_error, bias, acc = _mean_of_known(np.stack(rows))
            by_lead[name].append(np.stack([np.sqrt(squared_error), bias, acc]))

    scores = xr.Dataset(
        coords={
            "metric": ["rmse", "bias", "acc"],
            "region": list(REGIONS),
            LEAD: forecast[LEAD][scored],
        }
    )
    for name, rows in by_lead.items():
        field = xr.DataArray(np.stack(rows), dims=(LEAD, "metric", "level", "region"))
        aloft = "level" in forecast[name].dims
        field = field.assign_coords(level=forecast.level) if aloft else field.squeeze("level")
        scores[name] = field.transpose("metric", "region", ...)
    scores = scores.assign_coords(initial_times=(LEAD, has_truth.sum(axis=0)[scored]))
    scores = scores.assign_coords(coverage=("region", coverage))
    return scores.drop_sel(metric="acc") if climatology is None else scores


def _overlap(forecast: xr.Dataset, truth: xr.Dataset) -> tuple[xr.Dataset, np.ndarray, np.ndarray]:
    """The forecast where the truth has points; their (point, region) weights; and coverage."""
    shared = {axis: np.flatnonzero(positions(forecast, truth, axis) >= 0) for axis in PLANE}
    # A grid of another kind meets this one by chance, at the poles or the equator.
    if any(len(at) < min(4, forecast.sizes[a], truth.sizes[a]) for a, at in shared.items()):
        raise InputError(
            f"The truth ({describe_grid(truth)}) does not contain the forecast's grid, nor "
            "a part of it. Regrid one of them."
        )
    everywhere = region_areas(Grid.of(forecast))
    areas = everywhere[np.ix_(*shared.values())].reshape(-1, len(REGIONS))
    partial = {axis: at for axis, at in shared.items() if len(at) < forecast.sizes[axis]}
    with np.errstate(invalid="ignore"):  # a region with no point is NaN
        totals = areas.sum(axis=0)
        return forecast.isel(partial), areas / totals, totals / everywhere.sum(axis=(0, 1))


def _with_all_axes(forecast: xr.Dataset) -> xr.Dataset:
    """Selecting one time, lead or level leaves a scalar, which is made an axis again."""
    if isinstance(forecast, xr.DataArray):
        forecast = forecast.to_dataset()
    if not isinstance(forecast, xr.Dataset) or not {"time", LEAD, "latitude", "longitude"} <= set(
        forecast.coords
    ):
        raise InputError(f"Expected a forecast dataset on time, {LEAD}, latitude and longitude.")
    forecast = forecast.expand_dims([axis for axis in ("time", LEAD) if axis not in forecast.dims])
    if "level" in forecast.coords and "level" not in forecast.dims:
        aloft = [name for name in forecast if describe(str(name)).kind != "surface"]
        fields = {name: forecast[name].expand_dims("level") for name in aloft}
        forecast = forecast.drop_vars("level").assign(fields)
    if MEMBER in forecast.dims:
        raise InputError(f"Expected one forecast, got {forecast.sizes[MEMBER]} ensemble members.")
    return forecast


def _statistics(
    forecast: xr.DataArray, truth: xr.DataArray, normal: xr.DataArray | None, weights: np.ndarray
) -> np.ndarray:
    """(3, level, region): mean squared error, mean error and anomaly correlation of one frame."""

    def flat(field: xr.DataArray) -> np.ndarray:
        ordered = field.transpose(*FORECAST_AXES, missing_dims="ignore")
        return ordered.values.reshape(-1, len(weights)).astype(float)

    predicted, real = flat(forecast), flat(truth)
    error = predicted - real
    correlation = np.full((len(real), len(REGIONS)), np.nan)
    if normal is not None:
        ours, theirs = np.stack([predicted, real]) - flat(normal)
        spread = np.sqrt((ours**2 @ weights) * (theirs**2 @ weights))
        np.divide((ours * theirs) @ weights, spread, out=correlation, where=spread > 0)
    return np.stack([error**2 @ weights, error @ weights, correlation])


def _mean_of_known(statistics: np.ndarray) -> np.ndarray:
    return np.ma.masked_invalid(statistics).mean(axis=0).filled(np.nan)
