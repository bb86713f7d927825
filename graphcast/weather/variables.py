"""The one table of variables: names, aliases, units, and how each is shown."""

import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Literal, TypeVar

import numpy as np
import xarray as xr

GRAVITY = 9.80665
Values = TypeVar("Values", np.ndarray, xr.DataArray)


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
)
GEOPOTENTIAL = Quantity(
    "m2 s-2", Unit("dam", 10 * GRAVITY), "Spectral_r", (Unit("m", GRAVITY), Unit("gpm", GRAVITY))
)
TERRAIN = Quantity("m2 s-2", Unit("m", GRAVITY), "cet_CET_L10", (Unit("gpm", GRAVITY),))
PRESSURE = Quantity(
    "Pa",
    Unit("hPa", 100),
    "Spectral_r",
    (
        *(Unit(name, 100) for name in ("mb", "mbar", "millibar", "millibars", "hectopascal")),
        Unit("kPa", 1000),
    ),
)
_SPEEDS = (*(Unit(name, 1852 / 3600) for name in ("kt", "knot", "knots")), Unit("km/h", 1 / 3.6))
WIND = Quantity("m s-1", Unit("m/s"), "cet_CET_D1A", _SPEEDS, signed=True)
ASCENT = Quantity("Pa s-1", Unit("Pa/s"), "cet_CET_D1A", signed=True)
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
)


@dataclass(frozen=True)
class Variable:
    name: str
    label: str
    quantity: Quantity
    kind: Literal["aloft", "surface", "static", "unknown"]
    aliases: tuple[str, ...] = ()  # in lower case; they match in any
    loss_weight: float = 1.0

    def for_display(self, values: Values) -> Values:
        shown = self.quantity.shown
        converted = (values - shown.offset) / shown.scale
        return converted.clip(min=0) if self.quantity.never_negative else converted

    @property
    def attributes(self) -> dict[str, str]:
        return (
            {}
            if self.kind == "unknown"
            else {"long_name": self.name.replace("_", " "), "units": self.quantity.units}
        )


HEIGHTS = ("gh", "hgt", "zg", "h")  # in metres, where a file gives no units
RAIN_NAMES = r"total_precipitation(?:_([\d.]+)hr|_since_start)?"  # one name for each period
# The sun at the top of the atmosphere, as archives and other models' inputs name it.
_SUNSHINE = (
    r"(tisr|mtdwswrf|avg_tdswrf|rsdt|swtdn|solin|insolation|(uv)?cossza)(_\w+)?"
    r"|dswrf_?(toa|ntat|top\w*)|(cos\w*_)?(solar_)?zenith(_angle)?"
    r"|\w*(toa|top)\w*_(incident|incoming|down\w*)_(solar|short_?wave)\w*"
    r"|\w*(incident|incoming|down\w*)_(solar|short_?wave)\w*_(toa|top)\w*"
)
# fmt: off
VARIABLES = {entry.name: entry for entry in (
    Variable("geopotential", "Geopotential height", GEOPOTENTIAL, "aloft", ("z", *HEIGHTS)),
    Variable("mean_sea_level_pressure", "Sea-level pressure", PRESSURE, "surface",
             ("msl", "mslp", "prmsl", "prmsl_meansealevel", "psl", "slp"), loss_weight=0.1),
    Variable("2m_temperature", "2 m temperature", TEMPERATURE, "surface",
             ("t2m", "2t", "var_2t", "tmp_2maboveground", "tas")),
    Variable("total_precipitation_6hr", "6-hour precipitation", RAIN, "surface", loss_weight=0.1),
    Variable("10m_u_component_of_wind", "10 m eastward wind", WIND, "surface",
             ("u10", "10u", "u10m", "var_10u", "ugrd_10maboveground", "uas"), loss_weight=0.1),
    Variable("10m_v_component_of_wind", "10 m northward wind", WIND, "surface",
             ("v10", "10v", "v10m", "var_10v", "vgrd_10maboveground", "vas"), loss_weight=0.1),
    Variable("temperature", "Temperature", TEMPERATURE, "aloft", ("t", "tmp", "ta")),
    Variable("u_component_of_wind", "Eastward wind", WIND, "aloft", ("u", "ugrd", "ua")),
    Variable("v_component_of_wind", "Northward wind", WIND, "aloft", ("v", "vgrd", "va")),
    Variable("specific_humidity", "Specific humidity", MOISTURE, "aloft",
             ("q", "spfh", "hus", "qv")),
    Variable("vertical_velocity", "Vertical velocity", ASCENT, "aloft",
             ("w", "vvel", "wap", "omega")),
    Variable("vorticity", "Vorticity", SPIN, "aloft", ("vo",)),
    Variable("surface_pressure", "Surface pressure", PRESSURE, "surface",
             ("sp", "pres_surface", "ps")),
    # Most files do not say over how long `tp` was summed, so rain.py has to find out.
    Variable("total_precipitation", "Precipitation", RAIN, "surface", 
             ("tp", "apcp", "apcp_surface"), loss_weight=0.1),
    Variable("geopotential_at_surface", "Terrain", TERRAIN, "static",
             ("orog", "hgt_surface", "phis")),
    Variable("land_sea_mask", "Land fraction", FRACTION, "static",
             ("lsm", "land_surface", "sftlf")),
)}
SPEED = Quantity("m s-1", Unit("m/s"), "YlGnBu", never_negative=True)
MOISTURE_FLUX = Quantity("kg m-1 s-1", Unit("kg/m/s"), "YlGnBu", never_negative=True)
COLUMN_WATER = Quantity("kg m-2", Unit("kg/m²"), "YlGnBu", never_negative=True)
SATURATION = Quantity("%", Unit("%"), "YlGnBu", never_negative=True)
DERIVED = {entry.name: entry for entry in (  # computed where the data lacks them
    Variable("wind_speed", "Wind speed", SPEED, "aloft"),
    Variable("10m_wind_speed", "10 m wind speed", SPEED, "surface"),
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
LONG_NAMES = {alias: entry.name for entry in VARIABLES.values() for alias in entry.aliases}


def long_name(name: str) -> str:
    """Return the table's name for a variable, or its own if the table does not know it."""
    return name.lower() if name.lower() in VARIABLES else LONG_NAMES.get(name.lower(), name)


def describe(name: str, units: str = "") -> Variable:
    """Return the table's entry for a variable, or a plain entry if the table lacks it."""
    if name not in VARIABLES and (rain := re.fullmatch(RAIN_NAMES, name)):
        label = f"{rain[1]}-hour precipitation" if rain[1] else "Precipitation since the start"
        return Variable(name, label, RAIN, "surface")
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
