"""ECMWF's and NOAA's feeds in miniature, with their real names, indexes, units and grids."""

import json
from functools import cache

import numpy as np
import pandas as pd

from graphcast.weather.variables import SIX_HOURLY, SST, STATICS, WINDS_AT_100_M
from tests import grib
from tests.buckets import ERA5, made_up, sea_of, with_the_sea, write_store

SIX_HOURS = pd.Timedelta(hours=6)
FIELDS = {  # ecCodes' and ECMWF's name, and NOAA's name and level
    "geopotential": ("gh", "HGT"),
    "temperature": ("t", "TMP"),
    "u_component_of_wind": ("u", "UGRD"),
    "v_component_of_wind": ("v", "VGRD"),
    "vertical_velocity": ("w", "VVEL"),
    "specific_humidity": ("q", "SPFH"),
    "2m_temperature": ("2t", "TMP:2 m above ground"),
    "10m_u_component_of_wind": ("10u", "UGRD:10 m above ground"),
    "10m_v_component_of_wind": ("10v", "VGRD:10 m above ground"),
    "mean_sea_level_pressure": ("msl", "PRMSL:mean sea level"),
}


def runs_ago(count):
    """The clock is the real one, so a test's newest run is at least one run old."""
    return pd.Timestamp(np.datetime64("now")).floor("6h") - count * SIX_HOURS


@cache
def weather_at(*times):
    times, extra = pd.DatetimeIndex(times), [SST, *WINDS_AT_100_M]
    return made_up(with_the_sea(), times).assign(made_up(with_the_sea(), times, names=extra)[extra])


def file_of(feed, run, hours):
    if feed == "gfs 17":
        name = f"products/atmos/grib2/0p25/gfs.t{run:%H}z.pres_a.0p25.f{hours:03}.grib2"
        return f"global-forecast-system/gfs.{run:%Y%m%d}/{run:%H}/{name}"
    if feed == "gfs":
        atmos = "atmos/" if run >= pd.Timestamp("2021-03-23") else ""
        name = f"gfs.{run:%Y%m%d}/{run:%H}/{atmos}gfs.t{run:%H}z.pgrb2.0p25.f{hours:03}"
        return f"global-forecast-system/{name}"
    stream = "scda" if run.hour in (6, 18) and run < pd.Timestamp("2026-05-12") else "oper"
    name = f"{run:%Y%m%d%H}0000-{hours}h-{stream}-fc.grib2"
    return f"ecmwf-open-data/{run:%Y%m%d}/{run:%H}z/ifs/0p25/{stream}/{name}"


def index_of(file):
    is_ecmwfs = file.name.endswith("-fc.grib2")
    return file.with_suffix(".index") if is_ecmwfs else file.with_name(f"{file.name}.idx")


def publish(root, feed, run, hours=0, *, only_rain=False, bias=0):
    """Write one lead's file and index, and return the bytes of GraphCast's messages."""
    run, lines, needed = pd.Timestamp(run), [], 0
    file = root / file_of(feed, run, hours)
    file.unlink(missing_ok=True)
    weather = weather_at(*(run + pd.Timedelta(hours=h) for h in range(6, hours + 1, 6)), run)
    if feed == "ifs":
        weather = weather.assign_coords(longitude=(weather.longitude + 180) % 360 - 180)
        weather = weather.sortby("longitude")
    frame = weather.sel(time=run + pd.Timedelta(hours=hours))
    kind = f"{hours} hour fcst" if hours else "anl"

    def listed(write, short, noaas, level=None, kind=kind):
        offset = file.stat().st_size if file.exists() else 0
        length = write().stat().st_size - offset
        where = {"levtype": "pl", "levelist": str(level)} if level else {"levtype": "sfc"}
        ecmwf = {"step": str(hours), **where, "param": short, "_offset": offset, "_length": length}
        noaa = (
            f"{len(lines) + 1}:{offset}:d={run:%Y%m%d%H}:{noaas}{f':{level} mb' if level else ''}"
        )
        lines.append(json.dumps(ecmwf) if feed == "ifs" else f"{noaa}:{kind}:")
        return length

    def message(field, short, noaas):
        level = int(field.level) if "level" in field.coords else None
        keys = {"shortName": short, "step": hours}
        return listed(lambda: grib.append(file, field, run, **keys), short, noaas, level)

    message(0 * frame["mean_sea_level_pressure"], "sp", "MSLET:mean sea level")
    for name, (short, noaas) in () if only_rain else FIELDS.items():
        values = (frame[name].astype(float) + bias) / (9.80665 if short == "gh" else 1)
        for field in values if "level" in values.dims else [values]:
            needed += message(field, short, noaas)
    total = weather[SIX_HOURLY].isel(time=slice(-1)).sum("time")
    if feed == "ifs":
        keys = {"paramId": 228, "stepRange": f"0-{hours}"}
        length = listed(lambda: grib.append(file, total, run, **keys), "tp", "")
        needed += length if hours else 0
    for first, rain in (
        [(0, total), (hours - 6, frame[SIX_HOURLY])] if feed != "ifs" and hours else []
    ):
        length = listed(
            lambda: grib.append_rain(file, rain, run, first, hours),  # noqa: B023
            *("tp", "APCP:surface", None, f"{first}-{hours} hour acc fcst"),
        )
        needed += length if rain is total else 0
    for name, part in zip(WINDS_AT_100_M, "uv", strict=True):
        message(frame[name], f"100{part}", f"{part.upper()}GRD:100 m above ground")
    message(frame[SST].where(abs(frame.latitude) < 70, 250), "skt", "TMP:surface")  # with ice
    index_of(file).write_text("".join(f"{line}\n" for line in lines))
    return needed


def publish_inputs(root, feed, init):
    """Publish all that a forecast from `init` needs, and return its size."""
    init = pd.Timestamp(init)
    return sum(
        publish(root, feed, time) + publish(root, feed, time - SIX_HOURS, 6, only_rain=True)
        for time in (init - SIX_HOURS, init)
    )


def publish_with_the_sea(root, feed, init):
    """Publish what WeatherNext 2 needs, and return the sea's temperature in ERA5."""
    for time in init - SIX_HOURS, init:
        publish(root, feed, time)
    publish(root, feed, init - SIX_HOURS, 6, only_rain=True)
    sea = sea_of(last := pd.DatetimeIndex(["2023-01-10T18"]))
    sea = sea.where(sea.latitude != 30)  # so that the land-sea mask alone would not do
    (root / "weatherbench2").unlink()
    write_store(weather_at(init)[STATICS].assign({SST: sea}), root / ERA5, last)
    return sea
