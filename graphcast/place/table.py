"""Tabulate a forecast at the grid point nearest to a place."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import xarray as xr

from graphcast._util.errors import InputError
from graphcast._util.formatting import write_place
from graphcast.graph.sphere import Grid, Place, distance_km, to_xyz
from graphcast.place.cities import Spot, find
from graphcast.weather.axes import MEMBER, RUN
from graphcast.weather.derived import SURFACE_WIND, derive, why_not
from graphcast.weather.grids import describe_grid, is_global
from graphcast.weather.lazy import PLANE
from graphcast.weather.origin import CREDIT, SIMULATED, terrain_of
from graphcast.weather.periods import SIX_HOURLY
from graphcast.weather.selection import long_names, select
from graphcast.weather.sources import CALIBRATION, Sources, open_forecast
from graphcast.weather.times import LEAD
from graphcast.weather.variables import GRAVITY, field_name, in_table_order, presented

SPEED = "10m_wind_speed"
EVERYDAY = "2m_temperature", SIX_HOURLY, SPEED, "mean_sea_level_pressure"
DIRECTION = "10 m wind from (°)"
PERCENTILES = 10, 50, 90
VALID_TIME, INITIAL_TIME = "valid time (UTC)", "initial time (UTC)"


def at(
    forecast: Sources,
    place: str | Place,
    *,
    variables: Sequence[str] = (),
    level: int | None = None,
) -> pd.DataFrame:
    """Return the forecast at the grid point nearest to a place. Nothing is interpolated.

    Args:
        forecast: Anything that `open_forecast` takes.
        place: A city, such as "Seattle" or "Portland, Maine", or (latitude, longitude) in degrees.
        variables: The variables or derived fields to give. The default is the temperature, rain,
            wind and sea-level pressure, or all that the forecast has if it lacks those.
        level: The pressure level in hPa, for variables aloft. The default is the lowest.

    Returns:
        A table indexed by valid time in UTC, with the unit in each column's name. An ensemble has
        the 10th, 50th and 90th percentiles of each field, and several forecasts have their initial
        times in the first column. Its `attrs` hold the `place`, a city's `time_zone`, the grid
        point's `latitude`, `longitude` and `height_m`, and `notes` that say all that in sentences.
    """
    spot, levels = find(place), [] if level is None else [level]
    return table_of(fields_at(open_forecast(forecast), spot, variables, levels), spot)


def fields_at(
    forecast: xr.Dataset, spot: Spot, variables: Sequence[str] = (), levels: Sequence[int] = ()
) -> xr.Dataset:
    """Read the table's fields at the nearest grid point, in SI units, on its 1 × 1 grid."""
    if RUN in forecast.dims:
        raise InputError(f"Expected one forecast, got several runs. Select one with .sel({RUN}=…).")
    row, column = Grid.of(forecast).nearest_point(*spot.place)
    if not (is_global(forecast) or _is_inside(forecast, row, column, spot.place)):
        raise InputError(f"{spot.label} is outside the forecast's {describe_grid(forecast)}.")
    names = long_names(forecast, [variables] if isinstance(variables, str) else variables)
    names = names or [name for name in EVERYDAY if not why_not(forecast, name)]
    names = names or in_table_order(forecast)
    parts = list(SURFACE_WIND) if SPEED in names and set(SURFACE_WIND) <= set(forecast) else []
    derived = forecast.assign({name: derive(forecast, name).variable for name in names})
    fields = derived[list(dict.fromkeys(names + parts))].isel(latitude=[row], longitude=[column])
    if "level" in fields.dims:
        fields = select(fields, (), levels or [fields.level.values[-1]], "The forecast")
    elif levels:
        raise InputError("A level needs a variable aloft. Name one, such as temperature.")
    return fields.compute().assign_attrs(tabulated=names)


def table_of(column: xr.Dataset, spot: Spot) -> pd.DataFrame:
    """Return the table of `at`, from what `fields_at` has read."""
    columns = dict(_columns(column.squeeze(PLANE)))
    starts, leads = column.time.values, column[LEAD].values
    valid = pd.DatetimeIndex((starts[:, None] + leads).ravel(), name=VALID_TIME)
    table = pd.DataFrame(
        {label: own.transpose("time", LEAD).values.ravel() for label, own in columns.items()}, valid
    )
    if len(starts) > 1:
        table.insert(0, INITIAL_TIME, starts.repeat(len(leads)))
    table.attrs = _described(column, spot)
    return table


def _is_inside(forecast: xr.Dataset, row: int, column: int, place: Place) -> bool:
    """Return whether the place is in the cell of this point of a regional grid."""
    north = forecast.latitude.values[row] - place[0]
    east = (forecast.longitude.values[column] - place[1] + 180) % 360 - 180
    gaps = [np.diff(forecast[axis].values).min(initial=np.inf) for axis in PLANE]
    spacing = [gap if np.isfinite(gap) else min(*gaps, 1) for gap in gaps]
    return bool(abs(north) <= 0.501 * spacing[0] and abs(east) <= 0.501 * spacing[1])


def _columns(point: xr.Dataset) -> Iterator[tuple[str, xr.DataArray]]:
    named = [point[name] for name in point.attrs["tabulated"]]
    for field in (one for own in named for one in _by_level(own)):
        name, level = str(field.name), field.level.item() if "level" in field.coords else None
        variable = presented(name, str(field.attrs.get("units", "")))
        unit = variable.quantity.shown.name
        label = field_name(name, level) + (f" ({unit})" if unit else "")
        shown = variable.for_display(field.astype(float))
        if MEMBER in shown.dims:
            for share in PERCENTILES:
                yield f"{label}, {share}%", shown.quantile(share / 100, MEMBER, skipna=False)
        else:
            yield label, shown
        if name == SPEED and set(SURFACE_WIND) <= set(point):
            u, v = (point[part].astype(float) for part in SURFACE_WIND)
            u, v = (u.mean(MEMBER), v.mean(MEMBER)) if MEMBER in u.dims else (u, v)
            yield DIRECTION, u.copy(data=np.degrees(np.arctan2(-u, -v)) % 360)


def _by_level(field: xr.DataArray) -> list[xr.DataArray]:
    return list(field.transpose("level", ...)) if "level" in field.dims else [field]


def _described(column: xr.Dataset, spot: Spot) -> dict[str, object]:
    latitude, longitude = (column[axis].item() for axis in PLANE)
    terrain = terrain_of(column)
    height = None if terrain is None else terrain.item() / GRAVITY
    away = distance_km(to_xyz(*spot.place), to_xyz(latitude, longitude))
    notes = [
        f"{spot.label}: the nearest grid point is {write_place(latitude, longitude, decimals=2)}, "
        f"{away:,.0f} km away. "
        + (
            "The forecast does not say how high it is."
            if height is None
            else f"The model's terrain there is {round(height):,} m high."
        ),
        spot.note,
        "This weather is simulated, not observed." if SIMULATED in column.attrs else "",
        *(column.attrs.get(key, "") for key in (CALIBRATION, CREDIT)),
    ]
    return {
        "place": spot.label,
        "time_zone": spot.time_zone or None,
        "latitude": latitude,
        "longitude": longitude,
        "height_m": height,
        "notes": "\n".join(filter(None, notes)),
    }
