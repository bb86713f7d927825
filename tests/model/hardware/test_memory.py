import sys
from types import SimpleNamespace

import pytest
import torch

from graphcast import InputError
from graphcast.model.hardware import memory
from graphcast.model.hardware.memory import spend, what_would_fit
from graphcast.model.networks import official

GPU, CPU = torch.device("cuda"), torch.device("cpu")
OFFICIAL = {name: design.cost(torch.bfloat16) for name, design in official.OFFICIAL.items()}
PAPER = OFFICIAL["graphcast"]


def free(monkeypatch, **gigabytes):
    monkeypatch.setattr(memory, "free_memory", lambda d: int(1e9 * gigabytes[d.type]))


def test_chunks_and_cache_follow_a_gpus_free_memory(monkeypatch):
    plans = {}
    for gigabytes in 7, 40, 79:
        free(monkeypatch, cuda=gigabytes)
        plans[gigabytes] = rows, cache = spend(PAPER, 512, torch.bfloat16, GPU)
        assert PAPER.step_bytes + cache + 16 * rows * 1024 < 1e9 * gigabytes
    assert plans[7][0] < plans[40][0] == plans[79][0]
    assert plans[7][1] < 3.4e9 < plans[40][1]  # all the terms that depend only on the graph


def test_a_job_that_cannot_fit_says_what_would(monkeypatch, tiny):
    free(monkeypatch, cuda=4, cpu=64)
    assert what_would_fit(PAPER, GPU, OFFICIAL) == (
        "There is room for the model small or operational or weathernext2-mini, or for this one "
        "with --device cpu."
    )
    model = tiny.model(device="cpu")
    free(monkeypatch, cpu=0.002)
    with pytest.raises(InputError, match=r"Keeping 40 frames .* room for \d+;"):
        model.forecast(tiny.weather())
    free(monkeypatch, cpu=0.0001)
    with pytest.raises(InputError, match="A step of era5_task needs about"):
        next(model.rollout(tiny.weather()))


def test_a_job_that_fits_works_out_no_advice(monkeypatch, tiny):
    monkeypatch.setattr("graphcast.model.stepper_cache.what_would_fit", lambda *_: 1 / 0)
    tiny.model().forecast(tiny.weather(), steps=1)


UNLIMITED_V1 = "9223372036854771712\n"
CONTROL_GROUPS = {
    "v2 job": (
        "0::/job/step\n",
        {
            "job/step/memory.max": "max\n",
            "job/memory.max": "8000\n",
            "job/memory.stat": "anon 3000\nanon_thp 1\nfile 4000\n",
        },
        5000,
    ),
    "v1 job": (
        "5:cpu:/other\n4:memory:/job/step\n0::/\n",
        {
            "memory/other/memory.limit_in_bytes": "1\n",
            "memory/job/step/memory.limit_in_bytes": UNLIMITED_V1,
            "memory/job/memory.limit_in_bytes": "8000\n",
            "memory/job/memory.stat": "rss 0\ntotal_cache 4000\ntotal_rss 3000\ntotal_rss_huge 1\n",
        },
        5000,
    ),
    "v1 container, whose group is the mount": (
        "4:memory:/docker/abc\n",
        {"memory/memory.limit_in_bytes": "8000\n", "memory/memory.stat": "total_rss 1000\n"},
        7000,
    ),
    "v1 without a limit": (
        "4:memory:/\n",
        {"memory/memory.limit_in_bytes": UNLIMITED_V1},
        1024 * 500,
    ),
    "over the limit": ("0::/\n", {"memory.max": "8000\n", "memory.stat": "anon 9000\n"}, 0),
}


def pretend(monkeypatch, system, files):
    monkeypatch.setattr("platform.system", lambda: system)
    monkeypatch.setattr(memory, "_text", lambda file: files.get(file.as_posix(), ""))


@pytest.mark.parametrize("name", CONTROL_GROUPS)
def test_a_cluster_jobs_limit_counts_before_the_machines_memory(monkeypatch, name):
    membership, groups, expected = CONTROL_GROUPS[name]
    files = {f"/sys/fs/cgroup/{path}": text for path, text in groups.items()}
    files["/proc/meminfo"] = "MemTotal: 900 kB\nMemAvailable:   500 kB\n"
    files["/proc/self/cgroup"] = membership
    pretend(monkeypatch, "Linux", files)
    monkeypatch.setitem(sys.modules, "psutil", None)  # a GPU node may lack it
    assert memory.free_memory(CPU) == expected


def test_windows_is_asked_what_is_free(monkeypatch):
    pretend(monkeypatch, "Windows", {})
    monkeypatch.delattr("os.sysconf", raising=False)
    psutil = SimpleNamespace(virtual_memory=lambda: SimpleNamespace(total=9000, available=2000))
    monkeypatch.setitem(sys.modules, "psutil", psutil)
    assert memory.free_memory(CPU) == 2000


def test_macos_offers_three_quarters_of_its_memory(monkeypatch):
    pretend(monkeypatch, "Darwin", {})
    sizes = {"SC_PHYS_PAGES": 100, "SC_PAGE_SIZE": 40}
    monkeypatch.setattr("os.sysconf", sizes.get, raising=False)
    assert memory.free_memory(CPU) == 3000
