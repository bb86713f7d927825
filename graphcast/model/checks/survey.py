"""Report what some weather holds, and from which times a model can start on it."""

from dataclasses import dataclass, replace
from itertools import pairwise
from textwrap import fill

import numpy as np
import xarray as xr

from graphcast._util.errors import refuse_if_any
from graphcast._util.progress import with_progress
from graphcast.model.channels import Channels
from graphcast.model.checks.plausibility import findings
from graphcast.weather import fitting, grids
from graphcast.weather.findings import Fault, ValueFinding, summarised
from graphcast.weather.grids import MEMBER
from graphcast.weather.layouts.canonical import grouped
from graphcast.weather.lazy import filled_levels
from graphcast.weather.provenance import is_remote, left_out_of
from graphcast.weather.sources.transfer_size import at_times, fetching
from graphcast.weather.times import HOUR, STEP, among, format_time

_MOST_LINES = 12
_LASTING = Fault.FILL_VALUE, Fault.IMPOSSIBLE, Fault.SCALE, Fault.MISPLACED


@dataclass(frozen=True, eq=False)
class Survey:
    weather: xr.Dataset
    fitted: xr.Dataset
    initial_times: np.ndarray  # those that are usable
    problems: list[str]  # why no forecast can start, or not all of those that were asked for
    flaws: list[str]  # why other times are not usable
    unread: int  # frames whose values were not looked at
    wanted: np.ndarray | None

    def refuse_if_unusable(self) -> None:
        refuse_if_any(self.problems, fitting.MISFIT)

    def __repr__(self) -> str:
        sections = {
            "The data holds": _holdings(self.weather),
            f"Usable initial times ({len(self.initial_times):,})": _runs(self.initial_times),
            "Other times are left out, since": self.flaws,
            fitting.MISFIT: self.problems,
        }
        paragraphs = [
            "\n".join([f"{title}:", *(_item(line) for line in lines)])
            for title, lines in sections.items()
            if lines
        ]
        if not len(self.initial_times):
            paragraphs.insert(1, "No initial time is usable.")
        elif self.wanted is not None and not self.problems:
            paragraphs.append(
                f"The frames were read, and are sound, for {'; '.join(_runs(self.wanted))}."
            )
        elif self.unread and self.wanted is None:
            paragraphs.append(
                f"The values of {self.unread:,} frames were not read. Name an initial time to "
                "check its two; a forecast always does."
            )
        return "\n\n".join(paragraphs)


def survey(
    weather: xr.Dataset,
    channels: Channels,
    resolution: float,
    wanted: np.ndarray | None = None,
    read_bytes: float = 0,
    *,
    most_frames: int | None = None,
    progress: bool | None = False,
) -> Survey:
    """Check the weather against a model's needs, and read some frames to check their values.

    It reads the frames of the `wanted` times. Without any, it reads all frames if they fit in
    `read_bytes`, and otherwise the first pair.
    """
    fitted, problems = fitting.fit_what_there_is(weather, channels.needs(resolution))
    timed = fitted if "time" in fitted.dims else weather.coords.to_dataset()
    complete = fitting.complete_times(timed)
    starts = fitting.with_frame_before(complete)
    frames = (
        complete[among(complete, starts) | among(complete + STEP, starts)]
        if len(starts)
        else complete
    )
    first_pair = np.concatenate([starts[:1] - STEP, starts[:1]]) if len(starts) else frames[:2]
    timing = fitting.time_problems(timed, wanted)
    points = fitted.sizes.get("latitude", 0) * fitted.sizes.get("longitude", 0)
    if points > grids.MAX_GRID_POINTS or (
        is_remote(weather) and (problems or timing or wanted is None)
    ):
        chosen = frames[:0]
    elif wanted is not None:
        chosen = complete[among(complete, wanted) | among(complete + STEP, wanted)][:most_frames]
    else:
        chosen = frames if fitted.nbytes <= read_bytes else first_pair
    asked = starts if wanted is None else wanted
    found, spoiled, mismatched = _read(fitted, chosen, asked, channels, progress)
    flaws = summarised(found)

    usable = fitting.with_frame_before(complete[~among(complete, spoiled)])
    usable = usable[:0] if problems else usable[~among(usable, mismatched)]
    problems += timing
    # Wrong units or terrain in the frames that were read are wrong in the others too.
    is_lasting = any(flaw.time is None or flaw.fault in _LASTING for flaw in found)
    if len(spoiled) == len(chosen) and is_lasting:
        usable = usable[:0]
    if wanted is not None or not len(usable):
        problems, flaws = problems + flaws, []
    if len(usable) and (partial := timed.sizes["time"] - len(complete)):
        flaws.append(f"{partial:,} of its times lack some variable or level")
    return Survey(
        weather, fitted, usable, problems, flaws, int((~among(frames, chosen)).sum()), wanted
    )


def _read(
    fitted: xr.Dataset,
    times: np.ndarray,
    starts: np.ndarray,
    channels: Channels,
    progress: bool | None,
) -> tuple[list[ValueFinding], np.ndarray, np.ndarray]:
    """Return each variable's first finding, the spoiled frames, and the mismatched starts."""
    firsts, spoiled, mismatched = [], np.zeros(len(times), bool), np.zeros(len(times), bool)
    if not len(times):
        return [], times, times
    with fetching(at_times(fitted, times)):
        for name in with_progress(fitted, progress, "Reading", "variable"):
            found = findings(fitted, str(name), times, channels)
            bad = [fault for fault in found if not fault.is_of_a_pair or fault.time in starts]
            for fault in bad:
                marks = mismatched if fault.is_of_a_pair else spoiled
                marks |= True if fault.time is None else times == fault.time
            if bad:
                more = len(bad) - 1 if bad[0].fault is Fault.MISSING else 0
                firsts.append(replace(bad[0], more_times=more))
    return firsts, times[spoiled], times[mismatched]


def _holdings(weather: xr.Dataset) -> list[str]:
    kinds: dict[str, list[str]] = {}
    for name, field in weather.data_vars.items():
        kind = "single level" if "time" in field.dims else "static"
        if "level" in field.dims:
            kind = f"at {', '.join(f'{level:g}' for level in filled_levels(field))} hPa"
        kinds.setdefault(kind, []).append(str(name))
    times = _runs(weather.time.values) if "time" in weather.dims else ["none"]
    return [
        f"grid: {grids.describe_grid(weather)}",
        f"times (UTC): {'; '.join(times)}",
        *([f"ensemble members: {weather.sizes[MEMBER]}"] if MEMBER in weather.dims else []),
        *(f"{kind}: {', '.join(names)}" for kind, names in kinds.items()),
        *(f"left out: {clause}" for clause in grouped(left_out_of(weather))),
    ]


def _runs(times: np.ndarray) -> list[str]:
    """Describe each stretch of evenly spaced times in one line."""
    if len(times) < 2:
        return [format_time(time) for time in times]
    steps = np.diff(times)
    cuts = [0, *np.flatnonzero(steps > steps.min()) + 1, len(times)]
    every = f", every {steps.min() / HOUR:g} h"
    lines = [
        format_time(times[first])
        + (f" to {format_time(times[end - 1])}{every}" if end > first + 1 else "")
        for first, end in pairwise(cuts[: _MOST_LINES + 1])
    ]
    if len(cuts) > _MOST_LINES + 1:
        lines.append(f"and {len(times) - cuts[_MOST_LINES]:,} more, to {format_time(times[-1])}")
    return lines


def _item(text: str) -> str:
    return fill(text, 100, initial_indent="- ", subsequent_indent="  ", break_on_hyphens=False)
