"""Step the weather forward in physical units: normalise, run the network, add the change."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

import numpy as np
import torch
from torch import Tensor

from graphcast.graph import Grid
from graphcast.model.channels import NODE_FEATURES, Channels
from graphcast.model.forcings import forcings
from graphcast.model.networks.forward_pass import ForwardPass
from graphcast.model.networks.interface import Network
from graphcast.model.noise import Draw, NoiseSource
from graphcast.model.signals import Signal, Signals, Watcher, run_through
from graphcast.weather.times import STEP

Frame = dict[str, Tensor]
"""The variables at one time, each a (point, level) tensor in float32."""
UNMASKED = "{} before masking"  # in a frame, the prediction that the loss scores


@dataclass(frozen=True, eq=False)
class State:
    """The two frames that a step starts from, with their static fields and forcings.

    Attributes:
        previous: The frame 6 hours before `time`.
        current: The frame at `time`. A frame maps each variable's name to a (point, level) tensor
            in SI units, whose points run along the rows of the grid, from south to north.
        time: The valid time of `current`.
        init: The initial time of the forecast.
    """

    previous: Frame = field(repr=False)
    current: Frame = field(repr=False)
    time: np.datetime64
    init: np.datetime64

    @classmethod
    def start(
        cls,
        previous: Frame,
        current: Frame,
        time: np.datetime64,
        grid: Grid,
        frozen_at: np.datetime64 | None = None,
    ) -> Self:
        """Return the initial state of two frames of weather."""
        device = next(iter(current.values())).device
        moments = (time - STEP, time) if frozen_at is None else (frozen_at, frozen_at)
        earlier, now = (forcings(moment, grid, device) for moment in moments)
        return cls(previous | earlier, current | now, time, time)

    @property
    def step(self) -> int:
        """The number of steps that were taken since the initial time."""
        return int((self.time - self.init) // STEP)

    def to(self, device: str | torch.device) -> Self:
        """Return the state on another device."""
        return self.map_frames(lambda frame: {name: v.to(device) for name, v in frame.items()})

    def detach(self) -> Self:
        """Return the state without the history of its gradients."""
        return self.map_frames(lambda frame: {name: v.detach() for name, v in frame.items()})

    def map_frames(self, function: Callable[[Frame], Frame]) -> Self:
        """Return the state with the `function` applied to each of its two frames."""
        return replace(self, previous=function(self.previous), current=function(self.current))


@dataclass(frozen=True, eq=False)
class Packed:
    """The network's normalised input, built a chunk at a time because it is 2 GB at 0.25°."""

    columns: list[Tensor]
    mean: Tensor
    stddev: Tensor

    def __len__(self) -> int:
        return len(self.columns[0])

    def __getitem__(self, rows: slice | np.ndarray) -> Tensor:
        return torch.cat([c[rows] for c in self.columns], 1).sub_(self.mean).div_(self.stddev)


class Normalisation:
    def __init__(self, channels: Channels, device: torch.device) -> None:
        def tensor(values: np.ndarray) -> Tensor:
            return torch.tensor(values, dtype=torch.float32, device=device)

        def over_inputs(table: str, for_features: float) -> Tensor:
            columns = [channels.statistic(table, name) for name, _ in channels.inputs]
            return tensor(np.concatenate([*columns, [for_features] * NODE_FEATURES]))

        self.channels = channels
        self.input_mean, self.input_stddev = over_inputs("mean", 0), over_inputs("stddev", 1)
        self.output_scale = {name: tensor(channels.output_scale(name)) for name in channels.outputs}
        self.output_mean = {
            name: tensor(channels.statistic("mean", name))
            for name in channels.outputs
            if name not in channels.task.input_variables
        }

    def pack(self, frames: tuple[Frame, Frame, Frame], node_features: Tensor) -> "Packed":
        whole = [filled(frame, self.channels) for frame in frames]
        columns = [whole[frame][name] for name, frame in self.channels.inputs]
        return Packed([*columns, node_features], self.input_mean, self.input_stddev)

    def unpack(self, outputs: Tensor, current: Frame) -> Frame:
        bases, scales = filled(current, self.channels) | self.output_mean, self.output_scale
        split = outputs.split([len(scale) for scale in scales.values()], dim=1)
        pieces = dict(zip(scales, split, strict=True))
        for name, offset in self.channels.sigmoid_offsets.items():
            pieces[name] = torch.sigmoid(pieces[name] + offset)
        return {name: torch.addcmul(bases[name], pieces[name], scales[name]) for name in scales}

    def gaps(self, state: State) -> Frame:
        """Return where either input frame has to be filled, for each variable that may be."""
        return {name: missing(state, name) for name in self.channels.fills}

    def masked(self, predicted: Frame, gaps: Frame) -> Frame:
        """Return the prediction with NaN in the inputs' `gaps`."""
        masked = dict(predicted)
        for name, gap in gaps.items():
            masked[name] = predicted[name].masked_fill(gap, torch.nan)
            masked[UNMASKED.format(name)] = predicted[name]
        return masked


def missing(state: State, name: str) -> Tensor:
    return state.previous[name].isnan() | state.current[name].isnan()


def filled(frame: Frame, channels: Channels) -> Frame:
    """Return the frame with the checkpoint's fill values in place of NaN."""
    fills = ((name, fill) for name, fill in channels.fills.items() if name in frame)
    return frame | {
        name: frame[name].masked_fill(frame[name].isnan(), fill) for name, fill in fills
    }


@dataclass(frozen=True, eq=False)
class Stepper:
    network: Network
    normalisation: Normalisation
    frozen_at: np.datetime64 | None = None  # the time whose forcings every frame gets, if any
    adjustments: tuple[Callable[[Frame], Frame], ...] = ()  # of each step's prediction, in order
    watchers: tuple[Watcher, ...] = ()  # of every signal, in order
    noise: NoiseSource = field(default_factory=Draw)

    def followed_by(self, adjust: Callable[[Frame], Frame]) -> "Stepper":
        return replace(self, adjustments=(*self.adjustments, adjust))

    def watched_by(self, *watchers: Watcher | None) -> "Stepper":
        return replace(self, watchers=(*self.watchers, *filter(None, watchers)))

    def start(self, previous: Frame, current: Frame, time: np.datetime64) -> State:
        return State.start(previous, current, time, self.network.wiring.grid, self.frozen_at)

    def step(self, state: State) -> State:
        signals, finish = self.begin(state)
        del state  # unless the caller keeps it, the earlier frame is freed once it is embedded
        return finish(run_through(signals))

    def checkpointed_step(self, state: State) -> State:
        """Take a step with gradient checkpointing, for gradients that would not otherwise fit."""
        inputs, finish = self.around_the_network(state)
        return finish(
            self.forward_pass(state).checkpointed(inputs, partial(self.show, state.step + 1))
        )

    def begin(self, state: State) -> tuple[Signals, Callable[[Tensor], State]]:
        """Return the network's signals, and a function that turns its output into a state."""
        inputs, finish = self.around_the_network(state)
        signals = self.forward_pass(state).signals(inputs)
        return map(partial(self.show, state.step + 1), signals), finish

    def noise_after(self, state: State) -> Tensor:
        """Return the noise of the step that starts from the state."""
        return self.noise(state.init, state.step + 1, self.network.noise_size)

    def forward_pass(self, state: State) -> ForwardPass:
        return self.network.given(self.noise_after(state))

    def show(self, step: int, signal: Signal) -> Signal:
        """Tell the signal its step, and pass it through the watchers."""
        signal.step = step
        for watch in self.watchers:
            watch(signal)
        return signal

    def around_the_network(self, state: State) -> tuple[Packed, Callable[[Tensor], State]]:
        """Return the network's input, and a function that turns its output into a state."""
        time, wiring = state.time + STEP, self.network.wiring
        moment = time if self.frozen_at is None else self.frozen_at
        known = forcings(moment, wiring.grid, self.normalisation.input_mean.device)
        frames, current, init = (state.previous, state.current, known), state.current, state.init
        gaps = self.normalisation.gaps(state)

        def finish(outputs: Tensor) -> State:
            predicted = self.normalisation.unpack(outputs, current)
            for adjust in self.adjustments:
                predicted = adjust(predicted)
            predicted = self.normalisation.masked(predicted, gaps)
            return State(current, current | known | predicted, time, init)

        return self.normalisation.pack(frames, wiring.grid_features), finish

    def rollout(self, state: State, steps: int) -> Iterator[State]:
        latest = [state]  # handed over to each step, which can then free the earlier frame
        del state
        for _ in range(steps):
            with torch.no_grad():  # a hook may bring weights of its own
                latest.append(self.step(latest.pop()))
            yield latest[0]
