"""Stream activations to a resumable Zarr store, in which a date is a forecast of one frame."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np
import xarray as xr

from graphcast._util import checksums
from graphcast._util.errors import InputError, check_path
from graphcast._util.writing import OutputKind
from graphcast.forecast.batch import Batch
from graphcast.forecast.digest import digest_of
from graphcast.forecast.request import Request
from graphcast.forecast.spec import ForecastSpec
from graphcast.forecast.store.resumable import (
    SITE,
    Contents,
    Position,
    Store,
    common_record,
    strays_in_store,
)
from graphcast.forecast.store.writer import open_group
from graphcast.forecast.workers import Workers
from graphcast.graph import Grid
from graphcast.model.changes import Numbers
from graphcast.model.signals import Site, Watcher
from graphcast.model.step import Step
from graphcast.probe.features.activations import layout, planned, read_out
from graphcast.weather.origin import credited
from graphcast.weather.sources.store_format import FINISHED, RECORD
from graphcast.weather.times import Time

ACTIVATIONS = OutputKind(
    "a store of activations",
    lambda path: checksums.is_sealed(path) and SITE in Store(path).record,
    strays_in_store,
)


class ActivationStore(Store):
    @staticmethod
    def kind() -> OutputKind:
        return ACTIVATIONS

    def extend(
        self, position: Position, spec: ForecastSpec, steps: int, watch: Watcher | None = None
    ) -> Iterator[int]:
        fingerprint, site = self.fingerprint, self.record[SITE]
        with self.open() as stored:
            values = read_out(Step(spec.model, *spec.model.start(spec.weather, spec.init)), stored)
        checksums.write(self.path, position[0], [{"spec": spec.digest}])
        array = open_group(self.path)[site]
        keys = [f"{site}/{position[0]}.{layer}.0.0" for layer in range(len(values))]
        with self.writing(position, spec, fingerprint, keys):
            array[position] = values
        yield 1


@dataclass(frozen=True, eq=False)
class ActivationRequest(Request):
    site: Site = "mesh_nodes"
    layers: Numbers | None = None

    store: ClassVar[type[Store]] = ActivationStore
    title: ClassVar[str] = "Collecting activations"
    if_unfinished: ClassVar[str] = ""

    def _planned(self, wanted: Time | Iterable[Time] | None) -> tuple[xr.Dataset, np.ndarray]:
        return planned(self.loaded, self.data, wanted)

    def _contents(self, times: np.ndarray) -> Contents:
        grid = Grid.of(self.fitted)
        like = layout(self.loaded, self.loaded.architecture.graph(grid), self.site, self.layers)
        own = {SITE: self.site, "layers": like.layer.values.tolist(), "grid": digest_of(grid)}
        record = common_record(self.loaded, like, grid, 1) | own
        return Contents(credited(like, self.fitted), times, record)


def check_suffix(out: Path) -> None:
    if out.suffix != ".zarr":
        raise InputError(f"Expected the store's name to end in .zarr, got {out}.")


def write_activations(
    request: ActivationRequest,
    inits: Time | Iterable[Time] | None,
    out: Path,
    overwrite: bool,
    progress: bool | None,
) -> xr.Dataset:
    """Fill the store in this process, and return it."""
    check_suffix(out)
    Batch(request, request.plan(inits), Workers(), progress=progress).write(out, overwrite)
    return open_activations(out)


def open_activations(path: str | os.PathLike[str]) -> xr.Dataset:
    """Open a store that `Model.activations` or `graphcast activations` wrote.

    Args:
        path: The store's folder.

    Returns:
        The activations, lazily. Reading a part that is damaged raises `InputError`.
    """
    check_path(path=path)
    store = Store(Path(path).expanduser())
    if SITE not in store.record:
        raise InputError(f"There is no store of activations at {path}.")
    store.is_sound()  # which refuses a later format
    stored = store.open()
    if not (done := stored[FINISHED].values != 0).all():
        raise InputError(
            f"{path} is unfinished: it has {done.sum():,} of {done.size:,} dates. Run the same "
            "call or command again to finish it."
        )
    del stored.attrs[RECORD]
    return stored.drop_vars(FINISHED)
