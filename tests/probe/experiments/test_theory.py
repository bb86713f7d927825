"""A theory and its findings are about the change that was made, and about the whole run."""

import pytest

from graphcast import InputError, probe
from graphcast.probe.experiments.runs import as_runs
from graphcast.weather import LEAD


@pytest.mark.parametrize(
    ("change", "begins"),
    [
        (probe.Bump((45, 310), 2), "Warm air should rise and cool, and the jet"),
        (probe.Bump((0, 310), -2), "Cold air should sink and warm."),
        (probe.Bump((45, 310), 200, variable="msl"), ""),
        (probe.Heating((60, 0)), ""),
        (probe.Vortex((45, 0), -8), ""),
        (probe.Warming(-2), "The sea is no colder"),
        (probe.Skip([1]), ""),
    ],
)
def test_a_change_has_its_own_theory_or_none(change, begins):
    theory = probe.theory_of(change)
    assert (theory.startswith(begins), bool(theory)) == (True, bool(begins))


def test_a_low_that_is_deepest_on_day_five_is_said_to_be():
    response = probe.simulated_response("cyclone")[["mean_sea_level_pressure"]].copy(deep=True)
    response.mean_sea_level_pressure[{LEAD: -1}] *= 3
    _, deepens = probe.findings(probe.PRESETS["cyclone"].change, response)
    assert deepens.value == pytest.approx(-response.mean_sea_level_pressure.min().item() / 100)


def test_a_finding_that_fails_says_what_happened():
    response = probe.simulated_response("cyclone") / 10
    _, deepens = probe.findings(probe.PRESETS["cyclone"].change, response)
    assert str(deepens) == "It does not deepen (from 8 to 1.8 hPa at its deepest)."


def test_a_named_run_is_judged_against_its_control():
    change, response = probe.PRESETS["cyclone"].change, probe.simulated_response("cyclone")
    runs = as_runs({"control": 0 * response, "low": response, "high": -response})
    assert probe.findings(change, runs.drop_sel(run="high")) == probe.findings(change, response)
    for wrong in runs, runs.drop_sel(run="control"):
        with pytest.raises(InputError, match="one run and its control"):
            probe.findings(change, wrong)
