"""However the weather is saved, it gives the clean file's forecast or a message."""

import pickle
import zipfile
from dataclasses import replace

import numpy as np
import pytest
import xarray as xr

import graphcast
from graphcast import InputError
from graphcast.weather.fitting import Needs, fit
from tests.conftest import require

pytestmark = pytest.mark.filterwarnings("ignore:.* is left out")


def with_units(weather, name, units, values):
    return weather.assign({name: values.assign_attrs(units=units)})


def finer(weather):
    """Twice as fine, with nonsense between the original points."""
    longitude = np.sort(np.concatenate([weather.longitude, weather.longitude + 7.5]))
    return weather.reindex(latitude=np.linspace(-90, 90, 25), longitude=longitude, fill_value=1e9)


def with_preliminary_days(weather):
    """As the old Climate Data Store delivered the last months."""
    final = weather.time < weather.time[1]
    return xr.concat([weather.where(final), weather.where(~final)], "expver").assign_coords(
        expver=[1, 5]
    )


def in_the_names_of(archive, level):
    names = [
        *("geopotential", "temperature", "u_component_of_wind", "v_component_of_wind"),
        *("vertical_velocity", "specific_humidity", "2m_temperature", "10m_u_component_of_wind"),
        *("10m_v_component_of_wind", "mean_sea_level_pressure"),
    ]

    def renamed(w):
        if not archive.startswith("Z"):
            w = with_units(w, "geopotential", "m", w.geopotential.astype(float) / 9.80665)
        return w.rename(dict(zip(names, archive.split(), strict=True)) | {"level": level})

    return renamed


def known_by(attribute, **axes):
    return lambda w: w.assign_coords(
        {axis: (axis, w[axis].values, {attribute: said}) for axis, said in axes.items()}
    ).rename({axis: f"axis_{n}" for n, axis in enumerate(axes)})


def with_absolute_times(weather):
    dates = weather.indexes["time"]
    numbers = dates.strftime("%Y%m%d").astype(int) + dates.hour / 24
    return weather.assign_coords(time=("time", numbers, {"units": "day as %Y%m%d.%f"}))


RAIN = "total_precipitation_6hr"
SAME = {
    "NCAR": in_the_names_of("Z T U V W Q VAR_2T VAR_10U VAR_10V MSL", "level"),
    "wgrib2": in_the_names_of(
        "HGT TMP UGRD VGRD VVEL SPFH TMP_2maboveground UGRD_10maboveground VGRD_10maboveground "
        "PRMSL_meansealevel",
        "plevel",
    ),
    "MERRA-2": in_the_names_of("H T U V OMEGA QV T2M U10M V10M SLP", "lev"),
    "CMIP": in_the_names_of("zg ta ua va wap hus tas uas vas psl", "plev"),
    "axes by their units": known_by(
        "units", latitude="degrees_north", longitude="degree_E", level="millibars"
    ),
    "axes by their standard names": known_by(
        "standard_name",
        latitude="latitude",
        longitude="longitude",
        level="air_pressure",
        time="time",
    ),
    "axes along indexes": lambda w: w.rename_dims(latitude="y", longitude="x").drop_indexes(
        ["latitude", "longitude"]
    ),
    "cdo -a": with_absolute_times,
    "a mask without dimension": lambda w: with_units(w, "land_sea_mask", "-", w.land_sea_mask),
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
    "millimetres": lambda w: with_units(w, RAIN, "mm", w[RAIN].astype(float) * 1000),
    "kilograms": lambda w: with_units(w, RAIN, "kg m**-2", w[RAIN].astype(float) * 1000),
    "orography": lambda w: with_units(
        w, "geopotential_at_surface", "m", w.geopotential_at_surface.astype(float) / 9.80665
    ).rename(geopotential_at_surface="orog"),
    "GRIB's names": lambda w: w.rename(
        {"2m_temperature": "2t", "mean_sea_level_pressure": "prmsl", "level": "isobaricInhPa"}
        | {"10m_u_component_of_wind": "u10", "temperature": "t", "specific_humidity": "q"}
        | {"vertical_velocity": "w"}
    ),
    "plev": lambda w: w.assign_coords(
        level=("level", w.level.values * 100.0, {"units": "Pa"})
    ).rename(level="plev", time="datetime"),
    "more levels": lambda w: w.reindex(level=[10, *w.level.values], fill_value=0),
    "expver as an axis": with_preliminary_days,
    "expver along time": lambda w: w.assign_coords(expver=("time", ["0001"] + 5 * ["0005"])),
    "one batch": lambda w: w.expand_dims("batch"),
    "a solar field": lambda w: w.assign(toa_incident_solar_radiation=w["2m_temperature"] * np.nan),
    "soil layers": lambda w: w.assign(soil=w["2m_temperature"].expand_dims(depth=[1, 2])),
    "tp beside the 6-hour total": lambda w: w.assign(tp=w[RAIN] / 6),
    "a variable it does not need, in odd units": lambda w: w.assign(
        vo=w.temperature.assign_attrs(units="10**-5 s**-1")
    ),
    "terrain at the last time only": lambda w: w.assign(
        geopotential_at_surface=w.geopotential_at_surface.where(w.time == w.time[-1])
    ),
    "only two frames": lambda w: w.isel(time=[0, 1]),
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
    "temperature averages": lambda w: w.assign(
        temperature=w.temperature.where(w.level != 850, w.temperature - 273.15)
    ),
    "reaches -9999 .* fill value": lambda w: w.assign(
        {"2m_temperature": w["2m_temperature"].where((w.latitude != 0) | (w.longitude != 7), -9999)}
    ),
    "months apart, like monthly means": lambda w: w.assign_coords(
        time=np.arange("2020-01", "2020-07", dtype="datetime64[M]").astype("datetime64[ns]")
    ),
    # Monthly means by hour of day come 6 hours apart, on the first of the month.
    "over time of temperature": lambda w: w.assign(
        temperature=w.temperature.assign_attrs(GRIB_stepType="avgid")
    ),
    "extremes over time of 2m_temperature": lambda w: w.assign(
        {"2m_temperature": w["2m_temperature"].assign_attrs(cell_methods="valid_time: maximum")}
    ),
    "get pressure levels": lambda w: w.assign_coords(
        level=w.level.assign_attrs(standard_name="hybrid_sigma_pressure")
    ),
    "come without their values": lambda w: w.drop_vars(["latitude", "longitude"]),
    "latitude 0.0 is there more than once": lambda w: w.assign_coords(
        latitude=w.latitude.where(w.latitude != 15, 0)
    ),
    "monthly or other means": lambda w: w.drop_vars(RAIN).assign(
        tp=w[RAIN].assign_attrs(GRIB_stepType="avgad")
    ),
    "no latitudes": lambda w: w.sel(latitude=slice(60, 30)),
    "rename t2m_2 to 2m_temperature": lambda w: w.rename({"2m_temperature": "t2m_2"}),
    "cdo --eccodes": lambda w: w.rename(geopotential="var129"),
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


@pytest.mark.parametrize("version", [2, 3])
def test_zarr_opens_lazily(tiny, tmp_path, version):
    require("zarr", "dask")
    tiny.weather().to_zarr(tmp_path / "weather.zarr", zarr_format=version, consolidated=False)
    assert not graphcast.open_weather(tmp_path / "weather.zarr").temperature.variable._in_memory
    assert_same_forecast(tiny, tmp_path / "weather.zarr")


@pytest.mark.parametrize("file_format", ["NETCDF3_64BIT", "NETCDF4"])
def test_packed_integers_give_the_forecast_of_the_values_they_hold(tiny, tmp_path, file_format):
    require("netCDF4")
    weather, path = tiny.weather(), tmp_path / "packed.nc"
    encoding = {
        name: {
            "dtype": "i2",
            "_FillValue": -32767,
            "add_offset": float(field.max() + field.min()) / 2,
        }
        | {"scale_factor": float(field.max() - field.min()) / 65000}
        for name, field in weather.items()
    }
    weather.to_netcdf(path, format=file_format, encoding=encoding)
    for name, field in graphcast.open_weather(path).items():
        assert abs(field - weather[name]).max() <= encoding[name]["scale_factor"]
    ours, unpacked = (tiny.model().forecast(w, steps=1) for w in (path, xr.load_dataset(path)))
    xr.testing.assert_equal(ours, unpacked)

    (tmp_path / "cut.nc").write_bytes(path.read_bytes()[: path.stat().st_size * 9 // 10])
    with pytest.raises(InputError, match=r"Cannot read .*cut\.nc"):
        tiny.model().forecast(tmp_path / "cut.nc", steps=1)


@pytest.mark.parametrize("name", ["download.zip", "download.nc"])
def test_the_climate_data_stores_zip_opens_under_any_name(tiny, tmp_path, name):
    weather = tiny.weather().rename(time="valid_time", level="pressure_level")
    streams = {"instant": weather.drop_vars(RAIN), "accum": weather[[RAIN]]}
    with zipfile.ZipFile(tmp_path / name, "w") as archive:
        for kind, part in streams.items():
            archive.writestr(f"data_stream-oper_stepType-{kind}.nc", bytes(part.to_netcdf()))
    assert_same_forecast(tiny, tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_everything_that_is_wrong_is_listed_at_once(tiny):
    weather = tiny.weather().drop_vars("land_sea_mask").drop_sel(level=50).drop_isel(time=0)
    weather = weather.assign(temperature=weather.temperature.where(weather.latitude != 0))
    with pytest.raises(InputError) as refusal:
        tiny.model().forecast(
            weather.sel(latitude=slice(0, 90)).expand_dims(number=[0, 1]), "2020-02-29"
        )
    for cause in (
        "ensemble",
        "land_sea_mask",
        "50 hPa",
        "regional",
        "lacks 2020-02-28 18:00",
        "NaN",
    ):
        assert cause in str(refusal.value)


def test_a_frame_or_level_that_one_file_lacks_is_named(tiny):
    weather = tiny.weather()
    rest, wind = weather.drop_vars("vertical_velocity"), weather[["vertical_velocity"]]
    with pytest.raises(InputError, match="levels 50 hPa of vertical_velocity"):
        tiny.model().forecast([rest, wind.drop_sel(level=50)])
    late = graphcast.open_weather([rest, wind.drop_isel(time=0)])
    assert tiny.model().forecast(late, steps=1).time == weather.time[2]
    with pytest.raises(InputError, match="lacks vertical_velocity at 2020-02-28 18:00"):
        tiny.model().forecast(late, "2020-02-29")


def test_check_leaves_out_the_times_that_a_spoiled_frame_touches(tiny):
    weather = tiny.weather()
    weather.temperature[2, 0, 0, 0] = np.nan
    survey = tiny.model().check(weather)
    np.testing.assert_array_equal(survey.initial_times, weather.time[[1, 4, 5]])
    assert not survey.problems
    assert "temperature has missing values (NaN) at 2020-02-29 06:00" in repr(survey)
    assert tiny.model().check(weather, weather.time[3]).problems


def test_a_grid_past_the_limit_is_refused_without_being_read(tiny):
    checkpoint = tiny.model().checkpoint
    anywhere = replace(checkpoint, architecture=replace(checkpoint.architecture, resolution=0))
    fine = {"latitude": np.linspace(-90, 90, 1801), "longitude": np.arange(3600) / 10}
    huge = tiny.weather().isel(latitude=0, longitude=0, drop=True).expand_dims(fine)
    with pytest.raises(InputError, match="at most 1,100,000 points"):
        graphcast.Model(anywhere).forecast(huge)


def test_opened_weather_can_be_pickled_and_saved(tiny, tmp_path):
    tiny.weather().drop_vars("temperature").to_netcdf(tmp_path / "a.nc")
    tiny.weather()[["temperature"]].isel(time=[0, 1]).to_netcdf(tmp_path / "b.nc")
    pickle.loads(pickle.dumps(graphcast.open_weather(tmp_path))).to_netcdf(tmp_path / "c.nc")
    assert_same_forecast(tiny, tmp_path / "c.nc")


def test_a_stray_file_on_another_grid_changes_nothing(tiny):
    weather = tiny.weather()
    sst = weather[["2m_temperature"]].rename({"2m_temperature": "sst"})
    forecast = tiny.model().forecast(weather, steps=1)
    for stray in sst.sel(latitude=slice(0, 45)), sst.assign_coords(longitude=sst.longitude + 1):
        assert_same_forecast(tiny, [stray, weather])
        xr.testing.assert_equal(
            *(graphcast.score(forecast, t) for t in ([stray, weather], weather))
        )
    with pytest.raises(InputError, match="the grid of sea_surface_temperature in the dataset"):
        tiny.model().forecast(
            [weather, sst.isel(latitude=slice(None, None, 2), longitude=slice(None, None, 2))]
        )


def test_sources_that_disagree_are_refused(tiny):
    with pytest.raises(InputError, match="different values of temperature"):
        graphcast.open_weather([tiny.weather(), tiny.weather()[["temperature"]] + 1])
    later = tiny.weather()[["temperature"]]
    later.temperature[3] += 1
    with pytest.raises(InputError, match="different values of temperature"):
        tiny.model().forecast([tiny.weather(), later], later.time[3])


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


def test_a_folder_is_read_with_its_subfolders(tiny, tmp_path):
    for name, times in ("a.nc", [0]), ("2020/02/b.nc", [1, 2]), (".trash/c.nc", [5]):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        tiny.weather().isel(time=times).to_netcdf(tmp_path / name)
    (tmp_path / "2020/latest").symlink_to(tmp_path)
    (tmp_path / "model").symlink_to(tiny.folder / "stats")
    assert graphcast.open_weather(tmp_path).sizes["time"] == 3


def test_a_frame_is_read_without_looking_at_the_other_files(tiny, monkeypatch):
    weather = tiny.weather()[["2m_temperature", "land_sea_mask"]]
    opened = graphcast.open_weather([weather.isel(time=[k]) for k in range(6)])
    looked_at, indexes = set(), xr.DataArray.indexes.fget
    with monkeypatch.context() as patch:
        patch.setattr(
            xr.DataArray, "indexes", property(lambda f: looked_at.add(id(f)) or indexes(f))
        )
        frame = opened.isel(time=4).load()
    assert len(looked_at) == 1
    xr.testing.assert_equal(frame, weather.isel(time=4))


def test_small_regions_that_disagree_are_refused_too(tiny):
    box = tiny.weather()[["2m_temperature"]].isel(latitude=[5, 6], longitude=[0, 1])
    with pytest.raises(InputError, match="different values"):
        graphcast.open_weather([box, box + 1])


def test_a_checkpoint_may_use_another_archives_names(tiny):
    weather = tiny.weather()
    fitted = fit(weather, Needs(("T2M", "z500"), (), (), (), 0))
    np.testing.assert_array_equal(fitted.T2M, weather["2m_temperature"])
    np.testing.assert_array_equal(fitted.z500, weather.geopotential.sel(level=500))
