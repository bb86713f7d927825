"""Real files, against what netCDF4 and ecCodes themselves read in them."""

import numpy as np
import pytest

import graphcast
from tests.conftest import require

G = 9.80665
# For each file: its time, its shape, and what some of its variables should be called.
NETCDF = {
    "era5_msl_2025120100_2.5x2.5.nc": ("2025-12-01", (73, 144), {"msl": "mean_sea_level_pressure"}),
    "era5_uv850_2025120100_2.5x2.5.nc": (
        "2025-12-01",
        (73, 144),
        {"u": "u_component_of_wind", "v": "v_component_of_wind"},
    ),
    "era5_1995-07-14T12.nc": (
        "1995-07-14T12",
        (105, 237),
        {"t2m": "2m_temperature", "u10": "10m_u_component_of_wind", "sp": "surface_pressure"},
    ),
    "era5_tl31_19590102T00.nc": (
        "1959-01-02",
        (32, 64),
        {name: name for name in ("geopotential", "specific_humidity", "sea_ice_cover")},
    ),
}
# For each file: its first time, and for each kind of message its name, units and factor.
GRIB = {
    "aifs-single-t500.grib2": ("2026-03-10T12", {("t", "isobaricInhPa"): ("temperature", "K", 1)}),
    "era5-levels-members.grib": (
        "2017-01-01",
        {
            ("t", "isobaricInhPa"): ("temperature", "K", 1),
            ("z", "isobaricInhPa"): ("geopotential", "m2 s-2", 1),
        },
    ),
    "gfs.t12z.pgrbf120.2p5deg.grib2": (
        "2011-01-15T12",
        {
            ("gh", "isobaricInhPa"): ("geopotential", "m2 s-2", G),
            ("t", "isobaricInhPa"): ("temperature", "K", 1),
            ("u", "isobaricInhPa"): ("u_component_of_wind", "m s-1", 1),
            ("v", "isobaricInhPa"): ("v_component_of_wind", "m s-1", 1),
            ("w", "isobaricInhPa"): ("vertical_velocity", "Pa s-1", 1),
            ("10v", "heightAboveGround"): ("10m_v_component_of_wind", "m s-1", 1),
            ("2t", "heightAboveGround"): ("2m_temperature", "K", 1),
            ("prmsl", "meanSea"): ("mean_sea_level_pressure", "Pa", 1),
            ("orog", "surface"): ("geopotential_at_surface", "m2 s-2", G),
            ("tp", "surface"): ("total_precipitation_6hr", "m", 1e-3),  # hours 114 to 120
        },
    ),
}


def opened(shared_data, name):
    folder = shared_data / "user_files"
    weather = graphcast.open_weather(folder / name)
    assert {path.name for path in folder.iterdir()} == {*NETCDF, *GRIB}  # no index file either
    assert all(index.is_monotonic_increasing for index in weather.indexes.values())
    assert 0 <= weather.longitude[0] < weather.longitude[-1] < 360
    return weather


@pytest.mark.parametrize("name", NETCDF)
def test_netcdf(shared_data, name):
    import netCDF4

    weather, (time, shape, variables) = opened(shared_data, name), NETCDF[name]
    np.testing.assert_array_equal(weather.time, [np.datetime64(time)])
    with netCDF4.Dataset(shared_data / "user_files" / name) as file:
        for theirs, ours in variables.items():
            assert weather[ours].shape[-2:] == shape
            assert weather[ours].units.replace("*", "") == file[theirs].units.replace("*", "")
            axes = file[theirs].dimensions
            at = {a: file[a][:].data % 360 if a == "longitude" else file[a][:].data for a in axes}
            values = weather[ours].sel(at).squeeze().transpose(*axes)
            np.testing.assert_array_equal(values, file[theirs][:].filled(np.nan))
        if "pressure_level" in file.variables:
            assert weather.level.values.tolist() == [850]


def messages(path):
    import eccodes

    eccodes.codes_grib_multi_support_on()
    try:
        with path.open("rb") as file:
            while (handle := eccodes.codes_grib_new_from_file(file)) is not None:
                yield handle
                eccodes.codes_release(handle)
            eccodes.codes_grib_multi_support_reset_file(file)
    finally:
        eccodes.codes_grib_multi_support_off()


@pytest.mark.parametrize("name", GRIB)
def test_grib(shared_data, name):
    require("cfgrib")
    from eccodes import codes_get, codes_get_array

    weather, (time, kinds) = opened(shared_data, name).load(), GRIB[name]
    assert weather.time[0] == np.datetime64(time)
    seen = set()
    for handle in messages(shared_data / "user_files" / name):
        kind = codes_get(handle, "shortName"), codes_get(handle, "typeOfLevel")
        if kind not in kinds:
            continue
        seen.add(kind)
        ours, units, factor = kinds[kind]
        field = weather[ours]
        at = {"level": codes_get(handle, "level")}
        at["time"] = f"{codes_get(handle, 'validityDate')}T{codes_get(handle, 'validityTime'):04}"
        at |= {"number": codes_get(handle, "number")} if "number" in field.dims else {}
        plane = field.sel({axis: at[axis] for axis in at if axis in field.dims}).squeeze()
        rows = plane.indexes["latitude"].get_indexer(codes_get_array(handle, "latitudes"))
        columns = plane.indexes["longitude"].get_indexer(
            codes_get_array(handle, "longitudes") % 360
        )
        expected = factor * codes_get_array(handle, "values")
        np.testing.assert_allclose(plane.values[rows, columns], expected, rtol=1e-6)
        assert field.units == units
    assert seen == set(kinds)
    assert "specific_humidity" not in weather
