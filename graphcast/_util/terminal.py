"""Text that is safe to print."""

import re

# Control characters but the line feed, marks that reorder text, and undecodable bytes of a name.
_UNSAFE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object) -> str:
    """Spell out what a terminal would obey, since names come from files that anyone wrote."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], str(text))
