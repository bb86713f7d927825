"""The commands that check data for a model, and look inside one."""

from pathlib import Path
from typing import Any

import graphcast
from graphcast._util.errors import InputError
from graphcast._util.writing import replacing
from graphcast.cli.clusters import for_workers, planned
from graphcast.cli.initial_times import initial_times
from graphcast.cli.reporting import say
from graphcast.forecast.store.writer import netcdf_kind
from graphcast.model.checks.planning import check_steps
from graphcast.model.hardware.devices import describe_device
from graphcast.probe.features.activation_store import ActivationRequest, check_suffix
from graphcast.weather.sources.locate import locate_all
from graphcast.weather.times import format_time

_TRACE_FILE = netcdf_kind(
    "a trace",
    lambda file: "model" in file.ncattrs() and {"mesh_nodes", "response"} <= set(file.variables),
)


def check(
    model: str, stats: str | None, data: tuple[str, ...], init: tuple[str, ...], every: str
) -> None:
    wanted = initial_times(init, every)
    survey = graphcast.load(model, stats=stats, device="cpu").check(data, wanted)
    say(survey)
    if survey.problems:
        raise SystemExit(1)


def trace(
    model: str,
    stats: str | None,
    data: tuple[str, ...],
    init: str | None,
    step: int,
    out: Path,
    overwrite: bool,
    **hardware: str,
) -> None:
    if out.suffix != ".nc":
        raise InputError(f"Expected --out to end in .nc, got {out}.")
    check_steps(step)
    loaded = graphcast.load(model, stats=stats, **hardware)
    inputs = [*locate_all(data), *map(str, loaded.checkpoint.files)]
    with replacing(out, _TRACE_FILE, overwrite, inputs) as draft:
        say(f"Tracing on {describe_device(loaded.device)}.")
        traced = loaded.trace(data, init, step)
        traced.to_netcdf(draft)
    say(
        f"Wrote {out}: step {step} from {format_time(traced.time.values)}, {traced.sizes['layer']} "
        f"layers of {traced.sizes['node']:,} nodes."
    )


def activations(
    model: str,
    stats: str | None,
    data: tuple[str, ...],
    init: tuple[str, ...],
    every: str,
    layers: tuple[int, ...],
    out: Path,
    overwrite: bool,
    workers: int | None,
    scheduler: str | None,
    **settings: Any,
) -> None:
    check_suffix(out)
    wanted, names = initial_times(init, every), for_workers(model, stats, data, scheduler)
    request = ActivationRequest(steps=1, layers=layers or None, **names, **settings)
    with planned(request, wanted, workers, scheduler) as batch:
        is_new, contents = batch.write(out, overwrite), batch.plan.contents
    kept = f"{request.site} of layers {contents.record['layers']} on {len(contents.times):,} dates"
    say(f"Wrote {out}: {kept}." if is_new else f"{out} is complete already.")
