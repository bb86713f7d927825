"""The Layers tab: what happens inside, layer by layer?"""

from graphcast_explorer.views.layers.view import LayersView

__all__ = ["LayersView"]
