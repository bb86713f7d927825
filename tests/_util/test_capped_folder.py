"""A capped folder evicts its oldest idle entries, and only if that makes enough room."""

from dataclasses import replace
from pathlib import Path

import pytest

from graphcast._util.capped_folder import CappedFolder


@pytest.fixture
def capped(tmp_path):
    """Four files of 100 bytes, of which the oldest is in use."""
    for name in "abcd":
        (tmp_path / name).write_bytes(bytes(100))
    return CappedFolder(
        tmp_path,
        scan=lambda: {file: file.stat().st_size for file in sorted(tmp_path.glob("?"))},
        idle=lambda files: [file for file in files if file.name != "a"],
        evict=Path.unlink,
    )


def names(capped):
    return "".join(file.name for file in capped.scan())


@pytest.mark.parametrize(
    ("needed", "cap", "free_disk", "lacking", "left", "total"),
    [
        (50, 450, 1000, 0, "abcd", 450),
        (50, 400, 1000, 0, "acd", 350),
        (90, 400, 1000, 0, "ad", 290),  # one entry would leave no headroom
        (50, 1000, 10, 0, "acd", 350),
        (300, 400, 1000, 0, "a", 400),
        (330, 400, 1000, 30, "abcd", 400),
        (330, 1000, 10, 20, "abcd", 400),
    ],
)
def test_room_is_made_or_nothing_is_evicted(capped, needed, cap, free_disk, lacking, left, total):
    assert capped.reserve(needed, cap, free_disk) == lacking
    assert (names(capped), capped.total()) == (left, total)


def test_the_folder_is_scanned_only_at_the_cap(capped):
    capped.reserve(50, 500)
    assert replace(capped, scan=None).reserve(50, 500) == 0
    capped.reserve(50, 500)  # the first two were never written
    assert (names(capped), capped.total()) == ("abcd", 450)


def test_clearing_leaves_what_is_in_use_or_not_chosen(capped):
    capped.clear(lambda file: file.name != "c")
    assert (names(capped), capped.total()) == ("ac", 200)
