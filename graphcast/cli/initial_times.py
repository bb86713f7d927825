"""Turn the options `--init` and `--every` into initial times."""

import re
from collections.abc import Sequence

import numpy as np

from graphcast._util.errors import InputError
from graphcast.weather.starts import LATEST, is_latest
from graphcast.weather.times import HOUR, parse_period, parse_time


def initial_times(init: Sequence[str], every: str) -> np.ndarray | str | None:
    if any(map(is_latest, init)):
        if len(init) > 1:
            raise InputError("Expected --init latest alone, got other times too.")
        return LATEST
    return np.concatenate([_times_in(text, every) for text in init]) if init else None


def _times_in(init: str, every: str) -> np.ndarray:
    if init.count("/") != 1:
        return np.array([parse_time(init)])
    start, end = parse_period(init)
    interval = re.fullmatch(r"([1-9]\d{0,3}) ?([hd])", every.lower())
    if not interval:
        raise InputError(f"Expected --every such as 12h or 2d, got {every!r}.")
    gap = int(interval[1]) * (24 if interval[2] == "d" else 1) * HOUR
    return start + gap * np.arange((end - start) // gap + 1)
