"""The time to open a folder and to read one frame from it, by the number of its files.

python -m benchmarks.files [--files 100 1000]

Each file holds one time of the demo's sea-level pressure, and its land-sea mask.

A read touches only that frame's file. xarray keeps 128 files open, so among more the first read has
to open its file again.
"""

import argparse
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import xarray as xr

import graphcast
from benchmarks.machine import timed
from graphcast.weather.times import STEP

_READS = 100


def write_files(folder: Path, count: int) -> None:
    demo = graphcast.open_weather("demo")[["mean_sea_level_pressure", "land_sea_mask"]]
    frame = demo.isel(time=[0]).load()
    for number in range(count):
        frame.assign_coords(time=frame.time + number * STEP).to_netcdf(folder / f"{number}.nc")


def read_frame(weather: xr.Dataset, number: int) -> xr.Dataset:
    return weather.isel(time=number).load()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, nargs="+", default=[100, 1000])
    for count in parser.parse_args().files:
        with TemporaryDirectory() as folder:
            write_files(Path(folder), count)
            opening, weather = timed(partial(graphcast.open_weather, folder))
            chosen = np.linspace(0, count - 1, _READS).astype(int)
            passes = (
                median(timed(partial(read_frame, weather, n))[0] for n in chosen) for _ in range(2)
            )
            first, again = (1000 * seconds for seconds in passes)
            print(
                f"{count:5} files: {opening:.1f} s to open; a frame takes {first:.1f} ms, "
                f"and {again:.1f} ms when it is read again"
            )


if __name__ == "__main__":
    main()
