"""How good the ensemble is, and whether its spread tells the truth about its error."""

from dataclasses import replace
from typing import Any

import holoviews as hv
import panel as pn
import xarray as xr

from graphcast._util import write_duration
from graphcast.verify import ShownRanks, ShownScore, region_title, spread_over_error
from graphcast.weather import CALIBRATION, DAY, LEAD, MEMBER
from graphcast_explorer.analysis.ensembles import Calibration, calibration
from graphcast_explorer.analysis.scoring import Question, at_lead
from graphcast_explorer.plots.charts import LEGEND_ABOVE, Chart, lead_axis
from graphcast_explorer.plots.skill import curve
from graphcast_explorer.session.selection import USUAL_MEMBERS
from graphcast_explorer.session.state import Session
from graphcast_explorer.style import ACCENT, FILL, INK
from graphcast_explorer.views.errors.figure import ALWAYS_READ, BESIDE_A_RIVAL, ErrorFigure
from graphcast_explorer.views.figure import Caption, Unready
from graphcast_explorer.views.settings import Given

_OF_RANKS = "A U of ranks means too little spread in many places, whatever that average."


class Calibrating(ErrorFigure):
    reads = (*ALWAYS_READ, *BESIDE_A_RIVAL, "region", "members_requested", "fields")
    panels = ("crps", "spread", "ranks")

    def suits(self, state: Session) -> bool:
        return not state.stored or MEMBER in state.fields.dims

    def build(self) -> pn.Row:
        crps, spread, ranks = (self.panel(n, Chart(cursor=n != "ranks")) for n in self.panels)
        return pn.Row(crps, pn.Column(spread, ranks, **FILL), **FILL)

    def load(self, given: Given) -> dict[str, Any]:
        question = self.question(given)
        # So that the scores of fewer members stand in while more arrive.
        question = replace(question, subject=replace(question.subject, members=0))
        if not question.subject.run:
            return {"found": self.require(calibration, question, lead=0)}
        if given.dates > 1:
            back = self.link("Score this date", {"dates": "1"})
            raise Unready(
                "The members are of this date alone. `graphcast verify` scores many.", back
            )
        if given.members_done < 2 and given.running and given.members_requested:
            raise Unready("The scores follow when two members are done.")
        if given.members_done < 2:
            state = self.host.state
            count, steps = state.ensemble_size or USUAL_MEMBERS, state.computed or state.steps
            seconds = write_duration(state.run.cost(count, steps)[0])
            way = self.link(
                f"Run {count} members", {"members": str(count), "run": str(steps)}, True
            )
            raise Unready(f"Scoring an ensemble needs members, which take about {seconds}.", way)
        return {"found": self.require(calibration, question, lead=given.members_done)}

    def draw(self, given: Given, found: Calibration) -> Caption:
        question = self.question(given)
        self.update(self._draw_curves, question, found)
        self.update(self._draw_ranks, found, given.lead)
        for name in "crps", "spread":
            self.frames[name].plot.point_at(given.lead / 4)
        ours = found.scores.sel(estimate="value", contender="forecast")
        ratio = spread_over_error(ours, found.members).mean().item()
        run = question.subject.run
        caveat = run.caveat if run else given.fields.attrs.get(CALIBRATION, "")
        crps, theirs = "CRPS is an ensemble's absolute error, and lower is better.", ""
        spread = f"The spread averages {ratio:.2f} of the error"
        if question.baseline.pairing:
            other, name = found.scores.sel(estimate="value", contender="baseline"), given.rival
            share = (ours.sel(metric="crps") / other.sel(metric="crps")).mean().item()
            crps = f"The CRPS averages {share:.2f} of that of “{name}”, and lower is better."
            theirs = (
                f", and in “{name}” {spread_over_error(other, found.members).mean().item():.2f}"
            )
            caveat = caveat or (found.caveat and f"“{name}”: {found.caveat}")
        return {
            "crps": crps,
            "spread": f"{spread}{theirs}, where 1 is calibrated.",
            "ranks": "" if theirs else _OF_RANKS,
            " ".join(self.panels): caveat,
        }

    def _draw_curves(self, question: Question, found: Calibration) -> None:
        scores, days = found.scores, found.scores[LEAD].values / DAY

        def shown(metric: str, contender: str = "forecast") -> xr.DataArray:
            return ShownScore.of(scores.sel(contender=contender), metric, question.unit).values

        charts = {
            "crps": [(shown("crps"), "forecast", f"CRPS of {found.members} members")],
            "spread": [
                (shown("spread"), "forecast", "Spread"),
                (shown("rmse"), "error", "RMSE of the mean"),
            ],
        }
        if question.baseline.pairing:
            charts["crps"].append((shown("crps", "baseline"), "rival", question.baseline.label))
        elif (run := question.subject.run) and "baseline" in scores.contender:
            control = shown("crps", "baseline")
            charts["crps"].append((control, "baseline", f"Mean absolute error of the {run.role}"))
        titles = {"crps": "CRPS", "spread": "spread and error"}
        for name, lines in charts.items():
            self.frames[name].plot.draw(
                [part for line in lines for part in curve(days, *line, name, len(days) == 1)],
                title=f"{region_title(question.region)}: {titles[name]}",
                ylabel=question.unit.name,
                ylim=(0, None),
                **lead_axis(1.02 * days[-1]),
                **LEGEND_ABOVE,
            )

    def _draw_ranks(self, found: Calibration, lead: int) -> None:
        ranks, when = at_lead(found.ranks, lead)
        shown = ShownRanks.of(ranks)
        bars = hv.Histogram(
            (ranks["rank"].values, shown.shares.fillna(0).values), kdims="rank", vdims="share"
        )
        flat = hv.HLine(shown.calibrated).opts(color=INK, line_dash="dashed", line_width=1.5)
        self.frames["ranks"].plot.draw(
            [bars.opts(color=ACCENT, line_color="white"), flat],
            title=f"Rank histogram, {when}",
            xlabel=shown.x_label,
            ylabel=shown.y_label,
            ylim=(0, shown.top),
        )
