"""How the page writes times and places."""

import numpy as np


def write_time(time: np.datetime64) -> str:
    moment = time.astype("datetime64[m]").item()
    return f"{moment.day} {moment:%b %Y %H:%M} UTC"


def write_place(latitude: float, longitude: float, *, decimals: int = 1) -> str:
    return f"{write_latitude(latitude, decimals)} {write_longitude(longitude, decimals)}"


def write_latitude(latitude: float, decimals: int = 0) -> str:
    return f"{abs(latitude):.{decimals}f}°{'S' if latitude < 0 else 'N' if latitude else ''}"


def write_longitude(longitude: float, decimals: int = 0) -> str:
    east = (longitude + 180) % 360 - 180
    return f"{abs(east):.{decimals}f}°{'W' if east < 0 else 'E' if east or decimals else ''}"
