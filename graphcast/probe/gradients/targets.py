"""Define the forecast values that gradients are taken of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from graphcast._util.errors import InputError
from graphcast.graph import Grid
from graphcast.graph.sphere import Place, check_place
from graphcast.model.channels import Channels
from graphcast.model.forecaster import Forecaster
from graphcast.model.frames import to_frame
from graphcast.model.rollout import Frame, State, filled, missing
from graphcast.model.step import Step
from graphcast.probe.arguments import column_of, on_device
from graphcast.verify.align.comparable import matching
from graphcast.verify.regions import Region, box_of, inside, name_of
from graphcast.weather.coverage import NEAR_A_STORM, is_whole
from graphcast.weather.layouts.names import name_in
from graphcast.weather.meaning import meanings
from graphcast.weather.opening import Sources, open_weather
from graphcast.weather.sources.transfer_size import at_times, fetching
from graphcast.weather.times import STEP, format_time
from graphcast.weather.variables import CYCLONE_EXISTS, describe, field_name

Objective = Callable[[State], Tensor | None]
"""A state's term in the sum that is differentiated, if it has one. The initial state may too."""


@dataclass(frozen=True)
class Target:
    """A field's value at a place, or its area mean over a region."""

    variable: str
    level: int | None
    place: Place | Region
    change: bool = False  # whether the target is the value less its initial value

    @staticmethod
    def of(
        variable: str,
        level: int | None,
        place: Place | None,
        region: Region | None,
        change: bool,
        error: bool,
    ) -> "Target":
        if change and error:
            raise InputError("Expected `change` or `error`, got both.")
        if place is not None and region is not None:
            raise InputError("Expected a `place` or a `region`, got both.")
        if place is not None:
            check_place(place)
        elif region is not None:
            box_of(region)
        elif not error:
            raise InputError("Expected a `place` or a `region` for the target.")
        where = next(given for given in (place, region, "global") if given is not None)
        return (ErrorTarget if error else Target)(variable, level, where, change)

    @property
    def is_a_region(self) -> bool:
        return isinstance(self.place, str) or len(self.place) == 4

    @property
    def noun(self) -> str:
        return ("change of " if self.change else "") + ("mean " if self.is_a_region else "")

    @property
    def label(self) -> str:
        """The target in a sentence, such as "mean temperature at 850 hPa"."""
        name = field_name(self.variable, self.level)
        return self.noun + name[0].lower() + name[1:]

    def for_model(self, channels: Channels) -> Self:
        """Return the target under the model's name for its variable, or raise `InputError`."""
        name = name_in(channels.outputs, self.variable)
        if name not in channels.outputs:
            known = ", ".join(channels.outputs)
            raise InputError(f"This model does not forecast {name}, only {known}.")
        column_of(channels, name, self.level)
        return replace(self, variable=name)

    def attributes(self, first: Step, steps: int) -> dict[str, Any]:
        grid, where = first.graph.grid, dict[str, Any]()
        if self.is_a_region:
            where["target_region"] = name_of(self.place)  # type: ignore[arg-type]
        else:
            row, column = grid.nearest_point(*self.place)  # type: ignore[arg-type, misc]
            where.update(
                target_latitude=grid.latitude[row], target_longitude=grid.longitude[column]
            )
        level = "" if self.level is None else f" at {self.level} hPa"
        return {
            "target": self.noun + self.variable + level,
            "target_time": format_time(first.init + steps * STEP),
            **where,
            "model": first.model.name,
        }

    def objective(self, first: Step, weather: Sources, steps: int) -> Objective:
        weights = on_device(self._weights(first), first)
        subtracts = self.change and self.variable in first.model.channels.task.weather_inputs

        def term(state: State) -> Tensor | None:
            sign = 1 if state.step == steps else -1 if subtracts and not state.step else 0
            if not sign:
                return None
            return sign * self._near_storms(weights, state) @ self._field(first, state.current)

        return term

    def _near_storms(self, weights: Tensor, state: State) -> Tensor:
        """Limit the weights of a cyclone's measure to where the forecast has one."""
        if describe(self.variable).only != "near storms" or CYCLONE_EXISTS not in state.current:
            return weights
        near = weights * (state.current[CYCLONE_EXISTS][:, 0] > NEAR_A_STORM)
        if not near.any():
            raise InputError(
                f"The forecast has no cyclone there, so {self.variable} means nothing."
            )
        return near / near.sum()

    def _field(self, first: Step, frame: Frame) -> Tensor:
        channels = first.model.channels
        column = column_of(channels, self.variable, self.level)
        return filled(frame, channels)[self.variable][:, column]

    def _weights(self, first: Step) -> np.ndarray:
        """Return each point's share in the target, as (point,). One without a value has none."""
        grid = first.graph.grid
        where: Any = self.place
        if self.is_a_region:
            weights = grid.point_areas() * inside(grid, where)
            if not weights.any():
                raise InputError(f"No grid point lies in the region {name_of(where)}.")
        else:
            weights = np.zeros(grid.size)
            weights[np.ravel_multi_index(grid.nearest_point(*where), grid.shape)] = 1
        if self.variable in first.model.channels.fills:
            weights *= ~missing(first.state, self.variable)[:, 0].cpu().numpy()
            if not weights.any():
                raise InputError(f"There is no {self.variable} there. Choose a place at sea.")
        return weights / weights.sum()


@dataclass(frozen=True)
class ErrorTarget(Target):
    """The root-mean-square error of a field, against what the weather has at the valid time."""

    @property
    def noun(self) -> str:
        return "root-mean-square error of " if self.is_a_region else "absolute error of "

    def objective(self, first: Step, weather: Sources, steps: int) -> Objective:
        if describe(self.variable).only == "near storms":
            raise InputError(f"{self.variable} has no error away from storms. Score its tracks.")
        roots = on_device(self._weights(first) ** 0.5, first)
        times = np.array([first.init + steps * STEP])
        (truth,) = true_frames(first.model, first.graph.grid, weather, times, [self.variable])

        def term(state: State) -> Tensor | None:
            if state.step != steps:
                return None
            error = self._field(first, state.current) - self._field(first, truth)
            return torch.linalg.vector_norm(roots * error)

        return term


def true_frames(
    model: Forecaster,
    grid: Grid,
    weather: Sources,
    times: np.ndarray,
    names: Sequence[str] | None = None,
) -> list[Frame]:
    """Return the true frames at these times, with the named variables or else all there are."""
    truth = matching(model.layout(grid), open_weather(weather), "weather")
    known = [n for n, m in meanings(truth).items() if m.is_state and not m.forecast_up_to]
    if lacking := [name for name in names or () if name not in known]:
        raise InputError(f"The weather has no analysis of {lacking[0]} to compare with.")
    truth, frames = truth[list(names or known)], []
    levels: dict[Any, Any] = (
        {"level": list(model.channels.task.pressure_levels)} if "level" in truth.dims else {}
    )
    for time in times:
        with fetching(at_times(truth, time)):
            frames.append(
                to_frame(truth.reindex(levels | {"time": [time]}).isel(time=0), model.device)
            )
        if not all(is_whole(name, v.cpu().numpy()) for name, v in frames[-1].items()):
            raise InputError(
                f"This needs the true weather at {format_time(time)}, and the data lacks all or a "
                "part of it. Take fewer steps, or an earlier initial time."
            )
    return frames
