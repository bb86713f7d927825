"""Heavy work takes turns, and what several visitors ask for is computed once."""

import math
import threading
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import Any
from weakref import WeakValueDictionary

import torch

from graphcast import InputError
from graphcast_explorer.tasks.jobs import Cancelled, Job, NeedsConsent, Result

GRACE_SECONDS = 45  # with the 15 that Bokeh waits before it ends a closed tab's session, a minute
_LOOK_SECONDS = 0.05
_CORES = torch.get_num_threads()


class _SharedWork(Job):
    """The work itself, which lasts for as long as anyone wants it."""

    def __init__(self, work: Callable[[Job], Any], is_light: bool) -> None:
        super().__init__(work)
        self.is_light = is_light
        self.stopped = False
        self._watchers = 0
        self._wanted_until: dict[str, float] = {}  # by each visitor who has not cancelled it

    @property
    def cancelled(self) -> bool:
        last = max(list(self._wanted_until.values()), default=0)
        self.stopped |= not self._watchers and time.monotonic() > last
        return self.stopped

    def join(self, job: Job) -> None:
        self._watchers += 1
        self._wanted_until.setdefault(job.visitor, 0)

    def leave(self, job: Job) -> None:
        """A Cancel after a reload also withdraws what that visitor's closed tab asked for."""
        if not job.abandoned:
            self._wanted_until.pop(job.visitor, None)
        elif (before := self._wanted_until.get(job.visitor)) is not None:
            grace = math.inf if job.keep_running else GRACE_SECONDS
            self._wanted_until[job.visitor] = max(before, time.monotonic() + grace)
        self._watchers -= 1


class Queue:
    def __init__(self) -> None:
        self._tasks: dict[Hashable, _SharedWork] = {}  # the first one is running
        self._finished: WeakValueDictionary[Hashable, Any] = WeakValueDictionary()
        self._changed = threading.Condition()

    def share(
        self,
        job: Job,
        key: Hashable,
        work: Callable[[Job], Result],
        on_progress: Callable[[float], None] | None = None,
        *,
        is_light: bool = False,
    ) -> Result:
        """From within `job`, waits for the work of this key, whoever asked for it first.

        A result that some visitor still holds is returned at once. By default the work's progress
        is the job's; `on_progress` can stop the waiting by raising. Two tasks that are both light
        run side by side.
        """
        while True:
            job.check()
            with self._changed:
                if (known := self._finished.get(key)) is not None:
                    return known
                if key not in self._tasks:
                    self._tasks[key] = _SharedWork(work, is_light)
                    threading.Thread(target=self._work_in_turn, args=[key]).start()
                task = self._tasks[key]
                task.join(job)
                task.has_consent |= job.has_consent or job.prepares
            self._watch(job, task, on_progress or job.advance_to)
            if task.asks:
                raise NeedsConsent(task.problem, task.asks)
            if task.problem:
                raise InputError(task.problem)
            if not task.stopped:  # else it was given up just as this job joined it
                return task.result  # type: ignore[return-value]

    def _watch(self, job: Job, task: _SharedWork, on_progress: Callable[[float], None]) -> None:
        try:
            while True:
                with self._changed:
                    if self._changed.wait_for(lambda: task.done, _LOOK_SECONDS):
                        return
                    job.ahead = self._ahead_of(task)
                job.check()
                job.fetched, job.to_fetch, job.retry = task.fetched, task.to_fetch, task.retry
                if task.so_far is not None:
                    job.so_far = task.so_far
                on_progress(task.progress)
        finally:
            with self._changed:
                task.leave(job)
                job.ahead, job.fetched, job.to_fetch, job.retry = 0, task.fetched, 0, ""

    def _ahead_of(self, task: _SharedWork) -> int:
        tasks = list(self._tasks.values())
        place = tasks.index(task)
        return 0 if place == 1 and task.is_light and tasks[0].is_light else place

    def _work_in_turn(self, key: Hashable) -> None:
        with self._changed:
            task = self._tasks[key]
        try:
            with suppress(Cancelled):
                with self._changed:
                    while self._ahead_of(task):
                        self._changed.wait(_LOOK_SECONDS)
                        task.check()
                with _sharing_the_cores() if task.is_light else nullcontext():
                    task.run()
        finally:
            with self._changed:
                with suppress(TypeError):  # not everything can be held weakly
                    self._finished[key] = task.result
                del self._tasks[key]
                task.done = True
                self._changed.notify_all()


@contextmanager
def _sharing_the_cores() -> Iterator[None]:
    torch.set_num_threads(max(1, _CORES // 2))  # for this thread, and any that starts meanwhile
    try:
        yield
    finally:
        torch.set_num_threads(_CORES)


# They draw on different things, so none waits for another.
MODEL, SCORING, LAB, DOWNLOADS = Queue(), Queue(), Queue(), Queue()
