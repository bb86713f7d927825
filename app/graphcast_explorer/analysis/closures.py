"""What the Lorenz 96 tab computes: the system's motion, and the training of a closure."""

from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from graphcast import lorenz96
from graphcast.forecast import StoredResults, digest_of, pin
from graphcast_explorer.analysis.prepared import prepared
from graphcast_explorer.tasks.jobs import Job
from graphcast_explorer.tasks.queues import LAB

SMOOTHING = 20  # updates in each point of the smoothed loss


@dataclass(frozen=True)
class Setup:
    """The settings that identify a training."""

    forcing: float
    coupling: float
    window: int
    dt: float
    neighbours: int

    @property
    def system(self) -> lorenz96.System:
        return lorenz96.System(self.forcing, self.coupling)

    def __str__(self) -> str:
        return ", ".join(f"{name} {value}" for name, value in asdict(self).items())


pin(Setup, "Setup", "forcing", "coupling", "window", "dt", "neighbours")


@dataclass(frozen=True, eq=False)
class Training:
    losses: tuple[float, ...]
    result: xr.Dataset  # of `lorenz96.experiment`


@dataclass(frozen=True, eq=False)
class Cloud:
    """The true subgrid term against X, and each closure's mean in bins of X."""

    log_counts: np.ndarray  # (term, X), NaN where there is no sample
    bounds: tuple[float, float, float, float]  # left, bottom, right and top
    means: pd.DataFrame


def simulate(job: Job, system: lorenz96.System) -> xr.Dataset:
    return lorenz96.simulate(system)


def train(job: Job, setup: Setup) -> Training:
    """Train in turn with other visitors. Meanwhile `job.so_far` holds the losses."""

    def work(task: Job) -> Training:
        def watch(done: float, losses: list[float]) -> None:
            count = len(losses) // SMOOTHING * SMOOTHING
            if count > len(task.so_far):
                task.so_far = tuple(losses[:count])
            task.advance_to(done)

        task.so_far = ()
        options: dict[str, Any] = {
            "window": setup.window,
            "dt": setup.dt,
            "neighbours": setup.neighbours,
        }
        compute = partial(lorenz96.experiment, setup.system, watch=watch, **options)
        result = prepared(job, StoredResults(digest_of("Lorenz 96")), (setup,), compute)
        return Training(tuple(result.loss.values.tolist()), result)

    return LAB.share(job, setup, work)


def cloud(job: Job, training: Training) -> Cloud:
    import datashader

    table = training.result.subgrid.T.to_pandas().assign(X=training.result.sample_X.values)
    across, up = ((table[name].min() - 0.5, table[name].max() + 0.5) for name in ("X", "truth"))
    counts = datashader.Canvas(300, 150, across, up).points(table, "X", "truth").values
    return Cloud(
        np.log10(counts, out=np.full(counts.shape, np.nan), where=counts > 0),
        (across[0], up[0], across[1], up[1]),
        table.groupby(pd.cut(table.X, 50), observed=True).mean(),
    )
