"""Widgets and text in the page's style."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from html import escape
from itertools import chain, repeat
from typing import Any

import panel as pn
import param

from graphcast_explorer.panel_workarounds import LiveHTML, in_notebook
from graphcast_explorer.style import FAINT, HIGHLIGHT, LINE, SHRINKS, TIGHT, UNSEEN_LABEL, WIDGETS

Part = pn.viewable.Viewable | pn.viewable.Viewer


def styled(
    widget: type[pn.widgets.Widget],
    parameter: param.Parameter,
    css: str = "",
    **options: object,
) -> pn.widgets.Widget:
    """Return a widget that is linked to `parameter`, with `css` on top of the page's style."""
    return widget.from_param(parameter, stylesheets=[WIDGETS + css], **options)


def dropdown(parameter: param.Parameter, width: int, **options: Any) -> pn.widgets.Widget:
    """Return a Select whose label is unseen. Its CSS class is the parameter's name by default."""
    options = {"css_classes": [parameter.name], "description": None} | options
    return styled(pn.widgets.Select, parameter, UNSEEN_LABEL, width=width, **options)


def number_box(parameter: Any, width: int, **options: Any) -> pn.widgets.Widget:
    """Return a box for a number, which is empty for None. Panel's own would show NaN.

    The parameter's owner has `refusal`, for the reason why what was typed is no number.
    """
    look = {"width": width, "stylesheets": [WIDGETS, UNSEEN_LABEL]}
    box = pn.widgets.TextInput(label=parameter.label, placeholder=parameter.label, **look | options)
    owner, name = parameter.owner, parameter.name

    def show(*_: object) -> None:
        box.value = "" if getattr(owner, name) is None else f"{getattr(owner, name):g}"

    def take(event: param.parameterized.Event) -> None:
        try:
            owner.param.update({name: read_number(event.new), "refusal": ""})
        except ValueError as reason:
            owner.refusal = f"{parameter.label}: {reason}"

    show()
    owner.param.watch(show, name)
    owner.param.watch(lambda refusal: None if refusal.new else show(), "refusal")
    box.param.watch(take, "value")
    return box


def read_number(text: str) -> float | None:
    """Return a typed number, which may have a decimal comma, or None for a blank."""
    if not (text := text.strip()):
        return None
    plain = text.replace("−", "-")
    if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", plain):
        either = f"{text.replace(',', '')} or {text.replace(',', '.')}"
        raise ValueError(f"“{text}” could be {either}. Type one of those.")
    with suppress(ValueError):
        if math.isfinite(number := float(plain.replace(",", "."))):
            return number
    raise ValueError(f"“{text[:40]}” is not a number. Type one such as 1.5, without its unit.")


def button(
    label: str, action: Callable[[], None], width: int | None, css: str = "", **options: Any
) -> pn.widgets.Button:
    """Return a button that calls `action`. Its `width` is in pixels, or None to fit the label."""

    async def later(_click: object) -> None:
        action()

    def at_once(_click: object) -> None:
        with pn.io.hold():  # one message, for which the browser lays the page out once
            action()

    # A notebook delivers a click ahead of the choices made just before it.
    on_click = later if in_notebook() else at_once
    look = {
        "stylesheets": [WIDGETS + (TIGHT if width else "") + css],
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
        stylesheets=[SHRINKS],
        styles={"flex-wrap": "wrap"},
        css_classes=["toolbar"],
    )


@dataclass(frozen=True)
class Way:
    """A way on from a state in which the page has nothing to show, or something has failed."""

    label: str
    take: Callable[[], None] = field(compare=False)
    computes: bool = False  # what the view waits for, rather than leading to another view


class Ways(pn.viewable.Viewer):
    """The buttons of some ways on. The first is the one that is recommended."""

    def __init__(self, **options: Any) -> None:
        super().__init__()
        self.offered: list[Way] = []
        self._row = pn.Row(css_classes=["toolbar"], **options)

    def __panel__(self) -> pn.Row:
        return self._row

    def offer(self, ways: list[Way]) -> None:
        before, self.offered = self.offered, ways
        if ways != before:
            self._row[:] = [
                button(way.label, partial(self._take, way), None, color=color, height=36)
                for way, color in zip(ways, chain(["primary"], repeat("default")), strict=False)
            ]

    def _take(self, way: Way) -> None:
        if way in self.offered:  # the second half of a double click may come after it has gone
            self.offered[self.offered.index(way)].take()


class Notice(pn.viewable.Viewer):
    """A notice shows plain text. It may come from a user's files, so it is never read as HTML."""

    text = param.String()

    def __init__(
        self, text: str = "", *, problem: bool = False, css: str = "", **styles: str
    ) -> None:
        super().__init__(text=text)
        self._is_problem, self._css, self._styles = problem, css, styles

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
            self._css,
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
