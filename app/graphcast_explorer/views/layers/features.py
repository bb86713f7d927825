"""The sparse features of one layer: a gallery of them, and the chosen one as the weather moves."""

from typing import Any

import numpy as np
import pandas as pd
import panel as pn
import param
import xarray as xr
from matplotlib.ticker import MaxNLocator

from graphcast import probe
from graphcast._util import write_place
from graphcast.graph import Place
from graphcast.plot import FIRING, ColourScale, palette
from graphcast.weather import presented
from graphcast_explorer.analysis.features import (
    KNOWN,
    Features,
    Firing,
    Match,
    Study,
    backdrop,
    firing,
    learn,
    look_up,
)
from graphcast_explorer.analysis.fields import in_a_sentence
from graphcast_explorer.analysis.picture import Contours, Picture, place_at
from graphcast_explorer.plots.controls import Way, button
from graphcast_explorer.plots.gallery import Gallery
from graphcast_explorer.plots.surface import Scene, Surface
from graphcast_explorer.session.run import Run
from graphcast_explorer.session.state import Session
from graphcast_explorer.style import ACCENT, FILL, GREY, share
from graphcast_explorer.tasks.results import Call
from graphcast_explorer.views.figure import Caption, Figure, Unready
from graphcast_explorer.views.settings import Given, Offers

ANY, HERE, FIRST, CHANNEL = "Any field", "Picked place", "First", "Channel"
TILES = 30
_CHANNEL_TILE = -2  # its key, beside the features' numbers
_CHANNEL_TOP = 4  # standard deviations
_MOSTLY_FIXED = 0.6  # of a feature's variance


class FeatureLens(Figure):
    search: Any = param.Selector(check_on_set=False)
    feature: Any = param.Selector(check_on_set=False)

    reads = ("run", "lead", "place", "surface", "catalogue")
    panels = ("picture", "gallery")
    _shown: tuple[Features, Match] | None = None
    _faced: Match | None = None

    @property
    def action(self) -> str:  # type: ignore[override]
        run = self.host.state.run
        if not run or run.pairing in KNOWN or (run.pairing.dictionary and run.data.is_demo):
            return ""
        return "Match features" if run.pairing.dictionary else "Learn features"

    def suits(self, state: Session) -> bool:
        return Study(state.run.pairing).is_possible

    def offers(self, given: Given) -> Offers:
        fields = {presented(name).label: name for name in probe.usual_fields(given.run.fitted)}
        numbers = {f"Feature {n}": n for n in range(Study(given.run.pairing).size)}
        channel = {"Best raw channel": CHANNEL} if _searched(given) else {}
        return {
            "search": ({"Matching any field": ANY, "Firing at the place": HERE} | fields, ANY),
            "feature": ({"First in the list": FIRST} | channel | numbers, FIRST),
        }

    def hides(self, given: Given) -> set[str]:
        return set() if given.run.pairing in KNOWN else {*self.defaults, "surface"}

    def demand(self, given: Given) -> Call | None:
        return Call(learn, (given.run.pairing,)) if self.action else None

    def build(self) -> pn.Row:
        self._surface = Surface(self._pick)
        self._gallery = Gallery(self._choose, sizing_mode="stretch_both")
        self._dates = Gallery(self._go_to_date, height=72, sizing_mode="stretch_width")
        steer = button("Steer it", self._go_to_steering, 80, color="primary", align="end", margin=8)
        below = pn.Row(self._dates, steer, sizing_mode="stretch_width")
        picture = self.panel("picture", self._surface)
        gallery = self.panel("gallery", self._gallery)
        side = pn.Column(gallery, below, **share(46))
        return pn.Row(picture, side, **FILL)

    def load(self, given: Given) -> dict[str, Any]:
        run, self._shown = given.run, None
        if run.pairing not in KNOWN and not self.is_busy:
            self.require(look_up, run.pairing)
        if not (features := KNOWN.get(run.pairing)):
            if self.is_busy:
                raise Unready
            raise Unready(
                _offer(Study(run.pairing), _misfit(given)),
                Way(self.action, self.press, computes=True),
            )
        variable = _searched(given)
        channel = features.best_channel(variable)
        now = self.require(firing, run, features, channel and channel.channel, lead=given.lead)
        listed = _listed(given, features, now)
        if isinstance(given.feature, int):
            chosen = features.match(given.feature, variable)
        elif given.feature == CHANNEL and channel:
            chosen = channel
        else:
            chosen = next(iter([*listed, *features.ranked(None)[:1]]), features.match(0, variable))
        if channel:  # it keeps its rank, or else the last place
            listed.insert(
                sum(abs(m.correlation) > abs(channel.correlation) for m in listed), channel
            )
        self._shown = features, chosen
        return {"features": features, "now": now, "listed": tuple(listed), "chosen": chosen}

    def draw(
        self,
        given: Given,
        features: Features,
        now: Firing,
        listed: tuple[Match, ...],
        chosen: Match,
    ) -> Caption:
        run, title = given.run, _list_title(given, features)
        self.update(self._draw_picture, run, features, now, chosen, given.surface)
        self.update(self._draw_gallery, run, features, now, listed, title)
        self.update(self._draw_dates, features, chosen.feature)
        self._gallery.chosen = _key(chosen)
        values = _values(now, chosen)
        is_the_subject = given.feature != FIRST or not given.place
        if chosen != self._faced and values.any() and is_the_subject and given.search != HERE:
            self._surface.globe.turn_to(
                place_at(run.model.architecture.mesh.nodes[values.argmax()])
            )
            self._faced = chosen
        self.subject = self._title if self.host.enlarged == "gallery" else ""
        if self.host.enlarged == "gallery":
            return (
                "Each map is one feature now, on its own scale. r is its correlation with the "
                "field on held-out dates, beside the best raw channel's. The features explain "
                f"{features.matches.explained:.0%} of this layer's variance."
            )
        account = _account(features, chosen, bool(values.any()))
        return f"{account}{self._legend} {_misfit(given)}".strip()

    def _draw_picture(
        self, run: Run, features: Features, now: Firing, chosen: Match, surface: str
    ) -> None:
        name, level, layer = chosen.name, chosen.level, features.dictionary.layer
        values, unit = backdrop(run, name, level, now.lead), run.data.variable(name).quantity.shown
        levels = _round_levels(backdrop(run, name, level, 0))
        lines = Contours(values, levels=levels, colour=ACCENT, support=run.grid)
        listed = ", ".join(f"{level:g}".replace("-", "−") for level in levels)
        self._legend = f" Lines: that field at {listed} {unit.name}." if levels else ""
        when, strength = run.when(now.lead), _values(now, chosen)
        self._title = f"Features after layer {layer}: {when}"
        if chosen.feature is None:
            what, top, units = f"Channel {chosen.channel}", _CHANNEL_TOP, "σ"
        else:
            what, top = f"Feature {chosen.feature}", features.matches.peak.values[chosen.feature, 0]
            units = "strength"
        scale = ColourScale.spanning(0, top, FIRING, units)
        title = f"{what} after layer {layer}: {when}"
        picture = Picture(strength, run.model.architecture.mesh, scale, title, GREY, contours=lines)
        self._surface.draw(Scene(picture, ""), on_globe=surface == "Globe")

    def _draw_gallery(
        self, run: Run, features: Features, now: Firing, listed: tuple[Match, ...], title: str
    ) -> None:
        mesh, peaks = run.model.architecture.mesh, features.matches.peak.values[:, 0]
        tops = (_CHANNEL_TOP if m.feature is None else peaks[m.feature] or 1 for m in listed)
        shares = [_values(now, match) / top for match, top in zip(listed, tops, strict=True)]
        self._gallery.param.update(title=title, tiles=list(map(_tile, listed)))
        self._gallery.paint(np.reshape(shares, (-1, len(mesh.nodes))), mesh, palette(FIRING, 24))

    def _draw_dates(self, features: Features, feature: int | None) -> None:
        if feature is None:
            self._dates.param.update(title="", tiles=[])
            return
        own = features.matches.isel(feature=feature)
        peaks = (own.isel(rank=rank) for rank in np.flatnonzero(own.peak.values)[:4])
        tiles = [
            {
                "key": rank,
                "heading": f"{pd.Timestamp(peak.peak_time.values):%Y-%m-%d %H}",
                "note": write_place(*_place_of(peak), decimals=0),
            }
            for rank, peak in enumerate(peaks)
        ]
        count = features.matches.dates
        self._dates.param.update(title=f"Its strongest of {count} dates (UTC)", tiles=tiles)

    def _pick(self, place: Place) -> None:
        self.host.choose(place=place, search=HERE, feature=FIRST)

    def _choose(self, key: int) -> None:
        self.feature = CHANNEL if key == _CHANNEL_TILE else key

    def _go_to_date(self, rank: int) -> None:
        if self._shown:
            features, feature = self._shown[0], self._shown[1].feature
            peak = features.matches.isel(feature=feature, rank=rank)
            self._surface.globe.look_at(_place_of(peak), 1)
            self.host.choose(feature=feature, init=peak.peak_time.values[()], place=_place_of(peak))

    def _go_to_steering(self) -> None:
        if self._shown:
            features, chosen = self._shown
            words = {"kind": "Steer a feature", "detail.feature": str(chosen.feature)}
            if chosen.feature is None:
                words = {"kind": "Scale a channel", "detail.channel": str(chosen.channel)}
                words["detail.layer"] = str(features.dictionary.layer)
            self.host.follow({"tab": "Experiments", "enlarged": ""} | words)


def _offer(study: Study, misfit: str) -> str:
    if study.pairing.dictionary:
        return f"The dictionary has yet to be matched with this weather. {study.cost}"
    return (
        f"This model has no dictionary of features yet, and one can be learned here. {study.cost} "
        + (misfit or "The explorer can also be started with one:\n--dictionary PATH")
    )


def _misfit(given: Given) -> str:
    named, own = given.catalogue.dictionaries[:-1], given.run.pairing.dictionary
    is_unused = named and own is not named[0]
    return "The dictionary that was named at launch is another model's." if is_unused else ""


def _searched(given: Given) -> str | None:
    return None if given.search in (ANY, HERE) else given.search


def _listed(given: Given, features: Features, now: Firing) -> list[Match]:
    if given.search != HERE:
        return features.ranked(_searched(given))[: TILES - bool(_searched(given))]
    if not given.place:
        return []
    node = given.run.model.architecture.mesh.nearest_node(*given.place)
    strengths = now.codes[[node]].toarray().ravel()
    firing_here = np.argsort(-strengths)[: np.count_nonzero(strengths)]
    return [features.match(int(feature), None) for feature in firing_here]


def _values(now: Firing, match: Match) -> np.ndarray:
    """Return a feature's strengths, or how far a channel is to the side of more of its field."""
    if match.feature is not None:
        return now.codes[:, [match.feature]].toarray().ravel()
    assert now.channel is not None
    return (
        np.sign(match.correlation) * (now.channel - now.channel.mean()) / (now.channel.std() or 1)
    )


def _list_title(given: Given, features: Features) -> str:
    if given.search == HERE and given.place:
        return f"Firing at {write_place(*given.place, decimals=0)}, the strongest first"
    if given.search == HERE:
        return "No place is picked yet"
    clear = sum(match.is_clear for match in features.ranked(_searched(given)))
    field = "a field" if given.search == ANY else in_a_sentence(presented(given.search).label)
    return f"{clear} of {len(features.dictionary):,} features follow {field} clearly"


def _key(match: Match) -> int:
    return _CHANNEL_TILE if match.feature is None else match.feature


def _tile(match: Match) -> dict[str, Any]:
    heading, scores = f"Raw channel {match.channel}", f"r {_signed(match.correlation)}"
    if match.feature is not None:
        heading = f"{match.feature}: {'follows' if match.is_clear else 'no clear match'}"
    if match.feature is not None and match.channel is not None:
        scores += f", channel {_signed(abs(match.channel_correlation))}"
    label = match.label.replace("Geopotential height", "Height").replace(" at ", ", ")
    note = f"{label}\n{scores}"
    return {"key": _key(match), "heading": heading, "note": note, "faint": not match.is_clear}


def _account(features: Features, match: Match, fires: bool) -> str:
    label, r = in_a_sentence(match.label), f"r = {_signed(match.correlation)} on held-out dates"
    if match.feature is None:
        side = "high" if match.correlation > 0 else "low"
        colour = f"Colour is where it is {side}, in standard deviations."
        return f"Of all raw channels, it follows {label} best: {r}. {colour}"
    own = features.matches.isel(feature=match.feature)
    if not own.density:
        return f"It never fired on the dates that were searched, so it says nothing of {label}."
    verdict = f"It does not clearly follow {label}"
    if match.is_clear:
        verdict = (
            f"Where it fires, {label} tends to be {'high' if match.correlation > 0 else 'low'}"
        )
    if match.channel is not None:
        r += f", where the best raw channel reaches ±{_signed(abs(match.channel_correlation))}"
    fixed = " It mostly stays in the same places." if own.fixed_share > _MOSTLY_FIXED else ""
    return f"{verdict}: {r}.{fixed if fires else ' It is silent at this lead.'}"


def _round_levels(values: np.ndarray) -> tuple[float, ...]:
    """Return a few contour levels, which hold still while time plays."""
    if not np.isfinite(values).any():
        return ()
    low, high = np.nanpercentile(values, [2, 98])
    levels = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high)
    return tuple(float(f"{level:.6g}") for level in levels if low < level < high)


def _signed(correlation: float) -> str:
    # Toward zero, so that a match which falls short is never shown as 0.50.
    return f"{np.trunc(100 * correlation) / 100 + 0:.2f}".replace("-", "−")


def _place_of(peak: xr.Dataset) -> Place:
    return round(peak.peak_latitude.item(), 2), round(peak.peak_longitude.item(), 2)
