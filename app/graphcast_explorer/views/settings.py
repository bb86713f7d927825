"""Declared parameters, from which the widgets and the link's words follow."""

from types import SimpleNamespace
from typing import Any, ClassVar

import panel as pn
import param

from graphcast_explorer.plots.controls import dropdown, number_box, styled
from graphcast_explorer.style import TIGHT

PASSING = -1  # the precedence of a parameter that has no widget and that a link leaves out
Offers = dict[str, tuple[dict[str, Any], Any]]
"""For each setting whose options depend on the session: the options by label, and the default."""


class Given(SimpleNamespace):
    """The values that a figure may depend on: its own settings, and those named in `reads`."""


class PlaceSetting(param.Parameter):
    """A latitude and longitude, or None. It is in the link, but has no widget."""


class NumberSetting(param.Number):
    """Any number that is typed in, or None for the figure's own choice."""


class Settings(param.Parameterized):
    """Every parameter is a setting, unless its precedence is `PASSING`."""

    refusal = param.String(precedence=PASSING, doc="Why what was typed was not taken.")

    as_buttons: ClassVar[tuple[str, ...]] = ()  # Selectors that are not to be dropdowns

    def __init__(self, **values: Any) -> None:
        super().__init__(**values)
        self.defaults = {
            name: type(self).param[name].default
            for name in self.param
            if name != "name" and self.param[name].precedence != PASSING
        }
        self._widgets: dict[str, pn.widgets.Widget] = {}

    def offers(self, given: Given) -> Offers:
        return {}

    def changed(self) -> list[str]:
        return [name for name, default in self.defaults.items() if getattr(self, name) != default]

    @property
    def typed(self) -> list[str]:
        """The settings that are typed in, and so can have a `refusal`."""
        return [name for name in self.defaults if isinstance(self.param[name], NumberSetting)]

    def reset(self) -> None:
        self.param.update(self.defaults)

    def take_offers(self, given: Given) -> None:
        """Keep each choice that was made on purpose and is still on offer."""
        for name, (options, default) in self.offers(given).items():
            parameter: Any = self.param[name]
            value, offered = getattr(self, name), list(options.values())
            chosen = value if isinstance(parameter, param.ListSelector) else [value]
            is_offered = all(one in offered for one in chosen)
            if is_offered and parameter.names == options and self.defaults[name] == default:
                continue
            is_kept = is_offered and value != self.defaults[name]
            self.defaults[name] = default
            setattr(self, name, value if is_kept else default)
            parameter.objects = options

    def widgets(self, hidden: set[str]) -> list[pn.widgets.Widget]:
        """Return a widget for each Selector, Boolean and number, in the order of declaration."""
        for name in self.defaults:
            parameter = self.param[name]
            if name not in self._widgets and isinstance(parameter, _WITH_A_WIDGET):
                self._widgets[name] = _widget_for(parameter, name in self.as_buttons)
        for name, widget in self._widgets.items():
            widget.visible = name not in hidden
            if isinstance(widget, pn.widgets.Select):
                widget.width = min(270, 38 + 7 * max([6, *map(len, widget.labels)]))
            elif isinstance(widget, pn.widgets.CheckButtonGroup):
                # They stay among the options, so that each returns as it was left.
                widget.styles = {
                    f"--button-{n}": "none" if f"{name}.{option}" in hidden else "initial"
                    for n, option in enumerate(widget.values, 1)
                }
        return list(self._widgets.values())


_WITH_A_WIDGET = param.Selector, param.Boolean, NumberSetting


def _widget_for(parameter: param.Parameter, as_buttons: bool) -> pn.widgets.Widget:
    look: dict[str, Any] = {"margin": 5, "align": "center", "css_classes": [parameter.name]}
    if isinstance(parameter, param.Boolean):
        return styled(pn.widgets.Checkbox, parameter, **look)
    if isinstance(parameter, NumberSetting):
        return number_box(parameter, 100, **look)
    if isinstance(parameter, param.ListSelector):
        numbers = all(isinstance(option, int) for option in parameter.objects)
        return styled(pn.widgets.CheckButtonGroup, parameter, TIGHT if numbers else "", **look)
    if as_buttons:
        return styled(pn.widgets.RadioButtonGroup, parameter, **look)
    return dropdown(parameter, 100, **look)
