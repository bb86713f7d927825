"""A forecast, its truth and its rivals, cut down to what they share. No value is read."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError, refuse_if_any
from graphcast.graph import Grid
from graphcast.verify import regions
from graphcast.verify.baselines import matching
from graphcast.verify.regions import By, Groups, Region
from graphcast.weather.axes import LEAD, MEMBER
from graphcast.weather.derived import RECIPES, derive, levels_of, why_not
from graphcast.weather.fitting import snapshot_problems
from graphcast.weather.grids import describe_grid, is_global
from graphcast.weather.lazy import PLANE
from graphcast.weather.merge import on_grid_of, positions
from graphcast.weather.rain import SIX_HOURLY
from graphcast.weather.selection import long_names, select
from graphcast.weather.sources import left_out_of
from graphcast.weather.times import among, format_time
from graphcast.weather.variables import describe


@dataclass(frozen=True, eq=False)
class Aligned:
    """All are on the forecast's grid. The others may lack variables, levels and times."""

    forecast: xr.Dataset
    truth: xr.Dataset
    normals: xr.Dataset
    baseline: xr.Dataset
    baseline_truth: xr.Dataset
    statics: xr.Dataset
    whole: Grid  # the forecast's, before it was cut
    columns: dict[str, list[int]]  # the levels that went into each field of a whole column
    unscored: np.ndarray  # the leads that have no truth, or that the baseline lacks
    _groups: dict[tuple, Groups] = field(default_factory=dict)

    @cached_property
    def grid(self) -> Grid:
        return Grid.of(self.forecast)

    @cached_property
    def areas(self) -> np.ndarray:
        """(point,), on the unit sphere."""
        own = self.grid if is_global(self.forecast) else self.whole
        rows = np.searchsorted(own.latitude, self.grid.latitude)
        return np.repeat(own.row_areas()[rows], len(self.grid.longitude))

    def areas_in(self, region: Region) -> np.ndarray:
        areas = self.areas * regions.inside(self.grid, region)
        if not areas.any():
            raise InputError("The data has no point in this region.")
        return areas

    def coverage(self, chosen: tuple[Region, ...]) -> np.ndarray:
        """The share of each region that the points stand for."""
        everywhere = np.repeat(self.whole.row_areas(), len(self.whole.longitude))
        own = np.array([self.areas @ regions.inside(self.grid, region) for region in chosen])
        with np.errstate(invalid="ignore"):
            return np.minimum(1, own / [everywhere @ regions.inside(self.whole, r) for r in chosen])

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
    forecast: xr.Dataset,
    truth: xr.Dataset,
    climatology: xr.Dataset | None,
    baseline: tuple[xr.Dataset, xr.Dataset] | None,
    variables: Sequence[str],
    levels: Sequence[int],
) -> Aligned:
    """`baseline` is another forecast, and its own truth."""
    forecast = with_all_axes(forecast)
    whole, every_lead = Grid.of(forecast), forecast[LEAD].values
    names = long_names(forecast, variables) or [str(name) for name in forecast]
    derived = [name for name in names if name in RECIPES and name not in forecast]
    for name in derived:
        if reason := why_not(forecast, name):
            raise InputError(f"There is no {name}: the forecast {reason}.")
    if unknown := [name for name in names if name not in forecast and name not in derived]:
        possible = [*map(str, forecast), *(n for n in RECIPES if not why_not(forecast, n))]
        raise InputError(
            f"The forecast has no {unknown[0]}. It gives {', '.join(dict.fromkeys(possible))}."
        )
    # So that a level which it lacks is not blamed on the truth.
    select(forecast, (), levels, "The forecast")
    sources = [s for name in names for s in (RECIPES[name].inputs if name in derived else [name])]
    forecast = _on_shared_points(select(forecast, sources, (), "The forecast"), truth, "truth")
    rival, its_truth = xr.Dataset(), xr.Dataset()
    if baseline:
        forecast, rival, its_truth = _with_baseline(forecast, *baseline)
    observed = _usable_truth(forecast, truth)
    forecast = forecast[list(observed)]
    if "level" in observed.dims:
        forecast = forecast.sel(level=observed.level.values)
    normals = xr.Dataset()
    if climatology is not None:
        normals = normals_for(forecast, climatology, derived)
    for name in derived:
        if reason := why_not(observed, name):
            raise InputError(f"There is no {name}: the truth {reason}.")
    columns = {name: levels_of(forecast, name) for name in derived if RECIPES[name].column}
    forecast, observed, rival, its_truth = (
        _with_derived(fields, derived, forecast)
        for fields in (forecast, observed, rival, its_truth)
    )
    forecast = select(forecast, [n for n in names if n in forecast], levels, "The truth")
    statics = truth[[name for name in truth if set(truth[name].dims) == set(PLANE)]]
    statics = on_grid_of(forecast, statics) if statics else statics
    forecast = _where_there_is_truth(forecast, observed)
    unscored = np.setdiff1d(every_lead, forecast[LEAD].values)
    return Aligned(forecast, observed, normals, rival, its_truth, statics, whole, columns, unscored)


def with_all_axes(forecast: xr.Dataset) -> xr.Dataset:
    """Selecting one time, lead or level leaves a scalar, which is made an axis again."""
    if not {"time", LEAD, *PLANE} <= set(forecast.coords):
        raise InputError(f"Expected a forecast dataset on time, {LEAD}, latitude and longitude.")
    forecast = forecast.expand_dims([axis for axis in ("time", LEAD) if axis not in forecast.dims])
    if "level" in forecast.coords and "level" not in forecast.dims:
        aloft = [name for name in forecast if describe(str(name)).kind != "surface"]
        fields = {name: forecast[name].expand_dims("level") for name in aloft}
        forecast = forecast.drop_vars("level").assign(fields)
    if MEMBER in forecast.dims:
        raise InputError(f"Expected one forecast, got {forecast.sizes[MEMBER]} ensemble members.")
    forecast = forecast[[name for name in forecast if {"time", LEAD} <= set(forecast[name].dims)]]
    unsorted = [a for a, index in forecast.indexes.items() if not index.is_monotonic_increasing]
    return forecast.sortby(unsorted) if unsorted else forecast


def _on_shared_points(forecast: xr.Dataset, other: xr.Dataset, role: str) -> xr.Dataset:
    shared = {axis: np.flatnonzero(positions(forecast, other, axis) >= 0) for axis in PLANE}
    # A grid of another kind meets this one by chance, at the poles or the equator.
    if any(len(at) < min(4, forecast.sizes[a], other.sizes[a]) for a, at in shared.items()):
        raise InputError(
            f"The {role} ({describe_grid(other)}) does not contain the forecast's grid, nor "
            "a part of it. Regrid one of them."
        )
    return forecast.isel({a: at for a, at in shared.items() if len(at) < forecast.sizes[a]})


def _with_baseline(
    forecast: xr.Dataset, baseline: xr.Dataset, its_truth: xr.Dataset
) -> tuple[xr.Dataset, xr.Dataset, xr.Dataset]:
    baseline = with_all_axes(baseline)
    forecast = _on_shared_points(forecast, baseline, "baseline")
    forecast = _on_shared_points(forecast, its_truth, "baseline's truth")
    for axis, what in ("time", "initial time"), (LEAD, "lead"):
        shared = np.isin(forecast[axis].values, baseline[axis].values)
        if not shared.any():
            first, last = map(format_time, baseline.time.values[[0, -1]])
            raise InputError(
                f"The baseline shares no {what} with the forecast. It starts from {first} to "
                f"{last}."
            )
        forecast = forecast.isel({axis: np.flatnonzero(shared)})
    rival = matching(forecast, baseline, "baseline")
    return forecast, rival, _usable_truth(rival, its_truth, "baseline's truth")


def _usable_truth(forecast: xr.Dataset, truth: xr.Dataset, role: str = "truth") -> xr.Dataset:
    observed = matching(forecast, truth, role)
    unusable = [
        f"{name} is left out: {why}"
        for name, why in left_out_of(truth).items()
        if name in forecast and name not in truth and name != SIX_HOURLY
    ]
    refuse_if_any(unusable + snapshot_problems(observed), f"This cannot serve as {role}")
    if observed.sizes.get("level") == 0:
        surface = [name for name in observed if "level" not in observed[name].dims]
        if not surface:
            raise InputError(f"The {role} has none of the forecast's levels.")
        return observed[surface]
    return observed


def normals_for(forecast: xr.Dataset, climatology: xr.Dataset, derived: list[str]) -> xr.Dataset:
    """The mean of a wind speed is not the speed of the mean wind, so it has to be given."""
    normals = matching(forecast, climatology, "climatology")
    normals = _with_derived(normals, [name for name in derived if RECIPES[name].linear], forecast)
    given = [name for name in derived if name.endswith("speed") and name in climatology]
    if given:
        stated = on_grid_of(forecast, climatology[given])
        normals = normals.assign(
            stated.sel(level=normals.level) if "level" in stated.dims else stated
        )
    return normals


def _with_derived(fields: xr.Dataset, names: list[str], like: xr.Dataset) -> xr.Dataset:
    """Only those that come from the same levels as the forecast's."""
    possible = [
        n for n in names if not why_not(fields, n) and levels_of(fields, n) == levels_of(like, n)
    ]
    return fields.assign({name: derive(fields, name).variable for name in possible})


def _where_there_is_truth(forecast: xr.Dataset, truth: xr.Dataset) -> xr.Dataset:
    valid = forecast.time.values[:, None] + forecast[LEAD].values
    known = among(valid, truth.time.values if "time" in truth.dims else valid[:0, 0])
    if not known.any():
        raise InputError(
            f"The truth has no time between {format_time(valid.min())} and "
            f"{format_time(valid.max())} at which the forecast is valid."
        )
    return forecast.isel({"time": np.flatnonzero(known.any(1)), LEAD: np.flatnonzero(known.any(0))})
