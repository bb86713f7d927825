"""Report how far long work has come, and let the caller cancel it.

An argument named `on_progress` is always a `Progress`. One named `progress` is the user's choice
of whether to show a bar, which `progress_bar` turns into a `Progress`.
"""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from operator import length_hint
from typing import TypeVar

Counted = TypeVar("Counted")
Progress = Callable[[float], object]
"""A callback that gets the share done, from 0 to 1. It cancels the work by raising."""


def unreported(_share: float) -> None:
    """The `Progress` of work that nobody follows."""


def portion(on_progress: Progress, start: float, end: float) -> Progress:
    """Return the `Progress` of a part of the work, which spans these shares of the whole."""
    return partial(_report_portion, on_progress, start, end)  # a lambda could not go to a worker


def _report_portion(on_progress: Progress, start: float, end: float, share: float) -> None:
    on_progress(start + share * (end - start))


def with_progress(
    items: Iterable[Counted],
    progress: bool | Progress | None,
    label: str = "",
    unit: str = "step",
    total: int | None = None,
) -> Iterator[Counted]:
    """Yield the items, and report after each. `total` is their number, if they have no length."""
    total, done = total or length_hint(items), 0
    with progress_bar(label, total, unit=unit, show=progress) as on_progress:
        for item in items:
            yield item
            del item  # a frame at 0.25° is a gigabyte
            on_progress((done := done + 1) / total)


@contextmanager
def progress_bar(
    label: str, total: int = 100, *, unit: str = "%", show: bool | Progress | None = None
) -> Iterator[Callable[..., object]]:
    """Yield a `Progress` that moves a bar of `total` units, and takes a `note` to show beside it.

    By default the bar is shown only in a terminal or a notebook, and it needs tqdm. If `show` is
    itself a `Progress`, it gets the share, and there is no bar.
    """
    if show is None:
        show = sys.stderr.isatty() or "ipykernel" in sys.modules
    if callable(show) or not (show and find_spec("tqdm")):
        report = show if callable(show) else unreported
        yield lambda share, note="": report(share)
        return

    from tqdm import tqdm

    interval = 0.2 if sys.stderr.isatty() else 2  # a log file keeps every redraw
    with tqdm(
        desc=label, total=total, unit=unit, unit_scale=unit == "B", mininterval=interval
    ) as bar:

        def on_progress(share: float, note: str = "") -> None:
            bar.set_postfix_str(note, refresh=False)
            bar.total = max(bar.total, done := round(total * share))
            bar.update(done - bar.n)

        yield on_progress
        if unit == "B" and bar.n:  # the total was an estimate
            bar.total = bar.n
