"""Open the sources that a user names as one lazy, canonical dataset.

Weather passes these stages once, and no value is read that a stage does not need:

1. Locate: `sources/locate.py` turns a name into paths and URLs.
2. Read: `sources/formats.py` opens each one, with its fields under their own names.
3. Make canonical: `layouts/canonical.py` gives each field the table's name, units and axes.
4. Merge: `layouts/merge.py` joins the files' fields, and `layouts/rain.py` sums their rain.

A model then fits the result to its needs with `fitting.py`, and checks it with `values.py`.
"""

import os
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from typing import get_args

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError, one_or_several, refuse_if_any, shown
from graphcast._util.literals import Interpolation
from graphcast.cloud.transfer import without_secrets
from graphcast.graph.sphere import Grid, regular_grid
from graphcast.weather.coverage import LAND, without_land
from graphcast.weather.grids import describe_grid, is_global
from graphcast.weather.layouts.analyses import (
    at_valid_times,
    dated_if_a_sample,
    files_of,
    is_model_output,
)
from graphcast.weather.layouts.axes import members_of
from graphcast.weather.layouts.canonical import canonical_fields, file_of, without_file
from graphcast.weather.layouts.forecasts import (
    as_members,
    forecasts_among,
    refuse_several_models,
    without_analyses,
)
from graphcast.weather.layouts.merge import merge_fields, of_one_meaning
from graphcast.weather.layouts.rain import with_six_hour_rain
from graphcast.weather.layouts.reopening import is_open, sealed
from graphcast.weather.layouts.time_axes import is_start_attribute
from graphcast.weather.lazy import is_filled, without_filled_gaps
from graphcast.weather.origin import credited
from graphcast.weather.provenance import (
    LeftOut,
    Reason,
    is_remote,
    lasting,
    left_out_of,
    provenance_of,
    with_provenance,
)
from graphcast.weather.regridding.fields import Regridding
from graphcast.weather.sources.feeds import FEEDS
from graphcast.weather.sources.formats import decoded, open_place
from graphcast.weather.sources.locate import locate
from graphcast.weather.sources.store_format import RECORD, UNFINISHED, check_subset, finished
from graphcast.weather.terrain import TERRAIN
from graphcast.weather.times import LEAD, Time, format_time, parse_time
from graphcast.weather.variables import SST, VARIABLES, is_rain

Source = str | os.PathLike[str] | xr.Dataset | xr.DataArray
Sources = Source | Sequence[Source]
NamedDatasets = list[tuple[str, xr.Dataset]]
CALIBRATION = "ensemble_caveat"  # an attribute, with a sentence for whoever reads the spread
YEAR_LENGTH = "days_in_year"  # of a climatology whose `dayofyear` follows one kind of year
IN_MEMORY = "the dataset"


class NotWeather(InputError):
    """Raised when weather is asked for, and the source is a forecast."""


def open_weather(sources: Sources) -> xr.Dataset:
    """Open weather as one lazy dataset.

    Args:
        sources: "demo", a name from `graphcast sources`, a NetCDF, GRIB or zip file, a Zarr store,
            a folder, a glob, a URL, or an xarray dataset or array. A list of them is merged.

    Returns:
        A dataset with GraphCast's long names and SI units, on (time, level, latitude, longitude).
        Axes ascend, with times in UTC, levels in hPa and longitudes from 0 to 360°. Variables that
        are not in the table of variables keep their names and units.
    """
    return read_weather(sources)


def read_weather(sources: Sources, regridding: Regridding | None = None) -> xr.Dataset:
    if not regridding and (same := _already_open(sources, as_forecast=False)) is not None:
        return same
    opened, left_out = [], LeftOut()
    for name, dataset in _read(sources, regridding):
        check_subset(dataset, name)
        with _naming_source(name):
            dataset = dated_if_a_sample(dataset, or_may_be=True)
            if is_model_output(dataset):  # a forecast among the files is not weather
                left_out[name] = Reason.IS_A_FORECAST
            else:
                opened.append((name, dataset))
    if left_out and not opened:
        raise NotWeather(f"Expected weather, but {next(iter(left_out))} is a forecast.")
    fields = at_valid_times(
        of_one_meaning(_canonical(opened, left_out, regridding), left_out), left_out
    )
    read_from = files_of(fields)
    for _, dataset in opened:
        for name, files in provenance_of(dataset).read_from.items():
            read_from[name] = files | read_from.get(name, set())
    return sealed(
        with_provenance(_merged(fields, opened, left_out, regridding), read_from=read_from)
    )


def open_forecast(
    sources: Sources, init: Time | None = None, *, finished_only: bool = False
) -> xr.Dataset:
    """Open forecasts in any tool's layout as one lazy dataset.

    Args:
        sources: The same kinds of source as `open_weather` takes. A feed gives its centre's own
            forecasts.
        init: The initial time in UTC, for files that do not state it.
        finished_only: Whether to open the finished initial times of an unfinished store, which
            otherwise raises `InputError`.

    Returns:
        A dataset with GraphCast's long names and SI units, on (time, prediction_timedelta, level,
        latitude, longitude). `time` is the initial time, and levels are in hPa. An ensemble has
        the axis `number` first.
    """
    return read_forecast(sources, init, finished_only)


def read_forecast(
    sources: Sources, init: Time | None, finished_only: bool, regridding: Regridding | None = None
) -> xr.Dataset:
    start = None if init is None else parse_time(init)
    if regridding or (forecast := _already_open(sources, as_forecast=True)) is None:
        forecast = sealed(_forecast(sources, start, finished_only, regridding))
    if start is not None and start not in forecast.indexes["time"]:
        raise InputError(
            f"The forecast says that it starts at {format_time(forecast.time.values[0])}, not at "
            f"{format_time(start)}. Give an initial time only for files that have none."
        )
    return forecast


def forecast_or_weather(
    sources: Sources, init: Time | None = None, regridding: Regridding | None = None
) -> xr.Dataset:
    """Open either kind. Weather stays weather, although `init` would make a forecast of it."""
    with suppress(InputError):
        forecast = read_forecast(sources, None, False, regridding)
        if init is None and _is_only_analysed(forecast):
            with suppress(InputError):
                return read_weather(sources, regridding)
        return forecast
    with suppress(NotWeather):
        return read_weather(sources, regridding)
    return read_forecast(sources, init, False, regridding)


def _is_only_analysed(forecast: xr.Dataset) -> bool:
    """Return whether all but the rain is at lead 0, as in GRIB files of analyses."""
    state = [field for name, field in forecast.items() if not is_rain(name)]
    return bool(state) and not any(f[LEAD].values[is_filled(f, LEAD)].any() for f in state)


def regrid(
    source: Sources, grid: float | xr.Dataset, method: Interpolation = "bilinear"
) -> xr.Dataset:
    """Interpolate weather or a forecast to another global grid, lazily.

    Args:
        source: Anything that `open_weather` or `open_forecast` takes, on any global grid whose
            points fill circles of latitude. So it may be cell-centred, Gaussian or reduced, or have
            all of its points along one axis. Each of several files may have a grid of its own.
        grid: The spacing in degrees of a regular grid with both poles, from 0.25 to 90. Or it is a
            dataset whose global grid is taken.
        method: "bilinear", or "conservative" for the mean over each new cell.

    Returns:
        The dataset, as those calls open it. Its attribute `credit` says that it was interpolated,
        and so does every result that is made from it.
    """
    if method not in get_args(Interpolation):
        raise InputError(f'Expected the method "bilinear" or "conservative", got {shown(method)}.')
    if not isinstance(grid, xr.Dataset | xr.DataArray):
        return forecast_or_weather(source, None, Regridding(method, regular_grid(grid)))
    if not is_global(like := forecast_or_weather(grid)):
        raise InputError(f"Expected a global grid to regrid to, got {describe_grid(like)}.")
    return forecast_or_weather(source, None, Regridding(method, Grid.of(like)))


def _forecast(
    sources: Sources,
    start: np.datetime64 | None,
    finished_only: bool,
    regridding: Regridding | None,
) -> xr.Dataset:
    left_out = LeftOut()
    opened = [
        (name, dated_if_a_sample(finished(dataset, name, finished_only), or_may_be=False))
        for name, dataset in _read(sources, regridding, as_forecasts=True)
    ]
    each = [_canonical([one], left_out, regridding, start) for one in opened]
    kept = set(map(id, of_one_meaning([*chain(*each)], left_out)))
    each = [[field for field in own if id(field) in kept] for own in each]
    labels = members_of([dataset for _, dataset in opened])
    fields = forecasts_among(as_members([*zip(labels, each, strict=True)]), start, left_out)
    files = set(map(file_of, fields))
    used = [dataset for name, dataset in opened if name in files]
    refuse_several_models(used)
    forecast = without_analyses(_merged(fields, opened, left_out, regridding))
    forecast.attrs = _shared_attributes(used) | forecast.attrs
    files -= {feed.url for feed in FEEDS.values()}  # whose analyses are in other files
    terrain = next((without_file(f) for f in chain(*each) if f.name == TERRAIN), None)
    if re.search("[ -]intn?time,", str(used[0].attrs.get("history"))):
        terrain = None  # CDO's interpolation leaves random numbers in a field without times
    return with_provenance(
        forecast,
        files=frozenset(files.union(*(provenance_of(data).files for data in used))),
        terrain=provenance_of(used[0]).terrain if terrain is None else terrain,
    )


def _shared_attributes(sources: list[xr.Dataset]) -> dict:
    """Return the first source's attributes, less any that speak of its own run or store."""
    attributes = {k: v for k, v in lasting(sources[0].attrs).items() if not is_start_attribute(k)}
    if len(sources) > 1:
        attributes.pop(RECORD, None)
        attributes[UNFINISHED] = sum(data.attrs.get(UNFINISHED, 0) for data in sources)
    return attributes


def _already_open(sources: Sources, as_forecast: bool) -> xr.Dataset | None:
    match listed(sources):
        case [xr.Dataset() as only] if is_open(only, as_forecast):
            return without_filled_gaps(only)
    return None


def listed(sources: Sources) -> Sequence[Source]:
    kinds, wanted = str | os.PathLike | xr.Dataset | xr.DataArray, "a path, a name or a dataset"
    each = [sources] if isinstance(sources, kinds) else one_or_several(sources, wanted, 10**6)
    for source in each:
        if not isinstance(source, kinds):
            raise InputError(f"Expected {wanted}, or a list of them, got {shown(source)}.")
    return each


def _read(
    sources: Sources, regridding: Regridding | None, as_forecasts: bool = False
) -> NamedDatasets:
    opened: NamedDatasets = []
    for source in listed(sources):
        if isinstance(source, xr.DataArray):
            source = credited(source.to_dataset(name=source.name or "unnamed"), source)
        if isinstance(source, xr.Dataset):
            opened.append((IN_MEMORY, without_filled_gaps(source)))
        else:
            for place in locate(source):
                datasets = open_place(place, as_forecasts)
                opened += [(without_secrets(place), dataset) for dataset in datasets]
    opened = [(name, decoded(dataset, name)) for name, dataset in opened]
    return [(name, regridding.in_columns(data)) for name, data in opened] if regridding else opened


@contextmanager
def _naming_source(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"Cannot use {name}: {str(error).rstrip('.')}.") from None


def _canonical(
    opened: NamedDatasets,
    left_out: LeftOut,
    regridding: Regridding | None,
    init: np.datetime64 | None = None,
) -> list[xr.DataArray]:
    fields: list[xr.DataArray] = []
    for name, dataset in opened:
        with _naming_source(name):
            fields += canonical_fields(dataset, name, left_out, init)
    if regridding:
        masks = {Grid.of(field): field for field in fields if field.name == LAND}
        for number, field in enumerate(fields):
            if field.name == SST and (mask := masks.get(Grid.of(field))) is not None:
                # Or a placeholder on land would be mixed into the sea.
                field = without_land(field.to_dataset().assign({LAND: mask.variable}), SST)[SST]
            with _naming_source(file_of(field)):
                fields[number] = regridding.on_the_grid(field)
    return fields


def _merged(
    fields: list[xr.DataArray],
    opened: NamedDatasets,
    left_out: LeftOut,
    regridding: Regridding | None,
) -> xr.Dataset:
    merged = merge_fields(fields, left_out) if fields else xr.Dataset()
    found_now = left_out.keys() & VARIABLES
    earlier = [provenance_of(dataset) for _, dataset in opened]  # what they found still holds
    for _, dataset in opened:
        left_out |= left_out_of(dataset)
        merged.attrs |= {YEAR_LENGTH: days} if (days := dataset.attrs.get(YEAR_LENGTH)) else {}
    # Without the fields, since a stand-in is named only by the results that use it.
    merged = credited(merged, *(xr.Dataset(attrs=dataset.attrs) for _, dataset in opened))
    merged = regridding.marked(merged) if regridding else merged
    found = {
        part: value
        for record in earlier
        for part in ("thinned_to", "is_remote", "is_archive", "feed")
        if (value := getattr(record, part))
    }
    merged = with_provenance(merged, left_out=left_out, **found)
    if not (merged := with_six_hour_rain(merged, remote=is_remote(merged))):
        reasons = [f"{name}: {why}" for name, why in left_out_of(merged).items()]
        refuse_if_any(reasons, "No field can be used")
        raise InputError("The data holds no field on axes of latitude and longitude.")
    for name in found_now:
        warnings.warn(f"{name} is left out: {left_out[name]}.", stacklevel=3)
    return merged
