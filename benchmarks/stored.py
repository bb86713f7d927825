"""The time to store a new forecast of the demo, alone and beside 1,000 others."""

import os
import shutil
import time
import uuid
from statistics import median

import numpy as np

import graphcast
from graphcast._util.writing import scratch
from graphcast.forecast.spec import ForecastSpec
from graphcast.forecast.store.archive import StoredForecast

OTHERS, TRIES = 1000, 9


def main() -> None:
    model = graphcast.load("demo")
    weather = model.fit("demo")
    times = iter(weather.time.values[1:])

    def store(init: np.datetime64) -> StoredForecast:
        stored = StoredForecast(ForecastSpec.of(model, weather, init))
        list(stored.extend(1))
        return stored

    def seconds() -> float:
        began = time.perf_counter()
        store(next(times))
        return time.perf_counter() - began

    with scratch() as home:
        os.environ["GRAPHCAST_HOME"] = str(home)
        first = store(next(times)).path
        print(f"Alone: {median(seconds() for _ in range(TRIES)):.3f} s")
        for _ in range(OTHERS):
            shutil.copytree(first, first.with_name(uuid.uuid4().hex), copy_function=os.link)
        print(f"Beside {OTHERS:,}: {median(seconds() for _ in range(TRIES)):.3f} s")
        first.with_name(".graphcast-size").unlink()
        print(f"With their sizes to be counted: {seconds():.3f} s")


if __name__ == "__main__":
    main()
