"""The forecast as it forms: each layer's state, sent through the decoder."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import holoviews as hv
import numpy as np
import xarray as xr

from graphcast import InputError
from graphcast.probe.decoding import decode_early
from graphcast_explorer.analysis.colours import Scale
from graphcast_explorer.analysis.fields import field_label
from graphcast_explorer.analysis.inspection import Inspection
from graphcast_explorer.analysis.picture import Picture
from graphcast_explorer.plots.charts import Chart
from graphcast_explorer.session.state import State
from graphcast_explorer.style import ACCENT, MUTED, PERSISTENCE
from graphcast_explorer.tasks.jobs import Job
from graphcast_explorer.tasks.queues import MODEL
from graphcast_explorer.views.layers.lens import LAYER_AXIS, Lens, Scene, after

_ALL_FIELDS_BYTES = 2**30  # within this, another field needs no second decoding


@dataclass(frozen=True, eq=False)
class Measure:
    label: str
    changes: np.ndarray  # (layer, point), in display units
    scale: Scale
    errors: dict[str, np.ndarray]  # by layer


class Decoding(Lens):
    title = "Decode early"
    reads_a_field = True

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._chart = Chart()
        self.side[:] = [self._chart]
        self._decoded: tuple[Inspection, list[xr.Dataset]] | None = None

    def question(self, inspection: Inspection) -> tuple:
        return self.state.variable, self.state.level

    def measure(self, inspection: Inspection, job: Job, question: Any) -> Measure:
        (name, level), run = question, inspection.run
        variable, label = field_label(run, name, level)
        shown, start = variable.quantity.shown, inspection.before(name, level)
        frames = self._frames(inspection, job, name, level)
        decoded = np.stack(
            [run.select(frame, name, level)[name].values.ravel() for frame in frames]
        )
        areas = np.repeat(run.grid.row_areas(), run.grid.shape[1])

        def rms(errors: np.ndarray) -> np.ndarray:
            return np.sqrt(np.average(errors.astype(float) ** 2, -1, areas)) / shown.scale

        errors = {"Against the last layer": rms(decoded - decoded[-1])}
        with suppress(InputError):  # offline, there may be no truth to be had
            if (truth := run.observed(name, level, inspection.number)) is not None:
                errors["Against the truth"] = rms(decoded - truth)
                if start is not None:
                    errors["Persistence"] = np.full(len(decoded), rms(start - truth))
        changes = (decoded - (0 if start is None else start)) / shown.scale
        label += "" if start is None else ", 6-hour change"
        return Measure(label, changes, Scale.about_zero(changes[-1], shown.name), errors)

    def _frames(self, inspection: Inspection, job: Job, name: str, level: int) -> list[xr.Dataset]:
        if self._decoded and self._decoded[0] is inspection:
            return self._decoded[1]
        self._decoded, count = None, inspection.last_layer + 1
        keep_all = count * inspection.outcome.nbytes <= _ALL_FIELDS_BYTES

        def decode(shared: Job) -> list[xr.Dataset]:
            frames = []
            for frame in decode_early(inspection.step, shared.check):
                frames.append(
                    frame if keep_all else inspection.run.select(frame, name, level).copy(deep=True)
                )
                shared.advance_to(len(frames) / count)
            return frames

        frames = MODEL.share(job, (inspection, "decoded", keep_all or (name, level)), decode)
        self._decoded = (inspection, frames) if keep_all else None
        return frames

    def scene(self, inspection: Inspection, measured: Measure, layer: int) -> Scene:
        title = f"{measured.label}, decoded {after(layer)}"
        return Scene(
            Picture(measured.changes[layer], inspection.run.grid, measured.scale, title),
            "What the model would forecast if it stopped here. Its decoder was trained on the "
            "last layer alone.",
        )

    def chart(self, inspection: Inspection, measured: Measure, layer: int) -> None:
        if self.is_new("charts", measured):
            looks = {
                "Against the truth": {"color": ACCENT, "line_width": 3},
                "Persistence": {"color": PERSISTENCE, "line_width": 2},
                "Against the last layer": {"color": MUTED, "line_width": 2, "line_dash": "dashed"},
            }
            errors, count = measured.errors, len(measured.changes)
            self._chart.draw(
                [
                    hv.Curve(errors[k], "layer", "rmse", label=k).opts(**looks[k])
                    for k in looks
                    if k in errors
                ],
                title="Error by depth",
                xlabel=LAYER_AXIS,
                ylabel=f"RMSE ({measured.scale.units})",
                xticks=list(range(0, count, 1 + count // 12)),
                ylim=(0, 1.35 * max(values.max() for values in errors.values())),
                legend_position="top_right",
            )
        self._chart.point_at(layer)
