"""Training a GraphCast on any global weather."""

from graphcast.train.loop import train

__all__ = ["train"]
