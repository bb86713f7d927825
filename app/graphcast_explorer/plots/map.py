"""A field on a map, updated in place."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any
from weakref import WeakKeyDictionary

import geoviews as gv
import holoviews as hv
import numpy as np
from bokeh.models import (
    ColumnDataSource,
    CustomJS,
    FixedTicker,
    HoverTool,
    LinearColorMapper,
    PanTool,
    ResetTool,
    WheelZoomTool,
)
from bokeh.models.annotations.legends import ColorBar
from holoviews.streams import Pipe, RangeXY, Tap

from graphcast.graph import Place
from graphcast.plot import MISSING
from graphcast_explorer.analysis.picture import Picture
from graphcast_explorer.plots.charts import Plot, colour_bars, entitle, plain_figure, weakly
from graphcast_explorer.plots.frames import LEAST_ZOOM, MOST_ZOOM, Camera
from graphcast_explorer.plots.overlays import draw_overlays
from graphcast_explorer.plots.projection import Projection, Viewport, lines_of
from graphcast_explorer.style import GREY, INK, MUTED, plot_look

# The frame takes whatever room the page has, so its ranges are what keep the map's shape.
# The x range's tags are the middle of the view, its zoom, and a count of the server's requests.
_FIT = """
const [width, height] = [figure.inner_width, figure.inner_height]
if (!width || !height) return
const [x, y, zoom] = figure.x_range.tags
const perPixel = Math.max(half_size[0] / width, half_size[1] / height)
for (const [range, pixels, middle] of [[figure.x_range, width, x], [figure.y_range, height, y]]) {
  const half = perPixel * pixels
  const [start, end] = [middle - half / zoom, middle + half / zoom]
  range.setv({ start, end, reset_start: -half, reset_end: half })
}
figure.is_fitted = true
const { RangesUpdate } = Bokeh.require("core/bokeh_events")
const { x_range: across, y_range: up } = figure
figure.trigger_event(new RangesUpdate(across.start, across.end, up.start, up.end))
"""
# After a drag or a zoom, whose middle it keeps on the map.
_KEEP_THE_VIEW = f"""
const {{ x0, x1, y0, y1 }} = cb_obj
const kept = (value, low, high) => +Math.min(high, Math.max(low, value)).toPrecision(6)
const zoom = Math.max((2 * half_size[0]) / (x1 - x0), (2 * half_size[1]) / (y1 - y0))
const middle = [(x0 + x1) / 2, (y0 + y1) / 2]
const [{{ tags }}, scales] = [figure.x_range, [...half_size, zoom]]
const hasMoved = [...middle, zoom].some((value, i) => Math.abs(value - tags[i]) > 1e-4 * scales[i])
if (!figure.is_fitted || !hasMoved) return
const [x, y] = middle.map((at, i) => kept(at, -edges[i], edges[i]))
const view = [x, y, kept(zoom, {LEAST_ZOOM}, {MOST_ZOOM}), tags[3]]
figure.x_range.setv({{ tags: view }}, {{ check_eq: false }}) // It may be at that edge already.
"""


class Map(Plot):
    """GeoViews draws the marker, and carries changes to the browser.

    All else is drawn straight into its figure, since updating its layers would take 0.1 s a frame.
    """

    phone_height = "80cqw"

    def __init__(self, on_pick: Callable[[Place], None], *, small: bool = False) -> None:
        look = plot_look(of_data=True, title=14 if small else 16)
        super().__init__(margin=(0, 5), css_classes=["map"], styles=look)
        self._on_pick, self._small = on_pick, small
        self._projection: Projection | None = None
        self._window: Viewport = (0, 0, 1, 1)
        self._asked_for: tuple = ()
        self._pictures = Pipe()
        self._picked: Place | None = None
        self._painted: WeakKeyDictionary[Any, tuple] = WeakKeyDictionary()  # by figure
        self.camera: Camera = ()
        self._aims, self._is_aimed = 0, False  # a link's camera outlasts a change of projection
        self._on_move: Callable[[], None] = lambda: None

    def watch_camera(self, on_move: Callable[[], None]) -> None:
        self._on_move = on_move

    def aim(self, camera: Camera | None) -> None:
        self._is_aimed = bool(camera)
        if tuple(camera or ()) != self.camera:
            self.camera, self._aims = tuple(camera or ()), self._aims + 1
            if self._projection:
                self._window = self._likely_window(self._projection)
                self._pictures.send(self._pictures.data)

    def _half_size(self, projection: Projection) -> np.ndarray:
        """Return how far the map is in view at first, to each side and up or down."""
        margin = 1.01 if self._small else 1.13  # room for the graticule's labels
        return np.array([projection.radius or margin * edge for edge in projection.whole[2:]])

    def _middle_and_zoom(self, projection: Projection) -> list[float]:
        middle = projection.forward(*np.array(self.camera[:2])[:, None])[0] if self.camera else ()
        return [*middle, self.camera[2]] if self.camera and np.isfinite(middle).all() else [0, 0, 1]

    def _likely_window(self, projection: Projection) -> Viewport:
        """Return what a panel of any usual shape would show, until the browser reports its own."""
        *middle, zoom = self._middle_and_zoom(projection)
        across, up = self._half_size(projection)
        reach = np.array([max(across, 2.6 * up), max(1.2 * up, 0.7 * across)]) / zoom
        ranges = np.transpose([middle - reach, middle + reach]).tolist()
        return visible_window(projection.whole, *ranges)

    def mark(self, place: Place | None) -> None:
        """Mark the picked place, unless the picture has a place of its own."""
        if place != self._picked:
            self._picked = place
            self._pictures.send(self._pictures.data)

    def draw(self, picture: Picture, projection: str | Projection = "Robinson") -> None:
        asked_for = projection, picture.values.ndim  # true colour is another kind of plot
        if self._projection and asked_for == self._asked_for:
            self._pictures.send(picture)
            return
        self._asked_for = asked_for
        if isinstance(projection, str):
            projection = Projection.named(projection)
        self._projection, self._pictures = projection, Pipe(data=picture)
        self.camera = self.camera if self._is_aimed else ()
        self._window = self._likely_window(projection)
        self._pane.object = self._plot(projection)

    def _plot(self, projection: Projection) -> hv.DynamicMap:
        options = gv.opts.Points(
            size=8 if self._small else 12,
            color="white",
            line_color=INK,
            line_width=2.5,
            projection=projection.crs,
            responsive=True,
            apply_ranges=False,
            xaxis=None,
            yaxis=None,
            show_frame=False,
            default_tools=[],
            hooks=[weakly(self._finish, projection)],
        )

        @lru_cache(1)
        def marker_at(place: Place | None) -> gv.Points:
            xy = projection.forward(*np.array(place)[:, None]) if place else np.empty((0, 2))
            in_sight = xy[np.isfinite(xy).all(axis=1)]
            return gv.Points(in_sight, ["x", "y"], crs=projection.crs).opts(options)

        def marker(data: Picture) -> gv.Points:
            return marker_at(data.place or self._picked)

        plot = hv.DynamicMap(marker, streams=[self._pictures])
        self._taps, self._zooms = Tap(source=plot), RangeXY(source=plot)
        self._taps.add_subscriber(weakly(self._pick, projection))
        self._zooms.add_subscriber(weakly(self._zoom, projection))
        return plot

    def _zoom(self, projection: Projection, x_range: Any, y_range: Any) -> None:
        # A new figure's ranges are NaN, until the browser has fitted them.
        if projection is not self._projection or (x_range and np.isnan(x_range).any()):
            return
        if (window := visible_window(projection.whole, x_range, y_range)) != self._window:
            self._window = window
            self._pictures.send(self._pictures.data)

    def _follow(self, projection: Projection, tags: list[float]) -> None:
        *middle, zoom, aims = tags
        is_as_asked = np.allclose([*middle, zoom], self._middle_and_zoom(projection), atol=1e-3)
        if projection is not self._projection or aims != self._aims or is_as_asked:
            return
        (latitude,), (longitude,) = projection.inverse(*np.array(middle)[:, None])
        is_whole = np.allclose([*middle / self._half_size(projection), zoom], [0, 0, 1], atol=0.005)
        camera = np.round([latitude, longitude % 360, zoom], 2).tolist()
        self.camera, self._is_aimed = () if is_whole or np.isnan(latitude) else tuple(camera), False
        self._on_move()

    def _pick(self, projection: Projection, x: float, y: float) -> None:
        (latitude,), (longitude,) = projection.inverse(np.array([x]), np.array([y]))
        if np.isfinite(latitude):
            self._on_pick((round(float(latitude), 2), round(float(longitude) % 360, 2)))

    def _finish(self, projection: Projection, plot: Any, _element: object) -> None:
        figure, picture = plot.state, self._pictures.data
        if figure not in self._painted:
            self._set_up(figure, projection)
        if figure.x_range.tags[3:] != [self._aims]:
            figure.x_range.tags = [*self._middle_and_zoom(projection), self._aims]
        window = self._window
        figure.tags = [str(window)]  # the browser's cache of frames holds for one window
        if self._painted.get(figure) != (picture, window):
            self._painted[figure] = picture, window
            self._paint(figure, projection, picture, window)
        entitle(figure, picture.title)

    def _paint(
        self, figure: Any, projection: Projection, picture: Picture, window: Viewport
    ) -> None:
        field, _, coast = figure.renderers[:3]
        # A link's window is wider than the panel, until the browser has reported its own.
        is_wider = self.camera and window == self._likely_window(projection)
        width = (440 if self._small else 900) * (1.6 if is_wider else 1)
        image = projection.raster(picture, window, round(width))[2]
        if picture.values.ndim == 2:
            bands = np.dstack([image, np.isfinite(image[..., 0])])
            image = (255 * np.nan_to_num(bands)).astype(np.uint8).view(np.uint32)[..., 0]
        left, bottom, right, top = window
        box = {"x": [left], "y": [bottom], "dw": [right - left], "dh": [top - bottom]}
        field.data_source.data = {"image": [image], **box}
        coast.glyph.line_color, scale = picture.coast, picture.scale
        for bar in colour_bars(figure):
            bar.color_mapper.update(palette=list(scale.palette), low=scale.low, high=scale.high)
            bar.title, bar.ticker.ticks = scale.units, scale.ticks
        draw_overlays(figure, projection, window, picture)

    def _add_layers(self, figure: Any, projection: Projection) -> None:
        (marker,), figure.renderers = figure.renderers, []
        source = ColumnDataSource({column: [] for column in ("image", "x", "y", "dw", "dh")})
        if self._pictures.data.values.ndim == 2:
            figure.image_rgba(source=source)
        else:
            colours = LinearColorMapper(palette=[MISSING], nan_color="rgba(0, 0, 0, 0)")
            figure.image(source=source, color_mapper=colours, name="field")
            bar = ColorBar(color_mapper=colours, ticker=FixedTicker(), padding=4, margin=0)
            bar.update(major_tick_line_color=None, title_text_font_style="bold")
            # As lettering.js would, which then has no need to lay the page out again.
            bar.update(major_label_text_font_size="12px", title_text_font_size="12px")
            bar.update(**{"height" if self._small else "width": 12})
            figure.add_layout(bar, "below" if self._small else "right")
        graticule, coast, outline = lines_of(projection)
        figure.line(*graticule, color=INK, alpha=0.18)
        figure.line(*coast, color=INK, line_width=0.6 if self._small else 1)
        figure.line(*outline, color=MUTED)
        # Where there are no values, the dark theme's page would swallow the coastlines.
        figure.patch(*outline, color=MISSING, line_width=0, level="image", name="ground")
        if not self._small:
            look: dict[str, Any] = {"text_align": "center", "text_baseline": "middle"}
            look |= {"text_font_size": "12px", "text_color": GREY}
            if projection.name == "Orthographic":  # whose labels lie on the field
                ground = {"background_fill_color": "white", "background_fill_alpha": 0.4}
                look |= ground | {"text_color": INK, "text_alpha": 0.75}
            labels = map(list, zip(*projection.labels(), strict=True))
            figure.text(*labels, **look)
        marker.name = "marker"
        figure.renderers = [*figure.renderers, marker]

    def _set_up(self, figure: Any, projection: Projection) -> None:
        self._add_layers(figure, projection)
        plain_figure(figure)
        zoom = WheelZoomTool(zoom_on_axis=False, speed=1 / 900, visible=False)
        pan, picture = PanTool(visible=False), self._pictures.data
        hover = HoverTool(tooltips="@image{0.[00]}", renderers=figure.renderers[:1], visible=False)
        tools = [pan, zoom, ResetTool(description="Show the whole map")]
        tools += [hover] if picture.has_readout and picture.values.ndim == 1 else []
        figure.toolbar.update(
            tools=tools, active_scroll=zoom, active_drag=pan, logo=None, autohide=True
        )
        figure.toolbar.styles = {"background": "none"}  # or it would hide the longitudes
        figure.update(toolbar_location="below", toolbar_inner=True, outline_line_color=None)

        known = {"figure": figure, "half_size": self._half_size(projection).tolist()}
        known["edges"] = [0.9 * edge for edge in projection.whole[2:]]
        fit = CustomJS(args=known, code=_FIT)
        figure.js_on_change("inner_width", fit)
        figure.js_on_change("inner_height", fit)
        figure.x_range.js_on_change("tags", fit)
        follow = weakly(self._follow, projection)
        figure.x_range.on_change("tags", lambda attr, old, new: follow(new))
        figure.js_on_event("rangesupdate", CustomJS(args=known, code=_KEEP_THE_VIEW))


def visible_window(whole: Viewport, x_range: Any, y_range: Any) -> Viewport:
    """Return the part of the map that is in view, so that zooming in shows more detail.

    It is rounded outwards, or the least change of the layout would have the map painted again.
    """
    if not (x_range and y_range):
        return whole
    seen = np.clip(np.transpose([x_range, y_range]), whole[:2], whole[2:])
    if not (seen[0] < seen[1]).all():
        return whole
    step = 2 ** np.floor(np.log2((seen[1] - seen[0]) / 12))
    rounded = np.floor(seen[0] / step) * step, np.ceil(seen[1] / step) * step
    return tuple(np.clip(rounded, whole[:2], whole[2:]).ravel().tolist())
