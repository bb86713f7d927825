"""The files that a visitor can take away. Writing one reads data, so call it from a job."""

import io
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import xarray as xr
from PIL import Image

from graphcast import InputError, derive
from graphcast.cloud import format_size
from graphcast.forecast import check_disk, write_netcdf
from graphcast.verify import write_csv
from graphcast.weather import RECIPES, format_time, leads, started_from
from graphcast_explorer.analysis.fields import label_in
from graphcast_explorer.analysis.scoring import Question
from graphcast_explorer.session.run import Run
from graphcast_explorer.tasks.jobs import Job

LARGEST_BYTES = 2e9  # the browser holds a file whole before it saves it
_WIDEST_ANIMATION = 1920


def write_forecast(
    run: Run, steps: int, field: tuple[str, int | None] | None, source: str, path: Path, job: Job
) -> None:
    """Write all fields, or one that may be derived. `source` names the data that it starts from."""

    statics = run.fitted.drop_dims("time").compute()

    def chosen(frame: xr.Dataset) -> xr.Dataset:
        if field:
            values = derive(frame, field[0]).to_dataset(name=field[0])
            values = values.sel(level=[field[1]]) if field[1] and "level" in values.dims else values
            variable = run.data.variable(field[0])
            label = label_in(run.layout, field[0], None)
            values[field[0]].attrs |= {"long_name": label, "units": variable.quantity.units}
            frame = values.assign_attrs(frame.attrs)
        origin = {"source": f"{run.model.name}, from {source} at {format_time(run.init)} UTC"}
        described = frame.assign_attrs(run.model.attributes | origin)
        return started_from(described, statics)

    def frames() -> Iterator[xr.Dataset]:
        for lead, frame in enumerate(run.frames[:steps]):
            job.advance_to(lead / steps)
            yield chosen(frame)

    frame_bytes = sum(values.nbytes for values in chosen(run.frames[0]).values())
    if steps * frame_bytes > LARGEST_BYTES:
        raise InputError(
            f"This forecast is {format_size(steps * frame_bytes)}, and the page saves up to "
            f"{format_size(LARGEST_BYTES)}. Save one field, or use `graphcast forecast`."
        )
    check_disk(path, frame_bytes, steps)
    write_netcdf(frames(), path, np.array([run.init]), leads(steps))


def write_scores(question: Question, path: Path, job: Job) -> None:
    """Write every field and region, with the chosen field and all of the curves on screen."""
    baseline = question.baseline.contender

    def score(job: Job) -> xr.Dataset:
        try:
            return question.evaluation(job, span="all", normals=True).scores(support=True)
        except InputError:  # as in the tab, a climatology that does not fit costs only the ACC
            return question.evaluation(job, span="all").scores(support=True)

    def score_the_chosen(job: Job) -> xr.Dataset:
        normals = "acc" in scores.metric
        return question.evaluation(job, span="column", normals=normals).scores(support=True)

    scores = question.subject.in_turn(job, (write_scores, question), score)
    if question.name in RECIPES and question.name not in scores:
        key = write_scores, question, question.name
        chosen = question.subject.in_turn(job, key, score_the_chosen)[question.name]
        scores = scores.assign({question.name: chosen.reset_coords(drop=True)})
    write_csv(scores, path, baseline)


def animation_frame(png: bytes) -> Image.Image:
    frame = Image.open(io.BytesIO(png), formats=["PNG"]).convert("RGB")
    frame.thumbnail((_WIDEST_ANIMATION, _WIDEST_ANIMATION))
    return frame.quantize(method=Image.Quantize.MEDIANCUT, dither=Image.Dither.NONE)


def write_animation(frames: list[Image.Image], seconds: float, path: Path) -> None:
    """Write a GIF, which slides of every make can play. It lingers on the last frame."""
    lengths = [1000 * seconds] * (len(frames) - 1) + [1500]
    frames[0].save(path, save_all=True, append_images=frames[1:], duration=lengths, loop=0)
