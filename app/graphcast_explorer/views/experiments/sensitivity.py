"""What a forecast value depends on: its gradient on a map, or the messages that carry it."""

from dataclasses import replace
from typing import Any

import holoviews as hv
import numpy as np
import panel as pn
import param

from graphcast._util import write_place, write_time
from graphcast.graph import Place
from graphcast.plot import ColourScale
from graphcast.probe import per_stddev
from graphcast.weather import describe, format_lead
from graphcast_explorer.analysis.fields import blank, field_label
from graphcast_explorer.analysis.picture import Picture, Track
from graphcast_explorer.analysis.sensitivity import (
    ERROR,
    MEAN,
    PLACE,
    STRONGEST,
    Dependence,
    dependence,
    outline,
)
from graphcast_explorer.plots.charts import Chart
from graphcast_explorer.plots.controls import Part
from graphcast_explorer.plots.map import Map
from graphcast_explorer.plots.projection import Projection
from graphcast_explorer.session.run import Run
from graphcast_explorer.style import ACCENT, FILL, INK, share
from graphcast_explorer.tasks.results import Call
from graphcast_explorer.views.experiments.experiment import Experiment, has_moved, marked
from graphcast_explorer.views.experiments.paths import Paths
from graphcast_explorer.views.figure import Caption
from graphcast_explorer.views.settings import PASSING, Given, Offers

_TARGETS = {PLACE: "{} at the mark", MEAN: "mean {} in the box", ERROR: "RMS {} in the box"}


class Sensitivity(Experiment):
    steps: Any = param.Selector(
        default=2, objects={f"at {format_lead(n)}": n for n in (1, 2, 4, 6, 8, 12)}
    )
    of: Any = param.Selector(
        objects={"At the place": PLACE, "Mean around it": MEAN, "Error around it": ERROR}
    )
    show: Any = param.Selector(objects=["Inputs", "Messages"])
    source: Any = param.Selector(check_on_set=False, doc="The input that is on the map.")
    source_level: Any = param.Selector(check_on_set=False)
    frame: Any = param.Selector(objects={"Initial time": 1, "6 h earlier": 0})
    step: Any = param.Selector(check_on_set=False, doc="The one whose messages are shown.")
    stage = param.Integer(1, bounds=(0, None), doc="The layer. The decoder follows the last.")
    playing = param.Boolean(precedence=PASSING)
    region = param.Boolean(True, label="Close up")

    reads = ("run", "variable", "level", "place")
    panels = ("map", "influence", "messages", "shares")
    as_buttons = ("show",)
    advice = (
        "Pick a place, choose a field and a lead, and press Run experiment to see what that "
        "value depends on."
    )

    def offers(self, given: Given) -> Offers:
        task = given.run.model.channels.task
        inputs = {f"Input: {describe(name).label}": name for name in task.weather_inputs}
        levels = {f"at {level} hPa": level for level in task.pressure_levels}
        shows = ["Inputs", "Messages"] if given.run.model.architecture.has_messages else ["Inputs"]
        return {
            "show": ({name: name for name in shows}, "Inputs"),
            "source": ({"Strongest input": STRONGEST} | inputs, STRONGEST),
            "source_level": ({"Strongest level": STRONGEST} | levels, STRONGEST),
            "step": ({f"in step {n}": n for n in range(1, given.steps + 1)}, given.steps),
        }

    def hides(self, given: Given) -> set[str]:
        if given.show == "Messages":
            return {"source", "source_level", "frame"}
        has_levels = given.source == STRONGEST or given.run.model.channels.is_aloft(given.source)
        hidden = {"step"} if given.run.model.architecture.has_messages else {"step", "show"}
        return hidden if has_levels else hidden | {"source_level"}

    def demand(self, given: Given) -> Call:
        level = given.level if given.run.model.channels.is_aloft(given.variable) else None
        return Call(dependence, (given.run, given.variable, level, given.at, given.steps, given.of))

    def build(self) -> pn.Row:
        self._map = self.panel("map", Map(self.host.pick))
        self._chart = self.panel("influence", Chart(cursor=False))
        self._paths = Paths(self)
        self._side = pn.Column(self._chart, self._paths.shares, **share(35))
        return pn.Row(self._map, self._paths.globe, self._side, **FILL)

    def header(self) -> list[Part]:
        return [self._paths.player]

    def load(self, given: Given) -> dict[str, Any]:
        job = self.job
        return {"found": (job.result or job.so_far) if job and not job.cancelled else None}

    def draw(self, given: Given, found: Dependence | None) -> Caption:
        run, draws_messages = given.run, given.show == "Messages"
        found = None if draws_messages and found and found.messages is None else found
        self._paths.set_visible(draws_messages and found is not None)
        self._map.visible = not (draws_messages and found)
        self._chart.visible = self._map.visible and found is not None
        self._side.visible = found is not None
        radius = 2500 + 350 * given.steps if given.region else None
        if found is None:
            place = given.at if self.is_busy else given.place or self.first_place
            title = "Working…" if self.is_busy else "The mark is the place to forecast for"
            self.update(self._draw_map, run, title, place, given.of, False, radius, None)
            if self.job and self.is_busy:
                return f"Running the experiment… {self.job.status}"
            return ("Stopped. " if self.job and self.job.cancelled else "") + self.tip(self.advice)

        # A field that is not among the inputs has no initial value to take out.
        is_input = given.variable in run.model.channels.task.weather_inputs
        noun = "error" if given.of == ERROR else "change" if is_input else "forecast"
        where = f"{'at' if given.of == PLACE else 'around'} {write_place(*found.place, decimals=0)}"
        label = field_label(run, given.variable, given.level)[1]
        target = f"its {6 * given.steps} h " + _TARGETS[given.of].format(noun)
        if draws_messages:
            reading = self._paths.draw(given, found, f"the {6 * given.steps} h {noun} {where}")
            return {"messages shares": f"{label}: what each message adds to {target}."} | reading

        name, level = found.choose(given.source, given.source_level)
        source = describe(name).label.lower() + (f" at {level} hPa" if level else "")
        title = f"What moves the {6 * given.steps} h {noun} {where}, from {write_time(run.init)}"
        shown = found, name, level, given.frame
        self.update(
            self._draw_map, run, title, found.place, given.of, has_moved(given), radius, shown
        )
        self.update(self._draw_ranking, found)
        caveat = ", not of its value" if noun == "change" else ""
        return {
            "map influence": f"{label}: this is the gradient of {target}{caveat}.",
            "map": f"More {source} at a red grid point raises that {noun}, and at a blue one "
            "lowers it.",
        }

    def _draw_map(
        self,
        run: Run,
        title: str,
        place: Place,
        of: str,
        moved: bool,
        km: int | None,
        shown: tuple | None,
    ) -> None:
        picture = blank(run, title)
        if shown:
            found, name, level, frame = shown
            field = per_stddev(found.gradient, name)
            scale = ColourScale.stretched(float(abs(field).max()), f"{found.unit.name} per σ")
            values = (field.sel(level=level) if level else field)[frame].values.ravel()
            picture = Picture(values, run.grid, scale, title)
        projection = Projection.around(place, km) if km else "Robinson"
        picture = marked(picture, place, moved)
        if of != PLACE:
            picture = replace(
                picture, tracks=(*picture.tracks, Track(*outline(place), INK, None, ""))
            )
        self._map.plot.draw(picture, projection)

    def _draw_ranking(self, found: Dependence) -> None:
        labels = [describe(name).label for name in found.ranking["variable"].values.tolist()]
        bars = hv.Bars((labels[::-1], np.array(found.ranking[::-1])), "input", "influence")
        self._chart.plot.draw(
            [bars.opts(color=ACCENT, line_color=None, invert_axes=True)],
            title="Influence of each input",
            xlabel="",
            ylabel=found.unit.name,
            invert_axes=True,
        )
