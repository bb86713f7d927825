"""Look inside the network, and change what happens there.

`graphcast.probe.shapes` has the PyVista objects. It is left out here, since PyVista loads slowly.
"""

from graphcast.model.changes import Hook, Noise, ShiftNoise
from graphcast.model.signals import Signal
from graphcast.probe import identities
from graphcast.probe.arguments import column_of
from graphcast.probe.changes.ablations import Scale, Silence, Skip
from graphcast.probe.changes.dynamics import Butterfly, Heating, Vortex, Warming
from graphcast.probe.changes.increments import Add, Bump, Increment
from graphcast.probe.changes.patching import Patch
from graphcast.probe.changes.steady import Steady
from graphcast.probe.changes.steering import Steer
from graphcast.probe.experiments.noise import noise_effects
from graphcast.probe.experiments.presets import (
    PRESETS,
    Preset,
    pattern_correlation,
    simulated_response,
)
from graphcast.probe.experiments.runs import effect, side_by_side
from graphcast.probe.experiments.theory import Finding, findings, theory_of
from graphcast.probe.features.activation_store import open_activations
from graphcast.probe.features.activations import collect, layout, read_out
from graphcast.probe.features.dictionary import NODES_SEEN, Dictionary
from graphcast.probe.features.matches import CLEAR, match_features, usual_fields
from graphcast.probe.features.regression import linear_probe
from graphcast.probe.gradients.sensitivity import (
    differentiate,
    influence,
    per_stddev,
    strongest_input,
)
from graphcast.probe.gradients.targets import Target
from graphcast.probe.gradients.training_loss import backpropagate
from graphcast.probe.tracing.anatomy import (
    build_graph,
    census,
    feeders,
    reach,
    reachable_points,
    summary,
)
from graphcast.probe.tracing.attention import attention
from graphcast.probe.tracing.decoding import decode_early
from graphcast.probe.tracing.following import follow, stage_of
from graphcast.probe.tracing.latents import messages_by_level, principal_components, similarity
from graphcast.probe.tracing.nodes import on_nodes
from graphcast.probe.tracing.recording import trace

# These are public. The other names serve the page, and may change.
__all__ = [
    "PRESETS",
    "Add",
    "Bump",
    "Butterfly",
    "Dictionary",
    "Heating",
    "Hook",
    "Noise",
    "Patch",
    "Scale",
    "ShiftNoise",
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
    "noise_effects",
    "on_nodes",
    "open_activations",
    "pattern_correlation",
    "principal_components",
    "reach",
    "reachable_points",
    "similarity",
    "simulated_response",
    "stage_of",
    "summary",
    "theory_of",
]
