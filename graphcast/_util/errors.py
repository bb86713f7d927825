"""The one exception that bad input raises."""

from collections.abc import Sequence

OUT_OF_MEMORY = (
    "The device ran out of memory, perhaps to another program. Try again, choose a smaller model, "
    "or use --device cpu."
)


class InputError(ValueError):
    """Something the user gave cannot be used. The message names the cause, for them to read."""


class ReadError(InputError):
    """Data that is there could not be read, which says nothing of the weather in it."""


def refuse_if_any(problems: Sequence[str], subject: str) -> None:
    """List everything that is wrong at once, so that one round of repairs is enough."""
    if len(problems) == 1:
        raise InputError(f"{subject}: {problems[0]}.")
    if problems:
        raise InputError("\n- ".join([f"{subject}:", *problems]))


def check_format(subject: object, found: object, known: int) -> None:
    """Refuse stored data of any other format, which could only be misread."""
    if found not in range(1, known + 1):
        raise InputError(
            f"{subject} is in format {found!r}, and this release reads only up to format {known}. "
            "Upgrade GraphCast Explorer."
        )
