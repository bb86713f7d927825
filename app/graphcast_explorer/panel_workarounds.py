"""What it takes for the page to work in JupyterLab with no network."""

import asyncio
import sys
from functools import cache
from typing import Any

import geoviews as gv
import panel as pn
from panel.io.notebook import JupyterCommJSBinary, JupyterCommManagerBinary
from pyviz_comms import JupyterComm

# Panel drops the pieces of a message that come before an output is drawn, and then misreads all
# that follow. A job that starts in the cell which shows the page reports at just that time.
# Panel also sends Python's own changes back to it, late, where they undo newer ones.
_MEND_COMMS = """
(async () => {
  const until = async (holds) => {
    while (!holds()) await new Promise((resume) => setTimeout(resume, 20))
  }
  await until(() => window.Bokeh?.Panel)
  const manager = Bokeh.Panel.CommManager.prototype
  manager.handle_at_once ??= manager.msg_handler
  manager.msg_handler = function (message) {
    this.drawn ??= until(() => this.plot_id in Bokeh.index)
    this.drawn.then(() => this.handle_at_once(message)).catch(console.error)
  }
  manager.send_any_change ??= manager._document_changed
  manager._document_changed = function (event) {
    if (event.sync !== false) this.send_any_change(event)
  }
})()
"""


class _Backlog:
    """Stands in for a connection that the browser has yet to open."""

    def __init__(self) -> None:
        self.messages: list[tuple[Any, dict[str, Any]]] = []

    def send(self, data: Any, **parts: Any) -> None:
        self.messages.append((data, parts))

    def close(self) -> None:
        self.messages.clear()


class _ToBrowser(JupyterComm):
    """Keeps early changes in order. Panel would retry each on its own timer, and shuffle them."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._comm = self._backlog = _Backlog()

    def init(self) -> None:
        super().init()
        for data, parts in self._backlog.messages:
            self._comm.send(data, **parts)
        self._backlog.close()


class _FromBrowser(JupyterCommJSBinary):
    """Acts on the cells' event loop.

    JupyterLab has each output's messages handled in a thread of its own. That would change the page
    while a cell or a job's report does, and the pieces of their messages would mingle.
    """

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._soon = asyncio.get_event_loop().call_soon_threadsafe

    def _handle_open(self, comm: Any, message: dict) -> None:
        comm.on_msg(self._handle_msg)  # at once, so that nothing is missed while a cell runs
        self._soon(super()._handle_open, comm, message)

    def _handle_msg(self, message: dict) -> None:
        self._soon(super()._handle_msg, message)


def in_notebook() -> bool:
    return "ipykernel" in sys.modules


def load_extensions() -> None:
    """A notebook gets its scripts inline, in the cell that shows the page; a server has its own."""
    if in_notebook():
        _load_for_notebook()
    else:
        _load_for_server()


def _load_for_notebook() -> None:
    from IPython.display import publish_display_data

    gv.extension("bokeh", inline=True, logo=False)
    pn.extension(inline=True)
    publish_display_data({"application/javascript": _MEND_COMMS})
    JupyterCommManagerBinary.server_comm = _ToBrowser
    JupyterCommManagerBinary.client_comm = _FromBrowser


@cache
def _load_for_server() -> None:
    gv.extension("bokeh")
