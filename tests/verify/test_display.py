"""The numbers of a figure are in forecasters' units, whichever library draws them."""

import numpy as np
import pytest
import xarray as xr

from graphcast import InputError
from graphcast.verify.display import ShownRanks, ShownScore, shown_power
from graphcast.weather import LEAD, Unit, leads

HPA = Unit("hPa", 100)
SCORES = xr.DataArray(
    [[200, 400], [-50, 50], [0.9, 0.8], [100, 300], [-0.25, 0.1]],
    {"metric": ["rmse", "bias", "acc", "spread", "rmse_skill"], LEAD: leads(2)},
)


@pytest.mark.parametrize(
    ("metric", "label", "values", "bottom"),
    [
        ("rmse", "RMSE (hPa)", [2, 4], 0),
        ("bias", "Bias (hPa)", [-0.5, 0.5], None),
        ("acc", "ACC", [0.9, 0.8], None),
        ("spread", "Spread (hPa)", [1.25**0.5, 3 * 1.25**0.5], 0),
        ("rmse_skill", "RMSE change (%)", [-25, 10], None),
    ],
)
def test_each_metric_has_its_unit_and_axis(metric, label, values, bottom):
    shown = ShownScore.of(SCORES.assign_coords(members=4), metric, HPA)
    assert (shown.label, shown.bottom, shown.days.tolist()) == (label, bottom, [0.25, 0.5])
    np.testing.assert_allclose(shown.values, [values, 2 * [np.nan], 2 * [np.nan]])


def test_a_spread_needs_the_number_of_members():
    with pytest.raises(InputError, match="how many members"):
        ShownScore.of(SCORES, "spread", HPA)


def test_a_skill_score_may_be_chance_where_its_interval_includes_zero():
    margins = xr.DataArray([0.2, 0, -0.2], {"estimate": ["high", "value", "low"]})
    assert ShownScore.of(SCORES + margins, "rmse_skill").may_be_chance.tolist() == [False, True]


@pytest.mark.parametrize(("shares", "top"), [([0.25] * 4, 62.5), ([0.7, 0.1, 0.1, 0.1], 84)])
def test_a_rank_histogram_has_room_above_its_bars_and_its_calibrated_level(shares, top):
    shown = ShownRanks.of(xr.DataArray([shares], {"estimate": ["value"], "rank": range(4)}))
    assert (shown.shares.sum().item(), shown.calibrated, shown.top) == pytest.approx((100, 25, top))


@pytest.mark.parametrize(
    ("name", "label"),
    [("hPa", "Power (hPa² km)"), ("m/s", "Power ((m/s)² km)"), ("", "Power (km)")],
)
def test_power_is_in_the_square_of_the_unit_times_km(name, label):
    power = shown_power(xr.DataArray(3e7), Unit(name, 100))
    assert (power.item(), power.label) == (3, label)
