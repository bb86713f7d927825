"""How the demo responds to changes, beside its simulator; and its noise, water and stability.

python -m benchmarks.demo_dynamics [demo-wn2]
"""

import sys
import warnings

import numpy as np
import xarray as xr

import graphcast
from graphcast import demo, probe, verify
from graphcast.model.changes import with_changes
from graphcast.model.step import Step
from graphcast.probe.experiments.presets import unpacked
from graphcast.weather.times import HOUR, LEAD

DAYS = 24 * HOUR * np.array([1, 3, 5])
NEARBY_FROM = 20  # degrees of latitude, in the bump's hemisphere
NORTHWARD = "v_component_of_wind"


def response(runs: xr.Dataset) -> xr.Dataset:
    return runs.sel(run="experiment", drop=True) - runs.sel(run="control", drop=True)


def on_other_bumps(model: graphcast.Model, weather: xr.Dataset, every: int = 1) -> xr.Dataset:
    """Return, by date, the correlations at days 1 and 3 and the kelvins that are left in place."""
    simulated, rows = unpacked(xr.load_dataset(demo.OTHER_BUMPS)), []
    for time in simulated.time.values[::every]:
        true = simulated.sel(time=[time])
        place = true.north.item(), true.east.item()
        ours = response(model.experiment(weather, time, 12, changes=probe.Bump(place, 2, 1500)))
        row, nearby = xr.Dataset(), np.sign(place[0]) * true.latitude > NEARBY_FROM
        for label, name, level in ("T500", "temperature", 500), ("v300", NORTHWARD, 300):
            pair = [fields[name].sel(level=level, drop=True) for fields in (ours, true)]
            row[label] = probe.pattern_correlation(*pair)
            row[f"{label} nearby"] = probe.pattern_correlation(*(f * nearby for f in pair))
            # This is what a model would score that is perfect nearby, and has no far showers.
            row[f"{label} at best"] = probe.pattern_correlation(pair[1] * nearby, pair[1])
        for label, fields in ("left", ours), ("left in the simulator", true):
            there = fields.temperature.sel(latitude=place[0], longitude=place[1], method="nearest")
            row[label] = abs(there.sel({"level": 300, LEAD: DAYS[1]})).reset_coords(drop=True)
        rows.append(row.reset_coords(drop=True))
    return xr.concat(rows, "time")


def on_a_preset(model: graphcast.Model, weather: xr.Dataset, name: str) -> xr.Dataset:
    preset = probe.PRESETS[name]
    options = {"changes": preset.change, "background": preset.background}
    return response(model.experiment(weather, steps=20, **options))  # type: ignore[arg-type]


def short_wave_power(forecast: xr.Dataset, weather: xr.Dataset) -> float:
    """Return v300's power at wavenumbers 20 to 29 and the last lead, over the truth's."""
    last = forecast.isel({LEAD: [-1]})
    spectra = graphcast.Evaluation(last, weather, variables=[NORTHWARD], levels=[300]).spectra()
    power = spectra[NORTHWARD].sel(estimate="value", wavenumber=slice(20, 29))
    return (power.sel(signal="forecast").sum() / power.sel(signal="truth").sum()).item()


def energy_after_one_step(
    precision: str, weather: xr.Dataset, size: float, name: str = "demo"
) -> float:
    """Return a butterfly's kinetic energy after a step, over its initial one."""
    first = Step.of(graphcast.load(name, precision=precision), weather, None, 1)
    starts = first.state, with_changes(first, [probe.Butterfly(size)]).state
    before, after = (
        sum(
            (a.current[n] - b.current[n]).square().sum() for n in ("u_component_of_wind", NORTHWARD)
        )
        for a, b in (starts, map(first.stepper.step, starts))
    )
    return float(after / before)


def main() -> None:
    model, weather = graphcast.load([*sys.argv, "demo"][1]), graphcast.open_weather("demo").load()
    for name, values in on_other_bumps(model, weather).items():
        print(f"{name}: mean {values.mean('time').values.round(2)}, from", end=" ")
        print(values.min("time").values.round(2), "to", values.max("time").values.round(2))
    for name, preset in probe.PRESETS.items():
        ours, true = on_a_preset(model, weather, name), probe.simulated_response(name)
        pair = (fields[preset.variable].sel({LEAD: DAYS}) for fields in (ours, true))
        alike = probe.pattern_correlation(*pair)
        alike = alike.sel(level=preset.level) if preset.level else alike
        print(f"{name}: correlation at days 1, 3 and 5: {alike.values.ravel().round(2)}")
        for who, fields in ("network", ours), ("simulator", true):
            for found in probe.findings(preset.change, fields):
                print(f"  {who}: {found.claim}: {found.holds}; {found.measured}")

    forecast = model.forecast(weather, weather.time.values[1:50:16], 20)
    print(
        f"v300's short waves at day 5, over the truth's: {short_wave_power(forecast, weather):.2f}"
    )
    for name, values in verify.physics(forecast, weather).drop_vars("in_range").items():
        by_day = (f"{value:.5g}" for value in values.sel({LEAD: DAYS}).mean("time").values)
        print(f"{name} at days 1, 3 and 5:", *by_day, "; analyses", values.analyses)
    print(f"the most negative rain: {1000 * forecast.total_precipitation_6hr.min():.2f} mm")
    with warnings.catch_warnings(record=True) as notes:
        for _ in model.rollout(weather, steps=360):
            if notes:
                break
    print(notes[0].message if notes else "90 days stay in the physical range")
    for precision in "float32", "bfloat16":
        growth = energy_after_one_step(precision, weather, 1e-4, model.name)
        print(f"a butterfly of 1e-4 after one step in {precision}: energy × {growth:.3g}")


if __name__ == "__main__":
    main()
