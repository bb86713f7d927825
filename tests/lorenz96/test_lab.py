import csv
from itertools import islice

import numpy as np
import pytest
import torch

from graphcast import InputError
from graphcast.lorenz96 import System, experiment, runge_kutta
from graphcast.lorenz96.closures import Learned
from tests.commands import run
from tests.conftest import require


def advanced(system, state, duration, dt):
    for _ in range(round(duration / dt)):
        state = runge_kutta(system.tendency, state, dt)
    return state


@pytest.fixture(scope="module")
def state():
    return next(System().trajectories(1, 0))[0].double()


def test_the_equations_are_the_published_ones(state):
    system = System(forcing=7, coupling=0.5, amplitude=8, speed=4)
    x, y = (part.numpy() for part in system.split(state))
    slow = [
        -x[k - 1] * (x[k - 2] - x[(k + 1) % 36]) - x[k] + 7 - 0.25 * y[10 * k : 10 * k + 10].sum()
        for k in range(36)
    ]
    fast = [
        -32 * y[(j + 1) % 360] * (y[(j + 2) % 360] - y[j - 1]) - 4 * y[j] + 0.25 * x[j // 10]
        for j in range(360)
    ]
    np.testing.assert_allclose(system.tendency(state), slow + fast, atol=1e-10)


def test_the_solver_is_of_fourth_order(state):
    exact = advanced(System(), state, 0.02, 1e-5)
    errors = [(advanced(System(), state, 0.02, dt) - exact).norm() for dt in (1e-3, 5e-4, 2.5e-4)]
    np.testing.assert_allclose(-np.diff(np.log2(errors)), 4, atol=0.1)


def test_energy_is_conserved_without_forcing_and_damping(state):
    later = advanced(System(forcing=0, damping=0), state, 0.2, 1e-4)
    assert (later - state).norm() > 0.5 * state.norm()
    assert later.square().sum().item() == pytest.approx(state.square().sum().item(), rel=1e-8)


def test_the_climate_is_the_known_one():
    x = torch.stack(list(islice(System().trajectories(16, 0), 600)))[..., :36]
    assert (x.mean().item(), x.std().item()) == pytest.approx((3.55, 6.67), rel=0.04)


@pytest.mark.parametrize("neighbours", [1, 5])
def test_the_network_sees_just_its_neighbours(state, neighbours):
    closure = Learned(x := state[:36].float(), neighbours, torch.Generator().manual_seed(0))
    closure.layers[-1][0].fill_(1)
    seen = torch.autograd.functional.jacobian(closure, x)[0].nonzero().flatten().tolist()
    assert seen == {1: [0], 5: [0, 1, 2, 34, 35]}[neighbours]


@pytest.mark.slow
def test_the_learned_closure_is_the_best_and_bears_long_steps(tmp_path):
    require("click")
    assert "blows up" not in run("lorenz96", "--csv", tmp_path / "errors.csv")
    with (tmp_path / "errors.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0]) == ["closure", "dt", "time", "rmse"]
    rmse = {(r["closure"], r["dt"]): float(r["rmse"]) for r in rows if r["time"] == "0.5"}
    for dt in "0.005", "0.05":
        assert rmse["learned", dt] < min(rmse["polynomial", dt], rmse["none", dt] / 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"system": System(forcing=200)}, "system itself blows up"),
        ({"dt": 0.25}, "Training blows up"),
        ({"dt": 0.007}, "multiple of 0.005"),
        ({"window": 0}, "window of 1 to 20"),
    ],
)
def test_settings_that_cannot_work_say_so(options, message):
    with pytest.raises(InputError, match=message):
        experiment(**options)
