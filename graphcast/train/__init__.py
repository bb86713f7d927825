"""Train a GraphCast on any global weather."""

from graphcast.train.setup import train

__all__ = ["train"]
