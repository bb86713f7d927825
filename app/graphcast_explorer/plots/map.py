"""A field on a map, updated in place."""

from collections.abc import Callable
from typing import Any

import geoviews as gv
import holoviews as hv
import numpy as np
from bokeh.models import CustomJS, FixedTicker, HoverTool, PanTool, ResetTool, WheelZoomTool
from holoviews.streams import Pipe, RangeXY, Tap

from graphcast.graph import Place
from graphcast.plot import MISSING
from graphcast_explorer.analysis.picture import Picture
from graphcast_explorer.plots.charts import Plot, colour_bars, entitle, plain_figure, weakly
from graphcast_explorer.plots.overlays import draw_overlays
from graphcast_explorer.plots.projection import Projection, Window
from graphcast_explorer.style import GREY, INK, MUTED, plot_look

# The frame takes whatever room the page has, so its ranges are what keep the map's shape.
FIT_WHOLE_MAP = """
const [width, height] = [figure.inner_width, figure.inner_height]
if (!width || !height) return
const perPixel = Math.max(half_size[0] / width, half_size[1] / height)
for (const [range, pixels] of [[figure.x_range, width], [figure.y_range, height]]) {
  const [start, end] = [-perPixel * pixels, perPixel * pixels]
  range.setv({ start, end, reset_start: start, reset_end: end })
}
figure.reset.emit()
"""


class Map(Plot):
    def __init__(
        self, on_pick: Callable[[Place], None], *, small: bool = False, bar_below: bool = True
    ) -> None:
        look = plot_look(of_data=True, title=14 if small else 16)
        super().__init__(margin=(0, 5), css_classes=["map"], styles=look)
        self._on_pick, self._small, self._bar_below = on_pick, small, small and bar_below
        self._projection: Projection | None = None
        self._window: Window = (0, 0, 1, 1)
        self._asked_for: tuple = ()
        self._pictures, self._places = Pipe(), Pipe(data=())
        self._picked: Place | None = None

    def mark(self, place: Place | None) -> None:
        """Mark the picked place, unless the picture has a place of its own."""
        self._picked = place
        self._move_the_marker(self._pictures.data)

    def _move_the_marker(self, picture: Picture | None) -> None:
        if (place := (picture and picture.place) or self._picked or ()) != self._places.data:
            self._places.send(place)

    def draw(self, picture: Picture, projection: str | Projection = "Robinson") -> None:
        self._move_the_marker(picture)
        asked_for = projection, picture.values.ndim  # true colour is another kind of plot
        if self._projection and asked_for == self._asked_for:
            self._pictures.send(picture)
            return
        self._asked_for = asked_for
        if isinstance(projection, str):
            projection = Projection.named(projection)
        self._projection, self._pictures = projection, Pipe(data=picture)
        self._places = Pipe(data=self._places.data)
        self._pane.object = self._plot(projection)

    def _plot(self, projection: Projection) -> hv.DynamicMap:
        def field(data: Picture, x_range: Any, y_range: Any) -> hv.Element:
            window = self._window = _visible(projection.whole, x_range, y_range)
            raster = projection.raster(data, window, 440 if self._small else 900)
            if data.values.ndim == 2:
                xs, ys, colours = raster
                bands = np.moveaxis(np.dstack([colours, np.isfinite(colours[..., 0])]), -1, 0)
                true_colour = (xs, ys, *(255 * np.nan_to_num(bands)).astype(np.uint8))
                image = gv.RGB(true_colour, ["x", "y"], list("RGBA"), crs=projection.crs)
                return image.opts(projection=projection.crs, apply_ranges=False)
            value = hv.Dimension("value", range=(data.scale.low, data.scale.high))
            return gv.Image(raster, ["x", "y"], value, crs=projection.crs).opts(
                projection=projection.crs,
                cmap=list(data.scale.palette),
                clim=value.range,
                colorbar=True,
                colorbar_position="bottom" if self._bar_below else "right",
                apply_ranges=False,
            )

        def marker(data: Place) -> hv.Points:
            xy = projection.forward(*np.array(data)[:, None]) if data else np.full((1, 2), np.nan)
            return hv.Points(xy).opts(
                size=8 if self._small else 12, color="white", line_color=INK, line_width=2.5
            )

        image = hv.DynamicMap(field, streams=[self._pictures, RangeXY()])
        self._taps = Tap(source=image)
        self._taps.add_subscriber(weakly(self._pick, projection))
        lines = [
            hv.Path(projection.graticule()).opts(color=INK, alpha=0.18),
            hv.Path(projection.coastlines()).opts(color=INK, line_width=0.6 if self._small else 1),
            hv.Path(np.array(projection.crs.boundary.coords)).opts(color=MUTED),
        ]
        if not self._small:
            lines.append(
                hv.Labels(projection.labels()).opts(text_font_size="12px", text_color=GREY)
            )
        layers = image * hv.Overlay(lines) * hv.DynamicMap(marker, streams=[self._places])
        return layers.opts(
            hv.opts.Overlay(
                projection=projection.crs,
                responsive=True,
                apply_ranges=False,
                xaxis=None,
                yaxis=None,
                show_frame=False,
                hooks=[weakly(self._finish, projection)],
            )
        )

    def _pick(self, projection: Projection, x: float, y: float) -> None:
        (latitude,), (longitude,) = projection.inverse(np.array([x]), np.array([y]))
        if np.isfinite(latitude):
            self._on_pick((round(float(latitude), 2), round(float(longitude) % 360, 2)))

    def _finish(self, projection: Projection, plot: Any, _element: object) -> None:
        """Set what HoloViews does not update from frame to frame, or has no option for."""
        figure, picture = plot.state, self._pictures.data
        if "set up" not in figure.tags:
            figure.tags = [*figure.tags, "set up"]
            self._set_up(figure, projection)
        figure.renderers[2].glyph.line_color = picture.coast
        draw_overlays(figure, projection, self._window, picture)
        for bar in colour_bars(figure):
            bar.title, bar.ticker.ticks = picture.scale.units, picture.scale.ticks
        entitle(figure, picture.title)

    def _set_up(self, figure: Any, projection: Projection) -> None:
        plain_figure(figure)
        # Where there are no values, the dark theme's page would swallow the coastlines.
        outline = np.array(projection.crs.boundary.coords).T[:2]
        figure.patch(*outline, color=MISSING, line_width=0, level="image", name="ground")
        for bar in colour_bars(figure):
            bar.update(
                ticker=FixedTicker(),
                bar_line_color=None,
                major_tick_line_color=None,
                title_text_font_style="bold",
                padding=4,
                margin=0,
                **{"height" if self._bar_below else "width": 12},
            )
        zoom = WheelZoomTool(zoom_on_axis=False, speed=1 / 900, visible=False)
        pan, picture = PanTool(visible=False), self._pictures.data
        hover = HoverTool(tooltips="@image{0.[00]}", renderers=figure.renderers[:1], visible=False)
        tools = [pan, zoom, ResetTool(description="Show the whole map")]
        tools += [hover] if picture.has_readout and picture.values.ndim == 1 else []
        figure.toolbar.update(
            tools=tools, active_scroll=zoom, active_drag=pan, logo=None, autohide=True
        )
        figure.update(toolbar_location="below", toolbar_inner=True, outline_line_color=None)

        margin = 1.01 if self._small else 1.13  # room for the graticule's labels
        half_size = [projection.radius or margin * edge for edge in projection.whole[2:]]
        fit = CustomJS(args={"figure": figure, "half_size": half_size}, code=FIT_WHOLE_MAP)
        figure.js_on_change("inner_width", fit)
        figure.js_on_change("inner_height", fit)


def _visible(whole: Window, x_range: Any, y_range: Any) -> Window:
    """Return the part of the map that is in view, so that zooming in shows more detail."""
    if not (x_range and y_range):
        return whole
    left, bottom = max(whole[0], x_range[0]), max(whole[1], y_range[0])
    right, top = min(whole[2], x_range[1]), min(whole[3], y_range[1])
    return (left, bottom, right, top) if left < right and bottom < top else whole
