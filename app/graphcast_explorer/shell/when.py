"""Choosing among the usable initial times: from a list, or from a calendar if there are many."""

import numpy as np
import panel as pn
import param

from graphcast.weather import format_time
from graphcast_explorer.session.state import Session
from graphcast_explorer.style import WIDGETS

LONGEST_LIST = 500
LABEL = "Initial time (UTC)"
_CALENDAR = """
.flatpickr-calendar { width: 308px; z-index: 1000; }
.bk-input { padding: 0 8px; }
.flatpickr-day.selected { background: var(--primary-color) !important; border: none; }
"""


class InitialTime(pn.viewable.Viewer):
    def __init__(self, state: Session) -> None:
        super().__init__()
        self._state, self._showing = state, False
        self._days = self._offered = state.times[:0]
        wide = {"sizing_mode": "stretch_width", "stylesheets": [WIDGETS]}
        self._list = pn.widgets.Select(label=LABEL, **wide)
        self._day = pn.widgets.DatePicker(
            label="Initial date",
            width=104,
            margin=(5, 4, 5, 10),
            stylesheets=[WIDGETS, _CALENDAR],
            css_classes=["day"],
        )
        self._hour = pn.widgets.Select(
            label="UTC", width=76, margin=(5, 0), stylesheets=[WIDGETS, _CALENDAR]
        )
        self._calendar = pn.Row(self._day, self._hour, styles={"z-index": "10"})
        for select in self._list, self._hour:
            select.param.watch(self._on_time, "value")
        self._day.param.watch(self._on_day, "value")
        state.param.watch(self._show, ["times", "init"])
        self._show()

    def __panel__(self) -> pn.Column:
        return pn.Column(self._list, self._calendar, sizing_mode="stretch_width")

    def _on_time(self, event: param.parameterized.Event) -> None:
        if not self._showing:
            self._state.init = event.new

    def _on_day(self, event: param.parameterized.Event) -> None:
        if self._showing:
            return
        if event.new and len(that_day := self._on(np.datetime64(event.new))):
            same_hour = np.datetime64(event.new) + (self._state.init - _day_of(self._state.init))
            self._state.init = that_day[abs(that_day - same_hour).argmin()]
        self._show()

    def _on(self, day: np.datetime64) -> np.ndarray:
        return self._state.times[self._days == day]

    def _show(self, *_: object) -> None:
        times, init = self._state.times, self._state.init
        many = len(times) > LONGEST_LIST
        self._showing = True
        try:
            self._list.param.update(visible=not many, disabled=not len(times))
            self._calendar.visible = many
            if times is not self._offered:
                self._offered, self._days = times, times.astype("datetime64[D]")
                self._list.options = {} if many else {format_time(time): time for time in times}
                if many:
                    self._bound_the_calendar()
            if not isinstance(init, np.datetime64) or init not in times:
                return
            if many:
                self._day.value = _day_of(init).item()
                hours = {format_time(time)[-5:]: time for time in self._on(_day_of(init))}
                self._hour.param.update(options=hours, value=init)
            else:
                self._list.value = init
        finally:
            self._showing = False

    def _bound_the_calendar(self) -> None:
        first, last = self._days[[0, -1]]
        self._day.param.update(
            start=first.item(),
            end=last.item(),
            value=_day_of(self._state.init).item(),
            disabled_dates=np.setdiff1d(np.arange(first, last), self._days).tolist(),
        )


def _day_of(time: np.datetime64) -> np.datetime64:
    return time.astype("datetime64[D]")
