"""Naming a weather field and colouring it, alike on every tab."""

import re

import numpy as np
import xarray as xr

from graphcast import InputError
from graphcast.plot import MISSING, ColourScale
from graphcast.probe import column_of
from graphcast.weather import Variable, field_name, levels_of, presented
from graphcast_explorer.analysis.picture import Picture
from graphcast_explorer.session.run import Run


class Field:
    """A variable and level of a run. Making one reads the initial state, so a job does it."""

    def __init__(self, run: Run, name: str, level: int) -> None:
        self.run, self.name, self.level = run, name, level
        self.variable, self.label = field_label(run, name, level)
        self.units = self.variable.quantity.shown.name
        self.initial, self.problem = None, ""
        try:
            self.initial = run.observed(name, level, 0)
        except InputError as error:  # the forecast can still be shown
            self.problem = str(error)
        typical = self.variable.for_display(self._typical_values())
        self.scale = ColourScale.of_field(self.variable, typical)

    def forecast(self, run: Run, lead: int) -> np.ndarray | None:
        return run.predicted(self.name, self.level, lead) if lead else self.initial

    def picture(self, values: np.ndarray | None, title: str) -> Picture:
        known = np.full(self.run.grid.size, np.nan) if values is None else values
        return Picture(self.variable.for_display(known), self.run.grid, self.scale, title)

    def _typical_values(self) -> np.ndarray:
        """Return the values that fix the colours, which then hold still while time plays."""
        if self.initial is not None:
            return self.initial
        channels = self.run.model.channels
        if self.name not in channels.outputs:
            return self.run.predicted(self.name, self.level, 1) if self.run.frames else np.arange(2)
        level = self.level if channels.is_aloft(self.name) else None
        column = column_of(channels, self.name, level)
        mean, stddev = (channels.statistic(of, self.name)[column] for of in ("mean", "stddev"))
        return mean + stddev * np.array([-4, 4])


def field_label(run: Run, name: str, level: int) -> tuple[Variable, str]:
    variable = run.data.variable(name)
    return variable, label_in(run.layout, name, level if run.is_aloft(name) else None)


def label_in(fields: xr.Dataset, name: str, level: int | None) -> str:
    column = levels_of(fields, name)
    return field_name(name, level) + (f", {column[-1]}–{column[0]} hPa" if column else "")


def in_plain_words(text: str) -> str:
    """Replace the names that files give to fields, such as column_water, with their labels."""

    def label(word: re.Match[str]) -> str:
        known = presented(word[0])
        return word[0] if known.kind == "unknown" else in_a_sentence(known.label)

    return re.sub(r"(?<![\w/\\.-])[a-z0-9]+(_[a-z0-9]+)+\b(?![/\\-]|\.\w)", label, text)


def in_a_sentence(label: str) -> str:
    return label[:1].lower() + label[1:]


def blank(run: Run, title: str) -> Picture:
    return Picture(
        np.full(run.grid.size, np.nan), run.grid, ColourScale(0, 1, (MISSING,), ""), title
    )
