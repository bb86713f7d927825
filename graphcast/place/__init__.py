"""Find a place by its name, and tabulate the forecast there."""

from graphcast.place.cities import Spot, city_at, find
from graphcast.place.series import Series, fields_at, series_of
from graphcast.place.table import GridPoint, at, table_of
from graphcast.place.text import in_words, write_csv
