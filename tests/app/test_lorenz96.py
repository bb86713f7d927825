from functools import partial

import numpy as np
import pytest

from tests.conftest import require

require("panel")

from graphcast import lorenz96
from graphcast_explorer import Explorer
from tests.app.test_verification import drawn, opened, remark


@pytest.mark.slow
def test_the_tab_shows_its_training_until_a_setting_changes(monkeypatch):
    monkeypatch.setattr(lorenz96, "experiment", partial(lorenz96.experiment, updates=40))
    view = opened(Explorer(), "Lorenz 96", dt=0.05, window=2, mode="Skill")
    assert "Press Train" in remark(view)
    view.train()
    expected = view.lab.result.rmse.sel(closure="learned", dt=0.05).dropna("time")
    np.testing.assert_allclose(drawn(view, "Error growth", "rmse")[4], expected)
    assert "With steps of 0.5, these blow up" in view.caption.text
    view.mode = "Forecast"
    truth, learned, difference = (
        drawn(view, f"Y: {t}", "image")[0] for t in ("truth", "learned m", "learned −")
    )
    np.testing.assert_allclose(learned - truth, difference)
    assert abs(difference[0, :, 1]).max() < 0.01 < abs(difference[0, :, -1]).max()
    view.mode = "Closure"
    assert [term[-1] > term[0] for term in drawn(view, "What the fast", "subgrid")] == [True, True]
    view.mode = "Learning"
    assert drawn(view, "Loss", "loss")[0] == pytest.approx(view.lab.losses)
    view.param.update(mode="Skill", forcing=60)
    assert "Press Train" in remark(view)
    view.train()
    assert "blows up" in view.problem.text
    view.forcing = 20
    assert (view.problem.text, remark(view)) == ("", "")
