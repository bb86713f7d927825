"""Turn the option `--change` into changes."""

import re
from contextlib import suppress
from dataclasses import fields
from typing import Any

from graphcast import probe
from graphcast._util.errors import InputError
from graphcast.model.changes import Change

_KINDS = (
    *("Skip", "Silence", "Scale", "ShiftNoise"),
    *("Bump", "Heating", "Vortex", "Warming", "Butterfly"),
)


def change_from(text: str) -> Change:
    """Read `skip=3`, or `silence=0,1 layers=4 region=europe`.

    The first name is a change's, and has its first argument. The others are of its other arguments.
    """
    kinds = {name.lower(): getattr(probe, name) for name in _KINDS}
    words = re.sub(r"\s*([=,])\s*", r"\1", text).split()
    pairs = [word.partition("=")[::2] for word in words]
    if not (pairs and pairs[0][0].lower() in kinds and all(value for _, value in pairs)):
        raise InputError(
            f"Expected --change such as skip=3 or silence=0,1,2, got {text!r}. The changes are "
            f"{', '.join(kinds)}."
        )
    (name, first), *rest = pairs
    kind = kinds[name.lower()]
    others = [field.name for field in fields(kind)][1:]
    given = {key: _value(value) for key, value in rest}
    if len(given) == len(rest):
        with suppress(TypeError):
            return kind(_value(first), **given)
    takes = f"{', '.join(others)}, each once" if others else "nothing more"
    raise InputError(
        f"In --change {text!r}, {name} takes {takes}. See help(probe.{kind.__name__})."
    )


def _value(text: str) -> Any:
    if "," in text:
        return tuple(map(_value, text.split(",")))
    for read in int, float, {"true": True, "false": False}.__getitem__:
        with suppress(ValueError, KeyError):
            return read(text.lower())
    return text
