"""Test every computation on the GPU, time it, and print a table for the docs.

python -m benchmarks.gpu

It covers the official sizes, looking inside, the drift and the paper's model within 8 GB. It also
tries `torch.compile`, which only the benchmark uses.
"""

import re
import subprocess
import sys

import torch

SPEED = "-m", "benchmarks.speed", "--device", "cuda", "--no-baselines", "--sizes"
PAPER = *SPEED, "graphcast"
FOLDERS = "tests/model", "tests/probe", "tests/train", "tests/forecast/test_ensemble.py"
_OF_A_STEP = r"^  (?:step|compute|peak memory) +(.*)"
RUNS = {  # Python's arguments, and the lines that go into the table
    "Tests": (
        ("-m", "pytest", "-q", "-m", "not online", "tests/test_parity.py", *FOLDERS),
        r"^(\d+ \w+,.*|\d+ p.*)",
    ),
    "GraphCast_small": ((*SPEED, "small"), _OF_A_STEP),
    "GraphCast_operational": ((*SPEED, "operational"), _OF_A_STEP),
    "The paper's model": (PAPER, _OF_A_STEP),
    "With `torch.compile`": ((*PAPER, "--compile"), _OF_A_STEP),
    "Within 8 GB": ((*PAPER, "--gpu-gb", "7.5"), _OF_A_STEP),
    "WeatherNext 2 Mini": ((*SPEED, "weathernext2-mini"), _OF_A_STEP),
    "WeatherNext 2 at 0.25°": ((*SPEED, "weathernext2"), _OF_A_STEP),
    "Looking inside GraphCast_small": (("-m", "benchmarks.inside"), r"^(.* GB)$"),
    "Drift of bfloat16": (("-m", "benchmarks.drift", "--device", "cuda"), r"^(.*\d)$"),
}


def row(title: str) -> tuple[bool, str]:
    """Run one entry, and return whether it worked, and its row of the table."""
    arguments, wanted = RUNS[title]
    print(f"\n{title}", flush=True)
    done = subprocess.run([sys.executable, *arguments], stdout=subprocess.PIPE, text=True)
    print(done.stdout, flush=True)
    lines = [" ".join(line.split()) for line in re.findall(wanted, done.stdout, re.MULTILINE)]
    cell = "<br>".join(["**Failed**", *lines] if done.returncode else lines)
    return not done.returncode, f"| {title} | {cell} |"


def main() -> None:
    if not torch.cuda.is_available():
        sys.exit("There is no CUDA device here.")
    worked, rows = zip(*map(row, RUNS), strict=True)
    print(f"| What | {torch.cuda.get_device_name()}, with torch {torch.__version__} |\n|---|---|")
    print(*rows, sep="\n")
    sys.exit(0 if all(worked) else 1)


if __name__ == "__main__":
    main()
