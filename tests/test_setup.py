"""The Makefile and the pins, without a network. A stand-in for pip records what it is asked."""

import os
import re
import shutil
import subprocess
import sys
import venv
from contextlib import suppress
from importlib import metadata
from pathlib import Path

import pytest

from tests.conftest import TESTS, require, unavailable

require("packaging")

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

ROOT = TESTS.parent
LINES = (ROOT / "constraints.txt").read_text("utf-8").splitlines()
PINS = [Requirement(line) for line in LINES if not line.startswith("#")]
SYSTEMS = {
    "Debian 12": ("6.1.0-28-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.119-1 (2024-11-22)"),
    "Ubuntu 22.04": ("6.5.0-23-generic", "#23~22.04.1-Ubuntu SMP PREEMPT_DYNAMIC"),
    "macOS 14": ("23.6.0", "Darwin Kernel Version 23.6.0: Mon Jul 29 21:14:30 PDT 2024"),
    "macOS 15": ("24.1.0", "Darwin Kernel Version 24.1.0: Thu Oct 10 21:03:15 PDT 2024"),
    "Windows 11": ("11", "10.0.22631"),
}
NO_WHEEL_FOR_3_15 = {"contourpy", "numcodecs", "numpy", "pyproj", "scipy", "torch"}
NO_WHEEL_FOR_MACOS_14 = {"eccodeslib", "eckitlib", "netCDF4"}


def holds(pin, system, python):
    environment = {
        "python_full_version": python,
        "python_version": python.rpartition(".")[0],
        "platform_release": SYSTEMS[system][0],
        "platform_version": SYSTEMS[system][1],
    }
    return pin.marker is None or pin.marker.evaluate(environment)


@pytest.mark.parametrize(
    ("system", "python", "lifted"),
    [
        ("Debian 12", "3.11.2", {"soupsieve"}),
        ("Debian 12", "3.11.7", set()),
        ("Ubuntu 22.04", "3.13.0", set()),
        ("Debian 12", "3.14.1", {"networkx"}),
        ("Debian 12", "3.15.0", NO_WHEEL_FOR_3_15),
        ("macOS 14", "3.13.0", NO_WHEEL_FOR_MACOS_14),
        ("macOS 14", "3.15.0", NO_WHEEL_FOR_MACOS_14 | NO_WHEEL_FOR_3_15 | {"eccodes"}),
        ("macOS 15", "3.13.0", set()),
        ("Windows 11", "3.13.0", set()),
    ],
)
def test_only_the_pins_that_cannot_hold_give_way(system, python, lifted):
    assert {pin.name for pin in PINS if not holds(pin, system, python)} == lifted


def test_no_pin_holds_on_a_python_that_its_release_refuses():
    required = {}
    for pin in PINS:
        with suppress(metadata.PackageNotFoundError):
            if (installed := metadata.metadata(pin.name))["Version"] in pin.specifier:
                required[pin] = SpecifierSet(installed.get("Requires-Python", ""))
    if not required:
        unavailable("needs the pinned versions")
    pythons = [f"3.{minor}.{patch}" for minor in range(11, 16) for patch in range(10)]
    refused = [
        (pin.name, python)
        for pin, allowed in required.items()
        for python in pythons
        if python not in allowed and holds(pin, "Debian 12", python)
    ]
    assert refused == []


ENSUREPIP = r"""
import pathlib, sys, sysconfig
pip = pathlib.Path(sysconfig.get_path("purelib"), "pip")
pip.mkdir()
(pip / "__main__.py").write_text("import sys; print('installing', sys.argv[-1])")
server = pathlib.Path(sys.prefix, "bin/graphcast-explorer")
server.write_text("#!/bin/sh\necho serving")
server.chmod(0o755)
"""


class Clone:
    def __init__(self, folder):
        self.folder, self.venv = folder / "clone", folder / "clone/.venv"
        (self.folder / "scripts").mkdir(parents=True)
        for name in "Makefile", "pyproject.toml", "constraints.txt", "scripts/make_venv.py":
            shutil.copy(ROOT / name, self.folder / name)
        # `python -m` looks in the working directory first. The real one takes seconds.
        (self.folder / "ensurepip.py").write_text(ENSUREPIP)
        self.default, self.other = (self.interpreter(folder / name) for name in ("a", "b"))

    @staticmethod
    def interpreter(folder):
        """Return a copy of this interpreter, which counts as another one."""
        home = Path(sys.base_prefix)
        (folder / "bin").mkdir(parents=True)
        (folder / sys.platlibdir).symlink_to(home / sys.platlibdir)
        return Path(shutil.copy(Path(sys.executable).resolve(), folder / "bin/python3"))

    def make(self, *arguments):
        """Return the exit status and the output."""
        path = f"{self.default.parent}{os.pathsep}{os.environ['PATH']}"
        done = subprocess.run(
            ["make", "--silent", *arguments],
            cwd=self.folder,
            env={"PATH": path},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        return done.returncode, done.stdout

    def installs(self, *arguments):
        status, output = self.make(*arguments)
        assert status == 0, output
        return re.findall(r"installing (.*)", output)

    @property
    def python(self):
        return (self.venv / "bin/python").resolve()


@pytest.fixture
def clone(tmp_path):
    if sys.platform != "linux" or not shutil.which("make"):
        unavailable("needs Linux and make")
    return Clone(tmp_path.resolve())


def test_serving_installs_less_than_testing_and_each_installs_once(clone):
    assert clone.installs("serve") == ["."]
    assert clone.make("serve") == (0, "serving\n")
    assert clone.installs(".venv/installed") == [".[test]"]
    assert clone.installs(".venv/installed", "serve") == []
    (clone.folder / "constraints.txt").touch()
    assert clone.installs(".venv/installed") == [".[test]"]
    assert clone.installs("serve") == []


def test_another_interpreter_rebuilds_and_is_then_kept(clone):
    clone.installs(".venv/installed")
    assert clone.python == clone.default
    assert clone.installs("serve", f"PYTHON={clone.other}") == ["."]
    assert not (clone.venv / "installed").exists()
    assert clone.installs("serve") == clone.installs("serve", f"PYTHON={clone.other}") == []
    assert clone.python == clone.other


def test_an_interpreter_that_is_gone_or_upgraded_rebuilds(clone):
    clone.installs("serve", f"PYTHON={clone.other}")
    clone.other.unlink()
    assert (clone.installs("serve"), clone.python) == (["."], clone.default)
    config = clone.venv / "pyvenv.cfg"
    config.write_text(re.sub("version = .*", "version = 3.9.2", config.read_text()))
    (clone.venv / "old").touch()
    assert (clone.installs("serve"), clone.python) == (["."], clone.default)
    assert not (clone.venv / "old").exists()


@pytest.mark.parametrize("served_first", [False, True])
def test_the_previous_makefiles_environment_is_rebuilt(clone, served_first):
    venv.create(clone.venv, symlinks=True)
    (clone.venv / "installed").touch()
    if served_first:
        clone.installs("serve")
    assert clone.installs("serve", f"PYTHON={clone.other}") == ["."]
    assert clone.python == clone.other


def test_the_users_own_environment_is_used_but_never_removed(clone):
    venv.create(clone.venv, symlinks=True)
    (clone.venv / "mine").touch()
    assert clone.installs(".venv/installed") == [".[test]"]
    status, output = clone.make("serve", f"PYTHON={clone.other}")
    assert status != 0 and "Move or delete .venv" in output
    assert (clone.venv / "mine").exists()


def test_a_linked_environment_is_never_removed(clone):
    clone.installs("serve")
    clone.venv.symlink_to(clone.venv.rename(clone.folder / "elsewhere"))
    status, output = clone.make("serve", f"PYTHON={clone.other}")
    assert status != 0 and "Move or delete .venv" in output
    assert clone.python == clone.default


def test_a_mistyped_interpreter_removes_nothing(clone):
    clone.installs("serve")
    assert clone.make("serve", "PYTHON=python3.absent")[0] != 0
    assert clone.make("serve") == (0, "serving\n")
