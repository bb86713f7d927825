"""Simulate the system, learn a closure, and test it from initial states that it never saw."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice, pairwise, product

import numpy as np
import torch
import xarray as xr
from torch import Tensor

from graphcast._util.errors import (
    check_between,
    check_function,
    check_type,
    is_count,
    is_number,
    python_number,
    refuse_if_any,
)
from graphcast.lorenz96.closures import Closure, Learned, closed, learn, polynomial
from graphcast.lorenz96.system import FINE_STEP, MOST_VALUES, System, runge_kutta

UPDATES, MAX_WINDOW, MAX_DT = 600, 20, 0.25
LONG_RUN, FORECAST = 10, 2  # in the system's time, of which 1 is like five days
_TRAINING_RUNS, _HELD_OUT_RUNS, _SAMPLE_EVERY = 32, 64, 10
TrainingCallback = Callable[[float, list[float]], object]
"""A callback that gets the share that is done and the losses so far. It may raise to cancel."""


def simulate(system: System | None = None, duration: float = FORECAST, seed: int = 0) -> xr.Dataset:
    """Simulate one run of the two-level system, from a random state that has been spun up.

    Args:
        system: The equations. The default is `System()`.
        duration: The length of the run in model time units, of which one is like five days.
        seed: The seed of the initial state.

    Returns:
        The slow variables `X` on (time, k) and the fast variables `Y` on (time, j), every 0.005
        time units. All are dimensionless.
    """
    system = _or_default(system)
    check_between(
        0, FINE_STEP * (MOST_VALUES // (system.slow * (1 + system.fast))), duration=duration
    )
    states = torch.cat(list(islice(system.trajectories(1, seed), _steps(float(duration)) + 1)))
    x, y = (values.numpy() for values in system.split(states))
    return xr.Dataset({"X": (("time", "k"), x), "Y": (("time", "j"), y)}, {"time": _times(len(x))})


@torch.no_grad()
def experiment(
    system: System | None = None,
    *,
    dt: float = FINE_STEP,
    window: int = 5,
    neighbours: int = 5,
    updates: int = UPDATES,
    seed: int = 0,
    watch: TrainingCallback = lambda *_: None,
) -> xr.Dataset:
    """Learn a closure through the solver, and compare it with a polynomial and with none.

    The closures "none", "polynomial" and "learned" are each run from held-out initial states, with
    steps of `dt` and of ten times that. Times are in model units, of which one is like five days.

    The network is shared around the ring, and each update integrates 48 windows with RK4. With one
    neighbour it is a curve, as in Kang and Constantinescu (2023). The truth, and the fast variables
    that the learned model drives, always take steps of 0.005. A system or a training that blows up
    raises `InputError`.

    Args:
        system: The true equations. The default is `System()`.
        dt: The time step of the closed model: a multiple of 0.005, up to 0.25.
        window: The number of steps that training differentiates through, from 1 to 20.
        neighbours: The number of slow variables that the network sees: 1, 3, 5, 7 or 9.
        updates: The number of training updates.
        seed: The seed of the data, the initial weights and the batches.
        watch: A function that gets the share that is done, from 0 to 1, and the losses so far. It
            may raise to cancel.

    Returns:
        A dataset of dimensionless values. `rmse` on (closure, dt, time) is the error of X; it is
        NaN between a closure's steps, and infinite once the run has blown up. `stable` says whether
        each run stayed finite, and `loss` is the training loss by update. `X` and `Y` are one
        held-out run of the truth and of the learned model. `density` is the long-run distribution
        of X, and `subgrid` is the true term and each closure's at the true values `sample_X`.
    """
    system = _or_default(system)
    dt, window, neighbours, updates, seed = map(
        python_number, (dt, window, neighbours, updates, seed)
    )
    _check(system, dt, window, neighbours, updates, seed)
    check_function(watch=watch)
    dt = round(dt, 6)  # a float32 is a little off the multiple
    losses: list[float] = []

    def collect(
        states: Iterator[Tensor], count: int, first: float, last: float
    ) -> Iterator[Tensor]:
        for done, state in enumerate(islice(states, count)):
            watch(first + (last - first) * done / count, losses)
            yield state

    def truth(runs: int, seed: int, *shares: float) -> tuple[Tensor, Tensor, Tensor]:
        """Return X and the subgrid term of all the runs, and Y of the first."""
        states = map(
            system.split, collect(system.trajectories(runs, seed), _steps(LONG_RUN) + 1, *shares)
        )
        parts = [(x.clone(), system.subgrid(y), y[0].clone()) for x, y in states]
        x, subgrid, y = (torch.stack(part) for part in zip(*parts, strict=True))
        return x, subgrid, y

    x, subgrid, _ = truth(_TRAINING_RUNS, 2 * seed + 1, 0, 0.08)
    random = torch.Generator().manual_seed(seed)
    learned = Learned(x, neighbours, random)
    for loss in learn(system, learned, x, dt, window, updates, random):
        losses.append(loss)
        watch(0.08 + 0.72 * len(losses) / updates, losses)
    fitted = polynomial(x[::_SAMPLE_EVERY], subgrid[::_SAMPLE_EVERY])
    closures: dict[str, Closure] = {
        "none": torch.zeros_like,
        "polynomial": fitted,
        "learned": learned,
    }

    x, subgrid, y = truth(_HELD_OUT_RUNS, 2 * seed + 2, 0.8, 0.9)
    runs = {}
    for number, (name, step) in enumerate(product(closures, (dt, 10 * dt))):
        states, count = closed(system, closures[name], x[0], step), _steps(LONG_RUN) // _steps(step)
        shares = 0.9 + number / 60, 0.9 + (number + 1) / 60
        runs[name, step] = torch.stack([x[0], *collect(states, count, *shares)])

    shown = _steps(FORECAST) + 1
    ours = _at_fine_steps(runs["learned", dt][:, 0], dt)[:shown]
    sample = x[::_SAMPLE_EVERY]
    edges = np.linspace(1.3 * x.min().item() - 1, 1.3 * x.max().item() + 1, 61)
    long_runs = [x, *(runs[name, dt] for name in closures)]
    return xr.Dataset(
        {
            "rmse": (
                ("closure", "dt", "time"),
                [[_rmse(runs[n, s], x, s)[:shown] for s in (dt, 10 * dt)] for n in closures],
            ),
            "stable": (
                ("closure", "dt"),
                [[bool(runs[n, s].isfinite().all()) for s in (dt, 10 * dt)] for n in closures],
            ),
            "loss": ("update", losses),
            "X": (("run", "time", "k"), torch.stack([x[:shown, 0], ours]).numpy()),
            "Y": (
                ("run", "time", "j"),
                torch.stack([y[:shown], _driven(system, ours, y[0])]).numpy(),
            ),
            "density": (("source", "value"), [_density(run, edges) for run in long_runs]),
            "subgrid": (
                ("source", "sample"),
                [
                    term.flatten().numpy()
                    for term in (subgrid[::_SAMPLE_EVERY], *(c(sample) for c in closures.values()))
                ],
            ),
        },
        {
            "closure": list(closures),
            "source": ["truth", *closures],
            "run": ["truth", "learned"],
            "dt": [dt, round(10 * dt, 9)],
            "time": _times(shown),
            "value": (edges[1:] + edges[:-1]) / 2,
            "sample_X": ("sample", sample.flatten().numpy()),
        },
    )


def _or_default(system: System | None) -> System:
    check_type(System | None, "a `System`", system=system)
    return system or System()


def _check(
    system: System, dt: float, window: int, neighbours: int, updates: int, seed: int
) -> None:
    whole = is_number(dt, 0, MAX_DT) and _steps(dt) and np.isclose(dt, FINE_STEP * _steps(dt))
    kept = (2 * _HELD_OUT_RUNS + system.fast) * system.slow * _steps(LONG_RUN)
    expectations = {
        f"a step that is a multiple of {FINE_STEP} up to {MAX_DT}, got {dt}": whole,
        f"a window of 1 to {MAX_WINDOW} steps, got {window}": is_count(window, 1, MAX_WINDOW),
        f"1, 3, 5, 7 or 9 neighbours, got {neighbours}": is_count(neighbours, 1, 9)
        and neighbours % 2,
        f"at least one update and at most a million, got {updates}": is_count(updates, 1, 10**6),
        f"a seed from 0 to {2**32 - 1}, got {seed}": is_count(seed, 0, 2**32 - 1),
        "a smaller system, whose runs fit in 1 GB": kept <= MOST_VALUES,
    }
    refuse_if_any(
        [f"expected {what}" for what, met in expectations.items() if not met],
        "Cannot run Lorenz 96",
    )


def _steps(duration: float) -> int:
    return round(duration / FINE_STEP)


def _times(count: int) -> np.ndarray:
    return (FINE_STEP * np.arange(count)).round(9)


def _rmse(run: Tensor, truth: Tensor, dt: float) -> np.ndarray:
    rmse = np.full(len(truth), np.nan)
    errors = (run.double() - truth[:: _steps(dt)]).square().mean((1, 2)).sqrt()
    rmse[:: _steps(dt)] = errors.nan_to_num(np.inf, np.inf)
    return rmse


def _density(run: Tensor, edges: np.ndarray) -> np.ndarray:
    """Return the density of a run's values after its first part, or NaN if the run blew up."""
    late = run[len(run) * FORECAST // LONG_RUN :].numpy()
    counts = np.histogram(late, edges)[0] if np.isfinite(late).all() else np.nan
    return counts / (late.size * np.diff(edges))


def _at_fine_steps(run: Tensor, dt: float) -> Tensor:
    shares = torch.arange(_steps(dt))[:, None] / _steps(dt)
    return torch.cat([*(torch.lerp(a, b, shares) for a, b in pairwise(run)), run[-1:]])


def _driven(system: System, x: Tensor, start: Tensor) -> Tensor:
    states = [start]
    for before, after in pairwise(x):
        states.append(
            runge_kutta(partial(system.driven, (before + after) / 2), states[-1], FINE_STEP)
        )
    return torch.stack(states)
