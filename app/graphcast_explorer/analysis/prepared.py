"""Slow results, which `--prepare` keeps on disk for the day of a talk."""

from collections.abc import Callable

import xarray as xr

from graphcast.forecast import StoredResults, digest_of
from graphcast_explorer.tasks.jobs import Job


def prepared(
    job: Job, stored: StoredResults, key: tuple, compute: Callable[[], xr.Dataset]
) -> xr.Dataset:
    """Return the stored result, or compute it. `key` holds all else that it depends on."""
    name = f"result-{digest_of(key)}"
    if (result := stored.result(name)) is None:
        result = compute()
    if job.prepares:
        stored.keep(name, result)
    return result
