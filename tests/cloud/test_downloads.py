import shutil
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import numpy as np
import pytest

import graphcast
from graphcast import InputError
from graphcast.cloud.downloads import MODELS, SAMPLES, STATISTICS, fetch
from graphcast.cloud.transfer import address
from tests.buckets import DEEPMIND, PAPER, SAMPLE, SMALL
from tests.commands import run
from tests.pins import sha256


def files_in(folder):
    return {p.relative_to(folder).as_posix() for p in folder.rglob("*.*") if p.suffix != ".lock"}


def test_the_real_addresses(monkeypatch):
    monkeypatch.delenv("GRAPHCAST_MIRROR")
    root = "https://storage.googleapis.com/dm_graphcast/graphcast/"
    assert address(MODELS["graphcast"].files[0].url) == root + quote(PAPER)
    assert address(SAMPLES["sample"].files[0].url) == root + SAMPLE
    assert address("s3://name/a b.zarr") == "https://name.s3.amazonaws.com/a%20b.zarr"


def test_each_file_is_fetched_once_and_then_works_offline(buckets, home):
    output = run("download", "small", "operational", "sample")
    assert "CC BY 4.0" in output
    assert "100%" in output
    assert len(buckets.sent) == len(set(buckets.sent)) == 6
    assert buckets.bytes_sent() == sum((home / name).stat().st_size for name in files_in(home))
    buckets.unplug()
    forecast = graphcast.load("small").forecast("sample", steps=1)
    assert (forecast.model, forecast.time.item()) == (
        "GraphCast_small",
        np.datetime64("2022-01-01T06", "ns").item(),
    )
    assert (
        "total_precipitation_6hr" not in graphcast.load("operational").channels.task.input_variables
    )


@pytest.mark.parametrize(
    ("part", "fault", "checksums", "reason"),
    [
        (".npz", "cut off", True, "broke off"),
        (".npz", "corrupt", True, "damaged on the way"),
        (".npz", "corrupt", False, "SHA-256"),
        (".npz", "short", True, "SHA-256"),
        (".npz", "login page", True, "web page"),
        (".npz", "absent", True, "404"),
        (".npz", "busy", True, "503"),
        ("diffs_stddev", "corrupt", False, "SHA-256"),
        ("dataset", "short", True, "incomplete"),
        ("dataset", "corrupt", True, "damaged on the way"),
    ],
)
def test_a_bad_transfer_is_never_kept(buckets, home, part, fault, checksums, reason):
    buckets.faults, buckets.checksums = {part: fault}, checksums
    with pytest.raises(InputError, match=reason):
        graphcast.load("small").fit("sample")
    assert not [name for name in files_in(home) if part in name]
    assert bool(list(home.rglob(".partial*"))) == (fault == "cut off")  # to go on from
    buckets.faults = {}
    assert graphcast.load("small").fit("sample").sizes["time"] == 6


@pytest.mark.parametrize(
    ("fault", "checksums", "reason"),
    [("corrupt", False, "fails its own checksum"), ("short", True, "incomplete")],
)
def test_weights_without_a_known_hash_are_checked_as_a_zip(buckets, home, fault, checksums, reason):
    buckets.faults, buckets.checksums = {".npz": fault}, checksums
    with pytest.raises(InputError, match=reason):
        graphcast.load("operational")
    assert not files_in(home)


@pytest.mark.parametrize(
    "file",
    [MODELS["small"].files[0], MODELS["graphcast"].files[0], *STATISTICS],
    ids=["small", "graphcast", "mean", "stddev", "diffs_stddev"],
)
def test_the_real_pins_refuse_a_sound_file_that_is_not_the_official_one(mirror, home, file):
    with pytest.raises(InputError, match="SHA-256 is not the official file's"):
        fetch([file], "it")
    assert mirror.bytes_sent() == (mirror.folder / DEEPMIND / file.key).stat().st_size
    assert not files_in(home)


def test_the_real_statistics_have_the_pinned_hashes(shared_data):
    real = {f"stats/{f.name}": sha256(f) for f in (shared_data / "official_stats").glob("*.nc")}
    assert {file.key: file.sha256 for file in STATISTICS} == real


def test_what_a_killed_download_left_does_no_harm(buckets, home):
    (work := home / "params" / f".partial-{SMALL.removeprefix('params/')}").mkdir(parents=True)
    (work / "draft").write_bytes(b"what a killed process left")
    assert MODELS["small"].fetch().read_bytes() == (buckets.folder / DEEPMIND / SMALL).read_bytes()


def test_downloads_at_once_share_one_transfer(buckets):
    buckets.seconds = 0.3
    with ThreadPoolExecutor() as pool:
        models = list(pool.map(graphcast.load, 3 * ["small"]))
    assert [model.name for model in models] == 3 * ["GraphCast_small"]
    assert len(buckets.sent) == 4


def test_a_damaged_copy_is_fetched_again_or_named(buckets, home):
    path = MODELS["small"].fetch()
    whole = path.read_bytes()
    path.write_bytes(whole[:-500])
    assert MODELS["small"].fetch().read_bytes() == whole
    path.write_bytes(whole[:-500])
    buckets.unplug()
    with pytest.raises(InputError, match="the copy there is no use"):
        graphcast.load("small")
    assert path.exists()


@pytest.mark.parametrize("filed", [True, False])
def test_offline_it_says_what_to_fetch_by_hand_and_that_works(buckets, home, filed):
    buckets.unplug()
    output = run("download", "small", fails=True)
    assert f"{buckets.url}/{DEEPMIND}/{quote(SMALL)}\n  into {home / 'params'}" in output
    assert f"stats/mean_by_level.nc\n  into {home / 'stats'}" in output
    for file in MODELS["small"].files:
        folder = (home / file.key).parent if filed or "mean" in file.key else home
        folder.mkdir(exist_ok=True)
        shutil.copy(buckets.folder / DEEPMIND / file.key, folder)
    assert graphcast.load("small").name == "GraphCast_small"


@pytest.mark.parametrize("rename", [str, quote, "graphcast_params_{}".format])
def test_an_official_file_anywhere_gets_the_official_statistics(buckets, tmp_path, rename):
    (tmp_path / "Downloads").mkdir()
    file = tmp_path / "Downloads" / rename(SMALL.removeprefix("params/"))
    shutil.copy(buckets.folder / DEEPMIND / SMALL, file)
    assert graphcast.load(file).channels.input_width == 186
    assert not buckets.paths(".npz")
    assert list(file.parent.iterdir()) == [file]


def test_ones_own_model_and_data_come_before_the_names(buckets, tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(tiny.folder, "small")
    (tmp_path / "operational").mkdir()  # no model in it
    shutil.copy(tiny.folder / "input.nc", "sample")
    assert graphcast.load("small").fit("sample").time[0] == tiny.weather().time[0]
    assert not buckets.sent
    assert graphcast.load("operational").name == "GraphCast_operational"


def test_unknown_names_are_refused(buckets):
    assert "Expected one of small, operational" in run("download", "small", "huge", fails=True)
    with pytest.raises(InputError, match="GenCast is a different model"):
        graphcast.load("gencast")
    assert not buckets.sent
