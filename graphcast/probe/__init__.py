"""Look inside the network, and change what happens there.

`graphcast.probe.shapes` has the PyVista objects. It is left out here, since PyVista loads slowly.
"""

from graphcast.model.changes import Hook
from graphcast.model.signals import Signal
from graphcast.probe import identities as identities
from graphcast.probe.activation_store import open_activations
from graphcast.probe.activations import collect as collect, layout as layout, read_out as read_out
from graphcast.probe.anatomy import build_graph, census, feeders, reach, reachable_points
from graphcast.probe.arguments import column_of as column_of
from graphcast.probe.changes import Scale, Silence, Skip
from graphcast.probe.decoding import decode_early as decode_early
from graphcast.probe.dictionary import NODES_SEEN as NODES_SEEN, Dictionary
from graphcast.probe.dynamics import Butterfly, Heating, Vortex, Warming
from graphcast.probe.experiments import effect, side_by_side as side_by_side
from graphcast.probe.feature_matches import match_features, usual_fields as usual_fields
from graphcast.probe.gradients import (
    differentiate as differentiate,
    influence,
    per_stddev as per_stddev,
)
from graphcast.probe.increments import Add, Bump, Increment as Increment
from graphcast.probe.latents import (
    messages_by_level,
    principal_components,
    similarity,
)
from graphcast.probe.nodes import on_nodes
from graphcast.probe.patching import Patch
from graphcast.probe.presets import (
    PRESETS,
    Preset as Preset,
    pattern_correlation,
    simulated_response,
)
from graphcast.probe.regression import linear_probe
from graphcast.probe.steady import Steady as Steady
from graphcast.probe.steering import Steer
from graphcast.probe.targets import Target as Target
from graphcast.probe.theory import Finding as Finding, findings
from graphcast.probe.tracing import messages_into as messages_into, trace as trace

# These are public. The other names serve the page, and may change.
__all__ = [
    "PRESETS",
    "Add",
    "Bump",
    "Butterfly",
    "Dictionary",
    "Heating",
    "Hook",
    "Patch",
    "Scale",
    "Signal",
    "Silence",
    "Skip",
    "Steer",
    "Vortex",
    "Warming",
    "build_graph",
    "census",
    "effect",
    "feeders",
    "findings",
    "influence",
    "linear_probe",
    "match_features",
    "messages_by_level",
    "on_nodes",
    "open_activations",
    "pattern_correlation",
    "principal_components",
    "reach",
    "reachable_points",
    "similarity",
    "simulated_response",
]
