"""Tracks from WeatherNext 2's cyclone outputs, on storms whose courses are known."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import graphcast
from graphcast import InputError, plot, verify
from graphcast.graph import Grid, distance_km, to_xyz
from graphcast.weather.variables import CYCLONE_EXISTS, CYCLONE_PRESSURE, CYCLONE_WIND, KNOT

GRID, INIT, STEP = Grid.regular(1), np.datetime64("2024-10-07", "ns"), np.timedelta64(6, "h")
POINTS = to_xyz(*GRID.points()).reshape(*GRID.shape, 3)


def crossing(step):
    """Over the prime meridian, at 220 km a step."""
    return 15.2 + 0.4 * step, (356.3 + 2 * step) % 360


def forecast_of(*storms, steps=4):
    """Each storm is a function of the step, which returns its place or None."""
    presence = np.full((steps, *GRID.shape), 1e-5, "f4")
    for step, storm in np.ndindex(steps, len(storms)):
        if place := storms[storm](step + 1):
            presence[step] += np.exp(-0.5 * (distance_km(POINTS, to_xyz(*place)) / 120) ** 2)
    axes = {"prediction_timedelta": STEP * np.arange(1, steps + 1)} | {
        axis: list(values) for axis, values in vars(GRID).items()
    }
    field = xr.DataArray(presence, axes, list(axes))
    fields = {CYCLONE_EXISTS: field, CYCLONE_WIND: 0 * field + 80 + field.latitude}
    fields[CYCLONE_PRESSURE] = 0 * field + 950
    fields["mean_sea_level_pressure"] = (
        101_000
        - 2000 * np.exp(-((field.latitude + 50) ** 2 + (field.longitude - 100) ** 2) / 30)
        + 0 * field
    )
    return xr.Dataset(fields).astype("f4").expand_dims(time=[INIT])


@pytest.fixture(scope="module")
def forecast():
    return forecast_of(crossing)


@pytest.fixture(scope="module")
def weather(forecast):
    return forecast[["mean_sea_level_pressure"]].isel(prediction_timedelta=0, drop=True)


def best_tracks(tmp_path, north=0):
    rows = [
        (
            "S1",
            pd.Timestamp(INIT + n * STEP),
            crossing(n)[0] + north * bool(n),
            crossing(n)[1],
            940,
            100,
        )
        for n in range(5)
    ]
    columns = "SID", "ISO_TIME", "LAT", "LON", "USA_PRES", "USA_WIND"
    pd.DataFrame(rows, columns=columns).to_csv(tmp_path / "best.csv", index=False)
    return tmp_path / "best.csv"


def test_a_track_has_the_storms_course_wind_and_pressure(forecast, weather):
    track = verify.track(weather, crossing(0), forecast=forecast)
    true = np.array([crossing(step) for step in range(5)])
    assert distance_km(to_xyz(track.latitude, track.longitude), to_xyz(*true.T)).max() < 15
    np.testing.assert_allclose(track.pressure, [np.nan, *[95_000] * 4])
    np.testing.assert_allclose(track.wind[1:], KNOT * (80 + track.latitude[1:]), rtol=1e-5)
    assert track.ended == "the data ends"

    region = forecast.sel(latitude=slice(0, 30), longitude=slice(0, 40))
    later = verify.track(weather, crossing(3), INIT + 3 * STEP, forecast=region)
    xr.testing.assert_allclose(later, track.isel(time=[3, 4]), rtol=1e-3)


def test_a_low_that_is_no_tropical_cyclone_is_followed_by_its_pressure(forecast, weather):
    track = verify.track(weather, (-50, 100), forecast=forecast)
    assert "wind" not in track
    np.testing.assert_allclose(track.pressure, [99_000] * 5, atol=20)


def test_members_that_lose_the_storm_lower_its_strike_probability(forecast, weather):
    fading = forecast_of(lambda step: crossing(step) if step < 3 else None)
    members = xr.concat([forecast, fading], pd.Index([0, 1], name="number"))
    tracks = verify.track(weather, crossing(0), forecast=members)
    assert tracks.latitude.count("time").values.tolist() == [5, 3]
    assert "no cyclone there at 2024-10-07 18:00" in tracks.ended[1].item()
    strikes = verify.strike_probability(tracks, members)
    found = [strikes.sel(latitude=y, longitude=x).item() for y, x in ((16, 0), (17, 4), (25, 4))]
    assert found == [1, 0.5, 0]


def test_errors_against_best_tracks(forecast, weather, tmp_path):
    errors = verify.cyclone_errors(forecast, best_tracks(tmp_path, north=1), weather=weather)
    assert len(errors) == 4
    np.testing.assert_allclose(errors.track_error, 111, atol=15)
    np.testing.assert_allclose(errors.pressure_error, 1000)
    np.testing.assert_allclose(errors.wind_error, KNOT * (errors.forecast_latitude - 20), rtol=1e-4)
    assert verify.cyclone_summary(errors).wind_error.units == "m s-1"


def test_new_storms_count_if_they_last_and_one_of_two_that_meet_ends(tmp_path):
    lasting = lambda step: (-15, 100 - step) if step > 1 else None  # noqa: E731
    brief = lambda step: (20, 200) if step < 12 else None  # noqa: E731
    meeting = lambda step: (crossing(12)[0], 36 - step)  # noqa: E731
    forecast = forecast_of(crossing, lasting, brief, meeting, steps=14)
    tracks = verify.storm_tracks(forecast, best_tracks(tmp_path))
    lengths = dict(zip(tracks.storm.values, tracks.latitude.count("time").values, strict=True))
    assert lengths == {"S1": 15, "new 1": 13}
    assert tracks.longitude.sel(storm="new 1")[-1] == pytest.approx(86, abs=0.1)

    members = forecast.expand_dims(number=[0, 1])
    strikes = verify.strike_probability(
        verify.storm_tracks(members, best_tracks(tmp_path)), members
    )
    assert strikes.sel(latitude=[-15, 16], longitude=[95, 0]).values.tolist() == [[1, 0], [0, 1]]
    legend = plot.tracks(tracks).axes[0].get_legend_handles_labels()[1]
    assert legend == ["S1", "new 1"]


def test_a_calm_globe_has_no_storms():
    assert verify.storm_tracks(forecast_of(steps=1)).sizes == {"storm": 0, "time": 2}


def test_a_storms_measures_are_shown_and_scored_only_near_it(forecast):
    near = np.array([distance_km(POINTS, to_xyz(*crossing(n + 1))) < 240 for n in range(4)])
    np.testing.assert_array_equal(graphcast.derive(forecast, CYCLONE_WIND).notnull()[0], near)
    table = graphcast.at(forecast, crossing(1), variables=[CYCLONE_PRESSURE])
    np.testing.assert_array_equal(table.iloc[[0, 3], 0], [950, np.nan])
    drawn = plot.snapshots.snapshot(forecast, CYCLONE_WIND, lead="6h").values
    assert drawn.count() == near[0].sum()

    truth = forecast.isel(time=0).rename(prediction_timedelta="valid").drop_vars("time")
    truth = truth.assign_coords(valid=INIT + truth.valid.values).rename(valid="time")
    truth[CYCLONE_WIND] = truth[CYCLONE_WIND] + np.where(near, 3, 500).astype("f4")
    scores = graphcast.score(forecast, truth)[CYCLONE_WIND].sel(metric="rmse", region="global")
    np.testing.assert_allclose(scores, 3, rtol=1e-5)

    members = xr.concat([forecast, forecast_of()], pd.Index([0, 1], name="number"))
    for same in members, graphcast.derive(forecast, CYCLONE_WIND).to_dataset():
        xr.testing.assert_equal(
            plot.snapshots.snapshot(same, CYCLONE_WIND, lead="6h").values, drawn
        )

    alone = forecast[[CYCLONE_WIND]]
    for use in (
        lambda: plot.map(alone, CYCLONE_WIND),
        lambda: plot.map(truth[[CYCLONE_WIND]], CYCLONE_WIND),
        lambda: graphcast.score(alone, truth),
    ):
        with pytest.raises(InputError, match="only near storms"):
            use()
