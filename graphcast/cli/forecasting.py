"""The `forecast` command."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError
from graphcast._util.progress import Progress, with_progress
from graphcast._util.writing import replacing
from graphcast.cli.changes import change_from
from graphcast.cli.clusters import for_workers, planned
from graphcast.cli.initial_times import initial_times
from graphcast.cli.reporting import say
from graphcast.forecast.batch import Batch
from graphcast.forecast.ensemble import Ensemble
from graphcast.forecast.request import Request
from graphcast.forecast.store.grib import GRIB_FILE, GRIB_SUFFIXES, check_fits_grib, write_grib
from graphcast.forecast.store.writer import FORECAST_FILE, write_netcdf
from graphcast.model.checks.planning import check_steps
from graphcast.model.frames import collect
from graphcast.place import find
from graphcast.place.series import fields_at
from graphcast.place.sites import read_sites
from graphcast.place.table import tables_of
from graphcast.place.text import CSV_FILE, as_text, write_csv
from graphcast.verify.regions import box_of
from graphcast.weather.opening import open_forecast
from graphcast.weather.origin import CREDIT
from graphcast.weather.provenance import provenance_of, with_provenance
from graphcast.weather.times import format_time, leads
from graphcast.weather.variables import CYCLONE_FIELDS

_MOST_PRINTED = 3  # tables, when a file has them all


def forecast(
    model: str,
    stats: str | None,
    data: tuple[str, ...],
    init: tuple[str, ...],
    every: str,
    out: Path | None,
    place: tuple[str, ...],
    places: Path | None,
    interpolate: bool,
    csv: Path | None,
    change: tuple[str, ...],
    region: str | None,
    valid_times: bool,
    overwrite: bool,
    workers: int | None,
    scheduler: str | None,
    **settings: Any,
) -> None:
    _check_outputs(out, bool(place or places), csv, interpolate, bool(workers or scheduler))
    wanted = initial_times(init, every)
    check_steps(settings["steps"])  # before any download
    settings["ensemble"], settings["region"] = _ensemble(settings), region and box_of(region)
    is_one = not settings["ensemble"] and (wanted is None or np.unique(wanted).size == 1)
    if valid_times and not (is_one and out and out.suffix == ".nc"):
        raise InputError("--valid-times writes one forecast, without members, to --out F.nc.")
    if changes := tuple(map(change_from, change)):  # bfloat16 would swamp a small one
        settings |= {"changes": changes, "precision": settings["precision"] or "float32"}
    sites = {spot.label: spot for spot in map(find, place)} | (read_sites(places) if places else {})
    spots = list(sites.values())
    request = Request(**for_workers(model, stats, data, scheduler), **settings)
    with planned(request, wanted, workers, scheduler) as batch, ExitStack() as stack:
        layout = batch.plan.contents.layout
        # Levels that are only for the file need not be in the table.
        levels = request.levels if request.variables or not out else ()

        def read(fields: xr.Dataset) -> xr.Dataset:
            return fields_at(fields, spots, request.variables, levels, interpolate)

        if sites:
            read(layout)  # which refuses a place outside the region
        if csv:
            inputs = [*batch.plan.inputs, *([str(places)] if places else [])]
            draft = stack.enter_context(replacing(csv, CSV_FILE, overwrite, inputs))
        if out:
            _write(batch, out, overwrite, valid_times)
        if sites:
            points = (
                read(with_provenance(open_forecast(out), terrain=provenance_of(layout).terrain))
                if out
                else _kept(batch, read)
            )
            tables = tables_of(points, spots)
            say("\n\n".join(map(as_text, tables[: _MOST_PRINTED if csv else None])))
            if csv:
                write_csv(dict(zip(sites, tables, strict=True)), draft)
        elif CREDIT in layout.attrs:
            say(layout.attrs[CREDIT])
    if csv:
        say(f"Wrote {csv}" + (f", with {len(sites):,} places." if len(sites) > 1 else "."))


def _check_outputs(
    out: Path | None, has_places: bool, csv: Path | None, interpolate: bool, on_workers: bool
) -> None:
    if (csv or interpolate) and not has_places:
        raise InputError(f"Expected --place NAME, to go with --{'csv' if csv else 'interpolate'}.")
    if not (out or has_places):
        raise InputError("Expected --out F.nc, F.zarr or F.grib2, or --place NAME.")
    if out and out.suffix not in (".nc", ".zarr", *GRIB_SUFFIXES):
        raise InputError(f"Expected --out to end in .nc, .zarr or .grib2, got {out}.")
    if csv and out and csv.resolve().is_relative_to(out.resolve()):
        raise InputError("Expected --csv to be apart from --out.")
    if on_workers and not (out and out.suffix == ".zarr"):
        raise InputError("Workers cannot share one file. Let --out end in .zarr.")


def _ensemble(settings: dict[str, Any]) -> Ensemble | None:
    given = {name: settings.pop(name) for name in ("members", "seed", "size", "method")}
    given = {name: value for name, value in given.items() if value is not None}
    if "members" in given:
        return Ensemble(**given)
    settings["seed"] = given.pop("seed", 0)
    if given:
        raise InputError(f"Expected --members N, to go with --{next(iter(given))}.")
    return None


def _write(batch: Batch, out: Path, overwrite: bool, valid_times: bool) -> None:
    request, contents = batch.request, batch.plan.contents
    layout = contents.layout
    if out.suffix != ".zarr":
        if is_grib := out.suffix in GRIB_SUFFIXES:
            storms = [name for name in CYCLONE_FIELDS if name in layout and not request.variables]
            check_fits_grib(layout := layout.drop_vars(storms))
            if storms:
                say("GRIB has no codes for the cyclone fields, so they are left out.")
        kind = GRIB_FILE if is_grib else FORECAST_FILE
        with (
            replacing(out, kind, overwrite, batch.plan.inputs) as draft,
            batch.announced(out, contents.positions) as on_progress,
        ):
            frames, axes = _frames(batch, on_progress), (contents.times, leads(request.steps))
            if is_grib:
                write_grib((frame[list(layout)] for frame in frames), draft, layout)
            else:
                write_netcdf(frames, draft, *axes, layout, valid_times)
    elif not batch.write(out, overwrite):
        say(f"{out} is complete already.")
        return
    times = contents.times
    start = format_time(times[0]) if len(times) == 1 else f"each of {len(times):,} initial times"
    start += f", in {request.ensemble.members:,} members" if request.ensemble else ""
    say(f"Wrote {out}: {6 * request.steps} hours from {start}.")


def _frames(batch: Batch, on_progress: Progress) -> Iterator[xr.Dataset]:
    times, positions = batch.plan.contents.times, batch.plan.contents.positions
    rollouts = (batch.request.frames(times[date], *member) for *member, date in positions)
    total = len(positions) * batch.request.steps
    return with_progress(chain.from_iterable(rollouts), on_progress, total=total)


def _kept(batch: Batch, read: Callable[[xr.Dataset], xr.Dataset]) -> xr.Dataset:
    """Run the forecasts, and keep only what is `read` of each frame."""
    request, contents = batch.request, batch.plan.contents

    def points(*start: Any) -> Iterator[xr.Dataset]:
        return map(read, request.frames(*start))

    with batch.announced(None, contents.positions) as on_progress:
        layout = read(contents.layout)
        return collect(points, layout, contents.times, request.steps, request.title, on_progress)
