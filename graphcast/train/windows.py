"""Offer windows of weather as a torch dataset, for a training loop of the user's own."""

import torch

from graphcast._util.errors import InputError
from graphcast.model.checks.planning import check_steps
from graphcast.model.module import Module
from graphcast.model.rollout import Frame, State
from graphcast.train import periods
from graphcast.train.examples import Examples
from graphcast.train.screening import TrainingCheck
from graphcast.weather.opening import Sources, open_weather
from graphcast.weather.times import STEP, format_time


class Windows(torch.utils.data.Dataset):
    """Every initial state that the weather has, with the true frames that follow it.

    An item is a `State` and a list of frames, on the CPU. Give a `DataLoader` `batch_size=None`,
    since the network takes one state at a time.

    Args:
        net: The result of `Model.module`.
        weather: Anything that `open_weather` takes. It is read as needed if it is large or remote.
        steps: The number of true frames in a window.

    Attributes:
        times: The initial time of each window. None spans a gap in the data.
    """

    def __init__(self, net: Module, weather: Sources, steps: int = 1) -> None:
        check_steps(steps)
        opened = open_weather(weather)
        suited = periods.suited(opened, net.model.checkpoint)
        self._examples = Examples(
            suited, TrainingCheck(suited, net.model.channels, net.model.architecture.takes_gaps)
        )
        self._steps, self.times = steps, self._examples.starts(steps)
        if not len(self.times):
            raise InputError(f"The weather has no {steps + 2} complete frames 6 hours apart.")
        net.state(opened, self.times[0])  # which refuses another grid, and wrong units

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, index: int) -> tuple[State, list[Frame]]:
        time = self.times[index]
        if not (window := self._examples.window(time, self._steps, torch.device("cpu"))):
            span = " to ".join(format_time(time + lead * STEP) for lead in (-1, self._steps))
            raise InputError(f"The weather has missing values from {span}. Drop those times.")
        # Copies, so that a loop which adds noise in place does not spoil later windows.
        previous, current, *truths = ({n: v.clone() for n, v in f.items()} for f in window[1])
        return State.start(previous, current, time, self._examples.grid), truths
