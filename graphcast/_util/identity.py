"""Pin the names under which a class and its fields enter the identities of stored work.

Users' forecasts and results are found by hashes of these names. So a pin never changes, whatever
the class, its module and its fields come to be called.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, is_dataclass
from numbers import Real
from typing import Any

import numpy as np


@dataclass(frozen=True)
class _Pin:
    name: str
    first: tuple[str, ...]
    later: tuple[str, ...]


_PINS: dict[type, _Pin] = {}


def pin(cls: type, name: str, *first: str, later: Sequence[str] = ()) -> None:
    """Fix the stored names of a dataclass and, by their position, of its fields.

    The `first` fields are those that the class had when it was first stored. Any other counts only
    when it is not at its default, so that default has to mean what the class did before. `later`
    fixes the names of those. A subclass needs a pin of its own.
    """
    stored, own = (*first, *later), _fields_in_order(cls)
    is_moved = any(f.name in stored and stored.index(f.name) != n for n, f in enumerate(own))
    if len(own) < len(stored) or is_moved:
        raise TypeError(f"The fields of {cls.__name__} have to begin in the order {stored}.")
    _PINS[cls] = _Pin(name, first, tuple(later))


def stored_form(value: Any) -> tuple[str, dict[str, Any]]:
    """Return the name of an object's class and its fields, as they enter an identity.

    A user's own class goes by its present names.
    """
    cls = type(value)
    if cls not in _PINS:
        if cls.__module__.partition(".")[0] in ("graphcast", "graphcast_explorer"):
            raise TypeError(f"{cls.__qualname__} enters an identity, so it needs a `pin`.")
        if not is_dataclass(cls):
            return cls.__qualname__, vars(value)
        return cls.__qualname__, {f.name: getattr(value, f.name) for f in fields(cls)}
    pinned, held = _PINS[cls], {}
    names = *pinned.first, *pinned.later
    for position, field in enumerate(_fields_in_order(cls)):
        content = getattr(value, field.name)
        if position < len(pinned.first) or not _is_default(content, field):
            held[names[position] if position < len(names) else field.name] = content
    return pinned.name, held


def stored_repr(value: object) -> str:
    """Return the value's `repr`, with the stored names if its class is pinned."""
    if type(value) not in _PINS:
        return repr(value)
    name, held = stored_form(value)
    return f"{name}({', '.join(f'{key}={content!r}' for key, content in held.items())})"


def _fields_in_order(cls: type) -> list[Any]:
    """Return the fields as the constructor takes them, which is with keyword-only ones last."""
    return sorted(fields(cls), key=lambda field: bool(field.kw_only))


def _is_default(content: object, field: Any) -> bool:
    default = field.default_factory() if callable(field.default_factory) else field.default
    plain = content.item() if isinstance(content, np.generic) else content
    # An array compares element by element, and so is never taken for a default.
    return isinstance(plain, (type(default), Real)) and (plain == default) is True
