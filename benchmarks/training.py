"""The time and peak memory of one fine-tuning update at GraphCast_small's size.

python -m benchmarks.training [--steps N] [--device D]
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks.machine import peak_memory, timed
from benchmarks.official_sizes import random_checkpoint, random_weather
from benchmarks.speed import apart
from graphcast.train import train
from graphcast.weather.times import STEP


def write_inputs(folder: Path, steps: int) -> None:
    checkpoint = random_checkpoint("small")
    checkpoint.write(folder / "model")
    weather, frames = random_weather(checkpoint), np.arange(steps + 2)
    times = weather.time.values[0] + STEP * frames
    weather.isel(time=frames % 2).assign_coords(time=times).to_netcdf(folder / "weather.nc")


def measure(folder: Path, steps: int, device: str | None) -> str:
    # Two updates, so that the second has the optimiser's state beside it.
    schedule: dict[str, Any] = {"updates": 2, "steps": steps, "rollouts": 1 if steps > 1 else 0}
    seconds, _ = timed(
        lambda: train(
            folder / "weather.nc",
            base=folder / "model",
            out=folder / "tuned",
            device=device,
            **schedule,
        )
    )
    return f"two updates: {seconds:.0f} s, and {peak_memory() / 1e9:.1f} GB on the host at peak"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=1)
    parser.add_argument("--device")
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        apart(write_inputs, Path(folder), options.steps)
        print(apart(measure, Path(folder), options.steps, options.device))


if __name__ == "__main__":
    main()
