"""The dashboard: `Explorer()` in a notebook cell, or `graphcast-explorer` in a terminal."""

import warnings

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", "IProgress not found")  # from a widget that Panel imports
    from graphcast_explorer.explorer import Explorer

__all__ = ["Explorer"]
