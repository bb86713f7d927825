"""What the Save menu offers, and how each file is made."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

import panel as pn
from param import parameterized
from PIL.Image import Image

from graphcast import InputError
from graphcast._util import explaining_a_full_disk, scratch
from graphcast.place import city_at, write_csv
from graphcast.probe import shapes
from graphcast.weather import RECIPES, format_time
from graphcast_explorer.analysis import exports
from graphcast_explorer.analysis.outlook import table_at
from graphcast_explorer.analysis.scoring import Question, Subject
from graphcast_explorer.shell.saver import Saver
from graphcast_explorer.shell.screen import Screen
from graphcast_explorer.talks import url
from graphcast_explorer.talks.handout.document import Handout
from graphcast_explorer.talks.navigation import Navigator
from graphcast_explorer.talks.rehearsal import problem_of
from graphcast_explorer.tasks.jobs import Cancelled, Job, Result, explain
from graphcast_explorer.tasks.visitors import in_order
from graphcast_explorer.views.base import Reel
from graphcast_explorer.views.timeline import Timeline

Maker = Callable[[Path], Awaitable[Path | None]]  # from a folder to the file in it, if any


class Saving(pn.viewable.Viewer):
    def __init__(self, navigator: Navigator, timeline: Timeline) -> None:
        super().__init__()
        screen = self._screen = navigator.screen
        self._state, self._navigator = screen.state, navigator
        self._timeline = timeline
        self._saver = Saver(self._on_choice, width=72, height=30, margin=3)
        self._job: Job | None = None
        self._stopped = False
        self._choice: object = ()
        self._asked_about: object = None  # the choice that was refused as too large
        screen.param.watch(self._offer, "changed")
        self._offer()

    def __panel__(self) -> Saver:
        return self._saver

    def _makers(self) -> dict[str, Maker | None]:
        state, view = self._state, self._screen.view
        is_ready = not state.running
        reel = view.reel if is_ready and (state.run or state.stored) else None
        has_forecast = is_ready and state.computed and not state.stored
        field = view.figure.field(view.given(view.figure)) if has_forecast else None
        return {
            "Picture (PNG)": self._picture,
            f"{reel.title if reel else 'Timeline'} (GIF)": partial(self._animation, reel)
            if reel
            else None,
            "Web page (HTML)": self._web_page
            if is_ready and not problem_of(self._screen) and view.remark is None
            else None,
            "This view as a stop": self._stop,
            "Mesh (VTK)": self._mesh,
            "Forecast (NetCDF)": partial(self._forecast, None) if has_forecast else None,
            "This field (NetCDF)": partial(self._forecast, field) if field else None,
            "Place (CSV)": self._place if has_forecast and state.place else None,
            "Scores (CSV)": partial(self._scores, field) if has_forecast or state.stored else None,
        }

    def _offer(self, *_: object) -> None:
        choices = {label: maker is not None for label, maker in self._makers().items()}
        if choices != self._saver.choices:
            self._saver.choices = choices

    def _on_choice(self, label: str) -> None:
        self._stopped = bool(self._saver.status)
        if self._stopped and self._job:
            self._job.cancel()
        elif not self._stopped and (make := self._makers().get(label)):
            self._choice = label, self._state.run
            self._saver.status, self._screen.problem = "…", ""
            parameterized.async_executor(partial(self._save, make))

    async def _save(self, make: Maker) -> None:
        try:
            with scratch() as folder, explaining_a_full_disk(folder, folder):
                if file := await make(folder):
                    await self._saver.send(file, self._advance_to)
        except Cancelled:
            pass
        except Exception as error:
            self._screen.problem = explain(error)
        self._saver.status = ""

    def _advance_to(self, share: float) -> None:
        if self._stopped:
            raise Cancelled
        self._saver.status = f"{share:.0%}"

    async def _in_a_job(self, work: Callable[[Job], Result]) -> Result:
        job, ended = Job(work), asyncio.Event()
        self._job = job

        def report() -> None:
            self._saver.status = f"{job.progress:.0%}"

        with self._state.results.consenting(self._asked_about == self._choice):
            self._state.results.submit(job, report, then=ended.set)
        await ended.wait()
        self._job, self._asked_about = None, self._choice if job.asks else None
        if job.asks:
            raise InputError(f"{job.problem} To go ahead, choose it again.")
        if job.cancelled:
            raise Cancelled
        if job.problem:
            raise InputError(job.problem)
        return job.result  # type: ignore[return-value]

    async def _picture(self, folder: Path) -> Path:
        path = folder / f"graphcast-{_plain(self._screen.tab)}.png"
        while self._screen.view.remark and self._screen.view.figure.waiting:
            self._advance_to(0)
            await asyncio.sleep(0.03)
        path.write_bytes(await self._saver.picture(self._screen.view.subject))
        return path

    async def _animation(self, reel: Reel, folder: Path) -> Path:
        view, run, frames = self._screen.view, self._state.run, list[Image]()
        path = folder / f"graphcast-{_plain(self._screen.tab)}.gif"
        before = getattr(reel.owner, reel.name)

        async def turn_to(value: int) -> None:
            await in_order(lambda: reel.owner.param.update({"playing": False, reel.name: value}))

        for value in reel.values:
            self._advance_to(len(frames) / len(reel.values))
            await turn_to(value)
            await self._until_drawn()
            png = await self._saver.picture(view.subject)
            if self._screen.view is not view or self._state.run is not run:
                raise InputError("The animation was not saved, because the view changed.")
            frames.append(await asyncio.to_thread(exports.animation_frame, png))
        await turn_to(before)
        await asyncio.to_thread(exports.write_animation, frames, reel.seconds, path)
        return path

    async def _until_drawn(self) -> None:
        while self._state.results.is_working:
            await asyncio.sleep(0.03)

    async def _web_page(self, folder: Path) -> Path:
        screen, handout = self._screen, await asyncio.to_thread(Handout)
        path = folder / f"graphcast-{_plain(screen.tab)}.html"
        recording = handout.add(self._navigator, self._timeline)
        is_agreed = self._asked_about == self._choice
        assert recording
        steps, view, self._asked_about = recording.steps(), _unmoving(screen), None
        try:
            while recording.scene < 0:
                await in_order(lambda: next(steps, None))
                await self._until_drawn()
                self._advance_to(recording.progress)
                if problem := problem_of(screen) or (
                    _unmoving(screen) != view and "The view changed."
                ):
                    raise InputError(f"The web page was not saved. {problem}")
                if handout.large_size and not is_agreed:
                    self._asked_about = self._choice
                    raise InputError(f"{handout.large_size}. To go ahead, choose it again.")
        finally:
            await in_order(steps.close)
        await asyncio.to_thread(handout.write, path)
        return path

    async def _stop(self, _folder: Path) -> None:
        screen, reel = self._screen, self._screen.view.reel
        words = url.of_the_view(url.parse(url.write(screen)))
        words |= {"play": "1"} if reel and reel.owner.playing else {}
        await self._saver.show_lines(f"## {screen.tab}\n[view]({url.join(words)})\n\n")

    async def _mesh(self, folder: Path) -> Path:
        run, mesh = self._state.run, self._screen.views["Mesh"].graph.mesh
        mesh = run.model.architecture.mesh if run and self._screen.tab != "Mesh" else mesh
        path = folder / f"graphcast-mesh-{mesh.refinements}.vtk"
        await self._in_a_job(lambda _: shapes.multi_mesh(mesh).save(path))
        return path

    async def _forecast(self, field: tuple[str, int | None] | None, folder: Path) -> Path:
        state, words = self._state, [self._stem()]
        words += [state.run.role] if state.members_done else []
        if field:
            words += (
                [field[0], str(field[1])] if field[1] and state.is_aloft(field[0]) else [field[0]]
            )
        path = folder / f"{'-'.join(map(_plain, words))}.nc"
        await self._in_a_job(
            partial(exports.write_forecast, state.run, state.computed, field, state.data, path)
        )
        return path

    async def _place(self, folder: Path) -> Path:
        state, stem = self._state, self._stem()
        run, place, so_far = state.run, state.place, (state.computed, state.members_done)

        def write(_job: Job) -> Path:
            spot = city_at(place)  # which loads the list of cities
            path = folder / f"{stem}-{_plain(spot.label)}.csv"
            write_csv({spot.label: table_at(run, spot, *so_far)}, path)
            return path

        return await self._in_a_job(write)

    async def _scores(self, field: tuple[str, int | None] | None, folder: Path) -> Path:
        """Save the scores on screen, or on another tab this forecast's against persistence."""
        state = self._state
        if self._screen.tab == "Errors":
            question = self._screen.views["Errors"].question
        else:
            own = Subject(state.run.data, state.computed, state.run)
            question = Question(own, field[0] if field else state.variable, None, "")
        subject = question.subject
        words = [self._stem(), "scores"]
        if subject.run:
            words += ["on", state.data, f"{6 * subject.steps}h"]
            words += [f"{subject.members} members"] if subject.members else []
            words += [f"{subject.dates} dates"] if subject.dates > 1 else []
        words += [question.name] if question.name in RECIPES else []
        words += ["against", question.baseline.name]
        path = folder / f"{'-'.join(_plain(word)[:50] for word in words)}.csv"
        await self._in_a_job(partial(exports.write_scores, question, path))
        return path

    def _stem(self) -> str:
        state = self._state
        if state.stored:
            return _plain(state.catalogue.verification_data.forecast_label)
        return _plain(f"{state.model}-{format_time(state.init)[:13]}")


def _unmoving(screen: Screen) -> tuple:
    """Return all of the view's settings but those that a player moves."""
    view = screen.view
    own = vars(view.given(view.figure)) if view.is_ready else {}
    moving = "lead", "stage", "layer", "step", "time_is_moving"
    return view.figure, view.enlarged, {name: own[name] for name in own if name not in moving}


def _plain(text: str) -> str:
    return re.sub(r"\W+", "-", text).strip("-").lower()[:80]
