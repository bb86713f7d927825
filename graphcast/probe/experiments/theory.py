"""Measure whether a response does what theory expects of it.

A finding is made only for a place, sign and length that its theory is about, and for a butterfly of
up to 0.001. The heating's winds are means within 10° of the equator: 10° to 50° west of its centre,
and 45° to 90° east, where a Kelvin wave brings low easterlies.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError
from graphcast.graph import Grid, area_mean, to_xyz
from graphcast.graph.sphere import Place, distance_km
from graphcast.model.changes import Change
from graphcast.probe.changes.dynamics import PRESSURE, Butterfly, Heating, Vortex, Warming
from graphcast.probe.changes.increments import Bump
from graphcast.verify.evaluation import changed_run
from graphcast.weather.derived import WIND
from graphcast.weather.grids import CONTROL, RUN
from graphcast.weather.physics import vorticity
from graphcast.weather.times import DAY, HOUR, LEAD, STEP
from graphcast.weather.variables import long_name

_STORM_TRACKS, _TROPICS = (30, 65), 15  # degrees of latitude
_BEYOND_STORMS = 4  # growth of energy in 18 hours; a storm's doubles in about a day
_REACH_KM = 900  # the furthest that a low moves in six hours
_FOUR_DAYS = 16  # steps


@dataclass(frozen=True)
class Finding:
    claim: str  # what theory expects
    measured: str
    value: float  # the figure in `measured`
    holds: bool

    def __str__(self) -> str:
        """Return what happened, as a sentence."""
        return f"{self.claim if self.holds else _DENIALS[self.claim]} ({self.measured})."


def findings(change: Change, response: xr.Dataset) -> list[Finding]:
    """Test a response against what theory expects of its change.

    Args:
        change: A `Bump` of temperature, `Heating`, `Vortex`, `Warming` or `Butterfly`.
        response: The runs of `Model.experiment`, experiment minus control, or a
            `simulated_response`.

    Returns:
        For each test its `claim`, what was `measured` in words, that `value`, and whether the
        claim `holds`. A test is left out if the response lacks its field or lead, or if the
        theory is not about that place.
    """
    if not isinstance(change, Change):
        raise InputError(f"Expected one change, such as a preset's `change`, got {change!r}.")
    if not isinstance(response, xr.Dataset) or LEAD not in response.dims:
        raise InputError(f"Expected a response as a Dataset with the axis {LEAD}.")
    if response.sizes.get("time", 1) > 1:
        raise InputError("Expected a response from one initial time; select one.")
    if RUN in response.dims:
        response = response.sel({RUN: changed_run(response)}) - response.sel({RUN: CONTROL})
    response, found = response.isel(time=0, drop=True, missing_dims="ignore"), []
    for test in _TESTS.get(type(change), ()):
        with suppress(KeyError):
            found.append(test(change, response))
    return [finding for finding in found if finding]


def theory_of(change: Change) -> str:
    """Return what theory expects of a `change`, in a sentence.

    It is empty if no classic test is about that variable, sign or place.
    """
    match change:
        case Bump() if _is_of_the_air(change) and change.amount:
            air = "Warm air should rise and cool"
            air = air if change.amount > 0 else "Cold air should sink and warm"
            jet = ", and the jet stream should carry the rest downstream"
            return f"{air}{jet if _is_in_a_storm_track(change.place) else ''}."
        case Heating() if abs(change.place[0]) <= _TROPICS and change.kelvin_per_day > 0:
            return "Air should flow in towards the heating low down, and away from it aloft."
        case Vortex(wind=True) if change.depth_hpa > 0 and _is_in_a_storm_track(change.place):
            return "A balanced low under the jet stream should move east and deepen."
        case Vortex(wind=False) if change.depth_hpa > 0:
            spin = "" if abs(change.place[0]) < _TROPICS else ", and spin up a wind around the rest"
            return f"A low without wind should mostly fill within hours{spin}."
        case Warming() if change.kelvin:
            sea, air = ("warmer", "cool") if change.kelvin > 0 else ("colder", "warm")
            return (
                f"The sea is no {sea}, so the air should {air} back towards it over days to weeks."
            )
        case Butterfly() if change.size:
            return (
                "In the atmosphere, the tinier a change is, the faster it grows at first, by way "
                "of showers."
            )
    return ""


def _is_of_the_air(bump: Bump) -> bool:
    return long_name(bump.variable) == "temperature" and not bump.level


def _leaves(bump: Bump, response: xr.Dataset) -> Finding | None:
    if not (_is_of_the_air(bump) and _is_in_a_storm_track(bump.place)):
        return None
    field = response["temperature"].sel({LEAD: 3 * DAY, "level": 300})
    left = field.values[Grid.of(field).nearest_point(*bump.place)].item()
    said = f"{left:+.2f} °C is left in place at 300 hPa on day 3"
    return Finding("It is carried away", said, left, abs(left) < abs(bump.amount) / 4)


def _inflow(claim: str, level: int, degrees_east: tuple[int, int], sign: int) -> Callable:
    def test(heating: Heating, response: xr.Dataset) -> Finding | None:
        if abs(heating.place[0]) > _TROPICS or heating.kelvin_per_day <= 0:
            return None
        wind = response[WIND[0]].sel({LEAD: 5 * DAY, "level": level})
        east = _east_of(heating.place, wind.longitude)
        box = (abs(wind.latitude) <= 10) & (degrees_east[0] <= east) & (east <= degrees_east[1])
        mean = float(wind.where(box).mean())
        return Finding(claim, f"{mean:+.2f} m/s at {level} hPa on day 5", mean, sign * mean > 0)

    return test


def _moves_east(vortex: Vortex, response: xr.Dataset) -> Finding | None:
    if not (path := _path(vortex, response)):
        return None
    east = float(_east_of(vortex.place, path[0]))
    return Finding("It moves east", f"{east:.0f}° in 4 days", east, east >= 30)


def _deepens(vortex: Vortex, response: xr.Dataset) -> Finding | None:
    if not (path := _path(vortex, response)):
        return None
    said = f"from {vortex.depth_hpa:g} to {path[1]:.1f} hPa at its deepest"
    return Finding("It deepens", said, path[1], path[1] > vortex.depth_hpa)


def _path(vortex: Vortex, response: xr.Dataset) -> tuple[float, float] | None:
    """Follow a balanced low. Return its longitude on day 4, and its greatest depth in hPa."""
    if not (vortex.wind and vortex.depth_hpa > 0 and _is_in_a_storm_track(vortex.place)):
        return None
    steps = max(_FOUR_DAYS, response[LEAD].values.max() // STEP)
    pressure = response[PRESSURE].sel({LEAD: np.arange(1, steps + 1) * STEP})
    latitude, longitude = Grid.of(pressure).points()
    points, centre, deepest = to_xyz(latitude, longitude), to_xyz(*vortex.place), 0.0
    longitudes = []
    for values in pressure.values.reshape(steps, -1):
        away = distance_km(points, centre)
        lowest = np.where(away <= max(_REACH_KM, away.min()), values, np.inf).argmin()
        centre, deepest = points[lowest], max(deepest, -values[lowest].item() / 100)
        longitudes.append(longitude[lowest])
    return longitudes[_FOUR_DAYS - 1], deepest


def _fills(vortex: Vortex, response: xr.Dataset) -> Finding | None:
    if vortex.wind or vortex.depth_hpa <= 0:
        return None
    field = response[PRESSURE].sel({LEAD: 6 * HOUR})
    depth = -field.values[Grid.of(field).nearest_point(*vortex.place)].item() / 100
    said = f"from {vortex.depth_hpa:g} to {depth:.1f} hPa deep in 6 h"
    return Finding("It mostly fills", said, depth, depth < vortex.depth_hpa / 2)


def _spins_up(vortex: Vortex, response: xr.Dataset) -> Finding | None:
    if vortex.wind or vortex.depth_hpa <= 0 or abs(vortex.place[0]) < _TROPICS:
        return None
    u, v = (response[name].sel({LEAD: 6 * HOUR, "level": 500}) for name in WIND)
    away = distance_km(to_xyz(*Grid.of(u).points()), to_xyz(*vortex.place))
    spin = vorticity(u, v).ravel()[away <= max(vortex.radius_km, away.min())].mean()
    # By Stokes's theorem, this is the mean wind around that disc.
    speed = float(np.sign(vortex.place[0]) * spin * 500 * vortex.radius_km)
    said = f"{speed:+.1f} m/s around it at 500 hPa after 6 h"
    return Finding("A cyclonic wind spins up", said, speed, speed > vortex.depth_hpa / 16)


def _cools_back(warming: Warming, response: xr.Dataset) -> Finding | None:
    left = float(area_mean(response["temperature"].sel({LEAD: 5 * DAY, "level": 850})))
    said = f"{left:+.1f} of {warming.kelvin:+g} °C is left at 850 hPa on day 5"
    holds = bool(warming.kelvin) and 0 < left / warming.kelvin < 0.9
    return Finding("It fades slowly", said, left, holds)


def _grows_fast(butterfly: Butterfly, response: xr.Dataset) -> Finding | None:
    if not 0 < abs(butterfly.size) <= 1e-3:
        return None
    early, late = (
        sum(float(area_mean(response[name].sel({LEAD: lead, "level": 300}) ** 2)) for name in WIND)
        for lead in (6 * HOUR, DAY)
    )
    growth = late / early if early else float("nan")
    said = f"its energy at 300 hPa goes ×{growth:,.1f} from +6 to +24 h"
    return Finding("It grows faster than storms do", said, growth, growth > _BEYOND_STORMS)


def _is_in_a_storm_track(place: Place) -> bool:
    return _STORM_TRACKS[0] <= abs(place[0]) <= _STORM_TRACKS[1]


def _east_of(place: Place, longitude: Any) -> Any:
    return (longitude - place[1] + 180) % 360 - 180


_DENIALS = {
    "It is carried away": "It stays in place",
    "Low westerlies to the west": "No low westerlies to the west",
    "High easterlies to the west": "No high easterlies to the west",
    "A Kelvin wave's low easterlies to the east": "No Kelvin wave's low easterlies to the east",
    "It moves east": "It does not move far east",
    "It deepens": "It does not deepen",
    "It mostly fills": "It does not mostly fill",
    "A cyclonic wind spins up": "Hardly any cyclonic wind spins up",
    "It fades slowly": "It does not fade slowly",
    "It grows faster than storms do": "It grows no faster than storms do",
}
_TESTS: dict[type, tuple[Callable[[Any, xr.Dataset], Finding | None], ...]] = {
    Bump: (_leaves,),
    Heating: (
        _inflow("Low westerlies to the west", 850, (-50, -10), 1),
        _inflow("High easterlies to the west", 200, (-50, -10), -1),
        _inflow("A Kelvin wave's low easterlies to the east", 850, (45, 90), -1),
    ),
    Vortex: (_moves_east, _deepens, _fills, _spins_up),
    Warming: (_cools_back,),
    Butterfly: (_grows_fast,),
}
