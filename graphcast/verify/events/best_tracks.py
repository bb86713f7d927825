"""Read observed cyclone tracks from CSV files in IBTrACS's format."""

import os
import re
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from graphcast._util.errors import InputError, check_path
from graphcast.graph.sphere import distance_km, to_xyz
from graphcast.weather.variables import KNOT

_NEEDED = ["SID", "ISO_TIME", "LAT", "LON"]
_PRESSURES = ["WMO_PRES", "USA_PRES"]  # the first is often blank
_USED = [*_NEEDED, "NAME", *_PRESSURES, "USA_WIND"]
_TEXT = {"encoding": "utf-8-sig", "errors": "replace"}
_SAME_STORM_KM = 500


def read_best_tracks(path: str | os.PathLike[str]) -> pd.DataFrame:
    """Read observed cyclone tracks from a CSV file in IBTrACS's format.

    Repeated rows are merged. Two different fixes of a storm at one time raise `InputError`.

    Args:
        path: The file. It needs the columns SID, ISO_TIME, LAT and LON. NAME is used if it is
            there, and so are USA_WIND, and WMO_PRES or else USA_PRES.

    Returns:
        One row for each fix, with `storm`, `name`, `time` in UTC, `latitude` in degrees north,
        `longitude` in degrees east from 0 to 360, and `pressure` in Pa or NaN. With USA_WIND it
        also has the strongest 1-minute `wind` in m/s.
    """
    check_path(path=path)
    try:
        table = _table(Path(path).expanduser())
        names = table.get("NAME", table.SID)
        tracks = pd.DataFrame({"storm": table.SID, "name": names.where(names != "", table.SID)})
        tracks["time"] = _times(table)
        tracks["latitude"] = _numbers(table, "LAT", -90, 90)
        tracks["longitude"] = _numbers(table, "LON", -360, 360) % 360
        tracks["pressure"] = np.nan
        for column in table.columns.intersection(_PRESSURES).sort_values(ascending=False):
            tracks["pressure"] = tracks.pressure.fillna(100 * _numbers(table, column, 800, 1100))
        tracks = _one_fix_a_time(tracks.dropna(subset=["latitude", "longitude"]))
        if "USA_WIND" in table:
            knots = pd.to_numeric(table.USA_WIND.str.replace(",", "."), errors="coerce")
            tracks = tracks.assign(wind=KNOT * knots.where(knots > 0))
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or str(error).strip().rstrip(".")
        raise InputError(f"Cannot read best tracks from {path}: {reason}.") from None
    return tracks.sort_values(["storm", "time"], ignore_index=True)


def as_best_tracks(given: str | os.PathLike[str] | pd.DataFrame) -> pd.DataFrame:
    tracks = given if isinstance(given, pd.DataFrame) else read_best_tracks(given)
    if not {"storm", "time", "latitude", "longitude", "pressure"} <= set(tracks):
        raise InputError("Expected best tracks as `read_best_tracks` returns them.")
    return tracks


def storms_between(
    tracks: pd.DataFrame, first: np.datetime64, last: np.datetime64
) -> list[xr.Dataset]:
    """Return each storm's fixes from `first` to `last`, laid out as `track` returns them.

    The storm's `name` is an attribute.
    """
    return [
        fixes.set_index("time")[["latitude", "longitude", "pressure"]]
        .to_xarray()
        .assign_attrs(name=fixes["name"].iloc[0])
        for _, fixes in tracks[tracks.time.between(first, last)].groupby("storm")
    ]


def same_storm(storms: list[xr.Dataset], tracked: xr.Dataset) -> xr.Dataset | None:
    """Return the storm nearest to `tracked` at their first shared time, if within 500 km."""

    def apart(storm: xr.Dataset) -> float:
        pair = xr.align(storm, tracked)
        points = (to_xyz(t.latitude.values[:1], t.longitude.values[:1]) for t in pair)
        return float(distance_km(*points).min(initial=np.inf))

    nearest = min(storms, key=apart, default=None)
    return nearest if nearest is not None and apart(nearest) < _SAME_STORM_KM else None


def _table(path: Path) -> pd.DataFrame:
    """Read the columns that are used as text, indexed by their line numbers in the file."""
    with path.open(**_TEXT) as file:  # type: ignore[call-overload]
        lines = list(islice(file, 50))
    top = next((i for i, line in enumerate(lines) if "ISO_TIME" in _plain(line)), None)
    if top is None:
        raise ValueError(f"expected UTF-8 CSV with IBTrACS's columns {', '.join(_NEEDED)}")
    separator = max(",;\t|", key=lines[top].count)
    headings = [_plain(heading.strip().strip('"')) for heading in lines[top].split(separator)]
    if repeated := [name for name in _USED if headings.count(name) > 1]:
        raise ValueError(f"it has several columns {repeated[0]}; keep one")
    table = pd.read_csv(
        path,
        sep=separator,
        skiprows=top,
        usecols=lambda name: _plain(name) in _USED,
        index_col=False,
        dtype=str,
        keep_default_na=False,  # NA is a basin, and NAN a typhoon
        skip_blank_lines=False,
        skipinitialspace=True,
        encoding=_TEXT["encoding"],
        encoding_errors=_TEXT["errors"],
    )
    table = table.rename(columns=_plain).fillna("")
    if absent := [name for name in _NEEDED if name not in table]:
        raise ValueError(f"it has no column {', '.join(absent)}")
    table = table.apply(lambda column: column.str.strip()).set_axis(table.index + top + 2)
    is_units, is_header = table.LAT.str.startswith("deg"), table.LAT.str.upper() == "LAT"
    table = table[~is_units & ~is_header & (table.ISO_TIME + table.LAT + table.LON != "")]
    if table.empty:
        raise ValueError("it has no rows")
    _refuse(table, "SID", table.SID == "", "a storm's identifier")
    return table


def _one_fix_a_time(tracks: pd.DataFrame) -> pd.DataFrame:
    tracks = tracks[~tracks.round({"longitude": 6}).duplicated()]  # -108.9 is 251.1
    clashes = tracks[tracks.duplicated(["storm", "time"], keep=False)]
    if len(clashes):
        first, second = clashes.sort_values(["storm", "time"], kind="stable").index[:2]
        raise ValueError(
            f"lines {first} and {second} differ, but both are storm {tracks.storm[first]} at "
            f"{tracks.time[first]:%Y-%m-%d %H:%M}; give each storm its own SID and each time its "
            "hour, or keep one of them"
        )
    return tracks


def _plain(heading: str) -> str:
    return re.sub("[ -]", "_", heading.strip().upper())


def _numbers(table: pd.DataFrame, column: str, low: float, high: float) -> pd.Series:
    text = table[column].str.replace("−", "-")
    if column in _PRESSURES:  # whole hectopascals, so a mark before three digits groups them
        text = text.str.replace(r"^1[,.'\s\u00a0\u202f](?=\d{3})", "1", regex=True)
    values = pd.to_numeric(text.str.replace(",", "."), errors="coerce")
    absent = text.str.upper().isin(["", "NA", "N/A", "NAN", "NULL", "-"])
    absent |= values.isin([-1, 0, -999, -9999]) & (column in _PRESSURES)
    _refuse(table, column, ~absent & ~values.between(low, high), f"a number from {low} to {high}")
    return values.where(~absent)


def _times(table: pd.DataFrame) -> pd.Series:
    """Parse the times.

    A spreadsheet may have put the day or the month first; the order that leaves no gap of over 20
    days in any track is used.
    """
    text = table.ISO_TIME
    orders = [False] if re.match(r"\d{4}", text.iloc[0]) else [False, True]
    form = "ISO8601" if len(orders) == 1 else "mixed"
    _refuse(
        table,
        "ISO_TIME",
        ~text.str.match(r"\d{4}\D|\d\d?\D\w+\D\d{4}"),
        "a time such as 2022-09-25 06:00, with its year in full",
    )
    readings = [
        pd.to_datetime(text, format=form, dayfirst=order, errors="coerce", utc=True).dt.tz_localize(
            None
        )
        for order in orders
    ]
    _refuse(table, "ISO_TIME", readings[0].isna(), "a time such as 2022-09-25 06:00:00")
    if len(readings) > 1 and not readings[0].equals(readings[1]):
        spans = [t.groupby(table.SID).agg(lambda v: v.sort_values().diff().max()) for t in readings]
        readings = [
            t
            for t, gap in zip(readings, spans, strict=True)
            if not (gap > pd.Timedelta(days=20)).any()
        ]
        if len(readings) != 1:
            raise ValueError(
                f"{text.iloc[0]!r} may have the day or the month first; write the year first"
            )
    return readings[0].astype("datetime64[ns]")


def _refuse(table: pd.DataFrame, column: str, wrong: pd.Series, expected: str) -> None:
    if wrong.any():
        line = wrong.idxmax()
        raise ValueError(
            f"line {line} has {table[column][line]!r} for {column}; expected {expected}"
        )
