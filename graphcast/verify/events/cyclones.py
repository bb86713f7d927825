"""Find and track cyclones with ECMWF's tracker, as the GraphCast paper adapted it.

The tracker guesses the next position from the mean of the last displacement and the wind at 200,
500, 700 and 850 hPa. It takes the nearest minimum of sea-level pressure that passes the `Criteria`,
and stops when there is none. If that is a secondary minimum, it moves on to the main centre: the
lowest minimum nearby that passes too, and that no closed isobar separates from it.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError, check_count, check_function, check_holds
from graphcast.graph.sphere import (
    EARTH_RADIUS_KM,
    Place,
    check_place,
    distance_km,
    normalised,
    to_xyz,
)
from graphcast.verify.events.lows import PRESSURE, TROPICS, Criteria, Lows
from graphcast.verify.events.storm_outputs import UNITS, Storm, advancing_storms
from graphcast.weather.coverage import LAND
from graphcast.weather.grids import MEMBER, PLANE, RUN, on_grid_of
from graphcast.weather.meaning import check_is_weather
from graphcast.weather.opening import Sources, open_forecast, open_weather
from graphcast.weather.origin import credited
from graphcast.weather.times import HOUR, LEAD, STEP, Time, format_time, parse_time
from graphcast.weather.variables import CYCLONE_EXISTS

TimedFrames = Iterator[tuple[np.datetime64, xr.Dataset]]
_NOTES = "skipped", "ended"


def find_lows(
    weather: Sources, time: Time | None = None, *, most: int = 12, criteria: Criteria | None = None
) -> xr.Dataset:
    """Find the centres of the cyclones at one time, the deepest first.

    A low's surroundings reach to twice the criteria's `near_km`. Of two lows within twice
    `search_km`, only the deeper is listed.

    Args:
        weather: Anything that `open_weather` takes. It needs `mean_sea_level_pressure`.
        time: The time to search, in UTC. The default is the first of the data.
        most: The largest number of lows to return.
        criteria: The tests that a low must pass. The default is scaled to the grid's spacing.

    Returns:
        `latitude` and `longitude` in degrees, and `pressure` and `depth` in Pa, on the axis `low`.
        The depth is how far a centre lies below the mean pressure of its surroundings.
    """
    check_count(1, 10**9, most=most)
    weather = open_weather(weather)
    frame = Lows(next(weather_frames(weather, time))[1], criteria)
    depths = dict(zip(frame.minima, frame.depths(frame.minima), strict=True))
    found, is_apart = list[int](), np.ones(frame.grid.size, bool)
    for point in sorted(depths, key=lambda p: -depths[p]):
        if len(found) >= most:
            break
        is_a_low = is_apart[point] and frame.passes(point, False)
        if is_a_low and frame.main_centre(point, False) == point:
            found.append(point)
            is_apart[frame.around(frame.points[point], 2 * frame.criteria.search_km)] = False
    table = _table([frame.centre(point) for point in found], "low")
    depth = "low", [depths[point] for point in found], {"units": "Pa"}
    return credited(table.assign(depth=depth), weather)


def track(
    weather: Sources,
    place: Place,
    time: Time | None = None,
    *,
    forecast: Sources | None = None,
    until: Time | None = None,
    criteria: Criteria | None = None,
    on_frame: Callable[[], object] = lambda: None,
) -> xr.Dataset:
    """Follow the cyclone near a place, through the weather or through a forecast.

    If the forecast has WeatherNext 2's cyclone outputs, and they show a storm there, it is followed
    in those. They are only of tropical cyclones, so any other low is followed by its pressure.

    Args:
        weather: Anything that `open_weather` takes. With a `forecast`, it supplies the land-sea
            mask, and the initial state if the forecast has no lead 0.
        place: Where the cyclone is at the start, as (latitude, longitude) in degrees.
        time: The start in UTC. The default is the forecast's initial time, or without a forecast
            the first time of the weather.
        forecast: A forecast from one initial time, as anything that `open_forecast` takes.
        until: The last time to track, in UTC. The default is the end of the data.
        criteria: The tests that a low must pass. The default is scaled to the grid's spacing. With
            any, the low is followed by its pressure.
        on_frame: A function that is called after each frame. It may raise to cancel.

    Returns:
        `latitude` and `longitude` in degrees and `pressure` in Pa, by `time`. The attributes name
        the tests that were `skipped` for lack of a variable, and why the track `ended`. An
        experiment or an ensemble gives tracks on its axis `run` or `number`, which are NaN after
        they end; `skipped` and `ended` are then coordinates on that axis. A track from the cyclone
        outputs also has the strongest 1-minute `wind` in m/s. It starts at the place, where the
        forecast has no wind or pressure yet.

    Raises:
        InputError: There is no cyclone near the place.
    """
    check_place(place)
    check_function(on_frame=on_frame)
    weather = open_weather(weather)
    runs, sources, opened, tracks = None, [weather_frames(weather, time)], weather, []
    if forecast is not None:
        opened = open_forecast(forecast)
        runs = next((opened[axis] for axis in (RUN, MEMBER) if axis in opened.dims), None)
        each = [opened] if runs is None else [opened.sel({runs.name: run}) for run in runs.values]
        sources = [forecast_frames(weather, one, time) for one in each]
        if CYCLONE_EXISTS in opened and criteria is None:
            storms = [_follow_outputs(one, place, time, until, on_frame) for one in each]
            tracks = [s.track for s in storms] if any(s.is_found for s in storms) else []
    tracks = tracks or [
        follow(six_hourly(own, until), [place], criteria, on_frame)[0].track for own in sources
    ]
    if not any(one.sizes["time"] for one in tracks):
        raise InputError(f"There is no cyclone within reach of this place: {tracks[0].ended}.")
    if runs is None:
        return credited(tracks[0], opened, weather)
    notes = {name: (runs.name, [one.attrs[name] for one in tracks]) for name in _NOTES}
    together = xr.concat([one.drop_attrs(deep=False) for one in tracks], runs.name, join="outer")
    return credited(together.assign_coords({runs.name: runs.values, **notes}), opened, weather)


def track_errors(forecast: xr.Dataset, truth: xr.Dataset) -> xr.DataArray:
    """Compute the distance between two tracks, at the times that both have.

    Args:
        forecast: A result of `track`, which may have the axis `run` or `number`.
        truth: The track to compare with, in the same layout.

    Returns:
        The great-circle distance in km, on ([run,] time). It is NaN after a run's track has ended.
    """
    check_holds(PLANE, "the result of `track`", forecast=forecast, truth=truth)
    for one in forecast, truth:
        if "time" in one.indexes and (repeats := one.indexes["time"].duplicated()).any():
            when = format_time(one.time.values[repeats][0])
            raise InputError(f"Expected the track of one storm, got several positions at {when}.")
    errors = xr.apply_ufunc(
        lambda *degrees: distance_km(to_xyz(*degrees[:2]), to_xyz(*degrees[2:])),
        *(one[axis] for one in (forecast, truth) for axis in PLANE),
        join="inner",
        keep_attrs=False,
    )
    errors = errors.drop_vars(_NOTES, errors="ignore").transpose(
        RUN, MEMBER, ..., missing_dims="ignore"
    )
    return credited(errors.rename("track_error").assign_attrs(units="km"), forecast, truth)


class Tracker:
    """Follows one low from a place, through the frames that it is shown in turn."""

    def __init__(self, place: Place) -> None:
        self.times: list[np.datetime64] = []
        self.centres: list[tuple[float, float, float]] = []  # latitude, longitude and pressure
        self.ended = ""  # why it has lost the low
        self._here, self._skipped = to_xyz(*place), set[str]()
        self._motion: np.ndarray | None = None
        self._warm_core: bool | None = None

    def advance(self, when: np.datetime64, frame: Lows, earlier: Lows | None) -> None:
        here, warm_core = self._here, bool(self._warm_core)
        guess, reach = here, frame.criteria.search_km
        if earlier:
            hours = (when - self.times[-1]) / HOUR
            guess, reach = _guess(earlier, here, self._motion, hours), reach * max(1, hours / 6)
        near = frame.minima_around(guess, reach)
        near = near[np.argsort(distance_km(frame.points[near], guess))]
        point = next((p for p in near if frame.passes(p, warm_core)), None)
        self._skipped |= frame.skipped | (earlier.skipped if earlier else set())
        if point is None:
            why = "passes the tests" if len(near) else "is near"
            self.ended = f"no low {why} at {format_time(when)}"
            return
        if earlier:  # a jump to the main centre is no motion, and would mislead the next guess
            self._motion = (to_xyz(*frame.centre(point)[:2]) - here) / hours
        self.centres.append(centre := frame.centre(frame.main_centre(point, warm_core)))
        self.times.append(when)
        self._here = to_xyz(*centre[:2])
        if self._warm_core is None:
            chosen = frame.criteria.warm_core
            self._warm_core = abs(centre[0]) < TROPICS if chosen is None else chosen

    @property
    def track(self) -> xr.Dataset:
        times = np.array(self.times, "datetime64[ns]")
        notes = {
            "skipped": ", ".join(sorted(self._skipped)),
            "ended": self.ended or "the data ends",
        }
        return _table(self.centres, "time").assign_coords(time=times).assign_attrs(notes)


def advancing(
    trackers: Sequence[Tracker], frames: TimedFrames, criteria: Criteria | None
) -> Iterator[np.datetime64]:
    """Show each frame to the trackers that still have their low, and yield its time."""
    earlier = None
    for when, fields in frames:
        frame = Lows(fields, criteria)
        if np.isfinite(frame.pressure).all():  # otherwise only other variables have this time
            for tracker in trackers:
                if not tracker.ended:
                    tracker.advance(when, frame, earlier)
            earlier = frame
            yield when


def track_together(
    weather: xr.Dataset,
    places: Sequence[Place],
    time: Time,
    forecast: xr.Dataset | None,
    until: Time,
    on_frame: Callable[[], object],
) -> list[xr.Dataset]:
    """Follow several lows by their pressure, as `track` does, and read each frame only once."""
    weather = open_weather(weather)
    if forecast is None:
        frames = weather_frames(weather, time)
    else:
        frames = forecast_frames(weather, open_forecast(forecast), time)
    return [one.track for one in follow(six_hourly(frames, until), places, None, on_frame)]


def follow(
    frames: TimedFrames,
    places: Sequence[Place],
    criteria: Criteria | None,
    on_frame: Callable[[], object] = lambda: None,
) -> list[Tracker]:
    """Return each place's tracker, once the frames or all the lows have ended."""
    trackers = [Tracker(place) for place in places]
    for _ in advancing(trackers, frames, criteria):
        on_frame()
        if all(tracker.ended for tracker in trackers):
            break
    return trackers


def _follow_outputs(
    forecast: xr.Dataset,
    place: Place,
    time: Time | None,
    until: Time | None,
    on_frame: Callable[[], object],
) -> Storm:
    storm = Storm(place, forecast.time.values[0] if time is None else parse_time(time))
    frames = six_hourly(forecast_frames(None, forecast, time, CYCLONE_EXISTS), until)
    for _ in advancing_storms([storm], frames):
        on_frame()
        if storm.ended:
            break
    return storm


def weather_frames(weather: xr.Dataset, time: Time | None) -> TimedFrames:
    _check(weather, "data")
    times = weather.time.values
    first = times[0] if time is None else parse_time(time)
    if first not in weather.indexes["time"]:
        raise InputError(f"The data has no frame at {format_time(first)}.")
    for i in range(np.searchsorted(times, first), len(times)):
        yield times[i], weather.isel(time=i)


def forecast_frames(
    weather: xr.Dataset | None, forecast: xr.Dataset, time: Time | None, needed: str = PRESSURE
) -> TimedFrames:
    _check(forecast, "forecast", needed)
    if forecast.sizes["time"] > 1:
        raise InputError(f"Expected one initial time, got {forecast.sizes['time']}; select one.")
    forecast, weather = forecast.isel(time=0), weather and on_grid_of(forecast, weather)
    init = forecast.time.values[()]
    first, valid = init if time is None else parse_time(time), init + forecast[LEAD].values
    if weather and first <= init and forecast[PRESSURE].isel({LEAD: valid == init}).count() == 0:
        yield next(weather_frames(weather, init))
    land = {name: weather[name] for name in [LAND] if weather and name in weather}
    for j in np.flatnonzero(valid >= max(first, init)):
        yield valid[j], forecast.isel({LEAD: j}).assign(land)


def _check(data: xr.Dataset, role: str, needed: str = PRESSURE) -> None:
    if needed not in data or "time" not in data.dims:
        raise InputError(f"Tracking needs {needed}, which the {role} lacks.")
    check_is_weather(data[[needed]], "Tracking")
    if MEMBER in data.dims:
        raise InputError(f"The {role} has {data.sizes[MEMBER]} ensemble members; select one.")


def six_hourly(frames: TimedFrames, until: Time | None) -> TimedFrames:
    """Thin the frames, since the criteria are for steps of six hours, and stop at `until`."""
    last, upcoming = None if until is None else parse_time(until), None
    for when, fields in frames:
        if last is not None and when > last:
            break
        if upcoming is None or when >= upcoming:
            yield when, fields
            upcoming = when + STEP


def _guess(frame: Lows, here: np.ndarray, motion: np.ndarray | None, hours: float) -> np.ndarray:
    """Predict the next position from the mean of the last motion and the steering wind.

    `motion` is in radians per hour.
    """
    motions = [] if motion is None else [motion]
    if (wind := frame.steering(here)) is not None:
        motions.append(wind * 3.6 / EARTH_RADIUS_KM)
    return normalised(here + (hours * np.mean(motions, axis=0) if motions else 0))


def _table(rows: list[tuple[float, float, float]], axis: str) -> xr.Dataset:
    columns = zip((*PLANE, "pressure"), np.reshape(rows, (-1, 3)).T, strict=True)
    return xr.Dataset({name: (axis, values, {"units": UNITS[name]}) for name, values in columns})
