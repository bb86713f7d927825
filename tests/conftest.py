import gc
import os
import socket
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import torch
import xarray as xr

import graphcast
from graphcast.cloud import transfer
from graphcast.model.channels import Statistics
from graphcast.model.checkpoint import STATISTICS_FILES

TESTS = Path(__file__).parent
PARITY = TESTS / "parity"
ERA5_MODEL = TESTS / "era5_model"
SHARED_DATA = TESTS.parent.parent / "shared" / "data"
DEVICES = ["cpu", *(["cuda"] if torch.cuda.is_available() else [])]

gc.set_threshold(50_000)  # with torch and Panel loaded, collecting takes a sixth of the time


def unavailable(reason):
    """Skip, except in CI, where nothing may be missing."""
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason, allow_module_level=True)


def require(*modules):
    """A GPU node may have only torch, NumPy, SciPy and xarray."""
    if missing := [name for name in modules if not find_spec(name)]:
        unavailable(f"needs {', '.join(missing)}")


def read_statistics(folder):
    return Statistics(*(xr.load_dataset(folder / name) for name in STATISTICS_FILES.values()))


@dataclass
class Case:
    folder: Path

    def model(self, **options):
        return graphcast.load(self.folder, **{"precision": "float32"} | options)

    def weather(self):
        return graphcast.open_weather(self.folder / "input.nc").load()

    def node_order(self, nodes):
        """For each of the reference's mesh nodes, the index of ours in the same place."""
        theirs = np.load(self.folder / "expected_graph.npz")["mesh_xyz"]
        order = (theirs @ nodes.T).argmax(axis=1)
        np.testing.assert_allclose(nodes[order], theirs, atol=1e-5)
        assert len(set(order)) == len(nodes)
        return order


@pytest.fixture(scope="session", autouse=True)
def no_network(tmp_path_factory):
    """No test touches the user's downloads, and the buckets are a port that refuses."""
    with pytest.MonkeyPatch.context() as patch, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        patch.setenv("GRAPHCAST_MIRROR", f"http://127.0.0.1:{closed.getsockname()[1]}")
        patch.setenv("HF_ENDPOINT", os.environ["GRAPHCAST_MIRROR"])
        patch.setenv("GRAPHCAST_HOME", str(tmp_path_factory.mktemp("home")))
        patch.delenv("GRAPHCAST_FORECAST_GB", raising=False)
        patch.delenv("GRAPHCAST_CACHE_GB", raising=False)
        patch.setattr(transfer, "BACKOFF_SECONDS", 0)
        yield


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("GRAPHCAST_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def bucket_files(tmp_path_factory):
    require("requests", "filelock", "netCDF4", "zarr", "dask")
    from tests.buckets import fill

    return fill(tmp_path_factory.mktemp("buckets"))


@pytest.fixture
def mirror(bucket_files, home, monkeypatch):
    """The public buckets' names and layouts, in miniature, on a loopback server."""
    from tests.loopback import Loopback

    with Loopback(bucket_files) as server:
        monkeypatch.setenv("GRAPHCAST_MIRROR", server.url)
        yield server


@pytest.fixture
def buckets(mirror, monkeypatch):
    """The same, with its weights and statistics accepted as the official ones."""
    from tests.pins import PINNED, pin, sha256

    pin(
        monkeypatch,
        {key: sha256(mirror.folder / f.url.partition("://")[2]) for key, f in PINNED.items()},
    )
    return mirror


@pytest.fixture
def feeds(buckets, tmp_path):
    """The same, in a folder of its own in which a test can publish runs."""
    (folder := tmp_path / "buckets").mkdir()
    for bucket in buckets.folder.iterdir():
        (folder / bucket.name).symlink_to(bucket)
    buckets.folder = folder
    return buckets


@pytest.fixture(params=["era5_task", "operational_task"])
def case(request):
    return Case(PARITY / request.param)


@pytest.fixture(params=["wn2_mini_task", "wn2_full_task"])
def noisy_case(request):
    return Case(PARITY / "weathernext2" / request.param)


@pytest.fixture
def noisy():
    """A tiny WeatherNext 2."""
    return Case(PARITY / "weathernext2" / "wn2_mini_task")


@pytest.fixture
def tiny():
    return Case(PARITY / "era5_task")


@pytest.fixture(params=DEVICES)
def device(request):
    return request.param


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        unavailable("needs the real data in ../shared/data")
    require("netCDF4", "zarr", "dask")
    return SHARED_DATA
