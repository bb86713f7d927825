"""DeepMind's GraphCast in PyTorch: forecast, look inside, score and train."""

from importlib import import_module
from types import ModuleType

from graphcast import probe, verify
from graphcast._util.errors import InputError
from graphcast.api import Model, load
from graphcast.place import at
from graphcast.verify.baselines import climatology_forecast, persistence
from graphcast.verify.evaluation import Evaluation, score
from graphcast.weather.climatology import open_climatology
from graphcast.weather.derived import derive
from graphcast.weather.opening import open_forecast, open_weather
from graphcast.weather.sources.cases import CASES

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
    "score",
    "verify",
]


def __getattr__(name: str) -> ModuleType:
    if name == "plot":  # on first use, since forecasting does without Matplotlib
        return import_module("graphcast.plot")
    raise AttributeError(f"module 'graphcast' has no attribute {name!r}")
