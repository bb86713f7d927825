"""Tabulate a forecast at the grid point nearest to a place."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import xarray as xr

from graphcast._util.formatting import write_place
from graphcast.graph.sphere import Place, distance_km, to_xyz
from graphcast.place.cities import Spot, find
from graphcast.place.series import PERCENTILES, fields_at, series_of
from graphcast.weather.grids import PLANE
from graphcast.weather.opening import CALIBRATION, Sources, open_forecast
from graphcast.weather.origin import Origin
from graphcast.weather.terrain import terrain_of
from graphcast.weather.times import LEAD
from graphcast.weather.variables import GRAVITY

DIRECTION = "10 m wind from (°)"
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


def table_of(column: xr.Dataset, spot: Spot) -> pd.DataFrame:
    """Return the table of `at`, from what `fields_at` has read."""
    columns: dict[str, np.ndarray] = {}
    for one in series_of(column):
        ends = [f", {share}%" for share in PERCENTILES] if len(one.rows) > 1 else [""]
        columns |= {one.title + end: row for end, row in zip(ends, one.rows, strict=True)}
        columns |= {} if one.directions is None else {DIRECTION: one.directions}
    starts, leads = column.time.values, column[LEAD].values
    valid = pd.DatetimeIndex((starts[:, None] + leads).ravel(), name=VALID_TIME)
    table = pd.DataFrame(columns, valid)
    if len(starts) > 1:
        table.insert(0, INITIAL_TIME, starts.repeat(len(leads)))
    point = GridPoint.of(column, spot)
    table.attrs = {
        "place": spot.label,
        "time_zone": spot.time_zone or None,
        "latitude": point.latitude,
        "longitude": point.longitude,
        "height_m": point.height_m,
        "notes": "\n".join([f"{spot.label}: {point}", *notes_on(column, spot)]),
    }
    return table


@dataclass(frozen=True)
class GridPoint:
    latitude: float
    longitude: float
    height_m: float | None  # of the model's terrain
    away_km: float  # from the place

    @classmethod
    def of(cls, column: xr.Dataset, spot: Spot) -> Self:
        latitude, longitude = (column[axis].item() for axis in PLANE)
        terrain = terrain_of(column)
        away = distance_km(to_xyz(*spot.place), to_xyz(latitude, longitude))
        height = None if terrain is None else terrain.item() / GRAVITY
        return cls(latitude, longitude, height, float(away))

    def __str__(self) -> str:
        place = write_place(self.latitude, self.longitude, decimals=2)
        return f"the nearest grid point is {place}, {self.away_km:,.0f} km away. " + (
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
        column.attrs.get(CALIBRATION, ""),
        *origin.credit,
    ]
    return list(filter(None, notes))
