"""Unpack a zip of weather into the temporary folder."""

import shutil
import zipfile
from functools import cache
from pathlib import Path

from graphcast._util import zips
from graphcast._util.errors import InputError
from graphcast._util.netcdf import Stamp, signature, stamp
from graphcast._util.writing import scratch_folder
from graphcast.weather.sources.locate import contents


def is_zip(path: Path) -> bool:
    return path.is_file() and signature(path).startswith(b"PK")


def unzipped(path: Path) -> list[Path]:
    """Return the weather files in the zip, and in any zips within it, which share its limit."""
    return _unzipped(path.resolve(), stamp(path))


@cache
def _unzipped(path: Path, _version: Stamp) -> list[Path]:
    allowed, files, pending = zips.allowance(path), [], [path]
    while pending:
        if not is_zip(member := pending.pop(0)):
            files.append(member)
            continue
        with zipfile.ZipFile(member) as archive:
            size, folder = zips.unpacked_size(archive, path, allowed), scratch_folder()
            if size > shutil.disk_usage(folder).free:
                raise InputError(
                    f"{folder.parent} has no room to unpack {path}. Unzip it elsewhere."
                )
            archive.extractall(folder, [n for n in archive.namelist() if "__MACOSX" not in n])
        allowed -= size
        pending += contents(folder)
    return files
