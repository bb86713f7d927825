"""The `train` and `lorenz96` commands."""

import os
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from graphcast import lorenz96 as lab
from graphcast._util.progress import progress_bar
from graphcast._util.writing import check_same, replacing, scratch_folder, starting_with
from graphcast.cli.reporting import say
from graphcast.model.hardware.devices import describe_device, pick_device
from graphcast.train import train as train_model
from graphcast.train.loop import describe_skill

_LORENZ_TABLE = starting_with("a table of errors", "closure,dt,time,rmse")


def train(data: tuple[str, ...], out: Path, **options: Any) -> None:
    if os.environ.get("RANK", "0") == "0":  # of torchrun's processes
        say(f"Training on {describe_device(pick_device(options['device']))}.")
    # Torch's optimisers create this folder, which would otherwise stay in the temporary one.
    os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(scratch_folder()))
    checkpoint = train_model(data, out=out, progress=True, **options)
    record = checkpoint.training
    if record.get("finished"):  # only rank 0 of torchrun's processes knows that
        say(
            f"{out} is finished: {checkpoint.architecture} channels, "
            f"{record['updates']} updates on {record['first']} to "
            f"{record['last']}. It forecasts {', '.join(checkpoint.channels.outputs)}."
        )
        skill = describe_skill(record)
        say(
            f"On later dates: {skill}."
            if skill
            else "No complete and unseen later dates were left to validate on."
        )
        if record.get("validation_6h", 0) >= 1:
            say("That is no better than persistence. Train longer, or lower --rate.")


def lorenz96(
    forcing: float, coupling: float, csv: Path | None, overwrite: bool, **options: Any
) -> None:
    output = replacing(csv, _LORENZ_TABLE, overwrite=True) if csv else nullcontext()
    with output as draft, progress_bar("Lorenz 96") as on_progress:
        result = lab.experiment(
            lab.System(forcing, coupling), watch=lambda done, _: on_progress(done), **options
        )
        if csv and draft:
            result.rmse.to_series().dropna().to_csv(draft, float_format="%.6g")
            if not overwrite:
                check_same(csv, draft)
    say(f"RMSE of X on held-out starts\n{'closure':12}{'dt':>6}{'t':>6}{'rmse':>8}")
    for dt in result["dt"].values:
        for closure in result.closure.values:
            own = result.sel(closure=closure, dt=dt)
            errors = own.rmse.dropna("time")
            error = (
                errors.sel(time=max(0.5, dt), method="nearest")
                if len(errors) > 1
                else np.nan * errors[0]
            )
            value = f"{error.item():.2f}" if abs(error) < 1e3 else "–"
            when, verdict = error.time.item(), "" if own.stable else "  blows up"
            say(f"{closure:12}{dt:6g}{when:6g}{value:>8}{verdict}")
