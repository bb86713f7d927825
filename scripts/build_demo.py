"""Rebuild the bundled demo: simulate an Earth, train on it, and pack twenty other days.

    pip install jcm==3.1.0
    python scripts/build_demo.py WORK_FOLDER

Simulations that are already in the work folder are kept.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import numpy as np
import xarray as xr
from simulated_earth import simulate

import graphcast
from graphcast import demo
from graphcast.train import train
from graphcast.verify.extremes import TEMPERATURE

RUNS = {  # first day, days, days of spin-up
    "training_2001": ("2001-01-01", 730, 60),
    "training_2004": ("2004-01-01", 730, 75),
    "held_out": ("2010-01-10", 20, 455),
}
# A run's first southern summer still shows its cold start, by 30 dam over Antarctica.
SETTLED_YEARS = [2002, 2005]
NETWORK: dict[str, Any] = {"mesh": 3, "latent": 128, "layers": 8, "steps": 6}
SEASON_DAYS = 15  # on either side of each day of the climatology
STEPS_PER_CHANGE = 8  # packing rounds to at most this fraction of a typical 6-hour change


@click.command(help=__doc__)
@click.argument("work", type=click.Path(path_type=Path))
@click.option("--minutes", default=60.0, help="Of training; 0 keeps the bundled model.")
def main(work: Path, minutes: float) -> None:
    work.mkdir(parents=True, exist_ok=True)
    for name, run in RUNS.items():
        if not (work / f"{name}.nc").exists():
            simulate(*run, work / f"{name}.nc")
    training = xr.concat(
        [graphcast.open_weather(path).load() for path in sorted(work.glob("training_*.nc"))],
        "time",
        data_vars="minimal",
    )
    held_out = graphcast.open_weather(work / "held_out.nc").load()
    changes = (
        held_out.drop_vars(statics(held_out)).diff("time").std(["time", "latitude", "longitude"])
    )
    write_packed(held_out, changes, demo.WEATHER)
    write_packed(
        climatology(training, np.unique(held_out.time.dt.dayofyear)), changes, demo.CLIMATOLOGY
    )
    thresholds(training).to_netcdf(demo.THRESHOLDS)
    if minutes:
        checkpoint = train(
            training,
            until=training.time.values[-1],
            minutes=minutes,
            precision="bfloat16",
            progress=True,
            **NETWORK,
        )
        replace(checkpoint, license="Apache-2.0").write(demo.MODEL)


def statics(weather: xr.Dataset) -> list[str]:
    return [str(name) for name in weather if "time" not in weather[name].dims]


def climatology(training: xr.Dataset, days: np.ndarray) -> xr.Dataset:
    """Seasonal, and from the training years alone. The simulation has no daily cycle."""
    changing = training.drop_vars(statics(training)).sel(
        time=training.time.dt.year.isin(SETTLED_YEARS)
    )
    means = []
    for day in days:
        days_apart = abs((changing.time.dt.dayofyear - day + 182) % 365 - 182)
        means.append(changing.isel(time=days_apart <= SEASON_DAYS).mean("time", keep_attrs=True))
    return xr.concat(means, xr.DataArray(days, dims="dayofyear", name="dayofyear"))


def thresholds(training: xr.Dataset) -> xr.Dataset:
    """For the months that a forecast can reach. Without a daily cycle, all hours are alike."""
    settled = training[[TEMPERATURE]].sel(time=training.time.dt.year.isin(SETTLED_YEARS))
    by_hour = graphcast.verify.thresholds(settled, months=[1, 2])
    frames = by_hour.frames.min("hour")
    return by_hour.mean("hour", keep_attrs=True).assign_coords(frames=frames)


def write_packed(weather: xr.Dataset, changes: xr.Dataset, path: Path) -> None:
    """As compressed integers. A variable has one scale, so coarser levels get empty low bits."""
    packed = weather.copy()
    for name, change in changes.data_vars.items():
        step = 2 ** np.floor(np.log2(change.astype(float) / STEPS_PER_CHANGE))
        packed[name] = (
            ((weather[name] / step).round() * step).drop_attrs().assign_attrs(weather[name].attrs)
        )
        packed[name].encoding = {
            "dtype": "int32",
            "scale_factor": step.min().item(),
            "_FillValue": np.iinfo("int32").min,
            "chunksizes": (1, *weather[name].shape[1:]),
            "zlib": True,
            "complevel": 9,
        }
    packed.attrs = {"simulated": "yes", "source": "jcm 3.1, SPEEDY physics, T31"}
    packed.to_netcdf(path)


if __name__ == "__main__":
    main()
