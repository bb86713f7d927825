"""Find a place by its name, and tabulate the forecast there."""

from graphcast.place.cities import Spot, city_at, find
from graphcast.place.table import DIRECTION, PERCENTILES, at, fields_at, table_of
from graphcast.place.text import write_csv

__all__ = [
    "DIRECTION",
    "PERCENTILES",
    "Spot",
    "at",
    "city_at",
    "fields_at",
    "find",
    "table_of",
    "write_csv",
]
