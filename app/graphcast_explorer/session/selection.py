"""What a visitor has chosen, in the sidebar and on any tab."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import param
import xarray as xr

from graphcast import CASES
from graphcast.weather import RECIPES, in_table_order, is_aloft, presented, why_not

LENGTHS = {"6 hours": 1, "12 hours": 2, "1 day": 4} | {
    f"{n} days": 4 * n for n in (2, 3, 5, 7, 10, 15)
}
NO_CASE = ""  # a Select shows None as a blank
NO_TIMES = np.array([], "datetime64[ns]")

USUAL_MEMBERS = 8


class Selection(param.Parameterized):
    model: Any = param.Selector(doc="Its label; the model itself is `run.model`.")
    data: Any = param.Selector(doc="Its label; the weather itself is `run.data.weather`.")
    case: Any = param.Selector(
        objects={"None": NO_CASE} | {case.title: case for case in CASES.values()},
        label="Famous case",
    )
    times: Any = param.Parameter(NO_TIMES, doc="The usable initial times.")
    init: Any = param.Parameter(doc="One of `times`.")
    steps: Any = param.Selector(default=40, objects=LENGTHS, label="Length")
    members: Any = param.Selector(objects=[1, 4, 8, 16, 32], doc="With 1, there is no ensemble.")

    pace: Any = param.Selector(
        objects={f"{n} / s": n for n in (8, 4, 2, 1)}, doc="Frames a second."
    )

    variable: Any = param.Selector(check_on_set=False)
    field: Any = param.Selector(check_on_set=False, doc="The variable, or else a derived field.")
    fields = param.Parameter(doc="The layout of the forecast that is shown.")
    level: Any = param.Selector(check_on_set=False)
    layer = param.Integer(0, bounds=(0, None))
    place = param.Parameter(doc="The picked latitude and longitude, or None.")
    place_note = param.String(doc="What the search for a place has found.")

    def __init__(self) -> None:
        super().__init__()
        self.param.watch(self._keep_together, ["variable", "field"])
        self.param.watch(lambda _: self.param.update(place_note=""), "place")

    def is_aloft(self, name: str) -> bool:
        return self.fields is not None and is_aloft(self.fields, name)

    def offer_fields(self, fields: xr.Dataset) -> None:
        """Offer a forecast's fields and levels, and those that can be derived from them."""
        possible = dict.fromkeys([*worth_a_map(fields), *RECIPES])
        names = [name for name in possible if not why_not(fields, name)]
        levels = fields.level.values.tolist() if "level" in fields.dims else []
        nearest = min(levels, key=lambda level: abs(level - 500), default=None)
        self.offer("field", {presented(name).label: name for name in names}, names[0])
        self.offer("level", {f"{p} hPa": p for p in levels}, nearest)
        self.fields = fields

    def offer(self, name: str, options: dict, default: object) -> None:
        """Set a choice's options, and keep the present one if it is among them."""
        if getattr(self, name) not in options.values():
            setattr(self, name, default)
        if self.param[name].names != options:
            self.param[name].objects = options

    def _keep_together(self, event: param.parameterized.Event, *_: object) -> None:
        other = "field" if event.name == "variable" else "variable"
        if event.new in self.param[other].names.values():
            setattr(self, other, event.new)


def worth_a_map(names: Iterable[Hashable]) -> list[str]:
    """Return the names in order, less a cyclone's own fields, which hold only near storms."""
    return [name for name in in_table_order(names) if presented(name).only != "near storms"]
