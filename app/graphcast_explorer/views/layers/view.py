"""The network's diagram, over one traced step as seen through the chosen lens."""

from typing import Any

import numpy as np
import panel as pn
import param

from graphcast.graph.sphere import Place
from graphcast_explorer.analysis.fields import blank
from graphcast_explorer.analysis.inspection import Inspection
from graphcast_explorer.formatting import write_time
from graphcast_explorer.plots.controls import LiveHTML, Notice, Part, styled, toolbar
from graphcast_explorer.plots.globe import FieldGlobe
from graphcast_explorer.plots.map import Map
from graphcast_explorer.plots.player import Player
from graphcast_explorer.session.run import Run
from graphcast_explorer.style import BESIDE, FAINT
from graphcast_explorer.tasks.jobs import Latest
from graphcast_explorer.views.layers import ends, stages
from graphcast_explorer.views.layers.decoding import Decoding
from graphcast_explorer.views.layers.lens import Lens, Scene
from graphcast_explorer.views.layers.messages import Messages
from graphcast_explorer.views.layers.nodes import Nodes
from graphcast_explorer.views.layers.one_node import OneNode
from graphcast_explorer.views.layers.probing import Probing
from graphcast_explorer.views.old_base import PASSING, Reel, View, field_pickers

LENSES = Nodes, Messages, OneNode, Probing, Decoding


class LayersView(View):
    lens: Any = param.Selector(objects=[lens.title for lens in LENSES])
    stage = param.Integer(0, bounds=(stages.INPUTS, None), doc="The decoder and output come last.")
    surface: Any = param.Selector(objects=["Globe", "Map"])
    close_up = param.Boolean(label="Close up")
    playing = param.Boolean(precedence=PASSING)

    follows = ("lead", "layer", "place", "playing", "running", "variable", "level")

    def build(self) -> list[Part]:
        self.lenses = {lens.title: lens(self.state) for lens in LENSES}
        for lens in self.lenses.values():
            lens.param.watch(self.refresh, [name for name in lens.param if name != "name"])
        self._globe, self._map = FieldGlobe(self.state.pick), Map(self.state.pick)
        self._tracing: Latest[Inspection] = Latest(self.refresh, self._show_status)
        self._measuring: dict[str, Latest] = {}
        self._inspection: Inspection | None = None
        self._waiting_for, self._layer = "", self.stage
        self._last: int | None = None
        self._zoomed_on: tuple[Place, float] | None = None
        self._diagram = Player(
            self.param.stage,
            self.param.playing,
            caption="Play layers",
            subject="Layer",
            seconds=0.6,
            start=stages.INPUTS,
            sizing_mode="stretch_width",
            margin=(2, 10),
        )
        self._account = LiveHTML(height=42, margin=(2, 10, 0, 10), css_classes=["equation"])
        self._when = Notice(font_size="14px", color=FAINT, text_align="right", white_space="pre")
        self._pickers = pn.Row(*field_pickers(self.state, tight=True))
        self._controls = {
            title: pn.Row(*lens.controls, align="center") for title, lens in self.lenses.items()
        }
        self._surfaces = styled(pn.widgets.RadioButtonGroup, self.param.surface, align="center")
        self._zoom = styled(pn.widgets.Checkbox, self.param.close_up, align="center")
        self._picture = pn.Column(sizing_mode="stretch_both")
        sides = [lens.side for lens in self.lenses.values()]
        return [
            self._diagram,
            pn.Row(
                self._account, self._when, self._zoom, self._surfaces, sizing_mode="stretch_width"
            ),
            toolbar(
                styled(pn.widgets.RadioButtonGroup, self.param.lens, align="center"),
                self._pickers,
                *self._controls.values(),
            ),
            pn.Row(
                self._picture,
                pn.Column(*sides, **BESIDE),
                sizing_mode="stretch_both",
            ),
            self.caption,
        ]

    def draw(self, run: Run) -> None:
        lens, last = self.lenses[self.lens], run.model.architecture.gnn_msg_steps
        stage = self._keep_stage_and_layer_together(last)
        lens.suit(run.model)
        self._diagram.param.update(stops=stages.boxes(last), ready=last + 2, end=last + 2)
        on_the_grid = stage in (stages.INPUTS, last + 2)
        self._pickers.visible = on_the_grid or lens.reads_a_field
        for title, other in self.lenses.items():
            self._controls[title].visible = other is lens and lens.has_controls_at(stage, last)
        self._surfaces.visible, self._zoom.visible = not lens.needs_the_globe, lens.needs_the_globe

        self._waiting_for = ""
        inspection = self._inspect(run)
        measured = self._measure(inspection, lens) if inspection else None
        for other in self.lenses.values():
            other.side.visible = other is lens and measured is not None
        if inspection is None:
            self._account.object = self._when.text = ""
            self._show(
                Scene(
                    blank(run, "One step, traced twice: on this weather, and on its zonal mean"), ""
                )
            )
        else:
            self._account.object = stages.account(
                stage, run.model, inspection.step.graph, inspection.takes_in(self.state.variable)
            )
            self._when.text = (
                f"Step {inspection.number}, to\n{write_time(run.valid_time(inspection.number))}"
            )
            self._draw_stage(inspection, lens, measured, stage)
        self._show_status()

    def _draw_stage(self, inspection: Inspection, lens: Lens, measured: Any, stage: int) -> None:
        field, last = (self.state.variable, self.state.level), inspection.last_layer
        if stage == stages.INPUTS:
            scene = ends.inputs(inspection, *field)
        elif stage == last + 2:
            scene = ends.output(inspection, *field)
        elif stage == last + 1 and not lens.draws_the_decoder:
            scene = ends.decoder(inspection)
        elif measured is None:
            scene = Scene(blank(inspection.run, lens.title), "")
        else:
            scene = lens.scene(inspection, measured, stage)
        self._show(scene)
        if measured is not None:
            lens.chart(inspection, measured, self.state.layer)
        close = self.close_up and lens.needs_the_globe
        # The mesh's own edges are longer than its links with the grid.
        span = inspection.mesh.longest_fine_edge * (3 if 1 <= stage <= last else 1)
        target = (lens.place(inspection), max(1, 0.95 / span)) if close else None
        if target != self._zoomed_on:
            self._globe.look_at(*target or (lens.place(inspection), 1))
            self._zoomed_on = target

    def _show(self, scene: Scene) -> None:
        on_globe = self.surface == "Globe" or self.lenses[self.lens].needs_the_globe
        if on_globe:
            self._globe.draw(scene.picture, scene.marks)
        else:
            self._map.draw(scene.picture)
        surface = (self._globe if on_globe else self._map).__panel__()
        if surface not in self._picture.objects:
            self._picture[:] = [surface]
        self.caption.text = scene.caption

    def _keep_stage_and_layer_together(self, last: int) -> int:
        """The state's layer is the stage, as far as that is on the mesh."""
        if self._last not in (None, last) and self.stage > (self._last or 0):
            self.stage += last - (self._last or 0)  # the decoder stays the decoder in another model
        self._last = last
        stage = min(self.stage if self.state.layer == self._layer else self.state.layer, last + 2)
        self._layer = int(np.clip(stage, 0, last))
        self.stage, self.state.layer = stage, self._layer
        return stage

    def _inspect(self, run: Run) -> Inspection | None:
        """A trace costs two steps, so a timeline that is moving by itself never asks for one."""
        state, number = self.state, max(self.state.lead, 1)
        if self._inspection and self._inspection.run.origin != run.origin:
            self._adopt(None)
        if self._inspection and self._inspection.number == number:
            self._tracing.cancel()
        elif state.playing or state.running:
            self._tracing.cancel()
            self._waiting_for = "The layers are traced when the timeline rests."
        else:
            job = self._tracing.request(
                (run.origin, number), lambda job: Inspection.of(run, number, job)
            )
            if job:
                self.problem.text = job.problem or state.problem
                self._adopt(job.result)
            else:
                self._waiting_for = f"Tracing step {number}…"
        return self._inspection

    def _adopt(self, inspection: Inspection | None) -> None:
        if inspection is not self._inspection:
            for latest in self._measuring.values():
                latest.cancel()
            self._inspection, self._measuring = inspection, {}

    def _measure(self, inspection: Inspection, lens: Lens) -> Any:
        """The answer to the lens's question; while that is on its way, the one before."""
        for title, other in self._measuring.items():
            if title != lens.title:
                other.cancel()
        latest = self._measuring.setdefault(lens.title, Latest(self.refresh, self._show_status))
        question = lens.question(inspection)
        job = latest.request(question, lambda job: lens.measure(inspection, job, question))
        if job is None:
            self._waiting_for = self._waiting_for or "Computing…"
            return latest.newest
        self.problem.text = job.problem or self.problem.text
        return job.result

    def _show_status(self) -> None:
        if self._waiting_for:
            jobs = self._tracing, *self._measuring.values()
            status = next((latest.status for latest in jobs if latest.is_working), "")
            self.caption.text = f"{self._waiting_for} {status}".strip()

    def rest(self) -> None:
        self.playing = False
        for latest in self._tracing, *self._measuring.values():
            latest.cancel()

    @property
    def inspection(self) -> Inspection | None:
        return self._inspection

    @property
    def detail(self) -> Lens:
        return self.lenses[self.lens]

    @property
    def reel(self) -> Reel:
        last = self.state.run.model.architecture.gnn_msg_steps
        return Reel("Layers", self, "stage", range(stages.INPUTS, last + 3), seconds=0.8)
