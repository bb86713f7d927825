"""The whole network at a glance: its blocks, with their shapes, parameters and operations."""

from typing import Any

import pandas as pd
import panel as pn
import param
import xarray as xr

from graphcast.cloud import MODELS
from graphcast.model import OFFICIAL
from graphcast_explorer.analysis.following import sizes
from graphcast_explorer.plots.worksheet import (
    Worksheet,
    header,
    heading,
    plain_cells,
    row,
    table_card,
    tag,
)
from graphcast_explorer.style import FILL
from graphcast_explorer.views.figure import Caption, Figure
from graphcast_explorer.views.settings import Given

OWN = "own"
_COUNTS = "parameters", "operations"


def _official(name: str) -> str:
    return "The paper’s GraphCast" if name == "graphcast" else MODELS[name].title


class Sizes(Figure):
    of: Any = param.Selector(
        objects={"This model": OWN} | {_official(name): name for name in OFFICIAL}
    )

    reads, panels = ("run",), ("sheet",)

    def build(self) -> pn.Row:
        self._sheet = Worksheet()
        return pn.Row(self.panel("sheet", self._sheet), **FILL)

    def load(self, given: Given) -> dict[str, Any]:
        return {"found": self.require(sizes, given.run if given.of == OWN else given.of)}

    def draw(self, given: Given, found: xr.Dataset) -> Caption:
        name = given.run.model.name if given.of == OWN else _official(given.of)
        self.update(self._draw_table, name, found)
        table = found.to_dataframe()
        totals = table[list(_COUNTS)].sum()
        on_edges = table.operations[table.applied_to.str.endswith("edges")].sum()
        on_pairs = table.operations[table.applied_to == "attended pairs"].sum()
        attending = f" and {on_pairs / totals.operations:.0%} on attended pairs" * bool(on_pairs)
        return (
            f"Each block is one {'function' if on_pairs else 'MLP'}, for all that it is applied "
            "to; the checkpoint also holds one that no step uses. A step takes "
            f"{totals.operations / 1e9:,.1f} billion operations as the paper writes it, "
            f"{on_edges / totals.operations:.0%} of them on edges{attending}."
        )

    def _draw_table(self, name: str, found: xr.Dataset) -> None:
        blocks = found.to_dataframe()
        nodes = blocks.set_index(["stage", "block"]).rows["encoder", "update"]
        blocks["stage"] = blocks.stage.str.replace(r"layer \d+", "processor", regex=True)
        alike = blocks.groupby(["stage", "block", "applied_to", "rows", "shape"], sort=False)
        merged = alike[list(_COUNTS)].sum().assign(copies=alike.size()).reset_index()
        merged["stage"] = merged.stage.str.title().mask(merged.stage.duplicated(), "")
        most, totals = merged[list(_COUNTS)].max(), merged[list(_COUNTS)].sum()

        def counts(of: pd.Series, has_bars: bool = True) -> str:
            texts = f"{of.parameters:,}", f"{of.operations / 1e9:,.2f}"
            bars = (f'<div style="width:{of[n] / most[n]:.1%}"></div>' * has_bars for n in _COUNTS)
            return "".join(
                plain_cells([text]) + tag("td", "bar", bar)
                for text, bar in zip(texts, bars, strict=True)
            )

        rows = [
            row(
                heading(one.stage, "") if one.stage else "<td></td>",
                plain_cells(
                    [
                        one.block + (f" × {one.copies} layers" if one.copies > 1 else ""),
                        f"{one.rows:,} {one.applied_to}" if one.rows else one.applied_to,
                        one["shape"],
                    ]
                ),
                counts(one),
            )
            for _, one in merged.iterrows()
        ]
        titles = (heading("", title) for title in ("Block", "Applied to", "Shape", "Parameters"))
        top = row(
            "<td></td>",
            *titles,
            tag("td", "bar"),
            heading("", "Billion operations"),
            css_class="right",
        )
        total = row(
            heading("All"), plain_cells(3 * [""]), counts(totals, False), css_class="chosen"
        )
        facts = f"{found.inputs} inputs, {nodes:,} nodes, {totals.parameters:,} parameters"
        self._sheet.draw(table_card([top, *rows, total], header(name, facts), "sizes"))
