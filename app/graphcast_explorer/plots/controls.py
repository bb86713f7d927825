"""Widgets and text in the page's style."""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from html import escape
from typing import Any

import panel as pn
import param

from graphcast_explorer.panel_workarounds import LiveHTML, in_notebook
from graphcast_explorer.style import FAINT, HIGHLIGHT, LINE, TIGHT, WIDGETS, ZOOMED

Part = pn.viewable.Viewable | pn.viewable.Viewer


def styled(
    widget: type[pn.widgets.Widget],
    parameter: param.Parameter,
    tight: bool = False,
    **options: object,
) -> pn.widgets.Widget:
    """Return a widget that is linked to `parameter`. A `tight` one has narrow buttons."""
    sheets = [WIDGETS, TIGHT] if tight else [WIDGETS]
    return widget.from_param(parameter, stylesheets=sheets, **options)


def dropdown(parameter: param.Parameter, width: int, **options: Any) -> pn.widgets.Widget:
    """Return a Select without a label. Its CSS class is the parameter's name by default."""
    options = {"css_classes": [parameter.name]} | options
    return styled(pn.widgets.Select, parameter, label="", width=width, **options)


def number_box(parameter: Any, width: int, **options: Any) -> pn.widgets.Widget:
    """Return a box for a number, which is empty for None. Panel's own would show NaN."""
    box = pn.widgets.TextInput(
        placeholder=parameter.label, width=width, stylesheets=[WIDGETS], **options
    )
    owner, name = parameter.owner, parameter.name

    def show(*_: object) -> None:
        box.value = "" if getattr(owner, name) is None else f"{getattr(owner, name):g}"

    def take(event: param.parameterized.Event) -> None:
        with suppress(ValueError):
            number = float(event.new.replace("−", "-")) if event.new.strip() else None
            if number is None or math.isfinite(number):
                setattr(owner, name, number)
        show()  # which takes back what is no number

    show()
    owner.param.watch(show, name)
    box.param.watch(take, "value")
    return box


def button(
    label: str, action: Callable[[], None], width: int | None, **options: Any
) -> pn.widgets.Button:
    """Return a button that calls `action`. Its `width` is in pixels, or None to fit the label."""

    async def later(_click: object) -> None:
        action()

    # A notebook delivers a click ahead of the choices made just before it.
    on_click = later if in_notebook() else lambda _: action()
    look = {
        "stylesheets": [WIDGETS, TIGHT] if width else [WIDGETS],
        "margin": 3,
        "height": 30,
        "align": "center",
    }
    return pn.widgets.Button(label=label, width=width, on_click=on_click, **look | options)


def toolbar(*controls: Part) -> pn.Row:
    """Return a row that wraps in a narrow notebook cell, and that a saved picture leaves out."""
    return pn.Row(
        *controls,
        sizing_mode="stretch_width",
        stylesheets=[":host { min-width: 0 !important; }"],  # Panel sums the controls' widths
        styles={"flex-wrap": "wrap"},
        css_classes=["toolbar"],
    )


def fixed(width: int, part: Part, **options: Any) -> pn.Row:
    """Return a box for text, `width` pixels wide, which grows with the font size."""
    return pn.Row(part, width=width, align="center", stylesheets=[ZOOMED], **options)


class Notice(pn.viewable.Viewer):
    """A notice shows plain text. It may come from a user's files, so it is never read as HTML."""

    text = param.String()

    def __init__(self, text: str = "", *, problem: bool = False, **styles: str) -> None:
        super().__init__(text=text)
        self._is_problem, self._styles = problem, styles

    def __panel__(self) -> pn.pane.HTML:
        return self._pane

    @cached_property
    def _pane(self) -> pn.pane.HTML:
        problem = self._is_problem
        alarm = {
            "background": "var(--alarm-ground)",
            "color": "var(--alarm)",
            "padding": "12px 16px",
            "border-radius": "8px",
        }
        return LiveHTML(
            self.param.text.rx.pipe(escape),
            visible=self.param.text.rx.bool(),
            sizing_mode="stretch_width",
            css_classes=["problem" if problem else "notice"],
            styles={"font-size": "15px", "white-space": "pre-line", "overflow-wrap": "anywhere"}
            | (alarm if problem else {"color": FAINT})
            | {name.replace("_", "-"): value for name, value in self._styles.items()},
        )


def progress_html(share: float) -> str:
    """Return a progress bar that is filled up to `share`, from 0 to 1."""
    fill = f"linear-gradient(to right, {HIGHLIGHT} {share:.0%}, {LINE} 0)"
    return f"<div style='height:8px;border-radius:4px;background:{fill}'></div>"
