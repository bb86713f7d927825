"""RMSE, bias and ACC as WeatherBench 2 defines them: statistic, then mean, then metric."""

import numpy as np
import xarray as xr

from graphcast.errors import InputError
from graphcast.graph import Grid
from graphcast.model.frames import FORECAST_AXES, LEAD
from graphcast.verify.baselines import matching, normal_at
from graphcast.verify.regions import REGIONS, region_weights
from graphcast.weather.sources import Sources, open_climatology, open_weather
from graphcast.weather.times import format_time
from graphcast.weather.variables import describe


def score(forecast: xr.Dataset, truth: Sources, climatology: Sources | None = None) -> xr.Dataset:
    """Each variable's scores on (metric, region, prediction_timedelta, [level]), in SI units.

    The metrics are `rmse`, `bias` and, given a climatology, `acc`, over all initial times that
    have truth. Leads that have none are left out.
    """
    forecast = _with_all_axes(forecast)
    observed = matching(forecast, open_weather(truth), "truth")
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
        if "level" in normals.dims:
            normals = normals.reindex(level=forecast.level)
    weights = region_weights(Grid.of(forecast))

    scored = np.flatnonzero(has_truth.any(axis=0))
    by_lead: dict[str, list[np.ndarray]] = {str(name): [] for name in forecast}
    for j in scored:
        starts = np.flatnonzero(has_truth[:, j])
        statistics: dict[str, list[np.ndarray]] = {name: [] for name in by_lead}
        for i in starts:
            one = forecast.isel({"time": [i], LEAD: [j]})
            real = observed.sel(time=valid[i, j])
            normal = normal_at(normals, valid[i, j])
            for name, rows in statistics.items():
                rows.append(_statistics(one[name], real[name], normal.get(name), weights))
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
    return scores.drop_sel(metric="acc") if climatology is None else scores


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
    return forecast.transpose(*FORECAST_AXES, missing_dims="ignore")


def _statistics(
    forecast: xr.DataArray, truth: xr.DataArray, normal: xr.DataArray | None, weights: np.ndarray
) -> np.ndarray:
    """(3, level, region): mean squared error, mean error and anomaly correlation of one frame."""

    def flat(field: xr.DataArray) -> np.ndarray:
        return field.values.reshape(-1, len(weights)).astype(float)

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
