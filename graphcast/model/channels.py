"""Define the order and the normalisation of the network's input and output columns."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import xarray as xr

from graphcast._util.errors import refuse_if_any
from graphcast.model.config import Task
from graphcast.model.forcings import FORCINGS
from graphcast.weather.fitting import Needs
from graphcast.weather.variables import describe

NODE_FEATURES = 3
PREVIOUS, CURRENT, NEXT = range(3)


@dataclass(frozen=True, eq=False)
class Statistics:
    mean: xr.Dataset
    stddev: xr.Dataset
    diffs_stddev: xr.Dataset


@dataclass(frozen=True, eq=False)
class Columns:
    """The order of a task's input and output columns, which needs no statistics."""

    task: Task

    @cached_property
    def inputs(self) -> list[tuple[str, int]]:
        """The (variable, frame) pairs, in the order of the input columns."""
        static = self.task.static_inputs
        return [
            (name, frame)
            for name in sorted(self.task.input_variables)
            for frame in ((CURRENT,) if name in static else (PREVIOUS, CURRENT))
        ] + [(name, NEXT) for name in sorted(self.task.forcing_variables)]

    @cached_property
    def outputs(self) -> list[str]:
        return sorted(self.task.target_variables)

    @property
    def input_width(self) -> int:
        return sum(self.width(name) for name, _ in self.inputs) + NODE_FEATURES

    @property
    def output_width(self) -> int:
        return sum(self.width(name) for name in self.outputs)

    def is_aloft(self, name: str) -> bool:
        return describe(name).kind == "aloft"

    def width(self, name: str) -> int:
        return len(self.levels(name))

    def levels(self, name: str) -> tuple[int, ...]:
        """Return the level of each of a variable's columns in hPa, which is 0 if it has none."""
        return self.task.pressure_levels if self.is_aloft(name) else (0,)

    @property
    def input_sum(self) -> str:
        """How the inputs add up: the weather's two frames, the forcings, and the constants."""
        weather, levels = self.task.weather_inputs, len(self.task.pressure_levels)
        aloft = sum(map(self.is_aloft, weather))
        frame = [f"{len(weather) - aloft}"] * (aloft < len(weather))
        frame += [f"{aloft} × {levels}"] * (aloft > 0)
        frames_of = Counter(name for name, _ in self.inputs if name in FORCINGS)
        forcings = [f"{count} × {frames}" for frames, count in Counter(frames_of.values()).items()]
        constants = sum(map(self.width, self.task.static_inputs)) + NODE_FEATURES
        terms = f"({' + '.join(frame) or 0}) × 2", *forcings, str(constants)
        return f"{' + '.join(terms)} = {self.input_width}"


@dataclass(frozen=True, eq=False)
class Channels(Columns):
    """A checkpoint's columns, with the statistics that normalise them.

    Attributes:
        fills: The value that the network gets where a variable is NaN, as the sea's temperature is
            over land. The forecast is NaN wherever either input frame was.
        sigmoid_offsets: The outputs that pass through a sigmoid, and what is added before it.
        loss_weights: Each variable's weight in the loss, if it is not the table's.
    """

    statistics: Statistics
    fills: Mapping[str, float] = field(default_factory=dict)
    sigmoid_offsets: Mapping[str, float] = field(default_factory=dict)
    loss_weights: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        everything = {name for name, _ in self.inputs} | set(self.outputs)
        problems = []
        for table, values in vars(self.statistics).items():
            names = sorted(self.task.weather_inputs if table == "diffs_stddev" else everything)
            if absent := [name for name in names if name not in values]:
                problems.append(f"{table} lacks {', '.join(absent)}")
            elif gappy := [n for n in names if not np.isfinite(self.statistic(table, n)).all()]:
                problems.append(f"{table} lacks some level of {', '.join(gappy)}")
        refuse_if_any(problems, "The statistics do not fit the checkpoint")

    def is_aloft(self, name: str) -> bool:
        return "level" in self.statistics.mean.variables[name].dims

    def statistic(self, table: str, name: str) -> np.ndarray:
        """Return a statistic of a variable, with one value for each of its columns."""
        values = getattr(self.statistics, table)[name]
        if "level" in values.dims:
            values = values.reindex(level=list(self.task.pressure_levels))
        return np.atleast_1d(values.values)

    def output_scale(self, name: str) -> np.ndarray:
        """Return the standard deviations that scale the network's output for a variable.

        A variable that is also an input is predicted as a 6-hour change, and any other as a value.
        """
        return self.statistic(
            "diffs_stddev" if name in self.task.input_variables else "stddev", name
        )

    def loss_weight(self, name: str) -> float:
        return self.loss_weights.get(name, describe(name).loss_weight)

    def needs(self, resolution: float) -> Needs:
        changing = self.task.weather_inputs
        return Needs(
            surface=tuple(name for name in changing if not self.is_aloft(name)),
            aloft=tuple(name for name in changing if self.is_aloft(name)),
            static=self.task.static_inputs,
            levels=self.task.pressure_levels,
            resolution=resolution,
            at_sea=tuple(self.fills),
        )
