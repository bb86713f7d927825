"""The page finds the results that 0.9.0 prepared, under the names that it gave them."""

import shutil
from dataclasses import replace
from weakref import ref

import numpy as np
import pytest
import xarray as xr

from tests.conftest import TESTS, require

require("panel")

from graphcast import InputError, probe
from graphcast.forecast import StoredResults
from graphcast_explorer import Explorer
from graphcast_explorer.analysis import closures, features, lenses, sensitivity
from graphcast_explorer.analysis.inspection import Inspection
from graphcast_explorer.tasks.jobs import Job

pytestmark = pytest.mark.usefixtures("home")


@pytest.fixture
def run(tiny):
    return Explorer(tiny.model(), tiny.weather()).state.run


@pytest.fixture
def learned():
    dictionary = probe.Dictionary.load(TESTS / "formats/dictionary_1_of_0.9.0.nc")
    return features.Features(dictionary, xr.Dataset())


def test_each_kind_of_result_keeps_its_name(tiny, run, learned, monkeypatch):
    def name_it(stored, name):
        raise InputError(f"{stored.path.name[:8]}/{name[:23]}")

    monkeypatch.setattr(StoredResults, "result", name_it)
    inspection = Inspection(run, 1, run.step(1), run.model.trace(tiny.weather()), xr.Dataset())
    target = run, "temperature", 850, (30.0, 15.0), 2
    with_dictionary = replace(run.pairing, dictionary=learned.dictionary)
    for name, (ask, *arguments) in {
        "6aed3c6f/result-74a82012fdb8cb73": (sensitivity.dependence, *target, "mean"),
        "6aed3c6f/result-4484d105e9e89d3a": (sensitivity.dependence, *target, "error"),
        "a834c86d/result-f0f03b06e7cc272d": (closures.train, closures.Setup(20, 1, 4, 0.01, 2)),
        "5d59e615/result-11223f389945a8c0": (features.look_up, run.pairing),
        "c44b4ca1/result-11223f389945a8c0": (features.look_up, with_dictionary),
        "6aed3c6f/result-aff03e036d0728e1": (features.firing, run, learned, None, 1),
        "6aed3c6f/result-cf25c6129d40dae5": (
            *(lenses.early_forecasts, ref(inspection), "temperature", 850),
        ),
    }.items():
        with pytest.raises(InputError, match=name):
            ask(Job(lambda _: None), *arguments)


def test_a_prepared_result_opens_without_the_network(run, learned, home, monkeypatch):
    computed = features.firing(Job(lambda _: None), run, learned, None, 0).codes.toarray()
    shutil.unpack_archive(TESTS / "formats/prepared_result_1_of_0.9.0.zip", home / "forecasts")
    monkeypatch.delattr(probe, "read_out")
    found = features.firing(Job(lambda _: None), run, learned, None, 0).codes.toarray()
    np.testing.assert_allclose(found, computed, atol=1e-4)
