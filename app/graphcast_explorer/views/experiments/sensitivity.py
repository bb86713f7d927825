"""What a forecast value depends on: its gradient on a map, and the inputs in order."""

from typing import Any

import holoviews as hv
import numpy as np
import panel as pn
import param

from graphcast.graph import Place
from graphcast.probe import per_stddev
from graphcast.weather import describe
from graphcast_explorer.analysis.colours import Scale
from graphcast_explorer.analysis.fields import blank, field_label
from graphcast_explorer.analysis.picture import Picture
from graphcast_explorer.analysis.sensitivity import STRONGEST, Dependence, dependence
from graphcast_explorer.formatting import write_place, write_time
from graphcast_explorer.plots.charts import Chart
from graphcast_explorer.plots.map import Map
from graphcast_explorer.plots.projection import Projection
from graphcast_explorer.session.run import Run
from graphcast_explorer.style import ACCENT, BESIDE
from graphcast_explorer.tasks.results import Call
from graphcast_explorer.views.experiments.experiment import (
    FIRST_PLACE,
    Experiment,
    has_moved,
    marked,
)
from graphcast_explorer.views.figure import FILL, Caption
from graphcast_explorer.views.settings import Given, Offers


class Sensitivity(Experiment):
    steps: Any = param.Selector(
        default=2, objects={f"at +{6 * n} h": n for n in (1, 2, 4, 6, 8, 12)}
    )
    source: Any = param.Selector(check_on_set=False, doc="The input that is on the map.")
    source_level: Any = param.Selector(check_on_set=False)
    frame: Any = param.Selector(objects={"Initial time": 1, "6 h earlier": 0})
    region = param.Boolean(True, label="Close up")

    reads = ("run", "variable", "level", "place")
    panels = ("map", "influence")
    hint = (
        "Click a place, choose a field and a lead, and press Run experiment to see what that "
        "value depends on."
    )

    def offers(self, given: Given) -> Offers:
        task = given.run.model.channels.task
        inputs = {f"Input: {describe(name).label}": name for name in task.weather_inputs}
        levels = {f"at {level} hPa": level for level in task.pressure_levels}
        return {
            "source": ({"Strongest input": STRONGEST} | inputs, STRONGEST),
            "source_level": ({"Strongest level": STRONGEST} | levels, STRONGEST),
        }

    def hides(self, given: Given) -> set[str]:
        has_levels = given.source == STRONGEST or given.run.model.channels.is_aloft(given.source)
        return set() if has_levels else {"source_level"}

    def demand(self, given: Given) -> Call:
        level = given.level if given.run.model.channels.is_aloft(given.variable) else None
        return Call(dependence, (given.run, given.variable, level, given.at, given.steps))

    def build(self) -> pn.Row:
        self._map = self.panel("map", Map(self.host.pick))
        self._chart = self.panel("influence", Chart(cursor=False))
        return pn.Row(self._map, pn.Column(self._chart, **BESIDE), **FILL)

    def load(self, given: Given) -> dict[str, Any]:
        job = self.job
        return {"found": job.result if job and job.done and not job.cancelled else None}

    def draw(self, given: Given, found: Dependence | None) -> Caption:
        run, self._chart.visible = given.run, found is not None
        radius = 2500 + 350 * given.steps if given.region else None
        if found is None:
            place = given.at if self.is_busy else given.place or FIRST_PLACE
            title = "Working…" if self.is_busy else "The mark is the place to forecast for"
            self.update(self._draw_map, run, title, place, False, radius, None)
            if self.job and self.is_busy:
                return f"Running the experiment… {self.job.status}"
            return f"Stopped. {self.hint}" if self.job and self.job.cancelled else self.hint

        name, level = found.choose(given.source, given.source_level)
        source = describe(name).label.lower() + (f" at {level} hPa" if level else "")
        # A field that is not among the inputs has no initial value to take out.
        is_input = given.variable in run.model.channels.task.weather_inputs
        noun = "change" if is_input else "forecast"
        title = (
            f"What moves the {6 * given.steps} h {noun} at "
            f"{write_place(*found.place, decimals=0)}, from {write_time(run.init)}"
        )
        shown = found, name, level, given.frame
        self.update(self._draw_map, run, title, found.place, has_moved(given), radius, shown)
        self.update(self._draw_ranking, found)
        label = field_label(run, given.variable, given.level)[1]
        return {
            "map influence": f"{label}: this is the gradient of its {6 * given.steps} h {noun} at "
            f"the mark{', not of its value' if is_input else ''}.",
            "map": f"More {source} at a red grid point raises that {noun}, and at a blue one "
            "lowers it.",
        }

    def _draw_map(
        self, run: Run, title: str, place: Place, moved: bool, km: int | None, shown: tuple | None
    ) -> None:
        picture = blank(run, title)
        if shown:
            found, name, level, frame = shown
            field = per_stddev(found.gradient, name)
            scale = Scale.stretched(float(abs(field).max()), f"{found.units} per σ")
            values = (field.sel(level=level) if level else field)[frame].values.ravel()
            picture = Picture(values, run.grid, scale, title)
        projection = Projection.around(place, km) if km else "Robinson"
        self._map.plot.draw(marked(picture, place, moved), projection)

    def _draw_ranking(self, found: Dependence) -> None:
        labels = [describe(name).label for name in found.ranking["variable"].values.tolist()]
        bars = hv.Bars((labels[::-1], np.array(found.ranking[::-1])), "input", "influence")
        self._chart.plot.draw(
            [bars.opts(color=ACCENT, line_color=None, invert_axes=True)],
            title="Influence of each input",
            xlabel="",
            ylabel=found.units,
            invert_axes=True,
        )
