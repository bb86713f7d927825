"""Every field at every lead, won or lost."""

from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np
import panel as pn

from graphcast.plot import ColourScale
from graphcast.verify import ShownScore, region_title, scorecard, verdict
from graphcast.weather import LEAD, leads, presented
from graphcast_explorer.analysis.errors import AllScores, ErrorMaps, all_scores
from graphcast_explorer.analysis.scoring import Question
from graphcast_explorer.plots.controls import Notice
from graphcast_explorer.plots.heatmap import Axis, Heatmap
from graphcast_explorer.plots.map import Map
from graphcast_explorer.style import FILL, TEXT, share
from graphcast_explorer.views.errors.figure import ErrorFigure
from graphcast_explorer.views.figure import Caption
from graphcast_explorer.views.settings import Given

_MOST_LABELS = 30  # each variable gets at least 1/30 of the height, so that its label fits


class Scorecard(ErrorFigure):
    panels = ("scorecard", "map")

    def build(self) -> pn.Row:
        self._table = Heatmap(self._choose)
        self._table.phone_height = "130cqw"
        self._map = self.panel("map", Map(self.host.pick, small=True))
        self._share, self._cell = Notice(font_size="17px", font_weight="600", color=TEXT), Notice()
        self._rows: list[tuple[str, int]] = []
        side = pn.Column(self._share, self._map, self._cell, **share(38))
        return pn.Row(self.panel("scorecard", self._table), side, **FILL)

    def load(self, given: Given) -> dict[str, Any]:
        self.require_a_forecast(given)
        scored = self.require(all_scores, replace(self.of_all_fields(given), region="global"))
        return {"scored": scored, "maps": self.error_maps(given, scored.scores[LEAD].values)}

    def draw(
        self, given: Given, scored: AllScores, maps: tuple[ErrorMaps, ErrorMaps] | None
    ) -> Caption:
        question, lead = self.question(given), given.lead
        self.update(self._draw_card, self.of_all_fields(given), scored)
        own = [i for i, row in enumerate(self._rows) if row == (question.name, question.level or 0)]
        self._table.point_at(lead or np.nan, (own[0], own[-1]) if own else None)
        self._map.visible = bool(maps)
        if maps:
            self.update(self._draw_map, *maps)
        reading = "Blue is better" + (
            ", and grey is not scored." if np.isnan(self._skill).any() else "."
        )
        reading += " A dot may be chance." if self._has_dots else ""
        skill = self._skill[lead - 1, own[0]] if own and lead else np.nan
        change = f": its RMSE is {abs(skill):.0f}% {'lower' if skill < 0 else 'higher'}."
        self._cell.text = (
            question.label + (change if np.isfinite(skill) else "") if maps else self.waiting
        )
        return {
            "scorecard": reading + self.tip(" Click a cell for its map."),
            "scorecard map": " ".join(scored.notes),
        }

    def _draw_map(self, maps: ErrorMaps, widest: ErrorMaps) -> None:
        self._map.plot.draw(maps.picture("bias", widest))

    def _draw_card(self, question: Question, scored: AllScores) -> None:
        card = scorecard(scored.scores, question.baseline.contender, question.region)
        self._share.text = verdict(card, question.baseline.name)
        steps = question.subject.steps
        card = card.reindex({LEAD: leads(steps)})
        fields = [*zip(card["name"].values.tolist(), card.level.values.tolist(), strict=True)][::-1]
        order, names, rules = list[int](), [], []
        for name, group in groupby(enumerate(fields), lambda entry: entry[1][0]):
            own = [len(fields) - 1 - i for i, _ in group]
            rows = np.repeat(own, -(-len(fields) // (_MOST_LABELS * len(own)))).tolist()
            names.append((len(order) + (len(rows) - 1) / 2, presented(name).label))
            order += rows
            rules.append(((0.5, len(order) - 0.5), (steps + 0.5, len(order) - 0.5)))
        self._rows = [fields[-1 - i] for i in order]
        shown = ShownScore.of(card.isel(field=order).transpose(LEAD, ...), "rmse_skill")
        self._skill, self._has_dots = shown.values.values[0], shown.may_be_chance.any()
        days = [day for day in range(1, steps // 4 + 1) if day % -(-steps // 40) == 0]
        ticks = tuple((4 * day, str(day)) for day in days) or tuple(
            (n, f"{n / 4:g}") for n in range(1, steps + 1)
        )
        self._table.draw(
            self._skill,
            ColourScale.of_skill(self._skill),
            f"{region_title(question.region)}: RMSE against {question.baseline.name} (%)",
            Axis("Lead (days)", steps, 1, ticks),
            Axis("Levels from the top down", len(order), names=tuple(names)),
            dots=shown.may_be_chance,
            lines=tuple(rules[:-1]),
        )

    def _choose(self, lead: int, row: int) -> None:
        name, level = self._rows[row]
        self.host.choose(
            field=name, lead=lead, playing=False, **({"level": level} if level else {})
        )
