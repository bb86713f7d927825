"""Print a command's messages and errors."""

from collections.abc import Iterator
from contextlib import contextmanager

import click
import torch

from graphcast._util.errors import OUT_OF_MEMORY, InputError
from graphcast._util.stopping import ending_on_signals
from graphcast._util.terminal import printable, show_warnings_as_notes


def say(text: object) -> None:
    click.echo(printable(text))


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
    except (torch.OutOfMemoryError, MemoryError) as error:
        raise click.ClickException(OUT_OF_MEMORY) from error
    except click.ClickException as error:
        error.message = printable(error.message)  # type: ignore[misc]
        raise
