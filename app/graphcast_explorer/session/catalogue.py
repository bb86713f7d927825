"""The models and weather that a page offers: those named at launch, the demo's, then DeepMind's."""

import os
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, Generic, Self, TypeVar

import numpy as np
import xarray as xr

import graphcast
from graphcast import InputError, Model, demo
from graphcast.cloud import MODELS, SAMPLES, Download
from graphcast.forecast import Ensemble
from graphcast.graph import Grid
from graphcast.model import OFFICIAL, Architecture, is_official, model_name, read_official
from graphcast.probe import Dictionary
from graphcast.verify import matching
from graphcast.weather import (
    FEEDS,
    STORES,
    Source,
    Sources,
    Variable,
    feed_of,
    latest_start,
    listed,
    meanings,
    offline_note,
    presented,
    source_for,
    synoptic,
)
from graphcast_explorer.session.verification_data import VerificationData, label_of

ModelSource = str | os.PathLike[str] | Model
Opened = TypeVar("Opened")
DATA_LABELS = {
    "demo": "demo (simulated)",
    "sample": "ERA5 sample, 1°",
    "sample-milton": "Hurricane Milton, 1°",
    "ifs": "ECMWF (live)",
    "gfs": "GFS (live)",
    "wb2-era5": "ERA5 (cloud)",
    "arco-era5": "ERA5, 37 levels (cloud)",
    "wb2-hres-analysis": "HRES analysis (cloud)",
}
DEMO_MODEL, DEMO_DATA = "demo", DATA_LABELS["demo"]
DEMO_MODELS = tuple(demo.MODELS)
_REAL_FOR = {"demo": MODELS["small"].title, "demo-wn2": MODELS["weathernext2-mini"].title}
_RUNS_ON = {  # the data that suits each official model, of which the first is its default
    MODELS["small"].title: ("sample", "wb2-era5", "arco-era5", *FEEDS),
    MODELS["operational"].title: ("wb2-hres-analysis", "wb2-era5", "arco-era5", *FEEDS),
    MODELS["graphcast"].title: ("arco-era5",),
    MODELS["weathernext2-mini"].title: ("sample-milton", "wb2-era5", "arco-era5", *FEEDS),
    MODELS["weathernext-cyclones"].title: ("wb2-era5", "arco-era5", *FEEDS),
    MODELS["weathernext2"].title: ("arco-era5", *FEEDS),
}
FEED_SECONDS = 600  # after which a feed is asked for newer runs
_READ_GB = 1  # local data up to this size is searched for spoiled frames before it is offered


@dataclass(frozen=True, eq=False)
class Data:
    weather: xr.Dataset
    climatology: xr.Dataset | None = None
    is_demo: bool = False

    def is_as_new_as(self, other: Self) -> bool:
        """Return whether both are feeds that were online, and had the same newest run."""
        ends = {data.weather.time.values[-1] for data in (self, other)}
        return len(ends) == 1 and not any(offline_note(d.weather, *ends) for d in (self, other))

    def variable(self, name: str) -> Variable:
        """Return a variable's description. One that the table lacks has the data's own units."""
        source = self.weather.get(name)
        return presented(name, "" if source is None else str(source.attrs.get("units", "")))


@dataclass(frozen=True, eq=False)
class Pairing:
    """A model with data that fits it. `fitted` is that data on the model's grid and levels."""

    model: Model
    data: Data
    fitted: xr.Dataset
    times: np.ndarray  # the initial times on offer
    dictionary: Dictionary | None = None  # of the model's features: named at launch, or bundled
    ensemble: Ensemble = field(default_factory=Ensemble)  # how its members are made

    @cached_property
    def layout(self) -> xr.Dataset:
        """The variables and axes of the model's forecasts."""
        return self.model.layout(Grid.of(self.fitted))

    @cached_property
    def truth(self) -> xr.Dataset:
        """The data's fields that the model forecasts, at all of the data's times."""
        return matching(self.layout, self.data.weather, "data")

    @cached_property
    def only_forecast(self) -> list[str]:
        """The variables that the data took from a forecast: fit for input, but not as a truth."""
        return [name for name, meaning in meanings(self.truth).items() if meaning.forecast_up_to]


@dataclass(eq=False)
class Offer(Generic[Opened]):
    """A model or data, opened when first chosen and then shared. A failure is tried again."""

    opening: Callable[[], Opened]
    download: Download | None = None
    built_in: bool = False
    opened: Opened | None = None
    _opened_at: float = 0
    _turn: threading.Lock = field(default_factory=threading.Lock)

    @property
    def is_missing(self) -> bool:
        return self.opened is None and self.download is not None and not self.download.is_here

    @property
    def is_a_cloud_store(self) -> bool:
        """Whether the offer is a cloud store that the host did not name."""
        return self.built_in and self.download is None

    @property
    def is_outdated(self) -> bool:
        """Whether the offer is a feed that may have newer runs by now."""
        is_a_feed = isinstance(self.opened, Data) and feed_of(self.opened.weather)
        return bool(is_a_feed) and time.time() > self._opened_at + FEED_SECONDS

    def expire(self) -> None:
        self._opened_at = 0

    def open(self) -> Opened:
        with self._turn:
            if self.opened is None or self.is_outdated:
                fresh: Any = self.opening()
                # Visitors' runs belong to the old one, so it stays if there is nothing new.
                if self.opened is None or not fresh.is_as_new_as(self.opened):
                    self.opened = fresh
                self._opened_at = time.time()
            assert self.opened is not None
            return self.opened


@dataclass(frozen=True)
class Catalogue:
    """The models and data on offer. One that fails to open keeps its error, and has no stand-in."""

    models: dict[str, Offer[Model]]
    data: dict[str, Offer[Data]]
    verification_data: VerificationData
    problems: list[str] = field(default_factory=list)  # of what was named at launch
    dictionaries: list[Dictionary] = field(default_factory=list)
    ensemble: Ensemble = field(default_factory=Ensemble)  # of the first model
    _pairings: dict[tuple[str, str], Pairing] = field(default_factory=dict)

    @classmethod
    def gather(
        cls,
        model: ModelSource | Sequence[ModelSource] | None = None,
        data: Sources | None = None,
        climatology: Sources | None = None,
        stats: str | None = None,
        device: str | None = None,
        precision: str | None = None,
        dictionary: str | os.PathLike[str] | Dictionary | None = None,
        size: float | None = None,
        **verification_data: Any,
    ) -> Self:
        named = [model] if isinstance(model, str | os.PathLike | Model) else list(model or ())
        models = _model_offers(named, stats, device=device, precision=precision)
        sources = () if data is None else listed(data)
        try:
            given, problems = VerificationData.open(**verification_data), []
        except InputError as error:
            given, problems = VerificationData(problem=str(error)), [str(error)]
        offered = _data_offers(sources, climatology, next(iter(models)))
        catalogue = cls(models, offered, given, problems, ensemble=Ensemble(size=size))
        offers: list[Offer] = [*catalogue.models.values(), *catalogue.data.values()]
        for offer in offers:
            try:
                if not (offer.built_in or offer.is_missing):
                    offer.open()
            except InputError as error:
                catalogue.problems.append(str(error))
        catalogue._add_dictionaries(dictionary, max(1, len(named)))
        if not (catalogue.problems or catalogue.missing(*catalogue.first)):
            with suppress(InputError):  # the page says why they do not fit
                catalogue.pair(*catalogue.first)
        return catalogue

    def _add_dictionaries(
        self, named: str | os.PathLike[str] | Dictionary | None, models: int
    ) -> None:
        """Add the named dictionary, which must fit one of the first `models`, and the demo's."""
        try:
            if named is not None:
                given = named if isinstance(named, Dictionary) else Dictionary.load(named)
                self.dictionaries.append(given)
                asked = [offer.opened for offer in self.models.values()][:models]
                if asked[0] and not any(not model or _fits(given, model) for model in asked):
                    given.check_fits(asked[0])
        except InputError as error:
            self.problems.append(str(error))
        self.dictionaries.append(Dictionary.load("demo"))

    @property
    def first(self) -> tuple[str, str]:
        return next(iter(self.models)), next(iter(self.data))

    def launch_data(self) -> Data:
        """Return the truth of a forecast that was named at launch."""
        offer = self.data[self.first[1]]
        if offer.is_missing:
            raise InputError("Start the explorer with --data PATH, as the truth of this forecast.")
        return offer.opened or offer.open()

    def architecture(self, model: str) -> Architecture:
        """Return a model's network, also before it is downloaded. A broken one has GraphCast's."""
        offer = self.models[model]
        official = (OFFICIAL[name] for name, own in MODELS.items() if own is offer.download)
        return (offer.opened or next(official, OFFICIAL["small"])).architecture

    def missing(self, model: str, data: str) -> list[Download]:
        offers = self.models[model], self.data[data]
        return [offer.download for offer in offers if offer.download and offer.is_missing]

    def paired(self, model: str, data: str) -> Pairing | None:
        pairing, offer = self._pairings.get((model, data)), self.data[data]
        return (
            pairing if pairing and pairing.data is offer.opened and not offer.is_outdated else None
        )

    def pair(self, model: str, data: str) -> Pairing:
        """Open a model and data, and fit them. That may take seconds, and use the network."""
        loaded, opened = self.models[model].open(), self.data[data].open()
        if not (known := self._pairings.get((model, data))) or known.data is not opened:
            survey = loaded.check(opened.weather, read_gb=_READ_GB, progress=False)
            survey.refuse_if_unusable()
            times = synoptic(survey.initial_times)
            if feed_of(opened.weather):
                times = times[times <= latest_start(survey.fitted)]
            own = next((known for known in self.dictionaries if _fits(known, loaded)), None)
            ensemble = self.ensemble if model == self.first[0] else Ensemble()
            pairing = Pairing(loaded, opened, survey.fitted, times, own, ensemble)
            self._pairings[model, data] = pairing
        return self._pairings[model, data]

    def data_for(self, model: str, chosen: str) -> str:
        """Return the chosen data, unless the model is known to need another."""
        if self.models[model].download:
            suitable = [DATA_LABELS[name] for name in _RUNS_ON[model]]
            is_users = chosen not in DATA_LABELS.values()
            return chosen if is_users or chosen in suitable else suitable[0]
        loaded = self.models[model].opened
        first_choice = [DEMO_DATA] if model in DEMO_MODELS else []
        for label in (*first_choice, chosen, *self.data):
            with suppress(InputError):
                if loaded and (data := self.data[label].opened):
                    loaded.fit(data.weather)
                    return label
        return chosen

    def for_today(self, model: str, data: str) -> tuple[str, str]:
        """Return a real model for Today, and the feed that is chosen, named at launch or first."""
        feeds = [DATA_LABELS[name] for name in FEEDS]
        named = [label for label in feeds if not self.data[label].built_in]
        if model == MODELS["graphcast"].title:  # no feed has its 37 levels
            model = MODELS["small"].title
        return _REAL_FOR.get(model, model), data if data in feeds else [*named, *feeds][0]

    def for_a_case(self, model: str) -> tuple[str, str]:
        """Return a model of the real Earth, and the reanalysis that has its levels."""
        model = _REAL_FOR.get(model, model)
        if not self.models[model].download and (loaded := self.models[model].opened):
            return model, DATA_LABELS[source_for(loaded.channels.task.pressure_levels)]
        return model, self.data_for(model, DATA_LABELS["wb2-era5"])


def _model_offers(
    named: list[ModelSource], stats: str | None, **hardware: str | None
) -> dict[str, Offer[Model]]:
    def official(download: Download) -> Model:
        checkpoint = read_official(download)
        return Model(checkpoint, download.title, **hardware)

    offers: dict[str, Offer[Model]] = {}
    for number, source in enumerate(named or ["demo"], 1):
        if not isinstance(source, Model) and is_official(source):
            download = MODELS[str(source)]
            offers[download.title] = Offer(partial(official, download), download)
            continue
        name = source.name if isinstance(source, Model) else model_name(source)
        label = f"{name} ({number})" if name in offers else name
        if isinstance(source, Model):
            offers[label] = Offer(partial(_itself, source))
        else:
            own_stats = None if source in DEMO_MODELS else stats
            offers[label] = Offer(partial(graphcast.load, source, stats=own_stats, **hardware))
    for name in DEMO_MODELS:
        offers.setdefault(name, Offer(partial(graphcast.load, name, **hardware)))
    for download in MODELS.values():
        offers.setdefault(download.title, Offer(partial(official, download), download, True))
    return offers


def _data_offers(
    sources: Sequence[Source], climatology: Sources | None, first_model: str
) -> dict[str, Offer[Data]]:
    sources = sources or [_RUNS_ON.get(first_model, ["demo"])[0]]
    name = sources[0] if len(sources) == 1 and _is_name(sources[0]) else None
    label = DATA_LABELS.get(str(name)) or label_of(sources, "your data")
    offers = {label: Offer(partial(_open, sources, climatology), SAMPLES.get(str(name)))}
    for name, label in DATA_LABELS.items():
        opening = partial(_open_built_in, name)
        offers.setdefault(label, Offer(opening, SAMPLES.get(name), built_in=name != "demo"))
    return offers


def _fits(dictionary: Dictionary, model: Model) -> bool:
    with suppress(InputError):
        dictionary.check_fits(model)
        return True
    return False


def _itself(model: Model) -> Model:
    return model


def _is_name(source: Source) -> bool:
    return isinstance(source, str) and (source == "demo" or not os.path.exists(source))


def _open_built_in(name: str) -> Data:
    """Open a named store by its address, since a folder of that name would come first."""
    if name in SAMPLES:
        return _open([SAMPLES[name].fetch()])
    named = (STORES | FEEDS).get(name)
    return _open([named.url if named else name])


def _open(sources: Sequence[Source], climatology: Sources | None = None) -> Data:
    weather = graphcast.open_weather(sources)
    simulated = bool(weather.attrs.get("simulated"))
    is_demo = simulated and weather.coords.equals(graphcast.open_weather("demo").coords)
    climatology = "demo" if is_demo and climatology is None else climatology
    normals = None if climatology is None else graphcast.open_climatology(climatology)
    return Data(weather, normals, is_demo)
