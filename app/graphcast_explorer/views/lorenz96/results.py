"""What the trained closure looks like, and how it forecasts."""

from dataclasses import dataclass, field
from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd
import panel as pn
import xarray as xr

from graphcast import lorenz96
from graphcast_explorer.analysis.colours import Scale, palette
from graphcast_explorer.plots.charts import Chart
from graphcast_explorer.plots.heatmap import Axis, Heatmap
from graphcast_explorer.style import ACCENT, INK, MUTED, PERSISTENCE
from graphcast_explorer.views.old_figure import FILL, Figure

PRESS_TRAIN = "Press Train to learn a closure. It takes about half a minute."
LINES = {
    "truth": ("Truth", INK),
    "none": ("No closure", MUTED),
    "polynomial": ("Polynomial", PERSISTENCE),
    "learned": ("Network", ACCENT),
}


@dataclass(eq=False)
class Lab:
    """One training, which a job fills in."""

    settings: dict[str, Any]
    losses: list[float] = field(default_factory=list)
    result: xr.Dataset | None = None

    @property
    def system(self) -> lorenz96.System:
        return lorenz96.System(self.settings["forcing"], self.settings["coupling"])


class Result(Figure):
    caption: str

    def plot(self, result: xr.Dataset) -> None:
        raise NotImplementedError

    def draw(self, lab: Lab, training: bool) -> str:
        self.say("" if lab.result is not None else "Training…" if training else PRESS_TRAIN)
        if lab.result is None:
            return ""
        if self.is_new("plot", lab):
            self.plot(lab.result)
        failures = []
        for dt in lab.result["dt"].values:
            stable = lab.result.stable.sel(dt=dt)
            if names := [LINES[name][0].lower() for name in stable.closure.values[~stable.values]]:
                failures.append(
                    f"With steps of {dt:g}, these blow up from some start: {', '.join(names)}."
                )
        return " ".join([self.caption, *failures])


def line(x: np.ndarray, y: np.ndarray, source: str, column: str, dashed: bool = False) -> hv.Curve:
    label, colour = LINES[source]
    style = (
        {"line_width": 1.5, "line_dash": "dashed"}
        if dashed
        else {"line_width": 7 if source == "truth" else 2.5}
    )
    return hv.Curve((x, y), "x", column, label="" if dashed else label).opts(color=colour, **style)


class Closures(Result):
    caption = (
        "The cloud is the true subgrid term. The polynomial was fitted to it; the network never "
        "saw it, only X. Its line is its mean at each X."
    )

    def build(self) -> pn.Row:
        self._chart = Chart(cursor=False)
        return pn.Row(self._chart, **FILL)

    def plot(self, result: xr.Dataset) -> None:
        import datashader

        table = result.subgrid.T.to_pandas().assign(X=result.sample_X.values)
        across, up = (
            (low - 0.5, high + 0.5)
            for low, high in (table[c].quantile([0, 1]) for c in ("X", "truth"))
        )
        counts = datashader.Canvas(300, 150, across, up).points(table, "X", "truth").values
        shades = np.log10(counts, out=np.full(counts.shape, np.nan), where=counts > 0)
        cloud = hv.Image(
            shades[::-1], ["x", "subgrid"], bounds=(across[0], up[0], across[1], up[1])
        )
        means = table.groupby(pd.cut(table.X, 50), observed=True).mean()
        self._chart.draw(
            [
                cloud.opts(
                    cmap=list(palette("Greys", 40, 0.65)[6:]),
                    colorbar=True,
                    clabel="log₁₀ of the samples",
                ),
                *(
                    line(means.X.values, means[name].values, name, "subgrid")
                    for name in ("polynomial", "learned")
                ),
            ],
            title="What the fast variables take from a slow one",
            xlabel="X",
            ylabel="Subgrid term",
            legend_position="top_left",
        )


class SpaceTime(Result):
    caption = (
        "One start that was held out. The learned model has no Y of its own: its X drives them. "
        "Chaos parts any two runs in the end, and the fast variables first."
    )

    def build(self) -> pn.Column:
        self._tables = {name: [Heatmap() for _ in range(3)] for name in "XY"}
        return pn.Column(*(pn.Row(*row, **FILL) for row in self._tables.values()), **FILL)

    def plot(self, result: xr.Dataset) -> None:
        times = result.time.values
        time = Axis(
            "Time", len(times), names=tuple((i, f"{times[i]:g}") for i in range(0, len(times), 100))
        )
        for name, tables in self._tables.items():
            truth, learned = result[name].values.clip(-1e6, 1e6)
            size, scale = truth.shape[1], Scale.about_zero(truth, "")
            place = Axis(
                "Place on the ring",
                size,
                names=tuple((i, str(i)) for i in range(0, size, size // 4)),
            )
            pictures = {
                "truth": truth,
                "learned model": learned,
                "learned − truth": learned - truth,
            }
            for table, (title, values) in zip(tables, pictures.items(), strict=True):
                table.draw(values, scale, f"{name}: {title}", time, place)


class Skill(Result):
    caption = (
        "Means over 64 held-out starts. Dashed lines take steps ten times as long, which Y could "
        "not."
    )

    def build(self) -> pn.Row:
        self._growth, self._climate = Chart(cursor=False), Chart(cursor=False)
        return pn.Row(self._growth, self._climate, **FILL)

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
