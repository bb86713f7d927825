"""Draw forecasts and their scores with Matplotlib."""

from graphcast.plot.coastlines import coastline_degrees as coastline_degrees
from graphcast.plot.scales import (
    BRIGHTNESS as BRIGHTNESS,
    FIRING as FIRING,
    MESH_LEVELS as MESH_LEVELS,
    MISSING as MISSING,
    PROBABILITY as PROBABILITY,
    TRUE_COLOUR as TRUE_COLOUR,
    Scale as Scale,
    palette as palette,
)
