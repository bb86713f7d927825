"""WeatherNext 2's noise: which member a run is, and that runs which are compared share it."""

import numpy as np
import pytest
import torch
import xarray as xr

import graphcast
from graphcast import InputError, probe
from graphcast.model import Step
from graphcast.model.noise import Draw

pytestmark = pytest.mark.filterwarnings("ignore:.*physical range")
PLACE, SST = (45, 7), "sea_surface_temperature"
TARGET = {"variable": "2m_temperature", "place": PLACE}


@pytest.fixture
def model(noisy):
    return noisy.model()


@pytest.fixture
def weather(noisy):
    return noisy.weather()


def test_noise_is_standard_normal_and_new_for_each_seed_member_time_and_step():
    time, hours = np.datetime64("2020-01-01", "ns"), np.timedelta64(6, "h")
    draws = [(0, 0, time, 1), (1, 0, time, 1), (0, 1, time, 1), (0, 0, time + hours, 1)]
    draws += [(0, 0, time, 2)]
    values = np.array([Draw(seed, member)(*at, 10_000) for seed, member, *at in draws])
    np.testing.assert_allclose(np.cov(values), np.eye(5), atol=0.05)
    np.testing.assert_allclose(values.mean(1), 0, atol=0.04)


@pytest.mark.parametrize("seed", [0, 5])
def test_a_forecast_is_the_first_member_of_its_seeds_ensemble_and_says_so(model, weather, seed):
    members = model.ensemble(weather, steps=2, members=3, seed=seed)
    one = model.forecast(weather, steps=2, seed=seed)
    xr.testing.assert_equal(members.sel(number=0, drop=True), one)
    last = list(model.rollout(weather, steps=2, seed=seed))[-1]
    xr.testing.assert_equal(last, one.isel(prediction_timedelta=[1]))
    third = model.forecast(weather, steps=2, changes=probe.Noise(seed=seed, member=2))
    xr.testing.assert_equal(members.sel(number=2, drop=True), third)
    assert (members.temperature.std("number") > 0).all()

    assert "ensemble_caveat" not in members.attrs
    assert members.ensemble_method == "noise"
    said = f"one member of an ensemble, with seed {seed}"
    assert said in last.ensemble_caveat
    assert said in graphcast.at(one, PLACE).attrs["notes"]
    assert said in " ".join(graphcast.Evaluation(one, weather).notes)


def test_a_lagged_member_is_its_own_noises_forecast_from_the_earlier_time(model, weather):
    earlier, init = weather.time.values[1:3]
    members = model.ensemble(weather, init, 1, members=2, method="lagged")
    draw = Draw(0, 1)
    noise = probe.Noise(torch.stack([draw(earlier, 1, 32), draw(init, 1, 32)]))
    expected = model.forecast(weather, earlier, 2, changes=noise)
    np.testing.assert_array_equal(members.temperature[1, 0, 0], expected.temperature[0, 1])


@pytest.mark.parametrize("background", ["forecast", "steady"])
def test_an_experiment_without_effect_is_its_control(model, weather, background):
    nothing = {"bump": probe.Bump(PLACE, 0), "sea": probe.Bump(PLACE, 0, variable="sst")}
    runs = model.experiment(weather, steps=2, seed=3, changes=nothing, background=background)
    for run in nothing:
        xr.testing.assert_equal(runs.sel(run=run, drop=True), runs.sel(run="control", drop=True))
    if background == "steady":
        assert not runs.temperature.diff("prediction_timedelta").any()
    else:
        expected = model.forecast(weather, steps=2, seed=3)
        xr.testing.assert_equal(runs.sel(run="control", drop=True), expected)


def test_a_reference_from_another_date_gets_the_same_noise(model, weather):
    init, other = weather.time.values[1:3]
    noise = probe.Noise(Step.of(model, weather, init).noise())
    theirs = model.trace(weather, other, changes=noise).mesh_nodes
    np.testing.assert_array_equal(
        model.trace(weather, init, reference=other).reference_nodes, theirs
    )
    for reference in "control", model.checkpoint:
        assert not model.trace(weather, init, 2, reference=reference).response.any()

    patched = model.forecast(weather, init, 1, changes=probe.Patch(other, part="both"))
    source = model.forecast(weather, other, 1, changes=noise)
    ours, theirs = (
        own.temperature.values[0, 0] - weather.temperature.sel(time=start).values
        for own, start in ((patched, init), (source, other))
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-4)


def test_a_trace_of_zonal_weather_has_no_response_though_the_sea_has_gaps(model, weather):
    names = list(model.channels.task.weather_inputs)
    zonal = weather.assign(weather[names].mean("longitude") + 0 * weather[names])
    fitted = model.fit(zonal)
    trace = probe.trace(Step(model, *model.start(fitted, fitted.time.values[1], check=False)))[0]
    assert trace.response.max() < 1e-3 < 1 < model.trace(weather).response.mean()


@pytest.mark.parametrize("variable", ["2m_temperature", SST])
def test_a_sensitivity_is_the_slope_of_an_experiment(model, weather, variable):
    gradient = model.sensitivity(weather, steps=2, variable=variable, region="global")
    assert np.isfinite(gradient[SST]).all()
    assert not gradient[SST].values[weather[SST].isnull().values[:2]].any()
    changes = {str(sign): probe.Bump(PLACE, sign, 9000, SST) for sign in (0.5, -0.5)}
    runs = model.experiment(weather, steps=2, changes=changes)[variable][1:, 0, -1]
    up, down = graphcast.graph.area_mean(runs.astype(float))
    bump = probe.Bump(PLACE, 1, 9000).on(model.graph(weather).grid)
    slope = gradient[SST].sum("time").values.ravel() @ bump
    assert slope == pytest.approx((up - down).item(), rel=0.05)


def test_an_attribution_is_the_slope_of_scaling_what_attention_adds(model, weather):
    found = model.attribute(weather, **TARGET)
    changes = {
        str(factor): probe.Hook("attention", lambda s, factor=factor: factor * s.values, 2)
        for factor in (1.05, 0.95)
    }
    runs = model.experiment(weather, steps=1, changes=changes)["2m_temperature"]
    up, down = runs.sel(latitude=PLACE[0], longitude=PLACE[1]).values.ravel()[1:]
    assert found.attention.sel(layer=2).sum() == pytest.approx((up - down) / 0.1, rel=0.02)
    assert found.share_by_layer.sum() == pytest.approx(1)
    drawn = graphcast.plot.attribution(found).axes[0].collections[0].get_array()
    np.testing.assert_allclose(drawn.ravel(), 100 * found.share_by_layer, rtol=1e-5)


def test_a_cyclones_measure_has_a_sensitivity_only_near_one(model, weather):
    wind = graphcast.derive(model.forecast(weather, steps=1), name := "cyclone_usa_wind_disc")
    wind = wind.squeeze().stack(point=["latitude", "longitude"])
    found = model.sensitivity(weather, variable=name, place=wind.idxmax().item())
    assert found.target_value == pytest.approx(wind.max().item(), rel=1e-5)
    with pytest.raises(InputError, match="no cyclone there"):
        model.sensitivity(weather, variable=name, place=wind.isnull().idxmax().item())


def test_gradients_reach_the_noise(model, weather):
    net, noise = model.module(weather), torch.zeros(2, 32, requires_grad=True)
    state = net(net.state(weather), probe.Noise(noise))
    state.current["temperature"].mean().backward()
    assert noise.grad[0].all()
    assert not noise.grad[1].any()


def test_the_other_probes_work(model, weather):
    forecast = model.forecast(weather, steps=1)
    early = model.decode_early(weather)
    xr.testing.assert_equal(early.isel(layer=-1, drop=True), forecast)
    skipped = model.forecast(weather, steps=1, changes=probe.Skip([3]))
    xr.testing.assert_equal(early.sel(layer=2, drop=True), skipped)

    states = model.activations(weather, layers=1)
    np.testing.assert_array_equal(states.mesh_nodes[0, 0], model.trace(weather).mesh_nodes[1])
    assert model.activations(weather, site="attention").attention.shape == (4, 3, 162, 32)
    features = probe.Dictionary.fit(states, 8, 2, updates=3)
    strongest = features.encode(states).sum(["time", "node"]).argmax("feature").item()
    changes = {str(factor): probe.Steer(features, strongest, factor) for factor in (1, 3)}
    moved = probe.effect(model.experiment(weather, steps=1, changes=changes), weather)
    assert moved[SST].sel(measure="difference").squeeze().values.astype(bool).tolist() == [0, 1]

    better = model.optimise_initial(weather, steps=1, iterations=1)
    assert better.loss[1] < better.loss[0]
    np.testing.assert_array_equal(better[SST].isnull(), weather[SST].isnull()[:2])
    assert np.isfinite(model.backpropagate(weather, steps=2).gradient_size).all()


def test_the_loss_of_an_ensemble_is_the_scores_fair_crps(model, weather):
    members = model.ensemble(weather, steps=1, members=3)
    terms = model.loss(members, weather)
    ours = (terms.crps * terms.area_weight).sum("latitude").sel(output="2m_temperature")
    scores = graphcast.score(members, weather)["2m_temperature"]
    expected = scores.sel(metric="crps", region="global").item()
    assert ours.item() * model.channels.output_scale("2m_temperature") == pytest.approx(
        expected, 1e-5
    )
    assert np.isfinite(terms.terms).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m, w: m.experiment(w, changes=probe.Silence([0])), "no mesh level to silence"),
        (lambda m, w: m.messages(w, place=PLACE), "no messages on the mesh"),
        (lambda m, w: probe.messages_by_level(m.trace(w)), "no messages there"),
        (lambda m, w: m.activations(w, site="processor_messages"), "site of .*attention"),
        (lambda m, w: m.ensemble(w, size=0.1), "own noise"),
        (lambda m, w: m.ensemble(w, method="tendencies"), "own noise"),
        (lambda m, w: m.tune_ensemble(w, w.time[1].values, 1), "own noise"),
        (lambda m, w: m.ensemble(w, changes=probe.Noise(seed=1)), "all members alike"),
        (lambda m, w: m.forecast(w, seed=-1), "Expected a seed"),
        (lambda m, w: m.forecast(w, changes=probe.Noise(np.ones((1, 32)))), "ends at step 1"),
        (lambda m, w: m.forecast(w, changes=probe.Noise(np.ones((2, 8)))), r"32 values.*\(2, 8\)"),
        (lambda m, w: m.forecast(w, changes=probe.Noise([np.nan] * 32)), "got NaN"),
        (lambda m, w: m.forecast(w, changes=probe.Noise("loud")), "Expected finite noise"),
        (lambda m, w: m.forecast(w, changes=probe.Noise([0] * 32, seed=1)), "got both"),
    ],
)
def test_what_has_no_meaning_is_refused(model, weather, call, message):
    with pytest.raises(InputError, match=message):
        call(model, weather)


@pytest.mark.parametrize(
    "call",
    [
        lambda m, w: m.forecast(w, seed=1),
        lambda m, w: m.rollout(w, seed=1),
        lambda m, w: m.ensemble(w, method="noise"),
        lambda m, w: m.experiment(w, changes=probe.Noise(seed=1)),
    ],
)
def test_graphcast_has_no_noise(tiny, call):
    with pytest.raises(InputError, match="GraphCast has no noise"):
        call(tiny.model(), tiny.weather())
