import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import pytest
import xarray as xr

import graphcast
from graphcast import InputError, probe
from graphcast.weather.times import LEAD
from tests.commands import run
from tests.conftest import TESTS, require
from tests.files import flip_a_bit, snapshot

require("zarr", "filelock", "click")

from graphcast.forecast import digest_of
from graphcast.forecast.spec import ForecastSpec
from graphcast.forecast.store import archive
from graphcast.forecast.store.archive import StoredForecast

pytestmark = pytest.mark.usefixtures("home")
BUMP = probe.Bump((40, 20), radius_km=3000)


def stored(model, weather, start=1, changes=()):
    spec = ForecastSpec.of(model, model.fit(weather), weather.time.values[start], changes)
    return StoredForecast(spec)


def passes_to_reach(forecast, steps):
    outputs = []
    counts = list(forecast.extend(steps, lambda s: outputs.append(s.site == "output")))
    assert counts == list(range(1, steps + 1))
    return sum(outputs)


def length(forecast):
    return len(list(forecast.whole_leads()))


def contents(forecast):
    return xr.concat([forecast.frame(lead) for lead in forecast.whole_leads()], LEAD)


def unpack(home, *fixtures):
    for name in fixtures:
        shutil.unpack_archive(TESTS / f"formats/{name}.zip", home / "forecasts")
    (folder,) = (home / "forecasts").glob("*/")
    return folder


@pytest.mark.parametrize("stop_at", [1, 2])
@pytest.mark.parametrize("changes", [(), (BUMP,), (probe.Skip(1), BUMP)])
def test_a_cancelled_forecast_continues_exactly_and_then_opens_at_once(case, changes, stop_at):
    model, weather = case.model(), case.weather()
    assert list(islice(stored(model, weather, 1, changes).extend(4), stop_at))[-1] == stop_at
    assert passes_to_reach(stored(case.model(), weather, 1, changes), 4) == 4 - stop_at
    again = stored(case.model(), weather, 1, changes)
    assert passes_to_reach(again, 3) == 0
    expected = model.experiment(weather, steps=4, changes=changes).isel(run=1, drop=True)
    xr.testing.assert_identical(contents(again), expected)


@pytest.mark.parametrize(
    ("fixtures", "changes"),
    [
        (["stored_forecast_1", "stored_trace_1"], ()),
        (["stored_experiment_1"], (BUMP,)),
        (["stored_forecast_2"], ()),
        (["stored_experiment_2"], (BUMP,)),
    ],
)
def test_every_format_is_found_and_continued(tiny, home, fixtures, changes):
    unpack(home, *fixtures)
    model, weather = tiny.model(device="cpu"), tiny.weather()
    forecast = stored(model, weather, 1, changes)
    assert passes_to_reach(forecast, 2) == 1
    assert list(archive.usage()) == [forecast.path]
    expected = model.experiment(weather, steps=2, changes=changes).isel(run=1, drop=True)
    xr.testing.assert_allclose(contents(forecast), expected, rtol=1e-4, atol=1e-4)
    if not changes:
        xr.testing.assert_allclose(forecast.trace(1), model.trace(weather), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    ("count", "lost", "passes"),
    [("", None, 2), ("3", None, 2), ("many", None, 2), ("1", "temperature/0.0.0.0.0", 3)],
)
def test_format_1_is_judged_by_its_frames_and_not_its_count(tiny, home, count, lost, passes):
    folder = unpack(home, "stored_forecast_1")
    (folder / "steps").write_text(count)
    if lost:
        (folder / "forecast.zarr" / lost).unlink()
    forecast = stored(model := tiny.model(device="cpu"), tiny.weather())
    assert passes_to_reach(forecast, 3) == passes
    expected = model.forecast(tiny.weather(), steps=3)
    xr.testing.assert_allclose(contents(forecast), expected, rtol=1e-4, atol=1e-4)


def test_format_1_is_computed_again_where_the_numerics_changed(tiny, home, monkeypatch):
    before = snapshot(folder := unpack(home, "stored_forecast_1"))
    for module in "spec", "store.resumable", "store.format1":
        monkeypatch.setattr(f"graphcast.forecast.{module}.numerics_version", lambda *_: 2)
    assert passes_to_reach(stored(tiny.model(device="cpu"), tiny.weather()), 1) == 1
    assert snapshot(folder) == before


def with_a_line_repeated(file):
    spec, first, second, _ = file.read_bytes().splitlines(keepends=True)
    file.write_bytes(spec + first + first + second)


def emptied(file):
    file.write_bytes(b"")


@pytest.mark.parametrize(
    ("file", "damage", "passes"),
    [
        ("temperature/0.1.0.0.0", flip_a_bit, 2),
        ("2m_temperature/0.2.0.0", Path.unlink, 1),
        ("temperature/0.0.0.0.0", emptied, 3),
        ("time/checksums/0", emptied, 3),
        ("time/checksums/0", flip_a_bit, 2),
        ("time/checksums/0", with_a_line_repeated, 2),
        ("time/checksums/layout", flip_a_bit, 3),
        ("latitude/0", flip_a_bit, 3),
        ("temperature/.zarray", flip_a_bit, 3),
        ("temperature/.zattrs", Path.unlink, 3),
        (".zattrs", emptied, 3),
        (".zgroup", Path.unlink, 3),
        (".zmetadata", emptied, 0),
        ("", shutil.rmtree, 3),
    ],
)
def test_what_is_damaged_is_computed_again(tiny, file, damage, passes):
    model, weather = tiny.model(), tiny.weather()
    passes_to_reach(first := stored(model, weather), 3)
    damage(first.path / "forecast.zarr" / file)
    again = stored(model, weather)
    assert passes_to_reach(again, 3) == passes
    xr.testing.assert_identical(contents(again), model.forecast(weather, steps=3))


@pytest.mark.parametrize("damage", [flip_a_bit, Path.unlink])
def test_damage_to_an_open_forecast_is_an_error_and_not_a_value(tiny, damage):
    passes_to_reach(forecast := stored(tiny.model(), tiny.weather()), 1)
    frame = forecast.frame(1)
    damage(forecast.path / "forecast.zarr/temperature/0.0.0.0.0")
    with pytest.raises(InputError, match="is damaged: temperature"):
        frame.load()


def test_a_damaged_trace_is_not_used_and_can_be_kept_again(tiny):
    model, weather = tiny.model(), tiny.weather()
    passes_to_reach(forecast := stored(model, weather), 1)
    forecast.keep("trace-1", trace := model.trace(weather))
    flip_a_bit(forecast.path / "trace-1.zarr/mesh_nodes/0.0.0")
    assert forecast.trace(1) is None
    forecast.keep("trace-1", trace)
    xr.testing.assert_identical(forecast.trace(1), trace)


def test_a_later_format_is_refused_and_left_alone(tiny):
    passes_to_reach(forecast := stored(tiny.model(), tiny.weather()), 1)
    file = forecast.path / "forecast.zarr/.zattrs"
    file.write_text(json.dumps({"made_from": json.dumps({"format": 3})}))
    before = snapshot(file.parent)
    with pytest.raises(InputError, match="format 3"):
        passes_to_reach(forecast, 1)
    assert snapshot(file.parent) == before


def test_only_its_own_folders_and_files_are_ever_removed(tiny, home, monkeypatch):
    model, weather, folder = tiny.model(), tiny.weather(), home / "forecasts"
    passes_to_reach(first := stored(model, weather), 2)
    shutil.copytree(first.path, folder / "my copy")
    for name in "thesis/notes.txt", f"{'a' * 32}/forecast.zarr/t/0.0", "lock", "size":
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("mine")
    (folder / "empty").mkdir()
    (first.path / "notes.txt").write_text("mine too")
    path, before = first.path, snapshot(folder)
    mine = {n: v for n, v in before.items() if not n.startswith((path.name, ".graphcast"))}
    del first
    frame = 4 * 13 * 24 * model.channels.output_width
    monkeypatch.setenv("GRAPHCAST_FORECAST_GB", f"{2.5 * frame / 1e9:.9f}")
    passes_to_reach(stored(model, weather, 2), 2)
    assert [file.name for file in path.iterdir()] == ["notes.txt"]
    run("cache", "clear", "forecasts")
    assert not archive.usage()
    assert snapshot(folder).items() >= mine.items()


def test_a_note_inside_a_store_is_not_cleared(tiny):
    passes_to_reach(forecast := stored(tiny.model(), tiny.weather()), 1)
    (note := forecast.path / "forecast.zarr/NOTES.txt").write_text("mine")
    del forecast
    archive.clear()
    assert note.read_text() == "mine"


def test_a_new_forecast_looks_at_no_other(tiny, monkeypatch):
    model, weather = tiny.model(), tiny.weather()
    passes_to_reach(stored(model, weather, 1), 1)
    monkeypatch.setattr(archive, "usage", lambda: pytest.fail("It walked through all forecasts."))
    assert passes_to_reach(stored(model, weather, 2), 1) == 1


def test_with_a_home_that_cannot_be_written_it_goes_to_a_temporary_folder(tiny, home):
    home.write_text("a file, since even root cannot write below one")
    passes_to_reach(forecast := stored(tiny.model(), tiny.weather()), 1)
    assert graphcast.open_forecast(forecast.path / "forecast.zarr").temperature[0, 0].min() > 100


def test_two_who_want_one_forecast_compute_it_once(tiny):
    forecasts = [stored(tiny.model(), tiny.weather()) for _ in range(2)]
    with ThreadPoolExecutor() as pool:
        assert sum(pool.map(passes_to_reach, forecasts, (5, 5))) == 5


def test_old_forecasts_make_room_unless_they_are_in_use(tiny, monkeypatch):
    model, weather = tiny.model(), tiny.weather()
    frame = 4 * 13 * 24 * model.channels.output_width
    monkeypatch.setenv("GRAPHCAST_FORECAST_GB", f"{4.5 * frame / 1e9:.9f}")
    in_use = stored(model, weather, 1)
    passes_to_reach(in_use, 2)
    passes_to_reach(stored(model, weather, 2), 2)
    with pytest.raises(InputError, match="GRAPHCAST_FORECAST_GB leaves room for 2 steps"):
        passes_to_reach(stored(model, weather, 3), 3)
    assert length(stored(model, weather, 2)) == 2
    passes_to_reach(stored(model, weather, 3), 2)
    assert [length(stored(model, weather, n)) for n in (1, 2, 3)] == [2, 0, 2]
    assert "forecasts  1," in run("cache", "clear", "forecasts")
    assert contents(in_use).temperature.notnull().all()


def test_a_full_disk_is_found_before_any_step(tiny, tmp_path, monkeypatch):
    usage = archive.shutil.disk_usage(tmp_path)._replace(free=500_000)
    monkeypatch.setattr("shutil.disk_usage", lambda _: usage)
    monkeypatch.setattr("graphcast.model.rollout.Stepper.step", None)
    with pytest.raises(InputError, match="The disk leaves room for 0 steps"):
        passes_to_reach(stored(tiny.model(), tiny.weather()), 1)
    inputs = "--model", tiny.folder, "--data", tiny.folder / "input.nc"
    assert "room for 4 steps" in run("forecast", *inputs, "--out", tmp_path / "f.nc", fails=True)


def test_a_prepared_result_of_format_1_opens_and_can_be_cleared(home):
    shutil.unpack_archive(TESTS / "formats/prepared_result_1.zip", archive.folder())
    stored = archive.StoredResults(digest_of("Lorenz 96"))
    result = stored.result(f"result-{digest_of(('sample', 1))}")
    assert (result.loss.values.tolist(), result.about) == ([3, 2, 1], "a sample")
    del stored
    archive.clear()
    assert not list(archive.folder().glob("*/"))
