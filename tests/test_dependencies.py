"""The declared dependencies are what the code imports, with the same floors for pip and conda."""

import re
import sys
import tomllib

from tests.conftest import TESTS, require
from tests.test_imports import FOLDERS, imports

require("packaging")

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = TESTS.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
NOT_IMPORTED = {
    "cryptography",  # Dask needs it for TLS, but does not declare it
    "linkify-it-py",  # Panel needs it, but allows a release that breaks
    "jupyterlab",  # a program
}
CONDA_NAMES = {
    "pytorch": "torch",
    "dask-core": "dask",
    "python-eccodes": "eccodes",
    "geoviews-core": "geoviews",
    "matplotlib-base": "matplotlib",
}


def ranges(lines):
    return {canonicalize_name(r.name): r.specifier for r in map(Requirement, lines)}


DECLARED = ranges([*PROJECT["dependencies"], *PROJECT["optional-dependencies"]["notebook"]])


def test_exactly_what_is_imported_is_declared():
    modules = {name.partition(".")[0] for tree in FOLDERS.items() for _, name in imports(*tree)}
    modules -= {*sys.stdlib_module_names, *FOLDERS}
    packages = {"PIL": "pillow", "markdown_it": "markdown-it-py"}
    imported = {canonicalize_name(packages.get(module, module)) for module in modules}
    assert imported | NOT_IMPORTED == set(DECLARED)


def test_every_dependency_has_a_floor_and_its_pin_is_within_the_range():
    lines = (ROOT / "constraints.txt").read_text("utf-8").splitlines()
    pins = ranges(line for line in lines if not line.startswith("#"))
    for name, allowed in DECLARED.items():
        (pin,) = pins[name]
        assert ">=" in str(allowed) and pin.version in allowed, name


def test_conda_has_the_same_ranges():
    text = (ROOT / "environment.yml").read_text("utf-8")
    listed = ranges(re.findall(r"^  - (\S+>=\S+)$", text, re.MULTILINE))
    assert {CONDA_NAMES.get(name, name): allowed for name, allowed in listed.items()} == DECLARED
