"""Transfers finish despite a bad connection, and state their size first."""

import os
import re
import socket
import ssl
from datetime import datetime
from types import SimpleNamespace

import numpy as np
import pytest
import xarray as xr

import graphcast
from graphcast import InputError
from graphcast.cloud import cache, transfer
from graphcast.cloud.downloads import MODELS, fetch
from graphcast.cloud.remote import Remote
from graphcast.weather.sources.transfer_size import bytes_to_fetch
from tests.buckets import DEEPMIND, ERA5, IAN, RAIN, SMALL
from tests.commands import run
from tests.files import snapshot
from tests.loopback import Loopback

PERIOD = "--since", IAN[0], "--until", IAN[5]


@pytest.fixture
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr(transfer, "RETRIES", 4)
    monkeypatch.setattr(transfer, "BACKOFF_SECONDS", 0.5)
    monkeypatch.setattr("urllib3.util.retry.time", SimpleNamespace(sleep=taken.append))
    for name in "_retries", "_session":  # the cached ones have the other tests' settings
        monkeypatch.setattr(transfer, name, getattr(transfer, name).__wrapped__)
    return taken


@pytest.fixture
def served(tmp_path, home):
    (tmp_path / "file").write_bytes(content := os.urandom(5000))
    with Loopback(tmp_path) as server:
        server.content = content
        yield server


def stop_at_half(share):
    if share > 0.4:
        raise KeyboardInterrupt


@pytest.mark.parametrize("part", [None, slice(100, 4000), slice(100, None), slice(-3000, None)])
def test_a_cut_transfer_goes_on_where_it_broke_off(served, part):
    served.faults, served.faulty_share = {"file": "cut off"}, 0.7
    content = Remote(served.url).read("file", part)
    assert content == served.content[part or slice(None)]
    assert served.faults_served
    assert served.bytes_sent() == len(content) or part.start < 0


@pytest.mark.parametrize(
    ("fault", "wish", "expected"),
    [
        ("busy", 0, [1, 2, 4]),
        ("throttled", 3, [3, 3, 3, 4]),
        ("throttled", 86_400, [60] * 4),
        ("throttled", "soon", [1, 2, 4]),
    ],
)
def test_the_pauses_grow_and_follow_the_servers_wish(served, pauses, fault, wish, expected):
    served.faults, served.retry_after = {"file": fault}, wish
    with pytest.raises(InputError, match=r"answered (503|429)"):
        Remote(served.url).read("file")
    assert (pauses, served.faults_served) == (expected, 5)


@pytest.mark.parametrize("fault", ["busy", "throttled", "hang up"])
def test_a_passing_fault_is_outlasted_in_silence(served, capfd, fault):
    Remote(served.url).read("absent")
    served.faults, served.faulty_share = {"file": fault}, 0.6
    assert Remote(served.url).read("file") == served.content
    assert served.faults_served == 2
    assert not capfd.readouterr().err


def test_a_new_host_that_is_busy_and_then_hangs_up_is_waited_for(served, pauses, caplog):
    faults = iter(["busy", "hang up"])
    served.fault_for = lambda _: next(faults, None)
    assert Remote(f"{served.url}/file?signature=secret").read() == served.content
    assert "Retrying" in caplog.text and "secret" not in caplog.text


def test_a_body_that_never_gets_further_is_given_up(served, pauses):
    served.faults = {"file": "cut off"}  # each answer has half of the rest, so never the last byte
    with pytest.raises(InputError, match="broke off"):
        Remote(served.url).read("file")
    assert (served.bytes_sent(), pauses) == (len(served.content) - 1, [1, 2, 4])


def test_it_waits_for_a_host_that_has_answered_but_not_when_offline(served, pauses):
    Remote(served.url).read("file")
    served.unplug()
    assert Remote(served.url).read("file") == served.content
    assert not pauses
    for _ in range(2):
        with pytest.raises(InputError, match="cannot be reached"):
            Remote(served.url).read("other")
        assert pauses == [1, 2, 4]


def test_a_file_that_changes_midway_is_not_spliced(served, monkeypatch):
    served.faults, served.faulty_share = {"file": "cut off"}, 0.5
    monkeypatch.setattr(
        "urllib3.Retry.sleep", lambda *_: (served.folder / "file").write_bytes(b"0" * 5000)
    )
    with pytest.raises(InputError, match="changed during the transfer"):
        Remote(served.url).read("file")


def test_an_untrusted_certificate_is_named(tmp_path, home):
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=test")
    period = datetime(2020, 1, 1), datetime(2120, 1, 1)
    own = x509.CertificateBuilder(name, name, key.public_key(), 1, *period).sign(
        key, hashes.SHA256()
    )
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    (tmp_path / "own.pem").write_bytes(private + own.public_bytes(pem))
    (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(tmp_path / "own.pem")
    server = Loopback(tmp_path)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    with server, pytest.raises(InputError, match=r"certificate of 127.* REQUESTS_CA_BUNDLE"):
        Remote(server.url.replace("http", "https")).read("file")


def test_a_failing_proxy_is_named(served, monkeypatch):
    for name in "NO_PROXY", "no_proxy":
        monkeypatch.delenv(name, raising=False)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(InputError, match=r"the proxy cannot be reached.*HTTPS_PROXY"):
            Remote(served.url).read("file")


@pytest.mark.parametrize("meanwhile", ["nothing", "no ranges", "replaced", "damaged", "cleared"])
def test_a_stopped_download_is_resumed_by_the_next(buckets, home, meanwhile):
    whole = (buckets.folder / DEEPMIND / SMALL).read_bytes()
    buckets.faults = {".npz": "cut off"}
    with pytest.raises(KeyboardInterrupt):
        fetch(MODELS["small"].files, "it", stop_at_half)
    (begun,) = (home / "params").iterdir()
    had, buckets.faults = begun.stat().st_size, {".npz": meanwhile}
    buckets.sent.clear()
    if meanwhile == "replaced":
        begun.rename(f"{begun}-of-another-version")
    if meanwhile == "cleared":
        run("cache", "clear")
    if meanwhile == "damaged":
        begun.write_bytes(bytes(had))
        with pytest.raises(InputError, match="damaged"):
            MODELS["small"].fetch()
        buckets.sent.clear()
    assert MODELS["small"].fetch().read_bytes() == whole
    assert buckets.bytes_sent(".npz") == len(whole) - (had - 1 if meanwhile == "nothing" else 0)
    assert len(list((home / "params").iterdir())) == 1


def test_a_training_outlasts_a_bad_connection(buckets, tmp_path):
    buckets.faults, buckets.faulty_share = {ERA5: "cut off"}, 0.2
    options = "--since", IAN[-4], "--until", IAN[-1], "--updates", 1, "--steps", 1
    options += "--variables", "t2m", "--latent", 8, "--layers", 1, "--mesh", 1
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("graphcast.train.loop.validate", lambda *_: {})
        output = run("train", "--data", "wb2-era5", *options, "--out", tmp_path / "model")
    assert buckets.faults_served
    assert output.count("To fetch from the cloud") == 1
    assert "is finished" in output


@pytest.mark.parametrize("name", ["wb2-era5", "wb2-era5-5.6", "arco-era5"])
def test_the_estimate_is_near_what_is_then_sent(buckets, name):
    weather = graphcast.open_weather(name).sel(time=["2022-01-01T00", "2022-01-01T06"])
    part = weather[["temperature", RAIN]].sel(level=[500])
    buckets.sent.clear()
    estimate = bytes_to_fetch(part)
    assert not buckets.sent
    part.compute()
    maps = 2 * (weather.sizes["level"] + (6 if name == "arco-era5" else 1))
    assert estimate == pytest.approx(0.72 * maps * weather.land_sea_mask.size * 4, rel=1e-3)
    assert len(buckets.sent) == (14 if name == "arco-era5" else 4)
    assert bytes_to_fetch(part) == 0


def test_a_command_that_would_exceed_the_cache_is_refused_first(buckets, tmp_path, monkeypatch):
    forecast = "forecast", "--model", "small", "--data", "wb2-era5", "--steps", 8, "--init"
    output = run(*forecast, IAN[1], "--out", tmp_path / "f.nc")
    assert re.search(r"To fetch from the cloud: about 5\d\d kB.*100%.*kB/s|MB/s", output, re.S)
    monkeypatch.setenv("GRAPHCAST_CACHE_GB", "0.0015")
    buckets.sent.clear()
    for command in (
        ("verify", tmp_path / "f.nc", "--truth", "wb2-era5"),
        (*forecast, f"{IAN[4]}/{IAN[20]}", "--out", tmp_path / "many.zarr"),
        ("train", "--from", "small", "--data", "wb2-era5", "--updates", 9, "--out", tmp_path / "m"),
    ):
        refusal = run(*command, fails=True)
        assert re.search(r"would fetch about \d+ MB.*GRAPHCAST_CACHE_GB.*subset", refusal)
    assert not buckets.bytes_sent()
    assert sorted(os.listdir(tmp_path)) == ["f.nc", "home"]


def test_an_archive_starts_from_its_end_and_not_in_1959(buckets):
    model = graphcast.load("small")
    for init in None, "latest":
        assert model.plan("wb2-era5", init, 1)[1] == np.datetime64("2023-01-10T18")
    local = graphcast.open_weather("sample")
    assert [model.plan(local, i, 1)[1][0] for i in (None, "latest")] == [
        *local.time.values[[1, -1]]
    ]


def test_a_subset_resumes_passes_the_cache_by_and_gives_the_same_forecast(
    buckets, tmp_path, monkeypatch
):
    model, out = graphcast.load("small"), tmp_path / "copy.zarr"
    monkeypatch.setenv("GRAPHCAST_CACHE_GB", "0.001")
    command = "subset", "--data", "wb2-era5", "--model", "small", *PERIOD, "--out", out
    fifth = graphcast.open_weather("wb2-era5").indexes["time"].get_loc(IAN[4])
    buckets.faults = {f"/temperature/{fifth}.": "busy"}
    assert "To fetch from the cloud: about 2 MB" in run(*command, fails=True)
    with pytest.raises(InputError, match="lacks 2 frames"):
        graphcast.open_weather(out)
    buckets.faults = {}
    buckets.sent.clear()
    assert "13 × 24 points" in run(*command)
    assert len(buckets.paths("/temperature/")) == 2 + 2  # the first and last copied are compared
    assert not list(cache.folder().glob("stores/*/values/*"))
    assert "complete already" in run(*command)
    assert xr.open_zarr(out).sizes["time"] == 6
    xr.testing.assert_equal(*(model.forecast(data, IAN[5], 1) for data in (out, "wb2-era5")))


def test_a_subset_replaces_only_an_earlier_subset(tiny, tmp_path):
    weather, out, copy = tiny.weather(), tmp_path / "a.zarr", tmp_path / "copy.zarr"
    period = "--since", weather.time.values[1], "--until", weather.time.values[2]
    command = "subset", "--data", tiny.folder / "input.nc", *period, "--variables", "t"
    run(*command, "--levels", 500, "--resolution", 30, "--out", out)
    expected = weather.temperature.sel(level=[500])[1:3, :, ::2, ::2]
    xr.testing.assert_equal(graphcast.open_weather(out).temperature, expected)
    xr.open_zarr(out).to_zarr(copy, zarr_format=2)
    before = snapshot(tmp_path)
    assert "subset of other weather" in run(*command, "--out", out, fails=True)
    assert "never replaced" in run(*command, "--out", copy, "--overwrite", fails=True)
    assert "expected a 40° grid" in run(*command, "--resolution", 40, "--out", out, fails=True)
    assert snapshot(tmp_path) == before
    run(*command, "--out", out, "--overwrite")
    assert graphcast.open_weather(out).sizes["level"] == 13
