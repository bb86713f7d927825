import shutil
import subprocess
import sys

import numpy as np
import pytest

import graphcast
from graphcast import InputError
from graphcast.cloud import cache
from graphcast.cloud.storage import format_size
from tests.buckets import DEEPMIND, IAN, SMALL
from tests.commands import run
from tests.conftest import TESTS
from tests.files import snapshot


def read(*frames):
    weather = graphcast.open_weather("wb2-era5")
    return [weather.temperature.sel(time=IAN[frame]).values for frame in frames]


def is_cached(frame):
    """To be asked once the server is unplugged."""
    try:
        return bool(np.isfinite(read(frame)).all())
    except InputError:
        return False


def size():
    return sum(cache.usage().values())


def leave_room_for(frames, monkeypatch):
    read()
    layout = size()
    read(-1)
    limit = int(size() + (size() - layout) * (frames - 0.4))
    monkeypatch.setenv("GRAPHCAST_CACHE_GB", f"{limit / 1e9:.9f}")
    return limit


def test_the_least_recently_read_goes_first_and_weights_never(buckets, monkeypatch):
    run("download", "small", "sample")
    limit = leave_room_for(3, monkeypatch)
    read(0, 1, 2, 0, 3)
    assert size() <= limit
    buckets.unplug()
    assert [is_cached(frame) for frame in range(4)] == [True, False, True, True]
    graphcast.load("small").fit("sample")


def test_a_forecast_larger_than_the_cache_still_runs(buckets, monkeypatch):
    monkeypatch.setenv("GRAPHCAST_CACHE_GB", "0.00001")
    assert graphcast.load("small").forecast("wb2-era5", IAN[1], 1).temperature.notnull().all()
    assert 0 < size() <= 10_000
    with pytest.raises(InputError, match="GRAPHCAST_CACHE_GB"), cache.keeping("talk"):
        read(0)


def test_what_is_kept_outlasts_eviction_and_clearing(buckets, monkeypatch):
    with cache.keeping("my talk"):
        read(0)
    leave_room_for(1, monkeypatch)
    read(1, 2, 3, 4)
    assert "my talk" in run("cache", "clear")
    buckets.unplug()
    assert [is_cached(frame) for frame in (0, 4)] == [True, False]
    assert "my talk" not in run("cache", "clear", "my talk")
    assert not is_cached(0)


def test_what_another_process_uses_stays_until_that_ends(buckets, monkeypatch):
    script = "from tests.cloud.test_cache import read; read(0); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], cwd=TESTS.parent, **pipes) as other:
        other.stdout.readline()
        leave_room_for(1, monkeypatch)
        read(1, 2, 3)
        run("cache", "clear")
        buckets.unplug()
        assert [is_cached(frame) for frame in (0, 3)] == [True, False]
        other.kill()
    run("cache", "clear")
    assert size() == 0


def test_a_downloaded_case_runs_and_scores_offline(buckets):
    run("download", "ian")
    run("cache", "clear")
    buckets.unplug()
    case = graphcast.CASES["ian"]
    forecast = graphcast.load("small").forecast("wb2-era5", case.init, 4 * case.days)
    scores = graphcast.score(forecast[[case.variable]], "wb2-era5")[case.variable]
    assert scores.sel(region="global").notnull().sum() == 2 * 20


def test_a_case_whose_inputs_are_absent_is_not_reported_as_kept(buckets):
    assert "have missing values" in run("download", "Eunice", fails=True)
    assert not cache.kept()


def test_listing_and_clearing_by_name(buckets):
    assert "0 kB of at most 20.0 GB" in run("cache")
    run("download", "small", "sample")
    read(0)
    assert all(name in run("cache", "list") for name in ("  small", "  sample", "  wb2-era5"))
    assert "lists no ../params" in run("cache", "clear", "../params", fails=True)
    listing = run("cache", "clear", "sample", "wb2-era5")
    assert [name in listing for name in ("  small", "  sample", "  wb2")] == [True, False, False]


def test_every_training_of_a_model_is_listed_and_cleared(buckets, home):
    run("download", "weathernext2")
    sizes = [file.stat().st_size for file in home.glob("params/*.npz")]
    assert len(sizes) == 4
    assert f"weathernext2  {format_size(sum(sizes))}" in run("cache")
    run("cache", "clear", "weathernext2")
    assert not list(home.glob("params/*.npz"))


def test_a_piece_that_was_damaged_on_disk_is_fetched_again(buckets):
    (expected,) = read(0)
    (piece,) = cache.folder().glob("stores/*/values/*")
    piece.write_bytes(piece.read_bytes()[:-9])
    np.testing.assert_array_equal(read(0)[0], expected)


def test_format_1_keeps_opening(home):
    path = home / "cache/stores/a.zarr-1a4393be284e/values/_t%2F0.0"
    assert cache.path_of("gs://b/a.zarr", "t/0.0") == path
    path.parent.mkdir(parents=True)
    path.write_bytes(b'{"format": 1, "crc32": 891568578, "exists": true, "validators": {}}\nabc')
    assert cache.load(path) == cache.Piece(b"abc", {})


def test_a_piece_of_another_format_is_not_misread(home):
    (path := home / "piece").parent.mkdir()
    path.write_bytes(b'{"format": 2, "crc32": 891568578, "exists": true, "validators": {}}\nabc')
    assert cache.load(path) is None


def test_clearing_and_eviction_leave_what_others_put_there(buckets, home, monkeypatch):
    read(0)
    (store,) = cache.folder().glob("stores/*")
    names = "size", "lock", "draft", "kept/notes.txt", "readers/list.txt", "stores/a/notes.txt"
    names += "stores/b/values/_draft.txt", f"stores/{store.name}/values/_notes"
    for name in names:
        (file := cache.folder() / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text("size\n")
    leave_room_for(1, monkeypatch)
    read(1, 2)
    assert "notes" not in run("cache", "clear")
    assert "lists no notes" in run("cache", "clear", "notes", fails=True)
    assert size() == 0
    assert {(cache.folder() / name).read_text() for name in names} == {"size\n"}


def test_files_that_only_share_a_downloads_name_are_left(buckets, tiny, home):
    shutil.copytree(tiny.folder / "stats", home / "stats")
    shutil.copy(buckets.folder / DEEPMIND / SMALL, home)
    before = snapshot(home)
    assert "never replaced" in run("download", "small", fails=True)
    assert "by hand" in run("cache", "clear", "small", fails=True)
    assert snapshot(home).items() >= before.items()


def test_with_a_home_that_cannot_be_written_it_reads_without_caching(buckets, home):
    home.write_text("a file, since even root cannot write below one")
    with pytest.warns(UserWarning, match="GRAPHCAST_HOME .* cannot be written, so nothing is kept"):
        forecast = graphcast.load("small").forecast("wb2-era5", IAN[1], 1)
    assert forecast.temperature.notnull().all()
    for name in "small", "ian":
        assert run("download", name, fails=True) == (
            f"Error: GRAPHCAST_HOME ({home}) cannot be written; set it to a folder that can.\n"
        )
    assert "0 kB of at most" in run("cache")
