"""Label tensors: a forecast's in WeatherBench 2's layout, and the network's columns by name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
import xarray as xr
from torch import Tensor

from graphcast.graph import Grid
from graphcast.model.channels import CURRENT, Channels, Columns
from graphcast.model.forcings import FORCINGS, SUN
from graphcast.model.rollout import State
from graphcast.weather.grids import AXIS_ATTRIBUTES, FORECAST_AXES
from graphcast.weather.lazy import Indexer, lazy_variable
from graphcast.weather.meaning import Meaning
from graphcast.weather.provenance import with_provenance
from graphcast.weather.times import STEP, leads
from graphcast.weather.variables import describe

POSITION = "latitude_sin", "longitude_cos", "longitude_sin"  # a point's node features


@dataclass(frozen=True)
class ForecastLabels:
    """The variables, axes and attributes of one model's forecasts on one grid."""

    channels: Channels
    grid: Grid
    attributes: Mapping[str, str]

    def one_lead(self, state: State) -> xr.Dataset:
        """Return the state's latest frame, lazily: only what is read of it leaves the device."""
        names = [name for name in self.channels.outputs if name in state.current]
        fields = {name: self._lazy(name, state.current[name]) for name in names}
        return self._dataset(fields, np.array([state.init]), np.array([state.step * STEP]))

    def layout(self) -> xr.Dataset:
        """Return an empty forecast with one step's variables and axes, and no initial time."""
        sizes = {name: self._sizes(name) | {"time": 0} for name in self.channels.outputs}
        fields = {n: xr.Variable(own, np.empty([*own.values()], "f4")) for n, own in sizes.items()}
        return self._dataset(fields, np.array([], "datetime64[ns]"), leads(1))

    def _sizes(self, name: str) -> dict[str, int]:
        sizes = dict(
            zip(FORECAST_AXES, (1, 1, self.channels.width(name), *self.grid.shape), strict=True)
        )
        return {a: n for a, n in sizes.items() if a != "level" or self.channels.is_aloft(name)}

    def _lazy(self, name: str, values: Tensor) -> xr.Variable:
        ascending, sizes = np.argsort(self.channels.levels(name)), self._sizes(name)

        def read(at: Indexer) -> np.ndarray:
            wanted = {axis: np.arange(size)[at[axis]] for axis, size in sizes.items()}
            part = values.detach().unflatten(0, self.grid.shape)
            levels = ascending[wanted.get("level", slice(None))]
            for axis, positions in enumerate((wanted["latitude"], wanted["longitude"], levels)):
                if not np.array_equal(positions, np.arange(part.shape[axis])):
                    part = part.index_select(axis, torch.as_tensor(positions, device=part.device))
            # A copy, which can be changed without harm.
            planes = (
                part.permute(2, 0, 1).clone(memory_format=torch.contiguous_format).cpu().numpy()
            )
            shape = [len(positions) for positions in wanted.values()]
            return planes.reshape(shape) if shape[:2] == [1, 1] else np.resize(planes, shape)

        return lazy_variable(sizes, read)

    def _dataset(
        self, fields: Mapping[str, xr.Variable], times: np.ndarray, lead_times: np.ndarray
    ) -> xr.Dataset:
        for name, field in fields.items():
            field.attrs = Meaning(name).attributes
        attributes = AXIS_ATTRIBUTES | {
            "time": {"standard_name": "forecast_reference_time"},
            "prediction_timedelta": {"standard_name": "forecast_period"},
        }
        levels = sorted(self.channels.task.pressure_levels)
        labels = times, lead_times, levels, self.grid.latitude, self.grid.longitude
        axes = zip(FORECAST_AXES, labels, strict=True)
        used = {axis for field in fields.values() for axis in field.dims}
        coordinates = {
            axis: (axis, np.asarray(v), attributes[axis]) for axis, v in axes if axis in used
        }
        forecast = with_provenance(xr.Dataset(fields, coordinates, {"Conventions": "CF-1.8"}))
        return forecast.assign_attrs(self.attributes)


def input_coordinates(columns: Columns) -> dict[str, tuple]:
    """Return the coordinates of the axis `input`, whose labels are like "temperature 850 -6h"."""
    constant = {*columns.task.static_inputs, *POSITION}
    named = [(n, level, frame) for n, frame in columns.inputs for level in columns.levels(n)]
    names, levels, frames = zip(*named, *((n, 0, CURRENT) for n in POSITION), strict=True)
    hours = [6 * (frame - CURRENT) for frame in frames]
    groups = [
        "constant" if n in constant else "forcing" if n in FORCINGS else "weather" for n in names
    ]
    suffixes = ["" if n in constant else f" {h:+}h" for n, h in zip(names, hours, strict=True)]
    return _coordinates("input", names, levels, suffixes) | {
        "input_hours": ("input", hours),
        "input_group": ("input", groups),
    }


def output_coordinates(columns: Columns) -> dict[str, tuple]:
    """Return the coordinates of the axis `output`, whose labels are like "temperature 850"."""
    named = [(name, level) for name in columns.outputs for level in columns.levels(name)]
    names, levels = zip(*named, strict=True)
    return _coordinates("output", names, levels, [""] * len(names))


def _coordinates(
    axis: str, names: Sequence[str], levels: Sequence[int], suffixes: Sequence[str]
) -> dict[str, tuple]:
    columns = zip(names, levels, suffixes, strict=True)
    units = {n: "J m-2" if n == SUN else describe(n).quantity.units for n in set(names)}
    return {
        axis: (axis, [n + (f" {level}" if level else "") + end for n, level, end in columns]),
        f"{axis}_name": (axis, list(names)),
        f"{axis}_level": (axis, list(levels)),
        f"{axis}_units": (axis, [units[name] for name in names]),
    }
