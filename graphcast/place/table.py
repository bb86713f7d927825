"""Tabulate a forecast, or weather, at one place or several."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from graphcast._util.errors import check_type
from graphcast._util.formatting import write_place
from graphcast.graph.sphere import Place, distance_km, to_xyz
from graphcast.place.cities import Spot, find
from graphcast.place.series import PERCENTILES, fields_at, series_of
from graphcast.place.sites import Places, is_one_place, sites_of
from graphcast.weather.grids import PLANE
from graphcast.weather.opening import CALIBRATION, Sources, forecast_or_weather
from graphcast.weather.origin import CHANGES, Origin
from graphcast.weather.times import LEAD, format_time

DIRECTION = "10 m wind from (°)"
VALID_TIME, INITIAL_TIME = "valid time (UTC)", "initial time (UTC)"


def at(
    forecast: Sources,
    place: str | Place | Places,
    *,
    variables: Sequence[str] = (),
    level: int | None = None,
    interpolate: bool = False,
) -> pd.DataFrame:
    """Return a forecast, or weather, at one place or several.

    Args:
        forecast: Anything that `open_forecast` or `open_weather` takes.
        place: A city, such as "Seattle" or "Portland, Maine", or (latitude, longitude) in degrees.
            Up to 1,000 may come as a list, as a dictionary by their labels, or as a .csv file with
            a column of names, or columns of latitude and longitude, or both.
        variables: The variables or derived fields to give. The default is the temperature, rain,
            wind and sea-level pressure, or all that the forecast has if it lacks those.
        level: The pressure level in hPa, for variables aloft. The default is the lowest.
        interpolate: Whether to interpolate bilinearly to the place. By default, the nearest grid
            point stands for it.

    Returns:
        A table indexed by valid time in UTC, with the unit in each column's name. An ensemble has
        the 10th, 50th and 90th percentiles of each field, and several forecasts have their initial
        times in the first column. Its `attrs` hold the `place`, a city's `time_zone`, the grid
        point's `latitude`, `longitude` and `height_m`, the `model`, one forecast's `initial_time`,
        and `notes` that say where it is in sentences. For several places, the index has the level
        `place` first, and `attrs` has all the `notes`, and each one's own under `places`.
    """
    check_type(bool, "True or False", interpolate=interpolate)
    place = list(place) if isinstance(place, Iterator) else place
    given: Any = place
    sites = {"": find(given)} if (is_one := is_one_place(place)) else sites_of(given)
    levels, spots = [] if level is None else [level], list(sites.values())
    points = fields_at(forecast_or_weather(forecast), spots, variables, levels, interpolate)
    tables = dict(zip(sites, tables_of(points, spots), strict=True))
    if is_one:
        return tables[""]
    together = pd.concat(tables, names=["place"])
    lines = (line for table in tables.values() for line in table.attrs["notes"].splitlines())
    together.attrs = {
        "places": {label: table.attrs for label, table in tables.items()},
        "notes": "\n".join(dict.fromkeys(lines)),
    }
    return together


def tables_of(points: xr.Dataset, spots: Sequence[Spot]) -> list[pd.DataFrame]:
    return [table_of(points.isel(point=n), spot) for n, spot in enumerate(spots)]


def table_of(column: xr.Dataset, spot: Spot) -> pd.DataFrame:
    """Return the table of `at`, from one point of what `fields_at` has read."""
    columns: dict[str, np.ndarray] = {}
    for one in series_of(column):
        ends = [f", {share}%" for share in PERCENTILES] if len(one.rows) > 1 else [""]
        columns |= {one.title + end: row for end, row in zip(ends, one.rows, strict=True)}
        columns |= {} if one.directions is None else {DIRECTION: one.directions}
    starts, leads = column.time.values, column[LEAD].values
    valid = pd.DatetimeIndex((starts[:, None] + leads).ravel(), name=VALID_TIME)
    table = pd.DataFrame(columns, valid)
    is_a_forecast = bool(leads.any())
    if is_a_forecast and len(starts) > 1:
        table.insert(0, INITIAL_TIME, starts.repeat(len(leads)))
    point = GridPoint.of(column, spot)
    table.attrs = {
        "place": spot.label,
        "time_zone": spot.time_zone or None,
        "latitude": point.latitude,
        "longitude": point.longitude,
        "height_m": point.height_m,
        "model": Origin.of(column).model or None,
        "initial_time": format_time(starts[0]) if is_a_forecast and len(starts) == 1 else None,
        "notes": "\n".join([f"{spot.label}: {point}", *notes_on(column, spot)]),
    }
    return table


@dataclass(frozen=True)
class GridPoint:
    latitude: float
    longitude: float
    height_m: float | None  # of the model's terrain
    away_km: float | None  # from the place, or None if the values are interpolated to that

    @classmethod
    def of(cls, column: xr.Dataset, spot: Spot) -> Self:
        latitude, longitude, height = (column[name].item() for name in (*PLANE, "height_m"))
        away = float(distance_km(to_xyz(*spot.place), to_xyz(latitude, longitude)))
        height = None if np.isnan(height) else height
        return cls(latitude, longitude, height, None if column.is_interpolated else away)

    def __str__(self) -> str:
        place = write_place(self.latitude, self.longitude, decimals=2)
        return (
            f"the grid points around it are interpolated to {place}. "
            if self.away_km is None
            else f"the nearest grid point is {place}, {self.away_km:,.0f} km away. "
        ) + (
            "The forecast does not say how high it is."
            if self.height_m is None
            else f"The model's terrain there is {round(self.height_m):,} m high."
        )


def notes_on(column: xr.Dataset, spot: Spot) -> list[str]:
    """Return the sentences that have to be shown with the fields at a place."""
    origin = Origin.of(column)
    notes = [
        spot.note,
        *column.attrs["omissions"],
        "This weather is simulated, not observed." if origin.is_simulated else "",
        f"The forecast has the changes {column.attrs[CHANGES]}." if CHANGES in column.attrs else "",
        column.attrs.get(CALIBRATION, ""),
        *origin.credit,
    ]
    return list(filter(None, notes))
