"""Draw forecasts, their scores and the inside of the network with Matplotlib."""

from typing import TYPE_CHECKING

from graphcast._util.lazy_imports import import_on_first_use

if TYPE_CHECKING:  # only the figures of the inside need torch
    from graphcast.plot.coastlines import coastline_degrees
    from graphcast.plot.cyclones import tracks
    from graphcast.plot.diagnostics import ranks, spectrum
    from graphcast.plot.gradients import attribution, percent_shares, sensitivity
    from graphcast.plot.graphs import mesh, messages, node_field, nodes
    from graphcast.plot.maps import difference, map
    from graphcast.plot.meteograms import meteogram
    from graphcast.plot.overlays import contour_interval, full_wind
    from graphcast.plot.scales import (
        BRIGHTNESS,
        ERROR_COLOURS,
        FIRING,
        MESH_LEVELS,
        MISSING,
        PROBABILITY,
        TRUE_COLOUR,
        ColourScale,
        palette,
    )
    from graphcast.plot.scores import scorecard, skill
else:
    __getattr__, __dir__ = import_on_first_use(__name__)

# These are public. The other names serve the page, and may change.
__all__ = [
    "attribution",
    "difference",
    "map",
    "mesh",
    "messages",
    "meteogram",
    "nodes",
    "ranks",
    "scorecard",
    "sensitivity",
    "skill",
    "spectrum",
    "tracks",
]
