"""The peak memory of `graphcast forecast` and `graphcast verify`, by the number of initial times.

python -m benchmarks.dates [--dates 20 200] [--steps 4]

The weather is the demo's, repeated to make it long enough.
"""

import argparse
import contextlib
import io
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import graphcast
from benchmarks.machine import peak_memory, timed
from benchmarks.speed import apart
from graphcast.cli import main as command
from graphcast.weather.times import STEP, format_time


def write_weather(path: Path, frames: int) -> np.ndarray:
    demo = graphcast.open_weather("demo").load().astype(np.float32)
    times = demo.time.values[0] + STEP * np.arange(frames)
    longer = demo.isel(time=np.arange(frames) % demo.sizes["time"]).assign_coords(time=times)
    longer.to_netcdf(path)
    return times


def measure(*arguments: object) -> str:
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        seconds, _ = timed(lambda: command(list(map(str, arguments)), standalone_mode=False))
    return f"{peak_memory() / 1e6:.0f} MB, {seconds:.0f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dates", type=int, nargs="+", default=[20, 200])
    parser.add_argument("--steps", type=int, default=4)
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        data = Path(folder, "weather.nc")
        times = apart(write_weather, data, max(options.dates) + options.steps + 1)
        for dates in options.dates:
            out, span = Path(folder, f"{dates}.zarr"), "/".join(map(format_time, times[[1, dates]]))
            inputs = "--model", "demo", "--data", data, "--init", span, "--every", "6h"
            forecast = apart(measure, "forecast", *inputs, "--steps", options.steps, "--out", out)
            verify = apart(measure, "verify", out, "--truth", data, "--climatology", "demo")
            print(f"{dates:5} initial times: forecast {forecast}; verify {verify}", flush=True)


if __name__ == "__main__":
    main()
