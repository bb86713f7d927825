"""Give the simulator the changes that the network gets, and keep its own responses."""

from pathlib import Path

import numpy as np
import xarray as xr
from simulated_earth import Earth

import graphcast
from graphcast import probe
from graphcast.model.changes import Change, with_changes
from graphcast.model.step import Step
from graphcast.probe.changes.steady import DAYS, Steady
from graphcast.weather.grids import PLANE
from graphcast.weather.times import LEAD, leads

T, Q, P = "temperature", "specific_humidity", "mean_sea_level_pressure"
U, V = "u_component_of_wind", "v_component_of_wind"
STEPS, FIELDS, LEVELS = 20, ["geopotential", T, U, V, P], [200, 300, 500, 850]
# The default bump is also tried in both storm tracks, at a new place every day.
BUMP_PLACES = (
    *((45, 310), (40, 170), (-50, 60), (45, 200), (-50, 250), (50, 340), (35, 150), (-45, 130)),
    *((40, 290), (-55, 330), (50, 180), (-45, 20), (-50, 190), (55, 20), (45, 150), (-55, 100)),
)


def of_the_presets(earth: Earth, model: graphcast.Model, weather: xr.Dataset) -> xr.Dataset:
    """Return the response to each preset. The Earth is at the weather's first initial time."""
    first = Step.of(model, weather, None, 1)
    steady = Steady.of(model.fit(weather), first.init)
    responses = []
    for preset in probe.PRESETS.values():
        is_steady = preset.background == "steady"
        step = with_changes(first, [steady] if is_steady else [])
        with earth.branch():
            if is_steady:
                earth.hold_the_mean_still(DAYS)
            response = _response(earth, step, preset.change, STEPS)
        responses.append(response[FIELDS].sel(level=LEVELS).expand_dims(time=[first.init]))
    return xr.concat(responses, xr.DataArray(list(probe.PRESETS), dims="preset", name="preset"))


def of_other_bumps(earth: Earth, model: graphcast.Model, weather: xr.Dataset) -> xr.Dataset:
    """Return the response to the default bump after one and three days, on 16 dates."""
    responses, init = [], weather.time.values[1]
    with earth.branch():
        for day, place in enumerate(BUMP_PLACES):
            step = Step.of(model, weather, init + np.timedelta64(day, "D"), 1)
            response = _response(earth, step, probe.Bump(place, 2, 1500), 12)
            chosen = response[[T, V]].sel(level=[300, 500]).isel({LEAD: [3, 11]})
            responses.append(chosen.expand_dims(time=[step.init]))
            earth.run(1)
    latitude, longitude = (("time", degrees) for degrees in np.transpose(BUMP_PLACES))
    return xr.concat(responses, "time").assign_coords(north=latitude, east=longitude)


def write_rounded(responses: xr.Dataset, path: Path) -> None:
    """Write each map as bytes, beside its own unit, since sizes differ a millionfold."""
    packed = xr.Dataset()
    for name, field in responses.items():
        unit = np.maximum(abs(field).max(PLANE) / 60, np.sqrt((field**2).mean(PLANE)) / 12)
        packed[name] = (field / unit).fillna(0).round().astype("int8")
        packed[f"{name}_unit"] = unit
        packed[name].encoding = {"zlib": True, "complevel": 9, "chunksizes": field.shape}
    packed.to_netcdf(path)


def _response(earth: Earth, step: Step, change: Change, steps: int) -> xr.Dataset:
    assert isinstance(change, probe.Increment)
    grid, added = step.graph.grid, xr.Dataset()
    for name, values in change.increments(step, step.state.current).items():
        # The simulator keeps the pressure at the ground through a warming by itself.
        if name in (T, Q, U, V) or (name == P and not isinstance(change, probe.Warming)):
            width = step.model.channels.width(name)
            planes = np.broadcast_to(values, (grid.size, width)).reshape(*grid.shape, width)
            added[name] = (PLANE, planes[..., 0]) if name == P else ((*PLANE, "level"), planes)
    runs = []
    for is_changed in False, True:
        with earth.branch():
            if is_changed and not change.every_step:
                earth.add(added)
            forcing = added if is_changed and change.every_step else None
            runs.append(xr.concat([earth.step(forcing) for _ in range(steps)], LEAD))
    return (runs[1] - runs[0]).assign_coords({LEAD: leads(steps)})
