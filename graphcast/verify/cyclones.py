"""Finding lows and following them, by ECMWF's tracker as the GraphCast paper adapted it."""

from collections.abc import Callable, Iterator

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError
from graphcast.graph.sphere import (
    EARTH_RADIUS_KM,
    Place,
    check_place,
    distance_km,
    normalised,
    to_xyz,
)
from graphcast.verify.lows import PRESSURE, TROPICS, Criteria, Lows
from graphcast.weather.axes import LEAD
from graphcast.weather.merge import on_grid_of
from graphcast.weather.sources import Sources, open_forecast, open_weather
from graphcast.weather.times import HOUR, STEP, Time, format_time, parse_time

Frames = Iterator[tuple[np.datetime64, xr.Dataset]]


def find_lows(
    weather: Sources, time: Time | None = None, *, most: int = 12, criteria: Criteria | None = None
) -> xr.Dataset:
    """The lows that pass the tracker's tests, by how far they lie below their surroundings."""
    frame = Lows(next(_frames(open_weather(weather), time, None))[1], criteria)
    depths = np.array([frame.depth(point) for point in frame.minima])
    found: list[int] = []
    for point in frame.minima[np.argsort(-depths)]:
        apart = distance_km(frame.points[found], frame.points[point]) > 2 * frame.criteria.search_km
        if len(found) < most and apart.all() and frame.passes(point, warm_core=False):
            found.append(point)
    return _table([frame.centre(point) for point in found], "low")


def track(
    weather: Sources,
    place: Place,
    time: Time | None = None,
    *,
    forecast: xr.Dataset | None = None,
    until: Time | None = None,
    criteria: Criteria | None = None,
    on_frame: Callable[[], object] = lambda: None,
) -> xr.Dataset:
    """The `latitude`, `longitude` and `pressure` by `time` of the low that is near a place.

    With a `forecast`, it is followed in that, from the initial state in the weather by default.
    The attributes name the tests that were `skipped` for lack of a variable, and why it `ended`.
    """
    check_place(place)
    weather = open_weather(weather)
    frames = (
        _frames(weather, time, until)
        if forecast is None
        else _forecast_frames(weather, forecast, time)
    )
    rows: list[tuple[float, float, float]] = []
    times: list[np.datetime64] = []
    skipped: set[str] = set()
    earlier: Lows | None = None
    guess, warm_core, ended = to_xyz(*place), None, "the data ends"
    for when, fields in frames:
        on_frame()
        frame = Lows(fields, criteria)
        if not np.isfinite(frame.pressure).all():
            continue  # a time that only other variables have
        reach = frame.criteria.search_km
        if earlier:
            guess = _guess(earlier, rows, times, when)
            reach *= max(1, (when - times[-1]) / STEP)
        away = distance_km(frame.points[frame.minima], guess)
        near = frame.minima[np.argsort(away)][: (away <= reach).sum()]
        point = next((p for p in near if frame.passes(p, bool(warm_core))), None)
        skipped |= frame.skipped | (earlier.skipped if earlier else set())
        if point is None:
            ended = (
                f"no low {'passes the tests' if len(near) else 'is near'} at {format_time(when)}"
            )
            break
        rows.append(frame.centre(point))
        times.append(when)
        earlier = frame
        if warm_core is None:
            chosen = frame.criteria.warm_core
            warm_core = abs(rows[0][0]) < TROPICS if chosen is None else chosen
    if not rows:
        raise InputError(f"There is no cyclone within reach of this place: {ended}.")
    result = _table(rows, "time").assign_coords(time=np.array(times, "datetime64[ns]"))
    return result.assign_attrs(skipped=", ".join(sorted(skipped)), ended=ended)


def track_errors(forecast: xr.Dataset, truth: xr.Dataset) -> xr.DataArray:
    """In km along the ground, at the times that both tracks have."""
    ours, real = xr.align(forecast, truth)
    errors = distance_km(*(to_xyz(t.latitude.values, t.longitude.values) for t in (ours, real)))
    return xr.DataArray(errors, {"time": ours.time}, name="track_error", attrs={"units": "km"})


def _frames(weather: xr.Dataset, time: Time | None, until: Time | None) -> Frames:
    if PRESSURE not in weather or "time" not in weather.dims:
        raise InputError(f"Tracking needs {PRESSURE}, which the data lacks.")
    times = weather.time.values
    first = times[0] if time is None else parse_time(time)
    if first not in weather.indexes["time"]:
        raise InputError(f"The data has no frame at {format_time(first)}.")
    last, upcoming = times[-1] if until is None else parse_time(until), first
    for i in range(*np.searchsorted(times, [first, last + HOUR / 60])):
        if times[i] >= upcoming:  # the criteria are for steps of six hours
            yield times[i], weather.isel(time=i)
            upcoming = times[i] + STEP


def _forecast_frames(weather: xr.Dataset, forecast: xr.Dataset, time: Time | None) -> Frames:
    forecast = open_forecast(forecast)
    if PRESSURE not in forecast:
        raise InputError(f"Tracking needs {PRESSURE}, which the forecast lacks.")
    if forecast.sizes["time"] > 1:
        raise InputError(f"Expected one initial time, got {forecast.sizes['time']}; select one.")
    forecast, weather = forecast.isel(time=0), on_grid_of(forecast, weather)
    init = forecast.time.values[()]
    first = init if time is None else parse_time(time)
    if first <= init:
        yield from _frames(weather, init, init)
    land = {name: weather[name] for name in ["land_sea_mask"] if name in weather}
    for j, lead in enumerate(forecast[LEAD].values):
        if init < init + lead >= first:
            yield init + lead, forecast.isel({LEAD: j}).assign(land)


def _guess(frame: Lows, rows: list, times: list, when: np.datetime64) -> np.ndarray:
    """Onward by the mean of the last displacement and the steering wind."""
    here, ahead = to_xyz(*rows[-1][:2]), when - times[-1]
    moves = []
    if len(rows) > 1:
        moves.append((here - to_xyz(*rows[-2][:2])) * (ahead / (times[-1] - times[-2])))
    if (wind := frame.steering(here)) is not None:
        moves.append(wind * 3.6 * (ahead / HOUR) / EARTH_RADIUS_KM)
    return normalised(here + (np.mean(moves, axis=0) if moves else 0))


def _table(rows: list[tuple[float, float, float]], axis: str) -> xr.Dataset:
    columns = np.reshape(rows, (-1, 3)).T
    names = {"latitude": "degrees_north", "longitude": "degrees_east", "pressure": "Pa"}
    return xr.Dataset(
        {n: (axis, v, {"units": names[n]}) for n, v in zip(names, columns, strict=True)}
    )
