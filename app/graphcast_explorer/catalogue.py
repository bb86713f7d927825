"""The models and weather that a page offers: those named at launch, then the demo's."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Self, TypeVar

import xarray as xr

import graphcast
from graphcast import InputError, Model
from graphcast.model.checkpoint import WEIGHTS_FILE
from graphcast.weather.sources import Source, Sources, listed

ModelSource = str | os.PathLike[str] | Model
Opened = TypeVar("Opened")
DEMO_DATA = "demo (simulated)"


@dataclass(frozen=True, eq=False)
class Data:
    weather: xr.Dataset
    climatology: xr.Dataset | None = None


@dataclass(frozen=True)
class Catalogue:
    """What could not be opened stays on offer as its error, so the demo never stands in for it."""

    models: dict[str, Model | InputError]
    data: dict[str, Data | InputError]

    @classmethod
    def gather(
        cls,
        model: ModelSource | Sequence[ModelSource] | None = None,
        data: Sources | None = None,
        climatology: Sources | None = None,
        stats: str | None = None,
        device: str | None = None,
        precision: str | None = None,
    ) -> Self:
        named = [model] if isinstance(model, str | os.PathLike | Model) else list(model or ())
        if not any(_name(source) == "demo" for source in named):
            named.append("demo")
        models: dict[str, Model | InputError] = {}
        load = partial(graphcast.load, device=device, precision=precision)
        for number, source in enumerate(named, 1):
            name = _name(source)
            label = f"{name} ({number})" if name in models else name
            own_stats = None if source == "demo" else stats
            models[label] = (
                source
                if isinstance(source, Model)
                else _attempt(partial(load, source, stats=own_stats))
            )

        sources = (() if data is None else listed(data)) or ["demo"]
        label = " + ".join(map(_name, sources))
        offered = {
            DEMO_DATA if label == "demo" else label: _attempt(partial(_open, sources, climatology))
        }
        offered.setdefault(DEMO_DATA, _demo())
        return cls(models, offered)

    @property
    def problems(self) -> list[str]:
        entries = [*self.models.values(), *self.data.values()]
        return list(dict.fromkeys(str(entry) for entry in entries if isinstance(entry, InputError)))


def _attempt(opening: Callable[[], Opened]) -> Opened | InputError:
    try:
        return opening()
    except InputError as error:
        return error


def _name(source: Model | Source) -> str:
    if isinstance(source, Model):
        return source.name
    if isinstance(source, xr.Dataset):
        return "your data"
    path = Path(os.path.abspath(source))
    return path.parent.name if path.name == WEIGHTS_FILE else path.name


def _open(sources: Sequence[Source], climatology: Sources | None) -> Data:
    weather = graphcast.open_weather(sources)
    if climatology is not None:
        return Data(weather, graphcast.open_climatology(climatology))
    is_demo = weather.attrs.get("simulated") and weather.coords.equals(_demo().weather.coords)
    return Data(weather, _demo().climatology if is_demo else None)


@cache
def _demo() -> Data:
    return Data(graphcast.open_weather("demo"), graphcast.open_climatology("demo"))
