"""The edges' term at a low rank, against the term in full."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import xarray as xr

import graphcast
from graphcast import Model
from graphcast.model.networks import edge_term


def forecast(checkpoint):
    model = Model(checkpoint, device="cpu")
    network = model.start(*model.plan_one("demo", None, 1))[0].network
    terms = network.encoder_edges, network.decoder_edges
    return model.forecast("demo", steps=2), [isinstance(term, partial) for term in terms]


def test_a_trained_networks_terms_have_a_low_rank_and_give_the_same_forecast(monkeypatch):
    checkpoint = graphcast.load("demo").checkpoint
    expected, are_full = forecast(checkpoint)
    assert all(are_full)
    monkeypatch.setattr(edge_term, "_LARGE_VALUES", 0)
    found, are_full = forecast(checkpoint)
    assert not any(are_full)
    for name, field in found.transpose(..., "level").items():
        change = checkpoint.channels.output_scale(name)
        assert (abs(field - expected[name]) <= 1e-3 * change + np.spacing(field)).all(), name
    monkeypatch.setattr("graphcast.model.stepper_cache.spend", lambda *_: (4096, 0))
    xr.testing.assert_identical(forecast(checkpoint)[0], found)


@pytest.mark.filterwarnings("ignore:.*physical range")
def test_the_full_term_remains_where_no_rank_is_exact(monkeypatch):
    checkpoint = graphcast.load("demo").checkpoint
    first = {
        n: 300 * w for n, w in checkpoint.weights.items() if "encoder_edges" in n and len(w) == 4
    }
    rough = replace(checkpoint, weights={**checkpoint.weights, **first})
    expected, _ = forecast(rough)
    monkeypatch.setattr(edge_term, "_LARGE_VALUES", 0)
    found, are_full = forecast(rough)
    assert all(are_full)
    xr.testing.assert_identical(found, expected)
