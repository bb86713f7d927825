"""A view at each frame of its player, as the Bokeh models that the page would have sent."""

import json
import math
from collections.abc import Generator
from typing import Any

import numpy as np
from bokeh.core.serialization import Serializer
from bokeh.model import DataModel, Model, collect_models
from bokeh.models import Column, HoverTool, ImportedStyleSheet, Row
from bokeh.models.widgets import Widget

from graphcast_explorer.panel_workarounds import bundled_stylesheet, model_of
from graphcast_explorer.plots.player import Player
from graphcast_explorer.talks.handout.packing import Blobs, step_for
from graphcast_explorer.views.base import View
from graphcast_explorer.views.timeline import Timeline

_LONG_TEXT, _JSON_SHRINKS = 400, 10
_STEPS_OF_A_LINE, _STEPS_OF_A_GLOBE = 2**13, 2**11
_CELLS = "verts", "lines", "polys"


class Recording:
    """One view's frames. `steps` yields after setting each, so that its jobs can end first."""

    def __init__(self, view: View, timeline: Timeline, blobs: Blobs) -> None:
        assert view.display
        has_time = "lead" in view.figure.reads and view.state.last_lead
        self._player = view.display.player or (timeline.player if has_time else None)
        self._parts = [view, *([timeline] if self._player is timeline.player else [])]
        self._view, self._blobs = view, blobs
        self._records: dict[str, int] = {}  # each state of a model, as JSON
        self._frames: list[list[int]] = []
        self._sizes: list[int] = []  # of the handout, after each frame
        self._classes: set[type[DataModel]] = set()
        self._values = (
            range(self._player.start, self._player.ready + 1) if self._player else range(1)
        )
        self.scene = -1  # the number of its blob, once it is done

    @property
    def progress(self) -> float:
        return len(self._frames) / len(self._values)

    @property
    def bytes_to_come(self) -> float:
        """An estimate from the frames so far, less the first, which has what all of them share."""
        growth = np.diff(self._sizes)
        return growth.mean() * (len(self._values) - len(self._frames)) if growth.size else 0

    def steps(self) -> Generator[None, None, None]:
        view, state, player = self._view, self._view.state, self._player
        shown, plays = (player.value, player.playing) if player else (0, False)
        timeline_plays = state.playing
        try:
            with view.drawn_once():
                view.is_recorded, state.playing = True, False
            for value in self._values:
                _turn(player, value, False)
                yield
                self._keep()
            self._finish(start=self._values[0], shown=shown, plays=plays)
        finally:
            with view.drawn_once():
                view.is_recorded, state.playing = False, timeline_plays
                _turn(player, shown, plays)

    def _keep(self) -> None:
        frame = _Frame([model_of(part.__panel__()) for part in self._parts], self._blobs)
        self._classes |= {type(model) for model in frame.kept if isinstance(model, DataModel)}
        self._frames.append(
            [self._records.setdefault(r, len(self._records)) for r in frame.records]
        )
        self._sizes.append(self._blobs.size + sum(map(len, self._records)) // _JSON_SHRINKS)

    def _finish(self, **facts: Any) -> None:
        classes = sorted(self._classes, key=lambda kind: kind.__name__)
        facts |= {"frames": self._frames, "defs": Serializer().encode(classes)}
        facts["records"] = list(map(json.loads, self._records))
        self.scene = self._blobs.text(json.dumps(facts, separators=(",", ":")))


def _turn(player: Player | None, value: int, playing: bool) -> None:
    if player:
        player.set("playing", playing)
        player.set("value", value)


class _Frame:
    """A record of each model that is shown, which names the others by their ids."""

    _models: dict[str, Any]

    def __init__(self, parts: list[Model], blobs: Blobs) -> None:
        self._blobs, self._models = blobs, {one.id: one for one in collect_models(parts)}
        self._attributes: dict[str, dict[str, Any]] = {}
        self._gather(Serializer(deferred=True).encode(parts))
        self._decimals = self._round_the_maps()
        column = {"children": [part.ref for part in parts], "sizing_mode": "stretch_both"}
        self.records = [json.dumps({"id": "root", "name": "Column", "attributes": column})]
        self.kept, self._waiting = set[Model](), list(parts)
        while self._waiting:
            if (model := self._waiting.pop()) not in self.kept:
                self.kept.add(model)
                self.records.append(json.dumps(self._record(model)))

    def _gather(self, encoded: Any) -> None:
        if isinstance(encoded, dict):
            if encoded.get("type") == "object" and "id" in encoded:
                self._attributes[encoded["id"]] = dict(encoded.get("attributes", {}))
            encoded = list(encoded.values())
        for part in encoded if isinstance(encoded, list | tuple) else ():
            if isinstance(part, dict | list | tuple):
                self._gather(part)

    def _round_the_maps(self) -> dict[str, int]:
        """Return the decimals that give each map's colours 100 steps or more, by its source.

        The pointer then shows just those, all of which are right.
        """
        decimals = {}
        for model in self._models.values():
            if model.name == "field":
                colours = model.glyph.color_mapper
                own = max(0, math.ceil(math.log10(100 / (colours.high - colours.low))))
                decimals[model.data_source.id] = own
        for model in self._models.values():
            fields: Any = model.renderers if isinstance(model, HoverTool) else "auto"
            if fields != "auto" and (own := decimals.get(fields[0].data_source.id, -1)) >= 0:
                self._attributes[model.id]["tooltips"] = f"@image{{{0:.{own}f}}}"
        return decimals

    def _record(self, model: Model) -> dict[str, Any]:
        name, attributes = model.__qualified_model__, self._attributes[model.id]
        if isinstance(model, ImportedStyleSheet):
            name, attributes = "InlineStyleSheet", {"css": bundled_stylesheet(model.url)}
        elif isinstance(model, Column | Row):
            children = attributes.get("children", ())
            attributes["children"] = [c for c in children if _is_shown(self._models[c["id"]])]
        packed = {key: self._pack(value, key, model) for key, value in attributes.items()}
        return {"id": model.id, "name": name, "attributes": packed}

    def _pack(self, value: Any, key: str, model: Model) -> Any:
        """`key` is the name of the attribute, or of the innermost entry, that holds the value."""
        match value:
            case str() if len(value) > _LONG_TEXT:
                return {"text": self._blobs.text(value), "type": "text"}
            case list() | tuple():
                return [self._pack(part, key, model) for part in value]
            case {"id": identifier} if identifier in self._models:
                self._waiting.append(self._models[identifier])
                return {"id": identifier}
            case {"type": "map", "entries": entries}:
                return value | {"entries": [[k, self._pack(v, k, model)] for k, v in entries]}
            case {"type": "ndarray", "array": {"data": buffer}}:
                packed = self._of_a_plot(buffer.to_bytes(), value["dtype"], key, model)
                return value | {"array": {"type": "bytes"} | packed}
            case {"type": "bytes", "data": buffer}:
                return {"type": "bytes"} | self._of_a_component(buffer.to_bytes(), key)
            case dict():
                return {name: self._pack(part, key, model) for name, part in value.items()}
        return value

    def _of_a_plot(self, data: bytes, dtype: str, key: str, source: Model) -> dict[str, Any]:
        """Maps are rounded, and their lines to a fraction of a pixel. Charts stay exact."""
        if dtype != "float32" or not (source.id in self._decimals or key in ("x", "y")):
            return self._blobs.exact(data)
        values = np.frombuffer(data, np.float32)
        if source.id in self._decimals:
            return self._blobs.smooth(values, 10.0 ** -self._decimals[source.id])
        return self._blobs.smooth(values, step_for(values, _STEPS_OF_A_LINE))

    def _of_a_component(self, data: bytes, key: str) -> dict[str, Any]:
        if key in _CELLS:
            return self._blobs.smooth(np.frombuffer(data, np.uint32), None, 3 + (key == "polys"))
        if key not in ("points", "values"):
            return self._blobs.exact(data)
        values = np.frombuffer(data, np.float32)
        if key == "points":
            return self._blobs.smooth(values, 2**-14, 3)
        return self._blobs.smooth(values, step_for(values, _STEPS_OF_A_GLOBE))


def _is_shown(model: Any) -> bool:
    """Return whether it is in view, and needs no Python."""
    is_a_control = isinstance(model, Widget) and not hasattr(model, "text")  # HTML is a widget too
    return model.visible and "hidden" not in model.css_classes and not is_a_control
