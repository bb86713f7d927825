"""What `kill -9` would leave of a command's files, at every moment that matters."""

import os
import shutil
import subprocess
import sys
import threading
from itertools import count

import pytest

_KILLED = """
import os, signal, sys
from graphcast.cli import main
target = sys.argv.pop(1)
def kill(event, arguments):
    if event == "os.rename" and str(arguments[1]).endswith(target):
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(kill)
main()
"""


def states_during(command, folder):
    """Runs `command`, and returns copies of the folder from before each rename, and at the end.

    A file appears or changes only by a rename, so these are the states that a kill can leave.
    """
    states, numbers, one_at_a_time = [], count(), threading.Lock()  # Zarr writes in threads

    def keep_a_copy():
        states.append(shutil.copytree(folder, f"{folder}-{next(numbers)}"))

    def watched(rename):
        def copy_and_rename(*arguments, **options):
            with one_at_a_time:
                keep_a_copy()
                return rename(*arguments, **options)

        return copy_and_rename

    def between_copies(remove):
        def wait_and_remove(*arguments, **options):
            with one_at_a_time:  # a copy fails if a file that it has listed vanishes
                return remove(*arguments, **options)

        return wait_and_remove

    with pytest.MonkeyPatch.context() as patch:
        for name in "unlink", "remove", "rmdir":
            patch.setattr(os, name, between_copies(getattr(os, name)))
        for name in "rename", "replace":
            patch.setattr(os, name, watched(getattr(os, name)))
        command()
    keep_a_copy()
    return [folder.with_name(os.path.basename(state)) for state in states]


def run_until_killed(target, *arguments):
    """Runs `graphcast` in a new process, which is killed as it renames a file to `target`."""
    command = [sys.executable, "-c", _KILLED, target, *map(str, arguments)]
    ended = subprocess.run(command, capture_output=True, text=True)
    assert ended.returncode == -9, ended.stderr


def drafts_in(folder):
    return [path for pattern in ("*partial*", "staged") for path in folder.rglob(pattern)]
