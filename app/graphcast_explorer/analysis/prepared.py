"""Slow results, which `--prepare` keeps on disk for the day of a talk."""

from collections.abc import Callable

import xarray as xr

from graphcast.forecast import StoredForecast, StoredResults, digest_of
from graphcast_explorer.tasks.jobs import Job
from graphcast_explorer.tasks.queues import MODEL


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


def prepared_by_the_model(
    job: Job, stored: StoredForecast, key: tuple, work: Callable[[Job], xr.Dataset]
) -> xr.Dataset:
    """Like `prepared`, for work that waits for the model's queue and that visitors share."""
    return prepared(job, stored, key, lambda: MODEL.share(job, (stored.spec, key), work))
