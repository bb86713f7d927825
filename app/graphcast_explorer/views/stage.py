"""The layout of a tab: its toolbar, one figure or one enlarged panel, and the caption."""

from collections.abc import Callable, Collection

import panel as pn

from graphcast.graph import Place
from graphcast_explorer.plots.controls import Notice, Part, button, dropdown, toolbar
from graphcast_explorer.session.state import Session
from graphcast_explorer.style import PANEL, TEXT
from graphcast_explorer.views.figure import AMID, FILL, Caption, Figure

_SHOWN = {"min-width": "0", "content-visibility": "visible", "visibility": "inherit"}
_PUT_AWAY = _SHOWN | {"content-visibility": "hidden", "visibility": "hidden"}
_CALM = {"--alarm": TEXT, "--alarm-ground": PANEL}  # a question is no failure
_ALARMED = dict.fromkeys(_CALM, "inherit")  # Bokeh keeps a style that is only left out


class Stage:
    def __init__(
        self,
        problem: Notice,
        caption: Notice,
        try_again: Callable[[], None],
        press: Callable[[], None],
    ) -> None:
        self._problem, self._caption = problem, caption
        self._retry = button("", try_again, 130, margin=5)
        # All figures share one button, so that a click just after choosing another is not lost.
        self.action = button("", press, 140, color="primary", margin=5)
        self.credit = Notice(font_size="12px", margin="0 10px 2px")
        self.remark = Notice(**AMID)
        self.heading = Notice(
            font_weight="600",
            color=TEXT,
            text_align="right",
            margin="auto 8px",
            flex="1 0 max-content",
        )
        self._alarm = pn.Row(problem, sizing_mode="stretch_width")
        self._toolbar, self._header = toolbar(), pn.Column(sizing_mode="stretch_width")
        # Panel would make it as wide as all of the toolbar's controls in one row.
        self._figure, self._body = pn.Column(**FILL), pn.Column(**FILL, styles=_SHOWN)
        self._built: dict[Figure, tuple[list[Part], Part]] = {}
        self._pickers: dict[str, pn.widgets.Widget] = {}
        self.layout = pn.Column(
            self._alarm, self._body, **FILL, margin=(6, 10, 0, 10), css_classes=["view"]
        )

    def prepare(self, figure: Figure, place: Place | None) -> None:
        """Build a figure when it is first chosen, and mark the picked place on its maps."""
        if figure not in self._built:
            layout = figure.build()
            self._built[figure] = figure.header(), layout
        for frame in figure.frames.values():
            frame.mark(place)

    def show(
        self,
        figure: Figure,
        controls: list[Part],
        header: list[Part],
        enlarged: str,
        caption: Caption,
        remark: str | None,
    ) -> None:
        """A `remark` stands in the figure's place."""
        own_header, layout = self._built[figure]
        large = figure.frames.get(enlarged)
        large = large if large and large.visible else None
        if isinstance(caption, dict):
            said = (text for of, text in caption.items() if not large or enlarged in of.split())
            caption = " ".join(filter(None, said))
        if figure.actions:
            self.action.label, controls = figure.actions[figure.is_busy], [*controls, self.action]
        for frame in figure.frames.values():
            frame.set_enlarged(frame is large)
        self._caption.text, self.remark.text = caption, remark or ""
        self._body.styles = _SHOWN
        _fill(self._toolbar, [self.heading] if large else [*controls, self.heading])
        _fill(self._header, [*header, *own_header])
        # Out of the page and not just hidden, since the browser lays out hidden plots too.
        _fill(self._figure, [large or layout] if remark is None else [self.remark])
        _fill(self._body, [self._toolbar, self._header, self._figure, self._caption, self.credit])

    def offer_retry(self, question: str, has_failed: bool) -> None:
        """Put a button beside the problem: with the `question`'s label, or else to try again."""
        self._retry.param.update(
            label=question or "Try again", color="primary" if question else "default"
        )
        self._alarm.styles = _CALM if question else _ALARMED
        _fill(self._alarm, [self._problem, *([self._retry] if question or has_failed else [])])

    def label(self, scene: int, is_waiting: bool) -> None:
        """Tell the browser's cache of frames which settings these are, and if more is to come."""
        self.layout.tags = [scene, "waiting" if is_waiting else "drawn"]

    def put_away(self) -> None:
        """Hide what may go out of date. Its plots stay in the page, since building them is slow."""
        self._body.styles = _PUT_AWAY

    def clear(self) -> None:
        _fill(self._body, [])

    def field_pickers(self, state: Session, read: Collection[str]) -> list[Part]:
        """Return the session's own widgets for the field and level, if the figure reads them."""
        name = next((name for name in ("field", "variable") if name in read), None)
        if name is None:
            return []
        for chosen, width, css in (name, 190, "variable"), ("level", 102, "level"):
            if chosen not in self._pickers:
                look = {"margin": 5, "align": "center", "css_classes": [css]}
                self._pickers[chosen] = dropdown(state.param[chosen], width, **look)
        self._pickers["level"].visible = "level" in read and state.is_aloft(getattr(state, name))
        return [self._pickers[name], self._pickers["level"]]


def _fill(layout: pn.layout.ListPanel, parts: list[Part]) -> None:
    shown = [pn.panel(part) for part in parts]
    if layout.objects != shown:
        layout[:] = shown
