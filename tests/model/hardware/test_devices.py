"""Choosing a device. The GPUs are mocks that raise torch's messages."""

import re
import subprocess
import warnings
from functools import cache

import pytest
import torch

from graphcast import InputError
from graphcast.model.hardware import devices
from graphcast.model.hardware.devices import (
    describe_device,
    pick_device,
    pick_precision,
    unused_gpu_note,
)
from tests.conftest import require

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

CPU = torch.device("cpu")
SLOW = "bfloat16 on the CPU, so steps can be many times slower.*--precision float32"
NO_KERNEL = RuntimeError(
    "CUDA error: no kernel image is available for execution on the device\n"
    "For debugging consider passing CUDA_LAUNCH_BLOCKING=1"
)
OLD_DRIVER = RuntimeError("The NVIDIA driver on your system is too old (found version 12020).")
NO_DRIVER = RuntimeError("Found no NVIDIA driver on your system.")
CPU_BUILD = AssertionError("Torch not compiled with CUDA enabled")
BUSY = RuntimeError("CUDA error: CUDA-capable device(s) is/are busy or unavailable\nMore text")
V100 = {"error": NO_KERNEL, "seen": ["Tesla V100"], "capability": (7, 0)}
UNUSABLE = {
    "old GPU": (V100, "Tesla V100 .* no kernels for it.* an older CUDA: https://pytorch.org"),
    "new GPU": (
        {"error": NO_KERNEL, "seen": ["RTX 5090"], "capability": (12, 0)},
        "RTX 5090 .* no kernels for it.* a newer CUDA: https://pytorch.org",
    ),
    "old driver": (
        {"error": OLD_DRIVER, "listed": ["A100"]},
        r"A100 .* driver is too old for CUDA 13\.0\. Update it, or .* https://pytorch.org",
    ),
    "CPU build": (
        {"error": CPU_BUILD, "listed": ["RTX 4060"]},
        "RTX 4060 .* has no CUDA. Install a CUDA build: https://pytorch.org",
    ),
    "busy": ({"error": BUSY, "seen": ["A100"]}, r"A100 .* busy or unavailable\. Check"),
}


@pytest.fixture
def machine(monkeypatch):
    """Return a function that sets up the GPUs, which torch has `seen` or nvidia-smi has `listed`.

    That function returns the list of the CUDA devices on which kernels are then tried.
    """

    def set_up(error=None, seen=(), listed=(), capability=(9, 0), warning=None):
        tried = []

        def run_kernel(name, real=devices._run_kernel):
            if torch.device(name).type != "cuda":
                return real(name)
            tried.append(name)
            if warning:
                warnings.warn(warning, stacklevel=1)
            if error:
                raise error
            if (index := torch.device(name).index or 0) >= len(seen):
                raise RuntimeError("CUDA error: invalid device ordinal")
            return torch.device("cuda", index)

        def nvidia_smi(command, **_):
            if not listed:
                raise subprocess.CalledProcessError(6, command, "No devices were found\n")
            return subprocess.CompletedProcess(command, 0, "\n".join(listed) + "\n")

        monkeypatch.setattr(devices, "_run_kernel", run_kernel)
        monkeypatch.setattr(devices, "_require_segment_sums", lambda _: None)
        monkeypatch.setattr(devices.shutil, "which", lambda name: name)
        monkeypatch.setattr(devices.subprocess, "run", nvidia_smi)
        monkeypatch.setattr(torch.version, "cuda", "13.0")
        monkeypatch.setattr(torch.cuda, "is_available", lambda: bool(seen))
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(seen))
        monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda index: seen[index])
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
        return tried

    for variable in "CUDA_VISIBLE_DEVICES", "TORCHELASTIC_RUN_ID":
        monkeypatch.delenv(variable, raising=False)
    devices._default_device.cache_clear()
    yield set_up
    devices._default_device.cache_clear()


def test_a_working_gpu_is_tried_once_and_chosen(machine):
    tried = machine(seen=["NVIDIA H100"])
    assert pick_device() == pick_device("auto") == torch.device("cuda")
    assert tried == ["cuda"]
    assert unused_gpu_note() == ""


@pytest.mark.parametrize("name", UNUSABLE)
def test_an_unusable_gpu_gives_the_cpu_and_one_note(machine, name):
    setting, expected = UNUSABLE[name]
    machine(**setting, warning="Torch's own long warning")
    with pytest.warns(UserWarning, match=f"^Running on the CPU. The {expected}") as notes:
        assert pick_device() == pick_device() == CPU
    assert [str(note.message) for note in notes] == [unused_gpu_note()]
    assert "\n" not in unused_gpu_note()


@pytest.mark.parametrize("name", UNUSABLE)
@pytest.mark.parametrize("device", ["cuda", "cuda:0", torch.device("cuda")], ids=repr)
def test_asking_for_an_unusable_gpu_is_refused_with_the_cure(machine, name, device):
    setting, expected = UNUSABLE[name]
    machine(**setting)
    with pytest.raises(InputError, match=f"^The {expected}"):
        pick_device(device)


@pytest.mark.parametrize("error", [NO_DRIVER, OLD_DRIVER, CPU_BUILD], ids=str)
def test_a_machine_without_a_gpu_gets_no_note(machine, error):
    machine(error)
    assert (pick_device(), unused_gpu_note()) == (CPU, "")
    with pytest.raises(InputError, match="There is no device 'cuda' here, only cpu"):
        pick_device("cuda")


def test_choosing_the_cpu_leaves_the_gpu_alone(machine):
    tried = machine(**V100)
    assert (pick_device("cpu"), unused_gpu_note(), tried) == (CPU, "", [])


@pytest.mark.parametrize("visible", ["", "-1"])
def test_hiding_the_gpu_gets_no_note(machine, monkeypatch, visible):
    machine(CPU_BUILD, listed=["RTX 4060"])
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert (pick_device(), unused_gpu_note()) == (CPU, "")


def test_torchs_warning_is_passed_on_when_there_is_no_note(machine):
    machine(seen=["NVIDIA H100"], warning="Can't initialize NVML")
    with pytest.warns(UserWarning, match="NVML"):
        assert pick_device().type == "cuda"


@pytest.mark.parametrize("name", ["cuda:2", "cuda:x", "tpu"])
def test_an_absent_device_is_refused_with_the_list(machine, name):
    machine(seen=["A100", "A100"])
    with pytest.raises(InputError, match=f"no device '{name}' here, only cpu, cuda:0, cuda:1"):
        pick_device(name)


def test_under_torchrun_a_process_tries_its_own_gpu(machine, monkeypatch):
    tried = machine(seen=["A100", "A100"])
    monkeypatch.setenv("TORCHELASTIC_RUN_ID", "run")
    monkeypatch.setenv("LOCAL_RANK", "1")
    assert (pick_device().type, tried) == ("cuda", ["cuda:1"])


def test_a_device_that_allocates_but_cannot_compute_is_refused(monkeypatch):
    def add(*_):
        raise NO_KERNEL

    monkeypatch.setattr(torch.Tensor, "__add__", add)
    with pytest.raises(InputError):
        pick_device("cpu")


def test_devices_are_described(machine):
    machine(seen=["NVIDIA H100", "Tesla T4"])
    described = [describe_device(torch.device(name)) for name in ("cpu", "cuda", "cuda:1")]
    assert described == ["the CPU", "cuda:0 (NVIDIA H100)", "cuda:1 (Tesla T4)"]


@pytest.mark.parametrize(("device", "shown"), [("cpu", False), (None, True)])
def test_the_sidebar_says_why_a_gpu_is_unused(request, device, shown):
    require("panel")
    from graphcast_explorer import Explorer
    from graphcast_explorer.shell.sidebar import Sidebar

    request.getfixturevalue("machine")(**V100)  # after the imports, which need the real `which`
    with warnings.catch_warnings(action="ignore"):
        sidebar = Sidebar(Explorer(device=device).screen, is_served=False)
    assert "(CPU)" in sidebar._about.text
    assert sidebar._gpu.visible == ("The Tesla V100 cannot be used" in sidebar._gpu.object) == shown


def give_bfloat16(monkeypatch, has_it, architecture="x86_64"):
    monkeypatch.setattr(devices.platform, "machine", lambda: architecture)
    on_x86 = architecture == "x86_64"
    for check in "_is_avx512_bf16_supported", "_is_amx_tile_supported":
        monkeypatch.setattr(torch.cpu, check, lambda: has_it and on_x86, raising=False)
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: True)
    onednn = torch.ops.mkldnn, "_is_mkldnn_bf16_supported"
    monkeypatch.setattr(*onednn, lambda: has_it or on_x86, raising=False)


@pytest.mark.parametrize("architecture", ["x86_64", "aarch64"])
def test_bfloat16_warns_only_on_a_processor_that_lacks_it(tiny, monkeypatch, architecture):
    give_bfloat16(monkeypatch, True, architecture)
    assert tiny.model(device="cpu", precision="bfloat16").dtype == torch.bfloat16
    give_bfloat16(monkeypatch, False, architecture)
    assert tiny.model(device="cpu", precision="float32").dtype == torch.float32
    with pytest.warns(UserWarning, match=SLOW):
        assert tiny.model(device="cpu", precision="bfloat16").dtype == torch.bfloat16


def test_bfloat16_warns_on_a_gpu_that_lacks_it(machine):
    machine(seen=["Tesla T4"], capability=(7, 5))
    assert pick_precision(None, torch.device("cuda")) == torch.float32
    with pytest.warns(UserWarning, match="bfloat16 on cuda:0 .Tesla T4."):
        pick_precision("bfloat16", torch.device("cuda"))


@pytest.mark.parametrize("command", ["forecast --steps 1 --model", "train --updates 1 --from"])
def test_the_commands_warn_of_a_slow_bfloat16(tiny, monkeypatch, tmp_path, command):
    require("click", "netCDF4")
    from tests.commands import run

    give_bfloat16(monkeypatch, False)
    out = tmp_path / ("f.nc" if "forecast" in command else "tuned")
    files = tiny.folder, "--data", tiny.folder / "input.nc", "--out", out
    with pytest.warns(UserWarning) as notes:
        run(*command.split(), *files, "--device", "cpu", "--precision", "bfloat16")
    assert any(re.search(SLOW, str(note.message)) for note in notes)


def test_the_sidebar_warns_of_a_slow_bfloat16(monkeypatch):
    require("panel")
    from graphcast_explorer import Explorer
    from graphcast_explorer.shell.sidebar import Sidebar

    give_bfloat16(monkeypatch, False)
    with warnings.catch_warnings(action="ignore"):
        sidebar = Sidebar(Explorer(device="cpu", precision="bfloat16").screen, is_served=False)
    assert sidebar._gpu.visible and re.search(SLOW, sidebar._gpu.object)


@pytest.mark.parametrize(
    ("has_it", "speed_up", "notes"), [(True, 2, 1), (True, 1, 0), (False, 2, 0)]
)
def test_a_processors_bfloat16_is_suggested_once(tiny, monkeypatch, has_it, speed_up, notes):
    give_bfloat16(monkeypatch, has_it)
    rates = {torch.float32: 1, torch.bfloat16: speed_up}
    monkeypatch.setattr(
        "graphcast.model.hardware.devices.product_rate", lambda _, dtype: rates[dtype]
    )
    monkeypatch.setattr("graphcast.model.stepper_cache._WIDE_LATENT", 0)
    once = cache(devices.suggest_bfloat16.__wrapped__)
    monkeypatch.setattr("graphcast.model.stepper_cache.suggest_bfloat16", once)
    said = []
    for precision in "float32", None, None:
        with warnings.catch_warnings(record=True, action="always") as caught:
            tiny.model(device="cpu", precision=precision).forecast(tiny.weather(), steps=1)
        said.append(sum("about 1.7 times as fast" in str(note.message) for note in caught))
    assert said == [0, notes, 0]
