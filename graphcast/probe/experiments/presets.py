"""The classic tests of a model's dynamics, and the simulator's own answers to them."""

from dataclasses import dataclass
from functools import cache

import xarray as xr

from graphcast import demo
from graphcast._util.errors import InputError, check_holds
from graphcast._util.netcdf import open_netcdf
from graphcast.graph import area_mean
from graphcast.model.changes import Change
from graphcast.probe.changes.dynamics import PRESSURE, Butterfly, Heating, Vortex, Warming
from graphcast.probe.changes.increments import Bump
from graphcast.probe.experiments.theory import theory_of
from graphcast.weather.grids import PLANE
from graphcast.weather.meaning import Form, marked
from graphcast.weather.origin import SIMULATED


@dataclass(frozen=True)
class Preset:
    """A change, the background that it is made on, and the field and lead that show it best."""

    change: Change
    background: str
    variable: str
    level: int | None
    steps: int

    @property
    def theory(self) -> str:
        return theory_of(self.change)


PRESETS = {
    "warm bump": Preset(Bump((45, 310), 2, 1500), "forecast", "temperature", 500, 4),
    "tropical heating": Preset(Heating((0, 120)), "steady", "u_component_of_wind", 850, 20),
    "cyclone": Preset(Vortex((40, 150)), "steady", PRESSURE, None, 12),
    "geostrophic adjustment": Preset(
        Vortex((40, 150), wind=False), "steady", "geopotential", 500, 1
    ),
    "warmer world": Preset(Warming(2), "forecast", "temperature", 850, 8),
    **{
        f"butterfly {size:g}": Preset(Butterfly(size), "forecast", "v_component_of_wind", 300, 8)
        for size in (0.1, 0.01, 0.001, 0.0001)
    },
}


def simulated_response(preset: str) -> xr.Dataset:
    """Return how the simulator of the demo's Earth responds to a preset: the true answer.

    The simulator is hydrostatic: it takes the change in temperature, wind, humidity and pressure,
    and its heights follow at once, whereas the network gets the change as it is written. The
    heights respond mostly with fast gravity waves, so compare temperature and wind.

    Args:
        preset: A key of `PRESETS`.

    Returns:
        Experiment minus control in SI units, for five days from the demo's first initial time,
        in a forecast's layout. It has height, temperature and wind at 200, 300, 500 and 850 hPa,
        and sea-level pressure. Each map is rounded to a twelfth of its root-mean-square value or
        a sixtieth of its peak, whichever is more.
    """
    if not (isinstance(preset, str) and preset in PRESETS):
        raise InputError(f"Expected a preset among {', '.join(PRESETS)}; got {preset!r}.")
    response = unpacked(_responses().sel(preset=preset, drop=True))
    return marked(response, form=Form.DIFFERENCE).assign_attrs({SIMULATED: "yes"})


def unpacked(packed: xr.Dataset) -> xr.Dataset:
    """Return bundled responses in SI units. Each map is stored as multiples of its own unit."""
    names = [name for name in map(str, packed) if not name.endswith("_unit")]
    return xr.Dataset({name: packed[name] * packed[f"{name}_unit"] for name in names})


def pattern_correlation(one: xr.DataArray, other: xr.DataArray) -> xr.DataArray:
    """Measure how alike two responses are, whatever their sizes.

    Args:
        one: A difference between two runs, with the axes latitude and longitude.
        other: Another on the same grid. Only the leads and levels that both have are compared.

    Returns:
        The area-weighted, uncentred correlation over the globe, from −1 to 1, on the other axes.
    """
    check_holds(PLANE, "a field", one=one, other=other)
    one, other = (field.astype(float) for field in xr.align(one, other))
    if apart := [dim for dim, size in one.sizes.items() if not size]:
        raise InputError(f"The two responses have no {apart[0]} in common.")
    return area_mean(one * other) / (area_mean(one**2) * area_mean(other**2)) ** 0.5


@cache
def _responses() -> xr.Dataset:
    return open_netcdf(demo.RESPONSES).load()
