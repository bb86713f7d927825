from dataclasses import replace

import numpy as np
import pytest
import torch
import xarray as xr

import graphcast
from graphcast import InputError, probe
from graphcast.forecast import digest_of
from graphcast.probe import Dictionary
from graphcast.probe.features import autoencoder
from tests.conftest import PARITY, TESTS, Case, require


@pytest.fixture(scope="module")
def states():
    tiny = Case(PARITY / "era5_task")
    return tiny.model().activations(tiny.weather(), layers=[1, 2])


@pytest.fixture(scope="module")
def features(states):
    return Dictionary.fit(states, 32, 4, layer=2, updates=150)


def test_planted_directions_are_found(device):
    random = np.random.default_rng(0)
    directions = random.normal(size=(24, 32))
    directions -= directions.mean(1, keepdims=True)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    pairs = directions[random.integers(24, size=(4, 2000, 2))]
    nodes = (pairs * random.uniform(0.5, 1, (4, 2000, 2, 1))).sum(2)
    mixed = xr.DataArray(nodes, {"layer": 0}, ("time", "node", "channel"))
    found = Dictionary.fit(mixed[:3], 48, 2, updates=600, device=device)
    matched = found.decoder[(directions @ found.decoder.T).argmax(1)]
    # The codes' sum hardly varies, so a shift of all directions trades against the centre.
    ours, theirs = (torch.tensor(rows - rows.mean(0)) for rows in (matched, directions))
    assert torch.cosine_similarity(ours, theirs).min() > 0.95
    assert found.explained(mixed[3]) > 0.9


def test_decoding_the_codes_explains_what_is_reported(states, features):
    codes, nodes = features.encode(states), states.mesh_nodes.sel(layer=2)
    assert codes.dims == ("time", "node", "feature")
    assert (codes.min(), (codes > 0).sum("feature").max()) == (0, 4)
    missed = ((features.decode(codes) - nodes) ** 2).mean() / nodes.var(["time", "node"]).mean()
    explained = features.explained(states)
    assert explained.sel(layer=2) == pytest.approx(1 - missed.item(), abs=1e-4)
    assert explained.sel(layer=2) > max(0.6, explained.sel(layer=1))


def test_a_store_trains_a_date_at_a_time_and_a_seed_repeats(tiny, tmp_path, states, monkeypatch):
    require("zarr", "filelock", "dask")
    tiny.model().activations(tiny.weather(), layers=2, out=tmp_path / "a.zarr")
    monkeypatch.setattr("graphcast.probe.features.autoencoder._BUFFER_BYTES", 1)
    sizes, read = [], autoencoder.by_date
    monkeypatch.setattr(autoencoder, "by_date", lambda s: sizes.append(len(s)) or read(s))
    stored, in_memory, other = (
        Dictionary.fit(source, 8, 2, layer=2, updates=20, seed=seed, device="cpu")
        for source, seed in ((tmp_path / "a.zarr", 0), (states, 0), (states, 1))
    )
    assert digest_of(stored) == digest_of(in_memory) != digest_of(other)
    assert set(sizes) == {1}


def test_it_is_saved_whole_and_replaces_only_a_dictionary(features, tmp_path):
    require("netCDF4", "filelock")
    for _ in range(2):
        features.save(tmp_path / "features.nc")
    assert digest_of(Dictionary.load(tmp_path / "features.nc")) == digest_of(features)
    xr.Dataset({"mine": 1}).to_netcdf(tmp_path / "mine.nc")
    with pytest.raises(InputError, match="never replaced"):
        features.save(tmp_path / "mine.nc")
    (tmp_path / "cut.nc").write_bytes((tmp_path / "features.nc").read_bytes()[:2000])
    for name in "mine.nc", "cut.nc":
        with pytest.raises(InputError, match="not one, or is damaged"):
            Dictionary.load(tmp_path / name)


def test_a_dictionary_of_format_1_opens(states):
    stored = Dictionary.load(TESTS / "formats/dictionary_1.nc")
    assert (len(stored), stored.active, stored.layer, stored.model) == (32, 4, 2, "era5_task")
    assert stored.explained(states).sel(layer=2) > 0.6


def test_another_models_activations_are_refused_by_name(tiny, features):
    weights = {name: 2 * array for name, array in tiny.model().checkpoint.weights.items()}
    other = graphcast.Model(replace(tiny.model().checkpoint, weights=weights), "doubled")
    for use in (
        lambda: features.encode(other.activations(tiny.weather())),
        lambda: features.encode(other.trace(tiny.weather())),
        lambda: other.experiment(tiny.weather(), steps=1, changes=probe.Steer(features, 0, 2)),
    ):
        with pytest.raises(InputError, match=r"model 'era5_task'.*'doubled'"):
            use()


def test_steering_adds_only_the_change_in_one_features_contribution(tiny, device, states, features):
    model, weather, codes = tiny.model(device=device), tiny.weather(), features.encode(states)[0]
    feature = codes.sum("node").argmax("feature")
    runs = model.experiment(weather, steps=2, changes=probe.Steer(features, feature, 1))
    assert runs.sel(run="control", drop=True).equals(runs.sel(run="experiment", drop=True))
    trace = model.trace(weather, changes=probe.Steer(features, feature, 3), reference="control")
    added = (trace.mesh_nodes - trace.reference_nodes).sel(layer=2)
    expected = features.decode(codes.where(codes.feature != feature, 3 * codes))
    np.testing.assert_allclose(added, expected - features.decode(codes), atol=1e-4)
    assert abs(added).max() > 0.1
    with pytest.raises(InputError, match="`feature` from 0 to 31"):
        model.experiment(weather, changes=probe.Steer(features, 32, 2))


def test_matches_are_chosen_on_some_dates_and_scored_on_the_others(tiny, states, features):
    weather, codes = tiny.weather(), features.encode(states)
    found = probe.match_features(features, states, weather, ["t2m", "wind_speed"])
    fields = [weather["2m_temperature"]]
    fields += list(
        graphcast.derive(weather, "wind_speed")
        .transpose("level", ...)
        .sel(level=found.field_level.values[1:])
    )
    truths = [probe.on_nodes(field, states).values for field in fields]

    def r(values, dates):
        return [np.corrcoef(values[dates].ravel(), t[dates].ravel())[0, 1] for t in truths]

    early, late = slice(3), slice(3, None)
    channels = np.moveaxis(states.mesh_nodes.sel(layer=2).values, -1, 0)
    for feature in np.argsort(-found.density.values)[:5]:
        own, values = found.isel(feature=feature), codes[..., feature]
        best = np.abs(r(values.values, early)).argmax()
        assert own.match == found.field[best]
        assert own.correlation == pytest.approx(r(values.values, late)[best], abs=1e-5)
        assert not own.is_clear or abs(own.correlation) >= 0.5
        channel = channels[np.argmax([abs(r(one, early)[best]) for one in channels])]
        assert own.channel_correlation == pytest.approx(r(channel, late)[best], abs=1e-5)
        peak = values.isel(values.argmax(...))
        assert (own.peak_time[0], own.peak_latitude[0]) == (peak.time, peak.node_latitude)
        fixed = 1 - values.var("time", ddof=1).mean() / values.var(ddof=1)
        assert own.fixed_share == pytest.approx(max(0, fixed.item()), abs=1e-4)
