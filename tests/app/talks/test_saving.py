"""The names of saved files."""

import asyncio

import pytest

from tests.conftest import require

require("panel")

from graphcast_explorer import Explorer
from graphcast_explorer.talks.saving import Saving
from graphcast_explorer.views.timeline import Timeline


@pytest.mark.parametrize(("model", "role"), [("demo", "control"), ("demo-wn2", "first-member")])
def test_a_forecast_with_members_is_named_as_the_page_calls_it(model, role, tmp_path):
    explorer = Explorer(model)
    explorer.go_to("run=1&members=4")
    saving = Saving(explorer._navigator, Timeline(explorer.state))
    path = asyncio.run(saving._forecast(None, tmp_path))
    assert path.exists()
    assert path.name.endswith(f"-{role}.nc")
