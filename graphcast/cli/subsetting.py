"""The `subset` command."""

from pathlib import Path

import xarray as xr

from graphcast._util.errors import InputError
from graphcast.cli.reporting import say
from graphcast.forecast.store.subset import SubsetStore, write_subset
from graphcast.weather.grids import PLANE, describe_grid, grid_stride
from graphcast.weather.opening import open_weather
from graphcast.weather.selection import between, select
from graphcast.weather.sources.locate import locate_all
from graphcast.weather.starts import feed_of
from graphcast.weather.times import STEP, format_time, parse_time


def subset(
    data: tuple[str, ...],
    since: str,
    until: str,
    out: Path,
    model: str | None,
    stats: str | None,
    variables: tuple[str, ...],
    levels: tuple[int, ...],
    resolution: float | None,
    overwrite: bool,
) -> None:
    if out.suffix != ".zarr":
        raise InputError(f"Expected --out to end in .zarr, got {out}.")
    if model and (variables or levels or resolution):
        raise InputError("--model chooses the variables, levels and resolution by itself.")
    opened = open_weather(data)
    _refuse_later_runs(opened, until)
    weather = between(opened, since, until)
    times = weather.time.values
    weather = weather.isel(time=(times - times[0]) % STEP == 0 * STEP)
    if model:
        from graphcast.model.lookup import read_model  # only this case needs torch
        from graphcast.train.periods import suited

        weather = suited(weather, read_model(model, stats))
    else:
        weather = _thinned(weather, variables, levels, resolution)
    has_written = write_subset(weather, locate_all(data), out, overwrite, say)
    times = weather.time.values
    if has_written:
        first, last = map(format_time, times[[0, -1]])
        say(f"Wrote {out}: {first} to {last}, on {describe_grid(weather)}.")
    store = SubsetStore(out)
    if with_gaps := [time for index, time in enumerate(times) if store.has_gap(index, weather)]:
        say(
            f"{out} has gaps in {len(with_gaps):,} of {len(times):,} frames, the first at "
            f"{format_time(with_gaps[0])}. Run this again to fill them once the data has them."
        )
    elif not has_written:
        say(f"{out} is complete already.")


def _refuse_later_runs(weather: xr.Dataset, until: str) -> None:
    if (feed := feed_of(weather)) and parse_time(until) >= weather.time.values[-1] + STEP:
        raise InputError(
            f"{feed.title} has not published all of its runs up to {until}. Wait for them, or "
            f"end at its newest: --until {weather.time.values[-1].astype('datetime64[h]')}"
        )


def _thinned(
    weather: xr.Dataset,
    variables: tuple[str, ...],
    levels: tuple[int, ...],
    resolution: float | None,
) -> xr.Dataset:
    statics = [str(name) for name in weather if "time" not in weather[name].dims]
    weather = select(weather, [*variables, *statics] if variables else (), levels, "The data")
    if "time" not in weather.dims:
        raise InputError("Expected at least one variable that changes with time.")
    try:
        stride = grid_stride(weather, resolution) if resolution else 1
    except InputError as error:
        raise InputError(f"Cannot thin this data: {error}.") from None
    return weather.isel(dict.fromkeys(PLANE, slice(None, None, stride)))
