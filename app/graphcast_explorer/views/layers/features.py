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
    Study,
    backdrop,
    firing,
    learn,
    look_up,
)
from graphcast_explorer.analysis.picture import Contours, Picture
from graphcast_explorer.plots.controls import button
from graphcast_explorer.plots.gallery import Gallery
from graphcast_explorer.plots.surface import Scene, Surface
from graphcast_explorer.session.run import Run
from graphcast_explorer.style import ACCENT, GREY
from graphcast_explorer.tasks.results import Call
from graphcast_explorer.views.figure import FILL, Caption, Figure, Unready
from graphcast_explorer.views.settings import Given, Offers

ANY, HERE, FIRST = "Any field", "Picked place", "First"
TILES = 30
_MOSTLY_FIXED = 0.6  # of a feature's variance


class FeatureLens(Figure):
    search: Any = param.Selector(check_on_set=False)
    feature: Any = param.Selector(check_on_set=False)

    reads = ("run", "lead", "place", "surface", "catalogue")
    panels = ("picture", "gallery")
    _shown: tuple[Features, int] | None = None

    @property
    def actions(self) -> tuple[str, ...]:  # type: ignore[override]
        run = self.host.state.run
        if not run or run.pairing in KNOWN or (run.pairing.dictionary and run.data.is_demo):
            return ()
        return "Match features" if run.pairing.dictionary else "Learn features", "Stop"

    def offers(self, given: Given) -> Offers:
        fields = {presented(name).label: name for name in probe.usual_fields(given.run.fitted)}
        numbers = {f"Feature {n}": n for n in range(Study(given.run.pairing).size)}
        return {
            "search": ({"Matching any field": ANY, "Firing at the place": HERE} | fields, ANY),
            "feature": ({"First in the list": FIRST} | numbers, FIRST),
        }

    def hides(self, given: Given) -> set[str]:
        return set() if given.run.pairing in KNOWN else {*self.defaults, "surface"}

    def demand(self, given: Given) -> Call | None:
        return Call(learn, (given.run.pairing,)) if self.actions else None

    def build(self) -> pn.Row:
        self._surface = Surface(self._pick)
        self._gallery = Gallery(self._choose, **FILL)
        self._dates = Gallery(self._go_to_date, height=72, sizing_mode="stretch_width")
        steer = button("Steer it", self._go_to_steering, 80, color="primary", align="end", margin=8)
        below = pn.Row(self._dates, steer, sizing_mode="stretch_width")
        picture = self.panel("picture", self._surface)
        gallery = self.panel("gallery", self._gallery)
        side = pn.Column(gallery, below, **FILL, styles={"flex": "0 0 46%"})
        return pn.Row(picture, side, **FILL)

    def load(self, given: Given) -> dict[str, Any]:
        run, self._shown = given.run, None
        if run.pairing not in KNOWN and not self.is_busy:
            self.require(look_up, run.pairing)
        if not (features := KNOWN.get(run.pairing)):
            raise Unready("" if self.is_busy else _offer(Study(run.pairing), _misfit(given)))
        now = self.require(firing, run, features, lead=given.lead)
        listed = _listed(given, features, now)
        feature = given.feature
        if feature == FIRST:
            feature = int(next(iter([*listed, *features.ranked(None), 0])))
        self._shown = features, feature
        return {"features": features, "now": now, "listed": listed, "feature": feature}

    def draw(
        self, given: Given, features: Features, now: Firing, listed: tuple[int, ...], feature: int
    ) -> Caption:
        run, title = given.run, _list_title(given, features, listed)
        self.update(self._draw_picture, run, features, now, feature, given.surface)
        self.update(self._draw_gallery, run, features, now, listed, title)
        self.update(self._draw_dates, features, feature)
        self._gallery.chosen = feature
        self.subject = self._title if self.host.enlarged == "gallery" else ""
        said = {
            "picture": _account(features, feature) + self._legend,
            "gallery picture": _misfit(given),
        }
        if self.host.enlarged == "gallery":
            said["gallery"] = (
                "Each map is one feature now, on its own scale. r is its correlation with the "
                "field on held-out dates, beside the best raw channel's. The features explain "
                f"{features.matches.explained:.0%} of this layer's variance."
            )
        return said

    def _draw_picture(
        self, run: Run, features: Features, now: Firing, feature: int, surface: str
    ) -> None:
        name, level = features.field_of(feature)
        values, unit = backdrop(run, name, level, now.lead), run.data.variable(name).quantity.shown
        levels = _round_levels(backdrop(run, name, level, 0))
        lines = Contours(values, levels=levels, colour=ACCENT, support=run.grid)
        listed = ", ".join(f"{level:g}".replace("-", "−") for level in levels)
        self._legend = f" Lines: that field at {listed} {unit.name}." if levels else ""
        when = run.when(now.lead)
        self._title = f"Features after layer {features.dictionary.layer}: {when}"
        title = f"Feature {feature} after layer {features.dictionary.layer}: {when}"
        scale = ColourScale.spanning(
            0, features.matches.peak.values[feature, 0], FIRING, "strength"
        )
        strength = now.codes[:, [feature]].toarray().ravel()
        picture = Picture(strength, run.model.architecture.mesh, scale, title, GREY, contours=lines)
        self._surface.draw(Scene(picture, ""), on_globe=surface == "Globe")

    def _draw_gallery(
        self, run: Run, features: Features, now: Firing, listed: tuple[int, ...], title: str
    ) -> None:
        peaks = features.matches.peak.values[list(listed), :1]
        shares = now.codes[:, list(listed)].toarray().T / np.where(peaks > 0, peaks, 1)
        self._gallery.param.update(title=title, tiles=[_tile(features, n) for n in listed])
        self._gallery.paint(shares, run.model.architecture.mesh, palette(FIRING, 24))

    def _draw_dates(self, features: Features, feature: int) -> None:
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

    def _choose(self, feature: int) -> None:
        self.feature = feature

    def _go_to_date(self, rank: int) -> None:
        if self._shown:
            features, feature = self._shown
            peak = features.matches.isel(feature=feature, rank=rank)
            self._surface.globe.look_at(_place_of(peak), 1)
            self.host.choose(feature=feature, init=peak.peak_time.values[()], place=_place_of(peak))

    def _go_to_steering(self) -> None:
        if self._shown:
            words = {"tab": "Experiments", "kind": "Steer a feature", "enlarged": ""}
            self.host.follow(words | {"detail.feature": str(self._shown[1])})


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


def _listed(given: Given, features: Features, now: Firing) -> tuple[int, ...]:
    if given.search != HERE:
        return tuple(
            features.ranked(None if given.search == ANY else given.search)[:TILES].tolist()
        )
    if not given.place:
        return ()
    strengths = (
        now.codes[[given.run.model.architecture.mesh.nearest_node(*given.place)]].toarray().ravel()
    )
    return tuple(np.argsort(-strengths)[: np.count_nonzero(strengths)].tolist())


def _list_title(given: Given, features: Features, listed: tuple[int, ...]) -> str:
    if given.search == HERE and given.place:
        return f"Firing at {write_place(*given.place, decimals=0)}, the strongest first"
    if given.search == HERE:
        return "Click a place to see what fires there"
    if given.search == ANY:
        clear = int(features.matches.is_clear.sum())
        return f"{clear} of {len(features.dictionary):,} features follow a field clearly"
    label = _in_a_sentence(presented(given.search).label)
    return f"Closest to {label}" if listed else f"No feature is closest to {label}"


def _tile(features: Features, feature: int) -> dict[str, Any]:
    own = features.matches.isel(feature=feature)
    label, is_clear = str(own.match.item()), bool(own.is_clear)
    scores = f"r {_signed(own.correlation)}, channel {_signed(abs(own.channel_correlation))}"
    return {
        "key": feature,
        "heading": f"{feature}: {'follows' if is_clear else 'no clear match'}",
        "note": f"{label.replace('Geopotential height', 'Height').replace(' at ', ', ')}\n{scores}",
        "faint": not is_clear,
    }


def _account(features: Features, feature: int) -> str:
    own = features.matches.isel(feature=feature)
    label = _in_a_sentence(str(own.match.item()))
    if not own.density:
        return f"It never fired on the dates that were searched, so it says nothing of {label}."
    verdict = f"It has no clear match, and is closest to {label}"
    if own.is_clear:
        side = "high" if own.correlation > 0 else "low"
        verdict = f"Where it fires, {label} tends to be {side}"
    fixed = " It mostly stays in the same places." if own.fixed_share > _MOSTLY_FIXED else ""
    return (
        f"{verdict}: r = {_signed(own.correlation)} on held-out dates, where the best raw channel "
        f"reaches ±{_signed(abs(own.channel_correlation))}.{fixed}"
    )


def _round_levels(values: np.ndarray) -> tuple[float, ...]:
    """Return a few contour levels, which hold still while time plays."""
    if not np.isfinite(values).any():
        return ()
    low, high = np.nanpercentile(values, [2, 98])
    levels = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high)
    return tuple(float(f"{level:.6g}") for level in levels if low < level < high)


def _signed(correlation: xr.DataArray) -> str:
    # Toward zero, so that a match which falls short is never shown as 0.50.
    return f"{np.trunc(100 * correlation.item()) / 100 + 0:.2f}".replace("-", "−")


def _in_a_sentence(label: str) -> str:
    return label[:1].lower() + label[1:]


def _place_of(peak: xr.Dataset) -> Place:
    return round(peak.peak_latitude.item(), 2), round(peak.peak_longitude.item(), 2)
