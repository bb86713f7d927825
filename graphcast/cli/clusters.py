"""What the commands that can use workers share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from graphcast.cli.options import from_anywhere
from graphcast.cli.reporting import say
from graphcast.forecast.batch import Batch
from graphcast.forecast.request import Request
from graphcast.forecast.workers import connected
from graphcast.model.lookup import is_bundled, is_official


def for_workers(
    model: str, stats: str | None, data: tuple[str, ...], scheduler: str | None
) -> dict[str, Any]:
    """Return a request's names, as paths that hold on a cluster's machines too."""
    if scheduler:
        model = model if is_official(model) or is_bundled(model) else from_anywhere(model)
        stats, data = stats and from_anywhere(stats), tuple(map(from_anywhere, data))
    return {"model": model, "stats": stats, "data": data}


@contextmanager
def planned(
    request: Request, wanted: np.ndarray | str | None, workers: int | None, scheduler: str | None
) -> Iterator[Batch]:
    with connected(workers, scheduler, torch.get_num_threads()) as cluster:
        (plan,) = cluster.map(Request.plan, request, [wanted])
        if plan.note:
            say(plan.note)
        yield Batch(request, plan, cluster, say)
