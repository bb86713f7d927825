"""The one table of variables: names, aliases, units, and how each is shown."""

import re
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import numpy as np
import xarray as xr

GRAVITY, KNOT = 9.80665, 1852 / 3600
Values = TypeVar("Values", np.ndarray, xr.DataArray)
Range = tuple[float, float]
SizeLimits = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
"""The least and greatest mean magnitude of a field, from its level and whether it is global."""
_ANY = -np.inf, np.inf


@dataclass(frozen=True)
class Unit:
    """A unit whose values convert to the variable's SI unit as `value * scale + offset`."""

    name: str
    scale: float = 1.0
    offset: float = 0.0


@dataclass(frozen=True)
class Quantity:
    units: str
    shown: Unit
    colours: str  # Matplotlib's name for it; colorcet's begin with cet_
    others: tuple[Unit, ...] = ()  # what files use, besides the two above
    signed: bool = False
    never_negative: bool = False
    has_short_tails: bool = False
    # The factors by which a global field's spread may differ from a model's statistics, and from
    # that of its own other frames. They catch the units that leave it in its possible range.
    spread: Range | None = None
    own_spread: Range = 1 / 50, 50


_CELSIUS = Unit("°C", offset=273.15)
TEMPERATURE = Quantity(
    "K",
    _CELSIUS,
    "RdYlBu_r",
    (
        *map(Unit, ("kelvin", "degK", "°K")),
        *(Unit(name, offset=273.15) for name in ("C", "degC", "celsius", "degCelsius")),
        *(Unit(name, 5 / 9, 459.67 * 5 / 9) for name in ("°F", "degF", "fahrenheit")),
    ),
    has_short_tails=True,
)
GEOPOTENTIAL = Quantity(
    "m2 s-2",
    Unit("dam", 10 * GRAVITY),
    "Spectral_r",
    (Unit("m", GRAVITY), Unit("gpm", GRAVITY)),
    has_short_tails=True,
    own_spread=(1 / 5, 5),
)
TERRAIN = Quantity(
    "m2 s-2", Unit("m", GRAVITY), "cet_CET_L10", (Unit("gpm", GRAVITY),), spread=(1 / 6, 3)
)
PRESSURE = Quantity(
    "Pa",
    Unit("hPa", 100),
    "Spectral_r",
    (
        *(Unit(name, 100) for name in ("mb", "mbar", "millibar", "millibars", "hectopascal")),
        Unit("kPa", 1000),
    ),
    has_short_tails=True,
)
_SPEEDS = (*(Unit(name, KNOT) for name in ("kt", "knot", "knots")), Unit("km/h", 1 / 3.6))
WIND = Quantity(
    "m s-1",
    Unit("m/s"),
    "cet_CET_D1A",
    _SPEEDS,
    signed=True,
    has_short_tails=True,
    spread=(0, 3),
    own_spread=(0.6, 1.7),
)
ASCENT = Quantity(
    "Pa s-1", Unit("Pa/s"), "cet_CET_D1A", signed=True, spread=(1 / 5, 5), own_spread=(1 / 4, 4)
)
SPIN = Quantity("s-1", Unit("10⁻⁵/s", 1e-5), "cet_CET_D1A", (Unit("1/s"),), signed=True)
MOISTURE = Quantity("kg kg-1", Unit("g/kg", 1e-3), "YlGnBu", (Unit("1"),), never_negative=True)
RAIN = Quantity(
    "m",
    Unit("mm", 1e-3),
    "YlGnBu",
    (Unit("kg m-2", 1e-3), Unit("millimetres", 1e-3), Unit("m of water equivalent")),
    never_negative=True,
)
FRACTION = Quantity(
    "1",
    Unit("fraction"),
    "cet_CET_L10",
    (*map(Unit, ("(0 - 1)", "0-1", "proportion", "dimensionless", "-", "none")), Unit("%", 0.01)),
    spread=(1 / 6, 3),
)
# WeatherNext 2's cyclone outputs keep the units of the best tracks that it was trained on.
STORM_WIND = Quantity("knot", Unit("kt"), "YlOrRd", (Unit("knots"), Unit("m s-1", 1 / KNOT)))
STORM_PRESSURE = Quantity("hPa", Unit("hPa"), "Spectral_r", (Unit("mb"), Unit("Pa", 0.01)))
STORM_RADIUS = Quantity("km", Unit("km"), "YlGnBu", (Unit("m", 1e-3), Unit("nmile", 1.852)))
STORM_PRESENCE = Quantity("1", Unit("0 to 1"), "YlOrRd")


@dataclass(frozen=True)
class Variable:
    name: str
    label: str
    quantity: Quantity
    kind: Literal["aloft", "surface", "static", "unknown"]
    aliases: tuple[str, ...] = ()  # in lower case; they match in any
    loss_weight: float = 1.0
    possible: Range = _ANY  # in SI units
    natural: Range | None = None  # a little beyond the records, so that no analysis leaves it
    size_limits: SizeLimits | None = None
    hours: float | None = None  # over which it is summed
    only: Literal["", "at sea", "near storms"] = ""  # where it is defined, if not everywhere

    def for_display(self, values: Values) -> Values:
        shown = self.quantity.shown
        converted = (values - shown.offset) / shown.scale
        return converted.clip(min=0) if self.quantity.never_negative else converted

    def least_size(self, level: int | None) -> float:
        """Return the mean magnitude under which values anywhere cannot be of this variable."""
        if self.size_limits and level:
            return float(self.size_limits(np.array(level), np.array(False))[0])
        return max(0, self.possible[0])

    @property
    def attributes(self) -> dict[str, str]:
        return (
            {}
            if self.kind == "unknown"
            else {"long_name": self.name.replace("_", " "), "units": self.quantity.units}
        )


def _height_limits(level: np.ndarray, is_global: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    usual = 7500 * GRAVITY * np.log(1013 / level)
    # Near the ground, a region's heights can be anything.
    is_known = level <= np.where(is_global, 1000, 850)
    return np.where(is_known, usual / 4, 0), np.where(is_known, usual * 4, np.inf)


def _humidity_limits(level: np.ndarray, is_global: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    usual = 3e-6 + 0.007 * (level / 1000) ** 3.3
    return np.where(is_global, usual / 100, 0), usual * 100


def _rain(
    name: str, label: str, hours: float | None, *aliases: str, loss_weight: float = 1
) -> Variable:
    """Return the entry for rain that is summed over `hours`, or over an unknown period."""
    least, most = ((hours or 0) * 2.5e-5, (hours or 24) * 4.2e-4)  # the globe's is 1e-4 m an hour

    def limits(_: np.ndarray, is_global: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.where(is_global, least, 0), np.where(is_global, most, 100 * most)

    possible = -0.05 * max(1, (hours or 6) / 6), 3 * max(1, (hours or 6) / 24)
    return Variable(
        name, label, RAIN, "surface", aliases, loss_weight, possible, None, limits, hours
    )


def _near_storms(name: str, label: str, quantity: Quantity, loss_weight: float = 1) -> Variable:
    return Variable(name, label, quantity, "surface", loss_weight=loss_weight, only="near storms")


HEIGHTS = ("gh", "hgt", "zg", "h")  # in metres, where a file gives no units
STATICS = ["geopotential_at_surface", "land_sea_mask"]
HOURLY = "total_precipitation"  # also for rain whose period is not stated
SIX_HOURLY = "total_precipitation_6hr"
SST = "sea_surface_temperature"
WINDS_AT_100_M = "100m_u_component_of_wind", "100m_v_component_of_wind"
CYCLONE_EXISTS = "cyclone_exists_gaussian_unit_mode"
CYCLONE_WIND, CYCLONE_PRESSURE = "cyclone_usa_wind_disc", "cyclone_usa_pres_disc"
RUNNING = "total_precipitation_since_start"
_IN_THE_NAME = r"(?:tp|total_precipitation)_?(\d\d?)(?:h|hr)?"
RAIN_NAMES = r"total_precipitation(?:_([\d.]+)hr|_since_start)?"  # one name for each period
# The sun at the top of the atmosphere, as archives and other models' inputs name it.
_SUNSHINE = (
    r"(tisr|mtdwswrf|avg_tdswrf|rsdt|swtdn|solin|insolation|(uv)?cossza)(_\w+)?"
    r"|dswrf_?(toa|ntat|top\w*)|(cos\w*_)?(solar_)?zenith(_angle)?"
    r"|\w*(toa|top)\w*_(incident|incoming|down\w*)_(solar|short_?wave)\w*"
    r"|\w*(incident|incoming|down\w*)_(solar|short_?wave)\w*_(toa|top)\w*"
)
# fmt: off
_AIR: dict[str, Any] = {"possible": (100, 400), "natural": (160, 340)}
_JET: dict[str, Any] = {"possible": (-400, 400), "natural": (-150, 150)}
_GALE: dict[str, Any] = {"possible": (-400, 400), "natural": (-100, 100), "loss_weight": 0.1}
VARIABLES = {entry.name: entry for entry in (
    Variable("geopotential", "Geopotential height", GEOPOTENTIAL, "aloft", ("z", *HEIGHTS),
             possible=(-5e3 * GRAVITY, 7e4 * GRAVITY), size_limits=_height_limits),
    Variable("mean_sea_level_pressure", "Sea-level pressure", PRESSURE, "surface",
             ("msl", "mslp", "prmsl", "prmsl_meansealevel", "psl", "slp"), loss_weight=0.1,
             possible=(5e4, 1.5e5), natural=(8.5e4, 1.1e5)),
    Variable("2m_temperature", "2 m temperature", TEMPERATURE, "surface",
             ("t2m", "t2", "2t", "var_2t", "tmp_2maboveground", "tas"), **_AIR),
    _rain("total_precipitation_6hr", "6-hour precipitation", 6, loss_weight=0.1),
    Variable("10m_u_component_of_wind", "10 m eastward wind", WIND, "surface",
             ("u10", "10u", "u10m", "var_10u", "ugrd_10maboveground", "uas"), **_GALE),
    Variable("10m_v_component_of_wind", "10 m northward wind", WIND, "surface",
             ("v10", "10v", "v10m", "var_10v", "vgrd_10maboveground", "vas"), **_GALE),
    Variable(WINDS_AT_100_M[0], "100 m eastward wind", WIND, "surface",
             ("u100", "100u", "u100m", "var_100u", "ugrd_100maboveground"), **_GALE),
    Variable(WINDS_AT_100_M[1], "100 m northward wind", WIND, "surface",
             ("v100", "100v", "v100m", "var_100v", "vgrd_100maboveground"), **_GALE),
    Variable(SST, "Sea-surface temperature", TEMPERATURE, "surface", ("sst", "sstk", "tos"),
             loss_weight=0.1, possible=(150, 400), natural=(260, 315), only="at sea"),
    Variable("temperature", "Temperature", TEMPERATURE, "aloft", ("t", "tmp", "ta"), **_AIR),
    Variable("u_component_of_wind", "Eastward wind", WIND, "aloft", ("u", "ugrd", "ua"), **_JET),
    Variable("v_component_of_wind", "Northward wind", WIND, "aloft", ("v", "vgrd", "va"), **_JET),
    # Analyses and forecasts have a little negative water.
    Variable("specific_humidity", "Specific humidity", MOISTURE, "aloft",
             ("q", "spfh", "hus", "qv"), possible=(-0.01, 0.2), natural=(-0.005, 0.05),
             size_limits=_humidity_limits),
    Variable("vertical_velocity", "Vertical velocity", ASCENT, "aloft",
             ("w", "vvel", "wap", "omega"), possible=(-400, 400)),
    Variable("vorticity", "Vorticity", SPIN, "aloft", ("vo",), possible=(-0.5, 0.5)),
    Variable("surface_pressure", "Surface pressure", PRESSURE, "surface",
             ("sp", "pres_surface", "ps"), possible=(2e4, 1.5e5)),
    # Most files do not say over how long `tp` was summed, so layouts/rain.py has to find out.
    _rain("total_precipitation", "Precipitation", None, "tp", "apcp", "apcp_surface",
          loss_weight=0.1),
    Variable("geopotential_at_surface", "Terrain", TERRAIN, "static",
             ("orog", "hgt_surface", "phis"), possible=(-2e3 * GRAVITY, 2e4 * GRAVITY)),
    Variable("land_sea_mask", "Land fraction", FRACTION, "static",
             ("lsm", "land_surface", "sftlf"), possible=(-1, 2)),  # regridding can overshoot
    Variable(CYCLONE_EXISTS, "Cyclone presence", STORM_PRESENCE, "surface", loss_weight=10,
             possible=(-1, 2)),
    _near_storms(CYCLONE_WIND, "Cyclone's strongest wind", STORM_WIND, 10),
    _near_storms("cyclone_all_wind_disc", "Cyclone's strongest wind, all agencies", STORM_WIND, 10),
    _near_storms(CYCLONE_PRESSURE, "Cyclone's central pressure", STORM_PRESSURE, 10),
    _near_storms("cyclone_usa_rmw_disc", "Cyclone's radius of strongest wind", STORM_RADIUS),
    *(_near_storms(f"cyclone_usa_r{knots}_{side}_radius_disc",
                   f"Cyclone's reach of {knots} kt to the {side.upper()}", STORM_RADIUS)
      for knots in (34, 50, 64) for side in ("ne", "se", "sw", "nw")),
)}
SPEED = Quantity("m s-1", Unit("m/s"), "YlGnBu", never_negative=True)
MOISTURE_FLUX = Quantity("kg m-1 s-1", Unit("kg/m/s"), "YlGnBu", never_negative=True)
COLUMN_WATER = Quantity("kg m-2", Unit("kg/m²"), "YlGnBu", never_negative=True)
SATURATION = Quantity("%", Unit("%"), "YlGnBu", never_negative=True)
DERIVED = {entry.name: entry for entry in (  # computed where the data lacks them
    Variable("wind_speed", "Wind speed", SPEED, "aloft", possible=(-1, 400)),
    Variable("10m_wind_speed", "10 m wind speed", SPEED, "surface", possible=(-1, 400)),
    Variable("thickness", "Thickness", GEOPOTENTIAL, "surface"),
    Variable("vapour_transport", "Vapour transport", MOISTURE_FLUX, "surface"),
    Variable("column_water", "Column water", COLUMN_WATER, "surface"),
    Variable("relative_humidity", "Relative humidity", SATURATION, "aloft"),
    Variable("divergence", "Divergence", SPIN, "aloft"),
    *(Variable(f"{kind}_wind_speed", f"{kind.title()} wind speed", SPEED, "aloft")
      for kind in ("geostrophic", "ageostrophic")),
    *(Variable(f"{part}_component_of_{kind}_wind", f"{way} {kind} wind", WIND, "aloft")
      for kind in ("geostrophic", "ageostrophic")
      for part, way in (("u", "Eastward"), ("v", "Northward"))),
)}
# fmt: on
CYCLONE_FIELDS = tuple(name for name in VARIABLES if name.startswith("cyclone_"))
LONG_NAMES = {alias: entry.name for entry in VARIABLES.values() for alias in entry.aliases}


def long_name(name: str) -> str:
    """Return the table's name for a variable, or its own if the table does not know it."""
    return name.lower() if name.lower() in VARIABLES else LONG_NAMES.get(name.lower(), name)


def describe(name: str, units: str = "") -> Variable:
    """Return the table's entry for a variable, or a plain entry if the table lacks it."""
    if name not in VARIABLES and (rain := re.fullmatch(RAIN_NAMES, name)):
        if rain[1]:
            return _rain(name, f"{rain[1]}-hour precipitation", float(rain[1]))
        return Variable(name, "Precipitation since the start", RAIN, "surface")
    plain = Variable(name, name, Quantity(units, Unit(units), "Spectral_r"), "unknown")
    return VARIABLES.get(name, plain)


def presented(name: str, units: str = "") -> Variable:
    """Return a variable's entry as `describe` does, but also for derived fields."""
    return DERIVED.get(name) or describe(name, units)


def is_sunshine(field: xr.DataArray) -> bool:
    """Return whether a field is the sun's input, which follows from the date and is no weather."""
    names = field.name, field.attrs.get("standard_name"), field.attrs.get("long_name")
    return any(re.fullmatch(_SUNSHINE, re.sub(r"\W+", "_", str(name).lower())) for name in names)


def in_table_order(names: Iterable[Hashable]) -> list[str]:
    """Return the names in the table's order, followed by the unknown ones in their own order."""
    given = list(map(str, names))
    return [name for name in dict.fromkeys([*VARIABLES, *given]) if name in given]


def field_name(name: str, level: int | None) -> str:
    return presented(name).label + (f" at {level} hPa" if level else "")


def is_rain(name: Hashable) -> bool:
    return bool(re.fullmatch(RAIN_NAMES, str(name)))


def summed_over(hours: float) -> str:
    """Return the variable name of rain that is summed over a period of `hours`."""
    return HOURLY if hours == 1 else f"{HOURLY}_{hours:g}hr"


def hours_of(name: Hashable) -> float | None:
    """Return the period that a name of rain states, or None if it states none."""
    return describe(str(name)).hours


def rain_among(names: Iterable[Hashable]) -> str | None:
    """Return the rain that "precipitation" stands for: that of six hours, or the nearest period."""
    rains = {str(name): hours_of(name) for name in names if is_rain(name)}
    fixed = {name: (hours < 6, abs(hours - 6)) for name, hours in rains.items() if hours}
    return min(fixed, key=fixed.__getitem__, default=RUNNING if RUNNING in rains else None)


def full_name(name: str) -> str:
    """Return a variable's long name, which for `tp12` and the like includes the period."""
    stated = re.fullmatch(_IN_THE_NAME, name, re.IGNORECASE)
    return summed_over(int(stated[1])) if stated else long_name(name)
