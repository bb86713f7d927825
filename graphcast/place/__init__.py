"""Find a place by its name, and tabulate the forecast there."""

from graphcast.place.cities import Spot, city_at, find
from graphcast.place.table import DIRECTION, PERCENTILES, at

__all__ = ["DIRECTION", "PERCENTILES", "Spot", "at", "city_at", "find"]
