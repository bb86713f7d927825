import pytest
import torch

from graphcast import InputError, probe
from graphcast.model import memory
from graphcast.model.memory import Footprint, spend, what_would_fit

GPU, CPU = torch.device("cuda"), torch.device("cpu")
PAPER = Footprint(721 * 1440, 6, 512, 227, itemsize=2)


def free(monkeypatch, **gigabytes):
    for module in "memory", "forecaster":
        monkeypatch.setattr(
            f"graphcast.model.{module}.free_memory", lambda d: int(1e9 * gigabytes[d.type])
        )


def test_the_footprint_counts_the_real_graph():
    footprint, mesh = Footprint(1, 4, 1, 1, 4), probe.build_graph(4, 10).mesh
    assert (footprint.nodes, footprint.edges) == (len(mesh.nodes), mesh.all_edges.shape[1])


def test_chunks_and_cache_follow_a_gpus_free_memory(monkeypatch):
    plans = {}
    for gigabytes in 7, 40, 79:
        free(monkeypatch, cuda=gigabytes)
        plans[gigabytes] = rows, cache = spend(PAPER, GPU)
        assert PAPER.step_bytes + cache + 16 * rows * 1024 < 1e9 * gigabytes
    assert plans[7][0] < plans[40][0] == plans[79][0]
    assert plans[7][1] < PAPER.cache_bytes < plans[40][1]


def test_a_job_that_cannot_fit_says_what_would(monkeypatch, tiny):
    free(monkeypatch, cuda=4, cpu=64)
    assert what_would_fit(PAPER, GPU) == (
        "There is room for the model small or operational, or for this one with --device cpu."
    )
    model = tiny.model(device="cpu")
    free(monkeypatch, cpu=0.002)
    with pytest.raises(InputError, match=r"Keeping 40 frames .* room for \d+;"):
        model.forecast(tiny.weather())
    free(monkeypatch, cpu=0.0001)
    with pytest.raises(InputError, match="A step of era5_task needs about"):
        next(model.rollout(tiny.weather()))


def test_a_job_that_fits_works_out_no_advice(monkeypatch, tiny):
    monkeypatch.setattr("graphcast.model.forecaster.what_would_fit", lambda *_: 1 / 0)
    tiny.model().forecast(tiny.weather(), steps=1)


def test_a_cluster_jobs_limit_counts_before_the_machines_memory(monkeypatch):
    files = {
        "/proc/meminfo": "MemTotal: 9 kB\nMemAvailable:   500000000 kB\n",
        "/proc/self/cgroup": "0::/job/step\n",
        "/sys/fs/cgroup/job/step/memory.max": "max\n",
        "/sys/fs/cgroup/job/memory.max": "8000\n",
        "/sys/fs/cgroup/job/memory.stat": "anon 3000\nanon_thp 1\nfile 4000\n",
    }
    monkeypatch.setattr(memory, "_text", lambda file: files.get(file.as_posix(), ""))
    assert memory._room_in_control_groups() == [5000]
