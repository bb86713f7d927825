"""Open a file or store as lazy datasets under its own names, writing nothing beside it."""

from collections.abc import Hashable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from graphcast._util import checksums
from graphcast._util.errors import InputError, ReadError
from graphcast._util.netcdf import open_netcdf, signature
from graphcast._util.writing import scratch_folder, write_whole
from graphcast.cloud import metering
from graphcast.cloud.remote import Remote
from graphcast.cloud.transfer import SCHEMES, TransferError, without_secrets
from graphcast.weather.grids import PLANE
from graphcast.weather.layouts.axes import is_coordinate
from graphcast.weather.lazy import Indexer, lazy_variable
from graphcast.weather.provenance import with_provenance
from graphcast.weather.sources.archives import STORES, store_at
from graphcast.weather.sources.feed_reader import FeedReader
from graphcast.weather.sources.feeds import Feed, feed_at
from graphcast.weather.sources.grib import open_grib
from graphcast.weather.sources.locate import FILE_SUFFIXES
from graphcast.weather.sources.rewrites import Unchanged
from graphcast.weather.sources.unzipping import is_zip, unzipped
from graphcast.weather.variables import SST, STATICS

if TYPE_CHECKING:
    from graphcast.cloud.store import RemoteStore

_CF_ENCODING = {"scale_factor", "add_offset", "_FillValue", "missing_value"}


def open_place(place: str, as_forecasts: bool = False) -> list[xr.Dataset]:
    """Open a path or a URL. A feed has both analyses and forecasts, and gives one of them."""
    try:
        if feed := feed_at(place):
            era5 = _era5_for(feed)
            plane = xr.Dataset(coords={axis: era5[axis].values for axis in PLANE})
            sea = era5[SST].isel(time=-1).transpose(*PLANE) if SST in era5 else None
            return [FeedReader(feed, plane, sea).dataset(as_forecasts), era5[STATICS]]
        return _open_url(place) if place.startswith(SCHEMES) else _open_local(place)
    except InputError:
        raise
    except Exception as error:  # each backend has its own exceptions for a broken file
        raise _unreadable(f"{without_secrets(place)} as NetCDF, GRIB or Zarr", error) from error


def decoded(dataset: xr.Dataset, name: str) -> xr.Dataset:
    """Return the dataset decoded by the CF conventions, even if the user opened it without."""
    if any(
        _CF_ENCODING & variable.attrs.keys() or " since " in str(variable.attrs.get("units"))
        for variable in dataset.variables.values()
    ):
        try:
            dataset = xr.decode_cf(dataset, decode_timedelta=True)
        except (ValueError, OverflowError) as error:
            raise _unreadable(name, error) from error
    return dataset.set_coords(
        [key for key in dataset.data_vars if is_coordinate(key, dataset.variables[key])]
    )


def _era5_for(feed: Feed) -> xr.Dataset:
    try:
        return _open_store(STORES["wb2-era5"].url, is_built_in=True)
    except InputError as error:
        raise type(error)(f"{feed.title} is of no use without ERA5's terrain. {error}") from None


def _open_local(place: str) -> list[xr.Dataset]:
    path = Path(place)
    # By content, since the Climate Data Store saves a zip under whatever name was asked for.
    if is_zip(path):
        return [dataset for member in unzipped(path) for dataset in _open_local(str(member))]
    if not path.is_file():
        return [_guarded(_open_folder(path), place)]
    if signature(path) == b"GRIB" or path.suffix.lower().startswith((".grib", ".grb")):
        return [_guarded(dataset, place) for dataset in open_grib(path)]
    try:
        return [_guarded(open_netcdf(path), place)]
    except ValueError:
        if signature(path).startswith((b"CDF", b"\x89HDF")):
            raise
        raise ValueError("it is none of these") from None  # xarray would advise other backends


def _open_folder(path: Path) -> xr.Dataset:
    from zarr.storage import LocalStore

    from graphcast._util.checked_store import open_checked

    if checksums.is_sealed(path):
        return open_checked(path)
    return _open_zarr(LocalStore(path.absolute(), read_only=True))


def _open_url(url: str) -> list[xr.Dataset]:
    name = without_secrets(url).rpartition("/")[2]
    if name.lower().endswith(FILE_SUFFIXES):
        content = Remote(url).read()
        if content is None:
            raise InputError(f"There is no file at {without_secrets(url)}.")
        copy = scratch_folder() / f"copy{Path(name).suffix}"
        write_whole(copy, content)
        return _open_local(str(copy))
    store = store_at(url)
    dataset = _open_store(store.url, is_built_in=bool(store.about))
    dataset = with_provenance(dataset, is_archive=bool(store.about))
    dataset = dataset.drop_vars([n for n in dataset if str(n).startswith(store.untrusted)])
    if not store.statics_from:
        return [dataset]
    return [dataset, _open_store(store.statics_from, is_built_in=True)[STATICS]]


def _open_store(url: str, is_built_in: bool) -> xr.Dataset:
    from graphcast.cloud.store import RemoteStore

    store = RemoteStore(remote := Remote(url, opening=True))
    try:
        dataset, _ = _open_zarr(store, consolidated=True), store.group
    except InputError:
        raise
    except Exception as error:
        remote.forget_reading()
        if is_built_in:
            raise ReadError(
                f"Could not open {without_secrets(url)}. The network may block it, or it may "
                "have moved."
            ) from error
        raise InputError(
            f"Found no public Zarr store with consolidated metadata at {without_secrets(url)}. "
            "Open any other with xarray, and pass the dataset."
        ) from error
    remote.opening = False
    return with_provenance(_guarded(dataset, without_secrets(url), store), is_remote=True)


def _open_zarr(store: object, consolidated: bool = False) -> xr.Dataset:
    options = {"decode_timedelta": True, "cache": False, "consolidated": consolidated}
    return xr.open_dataset(store, engine="zarr", **options)  # type: ignore[arg-type]


def _guarded(dataset: xr.Dataset, place: str, store: "RemoteStore | None" = None) -> xr.Dataset:
    """Wrap the fields so that a failed read raises `InputError`.

    Damage inside a file shows only when that part is read, long after the file was opened.
    """
    fields = {}
    for name in dataset.data_vars:
        stored = dataset.variables[name]
        if stored.ndim >= 2 and stored.dtype.kind in "fiub":
            if store:
                read = partial(_read_remote, dataset, name, place, store)
            else:
                unchanged = Unchanged.of(Path(place), str(name), stored.dims)
                read = partial(_read, dataset, name, place, None, unchanged)
            fields[name] = lazy_variable(stored.sizes, read, stored.dtype.newbyteorder("="))
            fields[name].attrs = stored.attrs
    return dataset.assign(fields)


def _read_remote(
    dataset: xr.Dataset, name: Hashable, place: str, store: "RemoteStore", at: Indexer
) -> np.ndarray:
    every = {dim: np.arange(size) for dim, size in dataset.variables[name].sizes.items()}
    wanted = {dim: every[dim][at[dim]] for dim in every}
    if (pieces := metering.dry_run_chunks()) is not None:  # in which one point stands for the map
        plane = {dim: every[dim] for dim in every if str(dim).lower().startswith(("lat", "lon"))}
        pieces |= store.to_fetch(str(name), (wanted | plane).values())
        return np.zeros([len(positions) for positions in wanted.values()], np.float32)
    with metering.announced(lambda: sum(store.to_fetch(str(name), wanted.values()).values())):
        return _read(dataset, name, place, store.remote, None, at)


def _read(
    dataset: xr.Dataset,  # held whole, so that `open_netcdf` can close it once it is outdated
    name: Hashable,
    place: str,
    remote: Remote | None,
    unchanged: Unchanged | None,
    at: Indexer,
) -> np.ndarray:
    if remote:
        remote.begin_reading()
    try:
        return dataset.variables[name].isel(at).values
    except (TransferError, MemoryError):
        raise
    except InputError as error:
        raise ReadError(str(error)) from error
    except Exception as error:
        if remote and not isinstance(error, OSError):
            remote.forget_reading()
        raise _unreadable(f"{name} from {place}", error) from error
    finally:
        if unchanged:  # afterwards, since it may be rewritten during the read
            unchanged.check()


def _unreadable(what: str, error: Exception) -> ReadError:
    reason = str(error).partition("\n")[0].partition(". ")[0]
    return ReadError(f"Cannot read {what} ({reason}).")
