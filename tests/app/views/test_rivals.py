"""Two networks beside each other, in Spectra and Ensemble."""

import numpy as np
import pytest

import graphcast
from graphcast import Evaluation
from graphcast.train import train
from tests.conftest import require

require("panel")

from graphcast_explorer import Explorer

FIELD = {"variables": ["temperature"], "levels": [850]}


@pytest.fixture(scope="module")
def successor(tmp_path_factory):
    """A WeatherNext 2 that has barely begun to learn the demo's weather."""
    out, sizes = (
        tmp_path_factory.mktemp("rival") / "successor",
        {"mesh": 1, "latent": 8, "layers": 1},
    )
    train("demo", out=out, network="weathernext2", updates=3, steps=1, heads=2, **sizes)
    return out


@pytest.mark.slow
@pytest.mark.parametrize("order", [1, -1])
def test_either_network_stands_beside_the_other(successor, order):
    names = ["successor", "demo"][::order]
    ours, theirs = [graphcast.load(successor), graphcast.load("demo")][::order]
    explorer = Explorer(successor, "demo")
    own, rival = (next(m for m in explorer.state.catalogue.models if n in m.lower()) for n in names)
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
        short = power.squeeze()[-1].isel(wavenumber=slice(24, None)).sum("wavenumber")
        shares.append((short.sel(signal="forecast") / short.sel(signal="truth")).item())
    assert np.ptp(shares) > 0
    assert (
        "{:.0%}, Mean of 4 {:.0%}, {} {:.0%}.".format(*shares[:2], rival, shares[2])
        in view.caption.text
    )
