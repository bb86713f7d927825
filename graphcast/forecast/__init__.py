"""Identify, write and store forecasts."""

from typing import TYPE_CHECKING

from graphcast._util.lazy_imports import import_on_first_use

if TYPE_CHECKING:
    from graphcast._util.identity import pin
    from graphcast.forecast.digest import digest_of
    from graphcast.forecast.ensemble import Ensemble
    from graphcast.forecast.spec import ForecastSpec
    from graphcast.forecast.store.archive import LONGEST, StoredForecast, StoredResults
    from graphcast.forecast.store.writer import check_disk, write_netcdf
else:
    __getattr__, __dir__ = import_on_first_use(__name__)
