"""The changes of the classic tests of a model's dynamics."""

from dataclasses import dataclass

import numpy as np

from graphcast._util.errors import InputError, check_finite
from graphcast.graph.sphere import Place, check_place, to_xyz
from graphcast.model.rollout import Frame
from graphcast.model.step import Step
from graphcast.probe.arguments import distances
from graphcast.probe.changes.increments import Increment, Increments, input_called
from graphcast.weather import physics
from graphcast.weather.derived import SURFACE_WIND, WIND
from graphcast.weather.physics import GAS_CONSTANT, GEOSTROPHIC_FROM
from graphcast.weather.variables import describe

PRESSURE, HUMIDITY = "mean_sea_level_pressure", "specific_humidity"
_HEATING_TOP_HPA, _HEATING_HALF_WIDTHS = 200, (15, 45)  # degrees of latitude and longitude
_SEA_LEVEL_DENSITY = 1.25  # kg/m³
_SURFACE_DRAG = 0.7  # the 10 m wind over the geostrophic wind
_BALANCED_FROM = 20  # degrees of latitude


@dataclass(frozen=True)
class Heating(Increment):
    """A change that heats the air around a place at every step, as tropical rain does.

    It acts at 200 hPa and below, and fades as a cosine to 0 at 15° to the north and south and 45°
    to the east and west.

    Args:
        place: The centre, as (latitude, longitude) in degrees.
        kelvin_per_day: The rate at the centre. A negative one cools.
    """

    place: Place
    kelvin_per_day: float = 0.1

    every_step = True

    def increments(self, step: Step, frame: Frame) -> Increments:
        check_place(self.place)
        check_finite(kelvin_per_day=self.kelvin_per_day)
        name, (latitude, longitude) = input_called(step, "temperature"), step.graph.grid.points()
        offsets = latitude - self.place[0], (longitude - self.place[1] + 180) % 360 - 180
        away = np.hypot(*(d / half for d, half in zip(offsets, _HEATING_HALF_WIDTHS, strict=True)))
        shape = np.outer(np.cos(np.pi / 2 * away) * (away < 1), _levels(step) >= _HEATING_TOP_HPA)
        if not shape.any():
            raise InputError("The model has no grid point or level where this would heat.")
        return {name: self.kelvin_per_day / 4 * shape}


@dataclass(frozen=True)
class Vortex(Increment):
    """A change that adds a low to both input frames, in hydrostatic and geostrophic balance.

    It is Gaussian, strongest near 450 hPa, and fades in the stratosphere. So it is cold below and
    warm above, like a mature cyclone. A model gets those of its fields that it takes in.

    Args:
        place: The centre, as (latitude, longitude) in degrees, at least 20° from the equator.
        depth_hpa: The fall of sea-level pressure at the centre. A negative one makes a high.
        radius_km: The distance at which it has faded by a factor of e.
        wind: Whether it comes with its geostrophic wind. Without, it has to adjust, and can be
            at any latitude.
    """

    place: Place
    depth_hpa: float = 8.0
    radius_km: float = 1000
    wind: bool = True

    def increments(self, step: Step, frame: Frame) -> Increments:
        check_finite(depth_hpa=self.depth_hpa)
        points = to_xyz(*step.graph.grid.points())
        away = distances(points, self.place, self.radius_km, "grid point")[:, None]
        pressure = -100 * float(self.depth_hpa) * np.exp(-(away**2))
        at_sea_level = pressure / _SEA_LEVEL_DENSITY
        height = np.log(1000 / _levels(step))  # in scale heights
        fading = np.exp(-((height / 1.5) ** 2))
        profile, slope = (1 + height) * fading, (1 - (1 + height) * height / 1.125) * fading
        added = {
            PRESSURE: pressure,
            "geopotential": at_sea_level * profile,
            "temperature": at_sea_level * slope / GAS_CONSTANT,
            "2m_temperature": at_sea_level / GAS_CONSTANT,
        }
        if self.wind:
            gradient = -2 * away / (1000 * float(self.radius_km)) * at_sea_level
            winds = self._geostrophic(points, gradient[:, 0])
            for aloft, surface, values in zip(WIND, SURFACE_WIND, winds, strict=True):
                added |= {
                    aloft: np.outer(values, profile),
                    surface: _SURFACE_DRAG * values[:, None],
                }
        return _that_it_takes(step, added, needs=("geopotential", PRESSURE))

    def _geostrophic(self, points: np.ndarray, gradient: np.ndarray) -> list[np.ndarray]:
        """Return the eastward and northward wind, given the geopotential's outward gradient."""
        if abs(self.place[0]) < _BALANCED_FROM:
            raise InputError(
                f"A vortex is in geostrophic balance only from {_BALANCED_FROM}° of latitude on. "
                "Choose a place further from the equator."
            )
        around = np.cross(to_xyz(*self.place), points)  # anticlockwise
        around /= np.maximum(np.linalg.norm(around, axis=1, keepdims=True), 1e-12)
        hemisphere, latitude = np.sign(self.place[0]), np.degrees(np.arcsin(points[:, 2]))
        coriolis = hemisphere * physics.coriolis((hemisphere * latitude).clip(GEOSTROPHIC_FROM))
        east = to_xyz(0, 90 + np.degrees(np.arctan2(points[:, 1], points[:, 0])))
        axes = east, np.cross(points, east)
        return [gradient / coriolis * (around * axis).sum(axis=1) for axis in axes]


@dataclass(frozen=True)
class Warming(Increment):
    """A change that warms all the air in both input frames, at constant relative humidity.

    The pressure at the ground stays as it is, and the heights above rise hydrostatically. A model
    gets those of its fields that it takes in.

    Args:
        kelvin: The warming. A negative one cools.
    """

    kelvin: float = 2.0

    def increments(self, step: Step, frame: Frame) -> Increments:
        check_finite(kelvin=self.kelvin)
        added = dict.fromkeys(("temperature", "2m_temperature"), np.array(self.kelvin))
        if "temperature" not in frame or abs(self.kelvin) > 100:  # over 100 K is refused later
            return _that_it_takes(step, added, needs=tuple(added))
        read = {name: values.cpu().numpy().astype(float) for name, values in frame.items()}
        pressure, before = 100 * _levels(step), read["temperature"]
        after, humidity = before + self.kelvin, read.get(HUMIDITY, 0 * before)
        growth = physics.saturation_pressure(after) / physics.saturation_pressure(before)
        vapour = growth * physics.vapour_pressure(humidity, pressure)
        moister = physics.specific_humidity(vapour, pressure)
        warmer = physics.virtual_temperature(after, moister)
        warmer -= physics.virtual_temperature(before, humidity)

        # The hypsometric equation, from the ground up. In log pressure, the ground lies `terrain`
        # above sea level, and the lowest level `lowest` above that.
        upwards = np.argsort(-pressure)
        sea_level, bottom = read.get(PRESSURE, 101_325), upwards[:1]
        terrain = read.get("geopotential_at_surface", 0) / (GAS_CONSTANT * before[:, bottom])
        lowest = np.log(sea_level / pressure[bottom]) - terrain
        layers = (warmer[:, upwards[1:]] + warmer[:, upwards[:-1]]) / 2
        rise = np.cumsum(-np.diff(np.log(pressure[upwards])) * layers, axis=1)
        rise = np.pad(rise, [(0, 0), (1, 0)])
        rise = rise[:, np.argsort(upwards)] + warmer[:, bottom] * lowest
        added[HUMIDITY], added["geopotential"] = moister - humidity, GAS_CONSTANT * rise
        added[PRESSURE] = -sea_level * terrain * warmer[:, bottom] / before[:, bottom]
        return _that_it_takes(step, added, needs=("temperature",))


@dataclass(frozen=True)
class Butterfly(Increment):
    """A change that adds a tiny disturbance everywhere, to both input frames.

    It is the weather's last six-hour change, moved half way round the globe. So it has natural
    shapes and balances, but is unrelated to the weather where it is put. Water is left as it is.

    Args:
        size: Its amplitude, as a share of that change.
    """

    size: float = 1e-3

    def increments(self, step: Step, frame: Frame) -> Increments:
        check_finite(size=self.size)
        state, (rows, columns), added = step.state, step.graph.grid.shape, {}
        for name in step.model.channels.task.weather_inputs:
            if not describe(name).quantity.never_negative:
                change = (state.current[name] - state.previous[name]).nan_to_num()  # 0 on land
                change = change.unflatten(0, (rows, columns))
                added[name] = self.size * change.roll(columns // 2, 1).flatten(0, 1).cpu().numpy()
        if self.size and not any(map(np.any, added.values())):
            raise InputError("A butterfly needs weather that changes, and not a steady background.")
        return added


def _levels(step: Step) -> np.ndarray:
    return np.array(step.model.channels.task.pressure_levels, float)


def _that_it_takes(step: Step, added: Increments, needs: tuple[str, ...]) -> Increments:
    """Keep the increments of the model's inputs, which must include at least one of `needs`."""
    inputs = step.model.channels.task.weather_inputs
    if not set(needs) & set(inputs):
        raise InputError(f"This change needs {' or '.join(needs)}, which the model lacks.")
    return {name: values for name, values in added.items() if name in inputs}
