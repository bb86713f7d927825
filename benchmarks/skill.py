"""A model's RMSE over the baselines', its layers' response to the weather, and its speed.

python -m benchmarks.skill
python -m benchmarks.skill --model M --data PATH --after TIME --variable NAME
"""

import argparse
import time

import numpy as np
import xarray as xr

import graphcast
from graphcast.verify.tables import one_field
from graphcast.weather.opening import Sources
from graphcast.weather.times import HOUR, parse_time

LEAD_HOURS = [6, 24, 72, 120]


def skill(
    model: graphcast.Model,
    weather: xr.Dataset,
    variable: str,
    every: int = 2,
    climatology: Sources | None = None,
) -> xr.DataArray:
    """On (contender, lead), over the initial times that have truth throughout; at 500 hPa."""
    steps = LEAD_HOURS[-1] // 6
    times = model.check(weather).initial_times[:-steps:every]
    forecasts = [model.forecast(weather, init, steps)[[variable]] for init in times]
    forecast = xr.concat(forecasts, "time").sel(prediction_timedelta=HOUR * np.array(LEAD_HOURS))
    scores = graphcast.Evaluation(forecast, weather, climatology).scores()
    own = one_field(scores, variable, 500).sel(estimate="value", region="global")
    return 1 + own.sel(metric="rmse_skill").drop_sel(contender="forecast")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="demo")
    parser.add_argument("--data", action="append")
    parser.add_argument(
        "--after",
        type=parse_time,
        help="score later frames; the mean of earlier ones is the climatology",
    )
    parser.add_argument("--variable", default="geopotential")
    options = parser.parse_args()

    began = time.perf_counter()
    model, weather = graphcast.load(options.model), graphcast.open_weather(options.data or "demo")
    model.forecast(weather, steps=40)
    print(f"{model!r}\nloading and a 10-day forecast: {time.perf_counter() - began:.1f} s")
    climatology: Sources = "demo"
    if options.after is not None:
        climatology = weather.sel(time=slice(None, options.after)).mean("time")
        weather = weather.sel(time=weather.time > options.after)
    ratios = skill(model, weather.load(), options.variable, climatology=climatology)
    print(f"{options.variable} from {ratios.initial_times[0].item()} times, at {LEAD_HOURS} h")
    for row in ratios:
        print(f"  RMSE over {row.contender.item():12}", *(f"{ratio:.3f}" for ratio in row.values))
    shares = model.trace(weather).weather_share.values[1:]
    print(
        "share of each layer's update that depends on the weather:", *(f"{s:.0%}" for s in shares)
    )


if __name__ == "__main__":
    main()
