"""The public buckets' real names and layouts, on a coarse grid, with a few frames filled in."""

import shutil
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import xarray as xr

from benchmarks.official_sizes import (
    random_checkpoint,
)
from graphcast.cloud import MODELS, SAMPLES
from graphcast.graph import Grid
from graphcast.model.channels import Statistics
from graphcast.model.checkpoint import STATISTICS_FILES
from graphcast.model.forcings import DAY_PROGRESS, SUN, YEAR_PROGRESS
from graphcast.model.networks.official import ALOFT, LEVELS_13, LEVELS_37, SURFACE
from graphcast.weather.variables import (
    CYCLONE_FIELDS,
    SIX_HOURLY as RAIN,
    SST,
    STATICS,
    WINDS_AT_100_M,
)
from tests.conftest import ERA5_MODEL, read_statistics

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


@cache
def made_up_statistics():
    """Round numbers and the standard atmosphere, laid out as DeepMind's statistics are."""
    levels = xr.Dataset(coords={"level": np.array(LEVELS_37, "i4")})
    p = levels.level / 1013.25
    temperature = np.maximum(288.15 * p**0.1903, 216.65)
    height = (288.15 - temperature) / 0.0065 + 6342 * np.log(np.maximum(0.2234 / p, 1))
    humidity = 3e-6 + 0.008 * p**3
    rows = {  # the mean, the standard deviation, and that of a six-hour change
        "geopotential": (9.80665 * height, 6000 - 5000 * p, 300 - 100 * p),
        "temperature": (temperature, 10 + 6 * p, 1 + p / 2),
        "specific_humidity": (humidity, 0.8 * humidity, 0.15 * humidity),
        "u_component_of_wind": (10 * (1 - p), 18 - 12 * p, 5 - 2.5 * p),
        "v_component_of_wind": (0 * p, 12 - 7 * p, 5 - 2.5 * p),
        "vertical_velocity": (0 * p, 0.01 + 0.2 * p, 0.01 + 0.2 * p),
        "2m_temperature": (280, 20, 2.5),
        "mean_sea_level_pressure": (101_000, 1200, 250),
        "10m_u_component_of_wind": (0, 5, 2),
        "10m_v_component_of_wind": (0, 5, 2),
        RAIN: (6e-4, 2e-3, 2e-3),
        SUN: (1.2e6, 1.5e6, 2e6),
        "geopotential_at_surface": (4000, 8000, None),
        "land_sea_mask": (0.3, 0.45, None),
        **dict.fromkeys((*DAY_PROGRESS, *YEAR_PROGRESS), (0, 0.5**0.5, 0.5)),
        # No model uses these.
        "total_cloud_cover": (0.7, 0.4, 0.3),
        "lake_cover": (0.01, 0.1, None),
        "seconds_since_epoch": (1e9, np.nan, 0),
    }
    tables = (
        {name: value for name, value in zip(rows, column, strict=True) if value is not None}
        for column in zip(*rows.values(), strict=True)
    )
    return Statistics(*(levels.assign(table).astype("f8") for table in tables))


@cache
def with_the_sea():
    """The same with WeatherNext 2's other variables."""
    rows = {SST: (287, 5, 0.1)} | dict.fromkeys((*WINDS_AT_100_M, *CYCLONE_FIELDS), (0, 7, 3))
    tables = enumerate(vars(made_up_statistics()).values())
    return Statistics(*(t.assign({n: float(row[i]) for n, row in rows.items()}) for i, t in tables))


def sea_of(times, spacing=STORE_SPACING):
    land = made_up(made_up_statistics(), times[:1], spacing).land_sea_mask
    return made_up(with_the_sea(), times, spacing, names=[SST])[SST].where(land <= 0.5)


def made_up(statistics, times, spacing=STORE_SPACING, levels=LEVELS_13, names=(*SURFACE, *ALOFT)):
    """Drifting waves about the statistics' means. The same time and place give the same value."""
    grid = Grid.regular(spacing)
    axes = {"time": times, "level": list(levels), "latitude": list(grid.latitude)}
    axes = xr.Dataset(coords=axes | {"longitude": list(grid.longitude)})
    days = (axes.time - np.datetime64("2022-01-01")) / np.timedelta64(1, "D")
    north, east = np.radians(axes.latitude), np.radians(axes.longitude)
    fields = {}
    for number, name in enumerate((*names, *STATICS)):
        phase = number if name in STATICS else number + days
        wave = np.cos(north) * np.sin(4 * east + 5 * north - phase) + np.cos(2 * north)
        mean, stddev = (table[name] for table in (statistics.mean, statistics.stddev))
        if "level" in mean.dims:
            mean, stddev = mean.sel(level=axes.level), stddev.sel(level=axes.level)
        field = mean + stddev * wave if name != RAIN else mean * np.maximum(wave, 0)
        fields[name] = field.transpose(*axes.dims, missing_dims="ignore").astype("f4")
    return xr.Dataset(fields).drop_attrs().drop_encoding()


def weather_for_era5_model(frames):
    """It has no temperature, humidity or wind."""
    times = pd.date_range("2026-02-15", periods=frames, freq="6h")
    names = "mean_sea_level_pressure", "vorticity"
    return made_up(read_statistics(ERA5_MODEL / "stats"), times, 2.5, [850], names)


def by_hour(rain):
    """Six hourly amounts that add up to each total, in shares that differ from place to place."""
    shares = np.random.default_rng(0).dirichlet(np.ones(6), rain.shape)
    hours = [
        (rain * shares[..., back]).assign_coords(time=rain.time - np.timedelta64(back, "h"))
        for back in range(6)
    ]
    return xr.concat(hours, "time").sortby("time")


def as_sample(weather):
    changing = [name for name in weather if name not in STATICS]
    sample = weather.assign(toa_incident_solar_radiation=0 * weather["2m_temperature"])
    sample = sample.assign({name: sample[name].expand_dims("batch") for name in changing})
    hours = ("time", 6 * np.arange(weather.sizes["time"]), {"units": "hours"})
    dates = (("batch", "time"), weather.time.values[None])
    return sample.assign_coords(time=hours, datetime=dates).rename(latitude="lat", longitude="lon")


def write_model(checkpoint, file):
    checkpoint.write(file.parent / "written")
    (file.parent / "written/params.npz").replace(file)
    shutil.rmtree(file.parent / "written")


def write_weathernext2(name, root):
    sizes = {"mesh_num_splits": 1, "latent_size": 16, "num_layers": 2, "num_heads": 2}
    sizes |= {"resolution": MODEL_SPACING, "attention_k_hop": 2, "feed_forward_size": 32}
    first = random_checkpoint(name, with_the_sea(), **sizes)
    *trainings, config = (root / file.url.partition("://")[2] for file in MODELS[name].files)
    for seed, file in enumerate(trainings):
        weights = first.architecture.initial_weights(first.channels, seed=seed, output_gain=0.3)
        write_model(replace(first, weights=weights), file)
    first.write(root / "written")
    config.parent.mkdir(parents=True, exist_ok=True)
    (root / "written/config.json").replace(config)
    shutil.rmtree(root / "written")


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


def fill(root):
    statistics, bucket = made_up_statistics(), root / DEEPMIND
    (bucket / "stats").mkdir(parents=True)
    for table, name in STATISTICS_FILES.items():
        getattr(statistics, table).to_netcdf(bucket / "stats" / name, engine="scipy")
    miniature = {"resolution": MODEL_SPACING, "mesh_size": 1, "latent_size": 16, "gnn_msg_steps": 2}
    for size, key in ("small", SMALL), ("operational", OPERATIONAL), ("graphcast", PAPER):
        write_model(random_checkpoint(size, statistics, **miniature), bucket / key)
    (bucket / "dataset").mkdir()
    as_sample(made_up(statistics, NEW_YEAR[1:], MODEL_SPACING)).to_netcdf(bucket / SAMPLE)

    for name in "weathernext2-mini", "weathernext2", "weathernext-cyclones":
        write_weathernext2(name, root)
    milton = root / SAMPLES["sample-milton"].files[0].url.removeprefix("gs://")
    milton.parent.mkdir()
    times = pd.date_range("2024-10-06T18", periods=6, freq="6h")
    sample = made_up(statistics, times, MODEL_SPACING).assign({SST: sea_of(times, MODEL_SPACING)})
    as_sample(sample).to_netcdf(milton)

    era5 = made_up(statistics, NEW_YEAR.append(IAN))
    for name, factor in (RAIN, 1), ("total_precipitation_12hr", 2), ("total_precipitation", 1 / 6):
        era5[name] = (factor * era5[RAIN]).assign_attrs(short_name="tp")
    since_1959 = pd.date_range("1959", "2023-01-10T18", freq="6h")
    write_store(era5, root / ERA5, since_1959)
    era5 = era5.sel(time=NEW_YEAR)
    write_store(era5.transpose(..., "longitude", "latitude"), root / COARSE_ERA5, since_1959)
    analysis = era5.drop_vars(STATICS).assign({RAIN: 0 * era5[RAIN]})
    write_store(analysis, root / ANALYSIS, since_1959[since_1959 >= "2016"])

    hours = ("prediction_timedelta", 6 * np.arange(5), {"units": "hours"})
    leads = era5[["geopotential"]].isel(time=slice(1, 6)).rename(time="prediction_timedelta") + 50
    hres = leads.assign_coords(prediction_timedelta=hours).expand_dims(time=NEW_YEAR[1:2])
    write_store(hres, root / HRES, pd.date_range("2016", "2022-12-31T12", freq="12h"))
    normal = era5[["geopotential"]].mean("time").expand_dims(hour=[0, 6, 12, 18], dayofyear=[1, 2])
    normal.to_zarr(root / CLIMATOLOGY, zarr_format=2)

    rain = by_hour(era5[RAIN].isel(time=slice(4)))
    arco = made_up(statistics, rain.indexes["time"], levels=LEVELS_37).drop_vars(RAIN)
    arco = arco.assign({name: arco[name].expand_dims(time=arco.time) for name in STATICS})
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
