"""Make `.venv` a virtual environment of the interpreter that runs this script.

The Makefile runs it before every target, and it leaves a suitable environment as it is. It keeps
to the syntax of Python 3.6, so that an old interpreter can say that it is too old.
"""

import re
import shutil
import subprocess
import sys
import venv
from importlib.util import find_spec
from pathlib import Path

VENV = Path(".venv")
PYTHON = VENV / "bin/python"
CONFIG = VENV / "pyvenv.cfg"
MARKER = VENV / "made-by-make"
VERSION = f"{sys.version_info[0]}.{sys.version_info[1]}"


def has_this_interpreter() -> bool:
    """Return whether `.venv` runs this interpreter, and was created for its minor version."""
    if not CONFIG.exists() or PYTHON.resolve() != Path(sys.executable).resolve():
        return False
    # An upgrade of the system can put another version behind the same link.
    return VERSION in re.findall(r"(?m)^version\w* *= *(\d+\.\d+)", CONFIG.read_text("utf-8"))


def require_ensurepip() -> None:
    """Exit with advice if this interpreter cannot install pip, as on a plain Debian or Ubuntu."""
    if not find_spec("ensurepip"):
        sys.exit(f"Python {VERSION} lacks ensurepip. Run: sudo apt install python{VERSION}-venv")


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit(f"Python 3.11 or later is needed, not {VERSION}: make serve PYTHON=python3.13")
    # The Makefile of 0.4.0 wrote no marker, and only this one of the two stamps.
    if (VENV / "installed").exists() and not (VENV / "installed-serve").exists():
        MARKER.touch()
    if not has_this_interpreter():
        require_ensurepip()
        if VENV.is_symlink() or (VENV.exists() and not MARKER.exists()):
            sys.exit(
                f".venv is not an environment of {sys.executable}, and make replaces only one "
                "that it created. Move or delete .venv, then run make again."
            )
        print(f"{'Rebuilding' if VENV.exists() else 'Creating'} .venv with Python {VERSION}.")
        if VENV.exists():
            shutil.rmtree(VENV)
        VENV.mkdir()
        MARKER.touch()
        venv.create(VENV, symlinks=True)
    if not any(VENV.glob("lib/*/site-packages/pip")):
        require_ensurepip()
        subprocess.run([PYTHON, "-m", "ensurepip", "--default-pip"], check=True)


if __name__ == "__main__":
    main()
