"""What the trained closure looks like, and how it forecasts."""

from typing import Any, ClassVar

import holoviews as hv
import numpy as np
import panel as pn
import xarray as xr

from graphcast.plot import ColourScale, palette
from graphcast_explorer.analysis.closures import Cloud, Training, cloud
from graphcast_explorer.plots.charts import Chart
from graphcast_explorer.plots.controls import Way
from graphcast_explorer.plots.heatmap import Axis, Heatmap
from graphcast_explorer.style import ACCENT, FILL, INK, MUTED, PERSISTENCE
from graphcast_explorer.views.figure import Unready
from graphcast_explorer.views.lorenz96.figure import LabFigure, status
from graphcast_explorer.views.settings import Given

LINES = {
    "truth": ("Truth", INK),
    "none": ("No closure", MUTED),
    "polynomial": ("Polynomial", PERSISTENCE),
    "learned": ("Network", ACCENT),
}


class TrainedFigure(LabFigure):
    """A figure that has nothing to show until the training has ended."""

    caption: ClassVar[str]

    def plot(self, shown: Any) -> None:
        raise NotImplementedError

    def load(self, given: Given) -> dict[str, Any]:
        job = self.job
        if not (job and job.result):
            raise Unready(
                status(job), None if self.is_busy else Way(self.action, self.press, computes=True)
            )
        return {"result": job.result.result, "shown": self.derive(job.result)}

    def derive(self, training: Training) -> Any:
        """Return the argument of `plot`."""
        return training.result

    def draw(self, given: Given, result: xr.Dataset, shown: Any) -> str:
        self.update(self.plot, shown)
        failures = []
        for dt in result["dt"].values:
            stable = result.stable.sel(dt=dt)
            if names := [LINES[name][0].lower() for name in stable.closure.values[~stable.values]]:
                failures.append(
                    f"With steps of {dt:g}, these blow up from some start: {', '.join(names)}."
                )
        return " ".join([self.caption, *failures])


def line(x: np.ndarray, y: np.ndarray, source: str, column: str, dashed: bool = False) -> hv.Curve:
    label, colour = LINES[source]
    width = 1.5 if dashed else 7 if source == "truth" else 2.5
    style = {"line_width": width, "line_dash": "dashed" if dashed else "solid"}
    return hv.Curve((x, y), "x", column, label="" if dashed else label).opts(color=colour, **style)


class Closures(TrainedFigure):
    caption = (
        "The cloud is the true subgrid term. The polynomial was fitted to it; the network never "
        "saw it, only X. Its line is its mean at each X."
    )

    panels = ("closure",)

    def build(self) -> pn.Row:
        self._chart = Chart(cursor=False)
        return pn.Row(self.panel("closure", self._chart), **FILL)

    def derive(self, training: Training) -> Cloud:
        return self.require(cloud, training)

    def plot(self, shown: Cloud) -> None:
        means = shown.means
        image = hv.Image(shown.log_counts[::-1], ["x", "subgrid"], bounds=shown.bounds)
        greys = list(palette("Greys", 40, 0.65)[6:])
        image.opts(cmap=greys, colorbar=True, clabel="log₁₀ of the samples")
        lines = (line(means.X, means[name], name, "subgrid") for name in ("polynomial", "learned"))
        self._chart.draw(
            [image, *lines],
            title="What the fast variables take from a slow one",
            xlabel="X",
            ylabel="Subgrid term",
            legend_position="top_left",
        )


class SpaceTime(TrainedFigure):
    caption = (
        "One start that was held out. The learned model has no Y of its own: its X drives them. "
        "Chaos parts any two runs in the end, and the fast variables first."
    )

    panels = tuple(f"{name}-{part}" for name in "xy" for part in ("truth", "learned", "difference"))

    def build(self) -> pn.Column:
        frames = [self.panel(name, Heatmap()) for name in self.panels]
        self._tables = {"X": frames[:3], "Y": frames[3:]}
        return pn.Column(*(pn.Row(*row, **FILL) for row in self._tables.values()), **FILL)

    def plot(self, result: xr.Dataset) -> None:
        times = result.time.values
        time = Axis(
            "Time", len(times), names=tuple((i, f"{times[i]:g}") for i in range(0, len(times), 100))
        )
        for name, tables in self._tables.items():
            truth, learned = result[name].values.clip(-1e6, 1e6)
            size, scale = truth.shape[1], ColourScale.about_zero(truth, "")
            marks = tuple((i, str(i)) for i in range(0, size, size // 4))
            place = Axis("Place on the ring", size, names=marks)
            pictures = {"truth": truth, "learned model": learned}
            pictures["learned − truth"] = learned - truth
            for table, (title, values) in zip(tables, pictures.items(), strict=True):
                table.plot.draw(values, scale, f"{name}: {title}", time, place)


class ClosureSkill(TrainedFigure):
    caption = (
        "Means over 64 held-out starts. Dashed lines take steps ten times as long, which Y could "
        "not."
    )

    panels = ("growth", "climate")

    def build(self) -> pn.Row:
        self._growth, self._climate = Chart(cursor=False), Chart(cursor=False)
        return pn.Row(
            self.panel("growth", self._growth), self.panel("climate", self._climate), **FILL
        )

    def plot(self, result: xr.Dataset) -> None:
        top, growth = 2 * result.sample_X.std().item() or 1, []
        for closure in result.closure.values:
            for dashed, errors in enumerate(result.rmse.sel(closure=closure)):
                known = errors.dropna("time").clip(max=10 * top)
                growth.append(line(known.time.values, known.values, closure, "rmse", bool(dashed)))
        self._growth.draw(
            growth,
            title="Error growth",
            xlabel="Time",
            ylabel="RMSE of X",
            ylim=(0, top),
            legend_position="top_left",
        )
        densities = [
            line(result.value.values, d.values, d.source.item(), "density") for d in result.density
        ]
        self._climate.draw(
            densities,
            title="X in the long run",
            xlabel="X",
            ylabel="Density",
            ylim=(0, None),
            padding=(0, 0.1),
            legend_position="top_right",
        )
