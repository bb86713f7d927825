"""What changes if I cut this, and what does this forecast depend on?"""

from graphcast_explorer.views.experiments.view import ExperimentsView

__all__ = ["ExperimentsView"]
