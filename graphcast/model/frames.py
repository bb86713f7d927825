"""Convert weather to frames of tensors, and collect rollouts' frames into one forecast."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import torch
import xarray as xr

from graphcast._util.progress import Progress, progress_bar
from graphcast.model.rollout import Frame
from graphcast.weather.times import LEAD, leads


def to_frame(weather: xr.Dataset, device: torch.device) -> Frame:
    """Convert the weather at one time to a (point, level) tensor for each variable."""
    points = weather.latitude.size * weather.longitude.size
    return {
        str(name): torch.from_numpy(np.array(field.values, np.float32, order="C"))
        .reshape(-1, points)
        .to(device)
        .T.contiguous()
        for name, field in weather.data_vars.items()
    }


def collect(
    rollout: Callable[..., Iterable[Mapping[Any, Any]]],
    layout: xr.Dataset,
    times: np.ndarray,
    steps: int,
    title: str,
    progress: bool | Progress | None,
) -> xr.Dataset:
    """Run rollouts, and return them as one forecast in memory, which is allocated once.

    Args:
        rollout: A function that returns one rollout's frames, each of which maps the layout's
            variables to their values. It gets the initial time, and an index along each axis that
            the layout has before `time`, such as the members.
        layout: An empty forecast, as from `Forecaster.layout`.
        times: The initial times.
        steps: The number of frames in each rollout.
        title: The label of the progress bar.
        progress: Whether to show the bar, or a function that gets the share done.
    """
    first = next(iter(layout.values()))
    outer, done = first.shape[: first.dims.index("time")], 0
    shape = *outer, len(times), steps
    arrays = {n: np.empty(shape + f.shape[len(shape) :], f.dtype) for n, f in layout.items()}
    total = int(np.prod(shape))
    with progress_bar(title, total, unit="step", show=progress) as on_progress:
        for date, *index in np.ndindex(len(times), *outer):
            for lead, frame in enumerate(rollout(times[date], *index)):
                for name, values in arrays.items():
                    values[(*index, date, lead)] = np.asarray(frame[name])
                on_progress((done := done + 1) / total)
    labels: dict[Any, np.ndarray] = {"time": times, LEAD: leads(steps)}
    return xr.Dataset(
        {name: (field.dims, arrays[name], field.attrs) for name, field in layout.items()},
        {
            n: (axis.dims, labels.get(n, axis.values), axis.attrs)
            for n, axis in layout.coords.items()
        },
        layout.attrs,
    )
