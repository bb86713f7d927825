"""What a forecast value depends on: its gradient on a map, and the inputs in order."""

from dataclasses import dataclass
from typing import Any

import holoviews as hv
import numpy as np
import panel as pn
import param
import xarray as xr

from graphcast import probe
from graphcast.graph.sphere import Place
from graphcast.model.signals import Signal
from graphcast.probe.gradients import Target, per_stddev, sensitivity
from graphcast.weather.variables import describe
from graphcast_explorer.analysis.colours import Scale
from graphcast_explorer.analysis.fields import blank, field_label
from graphcast_explorer.analysis.picture import Picture
from graphcast_explorer.formatting import write_place, write_time
from graphcast_explorer.plots.charts import Chart
from graphcast_explorer.plots.controls import Notice, dropdown, fixed, styled
from graphcast_explorer.plots.map import Map
from graphcast_explorer.plots.projection import Projection
from graphcast_explorer.session.run import Run
from graphcast_explorer.session.state import State
from graphcast_explorer.style import ACCENT, BESIDE
from graphcast_explorer.tasks.jobs import Job
from graphcast_explorer.views.old_base import PASSING


@dataclass(frozen=True, eq=False)
class Dependence:
    asked: tuple
    label: str
    units: str
    place: Place
    steps: int
    gradient: xr.Dataset  # in the target's display units
    ranking: xr.DataArray


def dependence(run: Run, name: str, level: int, place: Place, steps: int, job: Job) -> Dependence:
    variable, label = field_label(run, name, level)
    target = Target(name, level if run.model.channels.is_aloft(name) else None, place, change=True)
    layers, seen = (3 * steps - 1) * (run.model.architecture.gnn_msg_steps + 1), 0

    def watch(signal: Signal) -> None:
        nonlocal seen
        seen += signal.part == "nodes"
        job.advance_to(seen / layers)

    found = sensitivity(run.model, run.fitted, run.init, steps, target, watch)
    shown, point = variable.quantity.shown, (found.target_latitude, found.target_longitude)
    gradient = found / shown.scale
    return Dependence(
        (name, level, place, steps),
        label,
        shown.name,
        point,
        steps,
        gradient,
        probe.influence(gradient),
    )


class Sensitivity(param.Parameterized):
    title = "Sensitivity"
    hint = (
        "Click a place, choose a field and a lead, and press Run experiment to see what that "
        "value depends on."
    )

    steps: Any = param.Selector(
        default=2, objects={f"at +{6 * n} h": n for n in (1, 2, 4, 6, 8, 12)}
    )
    source: Any = param.Selector(check_on_set=False, precedence=PASSING)
    source_level: Any = param.Selector(check_on_set=False, precedence=PASSING)
    frame: Any = param.Selector(objects={"Initial time": 1, "6 h earlier": 0})
    region = param.Boolean(True, label="Close up")

    def __init__(self, state: State) -> None:
        super().__init__()
        self._map, self._chart = Map(state.pick), Chart(cursor=False)
        self._shown: Dependence | None = None
        self._source = ""
        self.controls = [dropdown(self.param.steps, 105, css_classes=["lead"], margin=5)]
        widths = {"source": 200, "source_level": 105, "frame": 120}
        self._selects = {
            name: dropdown(self.param[name], width, margin=5) for name, width in widths.items()
        }
        label = fixed(42, Notice("Input", margin="0"), margin=(0, 0, 0, 10))
        close_up = styled(pn.widgets.Checkbox, self.param.region, align="center")
        self._choices = pn.Row(label, *self._selects.values(), close_up)
        side = pn.Column(self._chart, **BESIDE)
        picture = pn.Column(self._choices, self._map, sizing_mode="stretch_both")
        self.layout = pn.Row(picture, side, sizing_mode="stretch_both")

    def draw(self, run: Run, found: Dependence | None) -> str:
        """Returns the caption."""
        self._choices.visible = self._chart.__panel__().visible = found is not None
        if found is None:
            self._map.draw(blank(run, "Click the place to forecast for"))
            return self.hint
        if found is not self._shown:
            self._shown, self._source = found, ""
            self._rank(found)
        field = per_stddev(found.gradient, self.source)
        self._selects["source_level"].visible = aloft = "level" in field.dims
        if aloft and self._source != self.source:
            self._source, levels = self.source, field.level.values.tolist()
            self.param.source_level.objects = {f"{level} hPa": level for level in levels}
            self.source_level = int(
                (field**2).sum(["time", "latitude", "longitude"]).idxmax("level")
            )
        values = (field.sel(level=self.source_level) if aloft else field)[self.frame].values.ravel()
        title = (
            f"What moves the {6 * found.steps} h change at "
            f"{write_place(*found.place, decimals=0)}, from {write_time(run.init)}"
        )
        scale = Scale.stretched(float(abs(field).max()), f"{found.units} per σ")
        projection = (
            Projection.around(found.place, 2500 + 350 * found.steps) if self.region else "Robinson"
        )
        self._map.draw(Picture(values, run.grid, scale, title, place=found.place), projection)
        return (
            f"{found.label} at the mark rises with more {describe(self.source).label.lower()} at a "
            "red grid point, and falls with more at a blue one."
        )

    def _rank(self, found: Dependence) -> None:
        names = found.ranking["variable"].values.tolist()
        labels = [describe(name).label for name in names]
        self.param.source.objects = dict(zip(labels, names, strict=True))
        self.source = names[0]
        bars = hv.Bars((labels[::-1], np.array(found.ranking[::-1])), "input", "influence")
        self._chart.draw(
            [bars.opts(color=ACCENT, line_color=None, invert_axes=True)],
            title="Influence of each input",
            xlabel="",
            ylabel=found.units,
            invert_axes=True,
        )
