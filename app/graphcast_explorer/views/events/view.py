"""The choice of event."""

from typing import Any

import param

from graphcast_explorer.views.base import View
from graphcast_explorer.views.events.cyclone_errors import CycloneErrors
from graphcast_explorer.views.events.cyclones import Cyclones
from graphcast_explorer.views.events.extremes import Cold, Heat
from graphcast_explorer.views.events.rivers import Rivers

FIGURES = {
    "Cyclones": Cyclones,
    "Cyclone errors": CycloneErrors,
    "Atmospheric rivers": Rivers,
    "Heat": Heat,
    "Cold": Cold,
}


class EventsView(View):
    mode: Any = param.Selector(objects=list(FIGURES), check_on_set=False)

    kinds, as_buttons = FIGURES, ("mode",)
