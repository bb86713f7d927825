"""Where, when and at what scales is the model wrong?"""

from graphcast_explorer.views.errors.view import ErrorsView

__all__ = ["ErrorsView"]
