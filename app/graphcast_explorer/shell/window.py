"""The window connects the page to the browser's address bar, history and keys."""

from collections.abc import Callable
from typing import Any

import param
from panel.custom import JSComponent

from graphcast_explorer.style import read_beside
from graphcast_explorer.tasks import visitors


class BrowserWindow(JSComponent):
    """An invisible component for the browser's window, which reloads once a lost server is back."""

    owns_the_tab = param.Boolean(doc="In a notebook, the address and most keys are not ours.")
    query = param.String(doc="The address bar shows this query.")
    moves = param.Integer(0, doc="`query` follows this many presses of Back and Forward.")
    look = param.List(doc="When it changes, plots are painted again.")
    wanted_keys = param.List()
    cookie = param.String(doc="This cookie identifies the visitor after a reload.")

    _esm = read_beside(__file__, "shadows.js", "focus.js", "bokeh_workarounds.js", "window.js")

    def __init__(
        self, on_key: Callable[[str], None], on_return: Callable[[str], None], owns_the_tab: bool
    ) -> None:
        cookie = f"{visitors.VISITOR_COOKIE}={visitors.visitor()}"
        super().__init__(cookie=cookie, owns_the_tab=owns_the_tab, width=0, height=0, margin=0)
        self._on_key, self._on_return, self._moves_heard = on_key, on_return, 0

    def show_address(self, query: str) -> None:
        """Put `query` in the address bar. Another tab or tour stop gets a new history entry."""
        self.query = query
        self.moves = self._moves_heard

    def _handle_msg(self, message: Any) -> None:
        if isinstance(message, str):
            self._on_key(message)
        else:
            self._moves_heard = message["moves"]
            self._on_return(message["query"])
