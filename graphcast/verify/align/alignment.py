"""Cut a forecast, its truth and its baselines down to what they share, reading no values."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError, refuse_if_any
from graphcast._util.literals import Regrid
from graphcast.graph import Grid
from graphcast.verify import regions
from graphcast.verify.align.common_grid import (
    averaged,
    globe_around,
    on_shared_points,
    thinned,
)
from graphcast.verify.align.comparable import (
    as_truth,
    check_levels,
    matching,
    parts_left_out,
    scorable,
    unmatched,
    unusable_in,
)
from graphcast.verify.regions import By, Groups, Region
from graphcast.weather.derived import RECIPES, derive, shared_levels, why_not
from graphcast.weather.fitting import forecasts_left_out, snapshot_problems
from graphcast.weather.grids import PLANE, on_grid_of
from graphcast.weather.lazy import is_filled
from graphcast.weather.selection import select
from graphcast.weather.starts import feed_of
from graphcast.weather.times import HOUR, LEAD, among, format_time


@dataclass(frozen=True, eq=False)
class Aligned:
    """A forecast and the datasets that it is compared with, all on the forecast's grid.

    The others may lack some of its variables, levels and times. `normals` is the climatology.
    """

    forecast: xr.Dataset
    truth: xr.Dataset
    normals: xr.Dataset
    baseline: xr.Dataset
    baseline_truth: xr.Dataset
    statics: xr.Dataset
    uncut: xr.Dataset  # the fields and levels that were asked for, at all their times and points
    columns: dict[str, list[int]]  # the levels that went into each field of a whole column
    unscored: dict[str, str]  # why a variable or file is not scored
    remarks: list[str]  # sentences on what was done to the inputs
    _groups: dict[tuple, Groups] = field(default_factory=dict)

    @cached_property
    def grid(self) -> Grid:
        return Grid.of(self.forecast)

    @cached_property
    def _globe(self) -> Grid:
        return globe_around(self.forecast, self.uncut)

    @cached_property
    def areas(self) -> np.ndarray:
        """The area of each grid point's cell on the unit sphere, as (point,)."""
        rows = np.searchsorted(self._globe.latitude, self.grid.latitude)
        return np.repeat(self._globe.row_areas()[rows], len(self.grid.longitude))

    def areas_in(self, region: Region) -> np.ndarray:
        areas = self.areas * regions.inside(self.grid, region)
        if not areas.any():
            raise InputError("The data has no point in this region.")
        return areas

    def coverage(self, chosen: tuple[Region, ...]) -> np.ndarray:
        """Return the share of each region's area that the grid points cover."""
        rows = self.areas[:: len(self.grid.longitude)]
        own = np.array([regions.area(self.grid, rows, region) for region in chosen])
        whole = [regions.area(self._globe, self._globe.row_areas(), region) for region in chosen]
        return np.divide(own, whole, out=np.zeros(len(chosen)), where=own > 0)

    def groups(self, by: By, chosen: tuple[Region, ...]) -> Groups:
        if (by, chosen) not in self._groups:
            if by == "region":
                groups = regions.by_region(self.grid, self.areas, chosen)
            elif by == "terrain":
                terrain = self.static("geopotential_at_surface", "Error by terrain height")
                groups = regions.by_terrain(self.areas_in(chosen[0]), terrain)
            elif by == "latitude":
                groups = regions.by_latitude(self.grid, self.areas)
            else:
                groups = regions.by_point(self.grid)
            self._groups[by, chosen] = groups
        return self._groups[by, chosen]

    def static(self, name: str, purpose: str) -> np.ndarray:
        if name not in self.statics:
            raise InputError(f"{purpose} needs {name}, which the truth lacks.")
        return self.statics[name].transpose(*PLANE).values.ravel()


def align(
    inputs: dict[str, xr.Dataset], variables: Sequence[str], levels: Sequence[int], regrid: Regrid
) -> Aligned:
    """Bring the inputs to their shared variables, levels, times and points.

    `inputs` has the keys "forecast" and "truth", and optionally "climatology", and "baseline" with
    "baseline's truth".
    """
    forecast, names, unscored = scorable(inputs["forecast"], variables)
    derived = [name for name in names if name not in forecast]
    check_levels(forecast, names if variables else (), levels)  # or the truth would be blamed
    sources = [s for name in names for s in (RECIPES[name].inputs if name in derived else [name])]
    inputs = inputs | {"forecast": select(forecast, sources, (), "The forecast")}
    unscored |= parts_left_out(inputs)
    inputs, regridded = averaged(inputs, regrid)
    forecast = whole = inputs["forecast"]
    for role in (role for role in inputs if role not in ("forecast", "climatology")):
        forecast = on_shared_points(forecast, inputs[role], role)
    truth, remarks = as_truth(inputs["truth"], inputs)
    baseline, baseline_truth = xr.Dataset(), xr.Dataset()
    if "baseline" in inputs:
        forecast, baseline = _with_baseline(forecast, inputs["baseline"])
        baseline_truth, _ = as_truth(inputs["baseline's truth"], inputs)
        baseline_truth = _usable_truth(baseline, baseline_truth, "baseline's truth")
    observed = _usable_truth(forecast, truth, "truth")
    unscored |= unmatched(forecast, truth, "truth")
    forecast = forecast[list(observed)]
    if "level" in observed.dims:
        forecast = forecast.sel(level=observed.level.values)
    columns = _columns(derived, forecast, observed)
    normals = xr.Dataset()
    if "climatology" in inputs:
        normals = normals_for(forecast, inputs["climatology"], derived, observed)
    forecast, observed, baseline, baseline_truth = (
        _with_derived(fields, derived, columns)
        for fields in (forecast, observed, baseline, baseline_truth)
    )
    forecast = select(forecast, [n for n in names if n in forecast], levels, "The truth")
    statics = truth[[name for name in truth if set(truth[name].dims) == set(PLANE)]]
    statics = on_grid_of(forecast, statics) if statics else statics
    return Aligned(
        _where_there_is_truth(forecast, observed),
        *(observed, normals, baseline, baseline_truth, statics),
        select(whole, (), levels, "The forecast"),
        columns,
        unscored,
        [sentence for sentence in (regridded, thinned(forecast, whole), *remarks) if sentence],
    )


def _with_baseline(forecast: xr.Dataset, baseline: xr.Dataset) -> tuple[xr.Dataset, xr.Dataset]:
    for axis, what in ("time", "initial time"), (LEAD, "lead"):
        shared = np.isin(forecast[axis].values, baseline[axis].values)
        if not shared.any():
            first, last = map(format_time, baseline.time.values[[0, -1]])
            raise InputError(
                f"The baseline shares no {what} with the forecast. It starts from {first} to "
                f"{last}."
            )
        forecast = forecast.isel({axis: np.flatnonzero(shared)})
    matched = matching(forecast, scorable(baseline, (), "baseline")[0], "baseline")
    return forecast, matched


def _usable_truth(forecast: xr.Dataset, truth: xr.Dataset, role: str) -> xr.Dataset:
    observed = matching(forecast, truth, role)
    unusable = [f"{name} is left out: {why}" for name, why in unusable_in(truth, forecast).items()]
    refuse_if_any(unusable + snapshot_problems(observed), f"This cannot serve as {role}")
    return observed


def normals_for(
    forecast: xr.Dataset, climatology: xr.Dataset, derived: list[str], *truth: xr.Dataset
) -> xr.Dataset:
    """Return the climatology on the forecast's grid, with the derived fields that it can give.

    A mean wind speed is not the speed of the mean wind, so the climatology must hold it itself.
    """
    normals = matching(forecast, climatology, "climatology")
    linear = [name for name in derived if RECIPES[name].linear]
    normals = _with_derived(normals, linear, _columns(linear, forecast, *truth))
    given = [name for name in derived if name.endswith("speed") and name in climatology]
    if given:
        stated = on_grid_of(forecast, climatology[given])
        normals = normals.assign(
            stated.sel(level=normals.level) if "level" in stated.dims else stated
        )
    return normals


def _columns(derived: list[str], forecast: xr.Dataset, *truth: xr.Dataset) -> dict[str, list[int]]:
    """Return the levels that go into each derived field of a whole column."""
    columns = {}
    for name in derived:
        if reason := next(filter(None, (why_not(data, name) for data in truth)), ""):
            raise InputError(f"There is no {name}: the truth {reason}.")
        if column := RECIPES[name].column:
            columns[name] = column(shared_levels(name, forecast, *truth))
            if not columns[name]:
                raise InputError(
                    f"There is no {name}: the truth has too few of the forecast's levels."
                )
    return columns


def _with_derived(
    fields: xr.Dataset, names: list[str], columns: dict[str, list[int]]
) -> xr.Dataset:
    """Add the fields in `names` that can be derived.

    A field of a whole column uses exactly the levels that `columns` gives for it.
    """
    derived = {}
    for name in (name for name in names if not why_not(fields, name)):
        if name not in columns or name in fields:
            derived[name] = derive(fields, name).variable
        elif set(columns[name]) <= set(shared_levels(name, fields)):
            derived[name] = derive(fields.sel(level=columns[name]), name).variable
    return fields.assign(derived)


def _where_there_is_truth(forecast: xr.Dataset, truth: xr.Dataset) -> xr.Dataset:
    leads = forecast[LEAD].values
    valid = forecast.time.values[:, None] + leads
    times = [is_filled(observed, "time") for observed in truth.values() if "time" in observed.dims]
    known = among(valid, truth.time.values[np.any(times, axis=0)] if times else valid[:0, 0])
    # The initial state alone would give a perfect score, and says nothing of a forecast.
    ahead = (leads > 0 * HOUR) | (leads[-1] == 0 * HOUR)
    if not known[:, ahead].any():
        why = "".join(f" {clause}." for clause in forecasts_left_out(truth))
        if feed_of(truth) and valid[:, ahead].min() > truth.time.values[-1]:
            why = " Those analyses are yet to come. Score it later, or choose an earlier start."
        raise InputError(
            f"The truth has no time between {format_time(valid[:, ahead].min())} and "
            f"{format_time(valid.max())} at which the forecast is valid.{why}"
        )
    return forecast.isel({"time": np.flatnonzero(known.any(1)), LEAD: np.flatnonzero(known.any(0))})
