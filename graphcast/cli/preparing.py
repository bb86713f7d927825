"""Download what a famous case needs, so that it can be shown without a network."""

import numpy as np

import graphcast
from graphcast._util.progress import with_progress
from graphcast.cloud import cache
from graphcast.weather.opening import open_weather
from graphcast.weather.sources.cases import CASES, source_for
from graphcast.weather.sources.transfer_size import at_times, fetching, inputs_of
from graphcast.weather.times import STEP


def prepare_case(name: str, model: "graphcast.Model") -> None:
    """Cache the model's two input frames for a case, and the truth of the case's variable."""
    case = CASES[name]
    with cache.keeping(name):
        weather = open_weather(source_for(model.channels.task.pressure_levels))
        fitted, init = model.plan_one(weather, case.init, 4 * case.days)
        truth = at_times(weather[[case.variable]], init + STEP * np.arange(4 * case.days + 1))
        inputs = inputs_of(fitted, init)
        fields = [*inputs.values(), *truth[case.variable]]
        with fetching(inputs, truth):
            for field in with_progress(fields, True, case.title, "field"):
                field.compute()
        model.check(weather, init, progress=False).refuse_if_unusable()
