"""Several visitors, and hasty ones, on one event loop."""

import asyncio

import numpy as np
import pytest

from tests.app.driving import until
from tests.conftest import require

require("panel")

from graphcast_explorer.session.catalogue import Catalogue
from graphcast_explorer.session.state import Session

pytestmark = pytest.mark.usefixtures("home")


def test_visitors_share_a_forecast_queue_for_another_and_cancel_alone(tiny, model_steps):
    catalogue = Catalogue.gather(tiny.model(), tiny.weather())

    async def visit():
        leaving, staying, later = visitors = [Session(catalogue) for _ in range(3)]
        later.init = later.times[1]
        for state in leaving, staying:
            state.start(3)
            await until(lambda state=state: state.progress)
        later.start(2)
        await until(lambda: later.ahead == 1)
        leaving.cancel()
        await until(lambda: not leaving.running)
        model_steps.let_go()
        await until(lambda: not (staying.running or later.running))
        return [state.computed for state in visitors]

    assert (asyncio.run(visit()), model_steps.count) == ([0, 3, 2], 5)


def test_a_second_click_or_another_model_never_mixes_runs(tiny):
    other = tiny.model(precision="bfloat16")
    other.name = "other"

    async def visit():
        state = Session(Catalogue.gather([tiny.model(), other], tiny.weather()))
        shown = set()
        state.param.watch(
            lambda *_: state.computed and shown.add((state.model, state.run.model.name)), "computed"
        )
        state.start(60)
        first = state.run
        state.start(60)
        assert state.run is first
        await until(lambda: state.computed)
        state.model = "other"
        assert (state.computed, state.forecast) == (0, None)
        await until(lambda: not state.opening)
        state.start(2)
        await until(lambda: not state.running)
        assert shown == {(first.model.name,) * 2, ("other", "other")}
        return state.forecast

    forecast = asyncio.run(visit())
    expected = other.forecast(tiny.weather(), steps=2)
    np.testing.assert_array_equal(forecast.temperature, expected.temperature)
