"""Changes that add to the weather: once to both input frames, or to each step's result."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError, check_finite, refuse_if_any
from graphcast.graph import Grid, to_xyz
from graphcast.graph.sphere import Place
from graphcast.model.changes import Change
from graphcast.model.rollout import Frame, State, Stepper
from graphcast.model.step import Step
from graphcast.probe.arguments import column_of, distances, on_device
from graphcast.weather.grids import PLANE, on_grid_of, positions
from graphcast.weather.layouts.canonical import grouped
from graphcast.weather.layouts.names import name_in
from graphcast.weather.opening import open_weather
from graphcast.weather.provenance import left_out_of
from graphcast.weather.times import LEAD
from graphcast.weather.values import impossible
from graphcast.weather.variables import describe

Increments = Mapping[str, np.ndarray]
"""What is added to each variable in SI units, as arrays that broadcast to (point, level)."""
_NEGLIGIBLE_WATER = 1e-4  # in kg/kg or m


class Increment(Change):
    """A change that adds `increments` to both input frames, or with `every_step` to each result."""

    every_step: bool = False

    def increments(self, step: Step, frame: Frame) -> Increments:
        raise NotImplementedError

    def initial_state(self, step: Step) -> State:
        if self.every_step:
            return step.state
        return step.state.map_frames(lambda frame: _plus(self._checked(step, frame), frame))

    def stepper(self, step: Step) -> Stepper:
        if not self.every_step:
            return step.stepper
        return step.stepper.followed_by(partial(_plus, self._checked(step, step.state.current)))

    def _checked(self, step: Step, frame: Frame) -> Frame:
        """Return the increments as tensors, unless no atmosphere could have the result."""
        added = {name: on_device(v, step) for name, v in self.increments(step, frame).items()}
        problems = []
        for name, values in added.items():
            result = frame[name] + values
            known = result[~frame[name].isnan()]
            low, high = known.min().item(), known.max().item()
            if clause := impossible(name, low, high):
                problems.append(clause)
            elif describe(name).quantity.never_negative:
                drained = result < frame[name].clamp(max=0) - _NEGLIGIBLE_WATER
                problems += [f"{name} becomes negative, down to {low:.2g}"] if drained.any() else []
        refuse_if_any(problems, f"This {type(self).__name__} cannot be applied")
        return added


@dataclass(frozen=True)
class Bump(Increment):
    """A change that adds a smooth bump to one variable in both input frames.

    Args:
        place: The bump's centre, as (latitude, longitude) in degrees.
        amount: What is added at the centre, in the variable's SI unit.
        radius_km: The distance at which the bump has faded to 0, as a squared cosine.
        variable: The long or short name of a variable that the model takes in and predicts.
        level: A pressure level in hPa. By default every level gets the bump.
    """

    place: Place
    amount: float = 2.0
    radius_km: float = 1000
    variable: str = "temperature"
    level: int | None = None

    def on(self, grid: Grid) -> np.ndarray:
        """Return the amount that is added at each point of the grid, as (point,)."""
        away = distances(to_xyz(*grid.points()), self.place, self.radius_km, "grid point")
        return self.amount * np.where(away < 1, np.cos(np.pi / 2 * away) ** 2, 0)

    def increments(self, step: Step, frame: Frame) -> Increments:
        check_finite(amount=self.amount)
        channels, name = step.model.channels, input_called(step, self.variable)
        on_level = np.ones(channels.width(name))
        if self.level is not None:
            on_level = np.eye(len(on_level))[column_of(channels, name, self.level)]
        return {name: np.outer(self.on(step.graph.grid), on_level)}


@dataclass(frozen=True, eq=False)
class Add(Increment):
    """A change that adds any fields to the weather, the terrain and land-sea mask included.

    Args:
        dataset: The amounts, under any names and in any units that `open_weather` knows. They
            are on the model's grid, a part of it, or a finer grid that contains it. Points and
            levels that are left out get nothing, and a field without an axis is the same along it.
        every_step: Whether to add them to each step's result, and not to the two input frames.
    """

    dataset: xr.Dataset
    every_step: bool = False

    def increments(self, step: Step, frame: Frame) -> Increments:
        channels, grid = step.model.channels, step.graph.grid
        added = {}
        for given, field in _in_si_units(self.dataset, grid).items():
            name = input_called(step, str(given), statics=not self.every_step)
            if "level" in field.dims:
                for level in field.level.values.tolist():
                    column_of(channels, name, level)
                field = field.reindex(level=list(channels.task.pressure_levels), fill_value=0)
            added[name] = field.transpose(*PLANE, ...).values.reshape(grid.size, -1)
            if not np.isfinite(added[name]).all():
                raise InputError(f"Expected finite values to add to {name}; use 0 for none.")
        return added


def input_called(step: Step, name: str, statics: bool = False) -> str:
    """Return the model's name for one of its inputs."""
    task = step.model.channels.task
    known = [*task.weather_inputs, *(task.static_inputs if statics else ())]
    if (found := name_in(known, name)) in known:
        return found
    if name_in(task.static_inputs, name) in task.static_inputs:
        raise InputError(f"{name} does not change with time, so only `Add` changes it, and once.")
    raise InputError(f"This model takes no {name} in, only {', '.join(known)}.")


def _plus(added: Frame, frame: Frame) -> Frame:
    return frame | {name: frame[name] + values for name, values in added.items()}


def _in_si_units(given: xr.Dataset | xr.DataArray, grid: Grid) -> xr.Dataset:
    """Return increments under the table's names, on the grid."""
    if isinstance(given, xr.DataArray) and given.name is not None:
        given = given.to_dataset()
    if not (isinstance(given, xr.Dataset) and given.data_vars):
        raise InputError("Expected a Dataset, or a DataArray with a name, of what to add.")
    like = xr.Dataset(coords={"latitude": list(grid.latitude), "longitude": list(grid.longitude)})
    given = given.rename({axis[:3]: axis for axis in PLANE if axis[:3] in given.coords})
    given = given.expand_dims([a for a in PLANE if a in given.coords and not given[a].dims])
    once = [name for name in ("time", LEAD) if name in given.coords and given[name].size == 1]
    given = given.squeeze([name for name in once if name in given.dims]).drop_vars(once)
    if set(given.dims) <= {"level", *PLANE}:
        given = given.assign_coords({axis: like[axis] for axis in PLANE if axis not in given.dims})
        plane = given.latitude * given.longitude
        given = given.assign({name: field.broadcast_like(plane) for name, field in given.items()})
    # The difference from zero keeps a unit's scale and drops its offset: 2 °C is 2 K here.
    opened, zero = (open_weather(fields.astype(float)) for fields in (given, xr.zeros_like(given)))
    refuse_if_any(grouped(left_out_of(opened)), "Some fields cannot be added")
    fields = opened - zero
    if extra := [dim for dim, n in fields.sizes.items() if n > 1 and dim not in ("level", *PLANE)]:
        raise InputError(f"Expected one value of `{extra[0]}` in what is added; select one.")
    fields = fields.squeeze([dim for dim in fields.dims if dim not in ("level", *PLANE)], drop=True)
    for axis in PLANE:
        own = positions(fields, like, axis)
        gaps = np.diff(np.sort(own), append=own.min() + like.sizes[axis])
        if own.min() >= 0 and (gaps > 1).sum() == 1:  # one unbroken part of the grid
            part = fields.assign_coords({axis: like[axis].values[own]})
            fields = part.reindex({axis: like[axis]}, fill_value=0)
    return on_grid_of(like, fields)
