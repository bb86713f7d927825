"""Draw forecasts and their scores with Matplotlib."""

from graphcast.plot.coastlines import coastline_degrees as coastline_degrees
from graphcast.plot.cyclones import tracks
from graphcast.plot.diagnostics import ranks, spectrum
from graphcast.plot.maps import difference, map
from graphcast.plot.meteograms import meteogram
from graphcast.plot.scales import (
    BRIGHTNESS as BRIGHTNESS,
    ERROR_COLOURS as ERROR_COLOURS,
    FIRING as FIRING,
    MESH_LEVELS as MESH_LEVELS,
    MISSING as MISSING,
    PROBABILITY as PROBABILITY,
    TRUE_COLOUR as TRUE_COLOUR,
    ColourScale as ColourScale,
    palette as palette,
)
from graphcast.plot.scores import scorecard, skill

# These are public. The other names serve the page, and may change.
__all__ = ["difference", "map", "meteogram", "ranks", "scorecard", "skill", "spectrum", "tracks"]
