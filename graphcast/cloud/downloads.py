"""Download weights, statistics and samples once. DeepMind's keep their bucket's layout.

A file gets its name only after its length and the bucket's MD5 are verified, and so is its SHA-256
where that is known. Other weights are checked by the zip's own CRCs, and a sample by opening it. A
lock lets simultaneous downloads share one transfer. An intact file that merely has an official name
is never replaced.
"""

import hashlib
import os
import re
import shutil
import time
import zipfile
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from urllib.parse import quote, unquote

from graphcast._util.errors import InputError
from graphcast._util.netcdf import open_netcdf
from graphcast._util.progress import Progress, progress_bar
from graphcast._util.writing import PARTIAL, Busy, OutputKind, claimed, remove, rename
from graphcast.cloud import transfer
from graphcast.cloud.storage import format_size, home, note_unwritable, writable

BUCKET = "gs://dm_graphcast/graphcast"
_UNFINISHED = OutputKind("an unfinished download", lambda path: path.name.startswith(PARTIAL))


@dataclass(frozen=True)
class File:
    key: str  # under the bucket, and under GRAPHCAST_HOME
    size: int  # in bytes, roughly
    sha256: str = ""  # where it is known
    source: str = ""  # its URL, if it is not in GraphCast's part of DeepMind's bucket

    @property
    def url(self) -> str:
        return self.source or f"{BUCKET}/{self.key}"

    @property
    def path(self) -> Path:
        """The path where the file is, or will be.

        A file that was fetched by hand may also lie in GRAPHCAST_HOME itself.
        """
        places = self.target, home() / self.key, home() / Path(self.key).name
        return next(filter(Path.exists, places), places[0])

    @property
    def target(self) -> Path:
        """The path that a download writes to."""
        folder, _, name = self.key.partition("/")
        return writable(folder) / name

    @property
    def unfinished_prefix(self) -> str:
        """How the name of an unfinished download starts. It ends in the server's version."""
        return f"{PARTIAL}{hashlib.sha256(self.key.encode()).hexdigest()[:12]}-"

    @property
    def unfinished(self) -> list[Path]:
        return list(self.target.parent.glob(f"{self.unfinished_prefix}*"))

    @property
    def kind(self) -> OutputKind:
        return OutputKind("a download", self._is_a_download)

    def remove(self) -> None:
        if self.path != home() / self.key or not self.kind.is_at(self.path):
            raise InputError(f"{self.path} was put there by hand, so it is left to you to delete.")
        remove(self.path, self.kind)

    def _is_a_download(self, path: Path) -> bool:
        """Return whether `path` is this file or a damaged copy, and not another intact file."""
        is_whole = not replace(self, sha256="").fault(path)
        return not is_whole or not self.fault(path) or path.stat().st_size == self.size

    def fault(self, path: Path) -> str:
        """Return why the file at `path` is not an intact copy of this one, or "" if it is."""
        try:
            if self.sha256:
                with path.open("rb") as stream:
                    found = hashlib.file_digest(stream, "sha256").hexdigest()
                return "" if found == self.sha256 else "its SHA-256 is not the official file's"
            if self.key.endswith((".npz", ".pt")):
                with zipfile.ZipFile(path) as archive:
                    return "it fails its own checksum" if archive.testzip() else ""
            open_netcdf(path).close()
        except Exception:  # each format has its own exceptions for a broken file
            return "it is incomplete or damaged"
        return ""


@dataclass(frozen=True)
class Download:
    title: str
    about: str
    licence: str
    files: tuple[File, ...]

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)

    @property
    def is_here(self) -> bool:
        return all(file.path.exists() for file in self.files)

    @property
    def own_files(self) -> list[File]:
        """All but the statistics and configuration, which are small and may be shared."""
        return [file for file in self.files if file not in (*STATISTICS, *CONFIGS.values())]

    def fetch(self) -> Path:
        """Download the files that are absent or damaged, and return the first file's path."""
        fetch(self.files, self.title)
        return self.files[0].path


# fmt: off
STATISTICS = (
    File("stats/mean_by_level.nc", 5776,
         "e6e724b94cd27707903cdc5cf5784d420bab306f722e631f4455e25c96da9931"),
    File("stats/stddev_by_level.nc", 5776,
         "29f941d8c34906b87a1745f93b2308d1e169ec9bbdc4c5491479c771fe92c3cb"),
    File("stats/diffs_stddev_by_level.nc", 4416,
         "e688fc51fe72e1dc897678ef5ce9889add64e28e13f3cec4758d8e47d429c1ce"),
)
# fmt: on


def _model(title: str, about: str, description: str, sha256: str = "") -> Download:
    weights = File(f"params/{title} - {description}.npz", 145_000_000, sha256)
    return Download(title, about, "CC BY 4.0, Google DeepMind", (weights, *STATISTICS))


def _frame_bytes(resolution: float, levels: int) -> int:
    return 4 * (6 * levels + 6) * round((180 / resolution + 1) * 360 / resolution)


def _sample(source: str, resolution: float, levels: int, steps: int) -> Download:
    name = f"source-{source}_date-2022-01-01_res-{resolution}_levels-{levels}_steps-{steps:02}.nc"
    return Download(
        f"DeepMind's {source.upper()} sample",
        f"{resolution:g}°, {levels} levels, {6 * steps} hours from 2022-01-01 06:00",
        "Copernicus Climate Change Service terms" if source == "era5" else "ECMWF's terms",
        (File(f"dataset/{name}", (steps + 2) * _frame_bytes(resolution, levels)),),
    )


def _of_weathernext2(key: str, size: int) -> File:
    name = re.sub("[<:]", "_", key) if os.name == "nt" else key  # as a browser saves it there
    return File(name, size, source=f"gs://dm_graphcast/weathernext2/{key}")


def _weathernext2(title: str, about: str, year: int, size: int, trainings: int) -> Download:
    """`year` is the first that the weights have not seen."""
    ends = [f"_model{n + 1}" for n in range(trainings)] if trainings > 1 else [""]
    weights = (_of_weathernext2(f"params/{title}_<{year}{end}.npz", size) for end in ends)
    return Download(title, about, "CC BY 4.0, Google DeepMind", (*weights, CONFIGS[title]))


def _milton(resolution: float, steps: int) -> Download:
    name = (
        f"source-hres_forecast_init-2024-10-07 00:00:00_res-{resolution}_levels-13_steps-{steps:02}"
    )
    return Download(
        "DeepMind's sample of Hurricane Milton",
        f"{resolution:g}°, 13 levels, Hurricane Milton for {6 * steps} hours from 2024-10-07",
        "ECMWF's terms",
        (_of_weathernext2(f"dataset/{name}.nc", (steps + 2) * _frame_bytes(resolution, 13)),),
    )


_CONFIGS_AT = (
    "github://google-deepmind/weathernext/9c034db1ff412d5db6cbe6bb0c5c9afc5a267719/"
    "weathernext/weathernext2/configs"
)
CONFIGS = {
    name: File(f"configs/{name}.json", size, sha256, f"{_CONFIGS_AT}/{name}.json")
    for name, size, sha256 in (
        (
            "WeatherNextCyclones_Mini",
            2_239_772,
            "89dadcc2d20c302701a03e6f88627ca5bee52d870b5330ddd712e3b3e84987ef",
        ),
        (
            "WeatherNextCyclones",
            2_240_095,
            "78ecd9cd76fbda7ffcff1473f7d5da839dc613f226ec029c181f2d39db23bb41",
        ),
        (
            "WeatherNext2",
            2_241_863,
            "f1c6f3e3eb80aef78cc08c6aa142099ac2cfa2fc0a97582e6014ae1a1df1c422",
        ),
    )
}
MODELS = {
    "small": _model(
        "GraphCast_small",
        "1°, 13 levels; runs on a laptop",
        "ERA5 1979-2015 - resolution 1.0 - pressure levels 13 - mesh 2to5 - "
        "precipitation input and output",
        "e9438d8ad31ca6e1d3397a33b2508f4bbb6ec16aed84629f9a64712bf756bc29",
    ),
    "operational": _model(
        "GraphCast_operational",
        "0.25°, 13 levels; starts from HRES analyses, without rain",
        "ERA5-HRES 1979-2021 - resolution 0.25 - pressure levels 13 - mesh 2to6 - "
        "precipitation output only",
    ),
    "graphcast": _model(
        "GraphCast",
        "0.25°, 37 levels; the paper's model",
        "ERA5 1979-2017 - resolution 0.25 - pressure levels 37 - mesh 2to6 - "
        "precipitation input and output",
        "4e8cf600f3f402ebb430483e782b94648cef57bb757dec24dd7b11760d3fbacc",
    ),
    "weathernext2-mini": _weathernext2(
        "WeatherNextCyclones_Mini", "1°, 13 levels; ensembles on a laptop", 2024, 226_897_594, 1
    ),
    "weathernext2": _weathernext2(
        "WeatherNext2", "0.25°, 13 levels; four trainings, with 100 m winds", 2025, 735_000_000, 4
    ),
    "weathernext-cyclones": _weathernext2(
        "WeatherNextCyclones", "0.25°, 13 levels; four trainings", 2025, 735_000_000, 4
    ),
}
SAMPLES = {
    name + ("" if steps == 4 else f":{steps}"): _sample(source, resolution, levels, steps)
    for name, source, resolution, levels, lengths in (
        ("sample", "era5", 1.0, 13, (4, 1, 12, 20, 40)),
        ("sample-0.25", "era5", 0.25, 13, (4, 1, 12)),
        ("sample-37-levels", "era5", 0.25, 37, (4, 1, 12)),
        ("sample-hres", "hres", 0.25, 13, (4, 1, 12)),
    )
    for steps in lengths
} | {
    name + ("" if steps == 4 else f":{steps}"): _milton(resolution, steps)
    for name, resolution in (("sample-milton", 1.0), ("sample-milton-0.25", 0.25))
    for steps in (4, 1, 12, 20, 30)
}
_FEATURES = "theodoremacmillan/sae-graphcast-k32-lat4096-lay08"
_FEATURES_FILE = "sae_step0334221_t2300M.pt"
DICTIONARIES = {
    _FEATURES: Download(
        "MacMillan and Ouellette's features",
        "4,096 sparse features of the paper's model",
        "its authors' terms",
        (
            File(
                f"dictionaries/{_FEATURES_FILE}",
                17_000_000,  # the weights alone
                source=f"hf://{_FEATURES}/{_FEATURES_FILE}",
            ),
        ),
    )
}
DOWNLOADS = MODELS | SAMPLES | DICTIONARIES


def fetch(files: Sequence[File], title: str, on_progress: Progress | None = None) -> None:
    """Download the files that are absent or damaged. Each is put in place once it is verified."""
    wanted = [file for file in dict.fromkeys(files) if file.fault(file.path)]
    if not wanted:
        return
    total, before = sum(file.size for file in wanted), 0
    with progress_bar(title, total, unit="B", show=on_progress or True) as on_progress:
        for number, file in enumerate(wanted):
            try:
                with closing(_download(file)) as shares:
                    for share in shares:
                        on_progress((before + share * file.size) / total)
            except transfer.TransferError as error:
                raise error.reworded(_by_hand(title, error, wanted[number:])) from None
            except OSError as error:
                raise InputError(_by_hand(title, error, wanted[number:])) from None
            before += file.size
        on_progress(1)


def _download(file: File) -> Generator[float, None, None]:
    if (target := file.target) != home() / file.key:
        note_unwritable()
    while True:
        with suppress(Busy), claimed(target, file.kind) as output:
            if file.fault(target):
                with output.replacing(overwrite=True) as draft:
                    yield from _transfer(file, draft)
            return
        yield 0  # so that waiting for another download of it can be cancelled
        time.sleep(0.2)


def _transfer(file: File, draft: Path) -> Iterator[float]:
    """Fetch what an earlier try has left to do. That is kept unless it turns out to be damaged."""
    begun, headers = next(iter(file.unfinished), None), {}
    start = max(0, begun.stat().st_size - 1) if begun else 0  # a range cannot be empty
    if begun:
        headers["If-Range"] = unquote(begun.name.removeprefix(file.unfinished_prefix))
    with transfer.Transfer(file.url, slice(start, None) if start else None, headers) as answer:
        version = answer.headers.get("ETag") or answer.headers.get("Last-Modified", "")
        part = file.target.with_name(file.unfinished_prefix + quote(version, safe="")[:200])
        if begun and answer.status in (200, 206, 416) and (answer.status, part) != (206, begun):
            remove(begun, _UNFINISHED)
            if answer.status != 200:  # it was of another version
                return (yield from _transfer(file, draft))
            start = 0
        rest = int(answer.headers.get("Content-Length", file.size - start))
        if rest > shutil.disk_usage(draft.parent).free:
            raise InputError(f"{file.target.parent} has no room for {format_size(rest)}.")
        try:
            with part.open("a+b") as stream:
                stream.truncate(start if part == begun else 0)
                stream.seek(0)
                digest = hashlib.file_digest(stream, partial(hashlib.md5, usedforsecurity=False))
                for block in answer.blocks(digest):
                    stream.write(block)
                    yield min(1, stream.tell() / (start + rest))
        except transfer.DamageError:
            remove(part, _UNFINISHED)
            raise
        finally:
            if part.exists() and not part.stat().st_size:
                remove(part, _UNFINISHED)
    rename(part, _UNFINISHED, draft)
    if fault := file.fault(draft):
        raise transfer.TransferError(fault)


def clear_unfinished() -> None:
    """Remove what stopped downloads have left for their next try."""
    for file in {file for item in DOWNLOADS.values() for file in item.files}:
        for part in file.unfinished:
            with suppress(Busy), claimed(file.target, file.kind):
                remove(part, _UNFINISHED)


def _by_hand(title: str, reason: Exception, files: Sequence[File]) -> str:
    lines = [f"Cannot download {title}: {reason}. Try again, or fetch by hand:"]
    for file in files:
        damaged = (
            f" (the copy there is no use: {file.fault(file.path)})" if file.path.exists() else ""
        )
        lines.append(f"- {transfer.address(file.url)}\n  into {file.path.parent}{damaged}")
    return "\n".join(lines)
