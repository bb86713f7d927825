"""The row of tabs. Bokeh's own cannot be used from a keyboard."""

from collections.abc import Callable
from typing import Any

import param
from panel.custom import JSComponent

from graphcast_explorer.style import read_beside, when_stacked

_STYLE = """
:host { zoom: var(--zoom); }
[role=tablist] { display: flex; flex-wrap: wrap; padding-left: 12px; }
button { font: inherit; font-size: 16px; padding: 11px 15px 8px; white-space: nowrap;
  color: var(--faint); background: none; border: none; border-bottom: 3px solid transparent;
  cursor: pointer; }
button[aria-selected=true] { color: var(--text); font-weight: 600; border-color: var(--highlight); }
button:focus-visible { outline: 2px solid var(--highlight); outline-offset: -4px; }
@container (max-width: 1150px) { button { font-size: 15px; padding-inline: 6px; } }
""" + when_stacked("""
:host { flex: none !important; width: 100% !important; }
[role=tablist] { display: grid; grid-template-columns: 1.3fr 1fr 1fr 1fr; padding: 0; }
button { padding: 9px 0 7px; }
""")


class TabBar(JSComponent):
    names = param.List()
    chosen = param.String()

    _esm = read_beside(__file__, "tabbar.js")
    _stylesheets = [_STYLE]  # noqa: RUF012

    def __init__(self, on_choice: Callable[[str], None], **params: Any) -> None:
        super().__init__(sizing_mode="stretch_width", margin=0, **params)
        self._on_choice = on_choice

    def _handle_msg(self, name: str) -> None:
        if name in self.names:
            self._on_choice(name)
