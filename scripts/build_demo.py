"""Rebuild the bundled demo: simulate an Earth, train on it, and pack twenty other days
with the simulator's own responses to experiments.

    pip install jcm==3.1.0
    python scripts/build_demo.py WORK_FOLDER
    python scripts/build_demo.py WORK_FOLDER --only-wn2

Simulations that are already in the work folder are kept, and a training there is resumed.

The Earth has real terrain and sea temperatures, and its mass is scaled to a mean sea-level pressure
of 1012 hPa. Each training run follows ten months of spin-up. The climatology is their mean within
15 days of each day. The atmosphere is chaotic, so another machine gets other weather.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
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
from graphcast.model import Checkpoint
from graphcast.train import train
from graphcast.verify.events.extremes import TEMPERATURE
from graphcast.weather import STEP

TRAINING_RUNS = {"2001-01-01": 300, "2004-01-01": 315}  # the first day, and the days of spin-up
TRAINING_DAYS = 424  # to the end of a second February
HELD_OUT = "2010-01-10", 330
HELD_OUT_DAYS = 20
SHARED: dict[str, Any] = {"optimiser": "soap", "penalties": True, "progress": True}
TRAINING: dict[str, Any] = {"mesh": 3, "latent": 128, "layers": 8}
TRAINING |= {"steps": 5, "rollouts": 0.55, "rate": 4e-3}
# WeatherNext 2 learns the weather far sooner from the squared error, and then its spread.
WN2_SIZE: dict[str, Any] = {"mesh": 3, "latent": 128, "layers": 5, "heads": 4, "hops": 2}
WN2_SQUARED: dict[str, Any] = {"minutes": 36, "steps": 4, "rollouts": 0.4, "rate": 4e-3}
WN2_CRPS: list[dict[str, Any]] = [
    {"minutes": 32, "steps": 4, "rollouts": 0.7, "rate": 1.5e-3},
    {"minutes": 60, "steps": 6, "rollouts": 0.9, "rate": 1e-3, "seed": 1},
]
SEASON_DAYS = 15  # on either side of each day of the climatology
STEPS_PER_CHANGE = 8  # packing rounds to at most this fraction of a typical 6-hour change


@click.command(help=__doc__)
@click.argument("work", type=click.Path(path_type=Path))
@click.option("--minutes", default=70.0, help="Of GraphCast's training.")
@click.option("--only-wn2", is_flag=True, help="Train demo-wn2, and leave the rest as it is.")
def main(work: Path, minutes: float, only_wn2: bool) -> None:
    work.mkdir(parents=True, exist_ok=True)
    training, twins = training_runs(work)
    learn = partial(train, training, twins=twins, until=training.time.values[-1], **SHARED)
    weathernext2(learn, work).write(demo.MODELS["demo-wn2"])
    if only_wn2:
        return
    checkpoint = learn(out=work / "model", minutes=minutes, **TRAINING)
    replace(checkpoint, license="Apache-2.0").write(demo.MODELS["demo"])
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


def weathernext2(learn: Callable[..., Checkpoint], work: Path) -> Checkpoint:
    """Its weights are kept in float16, which is finer than the bfloat16 that it learns in."""
    learn, out = partial(learn, precision="bfloat16"), work / "wn2-squared"
    learn(out=out, network="weathernext2", squared=True, **WN2_SIZE, **WN2_SQUARED)
    for number, schedule in enumerate(WN2_CRPS, 1):
        base, out = out, work / f"wn2-{number}"
        checkpoint = learn(out=out, base=base, **schedule)
    weights = {name: array.astype("float16") for name, array in checkpoint.weights.items()}
    period = checkpoint.training["first"], checkpoint.training["last"]
    about = "WeatherNext 2 trained on simulated weather from {} to {} UTC.".format(*period)
    return replace(checkpoint, weights=weights, description=about, license="Apache-2.0")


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
