"""All that one visitor has chosen and computed. Views read it, and never each other."""

from typing import Any

import param
import xarray as xr

from graphcast import InputError, Model
from graphcast.weather.fitting import initial_times
from graphcast.weather.times import format_time
from graphcast.weather.variables import VARIABLES, describe
from graphcast_explorer.catalogue import DEMO_DATA, Catalogue, Data
from graphcast_explorer.jobs import Job
from graphcast_explorer.run import Run

LENGTHS = {"6 hours": 1, "12 hours": 2, "1 day": 4} | {
    f"{n} days": 4 * n for n in (2, 3, 5, 7, 10, 15)
}
NOTHING_COMPUTED = {
    "computed": 0,
    "requested": 0,
    "progress": 0,
    "lead": 0,
    "running": False,
    "playing": False,
}


class State(param.Parameterized):
    model: Any = param.Selector()
    data: Any = param.Selector()
    init: Any = param.Selector(label="Initial time (UTC)", check_on_set=False)
    steps: Any = param.Selector(default=40, objects=LENGTHS, label="Length")

    run = param.Parameter(doc="None if the model and data do not fit; `problem` then says why.")
    computed = param.Integer(0, doc="Frames of the run that are ready.")
    requested = param.Integer(0, doc="Frames that it was asked for.")
    progress = param.Number(0, doc="From 0 to 1; it also moves within a step.")
    running = param.Boolean()
    problem = param.String()

    lead = param.Integer(0, bounds=(0, None), doc="In steps of 6 hours.")
    playing = param.Boolean()
    variable: Any = param.Selector(check_on_set=False)
    level: Any = param.Selector(check_on_set=False)
    layer = param.Integer(0, bounds=(0, None))
    place = param.Parameter(doc="The picked latitude and longitude, or None.")

    def __init__(self, catalogue: Catalogue) -> None:
        super().__init__()
        self._job: Job | None = None
        self.param.model.objects, self.param.data.objects = catalogue.models, catalogue.data
        self.model = next(iter(catalogue.models.values()))
        self.data = next(iter(catalogue.data.values()))
        self._choose()
        self.param.watch(self._on_choice, ["model", "data", "init"])

    def start(self) -> None:
        if self.running or self.run is None:
            return
        run = Run(self.model, self.data, self.run.fitted, self.init)
        steps = self.steps
        job = self._job = Job(lambda job: run.compute(steps, job))
        self.param.update(NOTHING_COMPUTED, run=run, requested=steps, running=True, problem="")

        def report() -> None:
            if self.run is run:
                ready = len(run.frames)
                following = self.lead == self.computed
                self.param.update(
                    computed=ready,
                    progress=job.progress,
                    lead=ready if following else self.lead,
                    running=not job.done,
                    problem=job.problem,
                )

        job.start(report)

    def cancel(self) -> None:
        if self._job:
            self._job.cancel()

    def _on_choice(self, *events: param.parameterized.Event) -> None:
        run = self.run
        if run and (run.model, run.data, run.init) == (self.model, self.data, self.init):
            return
        with param.parameterized.batch_call_watchers(self):
            if {event.name for event in events} == {"model"}:
                candidates = [self.data, *self.param.data.objects]
                self.data = next((data for data in candidates if self._fits(data)), self.data)
            self._choose()

    def _fit(self, data: Data | InputError) -> xr.Dataset:
        if isinstance(self.model, InputError) or isinstance(data, InputError):
            raise InputError(
                "\n".join(str(e) for e in (self.model, data) if isinstance(e, InputError))
            )
        return self.model.fit(data.weather)

    def _fits(self, data: Data | InputError) -> bool:
        try:
            self._fit(data)
        except InputError:
            return False
        return True

    def _choose(self) -> None:
        """Another model, data or initial time: what was computed no longer applies."""
        self.cancel()
        try:
            fitted = self._fit(self.data)
            times = initial_times(fitted)
        except InputError as error:
            only_demo = list(self.param.data.names) == [DEMO_DATA] and isinstance(self.model, Model)
            hint = (
                "\nTo use your own weather, start the explorer with --data PATH."
                if only_demo
                else ""
            )
            self.param.update(NOTHING_COMPUTED, run=None, problem=f"{error}{hint}")
            return
        channels = self.model.channels
        in_table_order = dict.fromkeys([*VARIABLES, *channels.outputs])
        names = [name for name in in_table_order if name in channels.outputs]
        levels = sorted(channels.task.pressure_levels, key=lambda level: abs(level - 500))
        self._offer("init", {format_time(time): time for time in times}, times[0])
        self._offer("variable", {describe(name).label: name for name in names}, names[0])
        self._offer("level", {f"{p} hPa": p for p in sorted(levels)}, levels[0] if levels else None)
        self.param.update(
            NOTHING_COMPUTED,
            run=Run(self.model, self.data, fitted, self.init),
            layer=min(self.layer, self.model.architecture.gnn_msg_steps),
            problem="",
        )

    def _offer(self, name: str, options: dict, default: object) -> None:
        """Keeps the present choice if it is still among the options."""
        if getattr(self, name) not in options.values():
            setattr(self, name, default)
        if self.param[name].names != options:
            self.param[name].objects = options
