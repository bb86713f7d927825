"""Contours, wind arrows and tracks over a map, worked out for the part that is in view."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from bokeh.models import ColumnDataSource
from contourpy import contour_generator

from graphcast_explorer.analysis.picture import Contours, Picture, Track, interpolator
from graphcast_explorer.plots.projection import Projection, Viewport
from graphcast_explorer.style import INK

_ARROWS_ACROSS, _CONTOUR_PIXELS = 32, 600
_MOST_CROSSINGS, _SAMPLED = 25_000, 8  # they are counted along every eighth row and column
_LABEL_SIZE = 1 / 12, 1 / 22  # across and up, as shares of the window's width
_ARROW = np.array([-0.5, 0.5, 0.15 + 0.2j, 0.5, 0.15 - 0.2j, np.nan])  # pointing along 1 + 0j
_COLUMNS = {
    "contours": ("x", "y"),
    "arrows": ("x", "y"),
    "values": ("x", "y", "text"),
    "tracks": ("xs", "ys", "colour", "width", "halo"),
    "marks": ("x", "y", "colour", "text"),
}


def draw_overlays(figure: Any, projection: Projection, window: Viewport, picture: Picture) -> None:
    """Draw straight into Bokeh's figure, since HoloViews would update every layer each time."""
    data = _tracks(projection, picture.tracks)
    if picture.contours:
        data |= _all_contours(projection, window, picture, picture.contours)
    if picture.wind is not None:
        data |= _arrows(projection, window, picture, picture.wind)
    if data and not any(layer.name == "contours" for layer in figure.renderers):
        _add_layers(figure)
    if picture.contours and data:
        width = 1.3 if picture.contours.interval or picture.contours.support else 2
        (lines,) = (layer for layer in figure.renderers if layer.name == "contours")
        lines.glyph.update(line_color=picture.contours.colour, line_width=width)
    for layer in figure.renderers:
        columns = _COLUMNS.get(layer.name)
        if columns and (layer.name in data or len(layer.data_source.data[columns[0]])):
            values = data.get(layer.name, tuple([] for _ in columns))
            layer.data_source.data = dict(zip(columns, values, strict=True))


def _add_layers(figure: Any) -> None:
    def named(name: str) -> dict[str, Any]:
        return {"name": name, "source": ColumnDataSource({column: [] for column in _COLUMNS[name]})}

    centred = {"text_align": "center", "text_baseline": "middle", "text_color": INK}
    centred["text_font_size"] = "11px"
    figure.line(**named("contours"), alpha=0.8)
    figure.line(**named("arrows"), color=INK, line_width=1.2)
    ground = {"background_fill_color": "white", "background_fill_alpha": 0.85, "padding": 1}
    figure.text(**named("values"), border_radius=3, **ground, **centred)
    tracks, marks = named("tracks"), named("marks")
    figure.multi_line(source=tracks["source"], color="white", line_width="halo")
    figure.multi_line(**tracks, color="colour", line_width="width")
    figure.scatter(**marks, size=19, fill_color="white", line_color="colour", line_width=3)
    figure.text(source=marks["source"], name="numbers", text_font_style="bold", **centred)
    figure.renderers = sorted(figure.renderers, key=lambda layer: layer.name == "marker")


def _all_contours(
    projection: Projection, window: Viewport, picture: Picture, contours: Contours
) -> dict[str, tuple]:
    fields = (replace(contours, values=values) for values in np.atleast_2d(contours.values))
    each = [found for one in fields if (found := _contours(projection, window, picture, one))]
    if len(each) < 2:
        return each[0] if each else {}
    return {"contours": tuple(np.hstack([np.array(found["contours"]) for found in each]))}


def _contours(
    projection: Projection, window: Viewport, picture: Picture, contours: Contours
) -> dict[str, tuple]:
    field = Picture(contours.values, contours.support or picture.support, picture.scale, "")
    xs, ys, image = projection.raster(field, window, _CONTOUR_PIXELS)
    if not np.isfinite(image).any():
        return {}
    levels = contours.levels
    if contours.interval:
        is_far = window[2] - window[0] > 0.6 * (projection.whole[2] - projection.whole[0])
        gap = contours.interval * (2 if is_far else 1)
        levels = tuple(
            gap * np.arange(np.ceil(np.nanmin(image) / gap), np.nanmax(image) / gap)[:100]
        )
    # A noisy field has more wiggles than can be read or sent in time, so it is sampled coarsely.
    crossings = 0
    for lines in image[::_SAMPLED], image.T[::_SAMPLED]:
        bands = np.where(np.isnan(lines), np.nan, np.digitize(lines, levels))
        crossings += _SAMPLED * np.nansum(abs(np.diff(bands)))
    every = slice(None, None, 1 + int(np.sqrt(crossings / _MOST_CROSSINGS)))
    xs, ys, image = xs[every], ys[every], image[every, every]
    tracer, pieces, labels = contour_generator(xs, ys, np.ma.masked_invalid(image)), [], []
    # A window is a little larger than the view, whose edge would cut a label.
    corners = np.reshape(window, (2, 2))
    reach = np.ptp(corners, axis=0) * (0.5 if window == projection.whole else 0.4)
    for number, level in enumerate(levels):
        for line in map(np.asarray, tracer.lines(level)):
            pieces += [line, np.full((1, 2), np.nan)]
            seen = line[(abs(line - corners.mean(0)) <= reach).all(1)]
            if contours.interval and len(seen) > _CONTOUR_PIXELS / 7:
                # Staggered, so that the labels of neighbouring lines do not pile up.
                labels.append((*seen[int(len(seen) * (0.15 + number * 0.27 % 0.7))], f"{level:g}"))
    labels = _apart(labels, window)
    layers = {"contours": tuple(np.concatenate(pieces).T.astype(np.float32))} if pieces else {}
    return layers | ({"values": tuple(map(list, zip(*labels, strict=True)))} if labels else {})


def _apart(labels: list[tuple], window: Viewport) -> list[tuple]:
    """Leave out each (x, y, text) that would cover an earlier one, even on a phone."""
    kept, room = list[tuple](), (window[2] - window[0]) * np.array(_LABEL_SIZE)
    for label in labels:
        if not any((abs(np.subtract(label[:2], other[:2])) < room).all() for other in kept):
            kept.append(label)
    return kept


def _arrows(
    projection: Projection, window: Viewport, picture: Picture, wind: np.ndarray
) -> dict[str, tuple]:
    places, east, north, spacing, to_places = _lattice(projection, picture.support, window)
    u, v = (to_places @ wind).T
    is_known = np.isfinite(u + v)
    places, u, v = places[is_known], u[is_known], v[is_known]
    heading = u * east[is_known] + v * north[is_known]
    arrows = heading / np.maximum(abs(heading), 1e-30) * spacing * np.minimum(np.hypot(u, v), 1)
    points = (places[:, None] + arrows[:, None] * _ARROW).ravel().astype(np.complex64)
    return {"arrows": (points.real.copy(), points.imag.copy())}


@lru_cache(4)
def _lattice(projection: Projection, support: Any, window: Viewport) -> tuple:
    """Return where arrows stand, and which way east and north are there, all as complex numbers."""
    left, bottom, right, top = window
    spacing = np.sqrt(2 * (right - left) * (top - bottom)) / _ARROWS_ACROSS
    spacing = max(spacing, max(right - left, top - bottom) / (2 * _ARROWS_ACROSS))
    axes = (
        np.arange(low + spacing / 2, high, spacing) for low, high in ((left, right), (bottom, top))
    )
    latitude, longitude = projection.inverse(*(axis.ravel() for axis in np.meshgrid(*axes)))
    usable = (abs(latitude) < 88) & (abs(longitude) < 179.5)
    latitude, longitude, step = latitude[usable], longitude[usable], 0.01
    places, east, north = (
        projection.forward(latitude + up, longitude + across / np.cos(np.radians(latitude)))
        @ [1, 1j]
        for up, across in ((0, 0), (0, step), (step, 0))
    )
    to_places = interpolator(support, latitude, longitude)
    return places, east - places, north - places, spacing, to_places


def _tracks(projection: Projection, tracks: tuple[Track, ...]) -> dict[str, tuple]:
    lines, marks = [], []
    for track in tracks:
        xy = projection.forward(track.latitude, track.longitude)
        if track.now is not None and np.isfinite(xy[track.now]).all():
            marks.append((*xy[track.now], track.colour, track.text))
        jumps = np.flatnonzero(abs(np.diff(xy[:, 0])) > projection.whole[2]) + 1  # over the edge
        look = track.colour, track.width, 1.7 * track.width
        lines.append((*np.insert(xy, jumps, np.nan, axis=0).T.copy(), *look))
    layers = {"tracks": lines, "marks": marks}
    return {
        name: tuple(map(list, zip(*rows, strict=True))) for name, rows in layers.items() if rows
    }
