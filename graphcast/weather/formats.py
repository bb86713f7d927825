"""A file or store as lazy datasets, in its own names. Nothing is written beside it."""

import shutil
import zipfile
from functools import cache, partial
from pathlib import Path

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError
from graphcast._util.netcdf import open_netcdf, signature
from graphcast.cloud.home import scratch_folder
from graphcast.cloud.remote import Remote
from graphcast.cloud.transfer import SCHEMES, without_secrets
from graphcast.weather.grib import open_grib
from graphcast.weather.lazy import Selection, lazy_variable
from graphcast.weather.named import STATICS, store_at
from graphcast.weather.places import FILE_SUFFIXES, contents


def open_place(place: str) -> list[xr.Dataset]:
    try:
        return _open_url(place) if place.startswith(SCHEMES) else _open_local(place)
    except InputError:
        raise
    except Exception as error:  # each backend has its own exceptions for a broken file
        raise _unreadable(f"{without_secrets(place)} as NetCDF, GRIB or Zarr", error) from error


def is_remote(dataset: xr.Dataset) -> bool:
    """Whether reading its values may use the network."""
    return bool(dataset.encoding.get("remote"))


def _open_local(place: str) -> list[xr.Dataset]:
    path = Path(place)
    if not path.is_file():
        return [_guarded(_open_zarr(place), place)]
    # By content, since the Climate Data Store saves a zip under whatever name was asked for.
    kind = signature(path)
    if kind.startswith(b"PK"):
        inside = contents(_unzipped(path.resolve(), path.stat().st_mtime_ns))
        return [dataset for member in inside for dataset in _open_local(str(member))]
    if kind == b"GRIB" or path.suffix.lower().startswith((".grib", ".grb")):
        return open_grib(path)
    return [_guarded(open_netcdf(path), place)]


def _open_url(url: str) -> list[xr.Dataset]:
    name = without_secrets(url).rpartition("/")[2]
    if name.lower().endswith(FILE_SUFFIXES):
        content = Remote(url).read()
        if content is None:
            raise InputError(f"There is no file at {without_secrets(url)}.")
        copy = scratch_folder() / f"copy{Path(name).suffix}"
        copy.write_bytes(content)
        return _open_local(str(copy))
    store = store_at(url)
    dataset = _open_store(store.url)
    dataset = dataset.drop_vars([n for n in dataset if str(n).startswith(store.untrusted)])
    return [dataset, _open_store(store.statics_from)[STATICS]] if store.statics_from else [dataset]


def _open_store(url: str) -> xr.Dataset:
    from graphcast.cloud.store import RemoteStore

    remote = Remote(url, opening=True)
    try:
        dataset = _open_zarr(RemoteStore(remote), consolidated=True)
    except InputError:
        raise
    except Exception as error:
        remote.forget_reading()
        raise InputError(
            f"Found no public Zarr store with consolidated metadata at {without_secrets(url)}. "
            "Open any other with xarray, and pass the dataset."
        ) from error
    remote.opening = False
    dataset.encoding = {"remote": True}
    return _guarded(dataset, without_secrets(url), remote)


def _open_zarr(store: object, consolidated: bool = False) -> xr.Dataset:
    options = {"decode_timedelta": True, "cache": False, "consolidated": consolidated}
    return xr.open_dataset(store, engine="zarr", **options)  # type: ignore[arg-type]


def _guarded(dataset: xr.Dataset, place: str, remote: Remote | None = None) -> xr.Dataset:
    """Damage inside a file shows only when that part is read, long after it was opened."""
    fields = {}
    for name in dataset.data_vars:
        stored = dataset.variables[name]
        if stored.ndim >= 2 and stored.dtype.kind in "fiub":
            read = partial(_read, stored, f"{name} from {place}", remote)
            fields[name] = lazy_variable(stored.sizes, read, stored.dtype.newbyteorder("="))
            fields[name].attrs = stored.attrs
    return dataset.assign(fields)


def _read(stored: xr.Variable, what: str, remote: Remote | None, at: Selection) -> np.ndarray:
    if remote:
        remote.begin_reading()
    try:
        return stored.isel(at).values
    except (InputError, MemoryError):
        raise
    except Exception as error:
        if remote and not isinstance(error, OSError):
            remote.forget_reading()
        raise _unreadable(what, error) from error


def _unreadable(what: str, error: Exception) -> InputError:
    reason = str(error).partition("\n")[0].partition(". ")[0]
    if reason.startswith("did not find a match"):
        reason = "it is none of these"
    return InputError(f"Cannot read {what} ({reason}).")


@cache
def _unzipped(path: Path, _modified: int) -> Path:
    folder = scratch_folder()
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > shutil.disk_usage(folder).free:
            raise InputError(f"{folder.parent} has no room to unpack {path}. Unzip it elsewhere.")
        archive.extractall(folder)
    shutil.rmtree(folder / "__MACOSX", ignore_errors=True)
    entries = list(folder.iterdir())
    return entries[0] if len(entries) == 1 and entries[0].is_dir() else folder
