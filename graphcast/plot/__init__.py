"""Draw forecasts and their scores with Matplotlib."""

from graphcast.plot.coastlines import coastline_degrees
from graphcast.plot.cyclones import tracks
from graphcast.plot.diagnostics import ranks, spectrum
from graphcast.plot.maps import difference, map
from graphcast.plot.meteograms import meteogram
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

# These are public. The other names serve the page, and may change.
__all__ = ["difference", "map", "meteogram", "ranks", "scorecard", "skill", "spectrum", "tracks"]
