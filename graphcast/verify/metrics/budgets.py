"""Check a forecast's budgets and balances, which needs no truth."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError
from graphcast._util.progress import Progress, portion, unreported
from graphcast.graph import Grid
from graphcast.verify.events.lows import PRESSURE
from graphcast.weather import physics as formulas
from graphcast.weather.derived import COLUMN_WATER, WIND, derive, why_not
from graphcast.weather.grids import PLANE, is_global, on_grid_of, positions
from graphcast.weather.meaning import check_is_weather
from graphcast.weather.opening import Sources, open_forecast, open_weather
from graphcast.weather.origin import credited
from graphcast.weather.provenance import is_remote
from graphcast.weather.sources.transfer_size import fetching
from graphcast.weather.times import LEAD
from graphcast.weather.values import departure, unnatural
from graphcast.weather.variables import SIX_HOURLY, VARIABLES

HUMIDITY, IN_RANGE = "specific_humidity", "in_range"
_BALANCE_HPA, _BALANCE_LATITUDES = 500, (25, 70)
_MOST_ANALYSES, _MOST_FROM_THE_CLOUD = 80, 8


@dataclass(frozen=True)
class Diagnostic:
    label: str
    units: str
    needs: tuple[str, ...]
    of_frame: Callable[[xr.Dataset], float]
    fewest_levels: int = 0
    level: int | None = None  # a pressure level that it needs, in hPa

    def why_not(self, fields: xr.Dataset) -> str:
        reasons = [why_not(fields, name) for name in self.needs]
        if any(reasons):
            return next(filter(None, reasons))
        levels = fields.indexes.get("level", [])
        if self.fewest_levels and any("level" not in fields[name].dims for name in self.needs):
            return "lacks pressure levels"
        if len(levels) < self.fewest_levels:
            return f"has fewer than {self.fewest_levels} levels"
        return f"lacks {self.level} hPa" if self.level and self.level not in levels else ""


def physics(
    forecast: Sources,
    analyses: Sources | None = None,
    *,
    on_progress: Progress = unreported,
) -> xr.Dataset:
    """Compute a forecast's global budgets and balances at each lead.

    The energy is ∫ (cₚT + Lq + |v|²/2) dp / g, from the first level to the last. The hydrostatic
    residual is the root-mean-square difference between each layer's virtual temperature and the one
    that its thickness implies. The ageostrophic ratio is the root-mean-square ageostrophic wind
    over the geostrophic, at 500 hPa and from 25° to 70°. Negative humidity is a mean over levels.

    Args:
        forecast: A global forecast, as anything that `open_forecast` takes, or weather.
        analyses: Weather to compare with, of any dates. The 80 frames nearest to the first
            initial time are read, or 8 from the cloud, on the forecast's variables and levels.
        on_progress: A function that gets the share that is done, from 0 to 1. It may raise.

    Returns:
        On the forecast's axes without level, latitude and longitude: `mean_pressure` at sea level
        in Pa; `column_water` in kg m⁻² and `column_energy` in J m⁻², as global means; the shares
        of the globe with `negative_humidity` and `negative_rain`; `hydrostatic_residual` in K;
        `ageostrophic_ratio`; and `in_range`, which says whether every value is one that the
        Earth's atmosphere reaches. With `analyses`, each diagnostic's attribute `analyses` is
        its lowest and highest value in them. The attribute `departures` says from which day a
        forecast is out of range, and `notes` adds what was skipped.
    """
    fields = _opened(forecast)
    check_is_weather(fields, "A budget")
    if not is_global(fields):
        raise InputError("Budgets need a forecast for the whole globe.")
    fields = fields[[name for name in fields if "time" in fields[name].dims]]
    reasons = {name: diagnostic.why_not(fields) for name, diagnostic in DIAGNOSTICS.items()}
    notes = [f"There is no {name}: the forecast {why}." for name, why in reasons.items() if why]
    chosen = [name for name, why in reasons.items() if not why]
    share = 1 if analyses is None else 0.5
    result, departures = _measured(fields, chosen, portion(on_progress, 0, share))
    if analyses is not None:
        weather = _comparable(open_weather(analyses), fields)
        shared = [name for name in chosen if not DIAGNOSTICS[name].why_not(weather)]
        with fetching(weather):
            observed, _ = _measured(weather, shared, portion(on_progress, share, 1))
        for name in (name for name in shared if observed[name].notnull().any()):
            result[name].attrs["analyses"] = [
                observed[name].min().item(),
                observed[name].max().item(),
            ]
        if unmatched := [name for name in chosen if "analyses" not in result[name].attrs]:
            notes.append(f"The analyses lack the fields or levels for {', '.join(unmatched)}.")
    left = _first_departures(departures)
    said = {"notes": "\n".join([*left, *notes]), "departures": "\n".join(left)}
    return credited(result.assign_attrs(said), fields)


def _opened(source: Sources) -> xr.Dataset:
    try:
        return open_forecast(source)
    except InputError as refusal:
        with suppress(InputError):
            if "time" in (weather := open_weather(source)).dims:
                return weather
        raise refusal from None


def _measured(
    fields: xr.Dataset, names: list[str], on_progress: Progress
) -> tuple[xr.Dataset, xr.DataArray]:
    """Return each frame's diagnostics and what in it is out of range, reading a frame at a time."""
    axes = {dim: fields[dim].values for dim in fields.dims if dim not in ("level", *PLANE)}
    shape = tuple(map(len, axes.values()))
    values, clauses = np.full((len(names), *shape), np.nan), np.full(shape, "", object)
    bounded = [name for name, variable in VARIABLES.items() if variable.natural]
    used = {*bounded, *(source for name in names for source in DIAGNOSTICS[name].needs)}
    fields = fields[[name for name in fields if name in used]]
    for done, index in enumerate(np.ndindex(shape)):
        on_progress(done / clauses.size)
        frame = fields.isel(dict(zip(axes, index, strict=True)), missing_dims="ignore")
        frame = frame.compute().transpose(..., *PLANE)
        values[:, *index] = [DIAGNOSTICS[name].of_frame(frame) for name in names]
        clauses[index] = next(filter(None, map(_out_of_range, frame.values())), "")
    result = xr.Dataset({IN_RANGE: (list(axes), clauses == "")}, axes)
    for name, own in zip(names, values, strict=True):
        about = {"long_name": DIAGNOSTICS[name].label, "units": DIAGNOSTICS[name].units}
        result[name] = list(axes), own, about
    return result, result[IN_RANGE].copy(data=clauses)


def _out_of_range(field: xr.DataArray) -> str:
    levels = tuple(field.level.values.tolist()) if "level" in field.dims else ()
    values = field.values.reshape(max(1, len(levels)), -1)
    return unnatural(str(field.name), values, levels)


def _first_departures(clauses: xr.DataArray) -> list[str]:
    """Return a sentence for each forecast that leaves the range."""
    if LEAD not in clauses.dims:
        found = clauses.to_series().loc[lambda clause: clause != ""]
        return [f"The weather is outside the physical range: {clause}." for clause in found[:1]]
    table = clauses.to_dataframe("clause").reset_index().sort_values(LEAD, kind="stable")
    first = table[table.clause != ""].drop_duplicates([d for d in clauses.dims if d != LEAD])
    return [
        departure(row.get("run", "forecast"), row["time"].to_datetime64(), row[LEAD], row["clause"])
        for row in first.to_dict("records")
    ]


def _comparable(weather: xr.Dataset, forecast: xr.Dataset) -> xr.Dataset:
    """Return the nearest frames of the fields that the weather has on the forecast's levels."""
    if not is_global(weather) or "time" not in weather.dims:
        raise InputError("Expected analyses of the whole globe, with a time axis.")
    check_is_weather(weather, "A budget")
    times, levels = weather.time.values, forecast.indexes.get("level", [])
    most = _MOST_FROM_THE_CLOUD if is_remote(weather) else _MOST_ANALYSES
    nearest = np.argsort(abs(times - forecast.time.values[0]), kind="stable")[:most]
    weather = weather[[name for name in forecast if name in weather]]
    if set(levels) <= set(weather.indexes.get("level", [])):
        weather = weather.sel(level=levels) if "level" in weather.dims else weather
    else:  # a column of other levels has another budget
        weather = weather.drop_dims("level", errors="ignore")
    if "time" not in weather.dims:
        raise InputError("The analyses have none of the forecast's variables and levels.")
    weather = weather.isel(time=np.sort(nearest))
    # The differences behind a balance depend on the grid's spacing.
    contains = all((positions(forecast, weather, axis) >= 0).all() for axis in PLANE)
    return on_grid_of(forecast, weather) if contains else weather


def _mean(frame: xr.Dataset, values: np.ndarray, rows: np.ndarray | slice = slice(None)) -> float:
    """Return the area mean over those rows, and the plain mean over any levels."""
    return float(Grid.of(frame).mean(values, rows).mean())


def _negative_share(name: str) -> Callable[[xr.Dataset], float]:
    def share(frame: xr.Dataset) -> float:
        values = frame[name].values
        return _mean(frame, values < 0) if np.isfinite(values).all() else np.nan

    return share


def _energy(frame: xr.Dataset) -> float:
    """Return the enthalpy, latent and kinetic energy between the first and last level."""
    temperature, humidity, u, v = (frame[n].values for n in ("temperature", HUMIDITY, *WIND))
    energy = formulas.HEAT_CAPACITY * temperature.astype(float) + formulas.LATENT_HEAT * humidity
    return _mean(frame, formulas.column_integral(energy + (u**2 + v**2) / 2, frame.level.values))


def _hydrostatic_residual(frame: xr.Dataset) -> float:
    """Return the RMS difference of each layer's temperature from the one its thickness implies."""
    humidity = frame[HUMIDITY].values if HUMIDITY in frame else 0
    virtual = formulas.virtual_temperature(frame.temperature.values, humidity)
    depth = np.diff(np.log(frame.level.values))[:, None, None]
    implied = -np.diff(frame.geopotential.values, axis=0) / (formulas.GAS_CONSTANT * depth)
    return _mean(frame, (implied - (virtual[1:] + virtual[:-1]) / 2) ** 2) ** 0.5


def _ageostrophic_ratio(frame: xr.Dataset) -> float:
    """Return the RMS ageostrophic wind over the RMS geostrophic wind, in the middle latitudes."""
    level, latitude = frame.sel(level=_BALANCE_HPA), abs(frame.latitude.values)
    rows = (_BALANCE_LATITUDES[0] <= latitude) & (latitude <= _BALANCE_LATITUDES[1])
    balanced = np.array(formulas.geostrophic_wind(level.geopotential))
    rest = np.array([level[name].values for name in WIND]) - balanced
    return (_mean(frame, rest**2, rows) / _mean(frame, balanced**2, rows)) ** 0.5


DIAGNOSTICS = {
    "mean_pressure": Diagnostic(
        "Mean sea-level pressure", "Pa", (PRESSURE,), lambda f: _mean(f, f[PRESSURE].values)
    ),
    "column_water": Diagnostic(
        "Column water",
        "kg m-2",
        (COLUMN_WATER,),
        lambda f: _mean(f, derive(f, COLUMN_WATER).values),
    ),
    "column_energy": Diagnostic(
        "Column energy", "J m-2", ("temperature", HUMIDITY, *WIND), _energy, 2
    ),
    "negative_humidity": Diagnostic(
        "Negative humidity", "1", (HUMIDITY,), _negative_share(HUMIDITY)
    ),
    "negative_rain": Diagnostic("Negative rain", "1", (SIX_HOURLY,), _negative_share(SIX_HOURLY)),
    "hydrostatic_residual": Diagnostic(
        "Hydrostatic residual", "K", ("geopotential", "temperature"), _hydrostatic_residual, 2
    ),
    "ageostrophic_ratio": Diagnostic(
        "Ageostrophic over geostrophic wind",
        "1",
        ("geopotential", *WIND),
        _ageostrophic_ratio,
        1,
        _BALANCE_HPA,
    ),
}
