"""What was named at launch to judge forecasts by, beside the truth."""

import os
from dataclasses import dataclass
from typing import Self

import pandas as pd
import xarray as xr

import graphcast
from graphcast.verify.alignment import with_all_axes
from graphcast.weather.named import STORES, analysis_of
from graphcast.weather.places import short_name
from graphcast.weather.sources import Sources, listed
from graphcast.weather.times import parse_period


def label_of(sources: Sources, otherwise: str) -> str:
    names = (otherwise if isinstance(s, xr.Dataset) else short_name(s) for s in listed(sources))
    return " + ".join(dict.fromkeys(names))


@dataclass(frozen=True, eq=False)
class Archive:
    """Forecasts that were made elsewhere, with their own analysis if it is not the page's data."""

    label: str
    forecast: Sources
    truth: Sources | None = None


HRES = Archive("HRES (cloud)", STORES["wb2-hres-forecast"].url)


@dataclass(frozen=True, eq=False)
class Evidence:
    forecast: xr.Dataset | None = None
    forecast_label: str = ""
    baseline: Archive | None = None
    tracks: pd.DataFrame | None = None
    reference: str | None = None  # the period that thresholds come from
    problem: str = ""  # why none of it could be opened

    @classmethod
    def open(
        cls,
        forecast: Sources | None = None,
        baseline: Sources | None = None,
        baseline_truth: Sources | None = None,
        tracks: str | os.PathLike[str] | None = None,
        reference: str | None = None,
    ) -> Self:
        if reference:
            parse_period(reference)
        rival = None
        if baseline is not None:
            truth = analysis_of(baseline) if baseline_truth is None else baseline_truth
            rival = Archive(
                label_of(baseline, "your baseline"),
                graphcast.open_forecast(baseline),
                None if truth is None else graphcast.open_weather(truth),
            )
        return cls(
            None if forecast is None else with_all_axes(graphcast.open_forecast(forecast)),
            "" if forecast is None else label_of(forecast, "your forecast"),
            rival,
            graphcast.verify.read_best_tracks(tracks) if tracks else None,
            reference,
        )
