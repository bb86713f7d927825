"""Spell the names of places in one way, so that they can be compared."""

import re
import unicodedata

_UNACCENTED = str.maketrans(  # Unicode does not take these letters apart
    {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ı": "i", "ħ": "h", "æ": "ae", "œ": "oe", "þ": "th"}
)
_SHORTENED = {"saint ": "st ", "sankt ": "st ", "fort ": "ft ", "mount ": "mt "}
_MARKS, _GAPS = re.compile("[\u0300-\u036f'’‘ʻ.]"), re.compile(r"[^\w|]+")


def plain(text: str) -> str:
    """Spell a name without case, accents or punctuation. Bars between names are kept."""
    letters = unicodedata.normalize("NFKD", text.casefold().translate(_UNACCENTED))
    spelled = _GAPS.sub(" ", _MARKS.sub("", letters.replace(". ", " "))).strip()
    for word, short in _SHORTENED.items():
        spelled = spelled.replace(word, short)
    return spelled.replace(" |", "|").replace("| ", "|")
