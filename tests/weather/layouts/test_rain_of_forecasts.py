"""A forecast's rain is brought to sums of six hours, or left out with the reason."""

import numpy as np
import pytest
import xarray as xr

import graphcast
from graphcast import Evaluation, InputError
from graphcast.weather.times import HOUR, LEAD, STEP
from tests import grib
from tests.weather.conftest import RAIN, T2, assert_same_fields


def split(rain, parts):
    """Into shorter periods, by shares that differ from point to point."""
    shares = np.random.default_rng(0).dirichlet(np.ones(parts), rain.shape)
    each = [
        (rain * shares[..., k]).assign_coords({LEAD: rain[LEAD] - k * STEP // parts})
        for k in range(parts)
    ]
    return xr.concat(each, LEAD).sortby(LEAD)


def with_bounds(rain, begin):
    fields = rain.to_dataset(name="tp").assign(ends=((LEAD, "nv"), np.c_[begin, rain[LEAD]]))
    return fields.assign_coords({LEAD: rain[LEAD].assign_attrs(bounds="ends")})


UNDERSTOOD = {
    "tp06": lambda r: r.rename("tp06"),
    "three hours by name": lambda r: split(r, 2).rename("total_precipitation_3hr"),
    "hourly": lambda r: split(r, 6).rename("tp"),
    "units": lambda r: (1000 * r).rename("tp").assign_attrs(units="mm/6h"),
    "words": lambda r: r.rename("tp").assign_attrs(long_name="Rain over the last 6 hours"),
    "bounds": lambda r: with_bounds(r, r[LEAD] - STEP),
    "dated at the middle": lambda r: with_bounds(r, r[LEAD] - STEP).pipe(
        lambda f: f.assign_coords({LEAD: f[LEAD].copy(data=f[LEAD].values - 3 * HOUR)})
    ),
    "cdo timselsum": lambda r: with_bounds(r, r[LEAD] - 5 * HOUR).assign_attrs(
        history="cdo timselsum,6 hourly.nc sums.nc"
    ),
    "cdo runsum": lambda r: (
        split(r, 6)
        .rolling({LEAD: 3})
        .sum()[:, 2:]
        .pipe(lambda sums: with_bounds(sums, sums[LEAD] - 2 * HOUR))
        .assign_attrs(history="cdo runsum,3 hourly.nc sums.nc")
    ),
    "bounds from the start": lambda r: with_bounds(r.cumsum(LEAD), 0 * r[LEAD]),
    "a running total": lambda r: r.cumsum(LEAD).rename("tp"),
    "an hourly running total": lambda r: split(r, 6).cumsum(LEAD).rename("tp"),
    "with lead 0": lambda r: (
        r.cumsum(LEAD).reindex({LEAD: STEP * np.arange(5)}, fill_value=0).rename("tp")
    ),
    "in a region": lambda r: r.cumsum(LEAD).rename("tp")[..., 1:6, :6],
}


@pytest.mark.parametrize("form", UNDERSTOOD)
def test_rain_over_a_known_period_becomes_sums_of_six_hours(forecast, form):
    opened = graphcast.open_forecast(UNDERSTOOD[form](forecast[RAIN])).sel({LEAD: forecast[LEAD]})
    assert_same_fields(
        opened, forecast[[RAIN]].sel(latitude=opened.latitude, longitude=opened.longitude)
    )


def test_noaas_buckets_of_three_and_six_hours(forecast, tmp_path):
    start, rain = forecast.time.values[0], forecast[RAIN][0]
    for j, whole in enumerate(rain):
        grib.append_rain(tmp_path / f"{6 * j + 3}.grib", whole / 3, start, 6 * j, 6 * j + 3)
        grib.append_rain(tmp_path / f"{6 * j + 6}.grib", whole, start, 6 * j, 6 * j + 6)
        if j:  # GFS gives the running total too
            grib.append_rain(
                tmp_path / f"{6 * j + 6}.grib", rain[: j + 1].sum(LEAD), start, 0, 6 * j + 6
            )
    opened = graphcast.open_forecast(tmp_path).sel({LEAD: forecast[LEAD]})
    assert_same_fields(opened, forecast[[RAIN]].isel(time=[0]), 1e-4)


LEFT_OUT = {
    "states no longer period": lambda r: r.rename("tp"),
    "not there for six hours in a row": lambda r: (
        r[:, :1].squeeze(LEAD, drop=True) * (1 + r[LEAD] / (100 * HOUR))
    ).rename("tp"),
    "summed since the start": lambda r: (
        split(r, 6)
        .groupby(xr.DataArray(np.arange(24) // 12, dims=LEAD, name="bucket"))
        .cumsum()
        .rename("tp")
    ),
}


@pytest.mark.parametrize("reason", LEFT_OUT)
def test_other_rain_is_left_out_with_the_reason(forecast, truth, reason):
    rain = LEFT_OUT[reason](forecast[RAIN])
    hourly_truth = truth.assign(tp=truth[RAIN] / 6)
    scores = graphcast.score([forecast[T2], rain], hourly_truth)
    assert list(scores) == [T2]
    assert reason in scores.attrs["notes"]
    with pytest.raises(InputError, match=reason):
        Evaluation([forecast[T2], rain], hourly_truth, variables=["tp"])


def test_rain_at_lead_zero_is_not_the_forecasts(forecast, truth):
    with_zero = forecast[[RAIN]].reindex({LEAD: STEP * np.arange(5)}, fill_value=0)
    scores = graphcast.score(with_zero, truth)
    assert scores[RAIN].isel({LEAD: 0}).isnull().all()
    assert "missing" not in scores.attrs["notes"]
