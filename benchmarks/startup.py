"""The time that a fresh process takes to show help, or to get ready for work.

python -m benchmarks.startup [--against FOLDER]

FOLDER is a checkout of another version, which takes turns with this one.
"""

import argparse
import resource
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

_TRIES = 5
_STARTS = {
    "graphcast --help": ["-m", "graphcast", "--help"],
    "graphcast forecast --help": ["-m", "graphcast", "forecast", "--help"],
    "graphcast sources": ["-m", "graphcast", "sources"],
    "from graphcast import score": ["-c", "from graphcast import score"],
    "from graphcast import load": ["-c", "from graphcast import load"],
}


def seconds(arguments: list[str], checkout: Path) -> np.ndarray:
    """Return the elapsed time and the CPU time of one process that runs in the checkout."""

    def clocks() -> np.ndarray:
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        return np.array([time.perf_counter(), used.ru_utime + used.ru_stime])

    before = clocks()
    subprocess.run([sys.executable, *arguments], cwd=checkout, check=True, capture_output=True)
    return clocks() - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path)
    checkouts = [*filter(None, [Path(__file__).parents[1], parser.parse_args().against])]
    for name, arguments in _STARTS.items():
        tries = [[seconds(arguments, checkout) for checkout in checkouts] for _ in range(_TRIES)]
        medians = np.median(tries, axis=0)
        times = ", against ".join(f"{elapsed:.2f} s (CPU {cpu:.2f} s)" for elapsed, cpu in medians)
        print(f"{name:28} {times}")


if __name__ == "__main__":
    main()
