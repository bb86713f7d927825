"""Every field at every lead, won or lost."""

from itertools import groupby

import numpy as np
import panel as pn
import xarray as xr

from graphcast.verify.tables import scorecard, verdict
from graphcast.weather.times import LEAD, STEP
from graphcast.weather.variables import presented
from graphcast_explorer.analysis.scoring import Question
from graphcast_explorer.plots.controls import Notice
from graphcast_explorer.plots.heatmap import Axis, Heatmap
from graphcast_explorer.plots.map import Map
from graphcast_explorer.plots.skill import region_title
from graphcast_explorer.style import TEXT
from graphcast_explorer.tasks.jobs import Job
from graphcast_explorer.views.errors.base import ErrorFigure, skill_scale
from graphcast_explorer.views.figure import FILL

_FEWEST_LABELS = 30  # a row is at least this share of the height, so that its label fits


class Scorecard(ErrorFigure):
    def build(self) -> pn.Row:
        self._table, self._map = Heatmap(self._choose), Map(self.state, small=True)
        self._share, self._cell = Notice(font_size="17px", font_weight="600", color=TEXT), Notice()
        self._rows: list[tuple[str, int]] = []
        side = pn.Column(self._share, self._map, self._cell, **FILL, styles={"flex": "0 0 38%"})
        return pn.Row(self._table, side, **FILL)

    def draw(self, question: Question) -> str:
        rival = question.rival

        def work(job: Job) -> tuple[xr.Dataset, list[str]]:
            evaluation = question.evaluation(job, span="all")
            return evaluation.scores(against=[rival.contender]), evaluation.notes

        answer = self.answer(question, rival, work)
        self.say("" if answer else self.waiting)
        if not answer:
            return ""
        scores, notes = answer
        if self.is_new("card", question.subject, rival, question.region):
            self._draw_card(question, scorecard(scores, rival.contender, question.region))
        field, lead = (question.name, question.level or 0), self.state.lead
        own = [i for i, row in enumerate(self._rows) if row == field]
        self._table.point_at(lead or np.nan, (own[0], own[-1]) if own else None)
        maps = self.error_maps(question, scores[LEAD].values)
        self._map.__panel__().visible = bool(maps)
        if maps and self.is_new("map", maps, self.state.place):
            self._map.draw(maps.picture("bias"))
        skill = self._skill[lead - 1, own[0]] if own and lead else np.nan
        change = f": its RMSE is {abs(skill):.0f}% {'lower' if skill < 0 else 'higher'}."
        self._cell.text = (
            question.label + (change if np.isfinite(skill) else "") if maps else self.waiting
        )
        how = (
            "Blue is better, grey is not scored, and a dot may be chance. Click a cell for its map."
        )
        return " ".join([how, *notes])

    def _draw_card(self, question: Question, card: xr.DataArray) -> None:
        self._share.text = verdict(card, question.rival.name)
        steps = question.subject.steps
        card = card.reindex({LEAD: STEP * np.arange(1, steps + 1)})
        fields = list(zip(card["name"].values.tolist(), card.level.values.tolist(), strict=True))[
            ::-1
        ]
        order, names, rules = list[int](), [], []
        for name, group in groupby(enumerate(fields), lambda entry: entry[1][0]):
            own = [len(fields) - 1 - i for i, _ in group]
            rows = np.repeat(own, -(-len(fields) // (_FEWEST_LABELS * len(own)))).tolist()
            names.append((len(order) + (len(rows) - 1) / 2, presented(name).label))
            order += rows
            rules.append(((0.5, len(order) - 0.5), (steps + 0.5, len(order) - 0.5)))
        self._rows = [fields[-1 - i] for i in order]
        self._skill, low, high = 100 * card.values[:, order].swapaxes(1, 2)
        days = [day for day in range(1, steps // 4 + 1) if day % -(-steps // 40) == 0]
        ticks = tuple((4 * day, str(day)) for day in days) or tuple(
            (n, f"{n / 4:g}") for n in range(1, steps + 1)
        )
        self._table.draw(
            self._skill,
            skill_scale(self._skill),
            f"{region_title(question.region)}: RMSE against {question.rival.name} (%)",
            Axis("Lead (days)", steps, 1, ticks),
            Axis("Levels from the top down", len(order), names=tuple(names)),
            dots=(low <= 0) & (high >= 0),
            lines=tuple(rules[:-1]),
        )

    def _choose(self, lead: int, row: int) -> None:
        name, level = self._rows[row]
        self.state.param.update(
            field=name, level=level or self.state.level, lead=lead, playing=False
        )
