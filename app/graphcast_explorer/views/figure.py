"""The one kind of figure: settings in, data from jobs, and panels out."""

from collections.abc import Callable, Hashable
from typing import Any, ClassVar, Protocol

import panel as pn

from graphcast.graph.sphere import Place
from graphcast_explorer.plots.controls import Part
from graphcast_explorer.plots.frames import Framed
from graphcast_explorer.tasks.jobs import Job, Result
from graphcast_explorer.tasks.results import Call, Results
from graphcast_explorer.views.settings import Given, Settings

AMID: dict[str, Any] = {"margin": "auto", "padding": "0 40px", "text_align": "center"}
FILL: dict[str, Any] = {"sizing_mode": "stretch_both"}
NARROW: dict[str, Any] = FILL | {"styles": {"flex": "0 0 30%"}}


class Host(Protocol):
    """What a figure's clicks may do. Drawing does none of it."""

    def pick(self, place: Place) -> None: ...

    def choose(self, **choices: Any) -> None: ...

    def enlarge(self, panel: str) -> None: ...

    def refresh(self) -> None: ...


class Unready(Exception):
    """There is nothing to draw yet. Its sentence stands in the figure's place."""


class Figure(Settings):
    """A subclass declares its settings as parameters, and names what else it `reads`.

    `load` asks for its data, and must work without `build`. `draw` shows that data.
    """

    reads: ClassVar[tuple[str, ...]] = ()  # attributes of its view, or else of the session
    panels: ClassVar[tuple[str, ...]] = ()  # the names of its plots, each of which can be enlarged
    pinned: ClassVar[tuple[str, ...]] = ()  # settings that `start` fills in from the session

    def __init__(self, host: Host, results: Results) -> None:
        super().__init__()
        self.host, self._results = host, results
        self.frames: dict[str, Framed] = {}
        self.asked: set[Call] = set()
        self.to_start: set[Call] = set()
        self._demanded: Call | None = None
        self._is_armed = False
        self._drawn: dict[Hashable, tuple] = {}

    def build(self) -> pn.layout.ListPanel:
        """Return the layout, with each plot put through `panel`."""
        raise NotImplementedError

    def load(self, given: Given) -> dict[str, Any]:
        """Return the keyword arguments of `draw`, from `ask` and `require`."""
        return {}

    def draw(self, *given: Any, **data: Any) -> str:
        """Take `given` and the data. Update the plots through `update`, and return the caption."""
        raise NotImplementedError

    def header(self) -> list[Part]:
        """Return what stays above the plots even when one is enlarged, such as a player."""
        return []

    def extra_controls(self) -> list[Part]:
        """Return what stands in the toolbar without being a setting, such as a button."""
        return []

    def panel(self, name: str, plot: Any) -> Framed:
        """Return the plot in a frame that can be hidden, and whose button enlarges it."""
        assert name in self.panels, name
        self.frames[name] = Framed(plot, name, self.host.enlarge)
        return self.frames[name]

    def update(self, plot: Callable[..., object], *arguments: Any) -> None:
        """Call a method that draws from its arguments alone, unless they are those of last time."""
        before = self._drawn.get(plot)
        if before is None or not all(map(_is_same, before, arguments)):
            self._drawn.pop(plot, None)
            plot(*arguments)
            self._drawn[plot] = arguments

    def ask(
        self, function: Callable[..., Result], *arguments: Hashable, lead: int | None = None
    ) -> Result | None:
        """Return `function(job, *arguments)` if it is known, and otherwise have it computed.

        A `lead` is passed on too. Since a timeline may play faster than results come, the last one
        at another lead stands in meanwhile, so the result has to say which lead it is of.
        """
        call = Call(function, arguments, lead)
        job = self._results.job(call)
        others = [] if lead is None or (job and job.done) else self._results.at_other_leads(call)
        # One lead runs to its end, or a playing timeline would stop each before it is drawn.
        self.asked.add(next((other for other, own in others if not own.done), call))
        finished = [own for own in (job, *(own for _, own in others)) if own and own.done]
        return finished[0].result if finished else None

    def require(
        self, function: Callable[..., Result], *arguments: Hashable, lead: int | None = None
    ) -> Result:
        """Like `ask`, but until there is a result, the wait is shown in the figure's place."""
        if (result := self.ask(function, *arguments, lead=lead)) is None:
            raise Unready("")
        return result

    def on_demand(
        self, function: Callable[..., Result], *arguments: Hashable
    ) -> Job[Result] | None:
        """Return the job for work that only `start` begins, and that goes on out of view.

        It is None unless these very arguments were started.
        """
        call = self._demanded = Call(function, arguments)
        job = self._results.job(call)
        if self._is_armed and (job is None or job.cancelled or job.failure):
            self._results.forget(call)
            self.to_start.add(call)
            job = Job(call)  # it stands in until the drawing is done and the real one starts
        self._is_armed = False
        self.asked |= {call} if job else set()
        return job

    def start(self) -> None:
        self._is_armed = True
        self.host.refresh()

    def unpin(self) -> None:
        """Have the next `start` take the `pinned` settings from the session again."""
        self.param.update({name: self.defaults[name] for name in self.pinned})

    def stop(self) -> None:
        self._is_armed = False
        if self._demanded and (job := self._results.job(self._demanded)) and not job.done:
            job.cancel()

    @property
    def is_started(self) -> bool:
        """Whether its work on demand is under way or done, so that a link has to ask for it."""
        job = self._demanded and self._results.job(self._demanded)
        return self._is_armed or bool(self.to_start or (job and not (job.cancelled or job.failure)))

    @property
    def waiting(self) -> str:
        """A few words on the jobs that it has asked for so far and that are not done."""
        jobs = [self._results.job(call) for call in self.asked]
        statuses = [job.status if job else "" for job in jobs if not (job and job.done)]
        return f"Working… {max(statuses)}".strip() if statuses else ""

    @property
    def failure(self) -> str:
        jobs = (self._results.job(call) for call in self.asked)
        return max((job.failure for job in jobs if job and job.done), default="")


def _is_same(before: object, now: object) -> bool:
    return before is now or (isinstance(now, Hashable) and bool(before == now))
