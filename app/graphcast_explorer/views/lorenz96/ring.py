"""The system in motion, beside the loss as it falls."""

from typing import Any

import holoviews as hv
import numpy as np
import panel as pn
import param
import xarray as xr

from graphcast import lorenz96
from graphcast_explorer.analysis.closures import SMOOTHING, Setup, simulate
from graphcast_explorer.plots.charts import Chart
from graphcast_explorer.plots.controls import Notice, Part
from graphcast_explorer.plots.player import Player
from graphcast_explorer.style import ACCENT, FILL, INK, MUTED, PERSISTENCE, RULE
from graphcast_explorer.views.figure import AMID, Caption
from graphcast_explorer.views.lorenz96.figure import LabFigure, status
from graphcast_explorer.views.settings import PASSING, Given

_FRAMES, _STRIDE = 200, 2
_INNER, _OUTER = 0.5, 0.93
_SQUARE = {"aspect-ratio": "0.97", "flex": "1 1 0", "align-self": "center", "width": "auto"}
_SQUARE |= {"max-height": "100%"}


class Ring(LabFigure):
    frame = param.Integer(0, precedence=PASSING)
    playing = param.Boolean(True, precedence=PASSING)

    panels = ("ring", "loss")

    def build(self) -> pn.Row:
        self._ring, self._note = Chart(cursor=False), Notice(**AMID)
        self._loss = self.panel("loss", Chart(cursor=False))
        ring = self.panel("ring", pn.Row(self._ring, sizing_mode="stretch_both", styles=_SQUARE))
        return pn.Row(ring, pn.Column(self._loss, self._note, **FILL), **FILL)

    def header(self) -> list[Part]:
        pace = {"ready": _FRAMES, "end": _FRAMES, "seconds": 0.04}
        return [
            Player(self.param.frame, self.param.playing, subject="Time", margin=(0, 10), **pace)
        ]

    def load(self, given: Given) -> dict[str, Any]:
        return {"run": self.require(simulate, given.setup.system)}

    def draw(self, given: Given, run: xr.Dataset) -> Caption:
        job = self.job
        self.update(self._pause, self.is_busy)
        self.update(self._draw_ring, run, self.frame, given.setup.system)
        losses = job and (job.result.losses if job.result else job.so_far)
        self._loss.visible, self._note.text = bool(losses), "" if losses else self.tip(status(job))
        if losses:
            self.update(self._draw_loss, given.setup, losses)
        if job and losses and not job.result:
            return status(job)
        return {
            "ring": "Slow X (blue) is resolved, fast Y (orange) is not.",
            "ring loss": "A network learns Y's effect by differentiating through a few steps of "
            "the solver.",
        }

    @param.depends("frame", watch=True)
    def _draw_the_frame(self) -> None:
        self.host.refresh()  # the frame is no setting, or the link would change with each one

    def _pause(self, is_training: bool) -> None:
        self.playing = not is_training  # the animation would take a core from the training

    def _draw_ring(self, run: xr.Dataset, frame: int, system: lorenz96.System) -> None:
        def around(radii: np.ndarray) -> np.ndarray:
            angles = 2 * np.pi * (np.arange(len(radii) + 1) + 0.5) / len(radii)
            return np.append(radii, radii[0])[:, None] * np.stack(
                [np.sin(angles), np.cos(angles)], 1
            )

        now = run.isel(time=frame * _STRIDE)
        slow = around(_INNER + 0.28 * now.X.values / abs(run.X).max().item())
        fast = around(_OUTER + 0.17 * now.Y.values / max(abs(run.Y).max().item(), 1e-3))
        self._ring.draw(
            [
                hv.Path([around(np.full(90, r)) for r in (_INNER, _OUTER)]).opts(
                    color=RULE, line_width=2
                ),
                hv.Path([fast]).opts(color=PERSISTENCE, line_width=1.5),
                hv.Path([slow]).opts(color=ACCENT, line_width=3),
                hv.Points(slow).opts(color=ACCENT, size=8),
            ],
            key=system,
            title=f"{system.slow} slow, {run.sizes['j']} fast variables: t = {now.time.item():.2f}",
            xaxis=None,
            yaxis=None,
            show_grid=False,
            xlim=(-1.12, 1.12),
            ylim=(-1.12, 1.12),
        )

    def _draw_loss(self, setup: Setup, so_far: tuple[float, ...]) -> None:
        losses, updates = np.array(so_far), np.arange(1, len(so_far) + 1)
        means = [values.reshape(-1, SMOOTHING).mean(axis=1) for values in (updates, losses)]
        self._loss.plot.draw(
            [
                hv.Curve((updates, losses), "update", "loss").opts(
                    color=MUTED, alpha=0.35, line_width=1
                ),
                hv.Curve(tuple(means), "update", "mean_loss").opts(color=INK, line_width=3),
            ],
            key=setup,
            title=f"Loss over windows of {setup.window} steps: update {len(losses)}",
            xlabel="Update",
            ylabel="Mean squared error of X",
            xlim=(0, lorenz96.lab.UPDATES),
            ylim=(0, 1.3 * losses[0]),
        )
