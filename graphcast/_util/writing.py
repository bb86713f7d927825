"""Putting a result in place whole or not at all, and never over an input."""

import os
import shutil
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from weakref import WeakSet

from graphcast._util.errors import InputError

_scratch_folders: WeakSet[TemporaryDirectory] = WeakSet()


@contextmanager
def replacing(
    out: Path, *, overwrite: bool, inputs: Sequence[str | Path], model_files: Collection[str] = ()
) -> Iterator[Path]:
    """Yields a draft's path, which becomes `out` only if the block completes."""
    check_target(out, overwrite, inputs, model_files)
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
        check_target(out, overwrite, inputs, model_files)  # it may have appeared meanwhile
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


def is_vacant(out: Path) -> bool:
    return not out.exists() or (out.is_dir() and not any(out.iterdir()))


def check_apart(out: Path, inputs: Sequence[str | Path]) -> None:
    target = out.resolve()
    for source in (Path(source).resolve() for source in inputs):
        if source.is_relative_to(target) or target.is_relative_to(source):
            raise InputError(f"{out} would change the input {source}; write somewhere else.")


def check_target(
    out: Path, overwrite: bool, inputs: Sequence[str | Path], model_files: Collection[str] = ()
) -> None:
    """With `model_files`, `out` is a model's folder, which may hold only entries of those names."""
    check_apart(out, inputs)
    if is_vacant(out):
        return
    model = bool(model_files)
    others = [entry for entry in out.rglob("*") if entry.name not in model_files] if model else []
    if others or out.is_dir() != (model or out.suffix == ".zarr"):
        kind = "a model" if model else "a forecast"
        stray = f" It holds {others[0].relative_to(out)}." if others else ""
        raise InputError(
            f"{out} exists and is not just {kind}, so it is never replaced by one.{stray}"
        )
    if not overwrite:
        raise InputError(f"{out} exists. Add --overwrite to replace it.")
