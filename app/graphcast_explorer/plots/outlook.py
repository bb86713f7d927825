"""One panel of a place's full meteogram."""

import holoviews as hv
import numpy as np

from graphcast.place import Series
from graphcast_explorer.analysis.outlook import Outlook
from graphcast_explorer.plots.charts import Chart
from graphcast_explorer.style import ACCENT, INK, MUTED

_ARROWS = np.array(list("↓↙←↖↑↗→↘"))  # for a wind from the north, the north-east, …
_MOST_ARROWS = 20


class StripChart(Chart):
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
        self.draw(
            layers,
            title=strip.title,
            xlabel="",
            ylabel="",
            xticks=outlook.ticks,
            xlim=(0, days[-1] + 0.1),
            ylim=(bottom, top),
            gridstyle={"xgrid_line_color": None},
        )
