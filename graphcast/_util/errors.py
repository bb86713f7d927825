"""Define `InputError`, the one exception that bad input raises, and helpers that raise it.

`graphcast --help` imports this module, so it imports NumPy and xarray only where it uses them.
"""

import math
import os
import reprlib
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields
from itertools import islice
from types import UnionType
from typing import Any

OUT_OF_MEMORY = (
    "The device ran out of memory, perhaps to another program. Try again, choose a smaller model, "
    "or use --device cpu."
)
_SHORT = reprlib.Repr()
_SHORT.maxstring = _SHORT.maxother = 80


class InputError(ValueError):
    """Raised when the user's input cannot be used.

    It is a `ValueError`, and its message names the cause in words that are meant for the user.
    """


class ReadError(InputError):
    """Data that is there could not be read, which says nothing of the weather in it."""


def refuse_if_any(problems: Sequence[str], subject: str) -> None:
    """Raise one `InputError` that lists all the problems, so that all can be fixed at once."""
    if len(problems) == 1:
        raise InputError(f"{subject}: {problems[0]}.")
    if problems:
        raise InputError("\n- ".join([f"{subject}:", *problems]))


def check_format(subject: object, found: object, known: int) -> None:
    """Raise `InputError` unless the stored format `found` is a number from 1 to `known`."""
    if found not in range(1, known + 1):
        raise InputError(
            f"{subject} is in format {found!r}, and this release reads only up to format {known}. "
            "Upgrade GraphCast Explorer."
        )


def shown(value: object) -> str:
    """Return a `repr` of the user's value that is short enough for a message."""
    text = _SHORT.repr(python_number(value))
    return f"a {type(value).__name__}" if "\n" in text or text.startswith("<") else text


def python_number(value: Any) -> Any:
    """Return a single number of NumPy, xarray or torch as Python's, and anything else as it is.

    NumPy's integers overflow silently, and JSON cannot hold them.
    """
    is_single = getattr(value, "shape", None) == () and hasattr(value, "item")
    return value.item() if is_single and getattr(value.dtype, "kind", "f") in "biuf" else value


def use_python_numbers(record: Any) -> None:
    """Apply `python_number` to each field of a dataclass, from its `__post_init__`."""
    for field in fields(record):
        object.__setattr__(record, field.name, python_number(getattr(record, field.name)))


def is_number(value: object, low: float = -math.inf, high: float = math.inf) -> bool:
    """Return whether the value is a finite number from `low` to `high`. A boolean is none."""
    number = python_number(value)
    if isinstance(number, bool) or not isinstance(number, int | float):
        return False
    return low <= number <= high and abs(number) <= sys.float_info.max


def is_count(value: object, low: float = 0, high: float = math.inf) -> bool:
    """Return whether the value is an integer from `low` to `high`. A boolean is none."""
    return is_number(value, low, high) and isinstance(python_number(value), int)


def check_count(low: int, high: int, /, **numbers: object) -> None:
    """Raise `InputError` unless each named argument is an integer from `low` to `high`."""
    for name, number in numbers.items():
        if not is_count(number, low, high):
            whole = "" if is_count(number, -math.inf) else ", as an integer"
            raise InputError(
                f"Expected `{name}` from {low} to {high:,}{whole}, got {shown(number)}."
            )


def check_between(low: float, high: float, /, **numbers: object) -> None:
    """Raise `InputError` unless each named argument is a number from `low` to `high`."""
    for name, number in numbers.items():
        if not is_number(number, low, high):
            raise InputError(f"Expected `{name}` from {low:g} to {high:g}, got {shown(number)}.")


def check_finite(**numbers: object) -> None:
    """Raise `InputError` unless each named argument is a finite number."""
    for name, number in numbers.items():
        if not is_number(number):
            raise InputError(f"Expected a finite {name}, got {shown(number)}.")


def check_positive(**numbers: object) -> None:
    """Raise `InputError` unless each named argument is a finite number above 0."""
    for name, number in numbers.items():
        if not (is_number(number) and python_number(number) > 0):
            raise InputError(f"Expected a positive {name}, got {shown(number)}.")


def check_type(kind: type | UnionType, wanted: str, /, **values: object) -> None:
    """Raise `InputError` unless each named argument is of `kind`, which `wanted` puts in words."""
    for name, value in values.items():
        if not isinstance(value, kind):
            raise InputError(f"Expected `{name}` to be {wanted}, got {shown(value)}.")


def check_holds(names: Iterable[str], wanted: str, /, **values: Any) -> None:
    """Raise `InputError` unless each named argument is xarray's, with these variables or axes."""
    import xarray as xr

    for name, value in values.items():
        check_type(xr.Dataset | xr.DataArray, wanted, **{name: value})
        held = {*value.coords, *value.dims, *getattr(value, "data_vars", ())}
        if lacking := [needed for needed in names if needed not in held]:
            raise InputError(f"Expected `{name}` to be {wanted}, and it has no {lacking[0]}.")


def check_path(**values: object) -> None:
    check_type(str | os.PathLike, "a path", **values)


def check_function(**values: object) -> None:
    check_type(Callable, "a function", **values)  # type: ignore[arg-type]


def one_or_several(values: Any, what: str, most: int = 100_000) -> list[Any]:
    """Return the values, or the one value, as a list. A huge one is refused before it is built."""
    import numpy as np
    import xarray as xr

    values = python_number(values)
    if isinstance(values, str | bytes | xr.Dataset) or not np.iterable(values):
        return [values]
    listed = list(islice(values, most + 1))
    if len(listed) > most:
        raise InputError(f"Expected {what}, got {shown(values)}.")
    return listed


def within(numbers: object, low: int, high: int, what: str) -> list[int]:
    """Return one or several whole numbers as a list, or refuse any outside `low` to `high`."""
    wanted = f"{what} from {low} to {high}"
    listed = [python_number(number) for number in one_or_several(numbers, wanted)]
    if not all(is_number(number, low, high) and number == int(number) for number in listed):
        raise InputError(f"Expected {wanted}, got {shown(numbers)}.")
    return [int(number) for number in listed]
