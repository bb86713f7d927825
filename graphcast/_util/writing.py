"""Create, replace and remove files safely. No other module puts files in place.

An output has one writer, appears whole or not at all, and never takes the place of an input. It is
first written as a draft, in a hidden folder. Only files and folders that carry this package's
marker, as their `OutputKind` defines it, are replaced or removed.
"""

import atexit
import filecmp
import hashlib
import json
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from graphcast._util.disks import can_write, explaining_a_full_disk
from graphcast._util.errors import InputError
from graphcast._util.locks import lock
from graphcast._util.stopping import clean_when_stopped, cleaning_if_stopped, uninterrupted

PARTIAL = ".partial-"  # starts the name of anything that is still being written
_WORK_INSIDE = f"{PARTIAL}graphcast"
_OF_THE_SYSTEM = ("lost+found", ".DS_Store")  # a folder with only these counts as empty
_OPENED_BY = (".zgroup", ".zmetadata")  # first out and last in, so half a store never opens
_LONGEST_NAME = 200  # bytes; a file system allows 255


class Busy(InputError):
    """Raised when another writer holds the lock on the output."""


@dataclass(frozen=True)
class OutputKind:
    """A kind of file or folder that this package writes, with the test that recognises it."""

    name: str  # with its article
    has_marker: Callable[[Path], bool]
    strays: Callable[[Path], list[Path]] | None = None  # lists others' files in a folder

    def is_at(self, path: Path) -> bool:
        try:
            return (path.is_dir() if self.strays else path.is_file()) and self.has_marker(path)
        except (OSError, ValueError):  # what cannot be read shows no marker
            return False


def starting_with(name: str, opening: str) -> OutputKind:
    """Return the kind of file whose marker is its first characters."""
    marker = opening.encode()

    def has_marker(path: Path) -> bool:
        with path.open("rb") as stream:
            return stream.read(len(marker)) == marker

    return OutputKind(name, has_marker)


@dataclass(frozen=True)
class Output:
    """An output path that this process has locked. `claimed` creates it."""

    name: Path  # as the user gave it
    path: Path  # with links followed, so that a link stays a link
    kind: OutputKind
    _work: Path

    @contextmanager
    def replacing(self, overwrite: bool) -> Iterator[Path]:
        """Yield a draft's path. The draft becomes the output only if the block completes."""
        self._check(overwrite)
        yield (draft := self.new_draft())
        self._check(overwrite)  # something may have appeared meanwhile
        with uninterrupted():
            if self.path.is_dir():  # it stays: it may be a mount point, or a working directory
                outgoing = [entry.name for entry in entries(self.path)]
                write_whole(self._work / "outgoing", json.dumps(outgoing).encode())
                _exchange_entries(self.path, self._work)
            else:
                with suppress(OSError):  # so that a private file stays private
                    shutil.copymode(self.path, draft)
                draft.replace(self.path)

    @contextmanager
    def updating(self, names: Sequence[str]) -> Iterator[Path]:
        """Yield a draft folder, whose files of these names then replace the output's, in order."""
        yield (draft := self.new_draft())
        names = [name for name in names if (draft / name).exists()]
        taken = [self.name / name for name in names if (self.path / name).exists()]
        if taken and not self.kind.is_at(self.path):
            raise _not_ours(taken[0], f"part of {self.kind.name}")
        with uninterrupted():
            for name in names:
                (self.path / name).parent.mkdir(parents=True, exist_ok=True)
                (draft / name).replace(self.path / name)

    def new_draft(self) -> Path:
        """Return an unused path, which is cleared when the output is released or next claimed."""
        _clear(self._work)
        return self._work / "draft"

    def _check(self, overwrite: bool) -> None:
        """Run `check_target` on the output, by the user's path unless that now leads elsewhere."""
        is_same = Path(os.path.realpath(self.name)) == self.path
        check_target(self.name if is_same else self.path, self.kind, overwrite)


@contextmanager
def claimed(out: Path, kind: OutputKind, inputs: Sequence[str | Path] = ()) -> Iterator[Output]:
    """Lock `out` for writing within the block, or raise `Busy` if another writer has it.

    The lock and the drafts are in a hidden folder beside it. If the output is an existing folder,
    it also gets a hidden folder inside, which is on the same disk and needs no permission to write
    in the parent.
    """
    check_apart(out, inputs)
    path = Path(os.path.realpath(out))
    is_folder = bool(kind.strays) and path.is_dir()
    folders = [path / _WORK_INSIDE] if is_folder else []
    if not is_folder or (path.name and can_write(path.parent)):
        folders.insert(0, _work_beside(path))
    if not is_folder and os.path.ismount(path):
        raise InputError(f"{out} is mounted by itself, so it cannot be replaced. Mount its folder.")
    with ExitStack() as held:
        for work in folders:
            held.enter_context(_locked_work_folder(work, path, out))
        held.enter_context(explaining_a_full_disk(out, work))
        yield Output(out, path, kind, work)


@contextmanager
def replacing(
    out: Path, kind: OutputKind, overwrite: bool, inputs: Sequence[str | Path] = ()
) -> Iterator[Path]:
    """Lock `out` and yield a draft's path. The draft replaces `out` if the block completes."""
    check_apart(out, inputs)
    check_target(out, kind, overwrite=True)  # before a lock is put beside what is not ours
    with claimed(out, kind) as output, output.replacing(overwrite) as draft:
        yield draft


def check_apart(out: Path, inputs: Sequence[str | Path]) -> None:
    target = Path(os.path.realpath(out))
    for source in (Path(source).resolve() for source in inputs):
        if source.is_relative_to(target) or target.is_relative_to(source):
            raise InputError(f"{out} would change the input {source}; write somewhere else.")


def check_target(out: Path, kind: OutputKind, overwrite: bool) -> None:
    if is_vacant(out, kind):
        return
    if not kind.is_at(out):
        raise _not_ours(out, kind.name)
    if kind.strays and (strays := kind.strays(out)):
        raise InputError(
            f"{out} holds {strays[0].relative_to(out)}, which GraphCast Explorer did not write, "
            "so it is never replaced. Move that, or write somewhere else."
        )
    if not overwrite:
        raise InputError(f"{out} exists. Add --overwrite to replace it, or write somewhere else.")


def check_same(out: Path, draft: Path) -> None:
    """Raise `InputError` if `out` holds a result that differs from the draft."""
    if out.is_file() and out.stat().st_size and not filecmp.cmp(draft, out, shallow=False):
        raise InputError(
            f"{out} holds other results, so nothing was written. Add --overwrite to replace them, "
            "or write somewhere else."
        )


def is_vacant(out: Path, kind: OutputKind) -> bool:
    if out.is_dir():
        return bool(kind.strays) and not entries(out)
    return not out.exists() or (not kind.strays and out.is_file() and not out.stat().st_size)


def entries(folder: Path) -> list[Path]:
    """Return what a folder holds, without drafts and the system's own entries."""
    return [e for e in folder.iterdir() if e.name not in (_WORK_INSIDE, *_OF_THE_SYSTEM)]


def copy_entries(folder: Path, new_folder: Path) -> None:
    shutil.copytree(folder, new_folder, ignore=lambda *_: (_WORK_INSIDE, *_OF_THE_SYSTEM))


def all_entries(folder: Path) -> Iterator[Path]:
    """Yield the folder's `entries`, and what they hold at any depth."""
    return (path for entry in entries(folder) for path in (entry, *entry.rglob("*")))


def foreign_files(folder: Path, own_name: re.Pattern[str]) -> list[Path]:
    """Return the files in the folder, at any depth, whose names do not match `own_name`."""
    unknown = (path for path in all_entries(folder) if not own_name.fullmatch(path.name))
    return [p for p in unknown if p.is_file() and p.name not in _OF_THE_SYSTEM]


def remove(path: Path, kind: OutputKind, only: Iterable[str] | None = None) -> None:
    """Remove `path`, or `only` those entries of it, if it has the marker of `kind`.

    Files that others put in it stay.
    """
    if not kind.is_at(path):
        return
    if not kind.strays:
        path.unlink(missing_ok=True)
        return
    strays = kind.strays(path)
    for entry in list(path.iterdir()) if only is None else [path / name for name in only]:
        if not any(stray.is_relative_to(entry) for stray in strays):
            _delete(entry)
    if only is None:
        remove_if_empty(path)


def remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def rename(path: Path, kind: OutputKind, target: Path) -> None:
    """Rename `path` to `target`, if it has the marker of `kind` and `target` does not exist."""
    if kind.is_at(path) and not target.exists():
        path.rename(target)


def write_whole(path: Path, *parts: bytes) -> None:
    """Write an internal file atomically. The caller must keep other writers away."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(PARTIAL + path.name)
    try:
        with draft.open("wb") as stream:
            stream.writelines(parts)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def append(path: Path, lines: Iterable[str]) -> None:
    """Append lines to an internal text file, creating it if necessary."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", encoding="utf-8", newline="\n") as stream:
        stream.writelines(f"{line}\n" for line in lines)


def scratch_folder() -> Path:
    """Return a new temporary folder that lasts as long as the process."""
    folder = Path(tempfile.mkdtemp(prefix="graphcast-"))
    discard = partial(shutil.rmtree, folder, ignore_errors=True)
    atexit.register(discard)
    clean_when_stopped(discard)
    return folder


@contextmanager
def scratch() -> Iterator[Path]:
    """Yield a new temporary folder that lasts as long as the block."""
    folder = tempfile.TemporaryDirectory(prefix="graphcast-", ignore_cleanup_errors=True)
    with folder, cleaning_if_stopped(folder.cleanup):
        yield Path(folder.name)


def _not_ours(path: Path, what: str) -> InputError:
    return InputError(
        f"{path} is not {what} that GraphCast Explorer wrote, so it is never replaced, even with "
        "--overwrite. Move it, or write somewhere else."
    )


def _work_beside(path: Path) -> Path:
    name = os.fsencode(path.name)
    short = path.name if len(name) <= _LONGEST_NAME else hashlib.sha256(name).hexdigest()
    return path.with_name(PARTIAL + short)


@contextmanager
def _locked_work_folder(work: Path, path: Path, out: Path) -> Iterator[None]:
    held = lock(work / "lock", timeout=0)

    def release() -> None:
        with uninterrupted():
            if not (work / "outgoing").exists():  # else the next writer finishes the exchange
                _clear(work)
            with suppress(OSError):  # Windows removes it on release
                (work / "lock").unlink()
            held.release()
            remove_if_empty(work)

    try:
        work.parent.mkdir(parents=True, exist_ok=True)
        held.acquire()
    except (TimeoutError, FileNotFoundError) as error:  # its holder may be just removing it
        if work.parent.is_dir() and can_write(work.parent):
            raise Busy(f"Another run is writing {out}. Wait, or write somewhere else.") from None
        raise InputError(f"Cannot write in {work.parent}.") from error
    except OSError as error:
        remove_if_empty(work)
        raise InputError(f"Cannot write in {work.parent} ({error.strerror}).") from error
    try:
        with cleaning_if_stopped(release):
            _exchange_entries(path, work)
            yield
    finally:
        release()


def _exchange_entries(folder: Path, work: Path) -> None:
    """Replace the folder's outgoing entries by the draft's.

    If the process is killed midway, calling this again finishes the exchange.
    """
    outgoing, draft, incoming = (work / name for name in ("outgoing", "draft", "incoming"))
    if not outgoing.exists():
        return
    if draft.exists():
        (work / "replaced").mkdir(exist_ok=True)
        for name in sorted(json.loads(outgoing.read_bytes()), key=lambda n: n not in _OPENED_BY):
            with suppress(FileNotFoundError):
                (folder / name).rename(work / "replaced" / name)
        draft.rename(incoming)
    for entry in sorted(incoming.iterdir(), key=lambda entry: entry.name in _OPENED_BY):
        entry.rename(folder / entry.name)
    outgoing.unlink()


def _clear(work: Path) -> None:
    for name in "draft", "incoming", "replaced", f"{PARTIAL}outgoing":
        _delete(work / name)


def _delete(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
