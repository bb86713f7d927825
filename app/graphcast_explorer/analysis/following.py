"""One place's numbers in one step, and the sizes of the network that they pass through."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from graphcast import probe
from graphcast.forecast import StoredResults, digest_of
from graphcast.graph import Place
from graphcast.plot import ColourScale
from graphcast_explorer.analysis.prepared import prepared, prepared_by_the_model
from graphcast_explorer.session.run import Run
from graphcast_explorer.tasks.jobs import Job


@dataclass(frozen=True, eq=False)
class Followed:
    number: int  # of the step
    numbers: xr.Dataset  # of `Model.follow`
    scale: ColourScale  # for the latent values of all stages

    @property
    def node(self) -> Place:
        return self.numbers.node_latitude.item(), self.numbers.node_longitude.item()


def followed(job: Job, run: Run, point: tuple[int, int], lead: int) -> Followed:
    """Follow the grid point of this row and column through the step that ends at `lead`."""
    stored, place = run.stored(job), place_of(run, point)
    key = "followed", lead, point

    def work(shared: Job) -> xr.Dataset:
        return probe.follow(run.step(lead), place, shared.following(run.model))

    numbers = prepared_by_the_model(job, stored, key, work).load()
    latents = np.concatenate([v.values.ravel() for v in numbers.values() if "channel" in v.dims])
    return Followed(
        lead, numbers, ColourScale.stretched(np.percentile(abs(latents), 95).item(), "")
    )


def place_of(run: Run, point: tuple[int, int]) -> Place:
    return run.grid.latitude[point[0]], run.grid.longitude[point[1]]


def truths(job: Job, run: Run, point: tuple[int, int], level: int, lead: int) -> dict[str, float]:
    """Return what the data has there for each predicted variable, in SI units."""
    found = {}
    for name in run.model.channels.outputs:
        job.check()
        with run.fetching_truth(name, level, range(lead, lead + 1)):
            if (values := run.observed(name, level, lead)) is not None:
                found[name] = float(values.reshape(run.grid.shape)[point])
    return {name: value for name, value in found.items() if np.isfinite(value)}


def sizes(job: Job, of: Run | str) -> xr.Dataset:
    """Return the blocks of a run's model on its grid, or those of an official model."""

    def blocks() -> xr.Dataset:
        table = of.model.summary(of.fitted) if isinstance(of, Run) else probe.summary(of)
        return table.reset_index().to_xarray().assign_attrs(inputs=table.attrs["inputs"])

    if isinstance(of, Run):
        return blocks()
    # Counting an official model's edges builds its graph, which takes seconds.
    return prepared(job, StoredResults(digest_of("sizes")), (of,), blocks)
