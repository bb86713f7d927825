"""What a new model learns from the data, and which options it takes."""

import re

import numpy as np
import pytest
import xarray as xr

import graphcast
from graphcast import InputError
from graphcast.train import train
from graphcast.train.periods import learnable
from tests.conftest import require
from tests.train.test_loop import drifting_waves

SMALL = {"updates": 1, "steps": 1, "mesh": 1, "latent": 4, "layers": 1}
Z, T = "geopotential", "temperature"


@pytest.mark.parametrize(
    ("name", "attributes"),
    [
        *((name, {}) for name in ("tisr", "TISR", "rsdt", "SWTDN", "SOLIN", "avg_tdswrf")),
        *((name, {}) for name in ("DSWRF_topofatmosphere", "DSWRFtoa", "cos_solar_zenith_angle")),
        ("toa_incident_solar_radiation", {}),
        ("TOA_Incident_Solar_Radiation_6hr", {}),
        ("mean_top_downward_short_wave_radiation_flux", {}),
        ("sun", {"standard_name": "toa_incoming_shortwave_flux"}),
        ("var212", {"long_name": "TOA incident solar radiation"}),
    ],
)
def test_sunshine_is_not_learned(name, attributes):
    weather = drifting_waves(4)
    weather = graphcast.open_weather(weather.assign({name: weather.dye.assign_attrs(attributes)}))
    assert (
        list(learnable(weather, (), ())) == list(learnable(weather, ["dye", name], ())) == ["dye"]
    )
    with pytest.raises(InputError, match="is computed"):
        learnable(weather, [name], ())


def test_radiation_that_depends_on_clouds_is_weather():
    names = "ssrd", "surface_solar_radiation_downwards", "top_net_solar_radiation", "DSWRF_surface"
    weather = xr.Dataset(dict.fromkeys(names, drifting_waves(4).dye))
    assert tuple(learnable(weather, (), ())) == names


@pytest.mark.parametrize("in_files", [False, True])
@pytest.mark.parametrize(("heights", "cures"), [([500], 1), ([500, 850], 2)])
def test_unshared_levels_are_named_and_the_advice_works(tiny, tmp_path, in_files, heights, cures):
    parts = [tiny.weather()[[Z]].sel(level=heights), tiny.weather()[[T]].sel(level=[850])]
    data = xr.merge(parts, join="outer")
    if in_files:
        require("netCDF4")
        for number, part in enumerate(parts):
            part.to_netcdf((data := tmp_path) / f"{number}.nc")
    with pytest.raises(InputError, match=f"{Z} at 500.*; {T} at 850 hPa") as refusal:
        train(data, **SMALL)
    advice = dict(re.findall(r"--(\w+) ([\w ]+)", str(refusal.value)))
    assert len(advice) == cures
    task = train(data, variables=advice["variables"].split(), **SMALL).channels.task
    assert (task.target_variables, task.pressure_levels) == ((Z,), tuple(heights))
    with pytest.raises(InputError, match=f"{T} at 850 hPa. Choose --levels 850"):
        train(data, variables=[T], levels=[500, 850], **SMALL)
    if "levels" in advice:
        task = train(data, levels=map(int, advice["levels"].split()), **SMALL).channels.task
        assert (set(task.target_variables), task.pressure_levels) == ({Z, T}, (850,))


def test_numpys_numbers_give_the_same_training(tiny, tmp_path):
    options = SMALL | {
        "batch": 2,
        "seed": 3,
        "rate": 0.125,
        "penalties": True,
        "levels": [500, 850],
    }
    weather = tiny.weather()[[T]]
    numpys = {name: np.array(value)[()] for name, value in options.items()}
    saved = train(weather, out=tmp_path / "model", **numpys)
    assert graphcast.load(tmp_path / "model").checkpoint.digest == train(weather, **options).digest
    assert train(weather, out=tmp_path / "model", **options).training == saved.training


@pytest.mark.parametrize(
    "options",
    [
        *({name: True} for name in (*SMALL, "batch", "seed", "minutes", "rollouts", "levels")),
        *({name: np.nan} for name in ("mesh", "updates", "seed", "rate", "warm_up", "levels")),
        *({name: "2"} for name in ("latent", "steps", "minutes", "warm_up", "penalties", "twins")),
        {"seed": -1},
        {"batch": 1.5},
        {"variables": 5},
        {"levels": range(10**9)},
        {"epochs": 3},
    ],
    ids=str,
)
def test_a_bad_option_is_refused_before_the_data_is_opened(options):
    with pytest.raises(InputError, match=r"xpected|no option"):
        train("nowhere.nc", **options)
