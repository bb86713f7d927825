"""Only `networks/` knows a network's configuration. All else asks the `Architecture`."""

import ast
from dataclasses import fields

import pytest

from graphcast.graph import Graph
from graphcast.model import Architecture
from graphcast.model.networks.graphcast_architecture import GraphCastArchitecture
from graphcast.model.networks.weathernext2_architecture import WeatherNext2Architecture
from tests.test_imports import APP, FOLDERS, LIBRARY, imports

OWN_FIELDS = {
    f.name for own in (GraphCastArchitecture, WeatherNext2Architecture) for f in fields(own)
}
OWN_FIELDS -= {*Architecture.__annotations__, *Graph.__annotations__}
NETWORKS = "graphcast.model.networks"
# A checkpoint is read as one of them, and a new training makes one.
MAY_NAME_A_NETWORK = {"model.checkpoint", "train.sizing"}


def own_fields_in(source):
    """Return the fields that the source names, as an attribute, a keyword or a string."""
    nodes = list(ast.walk(ast.parse(source)))
    names = {getattr(node, part, None) for node in nodes for part in ("attr", "arg")}
    return OWN_FIELDS & (names | {node.value for node in nodes if isinstance(node, ast.Constant)})


@pytest.mark.parametrize("package", FOLDERS)
def test_nothing_outside_networks_reads_a_networks_own_fields(package):
    files = [file for file in FOLDERS[package].rglob("*.py") if file.parent.name != "networks"]
    assert len(files) > 50
    assert {file: found for file in files if (found := own_fields_in(file.read_bytes()))} == {}


@pytest.mark.parametrize(
    "source", ["size.gnn_msg_steps", "replace(size, mesh_size=2)", "getattr(size, 'hidden_layers')"]
)
def test_the_checker_finds_a_field(source):
    assert own_fields_in(source)


def test_only_the_places_that_choose_a_network_import_one():
    importers = {
        module.removeprefix(f"{LIBRARY}.")
        for package in (LIBRARY, APP)
        for module, imported in imports(package, FOLDERS[package])
        if imported.startswith((f"{NETWORKS}.graphcast", f"{NETWORKS}.weathernext2"))
        and not module.startswith(NETWORKS)
    }
    assert importers == MAY_NAME_A_NETWORK
