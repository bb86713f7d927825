"""The GPU tests, then the benchmark with and without the speed-ups that wait for a trial.

python -m benchmarks.gpu
"""

import os
import subprocess
import sys

import torch

SPEED = "-m", "benchmarks.speed", "--device", "cuda"
PAPER = *SPEED, "--sizes", "graphcast", "--no-baselines"
FOLDERS = "tests/model", "tests/probe", "tests/train", "tests/forecast/test_ensembles.py"
RUNS = {
    "Tests": (
        ("-m", "pytest", "-q", "tests/test_parity.py", *FOLDERS),
        {},
    ),
    "Defaults": (SPEED, {}),
    "With output beside the next step": (PAPER, {"GRAPHCAST_OVERLAP": "1"}),
    "With torch.compile": ((*PAPER, "--compile"), {}),
    "With a CUDA graph": ((*PAPER, "--cuda-graph"), {}),
    "Within 8 GB": ((*PAPER, "--gpu-gb", "7.5"), {}),
    "Drift of bfloat16": (("-m", "benchmarks.drift", "--device", "cuda"), {}),
}


def main() -> None:
    if not torch.cuda.is_available():
        sys.exit("There is no CUDA device here.")
    print(torch.cuda.get_device_name(), "with torch", torch.__version__)
    failed = []
    for title, (arguments, settings) in RUNS.items():
        print(f"\n{title}", flush=True)
        if subprocess.run([sys.executable, *arguments], env=os.environ | settings).returncode:
            failed.append(title)
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
