import numpy as np
import pytest
import xarray as xr

import graphcast
from graphcast import Evaluation, InputError, verify
from graphcast.verify.sampling import bins_of, estimate
from graphcast.weather.times import HOUR, LEAD, STEP
from tests import buckets as miniature
from tests.conftest import PARITY, require
from tests.verify.conftest import START, foreseen, made_up

VALUE = {"estimate": "value", "region": "global"}


def test_spectrum_equals_weatherbench(shared_data):
    truth = graphcast.open_weather(shared_data / "era5_winter/msl.zarr")
    expected = np.loadtxt(PARITY / "expected_spectrum.csv", delimiter=",", skiprows=1)[:, 1]
    field = truth.mean_sea_level_pressure.sel(time="2026-02-12T00")
    np.testing.assert_allclose(verify.zonal_spectrum(field).sel(latitude=45), expected, rtol=1e-5)
    north = truth.sel(time=slice("2026-02-11T18", "2026-02-12T00"), latitude=slice(30, 60)).load()
    spectra = Evaluation(foreseen(north, [0], 1), north).spectra((45, 45)).mean_sea_level_pressure
    np.testing.assert_allclose(spectra.sel(estimate="value", signal="truth")[0], expected[1:], 1e-5)


def test_the_errors_spectrum_has_the_wave_that_was_added(weather):
    forecast = foreseen(weather, [0, 1], 2) + 2 * np.cos(5 * np.radians(weather.longitude))
    spectra = Evaluation(forecast, weather).spectra((45, 45)).sel(estimate="value")
    error = spectra.temperature.sel(signal="error", level=500)[0]
    circle = 2 * np.pi * 6_367_500 * np.cos(np.pi / 4)
    np.testing.assert_allclose(error, 2 * circle * (error.wavenumber == 5), atol=1e-6)
    assert error.wavelength_km.sel(wavenumber=5) == pytest.approx(circle / 5000)
    with pytest.raises(InputError, match="whole circles"):
        Evaluation(forecast, weather.isel(longitude=slice(8))).spectra()


def test_skill_scores_follow_from_the_baselines_own_scores(weather):
    forecast, normal = foreseen(weather, [0, 2, 3], 3), weather.mean("time")
    forecast += foreseen(made_up(12, seed=1), [0, 2, 3], 3) - 280
    scores = Evaluation(forecast, weather, normal).scores().sel(estimate="value")
    ours = graphcast.score(forecast, weather, normal).temperature
    for name, baseline in {
        "persistence": graphcast.persistence(weather, forecast),
        "climatology": graphcast.climatology_forecast(normal, forecast),
    }.items():
        theirs, found = graphcast.score(baseline, weather, normal).temperature, scores.temperature
        found = found.sel(contender=name)
        np.testing.assert_allclose(found[:3], theirs, atol=1e-12)
        np.testing.assert_allclose(found.sel(metric="rmse_skill"), ours[0] / theirs[0] - 1)
        expected = (ours[2] - theirs[2]) / (1 - theirs[2])
        np.testing.assert_allclose(found.sel(metric="acc_skill"), expected)


def test_a_baseline_is_compared_on_what_is_shared_and_against_its_own_truth(weather):
    forecast = foreseen(weather, [0, 1, 2], 4) + 1
    forecast.temperature[0] += 50  # an initial time that the baseline lacks
    forecast.temperature[:, 0] += 50  # a lead
    forecast.temperature[..., 1::2] += 50  # and points
    analysis = (weather + 7).isel(longitude=slice(None, None, 2))
    baseline = foreseen(analysis, [1, 2, 3], 4).isel({LEAD: [1, 3]})[["temperature"]] + 4
    evaluation = Evaluation(forecast, weather, baseline=baseline, baseline_truth=analysis)
    scores = evaluation.scores().sel(VALUE).sel(contender=["forecast", "baseline"])
    np.testing.assert_allclose(
        scores.temperature.sel(metric="rmse").mean("level"), [[1, 1], [4, 4]]
    )
    np.testing.assert_allclose(scores.temperature.sel(metric="rmse_skill")[1], -0.75)
    assert scores["2m_temperature"].sel(contender="baseline").isnull().all()
    assert "2 initial times" in evaluation.notes[0]
    assert "2 leads and 156 of 312 points, shared" in evaluation.notes[0]
    assert "6, 18 h" in evaluation.notes[1]
    with pytest.raises(InputError, match="shares no initial time"):
        Evaluation(forecast, weather, baseline=foreseen(weather, [5], 2))


def test_a_hole_in_the_baseline_is_a_hole_in_the_comparison(weather):
    perfect = foreseen(weather, [0, 1], 1)
    forecast = perfect + xr.DataArray([1, 30], dims="time")
    baseline = perfect + xr.DataArray([2, np.nan], dims="time")
    scores = Evaluation(forecast, weather, baseline=baseline).scores().sel(VALUE)
    np.testing.assert_allclose(
        scores.temperature.sel(contender="baseline", metric="rmse_skill"), -0.5
    )


def test_hres_is_scored_against_its_own_analysis(buckets, tmp_path):
    # HRES is 50 above the miniature ERA5, and this analysis 20 above.
    analysis = miniature.made_up(miniature.made_up_statistics(), miniature.NEW_YEAR)
    times = graphcast.open_weather("wb2-hres-analysis").indexes["time"]
    miniature.write_store(analysis[["geopotential"]] + 20, tmp_path / "store", times)
    buckets.replaced = {
        f"{miniature.ANALYSIS}/geopotential/{chunk.name}": chunk
        for chunk in tmp_path.glob("store/geopotential/[0-9]*")
    }
    forecast = graphcast.load("small").forecast("wb2-era5", "2022-01-01T00", steps=2)
    evaluation = Evaluation(forecast, "wb2-era5", baseline="wb2-hres-forecast", variables=["z"])
    scores = evaluation.scores().geopotential.sel(VALUE)
    np.testing.assert_allclose(scores.sel(contender="baseline", metric="rmse"), 30, rtol=1e-3)


def test_scorecard_counts_the_cells_won(weather):
    perfect = foreseen(weather, [0], 2)
    forecast = perfect + 1
    forecast.temperature.loc[{"level": 850, LEAD: 2 * STEP}] += 2
    card = verify.scorecard(
        Evaluation(forecast, weather, baseline=perfect + 2).scores(), "baseline"
    )
    assert card.level.values.tolist() == [500, 850, 0]
    np.testing.assert_allclose(card[0], [[-0.5, -0.5], [-0.5, 0.5], [-0.5, -0.5]])
    assert verify.share_won(card) == (5 / 6, 6)


def test_errors_by_latitude_terrain_point_and_box(weather):
    perfect = foreseen(weather, [0, 1], 2)

    def bias(added, *grouping):
        scores = Evaluation(perfect + added, weather).scores(*grouping).temperature
        return scores.sel(estimate="value", contender="forecast", metric="bias")[..., 0, 0]

    np.testing.assert_allclose(
        bias(weather.latitude / 10, "latitude"), weather.latitude / 10, atol=1e-9
    )
    by_height = bias(weather.longitude / 10, "terrain")
    assert by_height.height.values.tolist() == pytest.approx(
        [0, 150, 375, 750, 1200, 1725, 2475, 3225]
    )
    np.testing.assert_allclose(by_height, by_height.height / 100, atol=1e-9)
    pattern = (weather.latitude + weather.longitude) / 100
    np.testing.assert_allclose(bias(pattern, "point"), pattern, atol=1e-9)
    across = bias(weather.longitude / 10, "region", [(0, 0, 165, -165), "0,0,-15,0"])
    np.testing.assert_allclose(across, [18, 17.25])
    with pytest.raises(InputError, match="needs geopotential_at_surface"):
        Evaluation(perfect, weather[["temperature"]]).scores("terrain")
    with pytest.raises(InputError, match="south,north,west,east"):
        bias(0, "region", "atlantis")


def test_density_has_the_forecasts_offset(weather):
    require("datashader")
    evaluation = Evaluation(foreseen(weather, [0, 1], 2) + 3, weather).only(["t"], [500])
    density = evaluation.density()
    np.testing.assert_allclose(density.sum(["forecast", "truth"]), 1)
    offset = (density * (density.forecast - density.truth)).sum(["forecast", "truth"])
    np.testing.assert_allclose(offset, 3, atol=0.02)


def test_intervals_hold_for_correlated_dates_where_naive_ones_fail():
    random, dates, trials = np.random.default_rng(1), 200, 1000
    series = random.normal(size=(dates, trials))
    for i in range(1, dates):  # neighbours 12 hours apart correlate at 0.8
        series[i] = 0.8 * series[i - 1] + 0.6 * series[i]
    times = START + 12 * HOUR * np.arange(dates)
    sums = np.zeros((24, 1, 2, trials))
    np.add.at(sums[:, 0], bins_of(times), np.stack([series, np.ones_like(series)], axis=1))
    _, low, high = estimate(lambda s: s[:, 0] / s[:, 1], sums, times, np.array([48 * HOUR]))
    assert 0.91 < ((low < 0) & (high > 0)).mean() < 0.98
    naive = 1.96 * series.std(axis=0) / np.sqrt(dates)
    assert (abs(series.mean(axis=0)) < naive).mean() < 0.6


def test_an_interval_needs_enough_dates():
    weather = made_up(90, spacing=45)
    forecast = foreseen(weather, np.arange(0, 80, 2), 2) + 0
    forecast += foreseen(made_up(90, spacing=45, seed=1), np.arange(0, 80, 2), 2) - 280
    value, low, high = Evaluation(forecast, weather).scores().temperature[:, 0, 0, 0].values
    assert ((low < value) & (value < high) & (high - low < 0.4)).all()
    few = Evaluation(forecast.isel(time=slice(8)), weather).scores().temperature[:, 0, 0, 0]
    assert few[0].notnull().all()
    assert few[1:].isnull().all()


def test_training_dates_are_labelled(weather):
    forecast = foreseen(weather, [0, 4, 8], 1).assign_attrs(
        training_period="2010-01-01/2020-01-02T12"
    )
    assert "2 of these dates are in the model's training" in Evaluation(forecast, weather).notes[-1]


def test_official_models_know_their_training_years_also_when_saved_again(buckets, tmp_path):
    model = graphcast.load("small")
    for copy in "first", "second", None:
        assert model.attributes["training_period"] == "1979-01-01 00:00/2015-12-31 18:00"
        if copy:
            model.checkpoint.write(tmp_path / copy)
            model = graphcast.load(tmp_path / copy)


def test_the_order_of_a_forecasts_axes_does_not_matter(weather):
    forecast = foreseen(weather, [0, 1], 2) + weather.latitude / 10
    turned = forecast.isel(latitude=slice(None, None, -1), level=[1, 0]).transpose("longitude", ...)
    xr.testing.assert_allclose(graphcast.score(turned, weather), graphcast.score(forecast, weather))


def test_extremes_curve_and_thresholds():
    reference = made_up(4 * 31 + 40, spacing=30)
    limits = verify.thresholds(reference, "2020-01-01/2020-02-05")
    noon = reference["2m_temperature"].sel(time=slice("2020-01-01T12", "2020-01-31T12", 4))
    np.testing.assert_allclose(limits.heat.sel(month=1, hour=12), noon.quantile(0.98, "time"))
    np.testing.assert_allclose(limits.cold.sel(month=1, hour=12), noon.quantile(0.02, "time"))
    assert limits.heat.sel(month=2).isnull().all()
    with pytest.raises(InputError, match="need 28 frames"):
        verify.thresholds(reference, "2020-01-01/2020-01-10")

    perfect = foreseen(reference[["2m_temperature"]], np.arange(0, 100, 3), 1)
    median = limits["median"].sel(month=1, hour=(perfect.time + STEP).dt.hour).drop_vars("hour")
    timid = median + (perfect - median) / 2
    for kind, counted in ("heat", reference.latitude < -20), ("cold", reference.latitude > 20):
        # Nonsense over the sea, in the tropics and in the other season does not count.
        forecast = timid.where(
            counted & (reference.longitude < 180), 380 if kind == "heat" else 180
        )
        curve = Evaluation(forecast, reference).extremes(kind, limits)[0, 0]
        precision, recall = curve.transpose("metric", "gain")
        assert (recall.sel(gain=1) == 0) & (recall.sel(gain=slice(2.01, None)) == 1).all()
        assert precision.sel(gain=slice(None, 2)).min() == pytest.approx(1)
        assert precision[-1] < 0.5
