"""Widgets and text, in the page's look."""

from collections.abc import Callable
from html import escape
from typing import Any

import panel as pn
import param

from graphcast_explorer.panel_workarounds import in_notebook
from graphcast_explorer.style import FAINT, HIGHLIGHT, LINE, TIGHT, WIDGETS, ZOOMED

Part = pn.viewable.Viewable | pn.viewable.Viewer
_HIDDEN = ":host(.hidden) { display: none !important; }"


def styled(
    widget: type[pn.widgets.Widget],
    parameter: param.Parameter,
    tight: bool = False,
    **options: object,
) -> pn.widgets.Widget:
    return widget.from_param(parameter, stylesheets=[WIDGETS, *[TIGHT] * tight], **options)


def dropdown(parameter: param.Parameter, width: int, **options: Any) -> pn.widgets.Widget:
    """Without a label, for a toolbar. Its CSS class is the parameter's name by default."""
    options = {"css_classes": [parameter.name]} | options
    return styled(pn.widgets.Select, parameter, label="", width=width, **options)


def button(
    label: str, action: Callable[[], None], width: int | None, **options: Any
) -> pn.widgets.Button:
    async def later(_click: object) -> None:
        action()

    # A notebook delivers a click ahead of the choices made just before it.
    on_click = later if in_notebook() else lambda _: action()
    look = {
        "stylesheets": [WIDGETS, *[TIGHT] * bool(width)],
        "margin": 3,
        "height": 30,
        "align": "center",
    }
    return pn.widgets.Button(label=label, width=width, on_click=on_click, **look | options)


def toolbar(*controls: Part) -> pn.Row:
    """It wraps where a notebook's cell is narrow, and a saved picture leaves it out."""
    return pn.Row(
        *controls,
        sizing_mode="stretch_width",
        styles={"flex-wrap": "wrap"},
        css_classes=["toolbar"],
    )


def fixed(width: int, part: Part, **options: Any) -> pn.Row:
    """Room for text, which grows with the type."""
    return pn.Row(part, width=width, align="center", stylesheets=[ZOOMED], **options)


class LiveHTML(pn.pane.HTML):
    """Panel's own pane swaps its inlined styles for links to a CDN whenever its text changes."""

    def __init__(self, text: Any = "", **params: Any) -> None:
        super().__init__(text, stylesheets=[ZOOMED, _HIDDEN], disable_math=True, **params)

    def _process_param_change(self, params: dict[str, Any]) -> dict[str, Any]:
        """Showing a pane that the browser has yet to draw would break off that whole update."""
        if "visible" in params:
            classes = self.css_classes + ["hidden"] * (not self.visible)
            params = params | {"visible": True, "css_classes": classes}
        return super()._process_param_change(params)

    def _update(self, ref: str, model: Any) -> None:
        properties = self._get_properties(model.document)
        properties.pop("stylesheets", None)
        model.update(**properties)


class Notice(pn.viewable.Viewer):
    """Plain text, which may come from a user's files and so is never read as HTML."""

    text = param.String()

    def __init__(self, text: str = "", *, problem: bool = False, **styles: str) -> None:
        super().__init__(text=text)
        alarm = {
            "background": "var(--alarm-ground)",
            "color": "var(--alarm)",
            "padding": "12px 16px",
            "border-radius": "8px",
        }
        self._pane = LiveHTML(
            self.param.text.rx.pipe(escape),
            visible=self.param.text.rx.bool(),
            sizing_mode="stretch_width",
            css_classes=["problem" if problem else "notice"],
            styles={"font-size": "15px", "white-space": "pre-line", "overflow-wrap": "anywhere"}
            | (alarm if problem else {"color": FAINT})
            | {name.replace("_", "-"): value for name, value in styles.items()},
        )

    def __panel__(self) -> pn.pane.HTML:
        return self._pane


def progress_html(share: float) -> str:
    fill = f"linear-gradient(to right, {HIGHLIGHT} {share:.0%}, {LINE} 0)"
    return f"<div style='height:8px;border-radius:4px;background:{fill}'></div>"
