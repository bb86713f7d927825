"""Show progress bars if tqdm is installed."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec

Progress = Callable[[float], object]
"""A callback that gets the share done, from 0 to 1. It can raise to stop the work."""


@contextmanager
def progress_bar(
    label: str, total: int, *, unit: str = "step", show: bool | None = None
) -> Iterator[Callable[..., None]]:
    """Yield a function `advance(amount=1, note="")` that moves a progress bar forward.

    By default the bar is shown only in a terminal or a notebook.
    """
    if show is None:
        show = sys.stderr.isatty() or "ipykernel" in sys.modules
    if not (show and find_spec("tqdm")):
        yield lambda amount=1, note="": None
        return

    from tqdm import tqdm

    interval = 0.2 if sys.stderr.isatty() else 2  # a log file keeps every redraw
    with tqdm(
        desc=label, total=total, unit=unit, unit_scale=unit == "B", mininterval=interval
    ) as bar:

        def advance(amount: int = 1, note: str = "") -> None:
            bar.set_postfix_str(note, refresh=False)
            bar.total = max(bar.total, bar.n + amount)
            bar.update(amount)

        yield advance
        if unit == "B" and bar.n:  # whose total was an estimate
            bar.total = bar.n


@contextmanager
def fraction_bar(
    label: str, total: int = 100, *, unit: str = "%", show: bool | Progress | None = None
) -> Iterator[Callable[..., None]]:
    """Yield a function `move_to(fraction, note="")` that sets a progress bar from 0 to 1.

    If `show` is a function, it gets the fraction, and there is no bar.
    """
    if callable(show):
        yield lambda fraction, note="": show(fraction)  # type: ignore[misc]
        return
    with progress_bar(label, total, unit=unit, show=show) as advance:
        shown = 0

        def move_to(fraction: float, note: str = "") -> None:
            nonlocal shown
            advance(int(total * fraction) - shown, note)
            shown = int(total * fraction)

        yield move_to
