"""Make the product expect the stand-ins' hashes in place of the official files'.

`python -m tests.pins HASHES OPTIONS…` starts the explorer in that state. HASHES is JSON.
"""

import hashlib
import json
import sys

import pytest

from graphcast.cloud import transfer
from graphcast.cloud.downloads import DOWNLOADS

PINNED = {file.key: file for item in DOWNLOADS.values() for file in item.files if file.sha256}


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def pin(monkeypatch, hashes):
    for key, digest in hashes.items():
        monkeypatch.setitem(vars(PINNED[key]), "sha256", digest)  # setattr refuses: it is frozen


def launch_pinned(launch):
    """The address of a server that expects the same hashes as this process."""
    hashes = json.dumps({key: file.sha256 for key, file in PINNED.items()})
    return launch(hashes, "--port", "{port}", module="tests.pins")


if __name__ == "__main__":
    from graphcast_explorer.launch import main

    pin(pytest.MonkeyPatch(), json.loads(sys.argv[1]))
    transfer.BACKOFF_SECONDS = 0
    main(sys.argv[2:])
