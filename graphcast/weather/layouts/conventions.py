"""Work out what a field is from the marks that CF, GRIB, CDO and other writers leave."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from graphcast.weather.grids import PLANE
from graphcast.weather.meaning import MEAN, SPREAD, Form, Meaning
from graphcast.weather.times import LEAD
from graphcast.weather.variables import Variable, is_rain

GRIB_KEYS = (
    "stepType",
    "stream",
    "dataType",
    "derivedForecast",
    "probabilityType",
    "percentileValue",
)
"""The keys of a GRIB message that say what statistic it is."""
_MONTHLY_STREAMS = "moda", "mnth", "edmo", "edmm", "msmm", "mmsa", "mofm"
_STEP_TYPES = {"avg": MEAN, "max": "maximum", "min": "minimum", "sd": SPREAD, "diff": "range"}
_STEP_TYPES |= {"rms": "root_mean_square", "cov": "variance", "ratio": "ratio"}
_DERIVED_FORECASTS = dict.fromkeys((0, 1, 6), MEAN) | {2: SPREAD, 4: SPREAD}  # code table 4.7
_DERIVED_FORECASTS |= {7: "range", 8: "minimum", 9: "maximum", 10: "variance"}
_MARS_TYPES = {  # ECMWF's, with their statistics over time and over members
    **dict.fromkeys(("em", "cm"), ("", MEAN)),
    **dict.fromkeys(("es", "cs"), ("", SPREAD)),
    **dict.fromkeys(("ep", "fp"), ("", "probability")),
    **dict.fromkeys(("pb", "ed", "cd"), ("", "percentile")),
    **dict.fromkeys(("efi", "sot", "ses"), ("", "index")),
    **dict.fromkeys(("taem", "hcmean"), (MEAN, MEAN)),
    "taes": (MEAN, SPREAD),
    "fcmean": (MEAN, ""),
    "fcmax": ("maximum", ""),
    "fcmin": ("minimum", ""),
    "fcstdev": (SPREAD, ""),
}
_CDO_STATISTICS = {"mean": MEAN, "avg": MEAN, "median": "median", "pctl": "percentile"}
_CDO_STATISTICS |= {"min": "minimum", "max": "maximum", "range": "range"}
_CDO_STATISTICS |= {"std": SPREAD, "var": "variance"}
_CDO_PERIODS = "tim|timsel|run|hour|day|mon|seas|year"
_CDO_CLIMATOLOGIES = "yday|yhour|ymon|ydrun|dhour"
_CDO_COMBINES = r"[ -](merge|\w*(add|sub)) "  # after which a history is not that of each field
_AVERAGED_IN_BOXES = (  # in WeatherBench 2's names, CDO's history, and xESMF's `regrid_method`
    r"equiangular\w*_conservative|remapcon|gridboxmean| conservative\w*$"
)


def meaning_in_file(
    field: xr.DataArray, variable: Variable, source: xr.Dataset, name: str
) -> Meaning:
    """Return what a field of this variable is. `source` is its file, which has this `name`."""
    said, history = Meaning.of(field.rename(variable.name)), str(source.attrs.get("history"))
    over_time, over_members = grib_statistics({k: field.attrs.get(f"GRIB_{k}") for k in GRIB_KEYS})
    # CDO does not always set `cell_methods`. A history outlives the times that it speaks of, so
    # most operators count only while their bounds are there.
    periods = _CDO_CLIMATOLOGIES + (f"|{_CDO_PERIODS}" if "time_bnds" in source.variables else "")
    over_time = said.over_time or over_time or _cdo_statistic(periods, history)
    # CDO sums every field of a file, though only the rain was meant.
    is_summed = "time_bnds" in source.variables and re.search(
        rf"[ -]({_CDO_PERIODS})sum[ ,]", history
    )
    if is_summed and variable.kind != "unknown" and not is_rain(variable.name):
        over_time = over_time or "sum" * (not re.search(_CDO_COMBINES, history))
    over_members = said.over_members or over_members or _cdo_statistic("ens", history)
    is_static, standard_name = variable.kind == "static", str(field.attrs.get("standard_name"))
    if standard_name.endswith(" standard_error"):
        over_members = SPREAD
    # The name that xarray noted stands in for that of a store that the user has opened.
    traces = f"{name} {source.encoding.get('source')} {history} {source.attrs.get('regrid_method')}"
    in_boxes = bool(re.search(_AVERAGED_IN_BOXES, traces)) or _is_weatherbenchs(field)
    return replace(
        said,
        form=Form.DIFFERENCE if standard_name.endswith("_anomaly") else said.form,
        over_time="" if is_static else over_time,
        over_members="" if is_static and over_members == MEAN else over_members,
        is_box_mean=said.is_box_mean or in_boxes,
        may_be_forecast=said.may_be_forecast and LEAD not in field.coords,
    )


def grib_statistics(keys: Mapping[str, Any]) -> tuple[str, str]:
    """Return a GRIB message's statistics over time and over members, from its `GRIB_KEYS`."""
    over_time, over_members = _MARS_TYPES.get(str(keys["dataType"]), ("", ""))
    step_type = str(keys["stepType"])
    over_time = over_time or _STEP_TYPES.get(
        "avg" if step_type.startswith("avg") else step_type, ""
    )
    if str(keys["stream"]) in _MONTHLY_STREAMS:
        over_time = over_time or MEAN
    if keys["derivedForecast"] is not None:
        over_members = _DERIVED_FORECASTS.get(keys["derivedForecast"], "index")
    elif keys["probabilityType"] is not None:
        over_members = "probability"
    elif keys["percentileValue"] is not None:
        over_members = "percentile"
    return over_time, over_members


def _cdo_statistic(prefixes: str, history: str) -> str:
    operator = rf"(?:^|[ -])(?:{prefixes})({'|'.join(_CDO_STATISTICS)})1?(?=[ ,])"
    found = re.search(operator, history)
    return _CDO_STATISTICS[found[1]] if found and not re.search(_CDO_COMBINES, history) else ""


def _is_weatherbenchs(field: xr.DataArray) -> bool:
    """Return whether the field has the layout of WeatherBench 2's coarse stores.

    They hold cell averages, but have no attribute that says so.
    """
    steps = np.diff(field.latitude.values)
    coarse = len(steps) and any(np.allclose(steps, spacing) for spacing in (1.5, 5.625))
    return bool(coarse and field.dims[-2:] == PLANE[::-1])
