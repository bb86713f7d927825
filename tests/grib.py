"""GRIB 2, written with ecCodes message by message, as a weather centre would."""

import numpy as np
import pandas as pd

from tests.conftest import require


def append(path, field, start, **keys):
    require("cfgrib")
    import eccodes

    field, start = field.sortby("latitude", ascending=False), pd.Timestamp(start)
    y, x = field.latitude.values.astype(float), field.longitude.values.astype(float)
    aloft = "level" in field.coords
    message = eccodes.codes_grib_new_from_samples(f"regular_ll_{'pl' if aloft else 'sfc'}_grib2")
    header = {
        "Ni": len(x),
        "Nj": len(y),
        "dataDate": int(f"{start:%Y%m%d}"),
        "dataTime": start.hour * 100,
        "latitudeOfFirstGridPointInDegrees": y[0],
        "latitudeOfLastGridPointInDegrees": y[-1],
        "longitudeOfFirstGridPointInDegrees": x[0],
        "longitudeOfLastGridPointInDegrees": x[-1],
        "iDirectionIncrementInDegrees": np.ptp(x[:2]) or 1,
        "jDirectionIncrementInDegrees": np.ptp(y[:2]) or 1,
    }
    level = {"level": int(field.level)} if aloft else {}
    for key, value in (header | level | keys | {"bitsPerValue": 24}).items():
        eccodes.codes_set(message, key, value)
    eccodes.codes_set_values(message, field.values.astype(float).ravel())
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        eccodes.codes_write(message, file)
    eccodes.codes_release(message)
    return path


def append_rain(path, metres, start, first, last):
    """As NOAA writes it: in kg m⁻², summed between two steps."""
    kind = {"discipline": 0, "parameterCategory": 1, "parameterNumber": 8}
    keys = {"centre": "kwbc", "stepType": "accum", **kind, "typeOfFirstFixedSurface": 1}
    return append(path, 1000 * metres, start, **keys, stepRange=f"{first}-{last}")
