"""The page's colours, widget styles and ways of writing things."""

from html import escape
from typing import Any

import numpy as np
import panel as pn
import param

from graphcast_explorer.notebook import LiveHTML

INK, MUTED, RULE, PANEL, ACCENT, PICK = (
    "#17233b",
    "#5b677d",
    "#d9dee8",
    "#f3f5f9",
    "#1f5fd6",
    "#ff2d87",
)
PERSISTENCE = "#e0801a"
FONT = "Inter, 'Segoe UI', Helvetica, Arial, sans-serif"
PAGE = {
    "font-family": FONT,
    "color": INK,
    "background": "white",
    "--bokeh-base-font": FONT,
    "--bokeh-font-size": "14px",
}

# A checkbox's ::after stretches it over its label, which Bokeh leaves dead.
WIDGETS = f"""
:host {{ font-size: 14px; --font-size: 14px; --primary-color: {ACCENT}; accent-color: {ACCENT}; }}
label {{ color: {MUTED}; }}
.bk-input {{ font-size: 14px; color: {INK}; border-color: {RULE}; border-radius: 6px;
  text-overflow: ellipsis; }}
.bk-btn {{ font-size: 14px !important; box-shadow: none !important; }}
input[type=checkbox]::after {{ content: ""; position: absolute; inset: 0; z-index: 1; }}
.bk-btn:disabled {{ opacity: 0.45; }}
.bk-btn-default {{ color: {INK} !important; background: white !important;
  border: 1px solid {RULE} !important; }}
.bk-btn-default.bk-active {{ color: white !important; background: {INK} !important; }}
.bk-btn-primary {{ background: {ACCENT} !important; font-weight: 600 !important; }}
"""
BESIDE: dict[str, Any] = {"sizing_mode": "stretch_both", "styles": {"flex": "0 0 35%"}}
TIGHT = ".bk-btn { padding-inline: 0 !important; min-width: 32px; }"
TABS = f"""
.bk-header {{ border-bottom: 1px solid {RULE} !important; padding-left: 12px; }}
.bk-tab {{ font-size: 16px; padding: 11px 18px 8px; color: {MUTED}; background: none !important;
  border: none !important; border-bottom: 3px solid transparent !important;
  outline: none !important; }}
.bk-tab.bk-active {{ color: {INK}; font-weight: 600; border-bottom-color: {ACCENT} !important; }}
"""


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


class Notice(pn.viewable.Viewer):
    """Plain text, which may come from a user's files and so is never read as HTML."""

    text = param.String()

    def __init__(self, text: str = "", *, problem: bool = False, **styles: str) -> None:
        super().__init__(text=text)
        alarm = {
            "background": "#fdf0ee",
            "color": "#8c1d12",
            "padding": "12px 16px",
            "border-radius": "8px",
        }
        self._pane = LiveHTML(
            self.param.text.rx.pipe(escape),
            visible=self.param.text.rx.bool(),
            sizing_mode="stretch_width",
            css_classes=["problem" if problem else "notice"],
            disable_math=True,
            styles={"font-size": "15px", "white-space": "pre-line", "overflow-wrap": "anywhere"}
            | (alarm if problem else {"color": MUTED})
            | {name.replace("_", "-"): value for name, value in styles.items()},
        )

    def __panel__(self) -> pn.pane.HTML:
        return self._pane


def progress_html(share: float) -> str:
    fill = f"linear-gradient(to right, {ACCENT} {share:.0%}, {RULE} 0)"
    return f"<div style='height:8px;border-radius:4px;background:{fill}'></div>"


def write_time(time: np.datetime64) -> str:
    moment = time.astype("datetime64[m]").item()
    return f"{moment.day} {moment:%b %Y %H:%M} UTC"


def write_place(latitude: float, longitude: float, *, decimals: int = 1) -> str:
    return f"{write_latitude(latitude, decimals)} {write_longitude(longitude, decimals)}"


def write_latitude(latitude: float, decimals: int = 0) -> str:
    return f"{abs(latitude):.{decimals}f}°{'S' if latitude < 0 else 'N' if latitude else ''}"


def write_longitude(longitude: float, decimals: int = 0) -> str:
    east = (longitude + 180) % 360 - 180
    return f"{abs(east):.{decimals}f}°{'W' if east < 0 else 'E' if east or decimals else ''}"
