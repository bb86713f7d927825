"""Work reports its share to one kind of callback, which moves a bar or cancels the work."""

import pickle
import weakref

import numpy as np
import pytest

from graphcast._util.progress import portion, progress_bar, unreported, with_progress
from tests.commands import run
from tests.conftest import require


def test_a_share_follows_each_item_within_its_portion():
    shares = []
    assert list(with_progress("ab", portion(shares.append, 0.5, 1))) == ["a", "b"]
    assert shares == [0.75, 1]
    assert not list(with_progress([], shares.append))


def test_a_callback_cancels_by_raising():
    def cancel(_share):
        raise KeyboardInterrupt

    items = iter("abc")
    with pytest.raises(KeyboardInterrupt):
        list(with_progress(items, cancel, total=3))
    assert list(items) == ["b", "c"]


def test_an_item_is_freed_before_the_next_is_made():
    made = []

    def make(_):
        assert not any(earlier() is not None for earlier in made)
        made.append(weakref.ref(item := np.zeros(1)))
        return item

    assert list(map(len, with_progress(map(make, "ab"), False, total=2))) == [1, 1]


def test_a_portion_can_be_sent_to_a_worker():
    assert pickle.loads(pickle.dumps(portion(unreported, 0, 0.5)))(1) is None


def test_a_bar_counts_whole_units(capsys):
    require("tqdm")
    with progress_bar("Work", 49, unit="step", show=True) as on_progress:
        on_progress(1 / 49, "a note")  # times 49 is just under 1
    assert "1/49" in capsys.readouterr().err


@pytest.mark.parametrize("out", ["f.nc", "f.zarr"])
def test_a_commands_bar_counts_every_step_once(tiny, tmp_path, out):
    require("tqdm")
    inputs = "--model", tiny.folder, "--data", tiny.folder / "input.nc", "--steps", 2
    assert "| 4/4 " in run("forecast", *inputs, "--members", 2, "--out", tmp_path / out)
