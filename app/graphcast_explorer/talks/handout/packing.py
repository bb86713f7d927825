"""The large values of a handout, each compressed and kept once. `unpack.js` reads them."""

import gzip
from base64 import b64encode
from collections.abc import Hashable
from hashlib import blake2b
from typing import Any

import numpy as np

_MISSING = -(2**31)
_FEWEST_BYTES = 2000  # a smaller value is written inline, and gets no blob


class Blobs:
    def __init__(self) -> None:
        self.packed: list[str] = []  # as base64
        self.size = 0
        self._numbers: dict[Hashable, int] = {}

    def text(self, text: str) -> int:
        """Return the number of its blob."""
        if text not in self._numbers:
            self._add(text, text.encode())
        return self._numbers[text]

    def exact(self, data: bytes) -> dict[str, Any]:
        if len(data) < _FEWEST_BYTES:
            return {"base64": b64encode(data).decode()}
        if (key := blake2b(data).digest()) not in self._numbers:
            self._add(key, data)
        return {"blob": self._numbers[key]}

    def smooth(self, values: np.ndarray, step: float | None, stride: int = 1) -> dict[str, Any]:
        """Keep float32 values to the nearest `step`, or without one, integers of 32 bits.

        Each is kept as its difference from the one `stride` before it, which is mostly small.
        Those compress well once their sign is the lowest bit, and their bytes are in four planes.
        """
        if values.nbytes < _FEWEST_BYTES:
            return self.exact(values.tobytes())
        if (key := (blake2b(values.data).digest(), step, stride)) not in self._numbers:
            counts = values.view(np.int32) if step is None else _counts(values, step)
            changes = counts - np.pad(counts, (stride, 0))[:-stride]
            folded = ((changes << 1) ^ (changes >> 31)).astype("<i4")
            self._add(key, folded.view(np.uint8).reshape(-1, 4).T.tobytes())
        return {"blob": self._numbers[key], "step": step, "stride": stride}

    def _add(self, key: Hashable, data: bytes) -> None:
        self._numbers[key] = len(self.packed)
        self.packed.append(b64encode(gzip.compress(data, 6, mtime=0)).decode())
        self.size += len(self.packed[-1])


def _counts(values: np.ndarray, step: float) -> np.ndarray:
    counts = np.rint(values.astype(float) / step).clip(_MISSING + 1, -_MISSING - 1)
    return np.where(np.isfinite(values), counts, _MISSING).astype(np.int32)


def step_for(values: np.ndarray, steps: int) -> float:
    """Return a power of two that parts the range of the values into `steps` or more."""
    known = values[np.isfinite(values)]
    span = max(np.ptp(known), abs(known).max() / 1e3) if known.size else 0
    return float(2 ** np.floor(np.log2((span or 1) / steps)))
