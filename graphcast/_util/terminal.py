"""Make text safe to print in a terminal."""

import re
import warnings

# Control characters but the line feed, marks that reorder text, and undecodable bytes of a name.
_UNSAFE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object) -> str:
    """Return the text with its control characters escaped.

    Names come from files that anyone may have written, and a terminal would obey such characters.
    """
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], str(text))


def show_warnings_as_notes() -> None:
    warnings.formatwarning = lambda message, *_, **__: f"Note: {printable(message)}\n"
