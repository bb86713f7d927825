"""Write forecasts to NetCDF and Zarr, one step at a time."""

import shutil
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError
from graphcast._util.netcdf import NETCDF_LOCK, netcdf_header, save_netcdf
from graphcast._util.writing import OutputKind
from graphcast.cloud.storage import format_size
from graphcast.weather.grids import MEMBER
from graphcast.weather.provenance import lasting
from graphcast.weather.terrain import TERRAIN, TERRAIN_GROUP, terrain_of
from graphcast.weather.times import HOUR, LEAD, STEP, format_time

_SMALL_PLANE = 20_000  # points
_START, _PERIOD = "forecast_reference_time", "forecast_period"  # as CF calls them


def netcdf_kind(name: str, has_marker: Callable[[Any], bool]) -> OutputKind:
    """Return an `OutputKind` of NetCDF file, recognised by `has_marker` of the open file."""

    def opens_with_marker(path: Path) -> bool:
        with netcdf_header(path) as file:
            return has_marker(file)

    return OutputKind(name, opens_with_marker)


def _is_forecast(file: Any) -> bool:
    """Return whether the open file is a forecast that this package wrote.

    A user's copy inherits the attributes, but xarray gives its fields a fill value, and cdo and NCO
    add a history.
    """
    is_on_valid_times = _START in file.variables and "history" not in file.ncattrs()
    return {"Conventions", "model", "precision"} <= set(file.ncattrs()) and all(
        (LEAD in field.dimensions or is_on_valid_times) and "_FillValue" not in field.ncattrs()
        for field in file.variables.values()
        if field.name not in (*file.dimensions, _START, _PERIOD)
    )


FORECAST_FILE = netcdf_kind("a forecast", _is_forecast)


def write_netcdf(
    steps: Iterable[xr.Dataset],
    path: Path,
    times: np.ndarray,
    leads: np.ndarray,
    layout: xr.Dataset | None = None,
    on_valid_times: bool = False,
) -> None:
    """Write the steps of rollouts to a NetCDF file as they arrive.

    An ensemble needs its `layout`, and the coordinate `number` on each step. One forecast can be
    written `on_valid_times`, and so with one axis fewer.
    """
    file = None
    try:
        for step in steps:
            if file is None:
                file = _empty_netcdf(layout or step, path, times, leads, on_valid_times)
            position = [int(np.searchsorted(times, step.time.values[0]))]
            if layout and MEMBER in layout.dims:
                position.insert(0, layout.indexes[MEMBER].get_loc(step[MEMBER].item()))
            write_step(file, step, () if on_valid_times else tuple(position), NETCDF_LOCK)
            del step  # a gigabyte at 0.25°, which would last through the next one
    finally:
        if file is not None:
            with NETCDF_LOCK:
                file.close()


def write_step(store: Any, step: xr.Dataset, position: tuple[int, ...], lock: Any = None) -> None:
    """Write one step into the store, at the `position` along its members and initial times."""
    lead = int(step[LEAD].values[0] // STEP) - 1
    for name, field in step.data_vars.items():
        values = field.values[0, 0]  # first, since reading them may need the lock
        with lock or nullcontext():
            store[name][*position, lead] = values


def local_store(path: Path) -> Any:
    """Return the path as a Zarr store. Given as text, one with `::` would be taken for a URL."""
    from zarr.storage import LocalStore

    return LocalStore(path)


def open_group(path: Path) -> Any:
    import zarr

    return zarr.open_group(local_store(path), mode="r+", zarr_format=2, use_consolidated=False)


def create_zarr(
    step: xr.Dataset,
    path: Path,
    times: np.ndarray,
    leads: np.ndarray,
    *,
    compress: bool = True,
    extra: dict[str, xr.Variable] | None = None,
) -> None:
    """Create an empty store with the step's variables, for all the times and leads.

    A large field is chunked by level, so that one level can be read alone. A static field is
    written at once.
    """
    import zarr

    axes = _axes(step, times, leads).assign_coords(extra)
    axes.to_zarr(local_store(path), zarr_format=2, consolidated=False)
    group = open_group(path)
    sizes = {**step.sizes, **axes.sizes}
    for name, field in step.data_vars.items():
        by_level = np.prod(field.shape[-2:]) > _SMALL_PLANE
        single = (MEMBER, "time", LEAD, "layer", *(["level"] if by_level else []))
        array = group.create_array(
            str(name),
            shape=tuple(sizes[dim] for dim in field.dims),
            chunks=tuple(1 if dim in single else n for dim, n in field.sizes.items()),
            dtype="f4",
            fill_value=np.nan,
            compressors="auto" if compress else None,
            attributes=zarr_attributes(field),
            config={"write_empty_chunks": True},
        )
        if "time" not in field.dims:
            array[...] = field.values
    if (terrain := terrain_of(step)) is not None:
        options: Any = {"group": TERRAIN_GROUP, "zarr_format": 2, "consolidated": False}
        terrain.to_dataset().to_zarr(local_store(path), **options)
    zarr.consolidate_metadata(local_store(path))


def zarr_attributes(data: xr.DataArray | xr.Dataset) -> dict[str, Any]:
    """Return the attributes to store, in JSON's types. A field's name its axes, for xarray."""
    own = {key: np.asarray(value).tolist() for key, value in lasting(data.attrs).items()}
    return own if isinstance(data, xr.Dataset) else own | {"_ARRAY_DIMENSIONS": list(data.dims)}


def _axes(step: xr.Dataset, times: np.ndarray, leads: np.ndarray) -> xr.Dataset:
    given = {"time": times, LEAD: leads}
    longer = {axis: (axis, v, step[axis].attrs) for axis, v in given.items() if axis in step.dims}
    return step.drop_vars(list(step)).assign_coords(longer)


def _on_valid_times(axes: xr.Dataset) -> xr.Dataset:
    (start,), hours = axes.time.values, axes[LEAD].values / HOUR
    since = {"units": f"hours since {start.astype('datetime64[s]').item()}", "calendar": "standard"}
    # cdo drops the variable of the initial time, but keeps attributes.
    axes = axes.assign_attrs({_START: format_time(start)})
    return axes.drop_vars(["time", LEAD]).assign_coords(
        {
            "time": ("time", hours, since | {"standard_name": "time", "axis": "T"}),
            _START: ((), 0.0, since | {"standard_name": _START}),
            _PERIOD: ("time", hours, {"standard_name": _PERIOD, "units": "hours"}),
        }
    )


def _empty_netcdf(
    step: xr.Dataset, path: Path, times: np.ndarray, leads: np.ndarray, on_valid_times: bool
) -> Any:
    import netCDF4

    axes, terrain = _axes(step, times, leads), terrain_of(step)
    axes = _on_valid_times(axes).drop_encoding() if on_valid_times else axes
    if terrain is not None and on_valid_times:  # cdo would warn of a group
        axes[TERRAIN] = terrain.variable.copy()
    for variable in axes.variables.values() if on_valid_times else ():
        variable.encoding = {"_FillValue": None, "coordinates": None}
    save_netcdf(axes, path)
    if terrain is not None and not on_valid_times:
        save_netcdf(terrain.to_dataset(), path, TERRAIN_GROUP)
    with NETCDF_LOCK:
        file = netCDF4.Dataset(path, "a")
        if on_valid_times:  # for xarray; cdo warns if the fields name them
            file.coordinates = f"{_START} {_PERIOD}"
        file.set_fill_off()  # else the first write fills the whole file
        for name, field in step.data_vars.items():
            dims = [str(dim) for dim in field.dims if dim in axes.dims]
            file.createVariable(str(name), "f4", dims).setncatts(lasting(field.attrs))
    return file


def check_disk(path: Path, frame_bytes: int, frames: int) -> None:
    folder = next(folder for folder in (path.resolve(), *path.resolve().parents) if folder.is_dir())
    if frames * frame_bytes > (free := shutil.disk_usage(folder).free):
        raise InputError(
            f"The output takes {format_size(frames * frame_bytes)}, and the disk has "
            f"{format_size(free)} free, which is room for {free // frame_bytes} steps."
        )
