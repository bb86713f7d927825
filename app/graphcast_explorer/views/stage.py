"""The layout of a tab: its toolbar, one figure or one enlarged panel, and the caption."""

from collections.abc import Callable, Collection

import panel as pn

from graphcast.graph import Place
from graphcast_explorer.analysis.fields import in_plain_words
from graphcast_explorer.plots.controls import Notice, Part, Way, Ways, button, dropdown, toolbar
from graphcast_explorer.plots.player import Player
from graphcast_explorer.session.state import Session
from graphcast_explorer.style import FILL, PANEL, SHRINKS, STACKS, TEXT, when_stacked
from graphcast_explorer.views.figure import Caption, Figure

_SHOWN = {"min-width": "0", "content-visibility": "visible", "visibility": "inherit"}
_PUT_AWAY = _SHOWN | {"content-visibility": "hidden", "visibility": "hidden"}
_CALM = {"--alarm": TEXT, "--alarm-ground": PANEL}  # a question is no failure
_ALARMED = dict.fromkeys(_CALM, "inherit")  # Bokeh keeps a style that is only left out
# A shadow at the foot says that more follows. The end of the content covers it.
_SCROLLS = when_stacked(""":host { overflow: hidden auto; width: 100% !important;
  height: 100% !important; margin: 0 !important; padding: 4px;
  background: linear-gradient(transparent, var(--paper) 50%) bottom / 100% 48px no-repeat local,
    linear-gradient(transparent, var(--faint) 250%) bottom / 100% 24px no-repeat; }""")
_HEADING = when_stacked(":host { flex: 1 0 90% !important; text-align: left !important; }")


class Stage:
    def __init__(
        self,
        problem: Notice,
        caption: Notice,
        press: Callable[[], None],
        cancel: Callable[[], None],
    ) -> None:
        self.problem, self.caption = problem, caption
        self._mends, self._onward = Ways(align="center"), Ways(align="center")
        # All figures share these, so that a click just after choosing another is not lost.
        self.action = button("", press, 130, color="primary", margin=5)
        self.stop = button("Stop", cancel, 56, margin=5)
        self.credit = Notice(font_size="12px", margin="0 10px 2px")
        self.remark = Notice(margin="12px 0", padding="0 40px", text_align="center")
        self.heading = Notice(
            css=_HEADING,
            font_weight="600",
            color=TEXT,
            text_align="right",
            margin="auto 8px",
            flex="1 0 max-content",
        )
        wide = {"sizing_mode": "stretch_width", "stylesheets": [SHRINKS, STACKS]}
        self._alarm = pn.Row(self.problem, self._mends, **wide)
        self._toolbar, self._header = toolbar(), pn.Column(**wide)
        self._stand_in = pn.Column(self.remark, self._onward, styles={"margin": "auto 0"}, **wide)
        # Panel would make it as wide as all of the toolbar's controls in one row.
        self._figure, self._body = pn.Column(**FILL), pn.Column(**FILL, styles=_SHOWN)
        self._built: dict[Figure, tuple[list[Part], Part]] = {}
        self._pickers: dict[str, pn.widgets.Widget] = {}
        self.layout = pn.Column(
            self._alarm,
            self._body,
            sizing_mode="stretch_both",
            margin=(6, 10, 0, 10),
            css_classes=["view"],
            stylesheets=[_SCROLLS, SHRINKS],
        )

    def prepare(self, figure: Figure, place: Place | None) -> None:
        """Build a figure when it is first chosen, and mark the picked place on its maps."""
        if figure not in self._built:
            layout = figure.build()
            self._built[figure] = figure.header(), layout
        for frame in figure.frames.values():
            frame.mark(place)
        figure.take_aim()

    @property
    def player(self) -> Player | None:
        """The player above the figure, if it has one."""
        return next((p for p in self._header if isinstance(p, Player) and p.visible), None)

    def show(
        self,
        figure: Figure,
        controls: list[Part],
        header: list[Part],
        enlarged: str,
        caption: Caption,
        remark: str | None,
    ) -> None:
        """A `remark` stands in the figure's place. A panel is enlarged only while it is drawn."""
        own_header, layout = self._built[figure]
        large = figure.frames.get(enlarged)
        large = large if large and large.visible and remark is None else None
        if isinstance(caption, dict):
            shown = {enlarged} if large else {n for n, f in figure.frames.items() if f.visible}
            said = (text for of, text in caption.items() if shown.intersection(of.split()))
            caption = " ".join(filter(None, said))
        # A way on stands in for it.
        if figure.action and not self._onward.offered:
            self.action.param.update(label=figure.action, disabled=figure.is_busy)
            self.stop.visible, controls = figure.is_busy, [*controls, self.action, self.stop]
        for frame in figure.frames.values():
            frame.set_enlarged(frame is large)
        self.caption.text, self.remark.text = in_plain_words(caption), in_plain_words(remark or "")
        self._body.styles = _SHOWN
        _fill(self._toolbar, [self.heading] if large else [*controls, self.heading])
        _fill(self._header, [*header, *own_header] if remark is None else header)
        # Out of the page and not just hidden, since the browser lays out hidden plots too.
        _fill(self._figure, [large or layout] if remark is None else [self._stand_in])
        _fill(self._body, [self._toolbar, self._header, self._figure, self.caption, self.credit])

    def offer(self, ways: list[Way], is_a_question: bool) -> None:
        """Put the ways on beside the problem if there is one, and otherwise under the remark."""
        self._mends.offer(ways if self.problem.text else [])
        self._onward.offer([] if self.problem.text else ways)
        self._alarm.styles = _CALM if is_a_question else _ALARMED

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
        for chosen, width, css in (name, 168, "variable"), ("level", 98, "level"):
            if chosen not in self._pickers:
                look = {"margin": 5, "align": "center", "css_classes": [css]}
                self._pickers[chosen] = dropdown(state.param[chosen], width, **look)
        self._pickers["level"].visible = "level" in read and state.is_aloft(getattr(state, name))
        return [self._pickers[name], self._pickers["level"]]


def _fill(layout: pn.layout.ListPanel, parts: list[Part]) -> None:
    shown = [pn.panel(part) for part in parts]
    if layout.objects != shown:
        layout[:] = shown
