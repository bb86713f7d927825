"""Line charts, in the page's look."""

import re
from collections.abc import Callable, Hashable
from functools import partial, reduce
from operator import mul
from typing import Any
from weakref import WeakMethod

import holoviews as hv
import panel as pn
from bokeh.models import BasicTicker, BasicTickFormatter, CustomJS, NoOverlap
from bokeh.models.annotations.legends import ColorBar
from holoviews.streams import Pipe

from graphcast_explorer.panel_workarounds import LivePlot, keep_legend
from graphcast_explorer.style import FONT, INK, MUTED, RULE, plot_look, read_beside

_LETTERING = read_beside(__file__, "lettering.js")
_OPENS_TEX = re.compile(r"\$(?=\$)|\\(?=[(\[])")
LEGEND_ABOVE: dict[str, Any] = {
    "legend_position": "top",
    "legend_opts": {"orientation": "horizontal", "spacing": 10, "glyph_width": 14},
}


def lead_axis(end: float, note: str = "") -> dict[str, Any]:
    """Return the options of a chart whose x axis is the lead, from 0 to `end` days."""
    return {"xlabel": f"Lead (days{note})", "xlim": (0, end), "padding": (0, 0.1)}


class Plot(pn.viewable.Viewer):
    """A HoloViews pane that takes the room it is given."""

    phone_height = "68cqw"  # 68% of the page's width

    def __init__(self, **look: Any) -> None:
        super().__init__()
        self._pane = LivePlot(sizing_mode="stretch_both", linked_axes=False, **look)

    def __panel__(self) -> pn.pane.HoloViews:
        return self._pane


class Chart(Plot):
    """Curves that change seldom, under a cursor that moves without redrawing them."""

    def __init__(self, *, cursor: bool = True) -> None:
        super().__init__(styles=plot_look(of_data=False))
        self._has_cursor, self._cursor = cursor, Pipe(data=0)
        self._key: Hashable = None
        self._title, self._layers = "", Pipe()

    def draw(
        self, layers: list[hv.Element], title: str, key: Hashable = None, **options: Any
    ) -> None:
        """While a `key` stays the same, only the title and the layers' data change, in place."""

        def line(data: float) -> hv.VLine:
            return hv.VLine(data).opts(color=MUTED, line_width=1.5, line_dash="dotted")

        self._title = title
        if key is not None and key == self._key:
            self._layers.send(layers)
            return
        self._key, self._layers, self._cursor = key, Pipe(data=layers), Pipe(data=self._cursor.data)
        live = (hv.DynamicMap(partial(_nth, i), streams=[self._layers]) for i in range(len(layers)))
        chart = hv.Overlay(layers) if key is None else reduce(mul, live)
        chart = chart * hv.DynamicMap(line, streams=[self._cursor]) if self._has_cursor else chart
        look = {"responsive": True, "toolbar": None, "show_grid": True, "show_frame": False}
        self._pane.object = chart.opts(
            hv.opts.Overlay(default_tools=[], hooks=[weakly(self._finish)], **look | options)
        )

    def point_at(self, x: float) -> None:
        if x != self._cursor.data:
            self._cursor.send(x)

    def _finish(self, plot: Any, _element: object) -> None:
        keep_legend(plot)
        plain_figure(plot.state)
        entitle(plot.state, self._title)


def weakly(method: Callable[..., None], *first: object) -> Callable[..., None]:
    """HoloViews keeps hooks and subscribers in global tables, which must not keep a page alive."""
    reference = WeakMethod(method)
    return lambda *more, **named: (alive := reference()) and alive(*first, *more, **named)


def _nth(index: int, data: list[hv.Element]) -> hv.Element:
    return data[index]


def colour_bars(figure: Any) -> list[Any]:
    """Return a plot's colour bars. Bokeh's `select` would double the cost of a repaint."""
    return [part for part in (*figure.right, *figure.below) if isinstance(part, ColorBar)]


def entitle(figure: Any, title: str) -> None:
    """Set the title, last of all, and keep Bokeh from typesetting any label as TeX."""

    def literal(text: Any) -> Any:
        return _OPENS_TEX.sub("\\g<0>\N{ZERO WIDTH SPACE}", text) if isinstance(text, str) else text

    figure.title.text = literal(title)
    for axis in figure.axis:
        axis.axis_label = literal(axis.axis_label)
        axis.major_label_overrides = {k: literal(v) for k, v in axis.major_label_overrides.items()}
    for bar in colour_bars(figure):
        bar.title = literal(bar.title)


def plain_figure(figure: Any) -> None:
    figure.output_backend = "canvas"  # quicker than WebGL for these, above all without a GPU
    figure.update(background_fill_color=None, border_fill_color=None)
    figure.toolbar.update(active_drag=None, active_scroll=None)  # a map then sets its own
    figure.title.update(text_color=INK, text_font=FONT)
    for axis in figure.axis:
        axis.update(
            axis_label_text_font_style="normal",
            axis_line_color=RULE,
            major_tick_line_color=RULE,
            minor_tick_line_color=None,
        )
    for axis in figure.xaxis:
        if not isinstance(axis.major_label_policy, NoOverlap):
            axis.major_label_policy = NoOverlap()
    for axis in figure.yaxis:
        if isinstance(axis.formatter, BasicTickFormatter):
            axis.formatter.power_limit_low = -6  # 0.003, and not 3.000e-3
        if isinstance(axis.ticker, BasicTicker):
            axis.ticker.desired_num_ticks = 4  # a chart may be low
    for bar in colour_bars(figure):
        bar.background_fill_color = None
    if not figure.js_property_callbacks.get("change:tags"):
        lettering = CustomJS(args={"figure": figure}, code=_LETTERING)
        for change in "inner_width", "renderers", "tags":
            figure.js_on_change(change, lettering)
        figure.title.js_on_change("text", lettering)
    for legend in figure.legend:
        legend.label_text_font_size = "1em"
        legend.update(border_line_color=None, padding=2, margin=2, background_fill_alpha=0.65)
