"""A run resumes from its stored frames exactly where the forecast was."""

import pytest
import torch

from tests.conftest import require

require("panel")

from graphcast.model import Step
from graphcast_explorer import Explorer
from graphcast_explorer.tasks.jobs import Job


@pytest.mark.usefixtures("home")
def test_a_step_from_stored_frames_is_the_step_that_is_run_up_to(tiny):
    run = Explorer(tiny.model(), tiny.weather()).state.run
    run.compute(3, Job(None))
    for number in 1, 2, 3, 4:
        resumed, direct = run.step(number), Step.of(run.model, run.fitted, run.init, number)
        assert (resumed.number, resumed.init) == (number, run.init)
        ours, theirs = (step.stepper.step(step.state).current for step in (resumed, direct))
        torch.testing.assert_close(ours, theirs, rtol=0, atol=0)
