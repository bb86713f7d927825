"""How does the model do on cyclones, atmospheric rivers and extremes?"""

from graphcast_explorer.views.events.view import EventsView

__all__ = ["EventsView"]
