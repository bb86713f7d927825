"""A test named `test_panel_still_…` fails once Panel no longer needs that workaround."""

import ast
import asyncio
import gc
import logging
import re
import socket
import struct
import sys
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock
from urllib.parse import parse_qs, urlencode, urlsplit

import pytest

from tests.conftest import TESTS, require

require("panel")

import holoviews as hv
import panel as pn
from bokeh.document import Document
from bokeh.document.models import DocumentModelManager
from bokeh.models import Column, ImportedStyleSheet, Plot
from bokeh.protocol import Protocol
from panel.io import document, notebook
from panel.io.document import dispatch_tornado
from panel.io.state import set_curdoc
from tornado.httpclient import AsyncHTTPClient
from tornado.httpserver import HTTPServer
from tornado.ioloop import IOLoop
from tornado.testing import bind_unused_port
from tornado.web import Application
from tornado.websocket import WebSocketClosedError, WebSocketHandler

from graphcast_explorer import panel_workarounds as workarounds

APP = TESTS.parent / "app"
OUR_LOGIN, PANELS_LOGIN = workarounds._Login, workarounds._Login.__base__
LINK = "/?tab=Errors&place=45,320&kind=Add+a+bump"
HOOKS = {"_esm", "_stylesheets", "_handle_msg", "_send_msg", "_repr_mimebundle_"}  # documented
DOCUMENTED = re.compile(r"panel(\.(custom|layout|pane|viewable|widgets))?")
UNDOCUMENTED = re.compile(r"Bokeh\.Panel|PyViz|\bpn\.(__file__|auth|models|util|io\.(?!hold\b))")


def script(name):
    """Return one of Panel's browser scripts, without its white space."""
    return "".join((Path(pn.__file__).parent / f"models/{name}.ts").read_text("utf-8").split())


@asynccontextmanager
async def listening(handler):
    listener, port = bind_unused_port()
    server = HTTPServer(Application([("/login", handler)], cookie_secret="test"))
    server.add_sockets([listener])
    yield port
    server.stop()
    await server.close_all_connections()


def log_in(handler, link, *passwords):
    """Type each password in turn. Return where the last one leads, without going there."""

    async def visit():
        async with listening(handler) as port:
            client, location = AsyncHTTPClient(), "?" + urlencode({"next": link})
            login = f"http://127.0.0.1:{port}/login"
            for password in passwords:
                form = await client.fetch(f"{login}?{urlsplit(location).query}")
                answer = await client.fetch(
                    login,
                    method="POST",
                    body=urlencode({"username": "reader", "password": password}),
                    headers={"Cookie": form.headers["Set-Cookie"].partition(";")[0]},
                    follow_redirects=False,
                    raise_error=False,
                )
                location = answer.headers["Location"]
            is_let_in = any(c.startswith("user=") for c in answer.headers.get_list("Set-Cookie"))
            assert is_let_in != ("error" in parse_qs(urlsplit(location).query))
            return location if is_let_in else None

    return asyncio.run(visit())


@pytest.fixture
def users():
    with pn.config.set(basic_auth=(users := {"reader": "word"})):
        yield users


def test_panel_still_forgets_the_link_after_a_wrong_password(users):
    assert log_in(PANELS_LOGIN, LINK, "wrong", "word") == "/"
    assert log_in(OUR_LOGIN, LINK, "wrong", "", "word") == LINK


def test_panel_still_strips_passwords(users):
    users["reader"] = " word "
    assert log_in(PANELS_LOGIN, LINK, " word ") is None
    assert log_in(OUR_LOGIN, LINK, " word ") == LINK
    assert log_in(OUR_LOGIN, LINK, "word") is None


def test_panel_still_takes_three_slashes_for_a_path(users):
    assert log_in(PANELS_LOGIN, "///localhost/", "word") == "///localhost/"
    assert log_in(OUR_LOGIN, "///localhost/", "word") == "/"
    assert log_in(OUR_LOGIN, "///localhost/", "wrong", "word") == "/"


async def write_to_a_tab_that_has_just_closed():
    opened = asyncio.get_running_loop().create_future()

    class Socket(WebSocketHandler):
        def open(self):
            opened.set_result(self)

    async with listening(Socket) as port:
        with socket.create_connection(("127.0.0.1", port)) as tab:
            tab.sendall(
                b"GET /login HTTP/1.1\r\nHost: localhost\r\nUpgrade: websocket\r\n"
                b"Connection: Upgrade\r\nSec-WebSocket-Key: a\r\nSec-WebSocket-Version: 13\r\n\r\n"
            )
            connection = SimpleNamespace(_socket=await opened)
            tab.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        with suppress(WebSocketClosedError):
            writes = dispatch_tornado(connection, msg=Protocol().create("ACK"))
            await asyncio.gather(*writes, return_exceptions=True)
        await asyncio.sleep(0.05)
    gc.collect()


@pytest.mark.skipif(sys.platform != "linux", reason="needs a reset to arrive at once")
def test_panel_still_orphans_a_write_to_a_closed_tab(caplog, monkeypatch):
    log = logging.getLogger("asyncio")
    monkeypatch.setattr(log, "filters", [])
    asyncio.run(write_to_a_tab_that_has_just_closed())
    assert "WebSocketClosedError" in caplog.text
    caplog.clear()
    workarounds._load_for_server.__wrapped__()
    asyncio.run(write_to_a_tab_that_has_just_closed())
    assert "Traceback" not in caplog.text
    log.error("Another fault", exc_info=ValueError())
    assert "Another fault" in caplog.text


@pytest.mark.parametrize(("kind", "links"), [(pn.pane.HTML, True), (workarounds.LiveHTML, False)])
def test_panel_still_swaps_inlined_styles_for_links(kind, links):
    pane, document = kind("before"), Document()
    document.add_root(model := pane.get_root(document))
    model.stylesheets = ["/* inlined */"]
    pane.object = "after"
    assert model.text == "after"
    assert any(isinstance(sheet, ImportedStyleSheet) for sheet in model.stylesheets) == links


def test_panel_still_shows_a_pane_without_checking_that_it_is_drawn():
    assert "on_change(visible,()=>{if(this.model.visible){this.container.style" in script("html")
    model = workarounds.LiveHTML(visible=False).get_root()
    assert (model.visible, model.css_classes) == (True, ["hidden"])


def test_panel_still_drops_messages_that_precede_an_output():
    assert "if(plot==null){return}if(content.length){this._receiver" in script("comm_manager")


def test_panel_still_sends_pythons_changes_back():
    assert "_document_changed(event" in script("comm_manager")
    assert not re.search(r"\.sync\b", script("comm_manager"))


def test_panel_still_retries_each_early_change_on_its_own_timer(monkeypatch):
    monkeypatch.setattr(IOLoop, "current", lambda: loop)
    loop, document = Mock(), Document()
    message, ours = Protocol().create("ACK"), workarounds._ToBrowser()
    for comm in notebook.JupyterCommManagerBinary.__base__.server_comm(), ours:
        notebook.push(document, comm, msg=message)
    assert (loop.call_later.call_count, len(ours._backlog.messages)) == (1, 3)


def test_panel_still_handles_a_message_in_the_thread_that_delivers_it(monkeypatch):
    require("IPython")
    monkeypatch.setattr("IPython.get_ipython", Mock())

    async def deliver(kind):
        heard = []
        comm = kind("id", heard.append)
        comm._comm = Mock()
        comm._handle_msg({"content": {"data": {}}, "buffers": []})
        at_once = len(heard)
        await asyncio.sleep(0)
        return at_once, len(heard)

    assert asyncio.run(deliver(notebook.JupyterCommJSBinary)) == (1, 1)
    assert asyncio.run(deliver(workarounds._FromBrowser)) == (0, 1)


def test_panel_still_bundles_the_vtk_js_that_the_globe_needs():
    assert "GenericRenderWindow" in workarounds.bundled_vtk_js()


def test_panel_still_bundles_what_a_handout_needs():
    *_, shims, panel = workarounds.bundled_scripts()
    assert ("importShim" in shims, "ReactiveESM" in panel) == (True, True)
    button = workarounds.model_of(pn.widgets.Button())
    addresses = [sheet.url for sheet in button.stylesheets if hasattr(sheet, "url")]
    assert any(".bk-btn" in workarounds.bundled_stylesheet(address) for address in addresses)


def private_uses(text):
    """Yield what some Python source takes from Panel without Panel documenting it."""
    kinds = pn.pane.HTML, pn.pane.HoloViews, pn.Tabs, pn.widgets.Select, pn.custom.JSComponent
    owners = *kinds, pn.Row(), pn.state, pn.config
    private = {name for owner in owners for name in dir(owner) if re.match("_[a-z]", name)} - HOOKS
    yield from (match[0] for match in UNDOCUMENTED.finditer(text))
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            names = [alias.name for alias in node.names]
            for module in [node.module or ""] if isinstance(node, ast.ImportFrom) else names:
                is_public = DOCUMENTED.fullmatch(module) and not re.search(r"\b_", " ".join(names))
                if re.match(r"(panel|pyviz_comms)\b", module) and not is_public:
                    yield module
        elif isinstance(node, ast.Attribute) and node.attr in private:
            if ast.unparse(node.value) != "self":
                yield node.attr
        elif isinstance(node, ast.ClassDef):
            bases = " ".join(map(ast.unparse, node.bases))
            if re.search(r"pn\.(?!viewable\.Viewer)|Component|LiveHTML", bases):
                yield from private & set(re.findall(r"\b_\w+", ast.unparse(node)))


def test_no_other_file_uses_panels_private_parts():
    ours = Path(workarounds.__file__)
    expected = {"panel.io.notebook", "pyviz_comms", "Bokeh.Panel", "_update", "pn.__file__"}
    assert expected <= set(private_uses(ours.read_text("utf-8")))
    found = {
        (file.relative_to(APP).as_posix(), use)
        for kind, find in (("py", private_uses), ("js", UNDOCUMENTED.findall))
        for file in APP.rglob(f"*.{kind}")
        if file.name != ours.name
        for use in find(file.read_text("utf-8"))
    }
    assert not found


def test_the_workarounds_import_only_the_style_from_the_app():
    text = Path(workarounds.__file__).read_text("utf-8")
    assert re.findall(r"(?:from|import) (graphcast_explorer\S*)", text) == [
        "graphcast_explorer.style"
    ]


@pytest.mark.parametrize(("pane", "shown"), [(pn.pane.HoloViews, 1), (workarounds.LivePlot, 2)])
def test_panel_still_brings_a_plot_back_with_its_first_data(pane, shown):
    workarounds.load_extensions()
    pipe = hv.streams.Pipe(data=1)
    plot = pane(hv.DynamicMap(lambda data: hv.Curve([data]), streams=[pipe]) * hv.Curve([0]))
    first = plot.get_root(Document())
    pipe.send(2)
    plot._cleanup(first)
    (figure,) = plot.get_root(Document()).select({"type": Plot})
    assert figure.renderers[0].data_source.data["y"] == [shown]


@pytest.mark.parametrize(
    ("manager", "walks"), [(DocumentModelManager, 2), (workarounds._Models, 1)]
)
def test_bokeh_still_walks_the_whole_page_after_each_update(manager, walks, monkeypatch):
    document, walked = Document(), []
    document.models = manager(document)
    document.add_root(column := Column())
    real = Plot.references
    monkeypatch.setattr(Column, "references", lambda own: walked.append(1) or real(own))
    for change in {"width": 10}, {"children": [plot := Plot()]}:
        with document.models.freeze():
            column.update(**change)
    assert (len(walked), plot.document) == (walks, document)


@pytest.mark.parametrize(
    ("read", "workings"), [(workarounds._bokehs_default, 2), (workarounds._kept_default, 1)]
)
def test_bokeh_still_works_out_a_default_at_each_reading(read, workings, monkeypatch):
    first, second, themed, descriptor = Plot(), Plot(), Plot(), Plot.lookup("min_border")
    themed.apply_theme({"min_border": 40})
    monkeypatch.setattr(workarounds, "_DEFAULTS", {})
    monkeypatch.setattr(descriptor, "instance_default", Mock(wraps=descriptor.instance_default))
    assert read(descriptor, first) == read(descriptor, second) == 5
    assert descriptor.instance_default.call_count == workings
    assert (read(descriptor, themed), read(descriptor, first)) == (40, 5)
    assert read(Plot.lookup("renderers"), first) is not read(Plot.lookup("renderers"), second)


def test_the_first_visitors_page_is_walked_as_seldom_as_later_ones():
    first = Document()
    first.models = DocumentModelManager(first)
    with set_curdoc(first):
        workarounds.load_extensions()
    assert isinstance(first.models, workarounds._Models)


def test_holoviews_still_places_a_legend_anew_at_each_update():
    cursor, changes = hv.streams.Pipe(data=0), []
    curves = hv.Curve([1, 2], label="a") * hv.Curve([2, 1], label="b")
    chart = curves * hv.DynamicMap(lambda data: hv.VLine(data), streams=[cursor])
    plot = hv.renderer("bokeh").get_plot(chart.opts(hv.opts.Overlay(legend_position="top")))
    plot.state.on_change("above", lambda attr, old, new: changes.append(attr))
    plot.refresh()
    assert changes


@pytest.mark.parametrize("is_mended", [False, True])
def test_panel_still_strands_a_message_that_is_queued_during_a_write(is_mended, monkeypatch):
    page, connection, sent = Document(), Mock(_socket=object()), []
    monkeypatch.setattr(document, "dispatch_django", lambda _, msg: sent.append(msg) or [])
    document._WRITE_MSGS[page] = {connection: ["late"]}  # and the write has lifted the block
    workarounds._load_for_server()
    dispatch = document._dispatch_msgs if is_mended else workarounds._panels_dispatch
    asyncio.run(dispatch(page))
    document._WRITE_MSGS.pop(page, None)
    assert sent == (["late"] if is_mended else [])
