"""The training loss of a run, and its gradient back through the rollout."""

from dataclasses import dataclass

import pandas as pd
import xarray as xr

from graphcast import probe
from graphcast.forecast import digest_of
from graphcast.weather import LEAD, at_times, fetching, in_table_order
from graphcast_explorer.analysis.prepared import prepared_by_the_model
from graphcast_explorer.session.run import Run
from graphcast_explorer.tasks.jobs import Job

PASSES = 3  # what unrolling a step and going back through it cost, in steps of a forecast


@dataclass(frozen=True, eq=False)
class LossShares:
    """The loss at one lead. Each table has "Weight" and "Loss", in percent of their sums."""

    lead: int
    loss: float
    by_latitude: pd.DataFrame
    by_level: pd.DataFrame  # among the variables that have levels
    by_variable: pd.DataFrame
    lacking: int  # variables without a truth


def leads_with_a_truth(run: Run, steps: int) -> list[int]:
    times = run.pairing.truth.indexes["time"]
    return [lead for lead in range(1, steps + 1) if run.valid_time(lead) in times]


def loss_shares(job: Job, run: Run, lead: int) -> LossShares:
    found = run.model.loss(run.frames[lead - 1], run.data.weather).squeeze(["time", LEAD])
    weights = found.area_weight * found.level_weight * found.variable_weight
    terms = xr.Dataset({"Weight": weights, "Loss": found.terms}).to_dataframe().dropna()

    def shares(table: pd.DataFrame, by: str) -> pd.DataFrame:
        sums = table.groupby(by)[["Weight", "Loss"]].sum()
        return 100 * sums / sums.sum()

    by_variable = shares(terms, "output_name")
    return LossShares(
        lead,
        found.loss.item(),
        shares(terms, "latitude"),
        shares(terms[terms.output_level > 0], "output_level"),
        by_variable.loc[in_table_order(by_variable.index)],
        len(run.model.channels.outputs) - len(by_variable),
    )


def unrolled(job: Job, run: Run, steps: int) -> xr.Dataset:
    """Return the result of `Model.backpropagate`."""
    stored, truth = run.stored(job), run.known_at(steps)
    truth = at_times(truth[[n for n in run.layout if n in truth]], run.valid_time(steps))
    with fetching(truth):
        key = "unrolled", steps, digest_of([field.values for field in truth.values()])

    def work(shared: Job) -> xr.Dataset:
        return probe.backpropagate(run.model, run.data.weather, run.init, steps, shared.advance_to)

    return prepared_by_the_model(job, stored, key, work).load()
