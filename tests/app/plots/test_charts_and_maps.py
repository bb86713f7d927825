from types import SimpleNamespace

import numpy as np
import pytest

from graphcast.graph import Grid
from tests.conftest import require

require("panel")

import cartopy.crs as ccrs
import holoviews as hv
from bokeh.models import Plot

from graphcast.plot import ColourScale
from graphcast_explorer.analysis.picture import Contours, Picture
from graphcast_explorer.panel_workarounds import load_extensions
from graphcast_explorer.plots.charts import Chart
from graphcast_explorer.plots.heatmap import Axis, Heatmap
from graphcast_explorer.plots.map import Map, visible_window
from graphcast_explorer.plots.overlays import _contours
from graphcast_explorer.plots.projection import Projection

GRID, SCALE, AXIS = Grid.regular(30), ColourScale(0, 9, ("#000000", "#ffffff"), ""), Axis("x", 2)


@pytest.mark.parametrize(
    ("make", "contents"),
    [
        (Chart, lambda v: ([hv.Curve([v, v]), hv.Curve([0, 1])], "", "key")),
        (Heatmap, lambda v: (np.full((2, 2), v), SCALE, "", AXIS, AXIS)),
        (
            lambda: Map(SimpleNamespace(place=None)),
            lambda v: [Picture(np.full(GRID.size, v), GRID, SCALE, "")],
        ),
    ],
)
def test_a_plot_that_returns_to_the_page_shows_what_was_drawn_last(make, contents):
    load_extensions()
    plot = make()
    for values in [1.0, 2.0], [3.0, 4.0]:
        plot.draw(*contents(values[0]))
        root = plot.__panel__().get_root()
        source = next(iter(root.select({"type": Plot}))).renderers[0].data_source
        for value in values:
            assert np.nanmax(source.data.get("image", source.data.get("y"))) == pytest.approx(value)
            plot.draw(*contents(values[1]))
        plot.__panel__()._cleanup(root)


def test_a_maps_window_covers_the_view_and_ignores_small_changes():
    whole = -180, -90, 180, 90
    assert visible_window(whole, (-200, 200), (-89.999999, 89.999999)) == whole
    assert visible_window(whole, (np.nan, np.nan), (np.nan, np.nan)) == whole
    left, bottom, right, top = window = visible_window(whole, (-41, 41), (10.5, 50.5))
    assert -41 - 82 / 12 < left <= -41 < 41 <= right < 41 + 82 / 12
    assert 10.5 - 40 / 12 < bottom <= 10.5 < 50.5 <= top < 50.5 + 40 / 12
    assert visible_window(whole, (-41.5, 41.5), (10.5, 50.5)) == window


def test_a_sliver_of_a_map_has_few_pixels():
    picture = Picture(np.zeros(GRID.size), GRID, SCALE, "")
    assert Projection("Robinson").raster(picture, (-1e7, 0, 1e7, 1e-3), 900)[2].size < 10_000


@pytest.mark.parametrize(
    "projection",
    [
        Projection("Robinson"),
        Projection("Plate carrée"),
        *(Projection("Orthographic", place) for place in [(90, 0), (-35, 350), (12, 181)]),
    ],
    ids=str,
)
def test_a_map_is_inverted_as_proj_does_it(projection):
    left, bottom, right, top = 1.05 * np.array(projection.whole)
    xs, ys = np.linspace(left, right, 60), np.linspace(bottom, top, 40)
    latitude, longitude = projection.inverse(xs.astype("f4"), ys.astype("f4")[:, None])
    x, y = np.meshgrid(xs, ys)
    expected = ccrs.PlateCarree().transform_points(projection.crs, x, y)
    on_map = np.isfinite(expected[..., 0]) & (abs(x) < right / 1.05) & (abs(y) < top / 1.05)
    np.testing.assert_array_equal(np.isfinite(latitude), on_map)
    np.testing.assert_allclose(latitude[on_map], expected[..., 1][on_map], atol=2e-3)
    np.testing.assert_allclose(longitude[on_map], expected[..., 0][on_map], atol=2e-3)


def test_a_new_close_up_is_painted_once_and_for_its_own_window(monkeypatch):
    load_extensions()
    plot, windows, projection = Map(print), [], Projection.around((50, 0), 1000)
    monkeypatch.setattr(Map, "_paint", lambda *given: windows.append(given[-1]))
    plot.draw(Picture(np.zeros(GRID.size), GRID, SCALE, ""), projection)
    plot.__panel__().get_root()
    ((left, _, right, _),) = windows
    assert 2e6 < right - left < 6e6


def test_the_labels_of_close_contours_do_not_cover_each_other():
    latitude, world = GRID.points()[0], Projection("Plate carrée")
    picture = Picture(latitude, GRID, SCALE, "")
    x, y, texts = _contours(world, world.whole, picture, Contours(latitude, 1))["values"]
    np.testing.assert_allclose(y, np.array(texts, float), atol=1e-3)
    covers = (abs(np.subtract.outer(x, x)) < 25) & (abs(np.subtract.outer(y, y)) < 12)
    assert covers.sum() == len(texts) > 10
