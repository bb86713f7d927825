"""Read several places: from a list, or from a table as a spreadsheet saves it."""

import csv
import io
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from graphcast._util.errors import InputError, one_or_several
from graphcast.graph.sphere import Place
from graphcast.place.cities import Spot, find
from graphcast.place.spelling import plain

Places = Iterable[str | Place] | Mapping[str, str | Place] | os.PathLike[str]
Sites = dict[str, Spot]
"""Places by the labels that the user gave them."""
MOST_PLACES, _LARGEST_BYTES = 1000, 2_000_000
_HEADINGS = {
    "latitude": r"(\w+ )?lat(itude)?s?( .*)?",
    "longitude": r"(\w+ )?(lon|long|lng|longitude)s?( .*)?",
    "name": r"((site|station|place|location) )?names?|sites?|stations?|places?|locations?|id",
    "city": r"(city|cities|towns?)( name)?",
    "state": "state|province",
    "country": "country",
}
_DEGREES = re.compile(
    r"""([+-]?\d+(?:[.,]\d*)?(?:e[+-]?\d+)?) ?[°º]?(?: ?(\d+(?:[.,]\d*)?) ?['′’])?"""
    r"""(?: ?(\d+(?:[.,]\d*)?) ?(?:["″”]|''))? ?([NSEW]?)""",
    re.IGNORECASE,
)
Rows = list[tuple[int, list[str]]]  # each with its line


def is_one_place(place: object) -> bool:
    if isinstance(place, str):
        return not place.lower().endswith((".csv", ".tsv", ".txt"))
    if isinstance(place, os.PathLike | Mapping):
        return False
    return not any(np.iterable(one) for one in one_or_several(place, "places"))


def sites_of(places: Places | str) -> Sites:
    """Return the places of a list, of a dictionary by their labels, or of a table's file."""
    if isinstance(places, str | os.PathLike):
        return read_sites(Path(places).expanduser())
    listed = one_or_several(places, f"at most {MOST_PLACES:,} places", MOST_PLACES)
    if isinstance(places, Mapping):
        return {str(name): _named(str(name), find(places[name])) for name in listed}
    spots = ((place, find(place)) for place in listed)
    return _distinct((one if isinstance(one, str) else spot.label, spot) for one, spot in spots)


def read_sites(path: Path) -> Sites:
    """Read a table of names, of latitudes and longitudes, or of both. Headings are optional."""
    try:
        rows = _rows(path)
        top = next((n for n, (_, cells) in enumerate(rows) if _is_the_header(cells, rows)), None)
        columns = _guessed_columns(rows) if top is None else _named_columns(rows[top][1])
        headings = [] if top is None else rows[top][1]
        rows = [row for row in rows[0 if top is None else top + 1 :] if row[1] != headings]
        if not 0 < len(rows) <= MOST_PLACES:
            raise InputError(f"Expected 1 to {MOST_PLACES:,} places, got {len(rows):,}.")
        return _distinct(_sites_in(rows, columns, len(headings)))
    except (OSError, csv.Error, InputError) as error:
        raise InputError(
            f"Cannot read the places in {path.name}. {getattr(error, 'strerror', None) or error}"
        ) from None


def _rows(path: Path) -> Rows:
    from charset_normalizer import from_bytes

    with path.open("rb") as stream:
        content = stream.read(_LARGEST_BYTES + 1)
    if len(content) > _LARGEST_BYTES:
        raise InputError("It is over 2 MB.")
    # The encodings of a spreadsheet's "CSV UTF-8", "Unicode text" and plain "CSV".
    # Almost any bytes can be read as the last, so it loses to the others.
    readings = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1)
    text = min(readings, key=lambda reading: reading.encoding == "cp1252", default=None)
    if text is None or "\0" in str(text):
        raise InputError("It is not text. Save it as CSV UTF-8.")
    lines = re.sub(r'(?im)^"?sep=.*|^#.*', "", re.sub("\r\n?", "\n", str(text)).lstrip("\ufeff"))

    def cut_at(delimiter: str) -> Rows:
        reader = csv.reader(io.StringIO(lines), delimiter=delimiter, skipinitialspace=True)
        rows = [(reader.line_num, [" ".join(cell.split()) for cell in row]) for row in reader]
        return [(line, cells) for line, cells in rows if any(cells)]

    # The comma is last, since it may also be a decimal mark, or part of a name.
    tables = [cut_at(delimiter) for delimiter in "\t;|,"]
    return next((t for t in tables if 2 * sum(len(c) > 1 for _, c in t) > len(t)), tables[-1])


def _named_columns(cells: list[str]) -> dict[str, int]:
    found = {
        role: [n for n, cell in enumerate(cells) if re.fullmatch(pattern, plain(cell))]
        for role, pattern in _HEADINGS.items()
    }
    if not (found["latitude"] or found["longitude"]):  # a GIS calls them y and x
        for role, letter in ("latitude", "y"), ("longitude", "x"):
            found[role] = [n for n, cell in enumerate(cells) if plain(cell) == letter]
    found["name"].sort(key=lambda n: ("name" not in plain(cells[n]), plain(cells[n]) == "id"))
    if several := [role for role in ("latitude", "longitude") if found[role][1:]]:
        raise InputError(f"It has several columns of {several[0]}. Keep one.")
    return {role: own[0] for role, own in found.items() if own}


def _is_the_header(cells: list[str], rows: Rows) -> bool:
    """A title above the table may be a word such as "Sites" too, but it has fewer cells."""
    roles = _named_columns(cells).keys()
    is_wide = sum(map(bool, cells)) > 1 or not any(_has_numbers(own) for _, own in rows)
    return is_wide and bool(roles & {"name", "city"} or roles >= {"latitude", "longitude"})


def _has_numbers(cells: list[str]) -> bool:
    return any(_DEGREES.fullmatch(cell.replace("−", "-")) for cell in cells)


def _guessed_columns(rows: Rows) -> dict[str, int]:
    """Without headings, a row is a name, or latitude and longitude, or all three in that order."""
    widths = {sum(map(bool, cells)) for _, cells in rows if _has_numbers(cells)}
    if widths - {2, 3} or len(widths) > 1:
        raise InputError("Give its columns the headings name, latitude and longitude.")
    roles = ["name", "latitude", "longitude"][-max(widths, default=0) :] if widths else []
    return {role: n for n, role in enumerate(roles)}


def _sites_in(rows: Rows, columns: dict[str, int], width: int) -> Iterator[tuple[str, Spot]]:
    for line, cells in rows:
        own = {role: cells[n] for role, n in columns.items() if n < len(cells) and cells[n]}
        if width == 1 or not (width or _has_numbers(cells)):
            own = {"name": ", ".join(filter(None, cells))}  # a name's comma may be unquoted
        try:
            if width > 1 and any(cells[width:]):
                raise InputError("It has more cells than headings. Quote any that has a comma.")
            yield _site(own)
        except InputError as error:
            raise InputError(f"Line {line}: {error}") from None


def _site(cells: dict[str, str]) -> tuple[str, Spot]:
    city = cells.get("city", cells.get("name", ""))
    city = ", ".join(
        filter(None, [city, city and cells.get("state"), city and cells.get("country")])
    )
    if "latitude" in cells or "longitude" in cells:
        spot = find((_degrees(cells, "latitude", "NS"), _degrees(cells, "longitude", "EW")))
    else:
        spot = find(city)
    label = cells.get("name") if "city" in cells else None
    label = label or city or spot.label
    return label, _named(label, spot)


def _degrees(cells: dict[str, str], axis: str, sides: str) -> float:
    typed = _DEGREES.fullmatch(cells.get(axis, "").replace("−", "-"))
    if not typed or typed[4].upper() not in sides:
        raise InputError(f"Expected a {axis} in degrees, got {cells.get(axis, '')!r}.")
    whole, minutes, seconds = (
        float((part or "0").replace(",", ".")) for part in typed.groups()[:3]
    )
    is_negative = typed[1].startswith("-") or typed[4].upper() == sides[1]
    return (abs(whole) + minutes / 60 + seconds / 3600) * (-1 if is_negative else 1)


def _named(label: str, spot: Spot) -> Spot:
    """A city keeps its own name, which says which one was taken."""
    return spot if spot.name else replace(spot, name=label)


def _distinct(sites: Iterable[tuple[str, Spot]]) -> Sites:
    found: Sites = {}
    for label, spot in sites:
        if found.setdefault(label, spot).place != spot.place:
            raise InputError(f"Two different places are called {label!r}.")
    return found
