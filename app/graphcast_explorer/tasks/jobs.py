"""Long work, off the page's event loop, that can be cancelled."""

import asyncio
import gc
import logging
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from typing import Any, Generic, TypeVar

import torch
from param import parameterized

from graphcast import InputError
from graphcast._util import OUT_OF_MEMORY
from graphcast.cloud import Count, format_size, metered_by, retries_told_to
from graphcast.model import Forecaster, Signal, Watcher
from graphcast_explorer.tasks import visitors

POLL_SECONDS = 0.15
BRIEF_SECONDS = 1.0  # a wait for which nothing is drawn but a few words
UNASKED_BYTES = 1e9  # that one job may fetch
Result = TypeVar("Result")


class Cancelled(Exception):
    pass


class NeedsConsent(Exception):
    """Raised before a large transfer, with the question and the label of the button for it."""


class Job(Generic[Result]):
    """`work` runs in a thread, and calls `job.check` wherever it can stop."""

    # A new frame is due for all its watchers at once. Gaps between them let clicks through.
    _quiet_until = 0.0

    def __init__(self, work: Callable[["Job[Result]"], Result]) -> None:
        self._work, self._cancelled = work, False
        self.progress = 0.0  # from 0 to 1, if the work reports it
        self.so_far: Any = None  # for work that has something to show before it ends
        self.ahead = 0  # jobs before it in a queue
        self.abandoned = False  # its page was closed
        self.keep_running = False
        self.prepares = False  # a talk, so slow results go to disk
        self.visitor = ""
        self.done = False
        self.result: Result | None = None
        self.problem = ""
        self.has_consent = False  # to fetch any amount
        self.asks = ""  # the label of the button that would give it, if that is the problem
        self.fetched = self.to_fetch = 0  # bytes
        self.retry = ""  # a sentence, while a request is being tried again

    @property
    def cancelled(self) -> bool:
        return self._cancelled or self.abandoned

    @property
    def failure(self) -> str:
        """Why it failed, or why a part of its result is missing, if the result has a `problem`."""
        return self.problem or getattr(self.result, "problem", "")

    @property
    def status(self) -> str:
        """The job's progress, in tenths, since each new text makes the browser lay the page out."""
        if self.transfer and not self.ahead:
            return self.transfer
        tenths = int(10 * self.progress)
        return write_turn(self.ahead) if self.ahead else f"{tenths}0%" if tenths else ""

    @property
    def transfer(self) -> str:
        """That its cloud read is being retried, or how far it has come, in twentieths."""
        fetched, total = self.fetched, self.to_fetch
        if self.retry or fetched >= total:
            return self.retry
        arrived = format_size(20 * fetched // total * total / 20)
        return f"{arrived} of about {format_size(total)} fetched"

    @contextmanager
    def _metering(self, size: int) -> Iterator[Count]:
        if self.fetched + size > UNASKED_BYTES and not (self.has_consent or self.prepares):
            if size > UNASKED_BYTES / 2:
                about = format_size(size)
                raise NeedsConsent(f"This needs about {about} from the cloud.", f"Fetch {about}")
            so_far = f"This has fetched {format_size(self.fetched)} from the cloud"
            raise NeedsConsent(f"{so_far}, and needs more.", "Go on fetching")

        def count(arrived: int) -> None:
            self.fetched += arrived

        self.to_fetch = self.fetched + size
        try:
            yield count
        finally:
            self.to_fetch = 0

    def cancel(self) -> None:
        self._cancelled = True

    def check(self, *_: object) -> None:
        if self.cancelled or not threading.main_thread().is_alive():
            raise Cancelled

    def advance_to(self, progress: float) -> None:
        self.check()
        self.progress = progress

    def following(self, model: Forecaster, steps: int = 1, done: int = 0) -> Watcher:
        """Return a watcher that reports progress through `steps`, and stops on a cancel."""
        stages = model.architecture.layers + 2

        def watch(signal: Signal) -> None:
            nonlocal done
            self.advance_to((done + (signal.layer + 0.5) / stages) / steps)
            done += signal.site == "output"

        return watch

    def start(self, report: Callable[[], None], then: Callable[[], None] = lambda: None) -> None:
        """`report` is called on the event loop while the work runs, and once it is done.

        `then` follows even if the page was closed meanwhile.
        """
        session, pause, self.visitor = visitors.session(), POLL_SECONDS, visitors.visitor()

        def run(ended: Future[None]) -> None:
            self.run()
            if ended.set_running_or_notify_cancel():
                ended.set_result(None)

        def draw(has_ended: bool) -> None:
            nonlocal pause
            self.done, began = has_ended, time.monotonic()
            if not has_ended and began < Job._quiet_until:
                pause = Job._quiet_until - began  # or a job in step with another is never drawn
                return
            report()
            seconds = time.monotonic() - began
            # Drawing takes a core from the work, and a browser on this machine takes it for four
            # times as long. So slow pictures are drawn less often.
            pause = min(max(POLL_SECONDS, 30 * seconds), 2)
            Job._quiet_until = time.monotonic() + min(2 * seconds, 0.3)

        async def watch() -> None:
            ended: Future[None] = Future()
            # Not from a pool, which the jobs that wait in a queue would use up.
            threading.Thread(target=run, args=[ended]).start()
            ending = asyncio.wrap_future(ended)
            try:
                while not self.done:
                    has_ended = bool((await asyncio.wait([ending], timeout=pause))[0])
                    has_ended |= self._cancelled  # the work may hang in a read, and stops later
                    if session and session.destroyed:
                        return
                    await visitors.in_order(partial(draw, has_ended))
            finally:
                self.abandoned = not (self.done or self._cancelled)
                then()

        if _has_a_page():
            parameterized.async_executor(watch)
        else:
            self.run()
            self.done = True
            report()
            then()

    def run(self) -> None:
        try:
            with metered_by(self._metering), retries_told_to(partial(setattr, self, "retry")):
                self.result = self._work(self)
        except Cancelled:
            pass
        except NeedsConsent as question:
            self.problem, self.asks = question.args
        except Exception as error:
            self.problem = explain(error)
        if self.problem == OUT_OF_MEMORY:  # only now are the failed step's tensors let go of
            gc.collect()
            torch.cuda.empty_cache()


def write_turn(ahead: int) -> str:
    return f"number {ahead} in the queue"


def _has_a_page() -> bool:
    """A script has nothing to keep responsive, so its jobs run there and then."""
    try:
        return bool(asyncio.get_running_loop())
    except RuntimeError:
        return bool(visitors.session())


def explain(error: Exception) -> str:
    """Return a sentence for the page. The traceback of anything unforeseen goes to the log."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, torch.OutOfMemoryError | MemoryError):
        return OUT_OF_MEMORY
    logging.getLogger(__name__).error("Unexpected failure", exc_info=error)
    return f"That failed with {type(error).__name__}: {error}"
