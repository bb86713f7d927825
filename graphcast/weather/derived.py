"""Derive fields from others, lazily."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError, check_type
from graphcast.weather.coverage import near_storms
from graphcast.weather.grids import PLANE
from graphcast.weather.lazy import Indexer, filled_levels, lazy_variable
from graphcast.weather.meaning import Form, Meaning
from graphcast.weather.origin import credited
from graphcast.weather.physics import (
    column_integral,
    divergence,
    geostrophic_wind,
    relative_humidity,
    vorticity,
)
from graphcast.weather.provenance import left_out_of
from graphcast.weather.variables import presented

WIND = "u_component_of_wind", "v_component_of_wind"
SURFACE_WIND = "10m_u_component_of_wind", "10m_v_component_of_wind"
TRANSPORT, COLUMN_WATER = "vapour_transport", "column_water"
MOIST_LEVELS = "three levels that span 850–500 hPa"


@dataclass(frozen=True)
class Recipe:
    inputs: tuple[str, ...]
    compute: Callable[..., np.ndarray]  # of the inputs, each (…, [level,] latitude, longitude)
    column: Callable[[list[int]], list[int]] | None = None  # the levels that it reduces, if any
    column_needs: str = ""
    linear: bool = False  # then it can be derived from means and differences too
    local: bool = True  # whether a point's value needs no neighbours


def derive(weather: xr.Dataset, name: str) -> xr.DataArray:
    """Return a field by name, deriving it if the data does not have it.

    Vorticity, divergence and the geostrophic wind are centred differences, and the last is NaN at
    the poles. The ageostrophic wind is the wind less the geostrophic wind. Relative humidity is
    over liquid water. The thickness is the geopotential at 500 hPa, less that at 1000 hPa or the
    lowest level from 850 hPa down. Vapour transport is |∫ q (u, v) dp| / g and column water is ∫ q
    dp / g, by the trapezoidal rule over the levels that there are from 1000 to 300 hPa.

    Args:
        weather: A dataset from `open_weather`, or a forecast.
        name: A variable of the data, or one of "wind_speed" and "10m_wind_speed" in m/s,
            "vorticity" and "divergence" in s⁻¹, "thickness" in m² s⁻², "vapour_transport" in
            kg m⁻¹ s⁻¹, "column_water" in kg m⁻² and "relative_humidity" in per cent. In m/s there
            are also "geostrophic_wind_speed", "u_component_of_geostrophic_wind" and the same for
            "v" and for "ageostrophic", which are NaN within 10° of the equator.

    Returns:
        The field, which is lazy if it is derived. Those of a whole column have no `level`. A
        cyclone's wind, pressure and radii are NaN away from cyclones.

    Raises:
        InputError: The data lacks the field, and what it is derived from.
    """
    check_type(xr.Dataset, "a dataset, such as `open_weather` returns", weather=weather)
    check_type(str, "a variable's name", name=name)
    if name in weather:
        if name not in (meaningful := near_storms(weather)):
            raise InputError(f"{name} cannot be shown: {left_out_of(meaningful)[name]}.")
        return meaningful[name]
    if reason := why_not(weather, name):
        raise InputError(f"There is no {name}: the data {reason}.")
    recipe = RECIPES[name]
    inputs = [weather[source] for source in recipe.inputs]
    if recipe.column:
        inputs = [field.sel(level=levels_of(weather, name)) for field in inputs]
    like = inputs[0].isel(level=0, drop=True) if recipe.column else inputs[0]
    sizes = {dim: like.sizes[dim] for dim in like.dims if dim not in ("level", *PLANE)}
    sizes |= {axis: like.sizes[axis] for axis in ("level", *PLANE) if axis in like.dims}
    values = lazy_variable(sizes, partial(_read, recipe, inputs))
    given = Meaning.of(inputs[0])
    of_means = bool(given.over_time or given.over_members) and not recipe.linear
    values.attrs = replace(given, name=name, is_from_statistics=of_means).attributes
    return credited(like.coords.to_dataset().assign({name: values})[name], weather)


def why_not(weather: xr.Dataset, name: str) -> str:
    """Return why a field is unavailable, such as "lacks specific_humidity", or "" if it is not."""
    if name in weather:
        return ""
    if name not in RECIPES:
        return f"lacks {name}"
    recipe = RECIPES[name]
    if absent := [source for source in recipe.inputs if source not in weather]:
        return f"lacks {', '.join(absent)}"
    given = [Meaning.of(weather[source]) for source in recipe.inputs]
    for one in given:
        is_usable = one.is_typical or (recipe.linear and one.qualifier == Form.DIFFERENCE)
        if one.qualifier and not (is_usable and len({m.qualifier for m in given}) == 1):
            return f"has only the {one.qualifier} of {one.name}"
    return f"lacks {recipe.column_needs}" if recipe.column and not levels_of(weather, name) else ""


def is_aloft(weather: xr.Dataset, name: str) -> bool:
    if name in weather:
        return "level" in weather[name].dims
    return presented(name).kind == "aloft"


def levels_of(weather: xr.Dataset, name: str) -> list[int]:
    """Return the levels that go into a derived field of a whole column, or [] for any other."""
    column = RECIPES[name].column if name in RECIPES and name not in weather else None
    return column(shared_levels(name, weather)) if column else []


def shared_levels(name: str, *datasets: xr.Dataset) -> list[int]:
    """Return the levels at which each of the datasets has all of a derived field's inputs."""
    fields = [data.get(source) for data in datasets for source in RECIPES[name].inputs]
    each = [
        set(filled_levels(field).tolist()) if field is not None and "level" in field.dims else set()
        for field in fields
    ]
    return sorted(set.intersection(*each))


def _speed(u: xr.DataArray, v: xr.DataArray) -> np.ndarray:
    return np.hypot(u.values, v.values)


def _transport(q: xr.DataArray, u: xr.DataArray, v: xr.DataArray) -> np.ndarray:
    return np.hypot(*(column_integral(q.values * wind.values, q.level.values) for wind in (u, v)))


def _column_water(q: xr.DataArray) -> np.ndarray:
    return column_integral(q.values, q.level.values)


def _of_the_balance(part: str, *inputs: xr.DataArray) -> np.ndarray:
    """Return "u", "v" or "speed" of the geostrophic wind, or given the wind, the ageostrophic."""
    geopotential, *wind = inputs
    u, v = geostrophic_wind(geopotential)
    if wind:
        u, v = wind[0].values - u, wind[1].values - v
    return np.hypot(u, v) if part == "speed" else u if part == "u" else v


def _balance_recipes(kind: str, inputs: tuple[str, ...]) -> dict[str, Recipe]:
    names = {"speed": f"{kind}_wind_speed"}
    names |= {part: f"{part}_component_of_{kind}_wind" for part in "uv"}
    return {
        name: Recipe(inputs, partial(_of_the_balance, part), linear=part != "speed", local=False)
        for part, name in names.items()
    }


def _thickness(geopotential: xr.DataArray) -> np.ndarray:
    return -np.diff(geopotential.values, axis=-3).squeeze(-3)


def _moist_levels(levels: list[int]) -> list[int]:
    moist = [level for level in levels if 300 <= level <= 1000]
    return moist if len(moist) >= 3 and moist[0] <= 500 and moist[-1] >= 850 else []


def _lower_half(levels: list[int]) -> list[int]:
    low = [level for level in levels if 850 <= level <= 1000]
    return [500, low[-1]] if low and 500 in levels else []


def _read(recipe: Recipe, inputs: list[xr.DataArray], at: Indexer) -> np.ndarray:
    order = [
        *(dim for dim in at if dim not in PLANE),
        *(["level"] if recipe.column else []),
        *PLANE,
    ]

    def computed(part: Mapping) -> np.ndarray:
        return recipe.compute(*(field.isel(part).compute().transpose(*order) for field in inputs))

    if recipe.local:
        return computed(at)
    # Differences need whole maps. A few at a time, so that a point does not cost all the globes.
    positions = {dim: np.arange(inputs[0].sizes[dim])[where] for dim, where in at.items()}
    rows, columns = (positions[axis] for axis in PLANE)
    levels = {dim: at[dim] for dim in at if dim == "level"}
    values = np.empty([len(own) for own in positions.values()], np.float32)
    outer = [dim for dim in at if dim not in ("level", *PLANE)]
    for frame in np.ndindex(values.shape[: len(outer)]):
        place = tuple(slice(i, i + 1) for i in frame)
        part = levels | {dim: positions[dim][i] for dim, i in zip(outer, place, strict=True)}
        values[place] = computed(part)[..., rows, :][..., columns]
    return values


RECIPES = {
    "wind_speed": Recipe(WIND, _speed),
    "10m_wind_speed": Recipe(SURFACE_WIND, _speed),
    "vorticity": Recipe(WIND, vorticity, linear=True, local=False),
    "thickness": Recipe(
        ("geopotential",), _thickness, _lower_half, "500 hPa or a level from 850 hPa down", True
    ),
    TRANSPORT: Recipe(("specific_humidity", *WIND), _transport, _moist_levels, MOIST_LEVELS),
    COLUMN_WATER: Recipe(("specific_humidity",), _column_water, _moist_levels, MOIST_LEVELS, True),
    "relative_humidity": Recipe(("specific_humidity", "temperature"), relative_humidity),
    "divergence": Recipe(WIND, divergence, linear=True, local=False),
    **_balance_recipes("geostrophic", ("geopotential",)),
    **_balance_recipes("ageostrophic", ("geopotential", *WIND)),
}
