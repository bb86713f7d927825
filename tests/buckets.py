"""The public buckets' real names and layouts, on a coarse grid, with a few frames filled in."""

import shutil

import numpy as np
import pandas as pd
import xarray as xr

from benchmarks.official_sizes import (
    ALOFT,
    LEVELS_13,
    LEVELS_37,
    RAIN,
    STATIC,
    SURFACE,
    random_checkpoint,
)
from graphcast.graph import Grid
from tests.conftest import read_statistics

DEEPMIND = "dm_graphcast/graphcast"
SMALL = (
    "params/GraphCast_small - ERA5 1979-2015 - resolution 1.0 - pressure levels 13 - mesh 2to5 - "
    "precipitation input and output.npz"
)
OPERATIONAL = (
    "params/GraphCast_operational - ERA5-HRES 1979-2021 - resolution 0.25 - pressure levels 13 - "
    "mesh 2to6 - precipitation output only.npz"
)
PAPER = (
    "params/GraphCast - ERA5 1979-2017 - resolution 0.25 - pressure levels 37 - mesh 2to6 - "
    "precipitation input and output.npz"
)
SAMPLE = "dataset/source-era5_date-2022-01-01_res-1.0_levels-13_steps-04.nc"
WB2 = "weatherbench2/datasets"
ERA5 = f"{WB2}/era5/1959-2023_01_10-wb13-6h-1440x721_with_derived_variables.zarr"
COARSE_ERA5 = f"{WB2}/era5/1959-2023_01_10-6h-64x32_equiangular_conservative.zarr"
ANALYSIS = f"{WB2}/hres_t0/2016-2022-6h-1440x721.zarr"
HRES = f"{WB2}/hres/2016-2022-0012-1440x721.zarr"
CLIMATOLOGY = f"{WB2}/era5-hourly-climatology/1990-2019_6h_1440x721.zarr"
ARCO = "gcp-public-data-arco-era5/ar/full_37-1h-0p25deg-chunk-1.zarr-v3"
NEW_YEAR = pd.date_range("2021-12-31T18", periods=7, freq="6h")
IAN = pd.date_range("2022-09-24T18", periods=22, freq="6h")
STORE_SPACING, MODEL_SPACING = 7.5, 15.0


def made_up(statistics, times, spacing=STORE_SPACING, levels=LEVELS_13):
    """Drifting waves with the official means. The same time and place give the same value."""
    grid = Grid.regular(spacing)
    axes = {"time": times, "level": list(levels), "latitude": list(grid.latitude)}
    axes = xr.Dataset(coords=axes | {"longitude": list(grid.longitude)})
    days = (axes.time - np.datetime64("2022-01-01")) / np.timedelta64(1, "D")
    north, east = np.radians(axes.latitude), np.radians(axes.longitude)
    fields = {}
    for number, name in enumerate((*SURFACE, *ALOFT, *STATIC)):
        phase = number if name in STATIC else number + days
        wave = np.cos(north) * np.sin(4 * east + 5 * north - phase) + np.cos(2 * north)
        mean, stddev = (table[name] for table in (statistics.mean, statistics.stddev))
        if name in ALOFT:
            mean, stddev = mean.sel(level=axes.level), stddev.sel(level=axes.level)
        field = mean + stddev * wave if name != RAIN else mean * np.maximum(wave, 0)
        fields[name] = field.transpose(*axes.dims, missing_dims="ignore").astype("f4")
    return xr.Dataset(fields).drop_attrs().drop_encoding()


def by_hour(rain):
    """Six hourly amounts that add up to each total, in shares that differ from place to place."""
    shares = np.random.default_rng(0).dirichlet(np.ones(6), rain.shape)
    hours = [
        (rain * shares[..., back]).assign_coords(time=rain.time - np.timedelta64(back, "h"))
        for back in range(6)
    ]
    return xr.concat(hours, "time").sortby("time")


def as_sample(weather):
    changing = [name for name in weather if name not in STATIC]
    sample = weather.assign(toa_incident_solar_radiation=0 * weather["2m_temperature"])
    sample = sample.assign({name: sample[name].expand_dims("batch") for name in changing})
    hours = ("time", 6 * np.arange(weather.sizes["time"]), {"units": "hours"})
    dates = (("batch", "time"), weather.time.values[None])
    return sample.assign_coords(time=hours, datetime=dates).rename(latitude="lat", longitude="lon")


def write_model(checkpoint, file):
    checkpoint.write(file.parent / "written")
    (file.parent / "written/params.npz").replace(file)
    shutil.rmtree(file.parent / "written")


def write_store(weather, folder, axis, **attributes):
    """With the real store's whole time axis, of which only the weather's times hold chunks."""
    import zarr

    weather = weather.sortby("latitude", ascending=False)
    zarr_options = {"zarr_format": 2, "consolidated": False}
    axes = weather.coords.to_dataset().drop_vars("time").assign_coords(time=axis)
    axes.assign_attrs(attributes).to_zarr(
        folder, encoding={"time": {"chunks": len(axis)}}, **zarr_options
    )
    group = zarr.open_group(folder, mode="r+", zarr_format=2)
    for name, field in weather.data_vars.items():
        timed = "time" in field.dims
        array = group.create_array(
            name,
            shape=(len(axis), *field.shape[1:]) if timed else field.shape,
            chunks=(1, *field.shape[1:]) if timed else field.shape,
            dtype="f4",
            fill_value=np.nan,
            attributes={"_ARRAY_DIMENSIONS": list(field.dims), **field.attrs},
        )
        places = axis.get_indexer(weather.time.values) if timed else [...]
        for place, values in zip(places, field.values if timed else [field.values], strict=True):
            array[place] = values
    zarr.consolidate_metadata(folder, zarr_format=2)


def fill(root, official_stats):
    statistics, bucket = read_statistics(official_stats), root / DEEPMIND
    shutil.copytree(official_stats, bucket / "stats", copy_function=shutil.copyfile)
    miniature = {"resolution": MODEL_SPACING, "mesh_size": 1, "latent_size": 16, "gnn_msg_steps": 2}
    for size, key in ("small", SMALL), ("operational", OPERATIONAL), ("graphcast", PAPER):
        write_model(random_checkpoint(size, statistics, **miniature), bucket / key)
    (bucket / "dataset").mkdir()
    as_sample(made_up(statistics, NEW_YEAR[1:], MODEL_SPACING)).to_netcdf(bucket / SAMPLE)

    era5 = made_up(statistics, NEW_YEAR.append(IAN))
    for name, factor in (RAIN, 1), ("total_precipitation_12hr", 2), ("total_precipitation", 1 / 6):
        era5[name] = (factor * era5[RAIN]).assign_attrs(short_name="tp")
    since_1959 = pd.date_range("1959", "2023-01-10T18", freq="6h")
    write_store(era5, root / ERA5, since_1959)
    era5 = era5.sel(time=NEW_YEAR)
    write_store(era5.transpose(..., "longitude", "latitude"), root / COARSE_ERA5, since_1959)
    analysis = era5.drop_vars(STATIC).assign({RAIN: 0 * era5[RAIN]})
    write_store(analysis, root / ANALYSIS, since_1959[since_1959 >= "2016"])

    hours = ("prediction_timedelta", 6 * np.arange(5), {"units": "hours"})
    leads = era5[["geopotential"]].isel(time=slice(1, 6)).rename(time="prediction_timedelta") + 50
    hres = leads.assign_coords(prediction_timedelta=hours).expand_dims(time=NEW_YEAR[1:2])
    write_store(hres, root / HRES, pd.date_range("2016", "2022-12-31T12", freq="12h"))
    normal = era5[["geopotential"]].mean("time").expand_dims(hour=[0, 6, 12, 18], dayofyear=[1, 2])
    normal.to_zarr(root / CLIMATOLOGY, zarr_format=2)

    rain = by_hour(era5[RAIN].isel(time=slice(4)))
    arco = made_up(statistics, rain.indexes["time"], levels=LEVELS_37).drop_vars(RAIN)
    arco = arco.assign({name: arco[name].expand_dims(time=arco.time) for name in STATIC})
    arco = arco.assign(total_precipitation=rain)
    first_frame = arco.isel(time=[0]).assign_coords(time=pd.to_datetime(["1940-01-01"]))
    filled = {
        "valid_time_start": "1940-01-01",
        "valid_time_stop": "2025-09-30",
        "valid_time_stop_era5t": "2025-12-20",
    }
    axis = pd.date_range("1900", "2050-12-31T23", freq="h")
    write_store(xr.concat([first_frame, arco], "time"), root / ARCO, axis, **filled)
    return root
