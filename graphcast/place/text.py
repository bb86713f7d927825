"""Write a place's table for a terminal, or as CSV."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from graphcast._util.formatting import spreadsheet_text
from graphcast._util.writing import starting_with
from graphcast.place.series import PERCENTILES
from graphcast.place.table import DIRECTION, INITIAL_TIME, VALID_TIME

# Without the byte order mark, Excel misreads the degree sign.
CSV_FILE = starting_with("a table of a place", f"\ufeff{VALID_TIME},")
_POINTS = "N", "NE", "E", "SE", "S", "SW", "W", "NW"
_LOW, _MEDIAN, _HIGH = (f", {share}%" for share in PERCENTILES)


def in_words(table: pd.DataFrame) -> dict[str, list[str]]:
    """Return the table's columns with rounded values, under headings of up to two lines."""
    columns = {"Valid time\n(UTC)": list(pd.DatetimeIndex(table.index).strftime("%Y-%m-%d %H:%M"))}
    if (local := _local_times(table)) is not None:
        columns["Local\ntime"] = list(local.strftime("%a %d %H:%M"))
    for name, values in table.items():
        label = re.sub(r" \(", "\n(", str(name).removesuffix(_MEDIAN))
        if name == INITIAL_TIME:
            columns["Initial time\n(UTC)"] = list(values.dt.strftime("%Y-%m-%d %H:%M"))
        elif name == DIRECTION:
            columns["Wind\nfrom"] = [
                _POINTS[round(angle / 45) % 8] if pd.notna(angle) else "–" for angle in values
            ]
        elif str(name).endswith(_MEDIAN):
            low, high = (table[str(name).removesuffix(_MEDIAN) + end] for end in (_LOW, _HIGH))
            spans = zip(values, low, high, strict=True)
            columns[label] = ["{} ({} to {})".format(*map(_rounded, span)) for span in spans]
        elif not str(name).endswith((_LOW, _HIGH)):
            columns[label] = list(map(_rounded, values))
    return columns


def as_text(table: pd.DataFrame) -> str:
    """Return the notes, and under them the table."""
    cells = [[*f"{label}\n".split("\n")[:2], *own] for label, own in in_words(table).items()]
    padded = [[cell.rjust(max(map(len, column))) for cell in column] for column in cells]
    notes = [table.attrs["notes"]]
    if any(str(name).endswith(_MEDIAN) for name in table):
        notes.append("Each cell has the members' median, and their 10th to 90th percentile.")
    return "\n".join([*notes, "", *map("  ".join, zip(*padded, strict=True))])


def write_csv(tables: Mapping[str, pd.DataFrame], path: Path) -> None:
    """Write the tables of some places by their labels, with columns for their `attrs`."""
    whole = pd.concat([_with_its_facts(label, table) for label, table in tables.items()])
    whole.to_csv(path, float_format="%.6g", date_format="%Y-%m-%d %H:%M", encoding="utf-8-sig")


def _with_its_facts(label: str, table: pd.DataFrame) -> pd.DataFrame:
    local, stated = _local_times(table), table.attrs
    facts = {
        "local time": pd.NaT if local is None else local.tz_localize(None),
        "time zone": stated["time_zone"],
        "place": spreadsheet_text(label),
        "grid latitude": stated["latitude"],
        "grid longitude": stated["longitude"],
        "grid height (m)": np.nan if stated["height_m"] is None else stated["height_m"],
        "notes": spreadsheet_text(stated["notes"].replace("\n", " ")),
        "model": spreadsheet_text(stated["model"] or ""),
        INITIAL_TIME: table.get(INITIAL_TIME, stated["initial_time"]),
    }
    return table.rename(columns=spreadsheet_text).assign(**facts)


def _local_times(table: pd.DataFrame) -> pd.DatetimeIndex | None:
    zone = table.attrs["time_zone"]
    return pd.DatetimeIndex(table.index).tz_localize("UTC").tz_convert(zone) if zone else None


def _rounded(value: float) -> str:
    return f"{value:z.1f}" if pd.notna(value) else "–"
