"""DeepMind's GraphCast and WeatherNext 2 in PyTorch: forecast, look inside, score and train."""

from typing import TYPE_CHECKING

from graphcast._util.lazy_imports import import_on_first_use

if TYPE_CHECKING:
    from graphcast import plot as plot, probe, verify
    from graphcast._util.errors import InputError
    from graphcast.api import Model, load
    from graphcast.place import at
    from graphcast.verify.baselines import climatology_forecast, persistence
    from graphcast.verify.evaluation import Evaluation, score
    from graphcast.weather.climatology import open_climatology
    from graphcast.weather.derived import derive
    from graphcast.weather.opening import open_forecast, open_weather, regrid
    from graphcast.weather.sources.cases import CASES
else:
    __getattr__, __dir__ = import_on_first_use(__name__)

__all__ = [
    "CASES",
    "Evaluation",
    "InputError",
    "Model",
    "at",
    "climatology_forecast",
    "derive",
    "load",
    "open_climatology",
    "open_forecast",
    "open_weather",
    "persistence",
    "probe",
    "regrid",
    "score",
    "verify",
]
