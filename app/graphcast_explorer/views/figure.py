"""The one kind of figure: settings in, data from jobs, and panels out.

A figure's own settings and those that it `reads` reach it as `given`, and the rest follows:

- Each `Selector`, `Boolean` and `NumberSetting` gets a widget. `offers` gives options that depend
  on the model, and `hides` those that do not apply.
- Every setting that differs from its default is in the link.
- `ask` in `load` starts a job, whose key is the call, so a result cannot outlive its settings. A
  job that no view asks for is stopped, and a job's error is shown with "Try again". Each function
  keeps four results, or `keeps(n)`, and `analysis.prepared` keeps a slow one on disk.
- The figure is loaded again when `given` changes or a job reports. `update` skips a plot whose
  arguments are the same.
- The first drawing waits up to a second for the jobs that were asked for.
- `draw` returns the caption. A panel's own sentences are left out while another is enlarged.
- `demand` names work that only a button starts and that goes on out of view. `action` is that
  button's label.
- `suits` says whether the model and data can have it at all. If not, it is not offered.
- `Unready` stands in its place with a `Way` on, and a failure gets its ways from the view.

A view that is in no page loads its data and makes no widget, which is how `--prepare` turns a link
into calls. Jobs start after the drawing that asked for them, also in a script or a test, where they
then run at once.
"""

import time
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager
from math import inf
from typing import Any, ClassVar, Protocol

import panel as pn

from graphcast.graph import Place
from graphcast_explorer.plots.controls import Part, Way
from graphcast_explorer.plots.frames import Camera, Framed, Movable
from graphcast_explorer.session.state import Session
from graphcast_explorer.tasks.jobs import BRIEF_SECONDS, Job, Result
from graphcast_explorer.tasks.results import Call
from graphcast_explorer.views.settings import Given, Settings

Caption = str | dict[str, str]
"""A text, or sentences by the panels that they describe, with spaces between their names."""
AMID: dict[str, Any] = {"margin": "auto", "padding": "0 40px", "text_align": "center"}


class Unready(Exception):
    """There is nothing to draw yet. Its sentence stands in the figure's place, over a way on."""

    def __init__(self, sentence: str = "", way: Way | None = None) -> None:
        super().__init__(sentence)
        self.ways = [way] if way else []


class Host(Protocol):
    """What a figure may ask of the `View` that shows it."""

    state: Session
    enlarged: Any
    is_recorded: bool
    follow: Callable[[dict[str, str]], None]
    on_drawn: Callable[[], None]

    @property
    def is_ready(self) -> bool: ...
    def given(self, figure: "Figure") -> Given: ...
    def choose(self, **choices: Any) -> None: ...
    def pick(self, place: Place) -> None: ...
    def enlarge(self, panel: str) -> None: ...
    def refresh(self) -> None: ...
    def drawn_once(self) -> AbstractContextManager[None]: ...


class Figure(Settings):
    """A subclass declares its settings as parameters, and names what else it `reads`.

    `load` asks for its data, and must work without `build`. `draw` shows that data.
    """

    reads: ClassVar[tuple[str, ...]] = ()  # attributes of its view, or else of the session
    panels: ClassVar[tuple[str, ...]] = ()  # the names of its plots, each of which can be enlarged
    pinned: ClassVar[tuple[str, ...]] = ()  # settings that `start` fills in from the session
    action: ClassVar[str] = ""  # the label of the button that starts `demand`

    def __init__(self, host: Host) -> None:
        super().__init__()
        self.host, self._results = host, host.state.results
        self.frames: dict[str, Framed] = {}
        self.asked: set[Call] = set()
        self.to_start: set[Call] = set()
        self.subject = ""  # what an enlarged panel is about, if its own title does not say
        self.job: Job | None = None  # of the `demand` that was loaded last
        self._demanded: Call | None = None
        self._is_armed = False
        self._movables: dict[str, Movable] = {}
        self._aims: dict[str, Camera] | None = None
        self._drawn: dict[Hashable, tuple] = {}
        self._first_drawing_due = inf

    def suits(self, state: Session) -> bool:
        """Return whether it can be drawn for the session's model and data."""
        return True

    def field(self, given: Given) -> tuple[str, int | None] | None:
        """Return the name and level of the field that it shows, if any. None is all levels."""
        pickers = {"field", "variable"}.intersection(self.reads) - self.hides(given)
        return (getattr(given, pickers.pop()), self.host.state.level) if pickers else None

    def link(self, label: str, words: dict[str, str], computes: bool = False) -> Way:
        """Return a way on to the view that these URL parameters name."""
        return Way(label, lambda: self.host.follow(words), computes)

    def until_the_forecast(self, sentence: str) -> Unready:
        """Return what stands in its place until the forecast is done, or has begun."""
        state = self.host.state
        way = Way("Run the forecast", state.start, computes=True)
        return Unready(sentence, None if state.running else way)

    def tip(self, sentence: str) -> str:
        """Return advice on what to do next, or "" for a handout, in which it could not be done."""
        return "" if self.host.is_recorded else sentence

    def hides(self, given: Given) -> set[str]:
        """Return the settings that do not apply at the moment, or switches as "setting.option"."""
        return set()

    def build(self) -> pn.layout.ListPanel:
        """Return the layout, with each plot put through `panel`."""
        raise NotImplementedError

    def load(self, given: Given) -> dict[str, Any]:
        """Return the keyword arguments of `draw`, from `ask` and `require`."""
        return {}

    def draw(self, *given: Any, **data: Any) -> Caption:
        """Take `given` and the data. Update the plots through `update`, and return the caption."""
        raise NotImplementedError

    def demand(self, given: Given) -> Call | None:
        """Return the work that only `start` begins, and that goes on out of view."""
        return None

    def header(self) -> list[Part]:
        """Return what stays above the plots even when one is enlarged, such as a player."""
        return []

    def extra_controls(self) -> list[Part]:
        """Return what stands in the toolbar without being a setting, such as a button."""
        return []

    def panel(self, name: str, plot: Any, globe: Any = None) -> Framed:
        """Return the plot in a frame that can be hidden, and whose button enlarges it.

        If the plot is a layout, `globe` is the part of it whose camera a link holds.
        """
        assert name in self.panels, name
        self.frames[name] = Framed(plot, name, self.host.enlarge)
        if isinstance(movable := plot if globe is None else globe, Movable):
            self._movables[name] = movable
            movable.watch_camera(lambda: self.host.on_drawn())
        return self.frames[name]

    @property
    def cameras(self) -> dict[str, Camera]:
        """Where its globes and maps in view look, by panel, if that is not where they begin."""
        if self._aims is not None:
            return self._aims
        shown = {name: plot for name, plot in self._movables.items() if self.frames[name].visible}
        return {name: plot.camera for name, plot in shown.items() if plot.camera}

    def aim(self, cameras: dict[str, Camera]) -> None:
        """Move those of its globes and maps at the next drawing, and put the others back."""
        self._aims = cameras

    def take_aim(self) -> None:
        aims, self._aims = self._aims, None
        for name, plot in self._movables.items() if aims is not None else ():
            plot.aim((aims or {}).get(name))

    def reset(self) -> None:
        super().reset()
        self.aim({})

    def update(self, plot: Callable[..., object], *arguments: Any) -> None:
        """Call a method that draws from its arguments alone, unless they are those of last time."""
        before = self._drawn.get(plot)
        if before is None or not all(map(_is_same, before, arguments)):
            self._drawn.pop(plot, None)
            plot(*arguments)
            self._drawn[plot] = arguments

    def ask(
        self, function: Callable[..., Result], *arguments: Hashable, lead: Hashable = None
    ) -> Result | None:
        """Return `function(job, *arguments)` if it is known, and otherwise have it computed.

        A `lead` is passed on too. Since a timeline may play faster than results come, the last one
        at another lead stands in meanwhile, so the result has to say which lead it is of.
        The number of an ensemble's members that are done can be a `lead` too, or a part of one.
        """
        call = Call(function, arguments, lead)
        job = self._results.job(call)
        others = [] if lead is None or (job and job.done) else self._results.at_other_leads(call)
        # One lead runs to its end, or a playing timeline would stop each before it is drawn.
        self.asked.add(next((other for other, own in others if not own.done), call))
        finished = [own for own in (job, *(own for _, own in others)) if own and own.done]
        return finished[0].result if finished else None

    def require(
        self, function: Callable[..., Result], *arguments: Hashable, lead: Hashable = None
    ) -> Result:
        """Like `ask`, but until there is a result, the wait is shown in the figure's place."""
        if (result := self.ask(function, *arguments, lead=lead)) is None:
            raise Unready
        return result

    def begin_loading(self, given: Given) -> None:
        """Find the job of its `demand`, which is None unless these very settings were started."""
        call = self._demanded = self.demand(given)
        self.job = self._results.job(call) if call else None
        if call and self._is_armed and not _is_sound(self.job):
            self._results.forget(call)
            self.to_start.add(call)
            self.job = Job(call)  # it stands in until the drawing is done and the real one starts
        self._is_armed = False
        self.asked |= {call} if call and self.job else set()

    def await_quick_jobs(self) -> None:
        """Hold the first drawing back briefly, since empty plots take as long as full ones."""
        now = time.monotonic()
        due = min(self._first_drawing_due, now + BRIEF_SECONDS) if self.waiting else now
        self._first_drawing_due = due
        if now < due:
            raise Unready

    def press(self) -> None:
        """Start its `demand` with the session's choices, unless that is running."""
        if not self.is_busy:
            with self.host.drawn_once():
                self.unpin()
                self.start()

    def cancel(self) -> None:
        """Stop its `demand` at the visitor's wish."""
        with self.host.drawn_once():
            self.stop()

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
    def is_busy(self) -> bool:
        return self.job is not None and not self.job.done

    @property
    def is_started(self) -> bool:
        """Whether its `demand` is under way or done, so that a link has to ask for it."""
        call = self.action and self.host.is_ready and self.demand(self.host.given(self))
        has_a_job = isinstance(call, Call) and _is_sound(self._results.job(call))
        return self._is_armed or bool(self.to_start) or has_a_job

    @property
    def waiting(self) -> str:
        """A few words on the jobs that it has asked for so far and that are not done."""
        jobs = [self._results.job(call) for call in self.asked]
        statuses = [job.status if job else "" for job in jobs if not (job and job.done)]
        return f"Working… {max(statuses)}".strip() if statuses else ""

    @property
    def failure(self) -> str:
        return self._trouble[1]

    @property
    def asks(self) -> str:
        """The label of the button that lets it fetch a lot, if its `failure` is that question."""
        return self._trouble[0]

    @property
    def _trouble(self) -> tuple[str, str]:
        jobs = (self._results.job(call) for call in self.asked)
        return max(((job.asks, job.failure) for job in jobs if job and job.done), default=("", ""))


def _is_sound(job: Job | None) -> bool:
    return job is not None and not (job.cancelled or job.failure)


def _is_same(before: object, now: object) -> bool:
    return before is now or (isinstance(now, Hashable) and bool(before == now))
