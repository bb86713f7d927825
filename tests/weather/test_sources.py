"""However the weather is saved, it gives the clean file's forecast or a message."""

import numpy as np
import pytest
import xarray as xr

import graphcast
from graphcast import InputError
from tests.conftest import require


def with_units(weather, name, units, values):
    return weather.assign({name: values.assign_attrs(units=units)})


def finer(weather):
    """Twice as fine, with nonsense between the original points."""
    longitude = np.sort(np.concatenate([weather.longitude, weather.longitude + 7.5]))
    return weather.reindex(latitude=np.linspace(-90, 90, 25), longitude=longitude, fill_value=1e9)


SAME = {
    "short axes": lambda w: w.rename(
        latitude="lat", longitude="lon", time="valid_time", level="pressure_level"
    ),
    "transposed": lambda w: w.transpose("longitude", "level", "time", "latitude"),
    "reversed": lambda w: w.isel(
        dict.fromkeys(("latitude", "level", "time"), slice(None, None, -1))
    ),
    "signed longitudes": lambda w: w.assign_coords(
        longitude=(w.longitude + 180) % 360 - 180
    ).sortby("longitude"),
    "levels in Pa": lambda w: w.assign_coords(level=w.level.values * 100),
    "short names": lambda w: w.rename(
        {"2m_temperature": "t2m", "geopotential": "z", "land_sea_mask": "lsm"}
    ),
    "celsius": lambda w: with_units(w, "temperature", "degC", w.temperature.astype(float) - 273.15),
    "hectopascals": lambda w: with_units(
        w, "mean_sea_level_pressure", "hPa", w.mean_sea_level_pressure.astype(float) / 100
    ),
    "height": lambda w: with_units(
        w, "geopotential", "gpm", w.geopotential.astype(float) / 9.80665
    ).rename(geopotential="gh"),
    "spelled units": lambda w: with_units(w, "geopotential", "m^2/s^2", w.geopotential),
    "one member": lambda w: w.expand_dims(number=[0]),
    "finer grid": finer,
}
REFUSED = {
    "lacks temperature, land_sea_mask": lambda w: w.drop_vars(["temperature", "land_sea_mask"]),
    "lacks the levels 50 hPa": lambda w: w.isel(level=slice(1, None)),
    "global grid": lambda w: w.sel(latitude=slice(0, 90)),
    "expected a 15° grid": lambda w: w.isel(
        latitude=slice(None, None, 2), longitude=slice(None, None, 2)
    ),
    "two frames 6 hours apart": lambda w: w.isel(time=[0, 2, 4]),
    "2 ensemble members": lambda w: w.expand_dims(number=[0, 1]),
    "temperature has missing values": lambda w: w.assign(
        temperature=w.temperature.where(w.latitude < 90)
    ),
    "mean_sea_level_pressure averages": lambda w: w.assign(
        mean_sea_level_pressure=w.mean_sea_level_pressure / 100
    ),
    "geopotential_at_surface varies by": lambda w: w.assign(
        geopotential_at_surface=w.geopotential_at_surface / 9.81
    ),
    "units of 'furlongs'": lambda w: with_units(w, "geopotential", "furlongs", w.geopotential),
    "lacks total_precipitation_6hr": lambda w: w.rename(total_precipitation_6hr="tp"),
}


def assert_same_forecast(case, sources):
    ours, clean = (
        case.model().forecast(w, steps=1) for w in (graphcast.open_weather(sources), case.weather())
    )
    xr.testing.assert_allclose(ours, clean)


@pytest.mark.parametrize("form", SAME)
def test_other_forms_give_the_same_forecast(tiny, tmp_path, form):
    SAME[form](tiny.weather()).to_netcdf(tmp_path / "weather.nc")
    assert_same_forecast(tiny, tmp_path / "weather.nc")


@pytest.mark.parametrize("message", REFUSED)
def test_what_cannot_be_used_is_named(tiny, message):
    with pytest.raises(InputError, match=message):
        tiny.model().forecast(REFUSED[message](tiny.weather()), steps=1)


@pytest.mark.parametrize("named_by", ["folder", "glob", "list"])
def test_files_split_by_time_level_and_kind_are_merged(tiny, tmp_path, named_by):
    weather = tiny.weather()
    statics = weather[["geopotential_at_surface", "land_sea_mask"]]
    aloft = weather[[name for name in weather if "level" in weather[name].dims]].rename(
        geopotential="z"
    )
    surface = weather.drop_dims("level").drop_vars(list(statics))
    old = np.array(["2018-01-01"], "datetime64[ns]")
    pieces = [
        finer(statics).rename(geopotential_at_surface="z").expand_dims(time=old),
        aloft.isel(level=0),
        aloft.isel(level=slice(1, None), time=[0, 1]),
        aloft.isel(level=slice(1, None), time=[1, 2]),
        surface.isel(time=1),
        surface.isel(time=0),
    ]
    paths = [tmp_path / f"{number}.nc" for number in range(len(pieces))]
    for piece, path in zip(pieces, paths, strict=True):
        piece.to_netcdf(path)
    assert_same_forecast(
        tiny, {"folder": tmp_path, "glob": str(tmp_path / "*.nc"), "list": paths}[named_by]
    )
    assert sorted(tmp_path.iterdir()) == paths


def test_zarr_opens_lazily(tiny, tmp_path):
    require("zarr", "dask")
    tiny.weather().to_zarr(tmp_path / "weather.zarr", zarr_format=2)
    assert not graphcast.open_weather(tmp_path / "weather.zarr").temperature.variable._in_memory
    assert_same_forecast(tiny, tmp_path / "weather.zarr")


def test_sources_that_disagree_are_refused(tiny):
    with pytest.raises(InputError, match="different values of temperature"):
        graphcast.open_weather([tiny.weather(), tiny.weather()[["temperature"]] + 1])


def test_missing_and_broken_files_are_named(tmp_path):
    with pytest.raises(InputError, match=r"no file or folder .*absent\.nc"):
        graphcast.open_weather(tmp_path / "absent.nc")
    with pytest.raises(InputError, match="holds no NetCDF"):
        graphcast.open_weather(tmp_path)
    (tmp_path / "page.nc").write_text("<html>Not found</html>")
    with pytest.raises(InputError, match=r"Cannot read .*page\.nc"):
        graphcast.open_weather(tmp_path)


def test_missing_time_says_which_there_are(tiny):
    with pytest.raises(
        InputError, match=r"lacks 2020-02-28 12:00\. .* 2020-02-29 00:00 to 2020-03-01"
    ):
        tiny.model().forecast(tiny.weather(), "2020-02-28T18")


def test_real_era5_is_merged_with_finer_statics(shared_data):
    weather = graphcast.open_weather([shared_data / "era5_winter", shared_data / "era5_static"])
    assert dict(weather.sizes) == {"time": 360, "level": 1, "latitude": 73, "longitude": 144}
    assert weather.geopotential_at_surface.sel(latitude=32.5, longitude=87.5) > 9.8 * 4000  # Tibet
    assert weather.land_sea_mask.sel(latitude=0, longitude=200) < 0.01  # the Pacific
    raw = xr.open_zarr(shared_data / "era5_winter/msl.zarr").msl
    place = {"latitude": 60, "longitude": 330}
    np.testing.assert_array_equal(weather.mean_sea_level_pressure.sel(place), raw.sel(place))
