"""Handle Ctrl-C, SIGTERM and SIGHUP: clean up, print one sentence and exit."""

import logging
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, TypeVar

from graphcast._util.terminal import printable

Yielded = TypeVar("Yielded")
_SIGNALS = [s for s in signal.Signals if s.name in ("SIGINT", "SIGTERM", "SIGHUP")]
_cleanups: list[Callable[[], object]] = []
_exit_messages: list[Callable[[], str]] = []


@contextmanager
def ending_on_signals(sentence: str) -> Iterator[None]:
    """Within this block, a signal runs the cleanups, prints the sentence and ends the process."""
    with saying_if_stopped(lambda: sentence), _handling(_end):
        yield


@contextmanager
def cleaning_if_stopped(cleanup: Callable[[], object]) -> Iterator[None]:
    with _listed_in(_cleanups, cleanup):
        yield


def clean_when_stopped(cleanup: Callable[[], object]) -> None:
    """Register a cleanup for the rest of the process. It runs after those of any block."""
    _cleanups.insert(0, cleanup)


@contextmanager
def saying_if_stopped(sentence: Callable[[], str]) -> Iterator[None]:
    """Replace the sentence that is printed if a signal arrives within the block."""
    with _listed_in(_exit_messages, sentence):
        yield


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Defer Ctrl-C, SIGTERM and SIGHUP until the block is over."""
    received: list[int] = []
    try:
        with _handling(lambda number, _: received.append(number)):
            yield
    finally:
        if received:
            signal.raise_signal(received[0])


@contextmanager
def _listed_in(items: list[Yielded], item: Yielded) -> Iterator[None]:
    items.append(item)
    try:
        yield
    finally:
        items.remove(item)


@contextmanager
def _handling(handler: Callable[[int, Any], object]) -> Iterator[None]:
    with ExitStack() as restoring:
        if threading.current_thread() is threading.main_thread():
            for number in _SIGNALS:
                # A background job, or one under nohup, must go on ignoring its signal.
                if signal.getsignal(number) not in (signal.SIG_IGN, None):
                    restoring.callback(signal.signal, number, signal.signal(number, handler))
        yield


def _end(number: int, _frame: object) -> None:
    # Raising instead could leave one of xarray's locks held, and hang while a file is closed.
    with uninterrupted():
        logging.disable()  # Dask would report each worker that is ended
        try:
            for cleanup in _cleanups[::-1]:
                with suppress(OSError):
                    cleanup()
            sentence = _exit_messages[-1]()
            os.write(2, f"\n{printable(sentence)}\n".encode())
        finally:
            os._exit(128 + number)
