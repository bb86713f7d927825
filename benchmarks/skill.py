"""A model's RMSE over persistence's, its layers' response to the weather, and its speed.

python -m benchmarks.skill
python -m benchmarks.skill --model M --data PATH --after TIME --variable NAME
"""

import argparse
import time

import numpy as np
import xarray as xr

import graphcast
from graphcast.weather.times import HOUR, parse_time

LEAD_HOURS = [6, 24, 72, 120]


def skill(
    model: graphcast.Model, weather: xr.Dataset, variable: str, every: int = 2
) -> xr.DataArray:
    """By lead, over the initial times that have truth throughout; at 500 hPa if on levels."""
    steps = LEAD_HOURS[-1] // 6
    times = model.check(weather).initial_times[:-steps:every]
    forecasts = [model.forecast(weather, init, steps)[[variable]] for init in times]
    forecast = xr.concat(forecasts, "time").sel(prediction_timedelta=HOUR * np.array(LEAD_HOURS))
    ours, persistence = (
        graphcast.score(candidate, weather)[variable].sel(metric="rmse", region="global")
        for candidate in (forecast, graphcast.persistence(weather, forecast))
    )
    ratio = ours / persistence
    return ratio.sel(level=500) if "level" in ratio.dims else ratio


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="demo")
    parser.add_argument("--data", action="append")
    parser.add_argument("--after", type=parse_time, help="use only the frames later than this")
    parser.add_argument("--variable", default="geopotential")
    options = parser.parse_args()

    began = time.perf_counter()
    model, weather = graphcast.load(options.model), graphcast.open_weather(options.data or "demo")
    model.forecast(weather, steps=40)
    print(f"{model!r}\nloading and a 10-day forecast: {time.perf_counter() - began:.1f} s")
    if options.after is not None:
        weather = weather.sel(time=weather.time > options.after)
    ratios = skill(model, weather.load(), options.variable)
    print(
        f"{options.variable} RMSE over persistence's, from {ratios.initial_times[0].item()} times:"
    )
    for hours, ratio in zip(LEAD_HOURS, ratios.values, strict=True):
        print(f"  {hours:3} h  {ratio:.2f}")
    shares = model.trace(weather).weather_share.values[1:]
    print(
        "share of each layer's update that depends on the weather:", *(f"{s:.0%}" for s in shares)
    )


if __name__ == "__main__":
    main()
