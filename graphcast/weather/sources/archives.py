"""The public stores that can be opened by name."""

from dataclasses import dataclass
from os.path import exists

from graphcast.weather.sources.feeds import FEEDS
from graphcast.weather.variables import HOURLY, SIX_HOURLY

_WB2 = "gs://weatherbench2/datasets"
_GRIDS = {
    "": ("0.25°", "1440x721"),
    "-1.5": ("1.5°", "240x121_equiangular_with_poles_conservative"),
    "-5.6": ("5.625°", "64x32_equiangular_conservative"),
}


@dataclass(frozen=True)
class CloudArchive:
    url: str
    about: str
    statics_from: str = ""  # the URL of a store with the terrain that this one lacks
    untrusted: tuple[str, ...] = ()  # prefixes of variables that are left out


def _weatherbench(suffix: str) -> dict[str, CloudArchive]:
    spacing, grid = _GRIDS[suffix]
    era5 = f"6h-{grid}" if suffix else f"wb13-6h-{grid}_with_derived_variables"
    era5 = f"{_WB2}/era5/1959-2023_01_10-{era5}.zarr"
    return {
        f"wb2-era5{suffix}": CloudArchive(era5, f"ERA5, {spacing}, 13 levels, 1959 to 2023-01-10"),
        f"wb2-hres-analysis{suffix}": CloudArchive(
            f"{_WB2}/hres_t0/2016-2022-6h-{grid}.zarr",
            f"HRES analyses, {spacing}, 13 levels, 2016 to 2023-01-10; no rain",
            statics_from=era5,
            untrusted=(HOURLY, SIX_HOURLY),  # reported to be all zero
        ),
        f"wb2-hres-forecast{suffix}": CloudArchive(
            f"{_WB2}/hres/2016-2022-0012-{grid}.zarr",
            f"HRES forecasts, {spacing}, from 00 and 12 UTC, 2016 to 2022",
        ),
        f"wb2-climatology{suffix}": CloudArchive(
            f"{_WB2}/era5-hourly-climatology/1990-2019_6h_{grid}.zarr",
            f"ERA5's means by day and hour, {spacing}, 1990 to 2019",
        ),
    }


STORES = {
    "arco-era5": CloudArchive(
        "gs://gcp-public-data-arco-era5/ar/full_37-1h-0p25deg-chunk-1.zarr-v3",
        "ERA5, 0.25°, 37 levels, hourly, up to the recent past",
    )
} | {name: store for suffix in _GRIDS for name, store in _weatherbench(suffix).items()}


def store_at(url: str) -> CloudArchive:
    """Return the known store at a URL, however the URL is spelled, or else a plain one."""
    url = url.rstrip("/").replace("https://storage.googleapis.com/", "gs://")
    return next((store for store in STORES.values() if store.url == url), CloudArchive(url, ""))


def analysis_of(forecast: object) -> str | None:
    """Return the URL of a centre's analysis if `forecast` names its forecasts, or else None.

    A centre is scored against its own analysis, since another would put it at a disadvantage.
    """
    if not isinstance(forecast, str):
        return None
    for name, feed in FEEDS.items():
        if forecast.lower() in (name, feed.url) and not exists(forecast):
            return feed.url
    for name, store in STORES.items():
        if "hres-forecast" in name and (forecast == name or store_at(forecast) is store):
            return STORES[name.replace("forecast", "analysis")].url
    return None
