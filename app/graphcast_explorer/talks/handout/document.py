"""A handout's HTML: its stops' words and credits, its scripts and its recorded views."""

import json
import re
from html import escape
from pathlib import Path
from string import Template

from graphcast._util import starting_with, write_time
from graphcast.cloud import format_size
from graphcast_explorer import shell, style
from graphcast_explorer.panel_workarounds import bundled_scripts
from graphcast_explorer.shell.screen import Screen
from graphcast_explorer.shell.tourbar import WORDS_CSS
from graphcast_explorer.talks.handout.packing import Blobs
from graphcast_explorer.talks.handout.recording import Recording
from graphcast_explorer.talks.navigation import Navigator
from graphcast_explorer.talks.prose import headed
from graphcast_explorer.views.timeline import Timeline

STATED_BYTES = 100e6  # a larger file's size is stated first
_TEMPLATE = Template(style.read_beside(__file__, "handout.html"))
HANDOUT = starting_with("a web page of a talk", "\n".join(_TEMPLATE.template.split("\n")[:2]))


class Handout:
    def __init__(self) -> None:
        self._blobs = Blobs()
        self._libraries = [self._blobs.text(script) for script in bundled_scripts()]
        self._stops: list[tuple[str, str, str, str, Recording]] = []
        self._title = ""

    def add(
        self, navigator: Navigator, timeline: Timeline, same_view: bool = False
    ) -> Recording | None:
        """Add the view on screen, with the words of its stop. Return what is left to record."""
        screen, talk = navigator.screen, navigator.talk
        state, view = screen.state, screen.view
        stop = talk.stops[screen.stop - 1] if screen.stop else None
        recording = self._stops[-1][-1] if same_view else Recording(view, timeline, self._blobs)
        title, html = (stop.title(state), stop.html(state)) if stop else (screen.tab, "")
        self._stops.append((stop.name if stop else "", title, html, _credit(screen), recording))
        self._title = self._title or (talk.title(state) if stop else view.subject)
        return None if same_view else recording

    @property
    def large_size(self) -> str:
        """A sentence on its size with the view that is being recorded, if that has to be stated."""
        size = self._blobs.size + self._stops[-1][-1].bytes_to_come
        return f"The web page will be about {format_size(size)}" if size > STATED_BYTES else ""

    def write(self, path: Path) -> None:
        count, sections = len(self._stops), []
        for number, (name, title, html, credit, recording) in enumerate(self._stops, 1):
            words = headed(title, f"{number} / {count}" if count > 1 else "", html)
            sections.append(
                f'<section data-scene="{recording.scene}" data-name="{escape(name)}">{words}'
                f"<small>{escape(credit)}</small></section>"
            )
        blobs = [
            f'<script type="application/gzip" id="blob{number}">{packed}</script>\n'
            for number, packed in enumerate(self._blobs.packed)
        ]
        # The script follows the first stop's blobs, so that it can begin while the rest is read.
        early = self._stops[0][-1].scene + 1
        page = re.sub(
            r":host(?:\((\.\w+)\))?", r".page\1", style.read_beside(style.__file__, "page.css")
        )
        scripts = style.read_beside(shell.__file__, "bokeh_workarounds.js")
        scripts += style.read_beside(__file__, "unpack.js", "scene.js", "handout.js")
        head = _TEMPLATE.substitute(
            title=escape(self._title),
            css=page + WORDS_CSS + style.read_beside(__file__, "handout.css"),
            font=style.FONT,
            sections="\n".join(sections),
            blobs="".join(blobs[:early]),
            libraries=json.dumps(self._libraries),
            scripts=scripts,
        )
        with path.open("w", encoding="utf-8", newline="\n") as stream:
            stream.writelines([head, *blobs[early:]])


def _credit(screen: Screen) -> str:
    """Return what the view is made from, and whose that is."""
    state, view = screen.state, screen.view
    if state.stored or not state.run or screen.tab == "Lorenz 96":
        return f"{view.subject} {state.credit if state.stored else ''}".strip()
    download = state.catalogue.models[state.model].download
    model = f"{state.model} ({download.licence})" if download else state.model
    facts = f"Model: {model} · Data: {state.data} · Initial time: {write_time(state.init)}"
    return " · ".join(filter(None, [facts, state.credit]))
