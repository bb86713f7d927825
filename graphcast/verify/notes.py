"""What a reader of scores has to know about them."""

import numpy as np

from graphcast.verify.alignment import Aligned
from graphcast.weather.axes import LEAD
from graphcast.weather.sources import UNFINISHED
from graphcast.weather.times import HOUR, format_time, parse_period
from graphcast.weather.variables import presented


def notes(aligned: Aligned) -> list[str]:
    forecast, grid = aligned.forecast, aligned.grid
    times, leads = forecast.time.values, forecast[LEAD].values
    span = " to ".join(dict.fromkeys(map(format_time, times[[0, -1]])))
    points = f"{grid.size:,}" + f" of {aligned.whole.size:,}" * (grid != aligned.whole)
    shared = ", shared with the baseline" * bool(aligned.baseline)
    said = [
        f"{_count(len(times), 'initial time')} ({span}), {_count(len(leads), 'lead')} and {points} "
        f"points{shared}."
    ]
    said += [
        f"{presented(name).label} is of {levels[-1]}–{levels[0]} hPa."
        for name, levels in aligned.columns.items()
    ]
    if left_out := forecast.attrs.get(UNFINISHED):
        said.append(f"The store is unfinished: it lacks {_count(left_out, 'initial time')}.")
    if len(aligned.unscored):
        hours = [f"{lead / HOUR:g}" for lead in aligned.unscored]
        listed = ", ".join(hours if len(hours) < 5 else [*hours[:2], "…", hours[-1]])
        said.append(f"Left out, for lack of truth{' or baseline' * bool(shared)}: {listed} h.")
    for role, fields in ("model", forecast), ("baseline", aligned.baseline):
        if period := fields.attrs.get("training_period"):
            first, last = parse_period(period)
            if seen := np.count_nonzero((first <= times + leads[-1]) & (times < last)):
                which = "This date is" if len(times) == 1 else f"{seen} of these dates are"
                said.append(f"{which} in the {role}'s training period, which may flatter it.")
    return said


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
