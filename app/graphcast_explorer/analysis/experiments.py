"""A forecast with one change beside its control, and beside the simulator's own response."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from weakref import WeakValueDictionary

import numpy as np
import xarray as xr

import graphcast
from graphcast import probe
from graphcast.forecast import ForecastSpec
from graphcast.graph import Grid
from graphcast.model import Change
from graphcast.weather import LEAD, STEP, WIND, is_remote
from graphcast_explorer.analysis.features import dictionary_of
from graphcast_explorer.analysis.fields import Field
from graphcast_explorer.analysis.prepared import prepared_by_the_model
from graphcast_explorer.session.run import Run
from graphcast_explorer.tasks.jobs import Job
from graphcast_explorer.tasks.results import keeps

_STEADY: WeakValueDictionary[tuple, Change] = WeakValueDictionary()  # by pairing and initial time


@dataclass(frozen=True, eq=False)
class Trial:
    control: Run
    changed: Run
    steps: int
    simulated: xr.Dataset | None  # the true response, if these are a preset's very settings

    @property
    def ready(self) -> int:
        """The number of steps that both runs have finished."""
        return min(len(self.control.frames), len(self.changed.frames), self.steps)

    @cached_property
    def response(self) -> xr.Dataset:
        """Experiment minus control at all steps, lazily."""
        return self.changed.so_far(self.steps).chunk() - self.control.so_far(self.steps).chunk()

    def values(self, job: Job, field: Field, lead: int) -> np.ndarray:
        """Return the field and its wind in the control and the experiment, in SI units.

        They are on (run, field, point), and the wind's two components follow the field.
        """
        runs, fields = (self.control, self.changed), ((field.name, field.level), *wind_with(field))
        if lead:
            return np.array([[run.predicted(*one, lead) for one in fields] for run in runs])
        return np.array([_initial(run.stored(job).spec, fields) for run in runs])

    def true_response(self, name: str, level: int) -> xr.DataArray | None:
        """Return the simulator's response on (lead, latitude, longitude), if it is bundled."""
        if self.simulated is None or name not in self.simulated:
            return None
        field = self.simulated[name].squeeze("time", drop=True)
        if "level" not in field.dims:
            return field
        return field.sel(level=level, drop=True) if level in field.level else None


@keeps(32)  # their frames are on disk
def run_trial(job: Job, run: Run, change: Change, steps: int, background: str) -> Trial:
    control, changed = _runs(job, run, change, background)
    trial = Trial(control, changed, steps, _simulated(run, change, background))
    spec = changed.stored(job).spec
    if not (changed.is_stored(steps, job) and control.is_stored(steps, job)):
        spec.rollout(1)  # which refuses an impossible change before any step
        job.so_far = trial
    for own in control, changed:
        if len(own.frames) < steps:
            own.compute(steps, job)
    return trial


@keeps(32)
def recall(job: Job, run: Run, change: Change, steps: int, background: str) -> Trial | None:
    """Return the trial if it is on disk, as from before a reload."""
    if is_remote(run.fitted) and (background == "steady" or isinstance(change, probe.Patch)):
        return None  # finding it would fetch other dates
    is_stored = all(own.is_stored(steps, job) for own in _runs(job, run, change, background))
    return run_trial(job, run, change, steps, background) if is_stored else None


def _runs(job: Job, run: Run, change: Change, background: str) -> list[Run]:
    """Return the control and the experiment. The first is the page's forecast, if that will do."""
    model, shared = run.model.in_float32(), tuple[Change, ...]()
    exact = run.pairing if model is run.model else replace(run.pairing, model=model)
    if isinstance(change, probe.Steer):  # its dictionary may have to be read first
        change = replace(change, features=dictionary_of(job, run.pairing))
    if background == "steady":
        key = run.pairing, run.init
        steady = _STEADY.get(key) or probe.Steady.of(run.fitted, run.init, job.check)
        shared = (_STEADY.setdefault(key, steady),)
    return [run.find(exact, run.init, own) for own in (shared, (*shared, change))]


def noise_effects(job: Job, run: Run, by: float) -> xr.Dataset:
    """Return what each noise value does to the first step."""
    stored, key = run.stored(job), ("noise effects", by)

    def work(shared: Job) -> xr.Dataset:
        passes = run.model.architecture.noise_size + 1
        return probe.noise_effects(run.step(1), by, shared.following(run.model, passes))

    return prepared_by_the_model(job, stored, key, work).load()


def initial_field(job: Job, run: Run, name: str, level: int) -> Field:
    return Field(run, name, level)


@dataclass(frozen=True, eq=False)
class Response:
    """A field's difference on (point,) and the wind's on (point, 2), in SI units."""

    values: np.ndarray
    wind: np.ndarray | None


@dataclass(frozen=True, eq=False)
class ExperimentMaps:
    lead: int
    runs: list[np.ndarray]  # the control's field and the experiment's
    network: Response
    simulator: Response | None


def snapshot(job: Job, trial: Trial, field: Field, lead: int) -> ExperimentMaps:
    fields = [(field.name, field.level), *wind_with(field)]

    def response(values: np.ndarray, *wind: np.ndarray) -> Response:
        return Response(values, np.stack(wind, axis=1) if len(wind) == 2 else None)

    control, changed = trial.values(job, field, lead)
    network = response(*np.nan_to_num(changed - control))
    known = [trial.true_response(*one) for one in fields]
    simulator = None if known[0] is None or lead else network  # both start from the same change
    if known[0] is not None and lead * STEP in known[0][LEAD]:
        simulator = response(*(f[lead - 1].values.ravel() for f in known if f is not None))
    return ExperimentMaps(lead, [control[0], changed[0]], network, simulator)


def wind_with(field: Field) -> list[tuple[str, int]]:
    """Return the wind's components and their level: the field's, or else 850 hPa."""
    layout, level = field.run.layout, field.level if field.run.is_aloft(field.name) else 850
    has_them = all(name in layout for name in WIND) and level in layout.indexes.get("level", ())
    return [(name, level) for name in WIND] if has_them else []


@lru_cache(6)
def _initial(spec: ForecastSpec, fields: tuple[tuple[str, int], ...]) -> np.ndarray:
    return spec.initial_fields(fields)


def _simulated(run: Run, change: Change, background: str) -> xr.Dataset | None:
    presets = probe.PRESETS.items()
    name = next((n for n, p in presets if (p.change, p.background) == (change, background)), None)
    if name is None or not run.data.is_demo:
        return None
    response, demo = probe.simulated_response(name), graphcast.open_weather("demo")
    read = {} if background == "steady" else {"time": slice(run.init - STEP, run.init)}
    is_the_same = response.time[0] == run.init and demo.sel(read).equals(run.data.weather.sel(read))
    return response if is_the_same and Grid.of(response) == run.grid else None
