"""One place's real numbers, stage by stage, beside its edges on the globe."""

from typing import Any

import numpy as np
import panel as pn
import param
import xarray as xr

from graphcast._util import write_count, write_place, write_time
from graphcast.graph import Place, along_arcs, distance_km, to_xyz
from graphcast.plot import ColourScale
from graphcast.probe import shapes, stage_of
from graphcast_explorer.analysis.fields import field_label
from graphcast_explorer.analysis.following import Followed, followed, place_of, truths
from graphcast_explorer.plots.controls import Notice
from graphcast_explorer.plots.globe import Shape, coast, marker, shape
from graphcast_explorer.plots.scenery import COAST, ENCODER_LINKS, dark_globe, level_lines
from graphcast_explorer.plots.worksheet import Sheet, Worksheet
from graphcast_explorer.session.run import Run
from graphcast_explorer.style import FILL, PICK, TEXT, share
from graphcast_explorer.views.figure import Caption
from graphcast_explorer.views.layers import arithmetic
from graphcast_explorer.views.layers.lens import (
    OF_A_MOVING_TIMELINE,
    SHARED,
    OfAStep,
    last_layer,
)
from graphcast_explorer.views.layers.stages import ENCODER, INPUTS
from graphcast_explorer.views.settings import Given, Offers

FIRST_PLACE = 41.9, 12.5
_STDDEVS = ColourScale.about_zero(np.array([3]), "standard deviations")
_CLICK_RADIUS = 0.07  # within which a click means an edge, as a share of what is in sight


class Follow(OfAStep):
    numbers: Any = param.Selector(objects=["Raw", "Normalised"])
    edge = param.Integer(0, bounds=(0, None), doc="Among those that come in, as they are listed.")
    head: Any = param.Selector(check_on_set=False)

    reads, panels, as_buttons = SHARED, ("globe", "sheet"), ("numbers",)

    def hides(self, given: Given) -> set[str]:
        applies = {
            "numbers": given.stage == INPUTS,
            "head": _attends(given.run, given.stage),
            "variable": given.stage >= last_layer(given.run) + 2,
        }
        return {name for name, does in applies.items() if not does}

    def offers(self, given: Given) -> Offers:
        heads = range(given.run.model.architecture.heads or 1)
        return {"head": ({f"Head {n}": n for n in heads}, 0)}

    def build(self) -> pn.Row:
        self._globe, self._sheet = dark_globe(self._click), Worksheet(self._choose)
        self._globe.faded, self._globe.phone_height = True, "55cqw"
        self._sight: tuple[Place, float] | None = None
        self._edges = np.empty((0, 1, 3))  # points along each edge that is drawn
        self._title = Notice(color=TEXT, font_size="14px")
        globe = pn.Column(self._title, self.panel("globe", self._globe), **share(27))
        return pn.Row(globe, self.panel("sheet", self._sheet), **FILL)

    def load(self, given: Given) -> dict[str, Any]:
        point = given.run.grid.nearest_point(*given.place or FIRST_PLACE)
        found, known = self.ask_at_rest(given, followed, given.run, point), None
        if found and given.stage >= last_layer(given.run) + 2:
            known = self.ask(truths, given.run, point, given.level, found.number)
        return {"place": place_of(given.run, point), "found": found, "known": known}

    def draw(
        self, given: Given, place: Place, found: Followed | None, known: dict | None
    ) -> Caption:
        run, stage = given.run, min(given.stage, last_layer(given.run) + 2)
        who, when = f"Grid point {write_place(*place)}", "…"
        if found:
            when = f"step {found.number}, to {write_time(run.valid_time(found.number))}"
        if found and ENCODER <= stage <= last_layer(run):
            who = f"Mesh node {write_place(*found.node)}"
        self._title.text = f"{who},\n{when}"
        self.subject = self._title.text.replace("\n", " ")
        choices = given.numbers, given.edge, given.head, given.variable, given.level
        self.update(self._draw_stage, run, place, found, known, stage, *choices)
        if given.time_is_moving and not (found and found.number == max(given.lead, 1)):
            return OF_A_MOVING_TIMELINE
        return self._caption if found else self.waiting

    def _draw_stage(
        self,
        run: Run,
        place: Place,
        found: Followed | None,
        known: dict[str, float] | None,
        stage: int,
        shown: str,
        edge: int,
        head: int,
        name: str,
        level: int,
    ) -> None:
        last = last_layer(run)
        if found and ENCODER <= stage <= last + 1:
            self._draw_round(run, found, stage, edge, head)
            return
        self._globe.param.update(scenery=[coast(COAST)], marks=marker(place))
        self._edges = self._edges[:0]
        if found or not self._sight:  # so a click in a close-up does not zoom out meanwhile
            self._look_at(place, 1)
        if not found:
            self._sheet.draw("")
        elif stage == INPUTS:
            sheet, numbers = Sheet(_STDDEVS), found.numbers
            self._sheet.draw(arithmetic.inputs(sheet, numbers, shown == "Normalised"), sheet)
            whose = {1: "weather", 2: "weather (the later one is forecast)"}
            self._caption = (
                f"This grid point brings {numbers.input_sum} numbers: two frames of "
                f"{whose.get(found.number, 'its own forecast')}, forcings and constants. All but "
                "its position go in as (value − mean) / standard deviation, which is their colour."
                + (" On land, the sea's temperature is a constant." if _is_masked(numbers) else "")
                + self.tip(" Click the globe for another place.")
            )
        else:
            self._draw_output(run, found, known or {}, name, level)

    def _draw_round(self, run: Run, found: Followed, layer: int, edge: int, head: int) -> None:
        numbers, sheet, last = found.numbers, Sheet(found.scale), last_layer(run)
        stage, point = stage_of(numbers, layer), (numbers.latitude.item(), numbers.longitude.item())
        count, receiver = stage.sizes["edge"], point if layer > last else found.node
        size, attends = run.model.architecture, _attends(run, layer)
        listed = (
            arithmetic.strongest(stage, head)
            if attends
            else stage.isel(edge=slice(arithmetic.MOST_EDGES))
        )
        senders, end = to_xyz(listed.sender_latitude, listed.sender_longitude), to_xyz(*receiver)
        edge, about = edge if edge < len(senders) else 0, ""
        if count:
            origin = write_place(
                listed.sender_latitude[edge].item(), listed.sender_longitude[edge].item()
            )
            km = distance_km(senders[edge], end)
            about = f"from {origin}, {km:,.0f} km away"
            if attends:
                about = f"for {origin}, {km:,.0f} km away" if km > 1 else "for itself"
        kinds = "point" if layer == ENCODER else "node", "point" if layer > last else "node"
        before = _before(sheet, numbers, layer, last)
        if attends:
            worked = arithmetic.attention(sheet, stage, head, edge, about)
        else:
            is_plain = layer != ENCODER or size.has_messages
            ends = (True, 1) if is_plain else (False, stage.divisor.item())
            worked = arithmetic.messages(sheet, stage, edge, about, kinds, *ends)
        self._sheet.draw(before + worked, sheet)

        reach = np.linalg.norm(senders - end, axis=1)
        reach = reach[[edge, min(4, len(senders) - 1)]] if count and not attends else reach
        self._look_at(receiver, float(np.clip(0.72 / max([*reach, 0.01]), 1, 40)))
        self._edges = along_arcs(end, senders, np.linspace(0.2, 1, 40))
        self._globe.param.update(
            scenery=[coast(COAST), level_lines(size.mesh.refinements)],
            marks=_marks(senders, end, edge),
        )
        what, rows = ("node", "keys") if attends else ("edge", "messages")
        self._caption = _reading(numbers, layer, last, count) + self.tip(
            f" For another {what}, click its line or its row of the {rows}." if count > 1 else ""
        )

    def _draw_output(
        self, run: Run, found: Followed, known: dict[str, float], name: str, level: int
    ) -> None:
        sheet, sigmoids = Sheet(found.scale), run.model.channels.sigmoid_offsets
        table = arithmetic.forecasts(found.numbers, level, known, sigmoids)
        self._sheet.draw(arithmetic.output(sheet, found.numbers, table, name), sheet)
        own = table.loc[name]
        result, scale, base, forecast, truth = arithmetic.sum_of(own)
        spread, start = (
            ("a typical 6-hour change", "the last value")
            if own.is_a_change
            else ("its standard deviation", "its mean")
        )
        label = field_label(run, name, level)[1]
        worked = f"the output {result}, times {spread} of {scale}, plus {start} of {base},"
        if name in sigmoids:
            worked = f"the sigmoid of the output {result} {arithmetic.signed(sigmoids[name])}"
        said = f"{label}: {worked} is the forecast of {forecast} {own.unit}".rstrip()
        said += f". The truth is {truth}." if name in known else "."
        is_on_land = np.isnan(own.prediction)
        self._caption = f"{label}: this point is on land, so it has none." if is_on_land else said

    def _look_at(self, place: Place, zoom: float) -> None:
        if (place, zoom) != self._sight:
            self._sight = place, zoom
            self._globe.look_at(place, zoom)

    def _choose(self, edge: int) -> None:
        self.host.choose(edge=edge)

    def _click(self, place: Place) -> None:
        """Choose the edge that was clicked, the shortest of several, or else the place."""
        gaps = np.linalg.norm(self._edges - to_xyz(*place), axis=2).min(axis=1)
        zoom = self._globe.camera[2] if self._globe.camera else self._globe.eye[2]
        if len(gaps) and gaps.min() < _CLICK_RADIUS / zoom:
            self._choose(int((gaps < gaps.min() + _CLICK_RADIUS / zoom / 4).argmax()))
        else:
            self.host.pick(place)


def _attends(run: Run, stage: int) -> bool:
    return ENCODER < stage <= last_layer(run) and not run.model.architecture.has_messages


def _is_masked(numbers: xr.Dataset) -> bool:
    return bool(numbers.prediction.isnull().any())


def _before(sheet: Sheet, numbers: xr.Dataset, layer: int, last: int) -> str:
    """Return what a stage reads beside the mesh: the grid point's state, or the noise."""
    state = "its state", numbers.point_state.values
    if layer == ENCODER:
        inputs = f"The point’s {numbers.sizes['input']} inputs", numbers.normalised_inputs.values
        return arithmetic.chain(sheet, inputs, "→ MLP →", state)
    if layer > last:
        receiver = "receiver", numbers.decoder_receiver.values
        return arithmetic.chain(
            sheet, ("The point’s state", state[1]), "→ add an MLP of it →", receiver
        )
    if "noise" in numbers:
        own = numbers.sel(layer=layer)
        noise = f"{numbers.noise.size} noise values", numbers.noise.values
        scale, offset = ("scale", own.noise_scale.values), ("offset", own.noise_offset.values)
        return arithmetic.chain(sheet, noise, "→ Linear →", scale, offset)
    return ""


def _marks(senders: np.ndarray, end: np.ndarray, chosen: int) -> list[Shape]:
    marks = [shape(shapes.dots(np.vstack([senders, end]), 1.012), "white", size=7)]
    if len(senders):
        marks += [shape(shapes.arcs(senders, end, 1.005), ENCODER_LINKS, size=2)]
        marks += [shape(shapes.arrows(senders[[chosen]], end, np.ones(1)), PICK)]
    return marks


def _reading(numbers: xr.Dataset, layer: int, last: int, count: int) -> str:
    if layer == ENCODER:
        known = "position and the time of year" if "noise" in numbers else "position"
        return (
            f"The node hears from {write_count(count, 'grid point')}. Until now it knew only its "
            f"{known}, and an edge only its four features, each through an MLP."
        )
    if layer > last:
        return (
            "The grid point hears from the three nodes around it, after their last layer. It "
            "has kept its own state from the encoder."
        )
    if "weight" in numbers:
        return (
            f"The node's query meets the keys of {count:,} nodes, and it takes the mean of their "
            "values, weighted by the softmax. The noise sets each LayerNorm's scale and offset, "
            "alike at all places."
        )
    return (
        f"The node hears from {count} others. Linear is a learned matrix, SiLU flattens what is "
        "negative, and LayerNorm rescales. Features say where the sender lies, as a share of the "
        "longest edge."
    )
