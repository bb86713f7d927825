"""Label tensors: a forecast's in WeatherBench 2's layout, and the network's columns by name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import xarray as xr

from graphcast.graph import Grid
from graphcast.model.channels import CURRENT, Channels, Columns
from graphcast.model.forcings import FORCINGS, SUN
from graphcast.model.rollout import Frame
from graphcast.weather.grids import AXIS_ATTRIBUTES, FORECAST_AXES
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

    def arrays(self, frame: Frame) -> dict[str, np.ndarray]:
        """Return each variable as ([level,] latitude, longitude), with ascending levels."""
        levels = list(self.channels.task.pressure_levels)
        order = slice(None) if levels == sorted(levels) else np.argsort(levels)  # a slice is a view
        planes = {name: v.numpy().reshape(-1, *self.grid.shape) for name, v in frame.items()}
        return {name: v[order if self.channels.is_aloft(name) else 0] for name, v in planes.items()}

    def one_lead(self, frame: Frame, step: int, init: np.datetime64) -> xr.Dataset:
        """Return the frame as the lead that lies `step` steps after `init`."""
        arrays = {name: values[None, None] for name, values in self.arrays(frame).items()}
        return self._dataset(arrays, np.array([init]), np.array([step * STEP]))

    def layout(self) -> xr.Dataset:
        """Return an empty forecast with one step's variables and axes, and no initial time."""
        aloft = len(self.channels.task.pressure_levels), *self.grid.shape
        arrays = {
            name: np.empty((0, 1, *(aloft if self.channels.is_aloft(name) else aloft[1:])), "f4")
            for name in self.channels.outputs
        }
        return self._dataset(arrays, np.array([], "datetime64[ns]"), leads(1))

    def _dataset(
        self, arrays: Mapping[str, np.ndarray], times: np.ndarray, lead_times: np.ndarray
    ) -> xr.Dataset:
        """Label arrays that are on (time, lead, [level,] latitude, longitude)."""
        axes_of = {5: FORECAST_AXES, 4: tuple(axis for axis in FORECAST_AXES if axis != "level")}
        fields = {n: (axes_of[v.ndim], v, Meaning(n).attributes) for n, v in arrays.items()}
        attributes = AXIS_ATTRIBUTES | {
            "time": {"standard_name": "forecast_reference_time"},
            "prediction_timedelta": {"standard_name": "forecast_period"},
        }
        levels = sorted(self.channels.task.pressure_levels)
        labels = times, lead_times, levels, self.grid.latitude, self.grid.longitude
        axes = zip(FORECAST_AXES, labels, strict=True)
        used = axes_of[max(values.ndim for values in arrays.values())]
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
