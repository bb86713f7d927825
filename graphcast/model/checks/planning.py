"""Validate a request for a forecast, and choose its initial times."""

from collections.abc import Iterable

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError, is_count, shown
from graphcast.model.channels import Channels
from graphcast.model.checks.survey import survey
from graphcast.weather import fitting
from graphcast.weather.opening import Sources, open_weather
from graphcast.weather.starts import (
    default_starts,
    is_latest,
    latest_start,
    refuse_later_runs,
    starts_at_the_end,
)
from graphcast.weather.times import Time, parse_times

MAX_STEPS = 1460  # a year


def check_steps(steps: int) -> None:
    if not is_count(steps, 1, MAX_STEPS):
        raise InputError(f"Expected 1 to {MAX_STEPS} steps of 6 hours, got {shown(steps)}.")


def plan_forecast(
    weather: Sources,
    init: Time | Iterable[Time] | None,
    steps: int,
    channels: Channels,
    resolution: float,
) -> tuple[xr.Dataset, np.ndarray]:
    """Validate a request before any work, and return the fitted weather and initial times."""
    check_steps(steps)
    wanted = None if init is None or is_latest(init) else np.unique(parse_times(init))
    if wanted is not None and not len(wanted):
        raise InputError("Expected at least one initial time, got none.")
    opened = open_weather(weather)
    fitted, problems = fitting.fit_what_there_is(opened, channels.needs(resolution))
    if wanted is not None and not problems:
        refuse_later_runs(fitted, wanted)
    if problems or fitting.time_problems(fitted, wanted):
        # The survey adds what is wrong with the values, so that one round of repairs is enough.
        survey(opened, channels, resolution, wanted, most_frames=4).refuse_if_unusable()
    if starts_at_the_end(fitted, init):
        wanted = np.array([latest_start(fitted)])
    elif wanted is None:
        wanted = default_starts(fitted)[:1]
    return fitted, wanted
