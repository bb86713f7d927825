"""Simulate ordinary weather, and twin runs that branch from it with random changes.

A twin lasts a day. It has 24 random bumps in each of some of temperature, wind, humidity and
pressure, which come alone, with their hydrostatic heights or in geostrophic balance. Or its whole
air is warmer or colder.
"""

import numpy as np
import xarray as xr
from simulated_earth import LEVELS, Earth

from graphcast.graph.sphere import EARTH_RADIUS_KM, Grid, distance_km, normalised, to_xyz
from graphcast.weather.times import LEAD, STEP

T, Q, P = "temperature", "specific_humidity", "mean_sea_level_pressure"
U, V = "u_component_of_wind", "v_component_of_wind"
NEAR_SURFACE = {"2m_temperature": T, "10m_u_component_of_wind": U, "10m_v_component_of_wind": V}
SIZES = {T: 4.0, U: 6.0, V: 6.0, Q: 0.4, P: 600.0}  # the largest bumps; humidity's is a share
BUMPS, RADII_KM = 24, (900, 2800)
DAYS_BETWEEN_TWINS = 2

# The variables that a twin changes, what the network's input shows, and the share of twins.
# "alone" shows only those variables, as `probe.Bump` does. "hydrostatic" adds the heights that
# follow from them. "balanced" also gives those heights their geostrophic wind.
KINDS = (
    ((T,), "alone", 0.32),
    ((T, Q), "alone", 0.08),
    ((T, Q), "hydrostatic", 0.10),
    ((U, V, Q), "alone", 0.14),
    ((P,), "alone", 0.05),
    ((P, T), "hydrostatic", 0.10),
    ((P, T), "balanced", 0.15),
    ((), "hydrostatic", 0.06),  # a warmer or colder world
)


def simulate(earth: Earth, days: int, seed: int) -> tuple[xr.Dataset, xr.Dataset]:
    """Return the ordinary weather, and one-day twins in the layout that `train` takes."""
    random = np.random.default_rng(seed)
    ordinary, twins = [], []
    for day in range(DAYS_BETWEEN_TWINS, days + 1, DAYS_BETWEEN_TWINS):
        ordinary.append(earth.run(DAYS_BETWEEN_TWINS))
        if day < days:
            twins.append(random_twin(earth, ordinary[-1].isel(time=[-2, -1]), random))
        print(f"Day {day} of {days}", flush=True)
    return xr.concat(ordinary, "time").merge(earth.statics), xr.concat(twins, "time")


def random_twin(earth: Earth, inputs: xr.Dataset, random: np.random.Generator) -> xr.Dataset:
    names, shown, _ = KINDS[random.choice(len(KINDS), p=[share for *_, share in KINDS])]
    now = inputs.isel(time=-1, drop=True)
    added = xr.Dataset({name: SIZES[name] * bumps(now[name], random) for name in names})
    if Q in names:
        added[Q] = added[Q].clip(-0.8, 0.8) * now[Q]
    if not names:
        kelvin = random.uniform(-4, 4)
        added = xr.Dataset({T: xr.full_like(now[T], kelvin), Q: np.expm1(0.07 * kelvin) * now[Q]})
    if shown == "balanced":
        with earth.branch():
            added = added.merge(geostrophic_wind(earth.add(added).geopotential + 0 * now[T]))
    with earth.branch():
        followed = earth.add(added)
        frames = earth.run(1)
    if shown != "alone":
        added = followed.assign(
            {
                name: followed[aloft].isel(level=-1, drop=True)
                for name, aloft in NEAR_SURFACE.items()
            }
        )
    changed = inputs.assign({name: inputs[name] + added[name] for name in added})
    twin = xr.concat([changed, frames], "time").astype("float32").rename(time=LEAD)
    twin = twin.assign_coords({LEAD: np.arange(-1, 5) * STEP})
    return twin.expand_dims(time=inputs.time.values[-1:])


def bumps(like: xr.DataArray, random: np.random.Generator) -> xr.DataArray:
    """Return a sum of squared-cosine bumps of up to ±1: on all levels, on one, or in a layer."""
    grid = Grid.of(like)
    points = to_xyz(*grid.points()).reshape(*grid.shape, 3)
    total = np.zeros(like.shape)
    for centre in normalised(random.normal(size=(BUMPS, 3))):
        away = (distance_km(points, centre) / random.uniform(*RADII_KM)).clip(max=1)
        bump = random.uniform(-1, 1) * np.cos(np.pi / 2 * away) ** 2
        if "level" in like.dims:
            depth_hpa = random.choice([np.inf, 300, 1], p=[0.6, 0.3, 0.1])
            profile = np.exp(-(((LEVELS - random.choice(LEVELS)) / depth_hpa) ** 2))
            bump = profile[:, None, None] * bump
        total += bump
    return like.copy(data=total)


def geostrophic_wind(geopotential: xr.DataArray) -> xr.Dataset:
    """The balance fades towards the equator, where it does not hold, and at the poles."""
    latitude = np.radians(geopotential.latitude)
    sine, metres_per_degree = np.sin(latitude), np.radians(1000 * EARTH_RADIUS_KM)
    over_coriolis = sine**3 / (sine**4 + 0.3**4) / (2 * 7.292e-5) / metres_per_degree
    east = geopotential.roll(longitude=-1) - geopotential.roll(longitude=1)
    east /= 2 * 360 / geopotential.sizes["longitude"] * np.cos(latitude).clip(min=0.2)
    north = geopotential.differentiate("latitude")
    return xr.Dataset({U: -north * over_coriolis, V: east * over_coriolis})
