"""Tune the demo's ensemble on some dates, and score it and demo-wn2's on those between them.

python -m benchmarks.demo_ensemble [--tune]
"""

import sys

import numpy as np
import pandas as pd
import xarray as xr

import graphcast
from benchmarks.machine import timed
from graphcast import Model, verify
from graphcast.weather import HOUR, LEAD
from graphcast.weather.variables import GRAVITY

TUNED_ON = pd.date_range("2010-01-10T12", periods=5, freq="84h")
SCORED_ON = pd.date_range("2010-01-12T06", periods=4, freq="84h")
FIELDS = {"geopotential": 500, "temperature": 850, "u_component_of_wind": 300}


def scored(
    model: Model, weather: xr.Dataset, inits: pd.DatetimeIndex, **options: str
) -> xr.Dataset:
    """Return eight members' scores at 1, 3 and 5 days, beside the control's mean absolute error."""
    fields, days = list(FIELDS), {LEAD: 24 * HOUR * np.array([1, 3, 5])}
    each = [model.ensemble(weather, init, 20, **options)[fields].sel(days) for init in inits]  # type: ignore[arg-type]
    control = model.forecast(weather, inits, 20)[fields]
    evaluation = graphcast.Evaluation(xr.concat(each, "time"), weather, baseline=control)
    scores = evaluation.scores(region="global").sel(estimate="value", region="global", drop=True)
    ours, theirs = (scores.sel(contender=name, drop=True) for name in ("forecast", "baseline"))
    rows = {
        "control's MAE": theirs.sel(metric="crps", drop=True),
        "CRPS": ours.sel(metric="crps", drop=True),
        "spread over error": verify.spread_over_error(ours, 8),
    }
    return xr.concat(list(rows.values()), pd.Index(list(rows), name="row"))


def main() -> None:
    model, weather = graphcast.load("demo"), graphcast.open_weather("demo").load()
    successor = graphcast.load("demo-wn2")
    if "--tune" in sys.argv:
        print("size:", model.tune_ensemble(weather, TUNED_ON))
    for own, method, inits in (
        (model, "tendencies", SCORED_ON),
        (model, "lagged", SCORED_ON[1:3]),
        (successor, "noise", SCORED_ON),
    ):
        scores = scored(own, weather, inits, method=method)
        for name, level in FIELDS.items():
            table = scores[name].sel(level=level).to_pandas()
            table.iloc[:2] /= GRAVITY if name == "geopotential" else 1
            print(f"\n{method}, {name} at {level} hPa, {len(inits)} dates\n{table.round(2)}")
    seconds, _ = timed(lambda: successor.forecast(weather, steps=40))
    print(f"\nTen days of one member of {successor.name}: {seconds:.1f} s")


if __name__ == "__main__":
    main()
