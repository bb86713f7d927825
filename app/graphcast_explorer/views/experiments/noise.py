"""One noise value's pattern on the globe, beside the values that have most effect."""

from typing import Any, ClassVar

import holoviews as hv
import numpy as np
import panel as pn
import param
import xarray as xr

from graphcast import probe
from graphcast.model import Change
from graphcast.verify import one_field
from graphcast_explorer.analysis.experiments import Trial, noise_effects
from graphcast_explorer.analysis.fields import Field
from graphcast_explorer.analysis.outcomes import EffectSummary
from graphcast_explorer.plots.charts import Chart
from graphcast_explorer.session.state import Session
from graphcast_explorer.style import ACCENT, MUTED
from graphcast_explorer.views.experiments.outcome import Outcome
from graphcast_explorer.views.figure import Caption
from graphcast_explorer.views.settings import Given, Offers

_SHIFTS = {f"by {n:+d} σ".replace("-", "−"): n for n in (1, 2, -1, -2)}
_RANKED = 12  # more bars leave no room for their labels


class Shifting(Outcome):
    index: Any = param.Selector(check_on_set=False)
    by: Any = param.Selector(objects=_SHIFTS)
    every_step = param.Boolean(label="Every step")
    beside: Any = param.Selector(
        objects={"With the ranking": "Ranking"} | Outcome.param.beside.names
    )

    panels, first_look = (*Outcome.panels, "ranking"), 1
    sides: ClassVar[dict[str, tuple[str, ...]]] = Outcome.sides | {"Ranking": ("ranking",)}
    advice = (
        "Choose one of the noise values, and press Run experiment. It is the same number "
        "everywhere, so any pattern that it makes comes from the network and the weather."
    )

    def suits(self, state: Session) -> bool:
        return state.run.is_a_member

    def offers(self, given: Given) -> Offers:
        values = range(given.run.model.architecture.noise_size)
        return {"index": ({f"Value {n}": n for n in values}, 0)}

    def change(self, given: Given) -> Change:
        return probe.ShiftNoise(given.index, given.by, None if given.every_step else 1)

    def describe(self, given: Given) -> str:
        return f"Noise value {given.index} moved by {given.by:+d} σ".replace("-", "−")

    def build(self) -> pn.Row:
        layout = super().build()
        self._side.insert(0, self.panel("ranking", Chart(cursor=False)))
        return layout

    def load(self, given: Given) -> dict[str, Any]:
        data, self._sizes = super().load(given), None
        field, trial = data["field"], data["trial"]
        self._is_ranked = bool(field and trial) and "ranking" in self._beside(given)
        if self._is_ranked and not self.is_busy:
            effects = self.ask(noise_effects, given.run, given.by)
            self._sizes = None if effects is None else _of_a_field(effects, field)
        return data

    def draw(self, given: Given, field: Field | None, *others: Any, **data: Any) -> Caption:
        caption = super().draw(given, field, *others, **data)
        self.frames["ranking"].visible = self._sizes is not None
        if field and self._sizes is not None:
            self._note.text = ""
            self.update(self._draw_ranking, tuple(self._sizes), field.units, given.index)
        elif self._is_ranked and not self.is_busy:
            self._note.text = f"The ranking takes a step for each value. {self.waiting}"
        return caption

    def reading(self, given: Given, field: Field, trial: Trial, summary: EffectSummary) -> str:
        when = "every" if given.every_step else "the first"
        said = (
            f"The value was moved in {when} step. {super().reading(given, field, trial, summary)}"
        )
        if self._sizes is None:
            return said
        larger = (self._sizes > self._sizes[given.index]).sum()
        return f"{said} By its effect at +6 h, it is number {larger + 1} of {len(self._sizes)}."

    def _draw_ranking(self, sizes: tuple[float, ...], units: str, chosen: int) -> None:
        order = np.argsort(sizes, kind="stable")
        order = order[np.isin(order, [*order[-_RANKED:], chosen])]
        bars = [(str(n), sizes[n], ACCENT if n == chosen else MUTED) for n in order]
        look = {"color": "colour", "line_color": None, "invert_axes": True}
        self.frames["ranking"].plot.draw(
            [hv.Bars(bars, "value", ["effect", "colour"]).opts(**look)],
            title="Largest effects at +6 h",
            xlabel="Noise value",
            ylabel=f"RMS ({units})",
            invert_axes=True,
        )


def _of_a_field(effects: xr.Dataset, field: Field) -> np.ndarray:
    return one_field(effects, field.name, field.level).values / field.variable.quantity.shown.scale
