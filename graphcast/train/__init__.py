"""Train either network on any global weather, with `train` or in a loop of your own."""

from graphcast.model.loss import Loss
from graphcast.train.setup import train
from graphcast.train.windows import Windows

__all__ = ["Loss", "Windows", "train"]
