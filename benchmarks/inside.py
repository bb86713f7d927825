"""Time and memory of a trace and of a sensitivity, against a plain step, at an official size.

python -m benchmarks.inside [--size small] [--only trace|sensitivity]
"""

import argparse
from statistics import median

from benchmarks.machine import peak_memory, timed
from benchmarks.official_sizes import SIZES, random_checkpoint, random_weather
from graphcast import Model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", choices=SIZES, default="small")
    parser.add_argument("--only", choices=["trace", "sensitivity"])
    options = parser.parse_args()
    checkpoint = random_checkpoint(options.size)
    model, weather = Model(checkpoint, options.size), random_weather(checkpoint)

    def step() -> float:
        return timed(lambda: model.forecast(weather, steps=1, progress=False))[0]

    step()  # builds the graph and its cache
    plain, before = step(), peak_memory()
    print(f"step         {plain:6.1f} s, peak {before / 1e9:.2f} GB")
    if options.only != "sensitivity":
        pairs, held = [], 0
        for _ in range(3):  # by turns, since a shared machine's speed drifts
            seconds, held = timed(lambda: model.trace(weather).nbytes)
            pairs.append((seconds, step()))
        ratios = ", ".join(f"{traced / stepped:.2f}" for traced, stepped in pairs)
        print(
            f"trace        {median(traced for traced, _ in pairs):6.1f} s ({ratios} steps), peak "
            f"{(peak_memory() - before) / 1e9:.2f} GB more, holds {held / 1e9:.2f} GB"
        )
    if options.only != "trace":
        seconds, _ = timed(
            lambda: model.sensitivity(weather, steps=2, variable="2m_temperature", place=(50, 0))
        )
        print(f"sensitivity  {seconds:6.1f} s for two steps, peak {peak_memory() / 1e9:.2f} GB")


if __name__ == "__main__":
    main()
