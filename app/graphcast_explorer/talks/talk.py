"""A talk, which is a Markdown file: a heading, a link and some text for each stop."""

import json
import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from itertools import pairwise
from pathlib import Path
from typing import Self
from zlib import crc32

from markdown_it.common.utils import unescapeAll
from markdown_it.token import Token

from graphcast import InputError
from graphcast_explorer.session.state import Session
from graphcast_explorer.shell.screen import TABS
from graphcast_explorer.talks import names, url
from graphcast_explorer.talks.prose import MARKDOWN, as_html, as_text

TOUR = Path(__file__).with_name("tour.md")
WEATHERNEXT2_TOUR = TOUR.with_name("tour-weathernext2.md")
LARGEST_BYTES = 1_000_000
_LINK = re.compile(r"\[[^]]*\]\s*\(\s*<?(?P<to>.*?)>?\s*\)|<?(?P<bare>https?://\S+?)>?")
_NAME = re.compile(r"\s*(?<!\\)\{#([^}]*)\}$")
_FRONT_MATTER = re.compile(r"\A---\n\w+:.*?\n(---|\.\.\.)$", re.S | re.M)
_LOOSE_HEADING = re.compile(r"^(##(?!#)|#(?=\s))[^\S\n]*", re.M)  # with an odd space, or none


class _Mistake(Exception):
    """Has the number of a line, counting from 0, and what is wrong there."""


@dataclass(frozen=True, eq=False)
class Stop:
    heading: Token
    body: list[Token]
    link: str  # the whole query of its view, which may have come from earlier stops
    line: int  # of its own link, or else 0
    name: str  # for links, if its heading ends in one, as in {#mesh}

    def title(self, state: Session) -> str:
        return as_text(self.heading, state)

    def html(self, state: Session) -> str:
        return as_html(self.body, state)

    @property
    def edition(self) -> str:
        """A few characters that change with its link."""
        return f"{crc32(self.link.encode()):08x}"[:4]


@dataclass(frozen=True, eq=False)
class Talk:
    name: str  # of its file
    heading: Token | None
    stops: tuple[Stop, ...]
    is_the_tour: bool

    @classmethod
    def read(cls, path: str | os.PathLike[str] | None = None) -> Self:
        """Read a talk, or else GraphCast's tour. A mistake raises `InputError` with its line."""
        if not isinstance(path, str | os.PathLike | None):
            raise InputError(f"Expected the path of a talk, got {type(path).__name__}.")
        file = TOUR if path is None else Path(path).expanduser()
        try:
            heading, stops = _parse(_text_of(file))
        except _Mistake as mistake:
            line, problem = mistake.args
            raise InputError(f"{file.name}, line {line + 1}: {problem}") from None
        if not stops:
            raise InputError(f"{file.name} has no stop. Begin each with a line like “## Heading”.")
        return cls(file.name, heading, tuple(stops), path is None)

    def suited(self, has_messages: bool) -> Self:
        """Return the tour that suits this kind of network. A talk of one's own is kept."""
        file = TOUR if has_messages else WEATHERNEXT2_TOUR
        is_the_other = self.is_the_tour and self.name != file.name
        return replace(self.read(file), is_the_tour=True) if is_the_other else self

    def title(self, state: Session) -> str:
        return as_text(self.heading, state) if self.heading else Path(self.name).stem

    def number_of(self, word: str) -> int:
        """Return the stop that a link names or numbers, from 1 on. 0 is none."""
        numbers = {str(n): n for n in range(len(self.stops) + 1)}
        numbers |= {stop.name: n for n, stop in enumerate(self.stops, 1) if stop.name}
        return numbers[word.casefold()]


def _text_of(file: Path) -> str:
    try:
        with file.open("rb") as stream:
            content = stream.read(LARGEST_BYTES + 1)
        if len(content) > LARGEST_BYTES:
            raise InputError(f"{file.name} is over 1 MB, which is too large for a talk.")
        text = content.decode(json.detect_encoding(content))  # any form of Unicode
    except OSError as error:
        raise InputError(f"Cannot read the talk {file.name}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n")
        raise _Mistake(line, "This is not UTF-8 text. Save the file as UTF-8.") from None
    text = "\n".join(line.rstrip() for line in unicodedata.normalize("NFC", text).splitlines())
    text = _FRONT_MATTER.sub(lambda matter: "\n" * matter[0].count("\n"), text)
    return _LOOSE_HEADING.sub(r"\1 ", text)


def _parse(text: str) -> tuple[Token | None, list[Stop]]:
    """Return the title and the stops. A title with text under it is a stop too."""
    lines = text.split("\n")
    links = dict(_view_links(lines))
    tokens = MARKDOWN.parse("\n".join("" if n in links else line for n, line in enumerate(lines)))
    for token in tokens:
        _check_text(token, lines)
    starts = [n for n, token in enumerate(tokens) if _begins_a_stop(token)]
    first = _line(tokens[starts[0]]) if starts else len(lines)
    strays = [*(_line(token) for token in tokens[:1]), *links]
    if starts and min(strays) < first:
        raise _Mistake(min(strays), "This comes before any heading. Put “## Heading” above it.")
    title, stops, link = None, list[Stop](), ""
    for start, end in pairwise([*starts, len(tokens)]):
        span = range(_line(tokens[start]), _line(tokens[end]) if end < len(tokens) else len(lines))
        own = [line for line in links if line in span]
        if own[1:]:
            raise _Mistake(own[1], "A stop has one view. Put “## Heading” above this one.")
        (heading, name), body = _named(tokens[start + 1], stops), tokens[start + 3 : end]
        body = body[:-1] if body and body[-1].type == "hr" else body  # which only parts the stops
        if own:
            link = _continued(link, links[own[0]])
        is_the_title = start == 0 and tokens[start].tag == "h1"
        title = heading if is_the_title else title
        if body or own or not is_the_title:
            stops.append(Stop(heading, body, link, own[0] + 1 if own else 0, name))
    return title, stops


def _named(heading: Token, earlier: list[Stop]) -> tuple[Token, str]:
    """Return a heading without the name at its end, and that name or ""."""
    if not (found := _NAME.search(heading.content)):
        return heading, ""
    name = found[1].strip().casefold()
    if not re.fullmatch(r"[^\W\d][\w-]*", name):
        raise _Mistake(
            _line(heading),
            "A stop’s name is one word that begins with a letter, as in {#the-mesh}.",
        )
    if any(stop.name == name for stop in earlier):
        raise _Mistake(_line(heading), f"An earlier stop has the name {name}.")
    return MARKDOWN.parseInline(heading.content[: found.start()])[0], name


def _continued(earlier: str, link: str) -> str:
    """Return a stop's whole link. One that names no tab adds to the `earlier` stop's."""
    kept = [part for part in earlier.split("&") if part not in ("play=1", "")]
    return link if "tab" in url.parse(link) else "&".join([*kept, link])


def _view_links(lines: list[str]) -> Iterator[tuple[int, str]]:
    """Yield the number and the query of each line that is a view's link, outside any code."""
    texts = (token for token in MARKDOWN.parse("\n".join(lines)) if token.type == "inline")
    for number in (number for token in texts for number in range(*token.map or (0, 0))):
        found = _LINK.fullmatch(lines[number].strip())
        address = unescapeAll(found["bare"] or found["to"]) if found else ""
        is_labelled = lines[number].strip().casefold().startswith("[view]")
        if is_labelled and not (found and url.parse(address) and "=" in address):
            raise _Mistake(number, "Expected a line like [view](?tab=Forecast), with nothing else.")
        if is_labelled or _names_a_view(address):
            _check_names(address, names.IN_LINKS, number)
            yield number, address.rpartition("?")[2].partition("#")[0]


def _names_a_view(address: str) -> bool:
    return address.startswith("?") or url.parse(address).get("tab") in TABS


def _check_text(token: Token, lines: list[str]) -> None:
    def line_with(text: str) -> int:
        span = range(*token.map or (0, 1))
        return next((number for number in span if text in lines[number]), span[0])

    for part in token.children or ():
        if part.type == "image":
            raise _Mistake(line_with("!["), "A talk shows the page's views, and no other pictures.")
        if part.type == "link_open" and str(part.attrs["href"]).startswith("?"):
            raise _Mistake(line_with("(?"), "A view's link needs a line of its own.")
        for braced in names.BRACED.finditer(part.content if part.type == "text" else ""):
            _check_names(braced[0], names.IN_TEXT, line_with(braced[0]))


def _check_names(text: str, known: Sequence[str], line: int) -> None:
    for braced in names.BRACED.finditer(text):
        if braced[1] not in known:
            near = get_close_matches(braced[1].lower(), known, 1)
            advice = f"Is it {{{near[0]}}}?" if near else f"Known are {', '.join(known)}."
            raise _Mistake(line, f"{braced[0]} is not known. {advice} For a brace, write \\{{.")


def _begins_a_stop(token: Token) -> bool:
    return token.type == "heading_open" and token.tag in ("h1", "h2") and not token.level


def _line(token: Token) -> int:
    return token.map[0] if token.map else 0
