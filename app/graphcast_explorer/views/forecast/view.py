"""The Forecast tab: its map's extras and projection, whose defaults follow a famous case."""

from typing import Any

import param

from graphcast_explorer.plots.projection import PROJECTIONS, REGION, Projection
from graphcast_explorer.session.state import Session
from graphcast_explorer.views.base import View
from graphcast_explorer.views.forecast.outlook import PlaceOutlook
from graphcast_explorer.views.forecast.weather_map import GLOBE, WeatherMap
from graphcast_explorer.views.settings import Given, Offers, PlaceSetting

FIGURES = {"Map": WeatherMap, "Place": PlaceOutlook}
_EXTRAS = "Contours", "Wind", "Anomaly", "Meteogram"


class ForecastView(View):
    mode: Any = param.Selector(objects=list(FIGURES), check_on_set=False)
    extras: Any = param.ListSelector([], check_on_set=False)
    projection: Any = param.Selector(check_on_set=False)
    centre: Any = PlaceSetting(doc="The place that was picked when the projection was chosen.")

    kinds, as_buttons = FIGURES, ("mode",)

    def __init__(self, state: Session) -> None:
        # Ahead of the drawing, since a threshold means nothing for another field.
        state.param.watch(
            lambda *_: self._on_the_map(threshold=None, refusal=""), ["field", "level"]
        )
        super().__init__(state)
        state.param.watch(self._follow_the_case, "case")
        # Each new date would otherwise cost four forecasts.
        state.param.watch(lambda _: self._on_the_map(starts=False), "run")

    def offers(self, given: Given) -> Offers:
        case = self.state.case  # which has no meteogram at first, as its truth is a long download
        projections = {name: name for name in (*PROJECTIONS, REGION, GLOBE)}
        extras = ["Contours"] if case else ["Contours", "Meteogram"]
        has_normals = self.state.run.data.climatology is not None
        return super().offers(given) | {
            "extras": ({n: n for n in _EXTRAS if has_normals or n != "Anomaly"}, extras),
            "projection": (projections, REGION if case else PROJECTIONS[0]),
        }

    def take_offers(self, given: Given) -> None:
        super().take_offers(given)
        faces = self.projection == "Orthographic" or (
            self.projection == REGION and not self.state.case
        )
        named = Projection.named(self.projection, self.centre or self.state.place)
        self.centre = named.centre if faces else None

    @param.depends("projection", watch=True, on_init=False)
    def _face_the_place_anew(self) -> None:
        self.centre = None

    def _on_the_map(self, **settings: object) -> None:
        self.figures["Map"].param.update(settings)

    def _follow_the_case(self, _event: object) -> None:
        if self.state.case:
            self.projection = self.defaults["projection"]
