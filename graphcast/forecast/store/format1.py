"""Migrate stores of format 1, which have no checksums and no version of the numerics.

Frames that are complete and finite are kept, and get their checksums then. So a bit that flipped
before the migration goes unnoticed.
"""

from __future__ import annotations

import hashlib
import json
from functools import partial
from itertools import takewhile
from typing import TYPE_CHECKING, Any

import numpy as np

from graphcast._util import checksums
from graphcast._util.identity import stored_repr
from graphcast._util.progress import Progress
from graphcast._util.stopping import uninterrupted
from graphcast.forecast.numerics import numerics_version
from graphcast.forecast.store.resumable import Contents, Record, Store, frame_keys
from graphcast.forecast.store.writer import open_group
from graphcast.graph import Grid
from graphcast.weather.fitting import hash_inputs
from graphcast.weather.sources.store_format import RECORD, STORE_FORMAT

if TYPE_CHECKING:  # they need torch
    from graphcast.forecast.spec import ForecastSpec

NUMERICS = 1


def upgraded(record: Record) -> Record:
    return record | {"format": STORE_FORMAT, "numerics": NUMERICS}


def folder_name(spec: ForecastSpec, on_progress: Progress) -> str | None:
    """Return this forecast's folder name in format 1, or None if that format cannot hold it.

    It cannot if the forecast has several changes, or if the numerics have changed since.
    """
    model, grid = spec.model, Grid.of(spec.weather)
    if len(spec.changes) > 1 or numerics_version(model, grid) != NUMERICS:
        return None
    change = stored_repr(spec.changes[0] if spec.changes else None)
    facts = 1, model.checkpoint.digest, str(model.dtype), change, str(spec.init), grid
    digest = hashlib.sha256(f"({', '.join(map(stored_repr, facts))})".encode())
    hash_inputs(digest, spec.weather, spec.init, on_progress)
    return digest.hexdigest()[:32]


def migrate(store: Store, contents: Contents, digests: dict[int, str | None]) -> None:
    """Record checksums for the intact frames at each position, then mark the new format."""
    group = open_group(store.path)
    arrays = {str(name): group[name] for name in contents.layout}
    for position, digest in digests.items():
        whole = takewhile(partial(_is_whole, arrays, position), range(1, contents.steps + 1))
        frames = [checksums.of(store.path, frame_keys(arrays, (position,), lead)) for lead in whole]
        checksums.write(store.path, position, [{"spec": digest}, *frames])
    with uninterrupted():
        store.seal(contents)
        group.attrs[RECORD] = json.dumps(contents.record)
        store.consolidate()


def _is_whole(arrays: dict[str, Any], position: int, lead: int) -> bool:
    try:  # a missing chunk reads as NaN
        return all(np.isfinite(array[position, lead - 1]).all() for array in arrays.values())
    except Exception:  # each codec has its own exception for a damaged chunk
        return False
