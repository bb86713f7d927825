"""Errors of many tracks, for lows whose motion is known."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import graphcast
from graphcast import InputError, verify
from graphcast.graph import Grid, distance_km, to_xyz
from graphcast.weather import LEAD, STEP

MSL, START, GRID = "mean_sea_level_pressure", np.datetime64("2020-01-01", "ns"), Grid.regular(3)
DEGREE, POINTS = 111.195, to_xyz(*GRID.points()).reshape(*GRID.shape, 3)
AXES = {"latitude": list(GRID.latitude), "longitude": list(GRID.longitude)}


def lows(*centres):
    """Return the pressure under lows of (latitude, longitude, depth in Pa)."""
    dips = (d * np.exp(-((distance_km(POINTS, to_xyz(y, x)) / 900) ** 2)) for y, x, d in centres)
    return 101_000 - sum(dips, np.zeros(GRID.shape))


def true_lows(step):
    return [(0, 3 * step, 3000), (0, 200 - 3 * step, 2000)]  # one goes east, and one west


def truth(steps):
    values = [lows(*true_lows(step)) for step in range(steps + 1)]
    return xr.DataArray(values, {"time": START + np.arange(steps + 1) * STEP, **AXES}, name=MSL)


def forecast(starts, distort):
    values = [[lows(*distort(true_lows(s + lead), lead, s)) for lead in (1, 2)] for s in starts]
    axes = {"time": START + np.array(starts) * STEP, LEAD: np.array([1, 2]) * STEP}
    return xr.DataArray(values, axes | AXES, name=MSL).to_dataset()


def north_east_and_shallow(centres, *_):
    return [(y + 1, x + 1, depth - 500) for y, x, depth in centres]


def loses_the_second(centres, lead, _):
    return centres[: 3 - lead]


def test_errors_are_along_and_across_each_storms_own_way():
    errors = verify.cyclone_errors(forecast([0, 1], north_east_and_shallow), truth(3))
    assert len(errors) == 2 * 2 * 2
    for storm, sign in (1, 1), (2, -1):  # north is left of the way east, and right of the way west
        own = errors.xs(storm, level="storm")
        np.testing.assert_allclose(own.along_track, sign * DEGREE, rtol=0.08)
        np.testing.assert_allclose(own.cross_track, -sign * DEGREE, rtol=0.08)
    np.testing.assert_allclose(np.hypot(errors.along_track, errors.cross_track), errors.track_error)
    np.testing.assert_allclose(errors.pressure_error, 500, atol=90)  # which is a grid point's


def test_lost_tracks_are_counted_and_only_the_kept_are_paired():
    ours, theirs = (forecast([0, 1], one) for one in (loses_the_second, north_east_and_shallow))
    errors = verify.cyclone_errors(ours, truth(3), baseline=theirs)
    summary = verify.cyclone_summary(errors).sel(estimate="value", run="forecast")
    for name, expected in {"lost": [0, 0.5], "tracks": [4, 4], "pairs": [4, 2]}.items():
        assert summary[name].values.tolist() == expected
    first = errors.track_error.xs(("baseline", 1, 2 * STEP), level=["run", "storm", LEAD]).mean()
    assert summary.track_error_difference[1] == pytest.approx(-first, abs=1e-3)


def test_best_tracks_are_followed_with_or_without_the_weather(tmp_path):
    rows = [("A", START + n * STEP / 2, 0, 1.5 * n, 980) for n in range(7)] + [
        ("B", START, 50, 9, 0)
    ]
    table = pd.DataFrame(rows, columns=["SID", "ISO_TIME", "LAT", "LON", "WMO_PRES"])
    table.to_csv(path := tmp_path / "best.csv", index=False)
    ours = forecast([0, 1], north_east_and_shallow)
    expected = verify.cyclone_errors(ours, truth(3)).xs(1, level="storm")
    for weather in None, truth(3):
        errors = verify.cyclone_errors(ours, path, weather=weather)
        assert set(errors.index.unique("storm")) == {"A"}
        np.testing.assert_allclose(errors.cross_track, expected.cross_track, atol=0.01)
        np.testing.assert_allclose(errors.pressure_error, expected.pressure_error, atol=0.01)


def test_runs_and_members_keep_their_labels_and_a_paired_interval_is_narrow():
    starts = list(range(0, 48, 4))
    shared = np.random.default_rng(0).uniform(-1.2, 1.2, 48)  # each date's error, in all runs

    def ahead_by(degrees):
        return forecast(starts, lambda own, _, s: [(0, own[0][1] + shared[s] + degrees, 3000)])

    runs = xr.concat([ahead_by(0), ahead_by(0.2)], pd.Index(["control", "changed"], name="run"))
    errors = verify.cyclone_errors(runs.expand_dims(number=[3, 7]), truth(46))
    assert [list(errors.index.unique(level)) for level in (0, 1)] == [
        ["control", "changed"],
        [3, 7],
    ]
    changed = verify.cyclone_summary(errors.xs(1, level="storm", drop_level=False))
    changed = changed.sel(run="changed").isel({LEAD: 0})
    (_, low, high), alone = changed.along_track_difference.values, changed.along_track.values
    assert 0 < low < 0.2 * DEGREE < high
    assert high - low < (alone[2] - alone[1]) / 5


def test_what_cannot_be_tracked_is_refused():
    ours = forecast([0], north_east_and_shallow)
    with pytest.raises(InputError, match="no cyclone"):
        verify.cyclone_errors(ours, truth(0))
    with pytest.raises(InputError, match="shares no initial time"):
        verify.cyclone_errors(ours, truth(3), baseline=forecast([1], loses_the_second))
    with pytest.raises(InputError, match="among forecast"):
        verify.cyclone_summary(verify.cyclone_errors(ours, truth(2)), "control")


@pytest.mark.parametrize("stored", ["12-hourly", "pressure alone"])
def test_a_forecast_equals_itself_however_little_of_it_is_stored(stored):
    demo = graphcast.open_weather("demo")
    starts, leads = demo.time.values[[4, 30]], STEP * np.arange(1, 5)
    perfect = demo.sel(time=xr.DataArray(starts[:, None] + leads, dims=["start", LEAD]))
    perfect = perfect.drop_vars("time").rename(start="time")[[n for n in demo if demo[n].ndim > 2]]
    perfect = perfect.assign_coords({"time": starts, LEAD: leads})
    less = perfect.isel({LEAD: [1, 3]}) if stored == "12-hourly" else perfect[[MSL]]
    errors = verify.cyclone_errors(perfect, demo, baseline=less)
    assert len(errors) > 40 and not errors.lost.any() and errors.track_error.max() < 0.01


def test_leads_a_day_apart_are_not_tracked():
    daily = forecast([0], north_east_and_shallow).assign_coords({LEAD: np.array([4, 8]) * STEP})
    with pytest.raises(InputError, match="at most 12 hours apart"):
        verify.cyclone_errors(daily, truth(8))


def test_a_saved_table_gives_the_same_summary(tmp_path):
    errors = verify.cyclone_errors(forecast([0, 1], loses_the_second), truth(3))
    errors.to_csv(path := tmp_path / "errors.csv")
    xr.testing.assert_allclose(*map(verify.cyclone_summary, (errors, pd.read_csv(path))))
