"""A table of numbers as colours, updated in place."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import holoviews as hv
import numpy as np
from bokeh.models import FixedTicker
from holoviews.streams import Pipe, Tap

from graphcast.plot import MISSING, ColourScale
from graphcast_explorer.plots.charts import Plot, colour_bars, entitle, plain_figure, weakly
from graphcast_explorer.style import GREY, INK, plot_look


@dataclass(frozen=True)
class Axis:
    label: str
    size: int
    first: int = 0
    names: tuple[tuple[float, str], ...] = ()  # positions and their labels, in place of numbers

    @property
    def limits(self) -> tuple[float, float]:
        return self.first - 0.5, self.first + self.size - 0.5

    @property
    def ticks(self) -> list:
        gap = next(gap for gap in (1, 2, 4, 32, 64, 128, 1024) if self.size / gap <= 9)
        return list(self.names) or list(range(self.first, self.first + self.size, gap))


class Heatmap(Plot):
    phone_height = "85cqw"

    def __init__(self, on_tap: Callable[[int, int], None] | None = None) -> None:
        super().__init__(margin=(0, 5), styles=plot_look(of_data=True))
        self._on_tap = on_tap
        self._axes: tuple[Axis, Axis] | None = None
        self._tables, self._cursor = Pipe(), Pipe(data=(np.nan, None))

    def draw(
        self,
        values: np.ndarray,
        scale: ColourScale,
        title: str,
        x: Axis,
        y: Axis,
        *,
        dots: np.ndarray | None = None,
        lines: tuple = (),
    ) -> None:
        """`values` and `dots` are (x, y). The `lines` change only with the axes."""
        table = values, scale, title, np.argwhere(np.zeros((0, 0)) if dots is None else dots)
        if self._axes == (x, y):
            self._tables.send(table)
            return
        (left, right), (bottom, top) = x.limits, y.limits

        def image(data: tuple) -> hv.Image:
            cells, colours, *_ = data
            value = hv.Dimension("value", range=(colours.low, colours.high))
            return hv.Image(cells.T[::-1], vdims=value, bounds=(left, bottom, right, top)).opts(
                cmap=list(colours.palette),
                clim=value.range,
                colorbar=True,
                clipping_colors={"NaN": MISSING},
            )

        def marks(data: tuple) -> hv.Points:
            return hv.Points(np.add(data[3], (x.first, y.first))).opts(color=INK, size=2.5)

        def cursor(data: tuple) -> hv.Path:
            column, rows = data
            low, high = (rows[0] - 0.5, rows[1] + 0.5) if rows else (bottom, top)
            frame = [(-0.5, low), (0.5, low), (0.5, high), (-0.5, high), (-0.5, low)]
            return hv.Path([np.add(frame, (column, 0))]).opts(color=INK, line_width=2.5)

        self._axes = x, y
        self._tables, self._cursor = Pipe(data=table), Pipe(data=self._cursor.data)
        layers = hv.DynamicMap(image, streams=[self._tables])
        if self._on_tap:
            self._taps = Tap(source=layers)
            self._taps.add_subscriber(weakly(self._tap))
        if lines:
            layers *= hv.Path(list(map(np.array, lines))).opts(color=GREY, line_width=1.5)
        if dots is not None:
            layers *= hv.DynamicMap(marks, streams=[self._tables])
        self._pane.object = (layers * hv.DynamicMap(cursor, streams=[self._cursor])).opts(
            hv.opts.Overlay(
                responsive=True,
                toolbar=None,
                default_tools=[],
                xlabel=x.label,
                ylabel=y.label,
                xlim=x.limits,
                ylim=y.limits,
                xticks=x.ticks,
                yticks=y.ticks,
                hooks=[weakly(self._finish)],
            )
        )

    def point_at(self, x: float, rows: tuple[int, int] | None = None) -> None:
        """Outline a column, or its cells from one row to another."""
        if (x, rows) != self._cursor.data:
            self._cursor.send((x, rows))

    def _tap(self, x: float, y: float) -> None:
        assert self._axes and self._on_tap
        (left, right), (bottom, top) = (axis.limits for axis in self._axes)
        if left < x < right and bottom < y < top:
            self._on_tap(round(x), round(y))

    def _finish(self, plot: Any, _element: object) -> None:
        _, scale, title, _ = self._tables.data
        (bar,) = colour_bars(plot.state)
        if not isinstance(bar.ticker, FixedTicker):
            plain_figure(plot.state)
            bar.update(ticker=FixedTicker(), width=10, padding=4, bar_line_color=None)
        bar.ticker.ticks = scale.ticks
        bar.update(
            title="", major_label_overrides=dict(zip(scale.ticks, scale.labels, strict=True))
        )
        entitle(plot.state, title)
