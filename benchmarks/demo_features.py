"""The demo's features, causes and optimised initial state, with their times.

python -m benchmarks.demo_features
"""

from typing import Any

import numpy as np
import torch
import xarray as xr

import graphcast
from benchmarks.machine import peak_memory, timed
from graphcast import Model, probe
from graphcast.weather.variables import GRAVITY

INIT = np.datetime64("2010-01-12T00", "ns")
TARGET: dict[str, Any] = {"variable": "temperature", "level": 500, "place": (45, 310)}


def optimised(model: Model, weather: xr.Dataset, init: np.datetime64 = INIT) -> np.ndarray:
    """Return z500's RMSE in m at days 3 and 5, from the given input and from the optimised one."""
    starts = weather, model.optimise_initial(weather, init, 12, iterations=15)
    scores = (
        graphcast.score(model.forecast(s, init, 20)[["geopotential"]], weather) for s in starts
    )
    errors = [s.geopotential.sel(metric="rmse", region="global", level=500) for s in scores]
    return np.array(errors)[:, [11, 19]] / GRAVITY


def silenced(model: Model, weather: xr.Dataset, init: np.datetime64 = INIT) -> dict[str, float]:
    """Return how far a value moves without the 10 messages that raise it most, or random ones."""
    found = model.attribute(weather, init, **TARGET)
    contributions = found.processor.values[0]
    at = {"latitude": found.target_latitude, "longitude": found.target_longitude, "level": 500}

    def without(messages: np.ndarray) -> float:
        gates = torch.ones(contributions.size)
        gates[messages.copy()] = 0
        by_layer = gates.reshape(*contributions.shape, 1).to(model.device)
        hook = probe.Hook("processor_messages", lambda s: s.values * by_layer[s.layer - 1, s.rows])
        runs = model.experiment(weather, init, 1, changes=hook)
        return runs.temperature.sel(at).diff("run").item()

    top, random = np.argsort(-contributions.ravel())[:10], np.random.default_rng(0)
    nearby = np.argsort(-abs(contributions.ravel()))[:1000]
    pools = {"random": np.flatnonzero(contributions), "random of the top 1,000": nearby}
    return {"predicted": -contributions.ravel()[top].sum(), "top": without(top)} | {
        name: sum(abs(without(random.choice(pool, 10, replace=False))) for _ in range(5)) / 5
        for name, pool in pools.items()
    }


def learned(activations: xr.Dataset) -> float:
    """Return the variance explained on the last 6 days, by a dictionary of the first 13."""
    features = probe.Dictionary.fit(activations.isel(time=slice(52)), features=512, active=16)
    return features.explained(activations.isel(time=slice(56, None))).item()


def main() -> None:
    model, weather = graphcast.load("demo"), graphcast.open_weather("demo").load()
    seconds, errors = timed(lambda: optimised(model, weather))
    print(f"z500 RMSE at days 3 and 5, before and after: {errors.round(1).tolist()} m")
    print(f"  with both forecasts: {seconds:.0f} s, peak {peak_memory() / 1e9:.2f} GB")
    print("silencing, K:", {name: f"{k:.2g}" for name, k in silenced(model, weather).items()})
    print(
        "share by level:", model.attribute(weather, INIT, **TARGET).share_by_level.values.round(3)
    )

    dates = weather.time.values[1:]
    step, _ = timed(lambda: model.forecast(weather, dates, 1))
    collecting, activations = timed(lambda: model.activations(weather, dates, layers=4))
    print(f"a date's activations: {collecting / step:.2f} steps")
    seconds, explained = timed(lambda: learned(activations))
    print(f"a new dictionary: {explained:.1%} explained, {seconds:.0f} s")
    features = probe.Dictionary.load("demo")
    found = probe.match_features(features, activations, weather)
    live = found.sel(feature=found.density > 0)
    print(
        f"the bundled one: {features.explained(activations).item():.1%} explained, "
        f"{live.sizes['feature']} fire, {int(live.is_clear.sum())} are clear, "
        f"{int((abs(live.correlation) > abs(live.channel_correlation)).sum())} beat the channel"
    )
    table = live[["match", "correlation", "channel_correlation", "fixed_share"]].to_dataframe()
    print(table.sort_values("correlation", key=abs, ascending=False).head(8).round(2))
    print("the best for rain:", found.correlations.sel(field="6-hour precipitation").max().item())


if __name__ == "__main__":
    main()
