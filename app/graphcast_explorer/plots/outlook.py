"""One panel of a place's full meteogram."""

import holoviews as hv
import numpy as np

from graphcast_explorer.analysis.outlook import Outlook, Strip
from graphcast_explorer.plots.charts import Chart
from graphcast_explorer.style import ACCENT, INK, MUTED

_ARROWS = np.array(list("↓↙←↖↑↗→↘"))  # for a wind from the north, the north-east, …
_MOST_ARROWS = 20


class StripChart(Chart):
    def plot(self, outlook: Outlook, strip: Strip) -> None:
        days, (low, middle, high) = outlook.days, strip.values
        bottom, top = 0 if strip.from_zero else np.nanmin(low), np.nanmax(high)
        room = 0.1 * max(top - bottom, 1)
        bottom, top = bottom if strip.from_zero else bottom - room, max(top, bottom + 1) + 2 * room
        axes = ["days", strip.title]
        layers: list[hv.Element] = [hv.Curve([], *axes)]
        layers += [hv.VLines(outlook.midnights, "days").opts(color=MUTED, alpha=0.4, line_width=1)]
        if strip.is_a_sum:
            bars = hv.Rectangles((days - 0.235, 0 * days, days - 0.015, middle))
            layers.append(bars.opts(color=ACCENT, alpha=0.6, line_color=None))
            if outlook.members:
                spans = hv.Segments((days - 0.125, low, days - 0.125, high))
                layers.append(spans.opts(color=ACCENT, line_width=2))
        else:
            if outlook.members:
                band = hv.Area((days, low, high), "days", [strip.title, "high"])
                layers.append(band.opts(color=ACCENT, alpha=0.25, line_color=None))
            layers.append(hv.Curve((days, middle), *axes).opts(color=ACCENT, line_width=3))
            layers.append(hv.Scatter((days, middle), *axes).opts(color=ACCENT, size=5))
        if strip.directions is not None:
            shown = slice(None, None, -(-len(days) // _MOST_ARROWS))
            arrows = _ARROWS[np.round(np.nan_to_num(strip.directions) / 45).astype(int) % 8]
            row = days[shown], np.full(len(days), top - room)[shown], arrows[shown]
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
