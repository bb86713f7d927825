"""Look inside the network, and change what happens there.

`graphcast.probe.shapes` has the PyVista objects. It is left out here, since PyVista loads slowly.
"""

from graphcast.probe.anatomy import build_graph, census, feeders, reach, reachable_points
from graphcast.probe.arguments import column_of as column_of
from graphcast.probe.changes import Scale, Silence, Skip
from graphcast.probe.decoding import decode_early as decode_early
from graphcast.probe.dynamics import Butterfly, Heating, Vortex, Warming
from graphcast.probe.experiments import effect, side_by_side as side_by_side
from graphcast.probe.gradients import (
    Target as Target,
    influence,
    per_stddev as per_stddev,
    sensitivity as sensitivity,
)
from graphcast.probe.increments import Add, Bump, Increment as Increment
from graphcast.probe.latents import (
    linear_probe,
    messages_by_level,
    principal_components,
    similarity,
)
from graphcast.probe.presets import (
    PRESETS,
    Preset as Preset,
    pattern_correlation,
    simulated_response,
)
from graphcast.probe.steady import Steady as Steady
from graphcast.probe.theory import Finding as Finding, findings
from graphcast.probe.tracing import messages_into as messages_into, trace as trace

# These are public. The other names serve the page, and may change.
__all__ = [
    "PRESETS",
    "Add",
    "Bump",
    "Butterfly",
    "Heating",
    "Scale",
    "Silence",
    "Skip",
    "Vortex",
    "Warming",
    "build_graph",
    "census",
    "effect",
    "feeders",
    "findings",
    "influence",
    "linear_probe",
    "messages_by_level",
    "pattern_correlation",
    "principal_components",
    "reach",
    "reachable_points",
    "similarity",
    "simulated_response",
]
