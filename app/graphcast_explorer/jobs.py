"""Long work, off the page's event loop, that can be cancelled."""

import asyncio
import gc
import logging
import threading
import time
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

import panel as pn
import torch
from param import parameterized

from graphcast import InputError, Model
from graphcast.errors import OUT_OF_MEMORY
from graphcast.model.signals import Watcher

POLL_SECONDS = 0.15
Result = TypeVar("Result")


class Cancelled(Exception):
    pass


class Job(Generic[Result]):
    """`work` runs in a thread, and calls `job.check` wherever it can stop."""

    def __init__(self, work: Callable[["Job[Result]"], Result]) -> None:
        self._work = work
        self._cancel = threading.Event()
        self.progress = 0.0  # from 0 to 1, if the work reports it
        self.done = False
        self.result: Result | None = None
        self.problem = ""

    @property
    def cancelled(self) -> bool:
        return self._cancel.is_set()

    def cancel(self) -> None:
        self._cancel.set()

    def check(self, *_: object) -> None:
        if self.cancelled:
            raise Cancelled

    def advance_to(self, progress: float) -> None:
        self.check()
        self.progress = progress

    def following(self, model: Model) -> Watcher:
        """A watcher that reports one pass's progress, and stops it when cancelled."""
        stages = model.architecture.gnn_msg_steps + 2
        return lambda signal: self.advance_to((signal.layer + 0.5) / stages)

    def start(self, report: Callable[[], None]) -> None:
        """`report` is called on the event loop while the work runs, and once it is done."""

        async def watch() -> None:
            thread = asyncio.ensure_future(asyncio.to_thread(self._run))
            pause = POLL_SECONDS
            while not self.done:
                self.done = bool((await asyncio.wait([thread], timeout=pause))[0])
                began = time.monotonic()
                report()
                # Drawing takes a core from the work, so dear pictures are drawn less often.
                pause = min(max(POLL_SECONDS, 8 * (time.monotonic() - began)), 2)

        if _has_a_page():
            parameterized.async_executor(watch)
        else:
            self._run()
            self.done = True
            report()

    def _run(self) -> None:
        try:
            self.result = self._work(self)
        except Cancelled:
            pass
        except Exception as error:
            self.problem = explain(error)
        if self.problem == OUT_OF_MEMORY:  # only now are the failed step's tensors let go of
            gc.collect()
            torch.cuda.empty_cache()


class Latest(Generic[Result]):
    """One job at a time, for whatever was asked for last."""

    def __init__(
        self, on_done: Callable[[], None], on_progress: Callable[[float], None] = lambda _: None
    ) -> None:
        self._on_done, self._on_progress = on_done, on_progress
        self._key: Hashable = None
        self._job: Job[Result] | None = None
        self.newest: Result | None = None  # also of a job that was overtaken, but ran to its end

    def request(self, key: Hashable, work: Callable[[Job[Result]], Result]) -> Job[Result] | None:
        """The finished job for this key. If there is none yet, ask again from `on_done`."""
        job = self._job
        if job and not job.done:
            if key != self._key:
                job.cancel()
            return None
        if job and job.result is not None:
            self.newest = job.result
        if job and key == self._key and not job.cancelled:
            return job
        started = self._job = Job(work)
        self._key = key
        started.start(
            lambda: self._on_done() if started.done else self._on_progress(started.progress)
        )
        return started if started.done else None  # without an event loop it has run already

    @property
    def is_working(self) -> bool:
        return self._job is not None and not self._job.done

    def cancel(self) -> None:
        if self._job and self.is_working:
            self._job.cancel()


def _has_a_page() -> bool:
    """A script has nothing to keep responsive, so its jobs run there and then."""
    try:
        return bool(asyncio.get_running_loop())
    except RuntimeError:
        return bool(pn.state.curdoc and pn.state.curdoc.session_context)


def explain(error: Exception) -> str:
    """A sentence for the page. The traceback of anything unforeseen goes to the server's log."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, torch.OutOfMemoryError | MemoryError):
        return OUT_OF_MEMORY
    logging.getLogger(__name__).error("Unexpected failure", exc_info=error)
    return f"That failed with {type(error).__name__}: {error}"
