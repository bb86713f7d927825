import numpy as np
import pytest
import xarray as xr

import graphcast
from graphcast import Evaluation, InputError, derive
from tests.verify.conftest import foreseen, made_up

RADIUS = 6_371_000


@pytest.fixture
def flow():
    """A solid turn at 20 m/s, with a wave in its northward wind."""
    blank = 0 * made_up(3, 2.5, (200, 300, 500, 850, 1000)).temperature
    north, east = np.radians(blank.latitude), np.radians(blank.longitude)
    return xr.Dataset(
        {
            "u_component_of_wind": blank + 20 * np.cos(north),
            "v_component_of_wind": blank + 15 * np.cos(north) ** 2 * np.sin(east),
            "specific_humidity": blank + 1e-5 * blank.level,
            "geopotential": blank + 70_000 * np.log(1013 / blank.level),
        }
    )


def test_vorticity_is_the_analytic_one_on_a_globe_and_across_greenwich(flow):
    north, east = np.radians(flow.latitude), np.radians(flow.longitude)
    expected = (40 * np.sin(north) + 15 * np.cos(north) * np.cos(east)) / RADIUS
    np.testing.assert_allclose(derive(flow, "vorticity")[0, 0], expected, atol=2e-8)
    part = {"longitude": np.r_[:10, 134:144], "latitude": slice(50, 65)}
    np.testing.assert_allclose(
        derive(flow.isel(part), "vorticity")[0, 0], expected[part], atol=2e-7
    )


def test_vorticity_resembles_era5s_own(shared_data):
    winds = graphcast.open_weather(shared_data / "user_files/era5_uv850_2025120100_2.5x2.5.nc")
    theirs = graphcast.open_weather(shared_data / "era5_winter/vo850.zarr").vorticity[0, 0, 5:-5]
    ours = derive(winds, "vorticity")[0, 0, 5:-5]
    assert xr.corr(ours, theirs) > 0.4  # theirs has scales that this grid lacks


def test_column_fields(flow):
    at = {"latitude": 0, "longitude": 90, "time": flow.time[0]}
    water = 1e-7 * (100_000**2 - 30_000**2) / 2 / 9.80665
    assert derive(flow, "vapour_transport").sel(at).item() == pytest.approx(25 * water)
    assert derive(flow, "thickness").sel(at).item() == pytest.approx(70_000 * np.log(2))
    assert derive(flow, "wind_speed").sel(at).values == pytest.approx(25)


def test_a_field_of_the_datas_own_is_not_derived_again(flow):
    own = flow.assign(wind_speed=0 * flow.geopotential + 7)
    assert (derive(own, "wind_speed") == 7).all()
    assert (derive(own[["wind_speed"]], "wind_speed") == 7).all()
    # The truth's own does not stand against a forecast's derived one.
    scores = Evaluation(foreseen(flow, [0], 1), own, variables=["wind_speed"]).scores()
    assert (scores.wind_speed.sel(estimate="value", contender="forecast", metric="rmse") == 0).all()


def test_what_is_lacking_is_named(flow):
    with pytest.raises(InputError, match="lacks specific_humidity"):
        derive(flow.drop_vars("specific_humidity"), "vapour_transport")
    with pytest.raises(InputError, match="three levels"):
        derive(flow.sel(level=[200, 300]), "vapour_transport")


def test_a_derived_field_is_scored_on_the_shared_levels(flow):
    forecast = foreseen(flow.drop_sel(level=1000), [0], 2)
    forecast["specific_humidity"] = 1.5 * forecast.specific_humidity
    evaluation = Evaluation(forecast, flow, flow.mean("time"), variables=["vapour_transport"])
    assert "Vapour transport is of 850–300 hPa." in evaluation.notes
    with pytest.raises(InputError, match="The forecast has no level 1000"):
        Evaluation(forecast, flow, levels=[1000])
    scores = evaluation.scores("region", (0, 0, 90, 90)).vapour_transport[0, 0]
    water = 1e-7 * (85_000**2 - 30_000**2) / 2 / 9.80665
    np.testing.assert_allclose(scores.sel(metric="bias"), 0.5 * 25 * water, rtol=1e-6)
    assert scores.sel(metric="acc").isnull().all()  # the mean wind's transport is not the mean one
