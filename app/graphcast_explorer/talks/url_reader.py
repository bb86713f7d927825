"""Parsing and validating URL parameters. They only ever choose among what is on offer."""

import math
from collections.abc import Callable
from typing import Any

import param

from graphcast.graph import Place
from graphcast.place import find
from graphcast.weather import LATEST, Time, is_latest, parse_time
from graphcast_explorer.plots.controls import read_number
from graphcast_explorer.plots.frames import LEAST_ZOOM, MOST_ZOOM, Camera
from graphcast_explorer.talks.url import Words, word_for
from graphcast_explorer.views.settings import NumberSetting, PlaceSetting

Reader = Callable[[str], Any]
"""Raises LookupError or ValueError for a word that means nothing here."""


class UrlParameters:
    def __init__(self, words: Words) -> None:
        self.open = dict(words)  # yet to be acted on
        self.refused: Words = {}
        self.offered: dict[str, list[str]] = {}  # the labels of each choice that was read

    def take(self, key: str, read: Reader) -> dict[str, Any]:
        """Return the parameter's value by its key; nothing if it is absent or refused."""
        if (word := self.open.pop(key, None)) is not None:
            try:
                return {key: read(word)}
            except (LookupError, ValueError):
                self.refused[key] = word
        return {}

    def value(self, key: str, read: Reader) -> Any:
        return self.take(key, read).get(key)

    def among(self, owner: param.Parameterized, *names: str, prefix: str = "") -> dict[str, Any]:
        for name in names:
            if prefix + name in self.open and isinstance(
                choice := owner.param[name], param.Selector
            ):
                self.offered[prefix + name] = list(choice.get_range())
        return {
            name: value
            for name in names
            for value in self.take(prefix + name, choice_of(owner.param[name])).values()
        }

    def apply(self, owner: param.Parameterized, *names: str, prefix: str = "") -> None:
        owner.param.update(self.among(owner, *names, prefix=prefix))


def choice_of(parameter: Any) -> Reader:
    if isinstance(parameter, param.Boolean):
        return flag
    if isinstance(parameter, PlaceSetting):
        return place
    if isinstance(parameter, NumberSetting):
        return read_number
    if not isinstance(parameter, param.Selector):  # its view keeps it under the upper bound
        return within(parameter.bounds[0], math.inf)
    offered = {
        name.casefold(): value
        for label, value in parameter.get_range().items()
        for name in (label, word_for(parameter, value))
    }
    if isinstance(parameter, param.ListSelector):
        return lambda word: [offered[p.casefold()] for p in dict.fromkeys(word.split(",")) if p]
    return lambda word: offered[word.casefold()]


def flag(word: str) -> bool:
    return {"0": False, "1": True, "false": False, "true": True}[word.lower()]


def within(low: int, high: float) -> Reader:
    def read(word: str) -> int:
        if not low <= int(word) <= high:
            raise ValueError(word)
        return int(word)

    return read


def initial_time(word: str) -> Time:
    return LATEST if is_latest(word) else parse_time(word)


def camera(word: str) -> Camera:
    latitude, longitude, zoom = map(float, word.split(","))
    if not (abs(latitude) <= 90 and abs(longitude) <= 360 and LEAST_ZOOM <= zoom <= MOST_ZOOM):
        raise ValueError(word)
    return latitude, longitude % 360, zoom


def place(word: str) -> Place | None:
    return find(word).place if word else None
