"""Rebuild the bundled demo: simulate an Earth, train on it, and pack twenty other days
with the simulator's own responses to experiments.

    pip install jcm==3.1.0
    python scripts/build_demo.py WORK_FOLDER

Simulations that are already in the work folder are kept, and a training there is resumed.

The Earth has real terrain and sea temperatures, and its mass is scaled to a mean sea-level pressure
of 1012 hPa. Each training run follows ten months of spin-up. The climatology is their mean within
15 days of each day. The atmosphere is chaotic, so another machine gets other weather.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import numpy as np
import xarray as xr
from simulated_earth import Earth
from true_responses import of_other_bumps, of_the_presets, write_rounded
from twin_runs import simulate

import graphcast
from graphcast import demo, probe
from graphcast.train import train
from graphcast.verify.events.extremes import TEMPERATURE
from graphcast.weather import STEP

TRAINING_RUNS = {"2001-01-01": 300, "2004-01-01": 315}  # the first day, and the days of spin-up
TRAINING_DAYS = 424  # to the end of a second February
HELD_OUT = "2010-01-10", 330
HELD_OUT_DAYS = 20
TRAINING: dict[str, Any] = {"mesh": 3, "latent": 128, "layers": 8, "steps": 5, "rollouts": 0.55}
TRAINING |= {"optimiser": "soap", "rate": 4e-3, "penalties": True}
SEASON_DAYS = 15  # on either side of each day of the climatology
STEPS_PER_CHANGE = 8  # packing rounds to at most this fraction of a typical 6-hour change


@click.command(help=__doc__)
@click.argument("work", type=click.Path(path_type=Path))
@click.option("--minutes", default=70.0, help="Of training.")
def main(work: Path, minutes: float) -> None:
    work.mkdir(parents=True, exist_ok=True)
    training, twins = training_runs(work)
    checkpoint = train(
        training,
        twins=twins,
        out=work / "model",
        until=training.time.values[-1],
        minutes=minutes,
        progress=True,
        **TRAINING,
    )
    replace(checkpoint, license="Apache-2.0").write(demo.MODEL)
    dictionary(training).save(demo.DICTIONARY)

    earth = Earth(*HELD_OUT, work / "held_out.pickle")
    with earth.branch():
        held_out = graphcast.open_weather(earth.run(HELD_OUT_DAYS).merge(earth.statics)).load()
    changes = (
        held_out.drop_vars(statics(held_out)).diff("time").std(["time", "latitude", "longitude"])
    )
    write_packed(held_out, changes, demo.WEATHER)
    write_packed(
        climatology(training, np.unique(held_out.time.dt.dayofyear)), changes, demo.CLIMATOLOGY
    )
    thresholds(training).to_netcdf(demo.THRESHOLDS)

    earth.run(0.5)  # to the first initial time
    model, bundled = graphcast.load("demo"), graphcast.open_weather("demo")
    write_rounded(of_the_presets(earth, model, bundled), demo.RESPONSES)
    write_rounded(of_other_bumps(earth, model, bundled), demo.OTHER_BUMPS)


def training_runs(work: Path) -> tuple[xr.Dataset, xr.Dataset]:
    """Return the ordinary weather of the training years, and its twins."""
    ordinary, twins = [], []
    for seed, (start, spin_up_days) in enumerate(TRAINING_RUNS.items()):
        name = f"training_{start[:4]}"
        ordinary.append(work / f"{name}.nc")
        twins.append(work / f"{name}_twins.nc")
        if not twins[-1].exists():
            earth = Earth(start, spin_up_days, work / f"{name}.pickle")
            weather, branches = simulate(earth, TRAINING_DAYS, seed)
            weather.assign_attrs(simulated="yes").to_netcdf(ordinary[-1])
            branches.to_netcdf(twins[-1])
    return graphcast.open_weather(ordinary).load(), xr.open_mfdataset(twins)


def dictionary(training: xr.Dataset) -> probe.Dictionary:
    """From the training years alone, so that all the bundled days are held out."""
    times = training.time.values
    inits = times[np.isin(times - STEP, times)][::13]  # every season and hour
    return probe.Dictionary.fit(
        graphcast.load("demo").activations(training, inits, 4), updates=8000
    )


def statics(weather: xr.Dataset) -> list[str]:
    return [str(name) for name in weather if "time" not in weather[name].dims]


def climatology(training: xr.Dataset, days: np.ndarray) -> xr.Dataset:
    """Seasonal, and from the training years alone. The simulation has no daily cycle."""
    changing = training.drop_vars(statics(training))
    means = []
    for day in days:
        days_apart = abs((changing.time.dt.dayofyear - day + 182) % 365 - 182)
        means.append(changing.isel(time=days_apart <= SEASON_DAYS).mean("time", keep_attrs=True))
    return xr.concat(means, xr.DataArray(days, dims="dayofyear", name="dayofyear"))


def thresholds(training: xr.Dataset) -> xr.Dataset:
    """For the months that a forecast can reach. Without a daily cycle, all hours are alike."""
    by_hour = graphcast.verify.thresholds(training[[TEMPERATURE]], months=[1, 2])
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
