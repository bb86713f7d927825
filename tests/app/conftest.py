import os
import re
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest

from graphcast.model.networks.graphcast import GraphCastNetwork
from tests.conftest import TESTS, unavailable


@contextmanager
def serving(module, *arguments, log, environment=None, port=0):
    """Runs `python -m module`, with `{port}` filled in, and yields its address."""
    if not port:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
    command = [
        sys.executable,
        "-m",
        module,
        *(str(a).replace("{port}", str(port)) for a in arguments),
    ]
    paths = os.pathsep.join([str(TESTS.parent), str(TESTS.parent / "app")])
    environment = os.environ | {"PYTHONPATH": paths} | (environment or {})
    with log.open("w") as output:
        server = subprocess.Popen(
            command, cwd=TESTS.parent, env=environment, stdout=output, stderr=output
        )
    try:
        for _ in range(600):
            with socket.socket() as client:
                if client.connect_ex(("127.0.0.1", port)) == 0:
                    break
            assert server.poll() is None, log.read_text()
            time.sleep(0.2)
        yield f"http://localhost:{port}"
    finally:
        server.terminate()
        server.wait()
    # JupyterLab logs tracebacks of its own when it is offline.
    ours = r'File ".*/graphcast(_explorer)?/'
    fault = ours if module == "jupyterlab" else f"{ours}|Traceback|never retrieved"
    assert not re.search(fault, log.read_text()), log.read_text()


@pytest.fixture
def model_steps(home, monkeypatch):
    """Counts the model's steps as they reach the decoder, and holds them there until `let_go`.

    The first `free` pass at once. The home is empty, so no forecast is found on disk.
    """
    may_go_on, decode = threading.Event(), GraphCastNetwork.decode
    steps = SimpleNamespace(count=0, free=0, let_go=may_go_on.set)

    def held_up(*arguments):
        steps.count += 1
        if steps.count > steps.free:
            may_go_on.wait(60)
        return decode(*arguments)

    monkeypatch.setattr(GraphCastNetwork, "decode", held_up)
    yield steps
    may_go_on.set()


@pytest.fixture(scope="module")
def launch(tmp_path_factory):
    with ExitStack() as servers:

        def start(*arguments, module="graphcast_explorer", environment=None):
            log = tmp_path_factory.mktemp("server") / "log"
            return servers.enter_context(
                serving(module, *arguments, log=log, environment=environment)
            )

        yield start


@pytest.fixture(scope="session")
def address(tmp_path_factory):
    """The demo's server. It has a home of its own, since tests expect to compute forecasts."""
    folder = tmp_path_factory.mktemp("demo")
    options = {"log": folder / "log", "environment": {"GRAPHCAST_HOME": str(folder)}}
    with serving("graphcast_explorer", "--port", "{port}", **options) as address:
        yield address


@pytest.fixture(scope="module")  # no longer: Playwright keeps an event loop running
def browser():
    from playwright.sync_api import expect, sync_playwright

    from benchmarks.page import CHROMIUM_FLAGS

    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        installed = (
            shutil.which(name) for name in ("chromium", "chromium-browser", "google-chrome")
        )
        path = next(filter(None, installed), playwright.chromium.executable_path)
        if not os.path.exists(path):
            unavailable("needs Chromium: install it, or run `playwright install chromium`")
        yield playwright.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS)


@pytest.fixture
def page(browser):
    """Any request that would leave the machine, and any script error, fails the test."""
    page, faults = browser.new_page(viewport={"width": 1280, "height": 720}), []
    page.set_default_timeout(60_000)
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.route(
        lambda url: urlsplit(url).hostname != "localhost",
        lambda route: (faults.append(route.request.url), route.abort()),
    )
    yield page
    page.close()
    assert not faults
