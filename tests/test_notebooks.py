"""The teaching notebooks, each run from top to bottom."""

import ast
import os
import re
import uuid

import pytest

from tests.conftest import TESTS, require

require("nbclient", "ipykernel", "panel")

import nbclient
import nbformat
from jupyter_client import KernelManager

FOLDER = TESTS.parent / "notebooks"
PROGRESS = re.compile(r"\r[^\r\n]*%\|[^\r\n]*")


@pytest.fixture(params=sorted(FOLDER.glob("*.ipynb")), ids=lambda path: path.stem)
def notebook(request):
    return nbformat.read(request.param, nbformat.NO_CONVERT)


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    """One for all, since imports would otherwise take half of the time."""
    manager = KernelManager(client_class="jupyter_client.asynchronous.AsyncKernelClient")
    private = {"IPYTHONDIR": str(tmp_path_factory.mktemp("ipython")), "MPLBACKEND": ""}
    manager.start_kernel(env=os.environ | private)
    yield manager
    manager.shutdown_kernel(now=True)


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def figures_in(cell):
    """Each `plt.subplots` makes one, and so does each call of `graphcast.plot` without `ax=`."""
    if cell.source.startswith("%"):
        return 0
    calls = [node for node in ast.walk(ast.parse(cell.source)) if isinstance(node, ast.Call)]
    names = [ast.unparse(c.func) for c in calls if "ax" not in [k.arg for k in c.keywords]]
    return sum(name == "plt.subplots" or name.startswith("plot.") for name in names)


def test_it_is_stored_clean(notebook):
    nbformat.validate(notebook)
    assert notebook.metadata.kernelspec.name == "python3"
    assert "widgets" not in notebook.metadata
    for cell in code_cells(notebook):
        assert (cell.outputs, cell.execution_count, cell.metadata) == ([], None, {}), cell.id


def test_its_links_resolve(notebook):
    prose = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    targets = re.findall(r"\]\(([^)#]+)", prose)
    assert targets
    assert [target for target in targets if not (FOLDER / target).exists()] == []


@pytest.mark.slow
def test_it_draws_its_figures_without_complaint(notebook, kernel, tmp_path):
    notebook.cells.insert(0, nbformat.v4.new_code_cell(f"%reset -f\n%cd -q {tmp_path}"))
    # The kernel would drop a client that has the identity of one which is still disconnecting.
    kernel.session.session = uuid.uuid4().hex
    client = nbclient.NotebookClient(notebook, kernel, timeout=300)
    try:
        client.execute()
    finally:
        client.kc.stop_channels()

    for cell in code_cells(notebook):
        printed = {"stdout": "", "stderr": ""}
        for output in cell.outputs:
            if output.output_type == "stream":
                printed[output.name] += output.text
        assert not PROGRESS.sub("", printed["stderr"]).strip(), cell.id
        assert not re.search(r"\bnan\b", printed["stdout"], re.IGNORECASE), cell.id
        figures = sum("image/png" in output.get("data", {}) for output in cell.outputs)
        assert figures == figures_in(cell), cell.id
    assert any(map(figures_in, code_cells(notebook)))
    assert not list(tmp_path.iterdir())
