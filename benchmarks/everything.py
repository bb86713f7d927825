"""Time each public call, command and figure once, on the demo and at 0.25°, beside its floor.

python -m benchmarks.everything [--size demo | quarter-degree] [NAME …]

A floor is a number of steps, plus a number of whole frames that are read from a file; a step with
its gradient counts as three. For figures and calls that read no weather, it is one field. Memory is
the peak above the start, in frames, and needs Linux. The models at 0.25° have random weights and
only 8 channels, so that their steps hide nothing. Each entry runs as it is written, in the table's
order, and may use the names that earlier ones have set.
"""

import argparse
import io
import os
import warnings
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import matplotlib
import numpy as np
import psutil
from click.testing import CliRunner
from matplotlib import pyplot
from matplotlib.figure import Figure

import graphcast
from benchmarks.machine import peak_memory, timed
from benchmarks.official_sizes import random_checkpoint, smooth_weather
from graphcast.cli import main as command
from graphcast.model import Step, return_free_memory
from graphcast.weather import STEP

_SMALL_TRANSFORMER = {"num_layers": 2, "attention_k_hop": 4, "feed_forward_size": 16}
PREAMBLE = """
import pandas as pd
import graphcast
from graphcast import lorenz96, plot, probe, verify
from graphcast.model import Step
from graphcast.train import Loss, Windows, train
from graphcast.weather import STEP
JANUARY = pd.date_range("2021-01-01", periods=31)
PLACE, init = (45, 310), graphcast.open_weather("weather.nc").time.values[1].astype("M8[m]")
"""
# The steps and frames of the floor, and the code.
ENTRIES = """
0 0 model = graphcast.load("model")
0 0 weather = graphcast.open_weather("weather.nc")
0 0 graphcast.open_climatology("demo")
0 0 model.fit(weather)
0 4 model.check(weather)
0 0 graph = model.graph(weather)
2 2 forecast = model.forecast(weather, steps=2)
1 2 next(model.rollout(weather))
2 2 members = model.ensemble(weather, steps=1, members=2)
2 2 runs = model.experiment(weather, steps=1, changes=probe.Vortex(PLACE, 5))
11 8 model.tune_ensemble(weather, init, steps=1, members=2)
0 0 wn2, start = graphcast.load("wn2"), graphcast.open_weather("wn2.nc"); wn2.graph(start)
2 2 drawn = wn2.ensemble(start, steps=1, members=2)
1 2 wn2.attention(start, place=PLACE)
1 2 wn2.follow(start, place=PLACE)
33 2 probe.noise_effects(Step.of(wn2, start))
0 0 model.summary(weather), probe.summary("graphcast")
1 2 found = model.follow(weather, place=PLACE)
2 2 trace = model.trace(weather)
1 2 model.messages(weather, place=PLACE)
5 2 model.decode_early(weather)
0 4 model.loss(forecast, weather)
3 2 gradient = model.sensitivity(weather, variable="2m_temperature", place=PLACE)
3 2 paths = model.attribute(weather, variable="2m_temperature", place=PLACE)
3 3 model.backpropagate(weather, steps=1)
4 3 model.optimise_initial(weather, steps=1, iterations=1)
3 4 activations = model.activations(weather, layers=4)
3 3 net = model.module(weather); x, (y,) = Windows(net, weather)[0]; Loss(net)(net(x), y).backward()
3 3 train(weather, base=model, updates=1, steps=1)
0 0 probe.census(graph), probe.feeders(graph), probe.stage_of(found, 1)
0 0 probe.build_graph(graph.mesh.refinements, 360 / weather.longitude.size).mesh_to_grid
0 0 probe.reach(graph, PLACE)
0 0 probe.reachable_points(graph, weather["2m_temperature"][0] > 295, 4)
0 0 probe.principal_components(trace), probe.similarity(trace, PLACE)
0 0 probe.messages_by_level(trace)
0 0 probe.on_nodes(weather["2m_temperature"], activations)
0 0 probe.linear_probe(activations, weather["2m_temperature"])
0 0 features = probe.Dictionary.fit(activations, 64, 4, updates=100)
0 4 probe.match_features(features, activations, weather)
0 3 probe.effect(runs, weather)
0 1 response = runs.diff("run").isel(run=0); probe.findings(probe.Vortex(PLACE, 5), response)
0 0 probe.pattern_correlation(response["2m_temperature"], response["2m_temperature"])
0 6 probe.influence(gradient)
0 4 graphcast.score(forecast, weather)
0 5 scores = (evaluation := graphcast.Evaluation(forecast, weather)).scores()
0 4 evaluation.spectra()
0 0 evaluation.only(["z"], [500]).density()
0 0 verify.share_won(verify.scorecard(scores, "persistence"))
0 3 verify.spread_over_error(graphcast.score(members.drop_vars("geopotential"), weather), 2)
0 0 (spread := graphcast.Evaluation(members, weather).only(["z"], [500])).ranks(), spread.brier(5e4)
0 3 verify.physics(forecast, weather)
0 0 verify.zonal_spectrum(weather["2m_temperature"][0]).load()
0 1 graphcast.persistence(weather, forecast).load()
0 1 verify.thresholds(weather[["2m_temperature"]].isel(time=[0] * 31).assign_coords(time=JANUARY))
0 0 graphcast.derive(weather, "vorticity").isel(time=0, level=0).load()
0 1 graphcast.regrid(weather.isel(time=[0]), 5).load()
0 0 graphcast.at(forecast, ["Paris", "Tokyo", (0, 0)])
0 0 low = verify.find_lows(weather, init)[["latitude", "longitude"]].isel(low=0)
0 0 track = verify.track(weather, (low.latitude.item(), low.longitude.item()), forecast=forecast)
0 0 verify.track_errors(track, track)
0 0 verify.strike_probability(track.expand_dims(number=8), weather)
0 0 verify.storm_tracks(drawn)
0 0 verify.cyclone_summary(verify.cyclone_errors(forecast, weather))
0 0 plot.map(forecast, "t2m", lead="6h", contours="msl", wind=True)
0 0 plot.difference(forecast, weather, "z", level=500, lead="6h")
0 0 plot.skill(scores, "z", level=500)
0 0 plot.scorecard(scores)
0 0 plot.spectrum(evaluation, "z", level=500)
0 0 plot.ranks(spread, "z")
0 0 plot.mesh(graph)
0 0 plot.nodes(trace, 3)
0 0 plot.messages(trace, 3)
0 0 plot.sensitivity(gradient)
0 0 plot.attribution(paths)
0 0 plot.tracks(track)
0 0 plot.meteogram(forecast, "Paris")
0 4 run("check --model model --data weather.nc")
2 2 run("forecast --model model --data weather.nc --steps 2 --out f.nc")
2 2 run("forecast --model model --data weather.nc --steps 2 --out f.zarr")
2 2 run("forecast --model model --data weather.nc --steps 2 --out f.grib2")
2 2 run("forecast --model model --data weather.nc --steps 2 --place Paris")
0 2 graphcast.open_forecast("f.nc").load()
0 5 run("verify f.nc --truth weather.nc --csv f.csv")
0 5 run("verify f.nc --truth weather.nc --html f.html")
2 2 run("trace --model model --data weather.nc --out t.nc")
1 2 run(f"activations --model model --data weather.nc --init {init} --layers 4 --out a.zarr")
0 0 probe.open_activations("a.zarr").load()
0 2 run(f"subset --data weather.nc --since {init} --until {init + STEP} --out s.zarr")
3 3 run("train --from model --data weather.nc --updates 1 --steps 1 --out tuned")
0 0 lorenz96.simulate()
0 0 run("lorenz96")
0 0 run("sources"), run("cache")
"""


def write_inputs(size: str) -> None:
    """Write a model of each network into the current folder, with four frames for each."""
    for folder, file, demo, official, changes in (
        ("model", "weather.nc", "demo", "operational", {"gnn_msg_steps": 8}),
        ("wn2", "wn2.nc", "demo-wn2", "weathernext2", {"num_heads": 2, **_SMALL_TRANSFORMER}),
    ):
        if size == "demo":
            checkpoint, weather = graphcast.load(demo).checkpoint, graphcast.open_weather("demo")
            weather = weather.isel(time=slice(33, 37)).load().drop_encoding()
        else:
            checkpoint = random_checkpoint(official, None, latent_size=8, **changes)
            two = smooth_weather(checkpoint)
            times = two.time.values[0] + np.arange(4) * STEP
            weather = two.isel(time=[0, 1, 0, 1]).assign_coords(time=times)
        checkpoint.write(folder)
        weather.to_netcdf(file)


def run(arguments: str) -> None:
    result = CliRunner().invoke(command, arguments.split(), catch_exceptions=False)
    if result.exit_code:
        raise graphcast.InputError(result.output)


def measured(code: str, names: dict[str, Any]) -> tuple[float, int]:
    """Return the seconds and the extra bytes of some code, with the drawing of its figures."""

    def work() -> None:
        exec(code if "plot." not in code else f"figure = {code}", names)
        if isinstance(figure := names.pop("figure", None), Figure):
            figure.savefig(io.BytesIO(), dpi=100)
            pyplot.close(figure)

    return_free_memory()
    before = psutil.Process().memory_info().rss
    Path("/proc/self/clear_refs").write_text("5")  # which resets the peak
    return timed(work)[0], peak_memory() - before


def floors(folder: str, file: str) -> tuple[float, float, float, int]:
    """Return the seconds of a step, of reading a frame and a field, and a frame's bytes."""
    model, weather = graphcast.load(folder), graphcast.open_weather(file)
    reading, frame = timed(weather.isel(time=1).compute)
    first = Step.of(model, weather)
    step = min(timed(lambda: first.stepper.step(first.state))[0] for _ in range(2))
    return step, reading, reading * frame["2m_temperature"].nbytes / frame.nbytes, frame.nbytes


def table(size: str, wanted: list[str]) -> None:
    write_inputs(size)
    step_seconds, frame_seconds, field_seconds, frame_bytes = floors("model", "weather.nc")
    wn2_seconds = floors("wn2", "wn2.nc")[0]
    print(f"{size}: a step takes {step_seconds:.3g} s, and a frame {frame_seconds:.3g} s")
    exec(PREAMBLE, names := {"run": run})
    for steps, frames, code in (line.split(" ", 2) for line in ENTRIES.strip().splitlines()):
        if wanted and " = " not in code and not any(name in code for name in wanted):
            continue
        step = wn2_seconds if "wn2" in code else step_seconds
        floor = max(int(steps) * step + int(frames) * frame_seconds, field_seconds)
        try:
            seconds, extra = measured(code, names)
        except graphcast.InputError as error:
            print(f"Refused: {code[:70]}: {error}")
            continue
        figures = f"{seconds:7.2f} s, {seconds - floor:7.2f} over the floor"
        print(f"{figures}, {extra / frame_bytes:6.1f} frames  {code[:70]}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", choices=(sizes := ["demo", "quarter-degree"]))
    parser.add_argument("names", nargs="*", metavar="NAME", help="a part of an entry's code")
    options = parser.parse_args()
    matplotlib.use("agg")
    warnings.simplefilter("ignore")  # random weights leave the physical range
    for size in [options.size] if options.size else sizes:
        with TemporaryDirectory() as folder, chdir(folder):
            os.environ["GRAPHCAST_HOME"] = str(Path(folder, "home"))
            table(size, options.names)


if __name__ == "__main__":
    main()
