"""A table of numbers as colours, updated in place."""

from dataclasses import dataclass
from typing import Any

import holoviews as hv
import numpy as np
import panel as pn
from bokeh.models import FixedTicker
from bokeh.models.annotations.legends import ColorBar
from holoviews.streams import Pipe

from graphcast_explorer.components.charts import FONT_SIZES, plain_figure
from graphcast_explorer.components.colours import Scale
from graphcast_explorer.style import INK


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


class Heatmap(pn.viewable.Viewer):
    def __init__(self) -> None:
        super().__init__()
        self._pane = pn.pane.HoloViews(sizing_mode="stretch_both", linked_axes=False, margin=(0, 5))
        self._axes: tuple[Axis, Axis] | None = None
        self._tables, self._cursor = Pipe(), Pipe(data=np.nan)

    def __panel__(self) -> pn.pane.HoloViews:
        return self._pane

    def draw(self, values: np.ndarray, scale: Scale, title: str, x: Axis, y: Axis) -> None:
        """`values` is (x, y)."""
        if self._axes == (x, y):
            self._tables.send((values, scale, title))
            return
        (left, right), (bottom, top) = x.limits, y.limits

        def image(data: tuple[np.ndarray, Scale, str]) -> hv.Image:
            table, colours, _ = data
            value = hv.Dimension("value", range=(colours.low, colours.high))
            return hv.Image(table.T[::-1], vdims=value, bounds=(left, bottom, right, top)).opts(
                cmap=list(colours.palette), clim=value.range, colorbar=True
            )

        def cursor(data: float) -> hv.Path:
            frame = [(-0.5, bottom), (0.5, bottom), (0.5, top), (-0.5, top), (-0.5, bottom)]
            return hv.Path([np.add(frame, (data, 0))]).opts(color=INK, line_width=2.5)

        self._axes = x, y
        self._tables, self._cursor = Pipe(data=(values, scale, title)), Pipe(data=self._cursor.data)
        layers = hv.DynamicMap(image, streams=[self._tables])
        self._pane.object = (layers * hv.DynamicMap(cursor, streams=[self._cursor])).opts(
            hv.opts.Overlay(
                responsive=True,
                toolbar=None,
                default_tools=[],
                fontsize=FONT_SIZES,
                xlabel=x.label,
                ylabel=y.label,
                xlim=x.limits,
                ylim=y.limits,
                xticks=x.ticks,
                yticks=y.ticks,
                hooks=[self._finish],
            )
        )

    def point_at(self, x: float) -> None:
        if x != self._cursor.data:
            self._cursor.send(x)

    def _finish(self, plot: Any, _element: object) -> None:
        _, scale, title = self._tables.data
        (bar,) = plot.state.select(ColorBar)
        if not isinstance(bar.ticker, FixedTicker):
            plain_figure(plot.state)
            bar.update(ticker=FixedTicker(), width=10, padding=4, bar_line_color=None)
        plot.state.title.text, bar.ticker.ticks = title, scale.ticks
        bar.update(
            title="", major_label_overrides=dict(zip(scale.ticks, scale.labels, strict=True))
        )
