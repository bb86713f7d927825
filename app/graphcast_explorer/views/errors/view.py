"""The choice of figure, field, region, baseline and dates."""

from dataclasses import replace
from functools import partial
from typing import Any

import param

from graphcast._util import write_count, write_time
from graphcast.verify import REGIONS, region_title
from graphcast.weather import feed_of
from graphcast_explorer.analysis.fields import label_in
from graphcast_explorer.analysis.scoring import (
    CLIMATOLOGY,
    PERSISTENCE,
    THE_CONTROL,
    Baseline,
    Question,
    Subject,
)
from graphcast_explorer.session.catalogue import DEMO_MODELS
from graphcast_explorer.session.state import Session
from graphcast_explorer.session.verification_data import HRES, OWN_FORECASTS
from graphcast_explorer.views.base import View
from graphcast_explorer.views.errors.breakdowns import Density, Latitude, Spectra, Terrain
from graphcast_explorer.views.errors.ensemble import Calibrating
from graphcast_explorer.views.errors.figure import ErrorFigure
from graphcast_explorer.views.errors.loss import TrainingLoss
from graphcast_explorer.views.errors.overview import Overview, SkillCurves
from graphcast_explorer.views.errors.physics import Physics
from graphcast_explorer.views.errors.scorecard import Scorecard
from graphcast_explorer.views.settings import Given, Offers

FIGURES = {
    "Maps": Overview,
    "Skill": SkillCurves,
    "Scorecard": Scorecard,
    "Latitude": Latitude,
    "Terrain": Terrain,
    "Spectra": Spectra,
    "Density": Density,
    "Physics": Physics,
    "Ensemble": Calibrating,
    "Loss": TrainingLoss,
}
DATES = {"This date": 1, "Run 4 dates": 4, "Run 16 dates": 16}
STORE, ALONE = 0, "No other model"


class ErrorsView(View):
    mode: Any = param.Selector(objects=list(FIGURES), check_on_set=False)
    region: Any = param.Selector(objects={region_title(name): name for name in REGIONS})
    against: Any = param.Selector(default=PERSISTENCE.label, check_on_set=False)
    rival: Any = param.Selector(default=ALONE, check_on_set=False, doc="Another model's label.")
    dates: Any = param.Selector(objects=DATES)

    kinds, as_buttons = FIGURES, ("mode",)
    figure: ErrorFigure

    def __init__(self, state: Session) -> None:
        state.param.watch(self._turn_to_the_run, ["run", "running"])  # ahead of the drawing
        super().__init__(state)
        self._subject: Subject | None = None
        if (verification_data := state.catalogue.verification_data).forecast is not None:
            self.param.dates.objects = DATES | {verification_data.forecast_label: STORE}
            self.dates = self.defaults["dates"] = STORE

    @property
    def needs_a_run(self) -> bool:
        return self.dates != STORE

    @property
    def state_problem(self) -> str:
        return super().state_problem if self.needs_a_run else ""

    @property
    def heading(self) -> str:
        state, reads = self.state, self.figure.reads
        label = label_in(
            state.fields, state.field, self.question.level if "level" in reads else None
        )
        label = label if "field" in reads else "All fields"
        if self.dates == 1:
            return f"{label}, from {write_time(state.init)}"
        scored, count = self.figure.dates_scored, self.dates or state.fields.sizes["time"]
        around = f" around {write_time(state.init)}" if self.needs_a_run else ""
        some = f"{scored:,} of " if scored != count and scored else ""
        noun = "date" if around else "initial time"
        times = f", {some}{write_count(count, noun)}" if scored else ""
        return f"{label}{times}{around}"

    @property
    def subject(self) -> str:
        stored = self.state.catalogue.verification_data.forecast_label
        return f"{self.heading} · {self.state.pairing_label if self.needs_a_run else stored}"

    @property
    def question(self) -> Question:
        """What is scored, without the choices that the figure in view hides."""
        state, subject, reads = self.state, self._scored(), self.figure.reads
        level = state.level if state.is_aloft(state.field) else None
        label, baseline = label_in(state.fields, state.field, level), PERSISTENCE
        if "against" in reads:
            baseline = self._baselines().get(self.against, PERSISTENCE)
        elif "rival" in reads:
            if self.dates == 1 and state.members_done > 1:
                subject = replace(subject, members=state.members_done)
                baseline = THE_CONTROL if isinstance(self.figure, Calibrating) else baseline
            baseline = next((own for own in self.rivals if own.label == self.rival), baseline)
        region = self.region if "region" in reads else "global"
        return Question(subject, state.field, level, label, baseline, region)

    @property
    def rivals(self) -> tuple[Baseline, ...]:
        """The other models that can be run beside the page's."""
        return tuple(baseline for baseline in self._baselines().values() if baseline.pairing)

    def offers(self, given: Given) -> Offers:
        offered = self._baselines().values()
        against = {f"Against {baseline.name}": baseline.label for baseline in offered}
        rivals = {ALONE: ALONE} | {f"Beside {own.label}": own.label for own in self.rivals}
        own = {"against": (against, PERSISTENCE.label), "rival": (rivals, ALONE)}
        return super().offers(given) | own

    @param.depends("active", "dates", "mode", watch=True)
    def _follow_the_dates(self) -> None:
        if "dates" not in self.figure.reads and self.needs_a_run:  # it is of the run on screen
            self.dates = 1
        self.state.show_store(self.active and self.dates == STORE)

    def _turn_to_the_run(self, *events: param.parameterized.Event) -> None:
        """Other dates cost as many forecasts, so for each run they have to be asked for."""
        is_another = self.dates != STORE and any(event.name == "run" for event in events)
        if is_another or self.state.running:
            self.dates = 1

    def _scored(self) -> Subject:
        """Return the subject to score. An equal one is reused, since it holds its runs."""
        state, catalogue = self.state, self.state.catalogue
        if self.dates == STORE:
            subject = Subject(
                catalogue.launch_data(), state.stored, store=catalogue.verification_data.store
            )
        else:
            subject = Subject(state.run.data, state.finished, state.run, self.dates)
        self._subject = self._subject if self._subject and self._subject == subject else subject
        return self._subject

    def _baselines(self) -> dict[str, Baseline]:
        catalogue, subject = self.state.catalogue, self._scored()
        simulated = "simulated" in subject.data.weather.attrs
        baselines = [PERSISTENCE, *([] if subject.data.climatology is None else [CLIMATOLOGY])]
        centre = HRES if self.state.may_download and not simulated else None
        if feed := feed_of(subject.data.weather):
            centre = OWN_FORECASTS[feed]
        archives = catalogue.verification_data.baseline, centre
        baselines += [Baseline(archive.label, archive=archive) for archive in archives if archive]
        for label, offer in catalogue.models.items() if subject.run else ():
            suits = not simulated if offer.download else simulated or label not in DEMO_MODELS
            if suits and label != self.state.model and not offer.is_missing:
                baselines.append(
                    Baseline(label, pairing=partial(catalogue.pair, label, self.state.data))
                )
        return {baseline.label: baseline for baseline in baselines}
