"""How does learning through a rollout work, in miniature?"""

from graphcast_explorer.views.lorenz96.view import LorenzView

__all__ = ["LorenzView"]
