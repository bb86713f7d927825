"""An experiment through time: its size, its path, and how it bears out theory and the truth."""

from dataclasses import dataclass, field

import numpy as np
import xarray as xr

import graphcast
from graphcast import InputError, probe
from graphcast._util import ReadError
from graphcast.graph import Grid, Place, area_mean, distance_km, normalised, to_degrees, to_xyz
from graphcast.plot import ColourScale
from graphcast.weather import LEAD, PLANE, leads
from graphcast_explorer.analysis.experiments import Trial, wind_with
from graphcast_explorer.analysis.fields import Field
from graphcast_explorer.tasks.jobs import Job

BAND = 10  # degrees of latitude on either side of the place, in the longitude-time diagram
_FOLLOW_WITHIN_KM, _RECENTRE_BEYOND_KM = 2500, 900


@dataclass(eq=False)
class EffectSummary:
    """An experiment at all leads, in display units. Fields with a default are set at its end."""

    scale: ColourScale
    full_wind: float  # the greatest speed in either map, in m/s
    centres: list[Place]  # of a close-up that follows the disturbance, by lead
    by_longitude: np.ndarray  # (longitude, lead from 0)
    shows_the_simulator: bool
    has_changed: bool
    effect: xr.DataArray | None = None  # (measure, lead)
    true_size: xr.DataArray | None = None  # the simulator's RMS response, by lead
    control_error: xr.DataArray | None = None  # its RMSE, by lead
    correlation: xr.DataArray | None = None  # with the simulator's response, by lead
    findings: list[probe.Finding] = field(default_factory=list)
    problem: str = ""  # why the truth could not be read

    @property
    def is_scored(self) -> bool:
        return self.effect is not None and bool(self.effect[1:].notnull().any())


def summarise(
    job: Job, trial: Trial, shown: Field, place: Place, is_scored: bool, is_paired: bool, lead: int
) -> EffectSummary:
    """Summarise an experiment over all leads up to `lead`, so that its limits hold still.

    If it `is_paired` with the simulator's map, the limits span that too.
    """
    name, level, grid = shown.name, shown.level, shown.run.grid
    unit, truth = shown.variable.quantity.shown.scale, trial.true_response(shown.name, shown.level)
    maps, fastest = np.empty((lead + 1, grid.size), np.float32), 0.0
    for n in range(lead + 1):
        control, changed = trial.values(job, shown, n)
        values, *wind = np.nan_to_num(changed - control)
        maps[n], fastest = values / unit, max(fastest, np.hypot(*wind).max() if wind else 0)
    peak = np.percentile(abs(maps), 99.9, axis=1).max()
    if truth is not None and is_paired and lead:
        peak = max(peak, np.percentile(abs(truth[:lead]), 99.9, axis=(1, 2)).max() / unit)
    away = abs(np.array(grid.latitude) - place[0])
    rows = away <= max(BAND, away.min())
    summary = EffectSummary(
        ColourScale.stretched(peak, shown.units),
        float(max(fastest, _simulators_fastest_wind(trial, shown, lead) if is_paired else 0)),
        _followed(maps, grid, place),
        np.average(maps.reshape(-1, *grid.shape)[:, rows], 1, grid.row_areas()[rows]).T,
        truth is not None and is_paired,
        bool(maps.any()),
    )
    if lead < trial.steps:
        return summary
    summary.findings = probe.findings(trial.changed.changes[-1], trial.response)
    if truth is not None:
        axes = {LEAD: leads(lead)} | {axis: truth[axis].values for axis in PLANE}
        ours = xr.DataArray(maps[1:].reshape(-1, *grid.shape), axes)
        summary.correlation = probe.pattern_correlation(ours, truth)
        summary.true_size = area_mean((truth[:lead] / unit) ** 2) ** 0.5
    runs = probe.side_by_side(
        *(r.forecast(name, level, lead) for r in (trial.control, trial.changed))
    )
    try:
        observed = trial.control.truth(name, level, lead, job) if is_scored else None
        effect = probe.effect(runs, observed)
    except InputError as error:  # any other than a ReadError means that the data ends here
        effect = probe.effect(runs)
        summary.problem = str(error) if isinstance(error, ReadError) else ""
    by_lead = effect[name].squeeze("level") if "level" in effect.dims else effect[name]
    summary.effect = by_lead / unit
    if summary.is_scored and observed is not None:
        errors = graphcast.score(runs.sel(run="control", drop=True), observed)[name]
        errors = errors.sel(metric="rmse", region="global").reindex({LEAD: by_lead[LEAD]})
        summary.control_error = errors.isel(level=0, missing_dims="ignore") / unit
    return summary


def _simulators_fastest_wind(trial: Trial, shown: Field, lead: int) -> float:
    wind = [trial.true_response(*one) for one in wind_with(shown)]
    known = [part.values[:lead] for part in wind if part is not None]
    return np.hypot(*known).max(initial=0) if len(known) == 2 else 0


def _followed(maps: np.ndarray, grid: Grid, place: Place) -> list[Place]:
    """Follow the difference's core. The view moves in leaps, since each redraws the whole map."""
    points, areas = to_xyz(*grid.points()), grid.point_areas()
    core, centres = to_xyz(*place), [place]
    for values in maps[1:].astype(float):
        weights = areas * values**4 * (distance_km(points, core) < _FOLLOW_WITHIN_KM)
        core = normalised(weights @ points) if weights.any() else core
        latitude, longitude = map(float, np.round(to_degrees(core)))
        has_left = distance_km(core, to_xyz(*centres[-1])) > _RECENTRE_BEYOND_KM
        centres.append((latitude, longitude) if has_left else centres[-1])
    return centres
