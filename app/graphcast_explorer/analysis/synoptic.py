"""A weather map: a filled field or its anomaly, under contours and wind."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from graphcast._util import write_time
from graphcast.plot import ColourScale, contour_interval, full_wind
from graphcast.verify import PRESSURE
from graphcast.weather import SURFACE_WIND, WIND, format_lead
from graphcast_explorer.analysis.fields import Field, in_a_sentence
from graphcast_explorer.analysis.picture import Contours, Picture
from graphcast_explorer.session.run import Run
from graphcast_explorer.tasks.jobs import Job

HEIGHT = "geopotential"


def overlays(run: Run, name: str) -> tuple[str | None, Sequence[str]]:
    """Return the fields for the contours and the arrows over a field, if the model has them."""
    outputs, aloft = run.model.channels.outputs, run.is_aloft(name)
    lines = next((n for n in ((HEIGHT, PRESSURE) if aloft else (PRESSURE,)) if n in outputs), None)
    arrows = WIND if aloft else SURFACE_WIND
    return lines, arrows if set(arrows) <= set(outputs) else ()


class Synoptic:
    """A weather map at any lead. Making one reads the initial state, so it is done in a job."""

    def __init__(
        self, job: Job, run: Run, name: str, level: int, contours: bool, wind: bool
    ) -> None:
        self.field, (lines, arrows) = Field(run, name, level), overlays(run, name)
        self.problem = self.field.problem
        self._contours = Field(run, lines, level) if contours and lines else None
        self._wind = [Field(run, component, level) for component in arrows if wind]

    @cached_property
    def full_wind(self) -> float:
        """The speed, in m/s, of an arrow that is as long as the gap between two."""
        u, v = (field.initial for field in self._wind)
        if u is None or v is None:
            return 20
        return full_wind(u, v)

    @property
    def legend(self) -> str:
        said = []
        if lines := self._contours:
            said.append(f"Lines: {in_a_sentence(lines.label)} ({lines.units}).")
        if self._wind:
            said.append(f"Arrows: wind, full length from {self.full_wind:g} m/s.")
        return " ".join(said)

    def picture(self, lead: int, anomaly: bool = False) -> Picture:
        run = self.field.run
        field, values = self.field, self.field.forecast(run, lead)
        when = f"{format_lead(lead)} forecast for" if lead else "initial state at"
        label = f"{field.label}, anomaly" if anomaly else field.label
        title = f"{label}: {when} {write_time(run.valid_time(lead))}"
        picture = field.picture(values, title)
        if anomaly and values is not None:
            picture = replace(
                picture, values=self._anomaly(values, lead), scale=self._anomaly_scale
            )
        if self._contours and (lines := self._contours.forecast(run, lead)) is not None:
            level, variable = self._contours.level, self._contours.variable
            interval = contour_interval(variable.name, level) or 0
            picture = replace(picture, contours=Contours(variable.for_display(lines), interval))
        wind = [component.forecast(run, lead) for component in self._wind]
        known = [component for component in wind if component is not None]
        if len(known) < 2:
            return picture
        return replace(picture, wind=np.stack(known, axis=1) / self.full_wind)

    def _anomaly(self, values: np.ndarray, lead: int) -> np.ndarray:
        field = self.field
        normal = field.run.normal(field.name, field.level, lead)
        return (values - normal) / field.variable.quantity.shown.scale

    @cached_property
    def _anomaly_scale(self) -> ColourScale:
        field = self.field
        if field.initial is None:
            return ColourScale.about_zero(
                np.array([field.scale.high - field.scale.low]) / 2, field.units
            )
        return ColourScale.about_zero(self._anomaly(field.initial, 0), field.units)


def anomaly(job: Job, synoptic: Synoptic, lead: int) -> Picture:
    """Return the map of the field less its climatology, which may have to be downloaded."""
    return synoptic.picture(lead, anomaly=True)
