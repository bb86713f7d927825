"""The browser around the page: its address bar and its keys."""

from collections.abc import Callable

import param
from panel.custom import JSComponent

from graphcast_explorer.style import read_beside
from graphcast_explorer.tasks import visitors


class Window(JSComponent):
    owns_the_tab = param.Boolean(doc="In a notebook, the address and most keys are not ours.")
    query = param.String(doc="For the address bar.")
    look = param.List(doc="When it changes, plots are painted again.")
    wanted_keys = param.List()
    cookie = param.String(doc="By which the visitor is known after a reload.")

    _esm = read_beside(__file__, "shadows.js", "window.js")

    def __init__(self, on_key: Callable[[str], None], owns_the_tab: bool) -> None:
        cookie = f"{visitors.VISITOR_COOKIE}={visitors.visitor()}"
        super().__init__(cookie=cookie, owns_the_tab=owns_the_tab, width=0, height=0, margin=0)
        self._on_key = on_key

    def _handle_msg(self, key: str) -> None:
        self._on_key(key)
