"""How far bfloat16 strays from float32 in the demo's z500, beside the forecast's own error.

python -m benchmarks.drift [--device D]
"""

import argparse

import xarray as xr

import graphcast
from graphcast import probe
from graphcast.probe.experiments.runs import side_by_side
from graphcast.weather.times import HOUR

DAM = 98.0665


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device")
    device, weather = parser.parse_args().device, graphcast.open_weather("demo").load()
    starts = weather.time.values[1:-40:12]

    def z500(precision: str) -> xr.Dataset:
        model = graphcast.load("demo", device=device, precision=precision)
        return model.forecast(weather, starts, 40)[["geopotential"]].sel(level=[500])

    exact, rough = z500("float32"), z500("bfloat16")
    drift = probe.effect(side_by_side(exact, rough))
    errors = (
        graphcast.score(forecast, weather).isel(metric=0, region=0) for forecast in (exact, rough)
    )
    print(f"Global RMS in dam, over {len(starts)} dates, at 1, 3, 5 and 10 days")
    for name, values in zip(
        ("drift", "float32 error", "bfloat16 error"), (drift, *errors), strict=True
    ):
        by_day = values.geopotential.sel(
            prediction_timedelta=[24 * n * HOUR for n in (1, 3, 5, 10)]
        )
        print(f"{name:15}", *(f"{value / DAM:.3f}" for value in by_day.values.ravel()))


if __name__ == "__main__":
    main()
