"""The full meteogram of the picked place."""

from typing import Any

import panel as pn

from graphcast._util import write_time
from graphcast_explorer.analysis.outlook import Outlook, outlook
from graphcast_explorer.plots.controls import Notice
from graphcast_explorer.plots.outlook import PlaceTable, StripChart
from graphcast_explorer.style import FILL, TEXT, share
from graphcast_explorer.views.figure import Caption, Figure, Unready
from graphcast_explorer.views.settings import Given


class PlaceOutlook(Figure):
    reads = ("run", "lead", "computed", "running", "place", "members_done")
    panels = ("first", "second", "third", "fourth", "table")

    def build(self) -> pn.Column:
        self._name = Notice(font_size="20px", font_weight="600", color=TEXT, margin="0 10px")
        self._charts = [self.panel(name, StripChart()) for name in self.panels[:-1]]
        table = pn.Column(self.panel("table", PlaceTable()), **share(48))
        return pn.Column(
            self._name, pn.Row(pn.Column(*self._charts, **FILL), table, **FILL), **FILL
        )

    def load(self, given: Given) -> dict[str, Any]:
        if not given.place:
            the_map = self.link("Go to the map", {"mode": "Map"})
            raise Unready("Find a city in the sidebar, or pick a place on the map.", the_map)
        if not given.computed:
            later = "is on its way" if given.running else "comes with the forecast"
            raise self.until_the_forecast(f"The first step {later}.")
        so_far = given.computed, given.members_done
        return {"shown": self.require(outlook, given.run, given.place, lead=so_far)}

    def draw(self, given: Given, shown: Outlook) -> Caption:
        self._name.text = self.subject = f"{shown.name}, from {write_time(given.run.init)}"
        self.update(self.frames["table"].plot.draw, shown)
        for number, chart in enumerate(self._charts):
            chart.visible = number < len(shown.strips)
            if chart.visible:
                self.update(chart.plot.plot, shown, shown.strips[number])
                chart.plot.point_at(given.lead / 4)
        said = [
            shown.about_the_point[0].upper() + shown.about_the_point[1:],
            f"Times are {'UTC' if shown.time_zone == 'UTC' else 'local'}.",
        ]
        if shown.members:
            said += [f"Shown are the median and 10% to 90% of {shown.members} members."]
            said += [given.run.caveat]
        else:
            said += ["Values are 6 hours apart, so they can miss a day's extremes."]
            has_arrows = any(strip.directions is not None for strip in shown.strips)
            said += ["Arrows fly with the wind."] if has_arrows else []
        return " ".join(filter(None, said))
