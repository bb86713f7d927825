"""Sea-surface temperature, which is missing over land."""

import numpy as np
import pytest
import xarray as xr

import graphcast
from graphcast import InputError, probe
from graphcast.graph import area_mean
from graphcast.weather.variables import SST, WINDS_AT_100_M
from tests.commands import run
from tests.conftest import PARITY, Case

pytestmark = pytest.mark.filterwarnings("ignore:.*physical range")
FULL = Case(PARITY / "weathernext2" / "wn2_full_task")


def test_era5s_own_names_and_other_units_give_the_same_forecast():
    model, weather = FULL.model(), FULL.weather()
    theirs = weather.rename({SST: "sst"} | dict(zip(WINDS_AT_100_M, ("u100", "v100"), strict=True)))
    theirs["sst"] = (theirs.sst.astype(float) - 273.15).assign_attrs(units="degC")
    xr.testing.assert_equal(model.forecast(theirs, steps=1), model.forecast(weather, steps=1))


@pytest.mark.parametrize("placeholder", [0, 273.15, 9999])
def test_a_placeholder_on_land_gives_the_forecast_that_nan_does(noisy, placeholder):
    model, weather = noisy.model(), noisy.weather()
    init, theirs = weather.time.values[3], weather.assign({SST: weather[SST].fillna(placeholder)})
    theirs[SST][:, 0, 0] = np.nan
    weather[SST][:, 0, 0] = np.nan  # a stray gap does not hide the placeholder
    xr.testing.assert_equal(
        forecast := model.forecast(theirs, init, 1), model.forecast(weather, init, 1)
    )
    for judge in graphcast.score, model.loss:
        xr.testing.assert_equal(judge(forecast, theirs), judge(forecast, weather))


@pytest.mark.parametrize("method", ["bilinear", "conservative"])
@pytest.mark.parametrize("on_land", [np.nan, 273.16])
def test_regridding_keeps_the_seas_values_and_its_coast(noisy, method, on_land):
    weather = noisy.weather()[[SST, "land_sea_mask"]].isel(time=[0])
    land = (weather.land_sea_mask > 0.5).astype("f4")
    sea = xr.full_like(weather[SST], 300).where(land == 0, on_land)
    found = graphcast.regrid(weather.assign({SST: sea, "land_sea_mask": land}), 9, method)
    expected = xr.where(found.land_sea_mask < 0.500001, 300, np.nan)
    np.testing.assert_allclose(found[SST][0], expected, rtol=1e-6)


def test_the_sea_is_matched_and_probed_on_its_own_nodes(noisy):
    model, weather = noisy.model(), noisy.weather()
    states = model.activations(weather, layers=1)
    features = probe.Dictionary.fit(states, 8, 2, updates=3)
    matches = probe.match_features(
        features, states, weather, [SST], held_out=states.time[-1].values
    )
    sea = probe.on_nodes(weather[SST], states)[-1]
    codes = features.encode(states)[-1]
    expected = xr.corr(codes, sea, "node").fillna(0)
    assert abs(expected).max() > 0.05
    np.testing.assert_allclose(matches.correlations[:, 0], expected, atol=1e-5)

    # A state that holds the field, and nonsense on land, is read perfectly.
    planted = probe.on_nodes(weather[SST], states).fillna(-999).values
    states.mesh_nodes.values[:, 0, :, 0] = 100 * planted
    assert probe.linear_probe(states, weather[SST], raw=True).r2.item() > 0.999
    found = probe.linear_probe(model.trace(weather), weather[SST][1])
    assert np.isfinite(found.r2).all()
    np.testing.assert_array_equal(found.reading[0].isnull(), found.target.isnull())


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda sea: sea.where(sea.latitude > 0), r"missing values \(NaN\) at sea"),
        (lambda sea: sea.copy(data=np.roll(sea.values, 5, -1)), r"missing values \(NaN\) at sea"),
        (lambda sea: sea.copy(data=sea.values - 273.15), "sea_surface_temperature reaches.*°C"),
    ],
)
def test_a_spoiled_sea_starts_no_forecast(noisy, spoil, message):
    weather = noisy.weather()
    with pytest.raises(InputError, match=message):
        noisy.model().forecast(weather.assign({SST: spoil(weather[SST])}), steps=1)


def test_a_source_without_a_field_is_refused_with_one_that_has_it(noisy):
    with pytest.raises(InputError, match=f"(?s)lacks {SST}.*wb2-era5"):
        noisy.model().fit(noisy.weather().drop_vars(SST))
    with pytest.raises(InputError, match=r"(?s)lacks 100m_u.*arco-era5, ifs and gfs"):
        FULL.model().fit(FULL.weather().drop_vars(WINDS_AT_100_M))


def test_the_sea_is_scored_where_it_is_and_has_no_sensitivity_on_land(noisy):
    model, weather = noisy.model(), noisy.weather()
    forecast = model.forecast(weather, steps=1)
    error = forecast[SST].squeeze(drop=True).astype(float) - weather[SST][2]
    scores = graphcast.score(forecast, weather)[SST].sel(metric="rmse", region="global")
    assert scores.item() == pytest.approx(area_mean(error**2).item() ** 0.5)
    assert (graphcast.Evaluation(forecast, weather).scores().coverage == 1).all()  # of the others

    land = error.isnull().stack(point=["latitude", "longitude"]).idxmax().item()
    with pytest.raises(InputError, match="Choose a place at sea"):
        model.sensitivity(weather, variable="sst", place=land)


def test_grib_keeps_the_seas_gaps_and_the_winds_at_100_m(tmp_path):
    names, out = [SST, *WINDS_AT_100_M, "10m_u_component_of_wind"], tmp_path / "f.grib2"
    given = "--model", FULL.folder, "--data", FULL.folder / "input.nc", "--steps", 1
    assert "cyclone fields, so they are left out" in run("forecast", *given, "--out", out)
    found, expected = graphcast.open_forecast(out), FULL.model().forecast(FULL.weather(), steps=1)
    for name in names:
        np.testing.assert_allclose(found[name], expected[name], atol=1e-4)
