"""A talk's Markdown as HTML, with the names in braces filled in. Its own HTML stays text."""

import re
from collections.abc import Iterator
from html import escape

from markdown_it import MarkdownIt
from markdown_it.token import Token

from graphcast_explorer.session.state import Session
from graphcast_explorer.talks.names import fill_text

# Without "text_join", an escaped brace stays apart from the text around it.
MARKDOWN = MarkdownIt("js-default", {"html": False}).disable(["code", "text_join"])
_INTO_SIGHT = "this.scrollIntoView({block: 'nearest'})"
_ANSWER = {
    "blockquote_open": f'<details dir="auto" ontoggle="{_INTO_SIGHT}">'
    '<summary aria-label="Answer">?</summary>',
    "blockquote_close": "</details>",
}
_BREAKS = {"softbreak": " ", "hardbreak": " "}
# These share characters with Chinese, but draw them otherwise.
_SCRIPTS = {"ja": re.compile("[\u3040-\u30ff]"), "ko": re.compile("[\uac00-\ud7af]")}
_BETWEEN_IDEOGRAPHS = re.compile(
    "(?<=[\u3000-\u9fff\uff00-\uffef])\n(?=[\u3000-\u9fff\uff00-\uffef])"
)


def as_text(inline: Token, state: Session) -> str:
    """Return a heading without its markup."""
    return "".join(_BREAKS.get(part.type, part.content) for part in _filled(inline, state))


def as_html(tokens: list[Token], state: Session) -> str:
    """Return a stop's text. A quotation is an answer, which is hidden until it is clicked."""
    html = MARKDOWN.renderer.render([_shown(one, state) for one in tokens], MARKDOWN.options, {})
    return _BETWEEN_IDEOGRAPHS.sub("", html)  # where a line's end stands for no space


def headed(title: str, count: str, html: str) -> str:
    """Return a stop as the page and a handout show it, for `words.css`."""
    language = next((code for code, script in _SCRIPTS.items() if script.search(title + html)), "")
    return (
        f'<div class="words" lang="{language}"><header><span>{count}</span>'
        f'<h2 dir="auto">{escape(title)}</h2></header><div tabindex="0">{html}</div></div>'
    )


def _shown(token: Token, state: Session) -> Token:
    if token.type in _ANSWER:
        return token.copy(type="html_block", content=_ANSWER[token.type])
    if token.type == "inline":
        return token.copy(children=list(_filled(token, state)))
    is_outermost = token.nesting == 1 and not token.level
    return token.copy(attrs=token.attrs | {"dir": "auto"}) if is_outermost else token


def _filled(inline: Token, state: Session) -> Iterator[Token]:
    for part in inline.children or ():
        if part.type == "text":
            yield part.copy(content=fill_text(part.content, state))
        elif part.type == "text_special":
            yield part.copy(type="text")
        elif part.type == "link_open":
            yield part.copy(attrs=part.attrs | {"target": "_blank", "rel": "noreferrer"})
        else:
            yield part
