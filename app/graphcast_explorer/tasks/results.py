"""One visitor's jobs, and their results by function and arguments."""

import time
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from graphcast_explorer.tasks.jobs import BRIEF_SECONDS, Job, Result

_KEPT = 4  # finished results of each function, so that going back to a choice costs nothing


@dataclass(frozen=True)
class Call:
    """A function with its arguments, which is all that its result may depend on."""

    function: Callable[..., Any]
    arguments: tuple[Hashable, ...]
    lead: Hashable = None  # how far the timeline, or an ensemble, has come

    def __call__(self, job: Job) -> Any:
        lead = {} if self.lead is None else {"lead": self.lead}
        return self.function(job, *self.arguments, **lead)

    def differs_only_in_lead(self, other: "Call") -> bool:
        return (self.function, self.arguments) == (other.function, other.arguments)


def keeps(count: int) -> Callable[[Callable[..., Result]], Callable[..., Result]]:
    """Set how many of a function's results stay in memory, for those that are very large."""

    def mark(function: Callable[..., Result]) -> Callable[..., Result]:
        function.kept = count  # type: ignore[attr-defined]
        return function

    return mark


class Results:
    """A job runs for as long as some view wants its result, or until it ends if it is lasting."""

    def __init__(self, keep_running: Callable[[], bool]) -> None:
        self._keep_running, self.prepares = keep_running, False
        self._jobs: OrderedDict[Call, Job] = OrderedDict()  # the last used is last
        self._wanted: dict[Callable[[], None], set[Call]] = {}  # by each view's refresh
        self._lasting: set[Call] = set()
        self._has_consent = self.may_fetch_any_amount = False
        self.is_dry = False  # no job starts, as while a talk's links are checked

    @contextmanager
    def consenting(self, consent: bool) -> Iterator[None]:
        """With `consent`, the jobs that start within the block may fetch any amount."""
        self._has_consent = consent
        try:
            yield
        finally:
            self._has_consent = False

    def submit(
        self, job: Job, report: Callable[[], None], then: Callable[[], None] = lambda: None
    ) -> None:
        """Start a job. `report` is called on the event loop while it runs, and at its end."""

        def on_report() -> None:
            job.keep_running = self._keep_running()
            report()
            if job.done and job.fetched and not job.failure:  # so the network has recovered
                self._repeat_failures()

        job.keep_running, job.prepares = self._keep_running(), self.prepares
        job.has_consent = self._has_consent or self.may_fetch_any_amount
        if not self.is_dry:
            job.start(on_report, then)

    def job(self, call: Call) -> Job | None:
        """Return the job for a call, whether it is running, finished, failed or stopped."""
        if call in self._jobs:
            self._jobs.move_to_end(call)
        return self._jobs.get(call)

    def at_other_leads(self, call: Call) -> list[tuple[Call, Job]]:
        """Return the jobs of the same call at any lead, the last used first."""
        return [pair for pair in reversed(self._jobs.items()) if call.differs_only_in_lead(pair[0])]

    @property
    def is_working(self) -> bool:
        return any(not (job.done or job.abandoned) for job in self._jobs.values())

    @property
    def has_lasting_work(self) -> bool:
        return any(not job.done for call, job in self._jobs.items() if call in self._lasting)

    def want(self, on_change: Callable[[], None], calls: set[Call], lasting: set[Call]) -> None:
        """Replace what one view wants: stop what nobody wants now, and start what is new."""
        self._wanted[on_change] = calls
        self._lasting |= lasting
        self._tidy()
        for call in [call for call in calls | lasting if call not in self._jobs]:
            job = self._jobs[call] = Job(call)
            self.submit(job, self._reporter(call, job))

    def forget(self, call: Call) -> None:
        """Drop a call's job, so that the next request starts it again."""
        self._lasting.discard(call)
        if job := self._jobs.pop(call, None):
            job.cancel()

    def forget_failures(self) -> None:
        for call in [call for call, job in self._jobs.items() if job.failure]:
            self.forget(call)

    def _repeat_failures(self) -> None:
        failed = {call for call, job in self._jobs.items() if job.failure and not job.asks}
        for call in failed:
            self.forget(call)
        for on_change, calls in list(self._wanted.items()):
            if calls & failed:
                on_change()

    def stop_lasting(self, is_outdated: Callable[[Call], bool]) -> None:
        for call in list(filter(is_outdated, self._lasting)):
            self.forget(call)

    def _reporter(self, call: Call, job: Job) -> Callable[[], None]:
        began = time.monotonic()
        seen: tuple = (("", False), None)

        def report() -> None:
            nonlocal seen
            state = job.status, time.monotonic() > began + BRIEF_SECONDS
            has_changed = job.done or seen[0] != state or seen[1] is not job.so_far
            seen = state, job.so_far
            if has_changed and self._jobs.get(call) is job:
                for on_change, calls in list(self._wanted.items()):
                    if call in calls:
                        on_change()

        return report

    def _tidy(self) -> None:
        wanted, counts = set[Call]().union(*self._wanted.values()), dict[Callable, int]()
        for call, job in reversed(list(self._jobs.items())):
            counts[call.function] = counts.get(call.function, 0) + 1
            if call in wanted or (call in self._lasting and not job.done):
                continue
            is_worth_keeping = call in self._lasting or (job.done and not job.failure)
            most = getattr(call.function, "kept", _KEPT)
            if not is_worth_keeping or counts[call.function] > most:
                self.forget(call)
