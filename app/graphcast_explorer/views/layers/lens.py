"""What all lenses share: one traced step, with a stage's equation, picture and charts."""

from collections.abc import Callable, Hashable
from typing import Any, ClassVar
from weakref import ref

import panel as pn

from graphcast._util import write_time
from graphcast.graph import Place
from graphcast_explorer.analysis.fields import blank
from graphcast_explorer.analysis.inspection import Inspection, inspect
from graphcast_explorer.plots.charts import Chart
from graphcast_explorer.plots.controls import LiveHTML, Notice, Part
from graphcast_explorer.plots.surface import Scene, Surface
from graphcast_explorer.session.run import Run
from graphcast_explorer.style import FILL, STACKS, share, when_stacked
from graphcast_explorer.tasks.jobs import Result
from graphcast_explorer.tasks.results import Call
from graphcast_explorer.views.figure import Caption, Figure
from graphcast_explorer.views.layers import ends, stages
from graphcast_explorer.views.settings import Given

LAYER_AXIS = "Layer (0 is the encoder)"
OF_A_MOVING_TIMELINE = "The layers are traced when the timeline rests."
SHARED = "run", "lead", "time_is_moving", "stage", "place", "variable", "level"
_EQUATION = ":host { flex: 0 1 auto !important; }"
_WHEN = ":host { flex: 1 0 auto !important; width: auto !important; }"
_WHEN += when_stacked(":host { white-space: normal !important; text-align: left !important; }")
LensCall = tuple[Callable[..., Any], *tuple[Hashable, ...]]


class OfAStep(Figure):
    """A figure of the step that ends at the timeline's lead."""

    def ask_at_rest(
        self, given: Given, function: Callable[..., Result], *arguments: Hashable
    ) -> Result | None:
        """Like `ask`, for work that costs a model step. While time plays, none is started."""
        if given.time_is_moving:
            jobs = self._results.at_other_leads(Call(function, arguments))
            return next((job.result for _, job in jobs if job.done and job.result), None)
        # Not through `ask`, which would let the work for another lead run to its end.
        call = Call(function, arguments, max(given.lead, 1))
        self.asked.add(call)
        job = self._results.job(call)
        return job.result if job and job.done else None


class Lens(OfAStep):
    """One way of looking at a traced step: a picture of one stage, and charts of all layers.

    While it waits, its globe is blank but stays in the page, so that the camera stays too.
    """

    reads: ClassVar[tuple[str, ...]] = (*SHARED, "surface")
    panels: ClassVar[tuple[str, ...]] = ("picture", "chart")
    reads_a_field: ClassVar[bool] = False
    draws_the_decoder: ClassVar[bool] = False

    def first_layer(self, given: Given) -> int:
        """Return the first of the stages that its charts are about."""
        return 0

    def charts(self) -> list[Part]:
        """Return what stands beside the picture, with each plot put through `panel`."""
        self._chart = Chart()
        return [self.panel("chart", self._chart)]

    def question(self, given: Given, inspection: Inspection) -> LensCall | None:
        """Return a function of `analysis.lenses`, and its arguments after the inspection."""
        raise NotImplementedError

    def scene(self, given: Given, inspection: Inspection, measured: Any) -> Scene:
        raise NotImplementedError

    def draw_charts(self, given: Given, measured: Any) -> None:
        raise NotImplementedError

    def build(self) -> pn.Column:
        self._equation = LiveHTML(
            css=_EQUATION, min_height=42, margin=(2, 10, 0, 10), css_classes=["equation"]
        )
        self._when = Notice(css=_WHEN, font_size="14px", text_align="right", white_space="pre")
        self._surface, self._charts = Surface(self.host.pick), list[Any](self.charts())
        picture = self.panel("picture", self._surface)
        self._side = pn.Column(*self._charts, **share(35))
        return pn.Column(
            pn.Row(self._equation, self._when, sizing_mode="stretch_width", stylesheets=[STACKS]),
            pn.Row(picture, self._side, **FILL),
            **FILL,
        )

    def hides(self, given: Given) -> set[str]:
        last = last_layer(given.run)
        has_a_field = self.reads_a_field or given.stage in (stages.INPUTS, last + 2)
        unused = set() if 0 <= given.stage <= last else set(self.defaults)
        return unused if has_a_field else unused | {"variable"}

    def load(self, given: Given) -> dict[str, Any]:
        inspection = self.ask_at_rest(given, inspect, given.run)
        if not (inspection and (question := self.question(given, inspection))):
            return {"inspection": inspection, "measured": None}
        measured = self.ask(question[0], ref(inspection), *question[1:])
        return {"inspection": inspection, "measured": measured}

    def draw(self, given: Given, inspection: Inspection | None, measured: Any) -> Caption:
        last = last_layer(given.run)
        given.stage = min(given.stage, last + 2)  # a new model may have fewer layers
        choices = tuple(item for item in vars(given).items() if item[0] != "lead")
        self.update(self._draw_stage, choices, inspection and ref(inspection), measured)
        self.subject = "" if self.host.enlarged == "picture" else self._title
        self._side.visible = self.first_layer(given) <= given.stage <= last
        for chart in self._charts:
            chart.visible = self._side.visible and measured is not None
        if self._side.visible and measured is not None:
            self.draw_charts(given, measured)
        if given.time_is_moving and not (inspection and inspection.number == max(given.lead, 1)):
            return OF_A_MOVING_TIMELINE
        return self.waiting or {"picture": self._caption}

    def _draw_stage(self, choices: tuple, traced: ref[Inspection] | None, measured: Any) -> None:
        given = Given(**dict(choices))
        run, stage, field = given.run, given.stage, (given.variable, given.level)
        self._equation.object = self._when.text = ""
        scene = Scene(
            blank(run, "One step, traced twice: on this weather, and on its zonal mean"), ""
        )
        if inspection := traced() if traced else None:
            number, as_change = inspection.number, inspection.takes_in(given.variable)
            graph, last = inspection.step.graph, inspection.last_layer
            self._equation.object = stages.account(stage, run.model, graph, as_change)
            self._when.text = f"Step {number}, to\n{write_time(run.valid_time(number))}"
            if stage == stages.INPUTS:
                scene = ends.inputs(inspection, *field)
            elif stage == last + 2:
                scene = ends.output(inspection, *field)
            elif stage == last + 1 and not self.draws_the_decoder:
                scene = ends.decoder(inspection)
            elif measured is None:
                scene = Scene(blank(run, ""), "")
            else:
                scene = self.scene(given, inspection, measured)
        self._surface.draw(scene, on_globe=getattr(given, "surface", "Globe") == "Globe")
        self._caption, self._title = scene.caption, scene.picture.title


def last_layer(run: Run) -> int:
    return run.model.architecture.layers


def place_of(given: Given, inspection: Inspection) -> Place:
    return given.place or inspection.liveliest_place


def layer_axis(count: int) -> dict[str, Any]:
    return {"xlabel": LAYER_AXIS, "xticks": list(range(0, count, 1 + count // 12))}


def after(layer: int) -> str:
    return f"after layer {layer}" if layer else "after the encoder"
