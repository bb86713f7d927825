"""Writing results: a step at a time, and whole or not at all."""

import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from weakref import WeakSet

import numpy as np
import xarray as xr

from graphcast.errors import InputError
from graphcast.model.checkpoint import STATISTICS_FILES, TRAINING_FILE, WEIGHTS_FILE
from graphcast.weather.axes import LEAD

_MODEL_FILES = {WEIGHTS_FILE, TRAINING_FILE, "stats", *STATISTICS_FILES.values()}
_scratch_folders: WeakSet[TemporaryDirectory] = WeakSet()


@contextmanager
def replacing(
    out: Path, *, overwrite: bool, inputs: Sequence[str | Path], model: bool = False
) -> Iterator[Path]:
    """Yields a draft's path, which becomes `out` only if the block completes."""
    _check_target(out, overwrite, inputs, model)
    out = out.absolute()  # "." has neither a name nor a parent of its own
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        scratch = TemporaryDirectory(prefix=".partial-", dir=out.parent)
    except OSError as error:
        raise InputError(f"Cannot write in {out.parent} ({error.strerror}).") from error
    _scratch_folders.add(scratch)
    with scratch:
        draft = Path(scratch.name) / out.name
        yield draft
        _check_target(out, overwrite, inputs, model)  # it may have appeared meanwhile
        if out.is_dir():
            shutil.move(out, Path(scratch.name) / f"{out.name}.replaced")
        os.replace(draft, out)


def discard_drafts() -> None:
    """For a process that is about to end without unwinding."""
    for scratch in _scratch_folders:
        shutil.rmtree(scratch.name, ignore_errors=True)


def write_forecast(
    steps: Iterable[xr.Dataset], path: Path, times: np.ndarray, leads: np.ndarray
) -> None:
    """Write a rollout's steps as they come, to NetCDF, or to Zarr if the path ends in `.zarr`."""
    steps = iter(steps)
    first = next(steps)
    with _empty_store(first, path, times, leads) as store:
        for step in chain([first], steps):
            i, j = (
                np.searchsorted(times, step.time.values[0]),
                np.searchsorted(leads, step[LEAD].values[0]),
            )
            for name, field in step.data_vars.items():
                store[name][int(i), int(j)] = field.values[0, 0]


@contextmanager
def _empty_store(
    step: xr.Dataset, path: Path, times: np.ndarray, leads: np.ndarray
) -> Iterator[Any]:
    import netCDF4
    import zarr

    frame = step.isel({"time": 0, LEAD: 0}, drop=True).chunk()
    whole = frame.expand_dims({"time": times, LEAD: leads}).chunk({"time": 1, LEAD: 1})
    for axis in ("time", LEAD):
        whole[axis].attrs = step[axis].attrs
    if path.suffix == ".zarr":
        whole.to_zarr(path, compute=False, zarr_format=2)
        yield zarr.open_group(path, mode="r+")
    else:
        whole.coords.to_dataset().assign_attrs(whole.attrs).to_netcdf(path, engine="netcdf4")
        with netCDF4.Dataset(path, "a") as file:
            for name, field in whole.data_vars.items():
                file.createVariable(str(name), "f4", tuple(map(str, field.dims))).setncatts(
                    field.attrs
                )
            yield file


def _check_target(out: Path, overwrite: bool, inputs: Sequence[str | Path], model: bool) -> None:
    target = out.resolve()
    for source in (Path(source).resolve() for source in inputs):
        if source.is_relative_to(target) or target.is_relative_to(source):
            raise InputError(f"{out} would change the input {source}; write somewhere else.")
    if not out.exists() or (out.is_dir() and not any(out.iterdir())):
        return
    if model:
        same_kind = out.is_dir() and all(entry.name in _MODEL_FILES for entry in out.rglob("*"))
    else:
        same_kind = out.is_dir() == (out.suffix == ".zarr")
    if not same_kind:
        kind = "a model" if model else "a forecast"
        raise InputError(f"{out} exists and is not just {kind}, so it is never replaced by one.")
    if not overwrite:
        raise InputError(f"{out} exists. Add --overwrite to replace it.")
