"""Writing results: a step at a time, and whole or not at all."""

import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from weakref import WeakSet

import numpy as np
import xarray as xr

from graphcast.cloud.home import format_size
from graphcast.errors import InputError
from graphcast.model.checkpoint import STATISTICS_FILES, TRAINING_FILE, WEIGHTS_FILE
from graphcast.weather.axes import LEAD
from graphcast.weather.times import STEP

RESUME_FILE, CURVES_FILES, DRAFT_FOLDER = "resume.pt", ("curves.csv", "curves.png"), ".draft"
PREVIOUS_FOLDER = "before-overwrite"
_MODEL_FILES = {
    PREVIOUS_FOLDER,
    WEIGHTS_FILE,
    TRAINING_FILE,
    "stats",
    *STATISTICS_FILES.values(),
    RESUME_FILE,
    *CURVES_FILES,
    DRAFT_FOLDER,
}
_SMALL_PLANE = 20_000  # points
_scratch_folders: WeakSet[TemporaryDirectory] = WeakSet()


@contextmanager
def replacing(
    out: Path, *, overwrite: bool, inputs: Sequence[str | Path], model: bool = False
) -> Iterator[Path]:
    """Yields a draft's path, which becomes `out` only if the block completes."""
    check_target(out, overwrite, inputs, model)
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
        check_target(out, overwrite, inputs, model)  # it may have appeared meanwhile
        if out.is_dir():
            shutil.move(out, Path(scratch.name) / f"{out.name}.replaced")
        os.replace(draft, out)


def replacing_result(
    out: Path, opening: str, overwrite: bool, inputs: Sequence[str | Path] = ()
) -> AbstractContextManager[Path]:
    """For a table or report, which replaces one that has the same opening without being asked."""
    if out.is_file():
        with out.open("rb") as stream:
            overwrite |= stream.read(len(opening)) == opening.encode()
    return replacing(out, overwrite=overwrite, inputs=inputs)


def discard_drafts() -> None:
    """For a process that is about to end without unwinding."""
    for scratch in _scratch_folders:
        shutil.rmtree(scratch.name, ignore_errors=True)


def write_netcdf(
    steps: Iterable[xr.Dataset], path: Path, times: np.ndarray, leads: np.ndarray
) -> None:
    """A rollout's steps, as they come."""
    with ExitStack() as opened:
        file = None
        for step in steps:
            if file is None:
                file = opened.enter_context(_empty_netcdf(step, path, times, leads))
            write_step(file, step, int(np.searchsorted(times, step.time.values[0])))
            del step  # a gigabyte at 0.25°, which would last through the next one


def write_step(store: Any, step: xr.Dataset, position: int) -> None:
    """`position` is that of its initial time."""
    lead = int(step[LEAD].values[0] // STEP) - 1
    for name, field in step.data_vars.items():
        store[name][position, lead] = field.values[0, 0]


def create_zarr(
    step: xr.Dataset,
    path: Path,
    times: np.ndarray,
    leads: np.ndarray,
    *,
    compress: bool = True,
    extra: dict[str, xr.Variable] | None = None,
) -> None:
    """Empty, and shaped like the step. A large field can be read one level at a time."""
    import zarr

    axes = _axes(step, times, leads).assign_coords(extra)
    axes.to_zarr(path, zarr_format=2, consolidated=False)
    group = zarr.open_group(path, mode="r+")
    for name, field in step.data_vars.items():
        by_level = field.latitude.size * field.longitude.size > _SMALL_PLANE
        single = ("time", LEAD, *["level"] * by_level)
        group.create_array(
            str(name),
            shape=tuple(axes.sizes[dim] for dim in field.dims),
            chunks=tuple(1 if dim in single else n for dim, n in field.sizes.items()),
            dtype="f4",
            fill_value=np.nan,
            compressors="auto" if compress else None,
            attributes={**field.attrs, "_ARRAY_DIMENSIONS": list(map(str, field.dims))},
        )
    zarr.consolidate_metadata(str(path))


def _axes(step: xr.Dataset, times: np.ndarray, leads: np.ndarray) -> xr.Dataset:
    longer = {axis: (axis, v, step[axis].attrs) for axis, v in (("time", times), (LEAD, leads))}
    return step.drop_vars(list(step)).assign_coords(longer)


def _empty_netcdf(step: xr.Dataset, path: Path, times: np.ndarray, leads: np.ndarray) -> Any:
    import netCDF4

    _axes(step, times, leads).to_netcdf(path, engine="netcdf4")
    file = netCDF4.Dataset(path, "a")
    file.set_fill_off()  # else the first write fills the whole file
    for name, field in step.data_vars.items():
        file.createVariable(str(name), "f4", tuple(map(str, field.dims))).setncatts(field.attrs)
    return file


def check_disk(path: Path, frame_bytes: int, frames: int) -> None:
    folder = next(folder for folder in path.absolute().parents if folder.exists())
    if frames * frame_bytes > (free := shutil.disk_usage(folder).free):
        raise InputError(
            f"The forecast takes {format_size(frames * frame_bytes)}, and the disk has "
            f"{format_size(free)} free, which is room for {free // frame_bytes} steps."
        )


def is_vacant(out: Path) -> bool:
    return not out.exists() or (out.is_dir() and not any(out.iterdir()))


def check_apart(out: Path, inputs: Sequence[str | Path]) -> None:
    target = out.resolve()
    for source in (Path(source).resolve() for source in inputs):
        if source.is_relative_to(target) or target.is_relative_to(source):
            raise InputError(f"{out} would change the input {source}; write somewhere else.")


def check_target(
    out: Path, overwrite: bool, inputs: Sequence[str | Path], model: bool = False
) -> None:
    check_apart(out, inputs)
    if is_vacant(out):
        return
    others = [entry for entry in out.rglob("*") if entry.name not in _MODEL_FILES] if model else []
    if others or out.is_dir() != (model or out.suffix == ".zarr"):
        kind = "a model" if model else "a forecast"
        stray = f" It holds {others[0].relative_to(out)}." if others else ""
        raise InputError(
            f"{out} exists and is not just {kind}, so it is never replaced by one.{stray}"
        )
    if not overwrite:
        raise InputError(f"{out} exists. Add --overwrite to replace it.")
