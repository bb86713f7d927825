"""The dashboard: `Explorer()` in a notebook cell, or `graphcast-explorer` in a terminal."""

from graphcast_explorer.explorer import Explorer

__all__ = ["Explorer"]
