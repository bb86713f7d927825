"""Describe an ensemble, in which each member is one more forecast spec."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Self, get_args

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError, is_count, is_number, use_python_numbers
from graphcast._util.literals import Method
from graphcast.forecast.perturbations import LIMIT, LaggedStart, OtherTraining, PerturbedTendencies
from graphcast.model.changes import Change, Noise
from graphcast.model.forecaster import Forecaster
from graphcast.model.lookup import read_model
from graphcast.model.noise import check_seed
from graphcast.weather.grids import MEMBER
from graphcast.weather.opening import CALIBRATION
from graphcast.weather.starts import starts_at_the_end
from graphcast.weather.times import STEP, Time

MAX_MEMBERS, MAX_SIZE = 1000, 1 / LIMIT  # a larger size would reverse tendencies
DEMO_SIZE = 0.19  # from `tune_ensemble`, as in benchmarks/demo_ensemble.py
UNTUNED = "The ensemble's spread has not been tuned for this model, so it may be far off."


@dataclass(frozen=True)
class Ensemble:
    members: int = 8
    seed: int = 0
    size: float | None = None  # of the perturbation; by default the demo's
    method: Method | None = None  # by default the analyses' members if there are any

    def __post_init__(self) -> None:
        use_python_numbers(self)
        if not is_count(self.members, 1, MAX_MEMBERS):
            raise InputError(f"Expected 1 to {MAX_MEMBERS:,} members, got {self.members!r}.")
        check_seed(self.seed)
        size = self.size
        if not (size is None or is_number(size, 0, MAX_SIZE)):
            raise InputError(f"Expected a perturbation of size 0 to {MAX_SIZE}, got {size!r}.")
        if self.method not in (None, *get_args(Method)):
            raise InputError(
                f"Expected noise, tendencies, lagged or analyses, got {self.method!r}."
            )

    def on(self, model: Forecaster, weather: xr.Dataset) -> Self:
        """Return the ensemble with a method that suits both, or raise `InputError`."""
        own, network = weather.sizes.get(MEMBER, 0), model.architecture
        usual: Method = "noise" if network.noise_size else "tendencies"
        method = self.method or ("analyses" if own else usual)
        if method == "noise":
            model.check_has_noise()
        if network.noise_size and (method == "tendencies" or self.size is not None):
            raise InputError(
                f"{network.title} draws its members with its own noise, so it has no perturbed "
                "tendencies, and no size to set or tune."
            )
        if method == "analyses" and own < self.members:
            raise InputError(f"Expected analyses with {self.members} members, got {own or 'none'}.")
        if method != "tendencies" and self.size is not None:
            raise InputError(f"A size is for perturbed tendencies, and the method is {method}.")
        return replace(self, method=method)

    def check_changes(self, model: Forecaster, changes: Iterable[Change]) -> None:
        """Refuse the changes that cannot be made alike in every member."""
        for change in changes:
            if isinstance(change, Noise) and self.method == "noise":
                raise InputError("One noise would make all members alike. Choose it with `seed`.")
            if change.is_of_one_training and self.members > 1 and model.checkpoint.other_trainings:
                raise InputError(
                    f"{type(change).__name__} means something in one training only, and this "
                    "model has several. Load one of its `checkpoint.files` by its path."
                )

    def numbers(self, weather: xr.Dataset) -> np.ndarray:
        own = self.method == "analyses"
        return weather[MEMBER].values[: self.members] if own else np.arange(self.members)

    def weather_of(self, weather: xr.Dataset, member: int) -> xr.Dataset:
        return weather.isel({MEMBER: member}, drop=True) if self.method == "analyses" else weather

    def changes(self, model: Forecaster, init: np.datetime64, member: int) -> tuple[Change, ...]:
        """Return the changes that make a member. Several trainings take members in turn."""
        is_lagged = self.method == "lagged" and member
        start = (LaggedStart(init - member * STEP),) if is_lagged else ()
        if model.architecture.noise_size:
            training = member % (1 + len(model.checkpoint.other_trainings))
            other = (
                [OtherTraining(model.checkpoint.other_digests[training - 1])] if training else []
            )
            noise = [Noise(seed=int(self.seed), member=member)] if self.seed or member else []
            return *other, *noise, *start  # member 0 is then the very same spec as `forecast`
        if self.method in ("lagged", "analyses"):
            return start
        return (PerturbedTendencies(int(self.seed), member, self._size),)

    def plan(
        self, model: Forecaster, weather: xr.Dataset, init: Time | Iterable[Time] | None, steps: int
    ) -> tuple[xr.Dataset, np.ndarray]:
        """Return the first member's fitted weather and the initial times, once all can start."""
        fitted, times = model.plan(self.weather_of(weather, 0), init, steps)
        if self.method == "lagged":
            if init is None and not starts_at_the_end(fitted, init):
                times = times + (self.members - 1) * STEP
            try:
                model.plan(fitted, self.starts_of(times), steps)
            except InputError as error:
                raise InputError(f"Each lagged member starts 6 hours earlier. {error}") from None
        return fitted, times

    def starts_of(self, times: np.ndarray) -> np.ndarray:
        """Return all the times from which the members for these initial times start."""
        lags = np.arange(self.members if self.method == "lagged" else 1) * STEP
        return np.unique(times[:, None] - lags)

    def record(self, model: Forecaster) -> dict[str, Any]:
        """Return the settings that determine each member."""
        record: dict[str, Any] = {"method": self.method}
        if model.architecture.noise_size:
            trainings = 1 + len(model.checkpoint.other_trainings)
            return record | {"seed": int(self.seed), "trainings": trainings}
        random = {"seed": int(self.seed), "size": self._size}
        return record | (random if self.method == "tendencies" else {})

    def attributes(self, model: Forecaster) -> dict[str, Any]:
        described = {f"ensemble_{name}": value for name, value in self.record(model).items()}
        return described | ({CALIBRATION: note} if (note := self.caveat(model)) else {})

    def caveat(self, model: Forecaster) -> str:
        if model.architecture.noise_size:
            return ""
        if self.method in ("lagged", "analyses"):
            return "The members differ only in their start, so their spread is likely too small."
        return UNTUNED if self.size is None and model.checkpoint.digest != _demo_digest() else ""

    @property
    def _size(self) -> float:
        return DEMO_SIZE if self.size is None else float(self.size)


@cache
def _demo_digest() -> str:
    return read_model("demo").digest
