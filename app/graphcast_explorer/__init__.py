"""The dashboard: `Explorer()` in a notebook cell, or `graphcast-explorer` in a terminal."""

import os
import warnings

# Read when torch loads. Threads that spin while they wait fight the drawing for the same cores.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", "IProgress not found")  # from a widget that Panel imports
    from graphcast_explorer.explorer import Explorer
    from graphcast_explorer.talks.talk import TOUR, WEATHERNEXT2_TOUR

__all__ = ["TOUR", "WEATHERNEXT2_TOUR", "Explorer"]
