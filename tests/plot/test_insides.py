"""Figures of the inside are vectors, and draw the numbers that the page does."""

import io

import numpy as np
import pytest

import graphcast
from graphcast import InputError, probe
from tests.conftest import PARITY, Case, require

require("matplotlib", "pyvista")

from matplotlib import pyplot
from matplotlib.collections import LineCollection, QuadMesh
from matplotlib.colors import to_hex
from matplotlib.contour import ContourSet
from matplotlib.path import Path
from matplotlib.quiver import Quiver

from graphcast import plot
from graphcast.probe import shapes
from graphcast.probe.tracing.strongest import strongest

TARGET = {"variable": "t", "level": 850, "place": (45, 320)}


@pytest.fixture(scope="module")
def made():
    tiny = Case(PARITY / "era5_task")
    model, weather = tiny.model(), tiny.weather()
    return {
        "mesh": model.graph(weather),
        "trace": model.trace(weather),
        "gradient": model.sensitivity(weather, **TARGET),
        "found": model.attribute(weather, **TARGET),
        "weather": weather.isel(time=[1]),
    }


@pytest.fixture
def ax():
    figure, ax = pyplot.subplots(figsize=(3.5, 2.8), layout="constrained")
    yield ax
    pyplot.close(figure)


def drawn(ax, kind):
    return [part for part in ax.collections if isinstance(part, kind)]


@pytest.mark.parametrize(
    ("name", "given", "options"),
    [
        ("mesh", "mesh", {}),
        ("nodes", "trace", {"layer": 2}),
        ("messages", "trace", {"layer": 2}),
        ("sensitivity", "gradient", {}),
        ("attribution", "found", {}),
        ("attribution", "found", {"layer": 0}),
    ],
)
def test_each_is_vectors_within_a_papers_column(made, ax, name, given, options):
    figure = getattr(plot, name)(made[given], **options, ax=ax)
    for bar in ax.child_axes:  # whose colours Matplotlib may make pixels of
        bar.set_visible(False)
    figure.savefig(text := io.StringIO(), format="svg")
    assert figure is ax.figure and "<image" not in text.getvalue()
    box = figure.get_tightbbox()
    assert (box.x0 > -0.05, box.y0 > -0.05, box.x1 < 3.55, box.y1 < 2.85) == (True,) * 4


def test_each_node_lies_in_the_band_of_its_response(made, ax):
    trace = made["trace"]
    plot.nodes(trace, 2, ax=ax)
    (bands,) = drawn(ax, ContourSet)
    points = np.c_[(trace.node_longitude + 180) % 360 - 180, trace.node_latitude]
    values, paths = trace.response.values[2], bands.get_paths()
    own = np.digitize(values, bands.levels[1:-1])
    is_inside = [
        sum(polygon_contains(paths[band], point)) % 2
        for band, point in zip(own, points, strict=True)
    ]
    assert np.mean(is_inside) == 1


def polygon_contains(path, point):
    return [Path(polygon).contains_point(point) for polygon in path.to_polygons()]


def test_the_arrows_are_the_pages(made, ax):
    trace = made["trace"]
    plot.messages(trace, 2, count=1, ax=ax)
    edge = trace.message_response[2].argmax("edge")
    assert shapes.strongest_messages(trace, 2, 1)["size"][0] == trace.message_response[2, edge]
    line = drawn(ax, LineCollection)[-1].get_segments()[0]
    sender, receiver = (trace.node_latitude[trace[end][edge]] for end in ("sender", "receiver"))
    reach = 0.25 * np.hypot(*(line[-2] - line[0]))
    assert (abs(line[0, 1] - sender) < reach, abs(line[-2, 1] - receiver) < reach) == (True, True)


def test_a_sensitivity_is_per_standard_deviation_in_everyday_units(made, ax):
    gradient = made["gradient"]
    plot.sensitivity(gradient, "t", level=500, region=(-90, 90, 0, 359), ax=ax)
    expected = probe.per_stddev(gradient, "temperature").sel(level=500)[1]
    shown = np.concatenate([part.get_array().ravel() for part in drawn(ax, QuadMesh)])
    assert set(shown) == set(expected.values.ravel())


def test_the_shares_add_up(made, ax):
    plot.attribution(made["found"], ax=ax)
    (cells,) = drawn(ax, QuadMesh)
    np.testing.assert_allclose(cells.get_array(), 100 * made["found"].share[0].T, rtol=1e-5)


def test_a_fine_map_under_contours_is_filled_with_pixels_and_a_part_of_it_with_bands(made):
    fine = graphcast.regrid(made["weather"][["mean_sea_level_pressure"]], 0.5)
    for region, counts in (None, (True, 1)), ("europe", (False, 2)):
        ax = plot.map(fine, "msl", contours="msl", region=region).axes[0]
        assert (bool(drawn(ax, QuadMesh)), len(drawn(ax, ContourSet))) == counts


def test_a_map_has_isobars_wind_and_its_own_colours(made, ax):
    weather = made["weather"]
    plot.map(weather, "t", level=850, contours="msl", wind=True, cmap="Greys", ax=ax)
    (bands, lines), (arrows,) = drawn(ax, ContourSet), drawn(ax, Quiver)
    pressure = weather.mean_sea_level_pressure / 100
    assert not (lines.levels % 8).any()
    assert pressure.min() <= lines.levels[0] < pressure.min() + 8
    assert to_hex(bands.get_facecolor()[-1]) == "#000000"
    at = {"latitude": arrows.Y[-1], "longitude": arrows.X[-1] % 360, "level": 850}
    assert arrows.U[-1] == pytest.approx(weather.u_component_of_wind.sel(at).item())
    assert arrows.V[-1] == pytest.approx(weather.v_component_of_wind.sel(at).item())


def test_bad_choices_are_refused(made, ax):
    for draw, given, options, said in (
        (plot.nodes, "trace", {"layer": 9}, "layer"),
        (plot.nodes, "weather", {"layer": 1}, "Model.trace"),
        (plot.messages, "trace", {"layer": 0}, "layer"),
        (plot.mesh, "mesh", {"levels": 9}, "levels"),
        (plot.sensitivity, "gradient", {"variable": "t", "level": 7}, "no level 7"),
        (plot.attribution, "gradient", {}, "Model.attribute"),
        (plot.map, "weather", {"variable": "msl", "contours": "z"}, "level"),
        (plot.map, "weather", {"variable": "msl", "cmap": "nope"}, "cmap"),
    ):
        with pytest.raises(InputError, match=said):
            draw(made[given], **options, ax=ax)


def test_any_values_on_the_nodes_are_mapped_with_their_highest_plateau_filled(made, ax):
    north = (made["trace"].node_latitude > 0).astype(int).rename("North")
    plot.nodes(north, ax=ax)
    (bands,) = drawn(ax, ContourSet)
    assert ax.get_title() == "North"
    lowest, *_, highest = bands.get_paths()
    assert highest.contains_point((10, 60)) and lowest.contains_point((10, -60))


def test_a_regions_messages_are_the_strongest_that_arrive_in_it(made, ax):
    trace = made["trace"]
    arrive = trace.node_latitude.values[trace.receiver.values] < -50
    expected = np.sort(trace.message_response.values[2, arrive])[-5:]
    found = strongest(trace, 2, 5, region=(-90, -50, 0, 360))
    np.testing.assert_array_equal(np.sort(found.values), expected)
    plot.messages(trace, 2, count=5, region=(-90, -50, 0, 360), ax=ax)
    assert len(drawn(ax, LineCollection)[-1].get_segments()) >= 5
