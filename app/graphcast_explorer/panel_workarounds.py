"""The app's uses of Panel's private parts.

Each has a test in tests/app/test_panel_workarounds.py that fails once it is no longer needed.
"""

import asyncio
import logging
import re
import sys
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import geoviews as gv
import panel as pn
from bokeh.core.has_props import HasProps
from bokeh.core.property.descriptors import PropertyDescriptor
from bokeh.document import Document, document as bokeh_document
from bokeh.document.models import DocumentModelManager
from bokeh.resources import Resources
from holoviews.core.spaces import get_nested_dmaps
from panel import auth
from panel.io import document
from panel.io.notebook import JupyterCommJSBinary, JupyterCommManagerBinary
from pyviz_comms import JupyterComm
from tornado.websocket import WebSocketClosedError

from graphcast_explorer.style import ZOOMED

_DIST = Path(pn.__file__).parent / "dist"
_panels_dispatch = document._dispatch_msgs
_bokehs_default = PropertyDescriptor._get_default
_DEFAULTS: dict[tuple[type, str], Any] = {}  # by model and property
_HIDDEN = ":host(.hidden) { display: none !important; }"
# Browsers read "///name" as another site, take a backslash for a slash, and skip white space.
_PATH_ON_THIS_SITE = re.compile(r"/(?!/)[^\\\x00-\x20]*")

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


class LiveHTML(pn.pane.HTML):
    """This pane can change its text offline, and can be shown or hidden at any time."""

    def __init__(self, text: Any = "", css: str = "", **params: Any) -> None:
        super().__init__(text, stylesheets=[ZOOMED + _HIDDEN + css], disable_math=True, **params)

    def _process_param_change(self, params: dict[str, Any]) -> dict[str, Any]:
        """Hide with a CSS class, since showing a pane that is yet to be drawn aborts the update."""
        if "visible" in params:
            classes = [*self.css_classes] if self.visible else [*self.css_classes, "hidden"]
            params = params | {"visible": True, "css_classes": classes}
        return super()._process_param_change(params)

    def _update(self, ref: str, model: Any) -> None:
        """Keep the inlined styles, which Panel would swap for links to a CDN."""
        properties = self._get_properties(model.document)
        properties.pop("stylesheets", None)
        model.update(**properties)


class LivePlot(pn.pane.HoloViews):
    """HoloViews caches an overlay's first frame, and would show that on returning to the page."""

    def _get_model(self, *arguments: Any, **named: Any) -> Any:
        for layer in get_nested_dmaps(self.object):
            layer.reset()
        return super()._get_model(*arguments, **named)


class _Login(auth.BasicLoginHandler):
    """Panel's own handler strips the password, and forgets the link after a wrong one."""

    def post(self) -> None:
        link = self.get_cookie("next_url", "")
        if not _PATH_ON_THIS_SITE.fullmatch(link):
            link = pn.state.base_url
        name = self.get_argument("username", "")
        if self._validate(name, self.get_argument("password", "", strip=False)):
            self.set_current_user(name)
            self.redirect(link)
        else:
            self.redirect("?" + urlencode({"error": "Invalid username or password!", "next": link}))


class _Backlog:
    """A backlog stands in for a connection that the browser has yet to open."""

    def __init__(self) -> None:
        self.messages: list[tuple[Any, dict[str, Any]]] = []

    def send(self, data: Any, **parts: Any) -> None:
        self.messages.append((data, parts))

    def close(self) -> None:
        self.messages.clear()


class _ToBrowser(JupyterComm):
    """This comm keeps early changes in order. Panel would retry each on a timer of its own."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._comm = self._backlog = _Backlog()

    def init(self) -> None:
        super().init()
        for data, parts in self._backlog.messages:
            self._comm.send(data, **parts)
        self._backlog.close()


class _FromBrowser(JupyterCommJSBinary):
    """This comm handles its messages on the cells' event loop.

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


class _Models(DocumentModelManager):
    """Bokeh walks through the whole page after each update of a plot, which takes 40 ms.

    This does so only if some model was added or removed.
    """

    _walked_roots: list | None = None  # None once the models have changed

    def invalidate(self) -> None:
        self._walked_roots = None
        super().invalidate()

    def recompute(self) -> None:
        if (document := self._document()) and self._walked_roots != document.roots:
            self._walked_roots = document.roots
            super().recompute()

    def destroy(self) -> None:
        self._walked_roots = None
        super().destroy()


def _kept_default(descriptor: PropertyDescriptor, model: HasProps) -> Any:
    """Bokeh works a default out anew whenever it is read, which is a quarter of drawing a view."""
    key = type(model), descriptor.name
    is_themed = descriptor.name in vars(model).get("__themed_values__", ())
    if key in _DEFAULTS and not is_themed:
        return _DEFAULTS[key]
    value = _bokehs_default(descriptor, model)
    is_plain = value is None or isinstance(value, str | int | float)
    if is_plain and not (is_themed or descriptor.has_unstable_default(model)):
        _DEFAULTS[key] = value
    return value


def keep_legend(plot: Any) -> None:
    """Stop HoloViews from placing a chart's legend anew at each update, which lays out the page."""
    plot._process_legend = lambda *_: None


def mend_login() -> None:
    """Replace Panel's handler of the login form. Call this before the server is made."""
    auth.BasicLoginHandler = _Login  # type: ignore[misc]


def bundled_vtk_js() -> str:
    """Return the text of Panel's copy of vtk.js. As an extension it breaks offline JupyterLab."""
    (file,) = (_DIST / "bundled/abstractvtkplot").glob("*/vtk.js")
    return file.read_text(encoding="utf-8")


def bundled_scripts() -> list[str]:
    """Return the scripts that a page needs. Panel's own bundling would switch a server's mode."""
    (shims,) = (_DIST / "bundled/reactiveesm").glob("*/dist/es-module-shims.min.js")
    bokeh = Resources("inline", components=["bokeh", "bokeh-widgets", "bokeh-tables"]).js_raw
    return [*bokeh, *(file.read_text(encoding="utf-8") for file in (shims, _DIST / "panel.min.js"))]


@cache
def bundled_stylesheet(address: str) -> str:
    """Return the text of a stylesheet that Panel links to, on its CDN or on the server."""
    name = re.split("/dist/|extensions/panel/", address)[-1].partition("?")[0]
    return (_DIST / name).read_text(encoding="utf-8")


def model_of(layout: pn.viewable.Viewable) -> Any:
    """Return a layout's Bokeh model in its page. One that is in no page gets a page of its own."""
    if not layout._models:
        (page := Document()).add_root(layout.get_root(page))
    return next(reversed(layout._models.values()))[0]


def in_notebook() -> bool:
    """Return whether this process is a Jupyter kernel."""
    return "ipykernel" in sys.modules


def load_extensions() -> None:
    """Load the plotting extensions. A notebook gets their scripts inline, in the current cell."""
    if in_notebook():
        _load_for_notebook()
    else:
        _load_for_server()
        if page := pn.state.curdoc:  # the first visitor's is older than the replacement
            page.models.__class__ = _Models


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
    bokeh_document.DocumentModelManager = _Models  # type: ignore[misc]
    PropertyDescriptor._get_default = _kept_default  # type: ignore[assignment,method-assign]
    document._dispatch_msgs = _send_what_waits  # type: ignore[assignment]
    logging.getLogger("asyncio").addFilter(_is_worth_logging)


def _is_worth_logging(record: logging.LogRecord) -> bool:
    """Return False for the writes that Panel leaves unawaited when a tab closes in mid-message."""
    return not (record.exc_info and isinstance(record.exc_info[1], WebSocketClosedError))


async def _send_what_waits(page: Any) -> None:
    """Panel strands a message that is queued during a write, since that write lifts the block."""
    if page in document._WRITE_MSGS:
        document._WRITE_BLOCK[page] = True
    await _panels_dispatch(page)
