"""Define `InputError`, the one exception that bad input raises, and helpers that raise it."""

from collections.abc import Sequence

OUT_OF_MEMORY = (
    "The device ran out of memory, perhaps to another program. Try again, choose a smaller model, "
    "or use --device cpu."
)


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
