"""The system in motion, beside the loss as it falls."""

import holoviews as hv
import numpy as np
import panel as pn
import param
import xarray as xr

from graphcast import lorenz96
from graphcast_explorer.plots.charts import Chart
from graphcast_explorer.plots.controls import Notice
from graphcast_explorer.plots.player import Player
from graphcast_explorer.style import ACCENT, INK, MUTED, PERSISTENCE, RULE
from graphcast_explorer.views.lorenz96.results import PRESS_TRAIN, Lab
from graphcast_explorer.views.old_figure import AMID, FILL, Figure

_FRAMES, _STRIDE, _SMOOTHING = 200, 2, 20
_INNER, _OUTER = 0.5, 0.93


class Clock(param.Parameterized):
    frame = param.Integer(0)
    playing = param.Boolean(True)


class Ring(Figure):
    def build(self) -> pn.Row:
        self._ring, self._loss, self._note = (
            Chart(cursor=False),
            Chart(cursor=False),
            Notice(**AMID),
        )
        self.clock = Clock()
        self.clock.param.watch(lambda _: self.refresh(), "frame")
        player = Player(
            self.clock.param.frame,
            self.clock.param.playing,
            subject="Time",
            ready=_FRAMES,
            end=_FRAMES,
            seconds=0.04,
            sizing_mode="stretch_width",
            margin=(0, 10),
        )
        square = {"aspect-ratio": "0.97", "flex": "1 1 0", "align-self": "center", "width": "auto"}
        ring = pn.Row(self._ring, sizing_mode="stretch_height", styles=square)
        left = pn.Column(ring, player, **FILL, styles={"flex": "0 0 50%"})
        return pn.Row(left, pn.Column(self._loss, self._note, **FILL), **FILL)

    def draw(self, lab: Lab, training: bool) -> str:
        if self.is_new("training", training):
            self.clock.playing = not training  # it would take a core from the training
        system, frame = lab.system, self.clock.frame
        run = self.ask("run", system, lambda _: lorenz96.simulate(system))
        self.say(self.waiting if run is None else "")
        if run is not None and self.is_new("ring", system, frame):
            self._draw_ring(run, frame, system)
        count = len(lab.losses) // _SMOOTHING * _SMOOTHING
        self._note.text = "" if count else "Simulating the truth…" if training else PRESS_TRAIN
        self._loss.__panel__().visible = bool(count)
        if count and self.is_new("loss", lab, count):
            self._draw_loss(lab, count)
        return (
            "Slow X (blue) is resolved, fast Y (orange) is not. A network learns Y's effect by "
            "differentiating through a few steps of the solver."
        )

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

    def _draw_loss(self, lab: Lab, count: int) -> None:
        losses, updates = np.array(lab.losses[:count]), np.arange(1, count + 1)
        means = [values.reshape(-1, _SMOOTHING).mean(axis=1) for values in (updates, losses)]
        self._loss.draw(
            [
                hv.Curve((updates, losses), "update", "loss").opts(
                    color=MUTED, alpha=0.35, line_width=1
                ),
                hv.Curve(tuple(means), "update", "mean_loss").opts(color=INK, line_width=3),
            ],
            key=lab,
            title=f"Loss over windows of {lab.settings['window']} steps: update {count}",
            xlabel="Update",
            ylabel="Mean squared error of X",
            xlim=(0, lorenz96.lab.UPDATES),
            ylim=(0, 1.3 * losses[0]),
        )
