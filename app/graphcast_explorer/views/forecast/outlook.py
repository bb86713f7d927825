"""The full meteogram of the picked place."""

from typing import Any

import panel as pn

from graphcast._util import write_time
from graphcast_explorer.analysis.outlook import Outlook, outlook
from graphcast_explorer.plots.controls import Notice
from graphcast_explorer.plots.outlook import StripChart
from graphcast_explorer.style import TEXT
from graphcast_explorer.views.figure import FILL, Caption, Figure, Unready
from graphcast_explorer.views.settings import Given


class PlaceOutlook(Figure):
    reads = ("run", "lead", "computed", "running", "place", "members_done")
    panels = ("first", "second", "third", "fourth")

    def build(self) -> pn.Column:
        self._name = Notice(font_size="20px", font_weight="600", color=TEXT, margin="0 10px")
        charts = self._charts = [self.panel(name, StripChart()) for name in self.panels]
        self._lower = pn.Row(*charts[2:], **FILL)
        return pn.Column(self._name, pn.Row(*charts[:2], **FILL), self._lower, **FILL)

    def load(self, given: Given) -> dict[str, Any]:
        if not given.place:
            raise Unready("Find a city in the sidebar, or click a place on the map.")
        if not given.computed:
            raise Unready(
                "The first step is on its way." if given.running else "Press Run forecast."
            )
        so_far = given.computed, given.members_done
        return {"shown": self.require(outlook, given.run, given.place, lead=so_far)}

    def draw(self, given: Given, shown: Outlook) -> Caption:
        self._name.text = self.subject = f"{shown.name}, from {write_time(given.run.init)}"
        self._lower.visible = len(shown.strips) > 2
        for number, chart in enumerate(self._charts):
            chart.visible = number < len(shown.strips)
            if chart.visible:
                self.update(chart.plot.plot, shown, shown.strips[number])
                chart.plot.point_at(given.lead / 4)
        said = [
            shown.about_the_point[0].upper() + shown.about_the_point[1:],
            f"Days are in {'UTC' if shown.time_zone == 'UTC' else 'local time'}.",
            "Values are 6 hours apart, so they can miss a day's extremes.",
        ]
        if any(strip.directions is not None for strip in shown.strips):
            said += ["Arrows fly with the wind."]
        if shown.members:
            said += [f"Shown are the median and 10% to 90% of {shown.members} members."]
            said += [given.run.caveat]
        return " ".join(filter(None, said))
