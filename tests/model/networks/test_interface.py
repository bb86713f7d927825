"""Only `networks/` knows GraphCast's configuration. All else asks the `Architecture`."""

import ast
from dataclasses import fields

import pytest

from graphcast.model import Architecture
from graphcast.model.networks.graphcast_architecture import GraphCastArchitecture
from tests.test_imports import APP, FOLDERS, LIBRARY, imports

OWN_FIELDS = {f.name for f in fields(GraphCastArchitecture)} - set(Architecture.__annotations__)
NETWORKS = "graphcast.model.networks"
# A checkpoint is read as GraphCast, a new training makes one, and a refusal offers official ones.
MAY_NAME_GRAPHCAST = {"model.checkpoint", "train.sizing"}


def own_fields_in(source):
    """Return the fields that the source names, as an attribute, a keyword or a string."""
    nodes = list(ast.walk(ast.parse(source)))
    names = {getattr(node, part, None) for node in nodes for part in ("attr", "arg")}
    return OWN_FIELDS & (names | {node.value for node in nodes if isinstance(node, ast.Constant)})


@pytest.mark.parametrize("package", FOLDERS)
def test_nothing_outside_networks_reads_graphcasts_own_fields(package):
    files = [file for file in FOLDERS[package].rglob("*.py") if file.parent.name != "networks"]
    assert len(files) > 50
    assert {file: found for file in files if (found := own_fields_in(file.read_bytes()))} == {}


@pytest.mark.parametrize(
    "source", ["size.gnn_msg_steps", "replace(size, mesh_size=2)", "getattr(size, 'hidden_layers')"]
)
def test_the_checker_finds_a_field(source):
    assert own_fields_in(source)


def test_only_the_places_that_choose_a_network_import_graphcasts():
    importers = {
        module.removeprefix(f"{LIBRARY}.")
        for package in (LIBRARY, APP)
        for module, imported in imports(package, FOLDERS[package])
        if imported.startswith(f"{NETWORKS}.graphcast") and not module.startswith(NETWORKS)
    }
    assert importers == MAY_NAME_GRAPHCAST
