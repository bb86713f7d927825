"""The page's colours and type, in two themes and two sizes."""

from pathlib import Path
from typing import Any

# On a canvas. The dark theme turns a whole chart over, and leaves the colours of data alone.
INK, MUTED, RULE = "#17233b", "#5b677d", "#d9dee8"
ACCENT, PICK, PERSISTENCE = "#1f5fd6", "#ff2d87", "#e0801a"
MEMBERS = "#7fa9ee"
GREY = "#77839a"  # shows on light and on dark
# In HTML; page.css has their values.
TEXT, FAINT, LINE, PANEL, HIGHLIGHT = (
    f"var(--{name})" for name in ("text", "faint", "line", "panel", "highlight")
)
FONT = "Inter, 'Segoe UI', Helvetica, Arial, sans-serif"

# Presenting enlarges all but the canvases, whose clicks Bokeh would misplace.
ZOOMED = ":host { zoom: var(--zoom); } * { --zoom: 1; }"
# A checkbox's ::after stretches it over its label, which Bokeh leaves dead.
WIDGETS = f"""{ZOOMED}
:host {{ font-size: 14px; --font-size: 14px; --primary-color: {ACCENT}; accent-color: {ACCENT}; }}
label {{ color: {FAINT}; }}
.bk-input {{ font-size: 14px; color: {TEXT}; border-color: {LINE}; border-radius: 6px;
  background-color: var(--paper) !important; text-overflow: ellipsis; }}
select.bk-input {{ background-image: var(--caret) !important; }}
.bk-btn {{ font-size: 14px !important; box-shadow: none !important; }}
input[type=checkbox] {{ margin-block: 2px 0; }}
input[type=checkbox]::after {{ content: ""; position: absolute; inset: 0; z-index: 1; }}
.bk-btn:disabled {{ opacity: 0.45; }}
.bk-btn-group {{ flex-wrap: wrap; }}
:is(.bk-btn, .bk-input, input):focus-visible {{ outline: 2px solid {HIGHLIGHT} !important;
  outline-offset: 1px; z-index: 2; }}
.bk-btn:nth-child(1) {{ display: var(--button-1, inline-block); }}
.bk-btn:nth-child(2) {{ display: var(--button-2, inline-block); }}
.bk-btn:nth-child(3) {{ display: var(--button-3, inline-block); }}
.bk-btn-default {{ color: {TEXT} !important; background: var(--paper) !important;
  border: 1px solid {LINE} !important; }}
.bk-btn-default.bk-active {{ color: var(--paper) !important; background: {TEXT} !important; }}
.bk-btn-primary {{ background: {ACCENT} !important; font-weight: 600 !important; }}
"""
TIGHT = ".bk-btn { padding-inline: 0 !important; min-width: 32px; }"
SHRINKS = ":host { min-width: 0 !important; }"  # Panel sums the widths of a row's parts
# For screen readers alone.
UNSEEN_LABEL = "label { position: absolute; clip-path: inset(50%); width: 1px; overflow: hidden; }"


def when_folded(css: str) -> str:
    """Return rules for a page that is too narrow for the sidebar, such as a notebook's cell."""
    return f"@container (max-width: 999px) {{ {css} }}"


def when_stacked(css: str) -> str:
    """Return rules for a page as narrow as a phone's, on which panels stand above each other."""
    return f"@container (max-width: 699px) {{ {css} }}"


# On a phone, a layout with this is a column that is as tall as its parts.
STACKS = when_stacked(""":host { flex-direction: column !important; flex: none !important;
  width: auto !important; min-width: 0 !important; align-self: stretch !important;
  height: auto !important; min-height: 0 !important; max-height: none !important; }""")
FILL: dict[str, Any] = {"sizing_mode": "stretch_both", "stylesheets": [STACKS]}


def share(percent: int) -> dict[str, Any]:
    """Return the options of a layout that takes this share of its row or column."""
    return FILL | {"styles": {"flex": f"0 0 {percent}%"}}


def read_beside(module: str, *names: str) -> str:
    return "\n".join(Path(module).with_name(name).read_text(encoding="utf-8") for name in names)


def page_look(styles: dict[str, str] | None = None) -> dict[str, Any]:
    """For the outermost layout, which may also be given the classes "dark" and "presenting"."""
    return {
        "css_classes": ["page"],
        "stylesheets": [read_beside(__file__, "page.css")],
        "styles": {"font-family": FONT, "--bokeh-base-font": FONT} | (styles or {}),
    }


def plot_look(*, of_data: bool, title: int = 14) -> dict[str, str]:
    """Bokeh prefers these CSS variables to a plot's own properties."""
    sizes = {"": title, "axis-label-": 13, "major-label-": 12}
    look = {f"--bk-{part}text-font-size": f"var(--type-{size})" for part, size in sizes.items()}
    look |= {f"--bk-{part}text-color": TEXT if of_data else INK for part in sizes}
    look |= {"--bokeh-font-size": "var(--type-13)"}  # a legend's
    return look if of_data else look | {"filter": "var(--chart-filter)"}
