"""Say what is wrong with a field's values, as a type that code can read and as a sentence."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np

from graphcast.weather.times import format_time
from graphcast.weather.variables import Unit


class Fault(Enum):
    MISSING = auto()
    FILL_VALUE = auto()
    OUTLIERS = auto()  # most of the values are sound
    IMPOSSIBLE = auto()  # most of them are not
    SCALE = auto()  # their mean, size or spread is wrong
    MISPLACED = auto()
    MOVED = auto()  # since the frame before, though each is sound alone
    RUNNING_TOTAL = auto()


@dataclass(frozen=True)
class ValueFinding:
    fault: Fault
    name: str
    verb: str
    what: str
    cure: str = ""
    time: np.datetime64 | None = None
    level: float | None = None  # in hPa
    more_times: int = 0
    unit: Unit | None = None  # in which the values would be sound

    @property
    def is_of_a_pair(self) -> bool:
        return self.fault in (Fault.MOVED, Fault.RUNNING_TOTAL)

    def __str__(self) -> str:
        when = "" if self.time is None or self.is_of_a_pair else f" at {format_time(self.time)}"
        when += f" on {self.level:g} hPa" if self.level else ""
        when += f" (and at {self.more_times} more)" if self.more_times else ""
        cure = f"; {self.cure}" if self.cure else ""
        guess = f". If it is in {self.unit.name}, set its `units` to that" if self.unit else ""
        return f"{self.name} {self.verb} {self.what}{when}{cure}{guess}"


def summarised(findings: Iterable[ValueFinding]) -> list[str]:
    """Return a sentence for each finding, but only one for a finding that variables share."""
    names: dict[ValueFinding, list[str]] = {}
    for finding in findings:
        names.setdefault(replace(finding, name=""), []).append(finding.name)
    sentences = []
    for shared, same in names.items():
        verb = "have" if shared.verb == "has" and len(same) > 1 else shared.verb
        sentences.append(str(replace(shared, name=", ".join(same), verb=verb)))
    return sentences
