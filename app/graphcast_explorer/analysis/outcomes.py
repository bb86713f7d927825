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
    maps = np.array([trial.difference(job, name, level, n) for n in range(lead + 1)]) / unit
    peak = np.percentile(abs(maps), 99.9, axis=1).max()
    if truth is not None and is_paired and lead:
        peak = max(peak, np.percentile(abs(truth[:lead]), 99.9, axis=(1, 2)).max() / unit)
    away = abs(np.array(grid.latitude) - place[0])
    rows = away <= max(BAND, away.min())
    summary = EffectSummary(
        ColourScale.stretched(peak, shown.units),
        _fastest_wind(job, trial, shown, is_paired, lead),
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


def _fastest_wind(job: Job, trial: Trial, shown: Field, is_paired: bool, lead: int) -> float:
    if not (wind := wind_with(shown)):
        return 0
    steps = ([trial.difference(job, *one, n) for one in wind] for n in range(lead + 1))
    speeds = [np.hypot(*parts).max() for parts in steps]
    u, v = (trial.true_response(*one) for one in wind)
    if u is not None and v is not None and is_paired and lead:
        speeds.append(np.hypot(u[:lead], v[:lead]).max())
    return float(max(speeds))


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
