"""The choice of figure, field, region, rival and dates."""

from functools import partial
from typing import Any

import panel as pn
import param

from graphcast.verify.regions import REGIONS
from graphcast_explorer.analysis.fields import field_pickers, label_in
from graphcast_explorer.analysis.scoring import CLIMATOLOGY, PERSISTENCE, Question, Rival, Subject
from graphcast_explorer.formatting import write_time
from graphcast_explorer.plots.controls import Notice, Part, dropdown, styled, toolbar
from graphcast_explorer.plots.skill import region_title
from graphcast_explorer.session.catalogue import DEMO_MODEL
from graphcast_explorer.session.evidence import HRES
from graphcast_explorer.session.run import Run
from graphcast_explorer.session.state import State
from graphcast_explorer.style import TEXT
from graphcast_explorer.views.errors.breakdowns import Density, Latitude, Spectra, Terrain
from graphcast_explorer.views.errors.overview import Overview, Skill
from graphcast_explorer.views.errors.scorecard import Scorecard
from graphcast_explorer.views.figure import StagedView

FIGURES = {
    "Maps": Overview,
    "Skill": Skill,
    "Scorecard": Scorecard,
    "Latitude": Latitude,
    "Terrain": Terrain,
    "Spectra": Spectra,
    "Density": Density,
}
DATES = {"This date": 1, "Run 4 dates": 4, "Run 16 dates": 16}
STORE = 0


class ErrorsView(StagedView):
    mode: Any = param.Selector(objects=list(FIGURES))
    region: Any = param.Selector(objects={region_title(name): name for name in REGIONS})
    against: Any = param.Selector(default=PERSISTENCE.label, check_on_set=False)
    dates: Any = param.Selector(objects=DATES)

    follows = ("lead", "computed", "running", "field", "level", "place", "case")

    def __init__(self, state: State) -> None:
        state.param.watch(self._turn_to_the_run, "run")  # ahead of the drawing
        super().__init__(state)
        self._subject: Subject | None = None
        if (evidence := state.catalogue.evidence).forecast is not None:
            self.param.dates.objects = DATES | {evidence.forecast_label: STORE}
            self.dates = STORE

    @property
    def needs_a_run(self) -> bool:
        return self.dates != STORE

    @property
    def state_problem(self) -> str:
        return super().state_problem if self.needs_a_run else ""

    @param.depends("active", "dates", watch=True)
    def _follow_the_dates(self) -> None:
        self.state.show_store(self.active and self.dates == STORE)

    @property
    def subject(self) -> str:
        source = self.state.catalogue.evidence.forecast_label
        heading = f"{self._heading.text} · " if self.is_built else ""
        return heading + (self.state.pairing_label if self.needs_a_run else source)

    def _turn_to_the_run(self, _event: object) -> None:
        """Other dates cost as many forecasts, so for each run they have to be asked for."""
        if self.dates != STORE or self.state.running:
            self.dates = 1

    def build(self) -> list[Part]:
        self._heading = Notice(
            font_size="15px", font_weight="600", color=TEXT, text_align="right", margin="auto 10px"
        )
        self._choices = {
            "region": dropdown(self.param.region, 180, margin=5),
            "against": dropdown(self.param.against, 200, margin=5),
        }
        modes = styled(pn.widgets.RadioButtonGroup, self.param.mode, margin=5)
        pickers = field_pickers(self.state, derived=True, tight=True)
        dates = dropdown(self.param.dates, 150, margin=5)
        return [
            toolbar(modes, self._heading),
            toolbar(*pickers, *self._choices.values(), pn.HSpacer(), dates),
            self.stage,
            self.caption,
        ]

    def question(self, of_the_run: bool = False) -> Question:
        state = self.state
        dates = (self.dates or 1) if of_the_run else self.dates
        subject = self._subject = self._chosen_subject(state.run, dates)
        rivals = self._rivals(subject)
        if self.against not in rivals:
            self.against = PERSISTENCE.label
        options = {f"Against {rival.name}": rival.label for rival in rivals.values()}
        if self.param.against.names != options:
            self.param.against.objects = options
        level = state.level if state.is_aloft(state.field) else None
        label = label_in(state.fields, state.field, level)
        return Question(subject, state.field, level, label, rivals[self.against], self.region)

    def draw(self, run: Run | None) -> None:
        self.state.show_store(self.dates == STORE)
        question = self.question()
        subject, label = question.subject, question.label
        for name, widget in self._choices.items():
            widget.visible = name in FIGURES[self.mode].uses
        self.caption.text = self.stage.present(
            self.mode, FIGURES[self.mode], lambda f: f.draw(question)
        )
        self.problem.text = self.state_problem or self.stage.figures[self.mode].problem
        if subject.run:
            dates = "from " if subject.dates == 1 else "around "
            self._heading.text = f"{label}, {dates}{write_time(subject.run.init)}"
        elif subject.store is not None:
            count = subject.store.sizes["time"]
            self._heading.text = f"{label}, {count:,} initial time{'s' * (count > 1)}"

    def _chosen_subject(self, run: Run | None, dates: int) -> Subject:
        """The same object for as long as it means the same, since it remembers its answers."""
        state, known = self.state, self._subject
        if dates == STORE:
            data, store = state.catalogue.launch_data(), state.catalogue.evidence.forecast
            return (
                known
                if known and known.run is None
                else Subject(data, state.last_lead, store=store)
            )
        assert run is not None
        steps = 0 if state.running else state.computed
        same = known and (known.run, known.steps, known.dates) == (run, steps, dates)
        return known if known and same else Subject(run.data, steps, run, dates)

    def _rivals(self, subject: Subject) -> dict[str, Rival]:
        catalogue, simulated = self.state.catalogue, "simulated" in subject.data.weather.attrs
        rivals = [PERSISTENCE, *[CLIMATOLOGY] * (subject.data.climatology is not None)]
        archives = (
            catalogue.evidence.baseline,
            HRES if self.state.may_download and not simulated else None,
        )
        rivals += [Rival(archive.label, archive=archive) for archive in archives if archive]
        for label, offer in catalogue.models.items() if subject.run else ():
            suits = not simulated if offer.download else simulated or label != DEMO_MODEL
            if suits and label != self.state.model and not offer.is_missing:
                rivals.append(Rival(label, pairing=partial(catalogue.pair, label, self.state.data)))
        return {rival.label: rival for rival in rivals}
