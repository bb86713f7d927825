"""Telling whether a drawing would differ from the last one, since drawing is dear."""

from collections.abc import Hashable


class Novelty:
    def __init__(self) -> None:
        self._last: dict[str, tuple] = {}

    def __call__(self, slot: str, *drawing: Hashable) -> bool:
        is_new, self._last[slot] = self._last.get(slot) != drawing, drawing
        return is_new
