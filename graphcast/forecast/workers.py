"""Map work over many initial times, in this process or on Dask workers."""

import ctypes
import logging
import multiprocessing
import os
import pickle
import platform
import signal
import threading
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from multiprocessing import resource_tracker
from typing import Any, TypeVar

from graphcast._util.disks import explaining_a_full_disk
from graphcast._util.errors import InputError
from graphcast._util.stopping import cleaning_if_stopped
from graphcast._util.terminal import show_warnings_as_notes
from graphcast._util.writing import scratch
from graphcast.cloud.metering import announced, metered_by, silent

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Returned = TypeVar("Returned")
_SECONDS_TO_START = 600
_one_task = threading.Lock()  # a worker with many threads has memory for one forecast


@dataclass(frozen=True)
class Workers:
    """A pool of Dask workers. Without a `client`, the work runs in this process."""

    client: Any = None
    threads: int = 0  # torch's, for each local worker; with 0 a worker keeps its own setting

    @contextmanager
    def fetching(self, estimate: Callable[[], int]) -> Iterator[None]:
        """Announce a cloud read. Its bytes are counted only if it is done in this process."""
        with ExitStack() as stack:
            stack.enter_context(announced(estimate))
            if self.client:
                stack.close()
            yield

    def map(
        self, work: Callable[[Shared, Item], Returned], subject: Shared, items: Iterable[Item]
    ) -> Iterator[Returned]:
        """Yield `work(subject, item)` for each item in order, holding few results at a time.

        Each worker unpickles the subject only once.
        """
        if self.client is None:
            yield from (work(subject, item) for item in items)
            return
        from distributed import KilledWorker

        # The client's id keeps a long-lived worker from reusing an earlier run's model.
        pickled = pickle.dumps((self.client.id, subject))
        pending: deque[Any] = deque()
        try:
            for item in items:
                key = f"graphcast-{uuid.uuid4().hex}"
                pending.append(
                    self.client.submit(_task, work, pickled, item, self.threads, key=key)
                )
                if len(pending) > 3 * max(1, len(self.client.nthreads())):
                    yield _result_of(pending.popleft())
            while pending:
                yield _result_of(pending.popleft())
        except KilledWorker as error:
            raise InputError(
                "Workers keep dying on one initial time, perhaps for lack of memory. Use fewer."
            ) from error
        finally:
            self.client.cancel(list(pending))


@contextmanager
def connected(
    workers: int | None = None, scheduler: str | None = None, threads: int = 0
) -> Iterator[Workers]:
    """Yield a pool of `workers` new processes, or of the cluster at `scheduler`.

    With neither, the pool runs its work in this process. For work that uses torch, new processes
    share out `threads` and this machine's GPUs.
    """
    if workers and scheduler:
        raise InputError("Expected --workers or --scheduler, got both.")
    if not (workers or scheduler):
        yield Workers()
        return
    from distributed import Client

    if scheduler:
        try:
            client = Client(scheduler, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"No Dask scheduler answers at {scheduler}.") from error
        with client:
            if not client.nthreads():
                logging.getLogger(__name__).warning("Waiting for a worker to join %s…", scheduler)
            yield Workers(client)
        return
    with _local_cluster(workers or 1) as cluster, Client(cluster, set_as_default=False) as client:
        yield Workers(client, threads and max(1, threads // (workers or 1)))


@contextmanager
def _local_cluster(workers: int) -> Iterator[Any]:
    """Start local workers that ignore Ctrl-C and keep their temporary files in a scratch folder."""
    import dask
    from distributed import LocalCluster

    with ExitStack() as stack:
        folder = stack.enter_context(scratch())
        stack.enter_context(dask.config.set({"temporary-directory": str(folder)}))
        # The tracker would report the semaphores of killed workers, as it cleans them up.
        quiet = "ignore:resource_tracker:UserWarning"
        stack.enter_context(_environment(TMPDIR=str(folder), PYTHONWARNINGS=quiet))
        with _hiding_interrupts_from_children(), explaining_a_full_disk(folder.parent, folder):
            cluster = LocalCluster(
                n_workers=0,
                threads_per_worker=1,
                host="127.0.0.1",
                security=True,  # else other users of this machine could run code on it
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                memory_limit=0,  # a forecast checks its own
                silence_logs=logging.ERROR,
            )
        stack.enter_context(cleaning_if_stopped(partial(_kill_workers, cluster)))
        stack.enter_context(cluster)
        cluster.scale(workers)
        cluster.wait_for_workers(workers, _SECONDS_TO_START)
        yield cluster


@contextmanager
def _hiding_interrupts_from_children() -> Iterator[None]:
    """Block SIGINT within the block, so that threads and processes started there never get it."""
    if not hasattr(signal, "pthread_sigmask"):  # Windows
        yield
        return
    resource_tracker.ensure_running()  # since starting it unblocks the signal
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _kill_workers(cluster: Any) -> None:
    """Kill the workers and keep Dask from restarting them. Call it only just before exiting."""
    halted = threading.Event()

    def halt() -> None:
        halted.set()
        threading.Event().wait()

    cluster.loop.add_callback(halt)  # or Dask's event loop would start new ones
    halted.wait(5)
    for child in multiprocessing.active_children():
        child.kill()
        child.join(5)


@contextmanager
def _environment(**variables: str) -> Iterator[None]:
    before = dict(os.environ)
    os.environ.update(variables)
    try:
        yield
    finally:  # Dask also leaves its workers' settings there, such as one thread
        os.environ.clear()
        os.environ.update(before)


def _task(work: Callable[[Any, Any], Any], pickled: bytes, item: object, threads: int) -> Any:
    from distributed import get_worker

    with _one_task:
        if threads:
            import torch  # which scoring does without

            torch.set_num_threads(threads)
            if torch.cuda.is_available():  # local workers are numbered from 0
                torch.cuda.set_device(int(str(get_worker().name)) % torch.cuda.device_count())
        try:
            with metered_by(silent):  # whoever gave out the work has stated its size
                return work(_unpickled(pickled), item)
        except (InputError, OSError) as error:  # raised here, Dask would log its traceback
            return error


def _result_of(future: Any) -> Any:
    if isinstance(result := future.result(), Exception):
        raise result
    return result


@lru_cache(1)
def _unpickled(pickled: bytes) -> Any:
    _reuse_freed_memory()
    show_warnings_as_notes()
    return pickle.loads(pickled)[1]


def _reuse_freed_memory() -> None:
    """Let glibc keep freed memory for reuse.

    Dask tells it to return all freed memory to the system, so each new tensor would be paged in
    again.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt, trim_threshold, mmap_threshold = ctypes.CDLL(None).mallopt, -1, -3
        mallopt(trim_threshold, 2**26), mallopt(mmap_threshold, 2**25)  # what it grows to by itself
