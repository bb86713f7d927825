"""Frames that are upside down, mirrored or shifted are refused, and weather that moves is not."""

import numpy as np
import pytest
import xarray as xr

import graphcast
from graphcast import InputError
from graphcast.model.checks import placement
from tests.conftest import ERA5_MODEL

MOVES = {
    "latitudes reversed": lambda v: v[..., ::-1, :],
    "longitudes reversed": lambda v: v[..., ::-1],
    "latitudes reversed and longitudes reversed": lambda v: v[..., ::-1, ::-1],
    "longitudes shifted by about 180°": lambda v: np.roll(v, v.shape[-1] // 2, -1),
    "longitudes shifted by about 90°": lambda v: np.roll(v, -v.shape[-1] // 4, -1),
    "longitudes shifted by about 15°": lambda v: np.roll(v, v.shape[-1] // 24, -1),
}
FLIP = MOVES["latitudes reversed"]


@pytest.fixture(scope="module")
def model():
    return graphcast.load("demo")


@pytest.fixture(scope="module")
def demo():
    return graphcast.open_weather("demo").isel(time=slice(6, 10)).load()


@pytest.fixture(scope="module")
def era5(shared_data):
    return graphcast.open_weather([shared_data / "era5_winter", shared_data / "era5_static"])


def moved(weather, move, frames, names=None):
    weather = weather.copy(deep=True)
    for name in names or [name for name in weather if "time" in weather[name].dims]:
        values = weather[name].values
        for frame in frames:
            values[frame] = move(values[frame].copy())
    return weather


def refusal(model, weather):
    """Return why a forecast from the second frame is refused, which `check` must say too."""
    init = weather.time.values[1]
    with pytest.raises(InputError) as refused:
        model.forecast(weather, init, 1)
    problems = model.check(weather, init).problems
    assert problems
    assert all(problem in str(refused.value) for problem in problems)
    return str(refused.value)


@pytest.mark.parametrize(
    ("how", "frame"),
    [
        pytest.param(how, frame, marks=[pytest.mark.slow] if number > 0 and frame == 0 else [])
        for number, how in enumerate(MOVES)
        for frame in (0, 1)
    ],
)
def test_a_misplaced_frame_is_refused_with_its_cause(model, demo, how, frame):
    message = refusal(model, moved(demo, MOVES[how], [frame]))
    assert f"{how} between 2010-01-11 18:00 and 2010-01-12 00:00" in message
    when = ["2010-01-11 18:00", "2010-01-12 00:00"][frame]
    assert f"2m_temperature has {how} against geopotential_at_surface at {when}" in message


@pytest.mark.parametrize(
    ("name", "move", "how"),
    [
        ("total_precipitation_6hr", FLIP, "latitudes reversed"),
        ("v_component_of_wind", MOVES["longitudes reversed"], "longitudes reversed"),
        ("temperature", lambda v: np.concatenate([v[:-1], FLIP(v[-1:])]), "latitudes reversed"),
        ("geopotential", lambda v: v[::-1], "levels reversed"),
        ("v_component_of_wind", lambda v: v[::-1], "levels reversed"),
    ],
)
def test_one_misplaced_variable_or_level_is_named(model, demo, name, move, how):
    assert f"forecast: {name} has {how} " in refusal(model, moved(demo, move, [1], [name]))


def test_frames_that_agree_are_held_against_the_terrain_and_the_statistics(model, demo):
    against = "has latitudes reversed against geopotential_at_surface"
    assert f"2m_temperature {against}" in refusal(model, moved(demo, FLIP, [0, 1]))
    assert f"land_sea_mask {against}" in refusal(model, moved(demo, FLIP, [...], ["land_sea_mask"]))
    upended = moved(demo, lambda v: v[::-1], [0, 1], ["temperature"])
    assert "temperature has levels reversed at" in refusal(model, upended)
    unread = model.check(moved(demo, FLIP, range(4)), read_gb=0)
    assert not len(unread.initial_times)


def test_check_leaves_out_just_the_starts_that_a_forecast_refuses(model, demo, monkeypatch):
    monkeypatch.setattr("graphcast.model.checks.plausibility._BYTES_AT_ONCE", 1)
    times = demo.time.values
    for frames, usable in ([1], [3]), ([2, 3], [1, 3]):
        weather = moved(demo, FLIP, frames, ["geopotential"])
        survey = model.check(weather)
        np.testing.assert_array_equal(survey.initial_times, times[usable])
        assert "geopotential has latitudes reversed" in survey.flaws[0]
        assert not model.check(weather, times[usable]).problems
        _, state = model.start(model.fit(weather), times[3])
        assert state.time == times[3]


@pytest.mark.slow
def test_all_demo_weather_passes_with_room_to_spare(model, monkeypatch):
    monkeypatch.setattr(placement, "_LEAST_GAIN", placement._LEAST_GAIN / 3)
    monkeypatch.setattr(placement, "_CHANCE", 0)
    assert len(model.check("demo").initial_times) == 79


def test_all_of_a_real_winter_passes_with_room_to_spare(era5, monkeypatch):
    monkeypatch.setattr(placement, "_LEAST_GAIN", placement._LEAST_GAIN / 3)
    monkeypatch.setattr(placement, "_CHANCE", 0)
    assert len(graphcast.load(ERA5_MODEL).check(era5).initial_times) == 359


def test_misplaced_real_weather_is_refused(era5):
    model, weather = graphcast.load(ERA5_MODEL), era5.isel(time=slice(320, 322)).load()
    for how, move in MOVES.items():
        assert f"vorticity has {how}" in refusal(model, moved(weather, move, [0], ["vorticity"]))
    assert "reversed against geopotential_at" in refusal(model, moved(weather, FLIP, [0, 1]))


@pytest.mark.parametrize("spacing", [0.25, 3, 15])
def test_noise_waves_and_the_daily_cycle_are_not_taken_for_misplacement(spacing):
    north = np.radians(np.arange(-90, 90.1, spacing))[:, None]
    east = np.radians(np.arange(0, 360, spacing))
    random = np.random.default_rng(0)
    cases = [
        ("temperature", lambda t: random.normal(size=(len(north), len(east)))),
        ("temperature", lambda t: 280 + np.cos(north) + 0 * east),
        ("temperature", lambda t: 0 * north * east),
        ("geopotential", lambda t: np.cos(north) * np.sin(3 * east + 5 * north - 2 * t)),
        ("2m_temperature", lambda t: np.cos(north) * np.cos(east + t * np.pi / 2) - np.sin(north)),
        ("2m_temperature", lambda t: np.clip(np.cos(east + t * np.pi / 2) - north, 0, None)),
        ("sunshine", lambda t: np.clip(np.cos(east + t * np.pi / 2) - north, 0, None)),
    ]
    for name, at in cases:
        first, second = (placement.phases(at(t).astype("f4")) for t in (0, 1))
        field = xr.DataArray(at(0), dims=("latitude", "longitude"), name=name)
        assert placement.against_earlier(field, second, first) == ""


def test_a_frame_that_is_rolled_in_latitude_is_refused(model, demo):
    rolled = moved(demo, lambda v: np.roll(v, 6, -2), [1], ["geopotential"])
    assert "geopotential has latitudes shifted" in refusal(model, rolled)
