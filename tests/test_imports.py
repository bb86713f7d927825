"""Imports point one way, and form no circle, counting those in functions and for type checkers."""

import ast
from functools import cache
from graphlib import CycleError, TopologicalSorter
from importlib.util import resolve_name

import pytest

from tests.conftest import TESTS

LIBRARY, APP = "graphcast", "graphcast_explorer"
FOLDERS = {LIBRARY: TESTS.parent / LIBRARY, APP: TESTS.parent / "app" / APP}
# From the bottom. A part may import its own layer and those under it. The top one, None, is the
# package itself, `cli`, and every other module beside them.
LAYERS = [
    {"_util", "demo"},
    {"cloud"},
    {"graph", "weather"},
    {"model"},
    {"forecast"},
    {"place", "probe", "verify", "train", "lorenz96"},
    {"plot"},
    None,
]
ONLY_FOR_THE_APP = {APP, "panel", "bokeh", "holoviews"}
APP_LAYERS = [
    {"style"},
    {"panel_workarounds"},
    {"tasks"},
    {"session"},
    {"analysis"},
    {"plots"},
    {"views"},
    {"shell"},
    {"talks"},
    None,
]
SHARED_BY_VIEWS = {"base", "figure", "settings", "stage", "timeline"}


def imports(package, folder):
    """Pairs of dotted names: a module, and something that it imports."""
    for file in sorted(folder.rglob("*.py")):
        parts = [package, *file.relative_to(folder).with_suffix("").parts]
        module, parent = ".".join(parts).removesuffix(".__init__"), ".".join(parts[:-1])
        for node in ast.walk(ast.parse(file.read_bytes())):
            for name in imported_by(node):
                yield module, resolve_name(name, parent)


def imported_by(node):
    match node:
        case ast.Import():
            return [alias.name for alias in node.names]
        case ast.ImportFrom():
            prefix = "." * node.level + (f"{node.module}." if node.module else "")
            return [prefix + alias.name for alias in node.names]
        case ast.Call(args=[ast.Constant(str(name)), *_]):
            dynamic = ast.unparse(node.func).endswith(("import_module", "__import__"))
            return [name] if dynamic else []
    return []


def steps(name):
    """The package, its part, and the part of that."""
    return [*name.split("."), "", ""][:3]


def layer(part, layers=LAYERS):
    return next(n for n, parts in enumerate(layers) if parts is None or part in parts)


def is_allowed(module, imported):
    (package, part, view), (other_package, other_part, other_view) = steps(module), steps(imported)
    if package == LIBRARY:
        upward = other_package == LIBRARY and layer(other_part) > layer(part)
        return not upward and other_package not in ONLY_FOR_THE_APP
    if other_package == LIBRARY:  # its packages, and not their inner modules
        return imported.count(".") < 3
    if other_package != APP:
        return part not in ("session", "analysis") or other_package not in ONLY_FOR_THE_APP
    if (part, other_part) == ("plots", "session"):
        return False
    if part == other_part == "views":
        return other_view in {view, *SHARED_BY_VIEWS}
    return layer(other_part, APP_LAYERS) <= layer(part, APP_LAYERS)


def violations(package, folder):
    return [f"{a} imports {b}" for a, b in imports(package, folder) if not is_allowed(a, b)]


@pytest.mark.parametrize("package", FOLDERS)
def test_imports_point_one_way(package):
    assert any(imports(package, FOLDERS[package]))
    assert violations(package, FOLDERS[package]) == []


def test_every_folder_of_the_library_has_a_layer():
    folders = {file.parent.name for file in FOLDERS[LIBRARY].glob("*/__init__.py")}
    assert folders - set().union(*LAYERS[:-1]) == {"cli"}


def between_modules(package, folder):
    """Pairs of the package's modules, of which the first imports the second or a name from it."""
    for module, imported in imports(package, folder):
        root, *parts = imported.split(".")
        while parts and not is_a_module(folder.joinpath(*parts)):
            parts.pop()
        if root == package:
            yield module, ".".join([root, *parts])


def is_a_module(path):
    # Not `exists`, since some file systems take the class `Model` for the folder `model`.
    return path.name in names_in(path.parent)


@cache
def names_in(folder):
    return {path.name.removesuffix(".py") for path in folder.glob("*")}


def between_folders(package, folder):
    """Pairs of folders that lie side by side, of which the first imports from the second."""
    for module, imported in between_modules(package, folder):
        own, other = module.split("."), imported.split(".")
        shared = sum(own[: n + 1] == other[: n + 1] for n in range(len(own)))
        pair = own[: shared + 1], other[: shared + 1]
        if all(len(parts) > shared and folder.joinpath(*parts[1:]).is_dir() for parts in pair):
            yield tuple(map(".".join, pair))


def circle(pairs):
    order = TopologicalSorter()
    for importer, imported in pairs:
        order.add(imported, importer)
    try:
        order.prepare()
    except CycleError as error:
        return " imports ".join(error.args[1])
    return ""


@pytest.mark.parametrize("package", FOLDERS)
@pytest.mark.parametrize("between", [between_modules, between_folders])
def test_there_is_no_circle(package, between):
    assert (pairs := set(between(package, FOLDERS[package])))
    assert circle(pairs) == ""


@pytest.mark.parametrize(
    ("file", "source", "of_modules", "of_folders"),
    [
        ("y/b.py", "import numpy", False, False),
        ("y/b.py", "from graphcast.x.a import A", True, True),
        ("y/b.py", "def lazily():\n    from ..x import a", True, True),
        ("y/b.py", "if TYPE_CHECKING:\n    import graphcast.x.a", True, True),
        ("y/b.py", "from graphcast.x import A", True, True),  # through the package's own names
        ("y/c.py", "from graphcast.x.a import A", False, True),
    ],
)
def test_the_checker_catches_a_circle(tmp_path, file, source, of_modules, of_folders):
    files = {"x/__init__.py": "from .a import A", "x/a.py": "from ..y.b import B", "y/b.py": ""}
    for name, text in (files | {file: source}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    assert bool(circle(between_modules(LIBRARY, tmp_path))) == of_modules
    assert bool(circle(between_folders(LIBRARY, tmp_path))) == of_folders


@pytest.mark.parametrize(
    ("file", "source", "caught"),
    [
        ("graphcast/model/a.py", "from graphcast.probe import Bump", True),
        ("graphcast/model/a.py", "def lazily():\n    import graphcast.verify", True),
        ("graphcast/model/a.py", "from graphcast import train", True),
        ("graphcast/model/a.py", "from graphcast import demo, weather", False),
        ("graphcast/weather/__init__.py", "from ..model import network", True),
        ("graphcast/weather/__init__.py", "from . import axes", False),
        ("graphcast/cloud/a.py", "importlib.import_module('graphcast.graph')", True),
        ("graphcast/forecast/a.py", "from graphcast.probe import Bump", True),
        ("graphcast/train/a.py", "from graphcast import load", True),
        ("graphcast/verify/a.py", "import graphcast", True),
        ("graphcast/_util/errors.py", "from graphcast.cloud import home", True),
        ("graphcast/cli/a.py", "import panel as pn", True),
        ("graphcast/a.py", "from bokeh.models import Div", True),
        ("graphcast/a.py", "from graphcast_explorer import Explorer", True),
        ("graphcast_explorer/views/mesh/a.py", "from ..layers.view import View", True),
        ("graphcast_explorer/views/mesh/a.py", "from graphcast_explorer.views import errors", True),
        ("graphcast_explorer/views/mesh/a.py", "from .. import base, figure, mesh", False),
        ("graphcast_explorer/views/base.py", "from . import mesh", True),
        ("graphcast_explorer/plots/a.py", "import graphcast_explorer.views.base", True),
        ("graphcast_explorer/plots/a.py", "from ..session.run import Run", True),
        ("graphcast_explorer/analysis/a.py", "import panel as pn", True),
        ("graphcast_explorer/analysis/a.py", "from ..plots import map", True),
        ("graphcast_explorer/analysis/a.py", "from ..session.run import Run", False),
        ("graphcast_explorer/analysis/a.py", "from graphcast.weather.times import STEP", True),
        ("graphcast_explorer/analysis/a.py", "from graphcast.weather import STEP", False),
        ("graphcast_explorer/explorer.py", "from .views import mesh", False),
    ],
)
def test_the_checker_catches_a_violation(tmp_path, file, source, caught):
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text(source)
    package = file.partition("/")[0]
    assert bool(violations(package, tmp_path / package)) == caught
