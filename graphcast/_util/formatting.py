"""Write times, places and durations for people to read."""

import numpy as np


def write_time(time: np.datetime64) -> str:
    moment = time.astype("datetime64[m]").item()
    return f"{moment.day} {moment:%b %Y %H:%M} UTC"


def write_place(latitude: float, longitude: float, *, decimals: int = 1) -> str:
    return f"{write_latitude(latitude, decimals)} {write_longitude(longitude, decimals)}"


def write_latitude(latitude: float, decimals: int | None = None) -> str:
    """Return a label such as "30°S". By default it has as many decimals as it needs."""
    north = round(latitude, 6)  # an axis's ticks have rounding errors
    return _write_degrees(north, decimals) + ("S" if north < 0 else "N" if north else "")


def write_longitude(longitude: float, decimals: int | None = None) -> str:
    """Return a label such as "60°W". The meridians 0° and 180° have a side only with decimals."""
    east = round((longitude + 180) % 360 - 180, 6)
    side = "W" if east < 0 else "E"
    return _write_degrees(east, decimals) + (side if east % 180 or decimals else "")


def _write_degrees(angle: float, decimals: int | None) -> str:
    return f"{abs(angle):g}°" if decimals is None else f"{abs(angle):.{decimals}f}°"


def write_duration(seconds: float) -> str:
    """Return an estimate, to no more than two figures."""
    for unit, size, most in (
        ("s", 1, 90),
        ("min", 60, 90),
        ("h", 3600, 48),
        ("days", 86_400, np.inf),
    ):
        if seconds / size < most:
            count = max(1, seconds / size)
            return f"{round(count) if count < 10 else 5 * round(count / 5):,} {unit}"
    raise ValueError(seconds)


def with_unit(label: str, unit: str) -> str:
    return f"{label} ({unit})" if unit else label


def spreadsheet_text(text: str) -> str:
    """Prefix an apostrophe to text that a spreadsheet would run as a formula."""
    return "'" + text if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text


def write_count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"
