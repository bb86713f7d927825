"""The forecast, baseline, tracks and reference period that were named at launch."""

import os
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import pandas as pd
import xarray as xr

import graphcast
from graphcast import InputError
from graphcast.verify import scorable
from graphcast.weather import (
    FEEDS,
    LEAD,
    STEP,
    STORES,
    Sources,
    Time,
    analysis_of,
    listed,
    parse_period,
    short_name,
    with_left_out,
)


def label_of(sources: Sources, otherwise: str) -> str:
    names = (
        otherwise if isinstance(s, xr.Dataset | xr.DataArray) else short_name(s)
        for s in listed(sources)
    )
    return " + ".join(dict.fromkeys(names))


@dataclass(frozen=True, eq=False)
class Archive:
    """Forecasts that were made elsewhere, with their own analysis if it is not the page's data."""

    label: str
    forecast: Sources
    truth: Sources | None = None


HRES = Archive("HRES (cloud)", STORES["wb2-hres-forecast"].url)
OWN_FORECASTS = {feed: Archive(f"{feed.model}'s own forecast", feed.url) for feed in FEEDS.values()}


@dataclass(frozen=True, eq=False)
class VerificationData:
    forecast: xr.Dataset | None = None
    forecast_label: str = ""
    baseline: Archive | None = None
    tracks: pd.DataFrame | None = None
    reference: str | None = None  # the period that thresholds come from
    problem: str = ""  # why none of it could be opened

    @cached_property
    def store(self) -> Archive | None:
        return None if self.forecast is None else Archive(self.forecast_label, self.forecast)

    @classmethod
    def open(
        cls,
        forecast: Sources | None = None,
        baseline: Sources | None = None,
        baseline_truth: Sources | None = None,
        tracks: str | os.PathLike[str] | None = None,
        reference: str | None = None,
        init: Time | None = None,
    ) -> Self:
        if reference:
            parse_period(reference)
        if init is not None and forecast is None and baseline is None:
            raise InputError("--init gives the date of a --forecast or --baseline that has none.")
        other = None
        if baseline is not None:
            truth = analysis_of(baseline) if baseline_truth is None else baseline_truth
            other = Archive(
                label_of(baseline, "your baseline"),
                graphcast.open_forecast(baseline, init),
                None if truth is None else graphcast.open_weather(truth),
            )
        return cls(
            None if forecast is None else _on_the_timeline(graphcast.open_forecast(forecast, init)),
            "" if forecast is None else label_of(forecast, "your forecast"),
            other,
            graphcast.verify.read_best_tracks(tracks) if tracks else None,
            reference,
        )


def _on_the_timeline(forecast: xr.Dataset) -> xr.Dataset:
    """Return the fields that can be scored, at the leads that the page's timeline has."""
    fields, _, left_out = scorable(forecast, ())
    shown = fields[LEAD].values % STEP == 0 * STEP
    if not (fields[LEAD].values[shown] > 0 * STEP).any():
        raise InputError("The page shows leads of 6, 12, 18, … hours, and the forecast has none.")
    fields = fields.isel({LEAD: shown})
    if not shown.all():
        left_out["the leads in between"] = "the page steps by six hours"
    return with_left_out(fields, left_out)
