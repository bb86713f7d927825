"""Two networks beside each other, in Spectra and Ensemble."""

import numpy as np
import pytest

import graphcast
from graphcast import Evaluation
from tests.conftest import require

require("panel")

from graphcast_explorer import Explorer

FIELD = {"variables": ["temperature"], "levels": [850]}


@pytest.mark.slow
@pytest.mark.parametrize(("own", "rival"), [("demo-wn2", "demo"), ("demo", "demo-wn2")])
def test_either_network_stands_beside_the_other(own, rival):
    ours, theirs, explorer = graphcast.load(own), graphcast.load(rival), Explorer()
    link = f"model={own}&tab=Errors&variable=temperature&level=850&run=2&members=4&rival={rival}"
    explorer.go_to(f"{link}&mode=Ensemble")
    view, init = explorer.screen.view, explorer.state.init
    members = [model.ensemble("demo", init, 2, members=4) for model in (ours, theirs)]
    a, b = (
        Evaluation(m, "demo", **FIELD)
        .scores()
        .sel(estimate="value", contender="forecast")
        .temperature.sel(metric="crps", region="global")
        for m in members
    )
    assert f"CRPS averages {(a / b).mean().item():.2f} of" in view.caption.text

    explorer.go_to(f"{link}&mode=Spectra&lead=12")
    single = [model.forecast("demo", init, 2) for model in (ours, theirs)]
    shares = []
    for forecast in single[0], members[0].mean("number", keep_attrs=True), single[1]:
        power = Evaluation(forecast, "demo", **FIELD).spectra().temperature.sel(estimate="value")
        short = power.squeeze()[-1].sel(wavenumber=slice(20, 29)).sum("wavenumber")
        shares.append((short.sel(signal="forecast") / short.sel(signal="truth")).item())
    assert np.ptp(shares) > 0
    assert f"km: {shares[0]:,.0%} (" in view.caption.text
    assert f"{shares[1]:,.0%} (Mean of 4), {shares[2]:,.0%} ({rival})." in view.caption.text


def test_a_truth_without_short_waves_has_no_share_of_them():
    weather = graphcast.open_weather("demo").isel(time=slice(3)).load()
    wave = 280 + 10 * np.cos(np.radians(weather.longitude))
    weather["temperature"][-1] = wave
    explorer = Explorer("demo-wn2", weather)
    explorer.go_to("tab=Errors&mode=Spectra&variable=temperature&level=850&run=1&members=4")
    assert explorer.screen.view.caption.text.startswith("A forecast with less power")
