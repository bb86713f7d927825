"""Look inside the network, and change what happens there.

`graphcast.probe.shapes` has the PyVista objects. It is left out here, since PyVista loads slowly.
"""

from graphcast.probe.anatomy import build_graph, census, feeders, reach, reachable_points
from graphcast.probe.changes import Bump, Scale, Silence, Skip
from graphcast.probe.experiments import effect
from graphcast.probe.gradients import influence
from graphcast.probe.latents import (
    linear_probe,
    messages_by_level,
    principal_components,
    similarity,
)

__all__ = [
    "Bump",
    "Scale",
    "Silence",
    "Skip",
    "build_graph",
    "census",
    "effect",
    "feeders",
    "influence",
    "linear_probe",
    "messages_by_level",
    "principal_components",
    "reach",
    "reachable_points",
    "similarity",
]
