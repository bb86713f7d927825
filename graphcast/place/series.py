"""Read a forecast's fields at some places, in the units that are shown."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError
from graphcast._util.formatting import with_unit
from graphcast.graph.sphere import Grid, Place
from graphcast.place.cities import Spot
from graphcast.weather.derived import SURFACE_WIND, derive, why_not
from graphcast.weather.grids import MEMBER, PLANE, RUN, describe_grid, is_global, neighbours_along
from graphcast.weather.layouts.rain import check_is_no_total, why_no_six_hour_rain
from graphcast.weather.meaning import Form, Meaning
from graphcast.weather.origin import credited
from graphcast.weather.regridding.weights import neighbours
from graphcast.weather.selection import long_names, select
from graphcast.weather.sources.transfer_size import fetching
from graphcast.weather.terrain import TERRAIN, terrain_of
from graphcast.weather.times import DAY, LEAD, STEP
from graphcast.weather.variables import (
    GRAVITY,
    SIX_HOURLY,
    Variable,
    in_table_order,
    presented,
    rain_among,
)

SPEED = "10m_wind_speed"
PERCENTILES = 10, 50, 90


@dataclass(frozen=True, eq=False)
class Series:
    """One field at a place, by initial time and then by lead."""

    meaning: Meaning
    variable: Variable  # with the unit that the values are in
    title: str
    days: np.ndarray  # the leads
    rows: np.ndarray  # the values, or the `PERCENTILES` of an ensemble's
    directions: np.ndarray | None  # that the wind comes from, in degrees

    @property
    def band(self) -> np.ndarray:
        """The middle, low and high values, which are the same without members."""
        return self.rows[[1, 0, 2] if len(self.rows) > 1 else [0, 0, 0]]

    @property
    def bars(self) -> tuple[np.ndarray, np.ndarray] | None:
        """The days at which each value's bar starts and ends, or None for instants.

        A bar covers the hours that its value is of, or the last of them if periods overlap.
        """
        if not self.meaning.hours:
            return None
        period = np.diff(self.days).min(initial=self.meaning.hours / 24)
        return self.days - 0.94 * period, self.days - 0.06 * period

    @property
    def limits(self) -> tuple[float, float]:
        """The ends of its axis, which spans one unit or more and has room for arrows at the top."""
        known = self.rows[np.isfinite(self.rows)]
        from_zero = self.variable.quantity.never_negative or self.meaning.hours or not known.size
        known = np.append(known, [0] if from_zero else [])
        low, high = known.min(), known.max()
        room = 0.1 * max(high - low, 1)
        return 0 if from_zero and not low else low - room, max(high, low + 1) + 2 * room

    def arrows(self, most: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the days and the wind's directions at no more than `most` evenly spaced leads."""
        assert self.directions is not None
        every = -(-len(self.days) // most)
        return self.days[::every], self.directions[::every]


def everyday(forecast: xr.Dataset) -> list[str]:
    """Return the names of the temperature, rain, wind and pressure, whether it has them or not."""
    return ["2m_temperature", rain_among(forecast) or SIX_HOURLY, SPEED, "mean_sea_level_pressure"]


def fields_at(
    data: xr.Dataset,
    spots: Sequence[Spot],
    variables: Sequence[str] = (),
    levels: Sequence[int] = (),
    interpolate: bool = False,
) -> xr.Dataset:
    """Read the table's fields in SI units, on the axis `point`. Weather gets the one lead 0.

    The coordinates `latitude` and `longitude` say where each is read: at the nearest grid point, or
    if it is interpolated at the place itself. `height_m` is the terrain there, or NaN.
    """
    if RUN in data.dims:
        raise InputError(f"Expected one forecast, got several runs. Select one with .sel({RUN}=…).")
    asked, changing = long_names(data, variables), [n for n in data if "time" in data[n].dims]
    names = asked or [name for name in everyday(data) if not why_not(data, name)]
    names = names or in_table_order(changing)
    if not names or set(names) & (set(data) - set(changing)):
        raise InputError("A table needs variables that change with time.")
    for name in names:
        check_is_no_total(data, name)
    parts = list(SURFACE_WIND) if SPEED in names and set(SURFACE_WIND) <= set(data) else []
    derived = data.assign({name: derive(data, name).variable for name in names})
    fields = derived[list(dict.fromkeys(names + parts))]
    if "level" in fields.dims:
        fields = select(fields, (), levels or [fields.level.values[-1]], "The forecast")
    elif levels:
        raise InputError("A level needs a variable aloft. Name one, such as temperature.")

    sample, places = _sampler(data, spots, interpolate)
    with fetching(fields):
        found = fields.map(sample, keep_attrs=True)
    terrain = data[TERRAIN] if TERRAIN in data else terrain_of(data)
    heights = np.full(len(spots), np.nan) if terrain is None else sample(terrain).values / GRAVITY
    where = zip((*PLANE, "height_m"), (*places, heights), strict=True)
    found = found.assign_coords({name: ("point", values) for name, values in where})
    found = credited(found, fields)
    found = found if LEAD in found.dims else found.expand_dims({LEAD: [0 * STEP]})
    omissions = [] if asked else list(_omissions(data, names))
    return found.assign_attrs(tabulated=names, omissions=omissions, is_interpolated=interpolate)


def _sampler(
    data: xr.Dataset, spots: Sequence[Spot], interpolate: bool
) -> tuple[Callable[[xr.DataArray], xr.DataArray], np.ndarray]:
    """Return a function that reads a field at the places, and their (2, point) degrees."""
    grid, places = Grid.of(data), np.array([spot.place for spot in spots]).T
    nearest = np.array([grid.nearest_point(*spot.place) for spot in spots])
    for spot, point in zip(spots, nearest, strict=True) if not is_global(data) else ():
        if not _is_inside(data, point[0], point[1], spot.place):
            raise InputError(f"{spot.label} is outside the forecast's {describe_grid(data)}.")
    at, weights = {}, xr.DataArray(1.0)
    for n, axis in enumerate(PLANE):
        centres, indices, shares = data[axis].values, nearest[:, [n]], np.ones((len(spots), 1))
        if interpolate:
            indices, shares = neighbours(axis, centres, places[n])
            if axis == "longitude":  # a region's two edges are no neighbours
                is_apart = neighbours_along(centres)[1][indices[:, 0]] != indices[:, 1]
                indices[is_apart] = nearest[is_apart][:, [n]]
        else:
            places[n] = centres[indices[:, 0]]
        at[axis] = xr.DataArray(indices, dims=("point", f"{axis}_side"))
        weights = weights * at[axis].copy(data=shares)

    def sample(field: xr.DataArray) -> xr.DataArray:
        corners = field.drop_vars(PLANE).isel(at).compute()
        total = (corners * weights).sum([f"{axis}_side" for axis in PLANE], skipna=False)
        return total.astype(np.result_type(field.dtype, np.float32)).assign_attrs(field.attrs)

    return sample, places


def series_of(point: xr.Dataset) -> list[Series]:
    """Return each field and level at one point of what `fields_at` has read."""
    named = (point[name] for name in point.attrs["tabulated"])
    return [_series(field, point) for own in named for field in _by_level(own)]


def _omissions(forecast: xr.Dataset, shown: list[str]) -> Iterator[str]:
    """Yield sentences on the everyday fields that the forecast may have, but the table lacks."""
    if not rain_among(shown) and (why := why_no_six_hour_rain(forecast)):
        yield f"The rain is left out, since {why}."
    if set(SURFACE_WIND) <= set(forecast) and (why := why_not(forecast, SPEED)):
        yield f"The wind is left out, since the forecast {why}."
    unknown = [n for n in map(str, forecast) if presented(n).kind == "unknown" and n not in shown]
    if unknown and not set(everyday(forecast)) <= set(shown):
        some = ", ".join(unknown[:6]) + (", …" if unknown[6:] else "")
        yield f"These names are not known, so ask for them or rename them: {some}."


def _is_inside(forecast: xr.Dataset, row: int, column: int, place: Place) -> bool:
    """Return whether the place is in the cell of this point of a regional grid."""
    north = forecast.latitude.values[row] - place[0]
    east = (forecast.longitude.values[column] - place[1] + 180) % 360 - 180
    gaps = [np.diff(forecast[axis].values).min(initial=np.inf) for axis in PLANE]
    spacing = [gap if np.isfinite(gap) else min(*gaps, 1) for gap in gaps]
    return bool(abs(north) <= 0.501 * spacing[0] and abs(east) <= 0.501 * spacing[1])


def _by_level(field: xr.DataArray) -> list[xr.DataArray]:
    return list(field.transpose("level", ...)) if "level" in field.dims else [field]


def _series(field: xr.DataArray, point: xr.Dataset) -> Series:
    meaning, level = Meaning.of(field), field.level.item() if "level" in field.coords else None
    if meaning.form is Form.GRADIENT:
        raise InputError("A sensitivity's gradient is no forecast. `plot.map` draws one.")
    variable = meaning.variable_for(field.values, level)
    unit, shown = variable.quantity.shown.name, variable.for_display(field.astype(float))
    if MEMBER in shown.dims:
        of_storms = variable.only == "near storms"  # then of the members that have one there
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of none
            shown = shown.quantile(np.divide(PERCENTILES, 100), MEMBER, skipna=of_storms)
    directions = None
    if field.name == SPEED and set(SURFACE_WIND) <= set(point):
        u, v = (_rows(point[part].astype(float)).mean(0) for part in SURFACE_WIND)
        directions = np.degrees(np.arctan2(-u, -v)) % 360
    title, days = with_unit(meaning.label(level), unit), point[LEAD].values / DAY
    return Series(meaning, variable, title, days, _rows(shown), directions)


def _rows(field: xr.DataArray) -> np.ndarray:
    ordered = field.transpose(..., "time", LEAD)
    return ordered.values.reshape(-1, ordered.shape[-2] * ordered.shape[-1])
