"""The weather centres' open feeds: what their files are called, and how their indexes read.

ECMWF's own client is not used, since it would bypass the cache, the mirror and the retries.
"""

import json
import re
from abc import ABC, abstractmethod
from bisect import bisect_right
from contextlib import suppress
from datetime import datetime

from graphcast.weather.variables import long_name

Index = dict[tuple[str, int | None], slice]
"""The bytes of each message in a file, by its variable's long name and its level in hPa."""
_TERRAIN_CREDIT = "ERA5's terrain (Copernicus Climate Change Service)"


class Feed(ABC):
    """A centre's analyses and forecasts at 0.25°, with one GRIB file for each run and lead."""

    title: str
    model: str
    url: str
    about: str
    credit: str
    licence: str
    start_bytes: int  # that the first forecast fetches, roughly
    first_run: str  # from which every analysis has all the fields and levels
    longest_hours: int
    message_bytes: int  # on average
    sums_rain_from_the_start: bool
    skin_temperature: str  # its name in an `Index`

    @abstractmethod
    def files(self, run: datetime, hours: int) -> list[tuple[str, str]]:
        """Return the keys of the GRIB file and of its index, under each possible name."""

    @abstractmethod
    def parse(self, text: str, hours: int) -> Index:
        """Parse an index, which may be cut short while the run is being published."""


class Ecmwf(Feed):
    title, model, url = "ECMWF open data", "IFS", "gs://ecmwf-open-data"
    about = "ECMWF open data: the IFS at 0.25°, 13 levels, from 2024-04-01 06:00 to today"
    credit = (
        f"Based on ECMWF open data (CC BY 4.0) and {_TERRAIN_CREDIT}. This is no official "
        "forecast, and DeepMind has not evaluated its models on this data."
    )
    first_run = "2024-04-01"  # four of the levels were added on some day in March
    licence = "CC BY 4.0"
    longest_hours, message_bytes, start_bytes = 360, 750_000, 130_000_000
    sums_rain_from_the_start = True
    skin_temperature = "skt"

    def files(self, run: datetime, hours: int) -> list[tuple[str, str]]:
        stream = "scda" if run.hour % 12 and run < datetime(2026, 5, 12) else "oper"
        stem = f"{run:%Y%m%d/%H}z/ifs/0p25/{stream}/{run:%Y%m%d%H}0000-{hours}h-{stream}-fc"
        return [(f"{stem}.grib2", f"{stem}.index")]

    def parse(self, text: str, hours: int) -> Index:
        index: Index = {}
        for line in text.splitlines():
            with suppress(ValueError, KeyError, TypeError):
                entry = json.loads(line)
                level = int(entry["levelist"]) if entry["levtype"] == "pl" else None
                field = long_name(entry["param"]), level
                if field not in index or entry["param"] == "gh":  # which every era has
                    index[field] = slice(entry["_offset"], entry["_offset"] + entry["_length"])
        return index


class Gfs(Feed):
    title, model, url = "NOAA's GFS", "GFS", "gs://global-forecast-system"
    about = "NOAA's GFS at 0.25°, 13 levels, from 2021-03-23 06:00 to today"
    credit = (
        f"Based on NOAA's GFS (public domain) and {_TERRAIN_CREDIT}. This is no official "
        "forecast, and no official model was trained on GFS."
    )
    first_run = "2021-03-23"  # earlier runs have no humidity aloft
    licence = "public domain"
    longest_hours, message_bytes, start_bytes = 384, 930_000, 160_000_000
    sums_rain_from_the_start = False
    skin_temperature = "TMP_surface"

    def files(self, run: datetime, hours: int) -> list[tuple[str, str]]:
        folder, cycle = f"gfs.{run:%Y%m%d/%H}", f"gfs.t{run:%H}z"
        # The first analysis has its rain from a run that came before this folder.
        atmos = "atmos/" if run >= datetime(2021, 3, 23) else ""
        version_16 = f"{folder}/{atmos}{cycle}.pgrb2.0p25.f{hours:03}"
        version_17 = f"{folder}/products/atmos/grib2/0p25/{cycle}.pres_a.0p25.f{hours:03}.grib2"
        return [(file, f"{file}.idx") for file in (version_16, version_17)]

    def parse(self, text: str, hours: int) -> Index:
        lines = re.findall(r"^[\d.]+:(\d+):d=\d+:([^:\n]+):([^:\n]+):([^:\n]+):", text, re.M)
        starts = sorted(int(line[0]) for line in lines)
        ends, index = [*starts, None], Index()
        wanted = "anl", f"{hours} hour fcst", f"{hours - 6}-{hours} hour acc fcst"
        for start, name, where, kind in lines:
            aloft = re.fullmatch(r"(\d+) mb", where)
            alias = name if aloft else f"{name}_{where.replace(' ', '')}"  # as wgrib2 spells it
            if kind in wanted:
                span = slice(int(start), ends[bisect_right(starts, int(start))])
                index.setdefault((long_name(alias), int(aloft[1]) if aloft else None), span)
        return index


FEEDS: dict[str, Feed] = {"ifs": Ecmwf(), "gfs": Gfs()}


def feed_at(url: str) -> Feed | None:
    return next((feed for feed in FEEDS.values() if feed.url == url.rstrip("/")), None)
