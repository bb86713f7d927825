"""The classic tests and Physics in the page, against the library."""

import re

import numpy as np
import pytest

from tests.conftest import require

require("panel")

import graphcast
from graphcast import probe, verify
from graphcast_explorer import Explorer
from graphcast_explorer.plots.map import Map
from graphcast_explorer.views.experiments.laboratory import ClassicTest
from tests.app.views.test_errors_and_events import drawn


@pytest.fixture(autouse=True)
def without_maps(monkeypatch):
    monkeypatch.setattr(Map, "_plot", lambda *_: None)  # slow, and test_inside.py renders them


def picture(view, name):
    return view.figure.frames[name].plot._pictures.data


def test_every_preset_is_the_default_of_a_kind():
    view, found = Explorer().views["Experiments"], []
    for figure in view.figures.values():
        if isinstance(figure, ClassicTest):
            view.offer(figure)
            figure.at = figure.first_place
            found.append(figure.demand(view.given(figure)).arguments[1::2])
            assert figure.preset.theory in figure.hint(view.given(figure))
    presets = [(p.change, p.background) for p in probe.PRESETS.values()]
    assert found == [one for one in presets if getattr(one[0], "size", 1e-3) == 1e-3]


def test_the_simulators_answer_stands_beside_the_networks():
    explorer = Explorer()
    explorer.go_to("tab=Experiments&kind=Cyclone&steps=2&lead=12&variable=temperature&experiment=1")
    view, preset = explorer.screen.view, probe.PRESETS["cyclone"]
    runs = graphcast.load("demo").experiment(
        "demo", steps=2, changes=preset.change, background="steady"
    )
    ours = (runs.isel(run=1) - runs.isel(run=0)).temperature.sel(level=500)
    true = probe.simulated_response("cyclone").temperature.sel(level=500)
    for name, expected in ("difference", ours), ("simulator", true):
        np.testing.assert_allclose(
            picture(view, name).values, expected[0, 1].values.ravel(), atol=1e-4
        )
        assert np.isfinite(picture(view, name).wind).any()
    assert picture(view, "difference").scale == picture(view, "simulator").scale
    alike = probe.pattern_correlation(ours, true)[0]
    assert picture(view, "simulator").title.endswith(f"correlation {alike[1]:.2f}")
    view.figure.beside = "Charts"
    np.testing.assert_allclose(drawn(view, "against simulator", "correlation")[0], alike, atol=1e-4)
    explorer.go_to("enlarged=longitude-time")
    band = ours[0, 1].sel(latitude=slice(30, 50))
    expected = band.weighted(np.cos(np.radians(band.latitude))).mean("latitude")
    (diagram,) = drawn(view, "Mean of 30°N–50°N", "image")
    np.testing.assert_allclose(diagram[0, 2], np.roll(expected, -16), atol=2e-3)  # from 60°E

    explorer.go_to("enlarged=&detail.beside=Runs&lead=0&level=850")
    added = picture(view, "experiment").values - picture(view, "control").values
    np.testing.assert_allclose(picture(view, "difference").values, added, atol=1e-3)
    assert abs(added).max() > 0.3


@pytest.mark.parametrize(
    "other", ["place=45,200", "detail.radius=500", "init=2010-01-11", "values"]
)
def test_no_other_experiment_is_given_that_answer(other):
    weather = graphcast.open_weather("demo")
    explorer = Explorer(
        weather=weather.assign(temperature=weather.temperature + 1) if other == "values" else None
    )
    explorer.go_to(f"tab=Experiments&steps=1&experiment=1&{other.removeprefix('values')}")
    view = explorer.screen.view
    assert view.figure.job.result.simulated is None
    assert not view.figure.frames["simulator"].visible


def test_a_model_that_fails_a_test_is_said_to(tiny):
    explorer = Explorer(tiny.model(), tiny.weather())
    explorer.go_to("tab=Experiments&kind=Geostrophic adjustment&steps=1&experiment=1")
    assert "✗ Hardly any cyclonic wind spins up" in explorer.screen.view.caption.text
    explorer.go_to("tab=Experiments&kind=Cyclone&place=0,0&experiment=1")
    assert "further from the equator" in explorer.screen.view.problem.text


@pytest.mark.slow
def test_the_classic_set_up_follows_the_cyclone():
    explorer = Explorer()
    explorer.go_to("tab=Experiments&kind=Cyclone&place=0,0&detail.depth=2")
    view, state = explorer.screen.view, explorer.state
    view.figure.run_the_preset()
    assert (state.variable, state.lead, state.place) == ("mean_sea_level_pressure", 12, (0, 0))
    assert "✓ It moves east" in view.caption.text
    state.lead = 16
    shown, (_, east) = (
        picture(view, "difference"),
        view.figure.frames["difference"].plot._projection.centre,
    )
    assert shown.support.points()[1][shown.values.argmin()] == pytest.approx(east, abs=15)
    assert east > 170


def test_physics_shows_the_librarys_budgets_and_what_is_out_of_range(tiny):
    explorer = Explorer(tiny.model(), tiny.weather())
    explorer.go_to("tab=Errors&mode=Physics&run=2")
    view, found = explorer.screen.view, verify.physics(explorer.state.forecast, tiny.weather())
    band, line = drawn(view, "Mean sea-level", "y")[0], drawn(view, "Mean sea", "mean_pressure")[-1]
    np.testing.assert_allclose(100 * line, found.mean_pressure[0])
    np.testing.assert_allclose([100 * band.min(), 100 * band.max()], found.mean_pressure.analyses)
    assert (found.departures, view.caption.text[-19:]) == ("", "No truth is needed.")

    hot = tiny.model().forecast(tiny.weather(), steps=1)
    hot["2m_temperature"] += 60
    explorer = Explorer(data=tiny.weather(), forecast=hot)
    explorer.go_to("mode=Physics")
    departures = verify.physics(hot).departures
    assert "2m_temperature" in departures
    assert departures.replace("2m_", "2 m ") in explorer.screen.view.caption.text


def test_the_theory_is_that_of_the_chosen_sign_and_place():
    explorer = Explorer()
    explorer.go_to("tab=Experiments&detail.amount=2 °C colder")
    caption = explorer.screen.view.caption
    assert caption.text.startswith("Cold air should sink and warm, and the jet stream")
    explorer.go_to("place=0,0")
    assert caption.text.startswith("Cold air should sink and warm.")
    explorer.go_to("kind=Cyclone&place=75,0")
    assert "should" not in caption.text


def test_the_arrows_key_is_true_of_each_map_in_view_and_of_the_whole_run():
    explorer = Explorer()
    explorer.go_to("tab=Experiments&kind=Butterfly&steps=4&lead=6&level=300&experiment=1")
    figure = explorer.screen.view.figure
    responses = {"Simulator": probe.simulated_response("butterfly 0.001")}
    responses["Charts"] = figure.job.result.response
    for figure.beside, response in responses.items():
        wind = response.sel(level=300).isel(prediction_timedelta=slice(4))
        fastest = float(np.hypot(wind.u_component_of_wind, wind.v_component_of_wind).max())
        said = re.search(r"up to (\S+) m/s", figure._key.text)[1]
        assert float(said) == pytest.approx(fastest, rel=0.05)


@pytest.mark.parametrize(("levels", "verdict"), [("3", "times"), ("0", "within 1%")])
def test_silencing_says_what_happened(levels, verdict):
    explorer = Explorer()
    explorer.go_to(
        f"tab=Experiments&kind=Silence mesh levels&detail.levels={levels}&steps=2&lead=12"
        "&experiment=1"
    )
    runs = graphcast.load("demo").experiment("demo", steps=2, changes=probe.Silence([int(levels)]))
    apart = probe.effect(runs).geopotential.sel(level=500)[0, -1].item() / 98.0665
    caption = explorer.screen.view.caption.text
    assert float(re.search(r"are (\S+) dam apart", caption)[1]) == pytest.approx(apart, rel=0.05)
    assert verdict in caption
