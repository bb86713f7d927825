"""Which channels follow a weather field, and how well the field can be read from each layer."""

from dataclasses import dataclass
from typing import Any

import holoviews as hv
import numpy as np
import panel as pn
import param
import xarray as xr

from graphcast import InputError, probe
from graphcast.weather.lazy import PLANE
from graphcast_explorer.analysis.colours import Scale
from graphcast_explorer.analysis.fields import field_label
from graphcast_explorer.analysis.inspection import Inspection
from graphcast_explorer.analysis.picture import Picture
from graphcast_explorer.plots.charts import Chart
from graphcast_explorer.plots.controls import dropdown, styled
from graphcast_explorer.plots.heatmap import Axis, Heatmap
from graphcast_explorer.session.state import State
from graphcast_explorer.style import ACCENT
from graphcast_explorer.tasks.jobs import Job
from graphcast_explorer.views.layers.lens import Lens, Scene

BEST_CHANNELS = 7


@dataclass(frozen=True, eq=False)
class Measure:
    label: str
    found: xr.Dataset  # in display units
    scale: Scale


class Probing(Lens):
    title = "Probe"
    reads_a_field = True

    target: Any = param.Selector(objects=["Input", "Change"])
    actual = param.Boolean(label="Actual")

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._scores, self._channels = Chart(), Heatmap()
        self.side[:] = [self._scores, self._channels]
        self.controls = [dropdown(self.param.target, 90, margin=5)]
        self.controls.append(
            styled(pn.widgets.Checkbox, self.param.actual, align="center", margin=5)
        )

    def question(self, inspection: Inspection) -> tuple:
        return self.state.variable, self.state.level, self.target

    def measure(self, inspection: Inspection, job: Job, question: Any) -> Measure:
        (name, level, target), trace = question, inspection.trace
        variable, label = field_label(inspection.run, name, level)
        values = inspection.before(name, level)
        if target == "Change":
            label += "" if values is None else ", change"
            values = inspection.after(name, level) - (0 if values is None else values)
        elif values is None:
            raise InputError(
                "This model does not take that field in. Choose Change, for what it predicts."
            )
        shown = variable.quantity.shown
        field = xr.DataArray(
            values.reshape(inspection.run.grid.shape) / shown.scale,
            {a: trace[a].values for a in PLANE},
        )
        found = probe.linear_probe(trace, field)
        return Measure(label, found, Scale.about_zero(found.target.values, shown.name))

    def scene(self, inspection: Inspection, measured: Measure, layer: int) -> Scene:
        found = measured.found.isel(layer=layer)
        title = f"{measured.label} less zonal mean, read at layer {layer}"
        values = found.reading.values
        if self.actual:
            title, values = f"{measured.label} less zonal mean", found.target.values
        best = int(abs(found.correlation).argmax("channel"))
        return Scene(
            Picture(values, inspection.mesh, measured.scale, title),
            f"A linear fit on other longitudes explains {max(0, found.r2.item()):.0%} of the "
            "field's departure "
            f"from its zonal mean. Channel {best} follows it best (r = "
            f"{found.correlation[best].item():.2f}).",
        )

    def chart(self, inspection: Inspection, measured: Measure, layer: int) -> None:
        if self.is_new("charts", measured):
            r2, correlation = measured.found.r2.values, measured.found.correlation.values
            across = Axis("Layer", len(r2))
            self._scores.draw(
                [hv.Curve(r2, "layer", "r2").opts(color=ACCENT, line_width=3)],
                title="Score in unseen regions",
                xlabel="Layer",
                ylabel="R²",
                xticks=across.ticks,
                ylim=(min(0, r2.min()), 1.03),
            )
            best = np.argsort(abs(correlation).max(axis=0))[-BEST_CHANNELS:]
            rows = Axis("Channel", len(best), names=tuple(enumerate(map(str, best))))
            scale, title = Scale.about_zero(np.ones(1), ""), "Correlation of the closest channels"
            self._channels.draw(correlation[:, best], scale, title, across, rows)
        self._scores.point_at(layer)
        self._channels.point_at(layer)
