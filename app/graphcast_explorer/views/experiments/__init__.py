"""The Experiments tab: what changes if I change this, and what does a forecast depend on?"""

from graphcast_explorer.views.experiments.view import ExperimentsView

__all__ = ["ExperimentsView"]
