"""Pick out the forecasts among a source's fields."""

from functools import partial

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError
from graphcast.weather.axes import AXES
from graphcast.weather.canonical import LeftOut
from graphcast.weather.lazy import Selection, gaps, is_filled, lazy_variable, mark_gaps
from graphcast.weather.times import HOUR, LEAD

IS_WEATHER = "it is weather, with no leads"
_START = 0 * HOUR


def forecasts_among(
    fields: list[xr.DataArray], start: np.datetime64 | None, left_out: LeftOut
) -> list[xr.DataArray]:
    """Return the fields that have leads. If none has, `start` turns valid times into leads."""
    timed = [field for field in fields if "time" in field.dims]
    forecasts = [field for field in timed if LEAD in field.dims]
    if forecasts:
        files = {field.encoding["source"] for field in forecasts}
        for field in (field for field in timed if LEAD not in field.dims):
            source = field.encoding["source"]
            left_out[str(field.name) if source in files else source] = IS_WEATHER
    elif start is not None:
        forecasts = [_from(start, field) for field in timed]
    ahead = [f.sel({LEAD: slice(_START, None)}) for f in forecasts if f[LEAD].values[-1] >= _START]
    if any(field[LEAD].values[0] < _START for field in forecasts):
        left_out["the first frames"] = "they are from before the initial time"
    if fields and not ahead:
        raise InputError(
            f"Expected a forecast, but {fields[0].encoding['source']} has no leads. If its times "
            "are a forecast's valid times, give the initial time before them as init= or --init."
        )
    return ahead


def without_analyses(forecast: xr.Dataset) -> xr.Dataset:
    """Drop the initial times that have only lead 0.

    GRIB stores an analysis as a forecast of no length, which would otherwise count as an initial
    time.
    """
    ahead = forecast[LEAD].values > _START
    if ahead.all() or not ahead.any():
        return forecast
    filled = np.any([is_filled(f, "time") for f in forecast.isel({LEAD: ahead}).values()], axis=0)
    return forecast if filled.all() else forecast.isel(time=filled)


def _from(start: np.datetime64, field: xr.DataArray) -> xr.DataArray:
    def by_lead(values: xr.DataArray) -> xr.DataArray:
        return values.rename(time=LEAD).assign_coords({LEAD: field.time.values - start})

    stored = by_lead(field)
    sizes = {a: stored.sizes.get(a, 1) for a in AXES if a in stored.dims or a == "time"}
    values = lazy_variable(sizes, partial(_with_time_axis, stored.variable), field.dtype)
    forecast = stored.coords.to_dataset().assign_coords(time=[start]).assign({field.name: values})
    result = forecast[field.name].assign_attrs(field.attrs)
    result.encoding = {"source": field.encoding["source"]}
    mark_gaps(result, by_lead(gaps(field)))
    return result


def _with_time_axis(stored: xr.Variable, at: Selection) -> np.ndarray:
    block = stored.isel({axis: at[axis] for axis in stored.dims}).compute()
    return block.set_dims(["time", *block.dims]).transpose(*at).isel(time=at["time"]).values
