"""A steady background, on which a small change stands out (Hakim and Masanam, 2024)."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import xarray as xr

from graphcast._util.progress import Progress, unreported, with_progress
from graphcast.model.changes import Change
from graphcast.model.frames import to_frame
from graphcast.model.rollout import Frame, State, Stepper
from graphcast.model.step import Step
from graphcast.weather.coverage import is_whole
from graphcast.weather.fitting import complete_times

DAYS = 20  # in the time mean


@dataclass(frozen=True, eq=False)
class Steady(Change):
    """A change that starts both frames from a time mean, and holds that mean still.

    The sun, the time forcings and any noise stay those of the first step, and the mean's own
    one-step change is taken out of every step. It has to come before any other change but noise.
    """

    mean: xr.Dataset

    @classmethod
    def of(
        cls, fitted: xr.Dataset, init: np.datetime64, on_progress: Progress = unreported
    ) -> Self:
        """Average the complete frames of the nearest 20 days, at the initial time's hour."""
        changing = fitted[[name for name in fitted if "time" in fitted[name].dims]]
        total, count = xr.Dataset(), 0
        for time in with_progress(days_around(complete_times(fitted), init), on_progress):
            frame = changing.sel(time=time, drop=True).astype(float).compute()
            if all(is_whole(name, field.values) for name, field in frame.items()):
                total, count = total + frame if count else frame, count + 1
        return cls((total / count).astype("float32").drop_attrs())

    def initial_state(self, step: Step) -> State:
        mean = step.state.current | to_frame(self.mean, step.model.device)
        return replace(step.stepper, frozen_at=step.init).start(mean, mean, step.init)

    def stepper(self, step: Step) -> Stepper:
        noise, mean = step.stepper.noise_after(step.state), step.state.current
        frozen = replace(step.stepper, frozen_at=step.init, noise=lambda *_: noise)
        drifted, names = frozen.step(step.state).current, step.model.channels.task.weather_inputs

        def without_the_drift(frame: Frame) -> Frame:
            # In this order, the mean itself comes back without any rounding.
            return frame | {name: frame[name] - drifted[name] + mean[name] for name in names}

        return frozen.followed_by(without_the_drift)


def days_around(times: np.ndarray, init: np.datetime64) -> np.ndarray:
    """Return the `DAYS` times nearest to `init` that are at its hour of the day, in order."""
    same_hour = times[(times - init) % np.timedelta64(1, "D") == np.timedelta64(0)]
    return np.sort(same_hour[np.argsort(abs(same_hour - init), kind="stable")[:DAYS]])
