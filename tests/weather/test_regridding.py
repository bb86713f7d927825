"""Regridding, against smooth fields that are known everywhere and against the real cdo."""

import numpy as np
import pytest
import xarray as xr

import graphcast
from graphcast import InputError
from graphcast.graph import Grid, area_mean
from tests.commands import cdo, run
from tests.conftest import require

require("netCDF4", "cfgrib", "click")

import eccodes

MSL, TIME = "mean_sea_level_pressure", np.array(["2020-01-01"], "datetime64[ns]")
GAUSSIAN = np.degrees(np.arcsin(np.polynomial.legendre.leggauss(64)[0]))
OCTAHEDRAL = np.r_[20:148:4, 144:16:-4]
GRIDS = {
    "2.5°": (np.linspace(90, -90, 73), np.arange(0, 360, 2.5)),
    "cell-centred": (np.arange(-89, 90, 2.0), np.arange(-179, 180, 2.0)),
    "Gaussian": (GAUSSIAN, np.arange(128) * 360 / 128),
}


def pressure(latitude, longitude):
    north, east = np.radians(latitude), np.radians(longitude)
    return (
        1e5 + 2000 * np.cos(north) * np.sin(east + 1) + 900 * np.cos(north) ** 3 * np.cos(3 * east)
    )


def on_rows(name):
    axes = {
        axis: xr.DataArray(values, dims=axis, attrs={"units": f"degrees_{way}"})
        for axis, way, values in zip(("lat", "lon"), ("north", "east"), GRIDS[name], strict=True)
    }
    field = pressure(*axes.values()).drop_attrs().assign_coords(axes).expand_dims(time=TIME)
    return field.assign_attrs(units="Pa").to_dataset(name="msl")


def reduced_points(counts=OCTAHEDRAL):
    return GAUSSIAN[::-1].repeat(counts), np.concatenate([np.arange(n) * 360 / n for n in counts])


def as_anemoi_writes_it(latitude, longitude):
    points = {"latitude": latitude.astype("f4"), "longitude": longitude.astype("f4")}
    fields = {"msl": (("time", "values"), pressure(latitude, longitude)[None])}
    return xr.Dataset(
        fields | {name: ("values", own) for name, own in points.items()}, {"time": TIME}
    )


def write_reduced_grib(path, counts=None):
    handle = eccodes.codes_grib_new_from_samples("reduced_gg_pl_32_grib2")
    if counts is not None:
        eccodes.codes_set_array(handle, "pl", counts)
        eccodes.codes_set(handle, "numberOfDataPoints", int(counts.sum()))
        eccodes.codes_set(handle, "longitudeOfLastGridPointInDegrees", 360 - 360 / counts.max())
    for key, value in {"shortName": "msl", "bitsPerValue": 24, "dataDate": 20200101}.items():
        eccodes.codes_set(handle, key, value)
    eccodes.codes_set_values(
        handle, pressure(*reduced_points(eccodes.codes_get_array(handle, "pl")))
    )
    with path.open("wb") as file:
        eccodes.codes_write(handle, file)
    return path


@pytest.fixture(params=[*GRIDS, "reduced", "octahedral", "flat", "shuffled", "cdo's reduced"])
def source(request, tmp_path):
    path, name = tmp_path / "in.nc", request.param
    if name in GRIDS:
        on_rows(name).to_netcdf(path)
    elif name in ("flat", "shuffled"):
        points = np.array(reduced_points())
        points = np.random.default_rng(0).permutation(points, 1) if name == "shuffled" else points
        as_anemoi_writes_it(*points).to_netcdf(path)
    else:
        grib = write_reduced_grib(
            tmp_path / "in.grib", OCTAHEDRAL if name == "octahedral" else None
        )
        return grib if name != "cdo's reduced" else (cdo("-f", "nc", "copy", grib, path), path)[1]
    return path


def test_any_global_grid_gives_the_field_everywhere(source):
    found = graphcast.regrid(source, 1.0)
    assert Grid.of(found) == Grid.regular(1.0)
    assert abs(found[MSL] - pressure(found.latitude, found.longitude)).max() < 5  # of 2,900 Pa
    assert found.credit.startswith("Interpolated bilinearly from a grid of")


def test_conservative_regridding_keeps_the_mean(source):
    found = graphcast.regrid(source, 10, "conservative")
    assert area_mean(found[MSL].astype(float)).item() == pytest.approx(1e5, abs=0.05)
    assert "area: mean" in found[MSL].cell_methods


def through_cdo(path, operator, *before):
    cdo(
        "-f",
        "nc",
        "-b",
        "F64",
        f"{operator},r72x37",
        *before,
        path,
        out := path.with_name("cdo.nc"),
    )
    return graphcast.open_weather(out)[MSL].values[0]


@pytest.mark.parametrize("name", GRIDS)
def test_both_methods_are_cdos(name, tmp_path):
    given = on_rows(name)
    given["msl"] += np.random.default_rng(0).normal(0, 300, given.msl.shape)
    given.to_netcdf(path := tmp_path / "in.nc")
    bilinear, conservative = (
        graphcast.regrid(path, 5, method)[MSL].values[0] for method in ("bilinear", "conservative")
    )
    # Beyond the last row, cdo takes the nearest points.
    np.testing.assert_allclose(bilinear[1:-1], through_cdo(path, "remapbil")[1:-1], atol=0.02)
    if name != "Gaussian":  # whose cells cdo bounds by their weights, and WeatherBench 2 halfway
        np.testing.assert_allclose(conservative, through_cdo(path, "remapcon"), atol=0.02)


def test_a_reduced_grid_is_interpolated_as_by_cdo(tmp_path):
    path = write_reduced_grib(tmp_path / "in.grib", OCTAHEDRAL)
    theirs = through_cdo(path, "remapbil", "-setgridtype,regular")  # which interpolates twice
    np.testing.assert_allclose(graphcast.regrid(path, 5)[MSL][0, 1:-1], theirs[1:-1], atol=3)


def test_a_reduced_grid_is_averaged_as_cdo_averages_the_same_cells(tmp_path):
    # cdo has no cells for a reduced grid. These nest, so a regular grid can hold them exactly.
    north, counts = np.arange(-87.5, 90, 5), np.repeat([20, 60, 180, 60, 20], [3, 6, 18, 6, 3])
    east = [np.arange(n) * 360 / n for n in counts]
    regular = [
        np.roll(pressure(y, x).repeat(180 // len(x)), -(90 // len(x)))
        for y, x in zip(north, east, strict=True)
    ]
    given = on_rows("2.5°").reindex(lat=north, lon=np.arange(0.0, 360, 2))
    given.copy(data={"msl": np.array([regular])}).to_netcdf(path := tmp_path / "in.nc")
    reduced = as_anemoi_writes_it(north.repeat(counts), np.concatenate(east))
    ours = graphcast.regrid(reduced, 5, "conservative")[MSL][0]
    np.testing.assert_allclose(ours, through_cdo(path, "remapcon"), atol=0.02)


def test_a_pole_beyond_the_last_row_gets_one_value_which_is_that_rows_mean():
    given = graphcast.open_weather(on_rows("cell-centred"))[MSL]
    poles = graphcast.regrid(given, 2)[MSL].isel(latitude=[0, -1])
    ring = given.isel(latitude=[0, -1]).mean("longitude").values[..., None]
    np.testing.assert_allclose(poles, np.broadcast_to(ring, poles.shape), rtol=1e-6)


def test_a_wind_across_the_pole_stays_one_vector():
    given = on_rows("cell-centred")
    east = (np.radians(given.lon) + 0 * given.msl).drop_attrs(deep=False)
    found = graphcast.regrid(xr.Dataset({"u10": -10 * np.sin(east), "v10": -10 * np.cos(east)}), 2)
    speed = graphcast.derive(found, "10m_wind_speed").sel(latitude=90)
    np.testing.assert_allclose(speed, 10, atol=0.01)


def test_a_grid_that_is_there_already_is_only_thinned():
    given = graphcast.open_weather(on_rows("2.5°")).load()
    given[MSL][0, 11, 11] = np.nan
    found = graphcast.regrid(given, 5)
    np.testing.assert_array_equal(found[MSL], given[MSL][:, ::2, ::2].astype("f4"))
    assert "credit" not in found.attrs


def test_a_forecast_on_a_flat_axis_is_scored_over_the_truths_cells():
    truth = graphcast.regrid(on_rows("2.5°"), 10, "conservative")
    forecast = as_anemoi_writes_it(*reduced_points()).set_coords(["latitude", "longitude"])
    forecast = forecast.assign(msl=forecast.msl + 100).expand_dims(
        lead_time=[np.timedelta64(0, "h")]
    )
    with pytest.raises(InputError, match="--regrid conservative"):
        graphcast.score(forecast, truth)
    scores = graphcast.score(forecast, truth, regrid="conservative")[MSL].sel(region="global")
    np.testing.assert_allclose(scores.sel(metric=["rmse", "bias"]), 100, atol=0.1)


def test_what_cannot_be_regridded_is_refused():
    scattered = np.random.default_rng(0).uniform([[-90], [0]], [[90], [360]], (2, 500))
    for given, why in (
        ((on_rows("2.5°").sel(lat=slice(60, 30)), 1), "only a global grid"),
        ((as_anemoi_writes_it(*scattered), 1), "cdo remapnn"),
        ((on_rows("2.5°"), 0.7), "divides 180"),
        ((on_rows("2.5°"), 1, "cubic"), "bilinear"),
    ):
        with pytest.raises(InputError, match=why):
            graphcast.regrid(*given)


def test_the_command_regrids_only_when_told_to_and_says_so(tmp_path):
    weather = graphcast.open_weather("demo").isel(time=[0, 1])
    graphcast.regrid(weather, 2).drop_attrs(deep=False).to_netcdf(data := tmp_path / "in.nc")
    options = "forecast", "--model", "demo", "--steps", 1, "--data"
    assert "--regrid" in run(*options, data, "--place", "Paris", fails=True)
    said = run(*options, data, "--regrid", "--out", out := tmp_path / "f.nc")
    assert "Interpolated bilinearly from a grid of 91 × 180 points." in said
    found, model = graphcast.open_forecast(out), graphcast.load("demo")
    xr.testing.assert_allclose(found, model.forecast(graphcast.regrid(data, 3.75), steps=1))
    assert "Interpolated" in graphcast.at(out, "Paris").attrs["notes"]
    assert "Interpolated" not in run(*options, "demo", "--regrid", "--place", "Paris")
