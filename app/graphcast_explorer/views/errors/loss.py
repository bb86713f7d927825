"""What training minimises: the loss's weights, where it comes from, and its gradient in time."""

from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd
import panel as pn
import param
import xarray as xr

from graphcast._util import write_count, write_duration, write_latitude
from graphcast.model import OFFICIAL, level_weights
from graphcast.weather import LEAD, describe, format_lead
from graphcast_explorer.analysis.training_loss import (
    PASSES,
    LossShares,
    leads_with_a_truth,
    loss_shares,
    unrolled,
)
from graphcast_explorer.plots.charts import LEGEND_ABOVE, Chart
from graphcast_explorer.plots.controls import Notice, Part
from graphcast_explorer.plots.worksheet import Worksheet, card, figures, tag
from graphcast_explorer.session.state import Session
from graphcast_explorer.style import ACCENT, FILL, MUTED, PERSISTENCE, share
from graphcast_explorer.tasks.results import Call
from graphcast_explorer.views.errors.figure import ErrorFigure
from graphcast_explorer.views.figure import Caption, Unready
from graphcast_explorer.views.settings import Given, Offers

MOST_STEPS = 12  # as at the end of the paper's training
STRATOSPHERE = 100  # hPa; the levels above this one lie in it everywhere
_PAPERS_LEVELS = OFFICIAL["graphcast"].columns.task.pressure_levels
_COLOURS = {"Weight": PERSISTENCE, "Loss": ACCENT}


class TrainingLoss(ErrorFigure):
    steps: Any = param.Selector(check_on_set=False, doc="Those that are unrolled.")

    reads = ("run", "finished", "lead", "running")
    panels, action = ("latitude", "level", "variable", "unrolled"), "Back-propagate"

    def suits(self, state: Session) -> bool:
        return state.run is not None and not state.stored

    def offers(self, given: Given) -> Offers:
        leads = leads_with_a_truth(given.run, MOST_STEPS) or [1] if given.run else [1]
        default = leads[-1] if given.run and given.run.is_light else leads[:2][-1]
        return {"steps": ({f"Unroll {write_count(n, 'step')}": n for n in leads}, default)}

    def demand(self, given: Given) -> Call | None:
        has_a_truth = given.run and leads_with_a_truth(given.run, MOST_STEPS)
        return Call(unrolled, (given.run, given.steps)) if has_a_truth else None

    def build(self) -> pn.Column:
        latitude, level, variable = (self.panel(n, Chart(cursor=False)) for n in self.panels[:3])
        self._sheet, self._cost = (
            Worksheet(),
            Notice(margin="auto 6px", font_size="14px", white_space="pre", flex="1 0 max-content"),
        )
        self._below = pn.Column(self.panel("unrolled", self._sheet), **share(38))
        charts = pn.Row(latitude, level, pn.Column(variable, **share(38)), **FILL)
        return pn.Column(charts, self._below, **FILL)

    def extra_controls(self) -> list[Part]:
        return [self._cost]

    def load(self, given: Given) -> dict[str, Any]:
        if not given.finished:
            raise self.until_the_forecast(
                "The loss follows when the forecast is done."
                if given.running
                else "Run the forecast to see what training would make of it."
            )
        if not (leads := leads_with_a_truth(given.run, given.finished)):
            physics = self.link("Check its physics", {"mode": "Physics"})
            raise Unready("The loss needs a truth, and the data has none for these times.", physics)
        lead = min(leads, key=lambda own: abs(own - given.lead))
        return {"found": self.require(loss_shares, given.run, lead=lead)}

    def draw(self, given: Given, found: LossShares) -> Caption:
        self.update(self._draw_charts, found)
        gradients = self.job.result if self.job and self.job.done else None
        self._below.visible = self.frames["unrolled"].visible = gradients is not None
        seconds = given.run.cost(PASSES, given.steps)[0]
        self._cost.text = self.tip(
            f"Working… {self.job.status}"
            if self.job and self.is_busy
            else f"About {write_duration(seconds)}" * (gradients is None)
        )
        if gradients is not None:
            self.update(self._draw_unrolled, gradients)

        shares, is_high = found.by_variable.Loss, np.array(_PAPERS_LEVELS) < STRATOSPHERE
        left_out = f", less {write_count(found.lacking, 'variable')} with no truth"
        has_a_truth = given.lead in (0, *leads_with_a_truth(given.run, given.lead))
        total = "" if has_a_truth else f"There is no truth at {format_lead(given.lead)}. "
        of_one = " of this one member, its absolute error," * given.run.is_a_member
        total += f"The loss{of_one} at {format_lead(found.lead)} is {figures(found.loss)}"
        largest = describe(str(shares.idxmax())).label
        return {
            "latitude level variable": total + (f"{left_out}." if found.lacking else "."),
            "variable": f"{largest} makes {shares.max():.0f}% of it." * (len(shares) > 1),
            "level": "Weights follow pressure, so the stratosphere (grey) is neglected: the "
            f"paper’s {is_high.sum()} levels there get "
            f"{level_weights(_PAPERS_LEVELS)[is_high].sum():.1%} of the weight.",
            "unrolled": "" if gradients is None else _reading(gradients),
        }

    def _draw_charts(self, found: LossShares) -> None:
        ticks = [(n, write_latitude(n)) for n in range(-60, 61, 30)]
        self._plot("latitude", found.by_latitude, _curves(found.by_latitude), yticks=ticks)

        papers = 100 * level_weights(_PAPERS_LEVELS), _PAPERS_LEVELS
        aloft = _curves(found.by_level) if len(found.by_level) > 1 else []
        reference = hv.Scatter(papers, "share", "at", label="Paper’s weight").opts(
            color=MUTED, size=4
        )
        band = hv.HSpan(0, STRATOSPHERE).opts(color=MUTED, alpha=0.15, line_width=0)
        table = found.by_level if aloft else pd.DataFrame({"Weight": papers[0], "Loss": 0})
        axis = {"ylabel": "hPa", "ylim": (0, 1020), "invert_yaxis": True}
        self._plot("level", table, [*aloft, reference, band], **axis)

        table = found.by_variable[::-1]
        rows = np.arange(len(table))
        bars = [
            hv.Rectangles((0, rows + low, table[name], rows + low + 0.38), label=name).opts(
                color=colour, line_width=0, show_legend=True
            )
            for (name, colour), low in zip(_COLOURS.items(), (0, -0.38), strict=True)
        ]
        labels = [(n, describe(name).label) for n, name in enumerate(table.index)]
        self._plot("variable", table, bars, yticks=labels, ylim=(-0.6, len(table) - 0.4))

    def _plot(self, by: str, shares: pd.DataFrame, layers: list, **options: Any) -> None:
        """Draw one chart. Its x limit moves in doublings, so it holds still while time plays."""
        weight, loss = shares.max()[["Weight", "Loss"]]
        limit = min(100, 1.1 * weight * 2 ** np.ceil(np.log2(max(2, loss / weight))))
        look = LEGEND_ABOVE | {"xlabel": "Share (%)", "ylabel": "", "xlim": (0, limit)}
        key = limit, tuple(shares.index)
        self.frames[by].plot.draw(layers, f"By {by}", key, **look | options)

    def _draw_unrolled(self, gradients: xr.Dataset) -> None:
        sizes, columns = gradients.gradient_size.values, []
        arrows = tag("div", "between", tag("span", "", "→"), tag("span", "back", "←"))
        for lead, size in enumerate(sizes):
            label = tag("span", "", figures(size / sizes[-1], 2))
            bar = tag(
                "div", "column", f'<div style="height:{size / sizes.max():.1%}">{label}</div>'
            )
            columns += [tag("div", "", bar, tag("div", "state", f"{6 * lead} h")), arrows]
        loss = tag("div", "", tag("div", "state", "<b>Loss</b>"))
        note = "Each → is one step. Bars are the gradient’s size, relative to the last state’s."
        body = tag("div", "unrolled", *columns, loss)
        self._sheet.draw(card("Back through the rollout", note, body, "grows"))


def _curves(shares: pd.DataFrame) -> list[hv.Element]:
    return [
        hv.Curve((shares[name], shares.index), "share", "at", label=name).opts(
            color=colour, line_width=2.5
        )
        for name, colour in _COLOURS.items()
    ]


def _reading(gradients: xr.Dataset) -> str:
    first, *_, last = gradients.gradient_size.values
    lead, growth = format_lead(gradients[LEAD].values[-1]), figures(first / last, 2)
    return f"The gradient of the loss at {lead} is {growth} times as large at the start."
