import re
from contextlib import nullcontext
from functools import partial

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import graphcast
from graphcast import InputError
from graphcast.cloud import RefusedError, metering
from graphcast.weather.sources.feed_reader import ESSENTIAL, LEVELS
from graphcast.weather.sources.feeds import FEEDS
from graphcast.weather.sources.transfer_size import bytes_to_fetch, inputs_of
from graphcast.weather.times import LEAD
from graphcast.weather.variables import SST, WINDS_AT_100_M
from tests.buckets import RAIN
from tests.commands import run
from tests.feeds import (
    SIX_HOURS,
    file_of,
    index_of,
    publish,
    publish_inputs,
    publish_with_the_sea,
    runs_ago,
    weather_at,
)

MESSAGES = re.compile(r"(\.grib2|\.f\d{3})$")
slow = partial(pytest.param, marks=pytest.mark.slow)


def message_bytes(server):
    """Leave out the single bytes that show a file to be there."""
    return sum(size for path, size in server.sent if MESSAGES.search(path) and size > 1)


def assert_is_the_clean_forecast(forecast, model, init):
    """The messages are packed in 24 bits, which is about what float32 holds."""
    expected = model.forecast(weather_at(init - SIX_HOURS, init), init, forecast.sizes[LEAD])
    for name, field in expected.items():
        np.testing.assert_allclose(forecast[name], field, atol=1e-5 * abs(field).max().item())


@pytest.mark.parametrize(
    ("feed", "init"),
    [
        ("ifs", "2026-05-12T06"),  # its rain comes from the last run that is called scda
        ("ifs", "2025-03-01T12"),
        ("gfs", "2021-03-23T06"),  # its first rain is of a run that has no folder atmos
    ],
)
def test_a_forecast_fetches_only_its_messages_and_equals_a_clean_files(feeds, feed, init):
    needed, model = publish_inputs(feeds.folder, feed, init), graphcast.load("small")
    forecast = model.forecast(feed, init, 2)
    assert_is_the_clean_forecast(forecast, model, pd.Timestamp(init))
    assert message_bytes(feeds) == needed
    assert FEEDS[feed].credit == forecast.attrs["credit"]
    feeds.sent.clear()
    xr.testing.assert_equal(model.forecast(feed, init, 2), forecast)
    assert feeds.bytes_sent() == 0


def test_the_real_indexes_list_all_that_is_needed(shared_data):
    folder = shared_data / "feed_indexes"
    aloft = [(name, level) for name in ESSENTIAL[:6] for level in LEVELS]
    wanted = [*aloft, *((name, None) for name in ESSENTIAL[6:-1])]
    gfs = FEEDS["gfs"].parse((folder / "gfs.t00z.pgrb2.0p25.f000.idx").read_text(), 0)
    sizes = [gfs[field].stop - gfs[field].start for field in wanted]
    assert (len(sizes), round(sum(sizes) / 1e6)) == (82, 76)
    assert gfs["mean_sea_level_pressure", None] == slice(0, 892922)
    later = FEEDS["gfs"].parse((folder / "gfs.t00z.pgrb2.0p25.f007.idx").read_text(), 7)
    assert later["2m_temperature", None] == slice(418201888, 418725309)
    assert ("total_precipitation", None) not in later  # its periods are 1 and 7 hours
    aifs = FEEDS["ifs"].parse(next(folder.glob("aifs*")).read_text(), 0)
    assert aifs["2m_temperature", None] == slice(47669913, 47669913 + 623731)
    assert aifs["geopotential", 100] == slice(1803199, 1803199 + 821241)
    for feed, index in ("gfs", gfs), ("ifs", aifs):
        extra = FEEDS[feed].skin_temperature, *WINDS_AT_100_M
        assert {(name, None) for name in extra} <= set(index)
    assert set(wanted) - set(aifs) <= {("specific_humidity", 50)}


@pytest.mark.parametrize("feed", FEEDS)
def test_latest_passes_over_a_half_published_run_and_says_so(feeds, feed, tmp_path):
    publish_inputs(feeds.folder, feed, init := runs_ago(2))
    publish(feeds.folder, feed, init, 6, only_rain=True)
    publish(feeds.folder, feed, runs_ago(1))
    index = index_of(feeds.folder / file_of(feed, runs_ago(1), 0))
    whole = index.read_text()
    index.write_text(whole[: len(whole) // 2 + 7])
    feeds.absence = 403
    command = "forecast", "--model", "small", "--data", feed, "--steps", 1, "--overwrite"
    output = run(*command, "--out", tmp_path / "f.nc")
    assert f"Starting from {init:%Y-%m-%d %H:%M} UTC, the newest complete run" in output
    assert re.search(r"1\d hours old", output)
    assert "no official forecast" in output
    written = xr.load_dataset(tmp_path / "f.nc")
    assert_is_the_clean_forecast(written, graphcast.load("small"), init)
    assert "no official forecast" in written.credit
    assert "not published all" in run(*command, "--place", "0,0", "--init", runs_ago(1), fails=True)
    index.write_text(whole)
    output = run(*command, "--init", "Latest", "--place", "0,0")
    assert f"Starting from {init + SIX_HOURS:%Y-%m-%d %H:%M}" in output


@pytest.mark.parametrize(
    ("feed", "hours", "share", "absence"),
    [
        ("gfs", 0, 0.6, 404),
        slow("ifs", 0, 0, 404),
        slow("gfs", 0, 0, 403),
        slow("ifs", 6, 0.4, 403),
    ],
)
def test_a_run_whose_file_lags_its_index_is_incomplete(feeds, feed, hours, share, absence):
    model, feeds.absence = graphcast.load("small"), absence
    publish_inputs(feeds.folder, feed, init := runs_ago(2))
    publish(feeds.folder, feed, init, 6, only_rain=True)
    publish(feeds.folder, feed, newest := runs_ago(1))
    file = feeds.folder / file_of(feed, init if hours else newest, hours)
    whole = file.read_bytes()
    file.write_bytes(whole[: int(share * len(whole))]) if share else file.unlink()
    assert_is_the_clean_forecast(model.forecast(feed, "latest", 1), model, init)
    with pytest.raises(InputError, match=f"not published all.*{init:%Y-%m-%d %H}.*`latest`"):
        model.forecast(feed, newest, 1)
    file.write_bytes(whole)
    assert model.plan(feed, "latest", 1)[1] == newest


def test_a_short_file_is_noticed_without_ranges_and_is_no_forecast(feeds):
    publish(feeds.folder, "ifs", run := pd.Timestamp("2025-01-01"), 6)
    feeds.faults = {".grib2": "no ranges"}
    file = feeds.folder / file_of("ifs", run, 6)
    file.write_bytes(file.read_bytes()[:-1])
    assert graphcast.open_forecast("ifs")["2m_temperature"].sel(time=run)[0].isnull().all()


@pytest.mark.parametrize("absence", [slow(404), 403])
def test_gfs_is_read_across_the_change_of_its_names(feeds, absence):
    model, feeds.absence, init = graphcast.load("small"), absence, runs_ago(1)
    publish(feeds.folder, "gfs", runs_ago(3), 6, only_rain=True)
    publish(feeds.folder, "gfs", runs_ago(2))
    publish(feeds.folder, "gfs 17", runs_ago(2), 6, only_rain=True)
    publish(feeds.folder, "gfs 17", init)
    assert_is_the_clean_forecast(forecast := model.forecast("gfs", "latest", 1), model, init)
    feeds.unplug()
    with pytest.warns(UserWarning, match="is offline"):
        xr.testing.assert_equal(model.forecast("gfs", "latest", 1), forecast)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("feed", "first"), [("ifs", "2024-04-01 06:00"), ("gfs", "2021-03-23 06:00")]
)
def test_the_first_date_on_offer_can_start_a_forecast(feeds, feed, first):
    model = graphcast.load("small")
    assert model.check(feed).initial_times[0] == pd.Timestamp(first)
    assert re.search(f"{feed} .* from {first} to today", run("sources"))
    with pytest.raises(InputError, match=f"initial times run from {first}"):
        model.forecast(feed, pd.Timestamp(first) - SIX_HOURS)
    publish_inputs(feeds.folder, feed, first)
    assert_is_the_clean_forecast(model.forecast(feed, first, 1), model, pd.Timestamp(first))


@pytest.mark.slow
@pytest.mark.parametrize("blocked", ["/", "ecmwf-open-data"])
def test_a_403_for_everything_is_a_refusal_and_the_cached_run_is_offered(feeds, blocked):
    model, block = graphcast.load("small"), {blocked: "refused"}
    publish_inputs(feeds.folder, "ifs", init := runs_ago(2))
    opened = graphcast.open_weather("ifs")
    feeds.faults = block
    for weather, start in ("ifs", "latest"), ("ifs", init), (opened, "2025-01-01"):
        with pytest.raises(RefusedError, match=r"refuses access \(403"):
            model.forecast(weather, start, 1)
    feeds.faults = {}
    forecast = model.forecast("ifs", "latest", 1)
    feeds.faults = block
    for _ in range(2):  # a refusal must not spoil the cache
        with pytest.warns(UserWarning, match="refuses access.*newest cached run"):
            xr.testing.assert_equal(model.forecast("ifs", "latest", 1), forecast)
    xr.testing.assert_equal(model.forecast("ifs", init, 1), forecast)


def test_offline_the_newest_cached_run_is_offered_with_its_age(feeds):
    model = graphcast.load("small")
    for runs in 50, 13, 1:
        publish_inputs(feeds.folder, "gfs", runs_ago(runs))
    forecasts = [model.forecast("gfs", runs_ago(runs), 1) for runs in (50, 13)]
    graphcast.open_weather("gfs")["2m_temperature"][-2:].load()  # which is not enough to start
    feeds.unplug()
    with pytest.warns(UserWarning, match="cannot be reached.*newest cached run.*3 days old"):
        xr.testing.assert_equal(model.forecast("gfs", "latest", 1), forecasts[1])
    xr.testing.assert_equal(model.forecast("gfs", runs_ago(50), 1), forecasts[0])


def test_with_no_run_to_start_from_the_cause_is_named(feeds):
    model = graphcast.load("operational")
    with pytest.raises(InputError, match="no complete run in the 10 days"):
        model.forecast("ifs")
    publish(feeds.folder, "ifs", "2025-01-01T06")
    with pytest.raises(InputError, match="lacks the analysis of 2025-01-01 00:00"):
        model.forecast("ifs", "2025-01-01T06")
    publish(feeds.folder, "ifs", "2025-01-01T00")
    assert model.forecast("ifs", "2025-01-01T06", 1).notnull().all()  # it needs no rain
    with pytest.raises(InputError, match="lacks total_precipitation of 2025-01-01 00:00"):
        graphcast.load("small").forecast("ifs", "2025-01-01T06")
    with pytest.raises(InputError, match="lacks the levels"):
        graphcast.load("graphcast").forecast("ifs")
    feeds.unplug()
    with pytest.raises(InputError, match="cannot be reached, and no whole run is cached"):
        model.forecast("gfs")


@pytest.mark.filterwarnings("ignore:The server ignores byte ranges")
@pytest.mark.parametrize("fault", ["throttled", "busy", "cut off", "hang up", "no ranges"])
def test_a_troubled_server_gives_the_same_forecast(feeds, fault):
    needed, model = (
        publish_inputs(feeds.folder, "gfs", init := runs_ago(1)),
        graphcast.load("small"),
    )
    feeds.faults = {"global-forecast-system": fault}
    feeds.faulty_share = 1 if fault == "no ranges" else 0.2
    assert_is_the_clean_forecast(model.forecast("gfs", "latest", 1), model, init)
    files = [file for file in feeds.folder.rglob("gfs.t*") if MESSAGES.search(file.name)]
    whole = sum(file.stat().st_size for file in files)
    # Without ranges, the server also offers a whole file for its last byte, which is not read.
    assert message_bytes(feeds) == (2 * whole if fault == "no ranges" else needed)
    assert feeds.faults_served


@pytest.mark.slow
def test_a_subset_names_the_runs_that_are_missing_and_fetches_them_later(feeds, tmp_path):
    publish(feeds.folder, "gfs", "2025-01-01T00")
    period = "--since", "2025-01-01T00", "--until", "2025-01-01T06", "--variables", "t2m"
    command = "subset", "--data", "gfs", *period, "--out", tmp_path / "a.zarr"
    with pytest.warns(UserWarning, match="lacks all fields at 2025-01-01 06:00"):
        run(*command)
    said = run(*command)
    assert "gaps in 1 of 2 frames, the first at 2025-01-01 06:00" in said
    assert "complete" not in said
    publish(feeds.folder, "gfs", "2025-01-01T06")
    assert "1 of 2 frames are done" in run(*command)
    copy, feed = graphcast.open_weather(tmp_path / "a.zarr"), graphcast.open_weather("gfs")
    assert copy["2m_temperature"].notnull().all()
    assert copy["2m_temperature"].equals(feed["2m_temperature"].sel(time=copy.time))
    assert copy.credit == feed.credit
    assert "complete already" in run(*command)
    publish(feeds.folder, "gfs", "2025-01-01T06", bias=1)
    assert "differs in its data at 2025-01-01 06:00" in run(*command, fails=True)


def test_a_subset_does_not_stop_short_of_a_run_that_is_yet_to_come(feeds, tmp_path):
    publish_inputs(feeds.folder, "gfs", newest := runs_ago(2))
    command = "subset", "--data", "gfs", "--variables", "t2m", "--out", tmp_path / "a.zarr"
    refusal = run(*command, "--since", newest, "--until", runs_ago(1), fails=True)
    assert "has not published all of its runs" in refusal
    run(*command, "--since", newest, *refusal.split()[-2:])
    assert graphcast.open_weather(tmp_path / "a.zarr").sizes["time"] == 1


def test_messages_are_fetched_several_at_a_time(feeds):
    publish(feeds.folder, "ifs", "2025-01-01")
    field = graphcast.open_weather("ifs").temperature.sel(time="2025-01-01T00")
    feeds.seconds = 0.05
    field.load()
    assert feeds.most_at_once > 3


def test_an_index_that_does_not_match_its_file_is_an_error_and_is_not_kept(feeds):
    publish(feeds.folder, "gfs", init := pd.Timestamp("2025-01-01"))
    file = feeds.folder / file_of("gfs", init, 0)
    whole = file.read_bytes()
    file.write_bytes(b"shifted" + whole)
    field = graphcast.open_weather("gfs")["2m_temperature"].sel(time=init)
    with pytest.raises(InputError, match="not where the index says"):
        field.compute()
    file.write_bytes(whole)
    np.testing.assert_allclose(field, weather_at(init)["2m_temperature"][0], rtol=1e-6)


@pytest.mark.parametrize("feed", FEEDS)
def test_the_centres_forecast_is_a_baseline_and_later_runs_are_the_truth(feeds, feed, tmp_path):
    publish_inputs(feeds.folder, feed, init := runs_ago(3))
    for step in 1, 2:
        publish(feeds.folder, feed, init + step * SIX_HOURS)
        publish(feeds.folder, feed, init, 6 * step, bias=2)
    publish(feeds.folder, feed, init + SIX_HOURS, 6, only_rain=True)
    theirs = graphcast.open_forecast(feed).sel(time=init)[RAIN]
    expected = weather_at(init + SIX_HOURS, init + 2 * SIX_HOURS)[RAIN]
    np.testing.assert_allclose(theirs[:2], expected, atol=1e-9)
    assert theirs[2].isnull().all()
    out, csv = tmp_path / "f.nc", tmp_path / "f.csv"
    run("forecast", "--model", "small", "--data", feed, "--init", init, "--steps", 4, "--out", out)
    options = "--truth", feed, "--baseline", feed, "--variables", "t2m", "tp", "--csv", csv
    output = run("verify", out, *options)
    assert output.count("To fetch from the cloud: about") == 1
    assert "centre's own forecast" in output
    assert "no official forecast" in output
    scores = pd.read_csv(csv).query("metric == 'baseline_bias' and variable == '2m_temperature'")
    np.testing.assert_allclose(scores.query("region == 'global'").value, [2, 2], rtol=1e-4)


def test_the_size_is_stated_before_any_message_is_read_and_then_counted(feeds):
    needed = publish_inputs(feeds.folder, "ifs", runs_ago(1))
    model = graphcast.load("small")
    fitted, (init,) = model.plan("ifs", None, 1)
    fitted = fitted.assign(fitted.drop_dims("time").compute())
    assert bytes_to_fetch(inputs_of(fitted, init)) == needed
    stated, arrived = [], []

    def meter(size):
        stated.append((size, message_bytes(feeds)))
        return nullcontext(arrived.append)

    with metering.metered_by(meter):
        model.forecast(fitted, init, 1)
        model.forecast(fitted, init, 1)
    assert (stated, sum(arrived)) == ([(needed, 0)], needed)


@pytest.mark.parametrize(
    ("feed", "name"), [("ifs", "weathernext2-mini"), slow("gfs", "weathernext2")]
)
def test_weathernext2_starts_from_skin_temperature_with_era5s_gaps(feeds, feed, name):
    sea = publish_with_the_sea(feeds.folder, feed, init := runs_ago(1))
    clean = weather_at(init - SIX_HOURS, init)
    under_ice = clean[SST].where(abs(clean.latitude) < 70, 271.46)
    clean = clean.assign({SST: under_ice.where(sea[0].notnull().values)})
    model = graphcast.load(name)
    forecast, expected = model.forecast(feed, "latest", 1), model.forecast(clean, init, 1)
    for own, field in expected.items():
        np.testing.assert_allclose(forecast[own], field, atol=1e-5 * abs(field).max().item())
    assert "skin temperature" in forecast.credit

    request = "--model", name, "--data", feed, "--init", "latest", "--steps", 2
    said = run("forecast", *request, "--members", 8, "--place", "Seattle")
    assert "10th to 90th percentile" in said
    assert "stands in for the sea-surface temperature" in said
    assert "tuned" not in said
