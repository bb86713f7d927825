"""Choose the initial time where none is named, or the latest is asked for."""

import warnings

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError
from graphcast._util.formatting import write_count
from graphcast.cloud import RefusedError
from graphcast.weather.fitting import complete_times, with_frame_before
from graphcast.weather.provenance import provenance_of
from graphcast.weather.sources.feed_reader import RUNS_SEARCHED, reader_of
from graphcast.weather.sources.feeds import Feed
from graphcast.weather.times import HOUR, STEP, format_time, now

LATEST = "latest"


def is_latest(init: object) -> bool:
    return isinstance(init, str) and init.strip().lower() == LATEST


def feed_of(weather: xr.Dataset) -> Feed | None:
    reader = reader_of(weather)
    return reader.feed if reader else None


def starts_at_the_end(weather: xr.Dataset, init: object) -> bool:
    """Return whether `init` means the latest time, as None does for a feed or a named archive."""
    is_named = feed_of(weather) is not None or provenance_of(weather).is_archive
    return is_latest(init) or (init is None and is_named)


def synoptic(starts: np.ndarray) -> np.ndarray:
    """Return the starts at 00, 06, 12 and 18 UTC, or all of them if there is none at those hours.

    The models were trained on those hours, and other forecasts and truths are valid at them.
    """
    chosen = starts[(starts - starts.astype("datetime64[D]")) % STEP == 0 * STEP]
    return chosen if len(chosen) else starts


def default_starts(fitted: xr.Dataset) -> np.ndarray:
    """Return the initial times among which one is chosen where none is named."""
    return synoptic(with_frame_before(complete_times(fitted)))


def latest_start(fitted: xr.Dataset) -> np.datetime64:
    """Return the newest of the default starts: for a feed, published or else cached."""
    usable, reader = default_starts(fitted), reader_of(fitted)
    if reader is None:
        return usable[-1]
    time, title = reader.newest(list(fitted), usable, [0 * STEP, STEP]), reader.feed.title
    if time is None and (reason := reader.why_offline):
        raise reason.reworded(f"Cannot read {title}: {reason}, and no whole run is cached.")
    if time is None:
        raise InputError(
            f"{title} has no complete run in the {RUNS_SEARCHED // 4} days up to "
            f"{format_time(usable[-1])}. Name an earlier initial time."
        )
    if note := offline_note(fitted, time):
        warnings.warn(note, stacklevel=2)
    return time


def about_the_latest(weather: xr.Dataset, time: np.datetime64) -> str:
    if reader := reader_of(weather):
        which = "cached" if reader.why_offline else "complete"
        about = f"the newest {which} run of {reader.feed.title}, {age_of(time)} old"
    else:
        which = "time" if time == weather.time.values[-1] else "synoptic time"
        about = f"the latest {which} in the data. Choose another with --init"
    return f"Starting from {format_time(time)} UTC, {about}."


def offline_note(weather: xr.Dataset, newest: np.datetime64) -> str:
    """Return a sentence if the feed could not be asked for a newer run than this."""
    reader = reader_of(weather)
    if not (reader and reader.why_offline):
        return ""
    state = "cannot be read" if isinstance(reader.why_offline, RefusedError) else "is offline"
    return (
        f"{reader.feed.title} {state}: {reader.why_offline}. The newest cached run is that "
        f"of {format_time(newest)} UTC, {age_of(newest)} old."
    )


def age_of(time: np.datetime64) -> str:
    hours = int((now() - time) // HOUR)
    return f"{hours // 24:,} days" if hours >= 48 else write_count(hours, "hour")


def refuse_later_runs(weather: xr.Dataset, wanted: np.ndarray) -> None:
    """Raise `InputError` if the weather is a feed that has yet to publish a wanted run."""
    if (feed := feed_of(weather)) and wanted.max() > (newest := weather.time.values[-1]):
        raise InputError(
            f"{feed.title} has not published all of a run at {format_time(wanted.max())}. Its "
            f"newest is that of {format_time(newest)}, which `latest` takes."
        )


def refuse_unpublished(fitted: xr.Dataset, init: np.datetime64) -> None:
    """Raise `InputError` if the weather is a feed that lacks a part of the two input frames."""
    if not (reader := reader_of(fitted)):
        return
    for time in init - STEP, init:
        if names := reader.unpublished(list(fitted), time):
            what = ", ".join(names) if len(names) < 4 else "the analysis"
            raise InputError(
                f"{reader.feed.title} lacks {what} of {format_time(time)}, which a forecast from "
                f"{format_time(init)} needs. Choose another initial time, or `latest`."
            )
