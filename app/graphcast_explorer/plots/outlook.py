"""The panels of a place's full meteogram."""

import re
from collections.abc import Iterable
from html import escape

import holoviews as hv
import numpy as np
import panel as pn
from bokeh.models import HoverTool

from graphcast.place import Series
from graphcast_explorer.analysis.outlook import Outlook
from graphcast_explorer.panel_workarounds import LiveHTML
from graphcast_explorer.plots.charts import Chart
from graphcast_explorer.style import ACCENT, FAINT, INK, LINE, MUTED, PANEL, TEXT

_ARROWS = np.array(list("↓↙←↖↑↗→↘"))  # for a wind from the north, the north-east, …
_MOST_ARROWS = 20
_TABLE = f""":host {{ overflow: auto; }}
table {{ width: 100%; border-collapse: collapse; font-size: 13px; text-align: right;
  font-variant-numeric: tabular-nums; color: {TEXT}; }}
th {{ position: sticky; top: 0; background: {PANEL}; vertical-align: bottom; font-size: 12px; }}
th, td {{ padding: 3px 5px; border-bottom: 1px solid {LINE}; }}
small {{ font-size: 11px; color: {FAINT}; }}
td {{ white-space: nowrap; }}
tr > :last-child {{ padding-right: 12px; }}"""


class StripChart(Chart):
    phone_height = "45cqw"

    def plot(self, outlook: Outlook, strip: Series) -> None:
        days, (middle, low, high), (bottom, top) = strip.days, strip.band, strip.limits
        axes = ["days", strip.title]
        layers: list[hv.Element] = [hv.Curve([], *axes)]
        layers += [hv.VLines(outlook.midnights, "days").opts(color=MUTED, alpha=0.4, line_width=1)]
        if strip.bars:
            left, right = strip.bars
            bars = hv.Rectangles((left, 0 * days, right, middle))
            layers.append(bars.opts(color=ACCENT, alpha=0.6, line_color=None))
            if outlook.members:
                spans = hv.Segments(((left + right) / 2, low, (left + right) / 2, high))
                layers.append(spans.opts(color=ACCENT, line_width=2))
        else:
            if outlook.members:
                band = hv.Area((days, low, high), "days", [strip.title, "high"])
                layers.append(band.opts(color=ACCENT, alpha=0.25, line_color=None))
            layers.append(hv.Curve((days, middle), *axes).opts(color=ACCENT, line_width=3))
            layers.append(hv.Scatter((days, middle), *axes).opts(color=ACCENT, size=5))
        if strip.directions is not None:
            at, directions = strip.arrows(_MOST_ARROWS)
            arrows = _ARROWS[np.round(np.nan_to_num(directions) / 45).astype(int) % 8]
            row = at, np.full(len(at), top - (top - bottom) / 12), arrows
            layers.append(hv.Labels(row, axes).opts(text_color=INK, text_font_style="bold"))
        readings = [f"{value:z.1f}" for value in middle]
        if outlook.members:
            spans = zip(readings, low, high, strict=True)
            readings = [f"{value} ({start:z.1f} to {end:z.1f})" for value, start, end in spans]
        pointer = HoverTool(tooltips="@when: <b>@reading</b>", mode="vline")
        # Each is as wide as its six hours, so that the pointer always meets one.
        steps = days - 1 / 8, middle, days + 1 / 8, middle, outlook.times, readings
        targets = hv.Segments(steps, ["days", strip.title, "end", "level"], ["when", "reading"])
        layers.append(targets.opts(alpha=0, hover_alpha=0, tools=[pointer]))
        self.draw(
            layers,
            title=strip.title,
            xlabel="",
            ylabel="",
            xticks=outlook.ticks,
            xlim=(0, days[-1] + 0.1),
            ylim=(bottom, top),
            gridstyle={"xgrid_line_color": None},
            backend_opts={"plot.min_border_left": 50},  # so that the strips' days line up
        )


class PlaceTable(pn.viewable.Viewer):
    def __init__(self) -> None:
        super().__init__()
        self._pane = LiveHTML(css=_TABLE, sizing_mode="stretch_both", css_classes=["scrolled"])

    def __panel__(self) -> LiveHTML:
        return self._pane

    def draw(self, outlook: Outlook) -> None:
        rows = [_row("td", cells) for cells in zip(*outlook.table.values(), strict=True)]
        table = f"<table tabindex=0>{_row('th', outlook.table)}{''.join(rows)}</table>"
        self._pane.object = table


def _row(tag: str, cells: Iterable[str]) -> str:
    row = "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells)
    return re.sub(
        r"\s\(([^<]*)\)", r"<br><small>\1</small>", f"<tr>{row}</tr>"
    )  # a unit or a range
