"""The dictionary of MacMillan and Ouellette (2025), with made-up weights in its layout."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
import xarray as xr

from graphcast import InputError, probe
from graphcast.cloud.downloads import DICTIONARIES
from graphcast.forecast import digest_of
from graphcast.probe import Dictionary
from tests.conftest import TESTS, require

SAVED_BY_0_9 = TESTS / "formats/dictionary_published_1.nc"  # of the weights in `theirs`


def write_published(path, features, channels):
    shapes = {"enc.weight": (features, channels), "dec.weight": (channels, features)}
    random = torch.Generator().manual_seed(0)
    state = {name: torch.randn(shape, generator=random) for name, shape in shapes.items()}
    state["b_pre"] = 0.1 * torch.randn(channels, generator=random)
    path.parent.mkdir(parents=True, exist_ok=True)
    torch.save({"model_state": state, "step": 334221}, path)
    return [state[name].numpy() for name in ("enc.weight", "dec.weight", "b_pre")]


class Theirs:
    """Their formulas, on (node, channel) states."""

    def __init__(self, folder):
        self.folder = folder
        self.encoder, decoder, self.centre = write_published(folder / "sae.pt", 40, 16)
        self.decoder = decoder / np.linalg.norm(decoder, axis=0)
        (folder / "config.json").write_text(json.dumps({"d_in": 16, "latent": 40, "k": 3}))

    def encode(self, nodes):
        centred = nodes - nodes.mean(1, keepdims=True)
        units = centred / np.linalg.norm(centred, axis=1, keepdims=True)
        codes = np.maximum(0, (units - self.centre) @ self.encoder.T)
        return np.where(codes < np.sort(codes)[:, [-3]], 0, codes)

    def decode(self, codes):
        return codes @ self.decoder.T + self.centre


@pytest.fixture
def theirs(tmp_path):
    return Theirs(tmp_path / "theirs")


def test_it_decodes_to_the_raw_state(tiny, theirs):
    states = tiny.model().activations(tiny.weather(), tiny.weather().time[1:2], layers=1)
    loaded, nodes = Dictionary.load(theirs.folder, layer=1), states.mesh_nodes.values[0, 0]
    codes, expected = loaded.encode(states)[0], theirs.encode(nodes)
    np.testing.assert_allclose(codes, expected, atol=1e-5)
    np.testing.assert_allclose(loaded.decode(codes), theirs.decode(expected), atol=1e-5)
    missed = np.square(theirs.decode(expected) - nodes).mean() / nodes.var(0).mean()
    assert loaded.explained(states).item() == pytest.approx(1 - missed, rel=1e-4)


def test_steering_adds_the_change_in_the_decoded_state_as_it_is(tiny, device, theirs):
    model, weather = tiny.model(device=device), tiny.weather()
    codes = theirs.encode(model.trace(weather).mesh_nodes.sel(layer=1).values)
    feature, tripled = codes.sum(0).argmax(), codes.copy()
    tripled[:, feature] *= 3
    change = probe.Steer(Dictionary.load(theirs.folder, layer=1), feature, 3)
    trace = model.trace(weather, changes=change, reference="control")
    added = (trace.mesh_nodes - trace.reference_nodes).sel(layer=1)
    np.testing.assert_allclose(added, theirs.decode(tripled) - theirs.decode(codes), atol=1e-4)


def test_their_layer_8_is_our_9_however_often_it_is_saved(theirs, tmp_path):
    require("netCDF4", "filelock")
    fresh = Dictionary.load(theirs.folder)
    assert (fresh.layer, fresh.decodes_raw) == (9, True)
    old = Dictionary.load(SAVED_BY_0_9)
    np.testing.assert_allclose(old.encoder, theirs.encoder, atol=1e-5)
    assert (old.layer, old.decodes_raw) == (9, True)
    for dictionary in fresh, old, replace(fresh, layer=8), replace(fresh, decodes_raw=False):
        dictionary.save(tmp_path / "copy.nc")
        assert digest_of(Dictionary.load(tmp_path / "copy.nc")) == digest_of(dictionary)


def test_format_2_opens():
    stored, old = map(Dictionary.load, (TESTS / "formats/dictionary_2.nc", SAVED_BY_0_9))
    assert digest_of(stored) == digest_of(old)


def in_format_1(dictionary):
    stored = dictionary.to_dataset().assign_attrs(dictionary_format=1)
    del stored.attrs["decodes_raw"]
    return Dictionary.from_dataset(stored)


@pytest.mark.parametrize(("stored", "read"), [(8, 9), (9, 9), (4, 4)])
def test_an_old_copy_of_the_real_size_keeps_a_layer_that_the_user_chose(stored, read):
    zeros = np.zeros((4096, 512), np.float32)
    copy = in_format_1(Dictionary(zeros, zeros, zeros[0], 32, stored, "GraphCast"))
    assert (copy.layer, copy.decodes_raw) == (read, True)


@pytest.mark.parametrize("origin", [{}, {"model": "GraphCast", "model_digest": "0123"}])
def test_a_users_own_dictionary_of_layer_8_stays_as_it_was(origin):
    nodes = np.random.default_rng(0).normal(size=(200, 16))
    states = xr.DataArray(nodes, {"layer": 8}, ("node", "channel"), attrs=origin)
    own = Dictionary.fit(states, 40, 3, updates=20)
    assert digest_of(in_format_1(own)) == digest_of(own)


def test_what_was_steered_too_strongly_has_another_identity():
    in_0_9 = "451a1de67e565aaa"  # of this very change
    mended = Dictionary.load(SAVED_BY_0_9, layer=1)
    assert digest_of(probe.Steer(replace(mended, decodes_raw=False), 0, 2))[:16] == in_0_9
    assert digest_of(probe.Steer(mended, 0, 2))[:16] != in_0_9


class Payload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_loading_runs_no_code(tmp_path):
    torch.save({"model_state": Payload(tmp_path / "ran")}, tmp_path / "sae.pt")
    with pytest.raises(InputError, match="plain tensors"):
        Dictionary.load(tmp_path)
    assert not (tmp_path / "ran").exists()


def test_the_published_one_is_downloaded_once_and_is_for_the_papers_model(
    tiny, home, tmp_path, monkeypatch
):
    require("requests", "filelock")
    from tests.loopback import Loopback

    (name,) = DICTIONARIES
    write_published(tmp_path / "hub" / name / "resolve/main/sae_step0334221_t2300M.pt", 4096, 512)
    with pytest.raises(InputError, match="fetch by hand"):
        Dictionary.load(name)
    with Loopback(tmp_path / "hub") as hub:
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        fetched = Dictionary.load(name)
    assert (len(fetched), fetched.active, fetched.layer) == (4096, 32, 9)
    assert digest_of(Dictionary.load(name)) == digest_of(fetched)
    fetched.check_model("GraphCast - ERA5 1979-2017 - resolution 0.25", "any")
    with pytest.raises(InputError, match=r"model 'GraphCast'.*'GraphCast_small'"):
        fetched.check_model("GraphCast_small", "any")
