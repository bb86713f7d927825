"""A run's lows, the tracks of one, and the errors of all."""

import dataclasses
from dataclasses import dataclass, replace

import numpy as np
import xarray as xr

from graphcast import InputError, verify
from graphcast._util import ReadError, write_place
from graphcast.graph import Place, distance_km, to_xyz
from graphcast.verify import PRESSURE, same_storm, storms_between, track_together
from graphcast.weather import MEMBER, is_remote, on_grid_of
from graphcast_explorer.analysis.fields import Field
from graphcast_explorer.session.run import Run
from graphcast_explorer.session.verification_data import VerificationData
from graphcast_explorer.tasks.jobs import Job

TrackStart = tuple[Place, int]  # the place and the lead
LASTS, _MOVES_KM = 12, 1500  # a low worth showing lasts 12 steps and travels 1,500 km


@dataclass(frozen=True, eq=False)
class Storm:
    tracks: dict[str, xr.Dataset]  # "Truth", "Forecast" and "Best track", if there is each
    others: list[xr.Dataset]  # the other best tracks
    note: str
    in_members: dict[Run, xr.Dataset] = dataclasses.field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class InitialLows:
    """The initial state's sea-level pressure, and its lows by their labels."""

    field: Field
    lows: dict[str, Place]

    @property
    def problem(self) -> str:
        return self.field.problem


def survey(job: Job, run: Run) -> InitialLows:
    found, lows = verify.find_lows(_truth(run), run.init), {}
    for n, low in enumerate(found.to_dataframe().to_dict("records"), 1):
        place = round(low["latitude"], 2), round(low["longitude"], 2)  # as a link has it
        lows[f"{n}: {low['pressure'] / 100:.0f} hPa at {write_place(*place, decimals=0)}"] = place
    return InitialLows(Field(run, PRESSURE, 0), lows)


def has_a_future(run: Run) -> bool:
    """Return whether the data is local, and has the truth `LASTS` steps after the start."""
    return run.valid_time(LASTS) in run.known_at(LASTS).indexes["time"] and not is_remote(
        run.fitted
    )


def liveliest(job: Job, found: InitialLows, steps: int | None) -> Place:
    """Return the deepest low that moves and lasts, or else the one that comes nearest to that.

    It is judged in the forecast's first `steps`, or for None in the truth.
    """
    run, places = found.field.run, list(found.lows.values())
    if steps == 0:
        return places[0]
    weather, forecast = (_truth(run), run.so_far(steps)) if steps else (_truth(run, LASTS), None)
    last = run.valid_time(steps or LASTS)

    def liveliness(track: xr.Dataset) -> float:
        """Return a score from 0 to 1, which is 1 for a low that lasts and travels far enough."""
        if not track.time.size:
            return 0
        ends = to_xyz(track.latitude.values[[0, -1]], track.longitude.values[[0, -1]])
        way = distance_km(*ends) / (_MOVES_KM * (steps or LASTS) / LASTS)
        return float((track.time.values[-1] - run.init) / (last - run.init) * min(way, 1))

    tracks = track_together(weather, places, run.init, forecast, last, job.check)
    return places[int(np.argmax([liveliness(track) for track in tracks]))]


def _truth(run: Run, lead: int = 0) -> xr.Dataset:
    """Return the truth on the model's variables and grid, so that both tracks are tested alike."""
    weather = run.data.weather
    land = {
        name: on_grid_of(run.fitted, weather[name]) for name in ["land_sea_mask"] if name in weather
    }
    return run.known_at(lead).assign(land)


def follow(
    job: Job, found: InitialLows, steps: int, start: TrackStart, verification_data: VerificationData
) -> Storm:
    run, lows, best = found.field.run, found.lows, verification_data.tracks
    (place, lead), last = start, run.valid_time(steps)
    tracks, failure = {}, ""
    forecasts = {"Truth": None} | ({"Forecast": run.so_far(steps)} if steps else {})
    for label, forecast in forecasts.items():
        try:
            tracks[label] = verify.track(
                _truth(run, steps if forecast is None else 0),
                place,
                run.valid_time(lead),
                forecast=forecast,
                until=last,
                on_frame=job.check,
            )
        except ReadError:
            raise
        except InputError as error:
            failure = str(error)
    if not tracks:
        if not lows or (place in lows.values() and not lead):
            return Storm({}, [], failure)
        nearest = min(lows.values(), key=lambda low: distance_km(to_xyz(*low), to_xyz(*place)))
        storm = follow(job, found, steps, (nearest, 0), verification_data)
        note = f"No cyclone is at the picked place, so this is the nearest. {storm.note}"
        return replace(storm, note=note)
    storms = [] if best is None else storms_between(best, run.init, last)
    notes = [
        f"The {label.lower()} track ends: {t.ended}."
        for label, t in tracks.items()
        if steps and t.time[-1] < last
    ]
    if "Truth" not in tracks:
        notes.append("The truth has no cyclone near this place at that time.")
    if any(track.skipped for track in tracks.values()):
        notes.append("The tracker skips the tests whose fields are lacking.")
    if (same := same_storm(storms, next(iter(tracks.values())))) is not None:
        tracks["Best track"] = same
        notes.insert(0, f"This is {same.attrs['name']}.")
    return Storm(tracks, [storm for storm in storms if storm is not same], " ".join(notes))


@dataclass(frozen=True, eq=False)
class Swarm:
    """The members' tracks of one storm. A member that lacks the storm has an empty one."""

    tracks: list[xr.Dataset]
    strikes: xr.DataArray


def follow_members(job: Job, run: Run, storm: Storm, steps: int, lead: int) -> Swarm:
    """Follow the storm in the first `lead` members, from where its other tracks begin."""
    first = next(iter(storm.tracks.values())).isel(time=0)
    start = (first.latitude.item(), first.longitude.item()), first.time.values[()]
    tracks = []
    for member in run.members[:lead]:
        job.check()
        if member not in storm.in_members:  # each new member asks for the earlier ones again
            found = _track_in(member, steps, *start)
            storm.in_members[member] = found or first.expand_dims("time").isel(time=[])
        tracks.append(storm.in_members[member])
    together = xr.concat([track.drop_attrs() for track in tracks], MEMBER, join="outer")
    return Swarm(tracks, verify.strike_probability(together, run.layout))


def _track_in(member: Run, steps: int, place: Place, time: np.datetime64) -> xr.Dataset | None:
    try:
        return verify.track(_truth(member), place, time, forecast=member.so_far(steps))
    except ReadError:
        raise
    except InputError:
        return None


@dataclass(frozen=True, eq=False)
class TrackScores:
    summary: xr.Dataset  # of `verify.cyclone_summary`
    dates: int
    is_best: bool  # whether the truth is best tracks


def track_scores(
    job: Job, run: Run, dates: int, steps: int, verification_data: VerificationData
) -> TrackScores:
    """Score the cyclones of the dates around a run, beside any baseline that was named."""
    runs = run.with_neighbours(dates, steps, job)
    best, baseline = verification_data.tracks, verification_data.baseline
    is_best = best is not None and bool(best.time.isin([one.init for one in runs]).any())
    errors = verify.cyclone_errors(
        [one.so_far(steps) for one in runs],
        best if is_best else run.data.weather,
        baseline=baseline.forecast if baseline else None,
        weather=run.data.weather if is_best else None,
        progress=job.advance_to,
    )
    return TrackScores(verify.cyclone_summary(errors), len(errors.index.unique("time")), is_best)
