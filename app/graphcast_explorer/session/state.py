"""One visitor's choices and results. Views read the session, and never each other."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import param
import xarray as xr

from graphcast._util import write_time
from graphcast.cloud import Download, fetch
from graphcast.place import find
from graphcast.weather import (
    CREDIT,
    LEAD,
    STEP,
    Case,
    credited,
    describe,
    feed_of,
    is_latest,
    is_remote,
    parse_time,
)
from graphcast_explorer.session.catalogue import DEMO_DATA, Catalogue, Pairing
from graphcast_explorer.session.playback import NOTHING_COMPUTED, Playback
from graphcast_explorer.session.runs import Runs
from graphcast_explorer.session.selection import NO_CASE, NO_TIMES, Selection, worth_a_map
from graphcast_explorer.tasks.jobs import Job
from graphcast_explorer.tasks.queues import DOWNLOADS
from graphcast_explorer.tasks.results import Results

NO_DOWNLOADS = (
    "Visitors cannot start downloads or read cloud stores here. The host can fetch this and name "
    "it at launch, or start the explorer with --allow-downloads."
)
CLOUD_START = parse_time("2022-01-01")  # later than all that the official models learned from


class Session(Selection, Playback):
    """One visitor's session: the selection, the playback, the runs and the results of jobs."""

    missing: Any = param.List(doc="Downloads that the choice needs, and that wait to be asked for.")
    downloading = param.Boolean()
    opening = param.Boolean()

    run = param.Parameter(doc="None until the model and data are open and fit; see `problem`.")
    keep_running = param.Boolean(label="Keep running if I leave")
    problem = param.String()

    def __init__(self, catalogue: Catalogue, may_download: bool = True) -> None:
        super().__init__()
        self.catalogue, self.may_download = catalogue, may_download
        self.runs, self.results = Runs(), Results(lambda: self.keep_running)
        self._job: Job | None = None
        self._chosen: tuple = ()
        self.follow_until: int | None = None
        self.param.model.objects = list(catalogue.models)
        self.param.data.objects = list(catalogue.data)
        self.model, self.data = catalogue.first
        self._choose()
        self.param.watch(self._on_choice, ["model", "data", "init", "case"])

    @property
    def node(self) -> int | None:
        """The model's mesh node that is nearest to the picked place."""
        if not (self.run and self.place):
            return None
        return self.run.model.architecture.mesh.nearest_node(*self.place)

    @property
    def forecast(self) -> xr.Dataset | None:
        """The steps that are ready, lazily."""
        return self.run.so_far(self.computed) if self.computed else None

    @property
    def pairing_label(self) -> str:
        return f"Model: {self.model} · Data: {self.data}"

    @property
    def provenance(self) -> str:
        return self.pairing_label + (f" from {write_time(self.run.init)}" if self.run else "")

    @property
    def credit(self) -> str:
        """The credit to show wherever the chosen data is shown, or ""."""
        stored = self.catalogue.verification_data.forecast
        shown = stored if self.stored else self.run.fitted if self.run else None
        return "" if shown is None else credited(xr.Dataset(), shown).attrs.get(CREDIT, "")

    def find_place(self, text: str, then: Callable[[], None] = lambda: None) -> None:
        """Pick the place that a city's name or coordinates give. If it is found, call `then`."""
        job = Job(lambda _: find(text))

        def report() -> None:
            if job.result:
                self.place = job.result.place
                self.place_note = job.result.note or job.result.label
                then()
            elif job.done:
                self.place_note = job.problem

        self.results.submit(job, report)

    def show_store(self, shown: bool) -> None:
        """Let the timeline and the fields follow the forecast named at launch, or the run again."""
        store = self.catalogue.verification_data.forecast
        steps = int(store[LEAD].values[-1] // STEP) if shown and store is not None else 0
        if steps != self.stored:
            with param.parameterized.batch_call_watchers(self):
                self.stored = steps
                self.lead = min(self.lead, self.last_lead)
                self._offer_fields(self.run and self.run.layout)

    @property
    def ensemble_size(self) -> int:
        """The members that the sidebar's choice adds to a forecast. A choice of 1 adds none."""
        return self.members if self.members > 1 else 0

    def start(
        self,
        steps: int | None = None,
        until: int | None = None,
        members: int | None = None,
        planned: tuple[int, int] | None = None,
    ) -> None:
        """Run the forecast, and then its members. The timeline follows up to the lead `until`.

        To restore a run that was stopped, `planned` has the steps and members that it was to have.
        """
        if self.running or self.run is None:
            return
        run, steps = self.run, steps or self.steps
        count = self.ensemble_size if members is None else members
        job = self._job = Job(partial(run.compute_with_members, steps, count))
        self.follow_until = until
        self.results.forget_failures()  # what could not be read may be there after this run
        self.param.update(
            NOTHING_COMPUTED, requested=steps, members_requested=count, running=True, problem=""
        )

        def report() -> None:
            if self._job is job:
                ready = min(len(run.frames), steps)
                if count and run.is_light and 0 < ready < steps and not job.done:
                    return  # drawing each step of the control would hold up the members
                following = self.lead == self.computed and not self.stored
                furthest = ready if self.follow_until is None else min(ready, self.follow_until)
                goal = planned if planned and job.done else (steps, count)
                share = min(1, steps * (count + 1) / (goal[0] * (goal[1] + 1)))
                self.param.update(
                    requested=max(steps, goal[0]),
                    members_requested=max(count, goal[1]),
                    computed=ready,
                    members_done=job.so_far or 0,
                    progress=share * job.progress,
                    ahead=job.ahead,
                    transfer=job.transfer,
                    asks=job.asks,
                    lead=max(self.lead, furthest) if following else self.lead,
                    running=not job.done,
                    problem=job.problem,
                )

        self.results.submit(job, report)

    def go_on(self) -> None:
        """Take a run that was stopped to its end."""
        self.start(self.requested, members=self.members_requested)

    @property
    def can_try_again(self) -> bool:
        return self.problem not in ("", NO_DOWNLOADS)

    def try_again(self) -> None:
        """Repeat what has failed or asks for consent: the run, or opening the model and data."""
        with self.results.consenting(bool(self.asks)):
            if self.run:
                self.go_on()
            else:
                with param.parameterized.batch_call_watchers(self):
                    self._choose()

    def restart(
        self,
        steps: int,
        until: int | None = None,
        members: int = 0,
        planned: tuple[int, int] | None = None,
    ) -> None:
        """Stop the forecast and start it anew. Steps that are on disk are not computed again."""
        self.cancel()
        self.running = False
        self.start(steps, until, members, planned)

    @property
    def members_wanted(self) -> int:
        """The members that are done, or on their way."""
        return self.members_requested if self.running else self.members_done

    def download(self) -> None:
        """Download what is `missing`, and then open the chosen model and data."""
        if self.downloading or not (self.missing and self.may_download):
            return
        downloads: list[Download] = self.missing
        files = [file for download in downloads for file in download.files]
        title = " and ".join(download.title for download in downloads)

        def work(shared: Job) -> None:
            fetch(files, title, shared.advance_to)

        job = self._job = Job(lambda job: DOWNLOADS.share(job, frozenset(files), work))
        self.param.update(downloading=True, progress=0, problem="")

        def report() -> None:
            if self._job is not job:
                return
            self.param.update(progress=job.progress, ahead=job.ahead, transfer=job.transfer)
            if job.done:
                with param.parameterized.batch_call_watchers(self):
                    self.downloading = False
                    self._choose()
                    self.problem = job.problem or self.problem

        self.results.submit(job, report)

    def cancel(self) -> None:
        if self._job:
            self._job.cancel()

    def _on_choice(self, *events: param.parameterized.Event) -> None:
        if self._chosen == self.choice:
            return
        changed = {event.name for event in events}
        with param.parameterized.batch_call_watchers(self):
            if "case" in changed and self.case:
                self._set_up(self.case)
            elif changed == {"case"}:
                self._chosen = self.choice  # the forecast still applies
                return
            elif changed != {"model"}:
                self.case = NO_CASE
            elif self.case and (suited := self.catalogue.for_a_case(self.model))[0] == self.model:
                self.data = suited[1]
            else:
                self.param.update(data=self.catalogue.data_for(self.model, self.data), case=NO_CASE)
            if self._chosen[1] == DEMO_DATA != self.data and self._chosen[2] == self.init:
                self.init = None  # the demo's dates mean nothing on the real Earth
            self._choose()

    @property
    def choice(self) -> tuple:
        return self.model, self.data, self.init, self.case

    def _set_up(self, case: Case) -> None:
        self.model, self.data = self.catalogue.for_a_case(self.model)
        self.param.update(init=parse_time(case.init), steps=4 * case.days, place=case.place)

    def _choose(self) -> None:
        """Turn to another model, data or initial time, and drop what no longer applies."""
        choice, self._chosen = (self.model, self.data), self.choice
        if is_latest(self.init):
            self.catalogue.data[self.data].expire()
        missing = self.catalogue.missing(*choice)
        if self.downloading and missing and set(missing) <= set(self.missing):
            return  # what is on its way is still what is needed
        self.cancel()
        self._job = None
        outdated = [self.run, self.run.pairing] if self.run else []
        outdated = [part for part in outdated if part is not self.catalogue.paired(*choice)]
        self.results.stop_lasting(lambda call: any(part in call.arguments for part in outdated))
        if not self.may_download and (missing or self.catalogue.data[self.data].is_a_cloud_store):
            self.param.update(
                NOTHING_COMPUTED, run=None, times=NO_TIMES, opening=False, problem=NO_DOWNLOADS
            )
            return
        if pairing := self.catalogue.paired(*choice):
            self._adopt(pairing)
            return
        self.param.update(NOTHING_COMPUTED, run=None, times=NO_TIMES, problem="")
        self.param.update(missing=missing, downloading=False, opening=not missing)
        if missing:
            return
        job = self._job = Job(lambda _: self.catalogue.pair(*choice))

        def report() -> None:
            if self._job is job and job.result:
                with param.parameterized.batch_call_watchers(self):
                    self._adopt(job.result)
            elif self._job is job and job.done:
                hint = "\nChoose other data, or start the explorer with --data PATH."
                misfit = self.data == DEMO_DATA and self.catalogue.models[self.model].opened
                self.param.update(opening=False, problem=job.problem + (hint if misfit else ""))
            elif self._job is job:
                self.transfer = job.transfer

        self.results.submit(job, report)

    def _adopt(self, pairing: Pairing) -> None:
        names = worth_a_map(pairing.model.channels.outputs)
        self.offer("variable", {describe(name).label: name for name in names}, names[0])
        self._offer_fields(pairing.layout)
        if self.case and self.case.variable in names:
            self.variable = self.field = self.case.variable
        self.init = self._usable_init(pairing)
        if self.case and self.init != parse_time(self.case.init):
            self.case = NO_CASE
        self._chosen = self.choice
        self.param.update(
            NOTHING_COMPUTED,
            run=self.runs.of(pairing, self.init),
            times=pairing.times,
            layer=min(self.layer, pairing.model.architecture.layers),
            missing=[],
            downloading=False,
            opening=False,
            problem="",
        )

    def _usable_init(self, pairing: Pairing) -> np.datetime64:
        if is_latest(self.init):
            return pairing.times[-1]
        preferred = [] if self.init is None else [parse_time(self.init)]
        preferred += [pairing.times[-1]] if feed_of(pairing.data.weather) else []
        preferred += [CLOUD_START] if is_remote(pairing.data.weather) else []
        return next((time for time in preferred if time in pairing.times), pairing.times[0])

    def _offer_fields(self, layout: xr.Dataset | None) -> None:
        fields = self.catalogue.verification_data.forecast if self.stored else layout
        if fields is not None:
            self.offer_fields(fields)
