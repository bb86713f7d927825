"""State the size of a cloud read before it begins, and count its bytes as they arrive."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import TypeVar

from graphcast._util.progress import progress_bar

Held = TypeVar("Held")
Count = Callable[[int], object]
Meter = Callable[[int], AbstractContextManager[Count]]
"""A meter gets the bytes that a read will take, and yields a function for those that arrive.

It refuses the read by raising.
"""


@contextmanager
def byte_bar(size: int) -> Iterator[Count]:
    arrived = 0

    def add(more: int) -> None:
        nonlocal arrived
        arrived += more
        on_progress(arrived / size)

    with progress_bar("Fetching from the cloud", size, unit="B", show=True) as on_progress:
        yield add


def silent(_size: int) -> AbstractContextManager[Count]:
    return nullcontext(lambda _: None)


_meter: ContextVar[Meter] = ContextVar("meter", default=byte_bar)
_count: ContextVar[Count | None] = ContextVar("count", default=None)
_on_retry: ContextVar[Callable[[str], object]] = ContextVar("on_retry", default=lambda _: None)
_dry_run: ContextVar[dict[str, int] | None] = ContextVar("dry_run", default=None)


def metered_by(meter: Meter) -> AbstractContextManager[Meter]:
    """Use this meter within the block, in place of a progress bar."""
    return setting(_meter, meter)


def retries_told_to(listener: Callable[[str], object]) -> AbstractContextManager[object]:
    """Within the block, pass on a sentence before each retry, and "" when the wait is over."""
    return setting(_on_retry, listener)


def tell_of_retry(sentence: str) -> None:
    _on_retry.get()(sentence)


@contextmanager
def announced(estimate: Callable[[], int]) -> Iterator[None]:
    """Meter the block's reads as one, unless an outer block does so already."""
    if _count.get() or not (size := estimate()):
        yield
        return
    with _meter.get()(size) as count, setting(_count, count):
        yield


def count(size: int) -> None:
    if counting := _count.get():
        counting(size)


def dry_run() -> AbstractContextManager[dict[str, int] | None]:
    """Within this block, cloud fields read as zeros, and record the chunks they would fetch."""
    return setting(_dry_run, {})


def dry_run_chunks() -> dict[str, int] | None:
    """Return the size of each chunk that the dry run recorded, or None outside a dry run."""
    return _dry_run.get()


@contextmanager
def setting(variable: ContextVar[Held], value: Held) -> Iterator[Held]:
    before = variable.set(value)
    try:
        yield value
    finally:
        variable.reset(before)
