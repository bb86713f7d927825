"""The Mesh tab, without a browser."""

import numpy as np
import pytest

from tests.conftest import require

require("panel")

from graphcast_explorer import Explorer
from graphcast_explorer.plots.globe import Globe
from graphcast_explorer.session.catalogue import Catalogue
from graphcast_explorer.session.state import Session
from graphcast_explorer.views.mesh.reach import write_share
from graphcast_explorer.views.mesh.view import MeshView


@pytest.fixture(scope="module")
def catalogue():
    return Catalogue.gather()


def globe(explorer):
    (shown,) = explorer.screen.view.figure.frames["globe"].__panel__().select(Globe)
    return shown


def reloaded(explorer):
    page = Explorer(catalogue=explorer.state.catalogue)
    page.go_to(explorer.link)
    assert page.link == explorer.link
    return page


def test_any_mesh_is_shown_without_a_model():
    explorer = Explorer("absent")
    view = explorer.views["Mesh"]
    view.__panel__().get_root()  # so that plots are really rendered
    assert explorer.state.run is None
    for view.mesh, view.grid in (0, 1), (4, 10):
        for mode in view.param.mode.objects:
            view.mode = mode
            assert view.caption.text.endswith("."), view.problem.text
    view.mode = "Crowding"
    assert "of the nodes hear from none" in view.caption.text


def test_a_reload_keeps_the_switches_of_the_levels_and_the_grid(catalogue):
    explorer = Explorer(catalogue=catalogue)
    assert globe(explorer).hidden == ["Grid"]
    levels, grid = explorer.screen.view.figure.widgets(set())
    levels.value, grid.value = [0, 3], True
    assert globe(explorer).hidden == globe(reloaded(explorer)).hidden == ["Level 1", "Level 2"]
    levels.value = []
    assert len(globe(reloaded(explorer)).hidden) == 4


def test_the_links_stay_the_links_on_another_mesh(catalogue):
    explorer = Explorer(catalogue=catalogue)
    view = explorer.screen.view
    explorer.go_to("mode=Build&mesh=1&detail.step=3")
    view.mode, view.mesh = "Explore", 2
    view.mode = "Build"
    for page in explorer, reloaded(explorer):
        assert "from the grid points within" in page.screen.view.caption.text


def test_only_the_figure_in_view_plays(catalogue):
    view = MeshView(Session(catalogue, False))
    view.figures["Build"].playing, view.mode = True, "Crowding"
    view.param.update(mode="Build", active=True)
    assert not view.figure.playing
    view.figure.playing, view.active = True, False
    assert not view.figure.playing


def test_why_a_mesh_shows_every_grid_point_and_node(catalogue):
    explorer = Explorer(catalogue=catalogue)
    explorer.go_to("stop=mesh")
    graph = explorer.screen.view.graph
    for mark, xyz in zip(globe(explorer).marks, (graph.grid_xyz, graph.mesh.nodes), strict=True):
        points = np.frombuffer(mark["points"], np.float32).reshape(-1, 3)
        np.testing.assert_allclose(points, xyz, atol=0.005)
        assert np.linalg.norm(points, axis=1).min() > 1  # or the surface would hide them


@pytest.mark.parametrize(
    ("count", "total", "share"),
    [
        (2559, 2562, "99.9%"),
        (40961, 40962, "99.998%"),
        (642, 642, "100%"),
        (321, 642, "50%"),
        (19, 642, "3.0%"),
        (1, 40962, "0.002%"),
    ],
)
def test_reach_rounds_no_share_to_all_or_none(count, total, share):
    assert write_share(count, total) == f"{count:,} of {total:,} nodes ({share})"
