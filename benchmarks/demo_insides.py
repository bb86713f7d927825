"""What the probes find in the demo model, as means over initial times three days apart.

python -m benchmarks.demo_insides
"""

from collections import defaultdict

import numpy as np
import xarray as xr

import graphcast
from graphcast import probe
from graphcast.model import Change
from graphcast.weather.times import STEP

DAM = 98.0665


def findings(model: graphcast.Model, weather: xr.Dataset, init: np.datetime64) -> dict:
    def z500(dataset: xr.Dataset) -> xr.DataArray:
        return dataset.geopotential.sel(level=500)

    def error_ratio(change: Change) -> float:
        runs = model.experiment(weather, init, 12, changes=change)[["geopotential"]]
        control, changed = (z500(graphcast.score(runs.isel(run=i), weather)) for i in (0, 1))
        return (changed / control)[0, 0, -1].item()

    trace, decoded = model.trace(weather, init), model.decode_early(weather, init)[["geopotential"]]
    now, later = (weather.sel(time=time) for time in (init, init + STEP))
    fields = {"z500": z500(now), "its change": z500(later) - z500(now)}
    fields["v500"] = now.v_component_of_wind.sel(level=500)
    return {
        "weather share by layer": trace.weather_share[1:],
        "message response by level": probe.messages_by_level(trace).mean("layer"),
        "three components' share": probe.principal_components(trace).explained.sum(),
        **{f"probe R² of {n}": probe.linear_probe(trace, field).r2 for n, field in fields.items()},
        "z500 RMSE by layer, dam": [
            z500(graphcast.score(decoded.sel(layer=n), weather))[0, 0, 0] / DAM
            for n in decoded.layer
        ],
        "3-day error, levels 0-2 silenced": error_ratio(probe.Silence([0, 1, 2])),
        "3-day error, level 3 silenced": error_ratio(probe.Silence(3)),
        "3-day error, each layer skipped": [error_ratio(probe.Skip(n)) for n in range(1, 9)],
    }


def main() -> None:
    model, weather = graphcast.load("demo"), graphcast.open_weather("demo").load()
    found = defaultdict(list)
    for init in model.check(weather).initial_times[:-12:12]:
        for name, values in findings(model, weather, init).items():
            found[name].append(np.asarray(values))
    for name, values in found.items():
        print(f"{name} ({len(values)} dates): {np.mean(values, axis=0).round(2)}")


if __name__ == "__main__":
    main()
