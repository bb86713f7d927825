"""Print a command's messages and errors."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from math import ceil

import click

from graphcast._util.errors import OUT_OF_MEMORY, InputError
from graphcast._util.stopping import ending_on_signals
from graphcast._util.terminal import printable, show_warnings_as_notes
from graphcast.cloud import cache
from graphcast.cloud.metering import Count, byte_bar
from graphcast.cloud.storage import format_size


def say(text: object) -> None:
    click.echo(printable(text))


@contextmanager
def stating_the_size(size: int) -> Iterator[Count]:
    """Say how much a command will fetch, and refuse more than the cache holds."""
    about = f"about {format_size(size)}"
    if size > cache.cap() and not cache.is_bypassed():
        raise InputError(
            f"This would fetch {about} from the cloud, and the cache holds "
            f"{format_size(cache.cap())}. Choose fewer dates or variables, set GRAPHCAST_CACHE_GB "
            f"to {ceil(1.25 * size / 1e9)}, or use a local copy from `graphcast subset`."
        )
    say(f"To fetch from the cloud: {about}.")
    with byte_bar(size) as count:
        yield count


@contextmanager
def without_tracebacks(stopped: str = "Stopped before the work was finished.") -> Iterator[None]:
    """End with a message on bad input, a failure of the system, Ctrl-C or SIGTERM."""
    show_warnings_as_notes()
    try:
        with ending_on_signals(stopped):
            yield
    except (InputError, OSError) as error:
        raise click.ClickException(printable(error)) from error
    except UnicodeEncodeError as error:
        raise click.ClickException(f"{printable(error.object)} is not a name in UTF-8.") from error
    except _out_of_memory() as error:
        raise click.ClickException(OUT_OF_MEMORY) from error
    except click.ClickException as error:
        error.message = printable(error.message)  # type: ignore[misc]
        raise


def _out_of_memory() -> tuple[type[Exception], ...]:
    """Return the errors of a full memory. Torch's can occur only if the command imported it."""
    return MemoryError, getattr(sys.modules.get("torch"), "OutOfMemoryError", MemoryError)
