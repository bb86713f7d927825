"""Opening NetCDF, without taking a file that was cut short for a whole one."""

from pathlib import Path

import xarray as xr


def open_netcdf(path: Path) -> xr.Dataset:
    dataset = xr.open_dataset(path, decode_timedelta=True, cache=False)
    # The netCDF library reads zeros beyond the end of a classic file, and says nothing.
    stored = (v.size * v.encoding.get("dtype", v.dtype).itemsize for v in _numbers(dataset))
    if signature(path).startswith(b"CDF") and sum(stored) > path.stat().st_size:
        dataset.close()
        raise OSError("the file is cut short; download it again")
    return dataset


def signature(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(4)


def _numbers(dataset: xr.Dataset) -> list[xr.Variable]:
    return [variable for variable in dataset.variables.values() if variable.dtype.kind in "fiuMm"]
