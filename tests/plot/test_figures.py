"""Figures show the right values in the right places, under words that are true."""

import io
import subprocess
import sys
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from tests.conftest import require

require("matplotlib", "colorcet", "cartopy")

from cartopy import crs
from matplotlib import dates, pyplot as plt
from matplotlib.collections import LineCollection, QuadMesh
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

import graphcast
from graphcast import InputError, plot
from graphcast.plot.report import _latitude, report
from graphcast.weather import started_from
from graphcast.weather.variables import presented

INIT, STEP, LEAD = np.datetime64("2020-01-01", "ns"), np.timedelta64(6, "h"), "prediction_timedelta"
T2M, RAIN, DAM = "2m_temperature", "total_precipitation_6hr", 98.0665
NOT_MATHS = r"Costs $\nonsense$ a day."


@pytest.fixture(autouse=True)
def no_display():
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def weather():
    """Noise that warms by 1 K a step, under a wind of 5 m/s that blows to the north-east."""
    axes = {"time": INIT + STEP * np.arange(6), "latitude": np.arange(-90, 91, 10.0)}
    axes["longitude"] = np.arange(0, 360, 10.0)
    noise = xr.DataArray(np.random.default_rng(0).random((19, 36)), dims=list(axes)[1:])
    step = xr.DataArray(np.arange(6), dims="time") + 0 * noise
    heights = xr.DataArray([550, 150], {"level": [500, 850]})
    fields = {
        T2M: 273.15 + step + noise,
        RAIN: step / 1000,
        "10m_u_component_of_wind": 3 + 0 * step,
        "10m_v_component_of_wind": 4 + 0 * step,
        "mean_sea_level_pressure": 1e5 + 100 * step,
        "geopotential": DAM * (step + heights + 20 * noise),
        "geopotential_at_surface": 9.80665 * 1234 + 0 * noise,
    }
    return graphcast.open_weather(xr.Dataset(fields, axes))


@pytest.fixture(scope="module")
def forecast(weather):
    """From two initial times. It is 2 K too warm, and 3 dam too low."""
    leads = xr.DataArray(STEP * np.arange(1, 5), dims=LEAD)
    starts = [
        weather.sel(time=init + leads).drop_vars("time").assign_coords({LEAD: leads})
        for init in (INIT, INIT + STEP)
    ]
    right = xr.concat(starts, pd.Index([INIT, INIT + STEP], name="time"), data_vars="all")
    right = right.drop_vars("geopotential_at_surface")
    wrong = right.assign({T2M: right[T2M] + 2, "geopotential": right.geopotential - 3 * DAM})
    return started_from(wrong, weather)


@pytest.fixture(scope="module")
def single(forecast):
    return forecast.isel(time=[0])


@pytest.fixture(scope="module")
def members(single):
    """Eleven, which add 0 to 10 K."""
    spread = single.expand_dims(number=range(11))
    spread = spread.assign({T2M: spread[T2M] + spread.number})
    return spread.assign_attrs(ensemble_caveat="Not tuned.", credit=NOT_MATHS)


@pytest.fixture(scope="module")
def evaluation(forecast, weather):
    return graphcast.Evaluation(forecast, weather, variables=[T2M, "geopotential"])


@pytest.fixture
def ax():
    return Figure((8, 5)).subplots()


def meshes(ax):
    return [drawn for drawn in ax.collections if isinstance(drawn, QuadMesh)]


def value_at(ax, latitude, longitude):
    (west, east), found = ax.get_xlim(), set()
    x = west + (longitude - west) % 360
    assert x <= east
    for mesh in meshes(ax):
        xs, ys = mesh.get_coordinates()[0, :, 0], mesh.get_coordinates()[:, 0, 1]
        if xs[0] <= x < xs[-1]:
            found.add(mesh.get_array()[np.digitize(latitude, ys) - 1, np.digitize(x, xs) - 1])
    (value,) = found
    return value


def colour_at(ax, point):
    ax.figure.savefig(png := io.BytesIO(), dpi="figure")
    image, (x, y) = plt.imread(io.BytesIO(png.getvalue())), ax.transData.transform(point)
    return to_hex(image[-1 - int(y), int(x)])


def lines(ax):
    return {line.get_label(): line for line in ax.lines}


@pytest.mark.parametrize("lead", ["1D", "24h", "+24 h", timedelta(days=1), pd.Timedelta("1D")])
def test_a_map_has_the_values_of_its_lead_in_display_units(forecast, weather, lead, ax):
    assert plot.map(forecast, "z", level=500, lead=lead, init=INIT + STEP, ax=ax) is ax.figure
    true = weather.geopotential.sel(time=INIT + 5 * STEP, level=500, latitude=40, longitude=250)
    assert value_at(ax, 40, -110) == pytest.approx(true.item() / DAM - 3)
    assert ax.get_title().splitlines() == [
        "Geopotential height at 500 hPa",
        "+24 h forecast for 2 Jan 2020 06:00 UTC",
    ]
    assert ax.figure.axes[1].get_ylabel() == "dam"


def test_a_map_has_the_pages_scale(weather, ax):
    plot.map(weather, "t2m", time=INIT, region=(-90, 90, -5, 355), ax=ax)
    scale = plot.ColourScale.of_field(presented(T2M), weather[T2M].values[0] - 273.15)
    (mesh,) = meshes(ax)
    assert (mesh.get_clim(), tuple(mesh.cmap.colors)) == ((scale.low, scale.high), scale.palette)
    assert ax.get_title() == "2 m temperature\n1 Jan 2020 00:00 UTC"


@pytest.mark.parametrize(
    ("region", "place", "cape"),
    [
        (None, (-30, 20), (-34.8, 20)),  # Agulhas
        ("europe", (40, 350), (37, -9)),  # St Vincent
        ((30, 75, 150, -140), (60, 190), (65.6, -168.1)),  # Prince of Wales
    ],
)
@pytest.mark.parametrize("cut", [False, True], ids=["by region", "of regional data"])
def test_a_landmark_lands_on_its_place(weather, region, place, cape, cut, ax):
    field = weather[T2M].isel(time=0)
    marked = field.where((field.latitude != place[0]) | (field.longitude != place[1]), 300)
    if cut:
        near = abs((marked.longitude - place[1] + 180) % 360 - 180) <= 30
        marked, region = marked.sel(longitude=near), None
    plot.map(marked, T2M, region=region, ax=ax)
    assert value_at(ax, *place) == pytest.approx(26.85)
    assert value_at(ax, place[0], place[1] + 6) < 2
    assert not cut or np.ptp(ax.get_xlim()) == 70
    (coasts,) = (drawn for drawn in ax.collections if isinstance(drawn, LineCollection))
    west = ax.get_xlim()[0]
    away = np.concatenate(coasts.get_segments()) - (west + (cape[1] - west) % 360, cape[0])
    assert np.hypot(*away.T).min() < 0.5


@pytest.mark.parametrize("projection", [crs.Robinson(), crs.PlateCarree(180)], ids=["0", "180"])
def test_cartopy_axes_show_a_landmark_on_its_place(weather, projection):
    field = weather[T2M].isel(time=0)
    marked = 273.15 + 20 * ((field.latitude == 10) & (field.longitude == 220))
    ax = Figure().add_subplot(projection=projection)
    plot.map(marked.rename(T2M), T2M, limits=(0, 20), ax=ax)
    point = projection.transform_point(-140, 10, crs.PlateCarree())
    assert colour_at(ax, point) == meshes(ax)[0].cmap.colors[-1]


def test_a_path_and_a_derived_field(single, tmp_path):
    single.to_netcdf(tmp_path / "forecast.nc")
    figure = plot.map(tmp_path / "forecast.nc", "10m_wind_speed", time="2020-01-01T12")
    assert plt.get_fignums() == [figure.number]  # so `plt.show()` shows it
    assert value_at(figure.axes[0], 0, 0) == 5
    assert "+12 h forecast" in figure.axes[0].get_title()


def test_an_ensemble_says_what_is_shown_and_its_notes_stay_text(members, single):
    figure, (left, right) = plt.subplots(1, 2, figsize=(12, 4), layout="constrained")
    plot.map(members, T2M, lead="6h", ax=left)
    plot.map(members, T2M, lead="6h", member=9, ax=right)
    plain = single[T2M].sel(latitude=0, longitude=0).values[0, 0] - 273.15
    assert [value_at(ax, 0, 0) - plain for ax in (left, right)] == pytest.approx([5, 9], abs=1e-4)
    assert "mean of 11 members" in left.get_title()
    assert "member 9" in right.get_title()
    assert [text.get_text() for text in figure.texts] == [f"Not tuned.\n{NOT_MATHS}"]
    figure.savefig(io.BytesIO())


def test_names_and_units_from_a_file_stay_text(weather, ax):
    odd = weather[T2M].isel(time=0).rename(NOT_MATHS).drop_attrs().assign_attrs(units=NOT_MATHS)
    plot.map(odd, NOT_MATHS, ax=ax).savefig(io.BytesIO())
    assert ax.get_title().startswith(NOT_MATHS)
    assert ax.figure.axes[1].get_ylabel() == NOT_MATHS


def test_a_difference_is_at_one_valid_time_and_has_no_offset(single, weather, ax):
    plot.difference(single.sel(latitude=slice(0, 60)), weather, "t2m", lead="18h", limit=4, ax=ax)
    assert value_at(ax, 30, 100) == pytest.approx(2, abs=1e-4)
    assert meshes(ax)[0].get_clim() == (-4, 4)
    assert ax.get_title().endswith("+18 h forecast − weather\nvalid 1 Jan 2020 18:00 UTC")


def test_a_gradient_is_drawn_around_zero_in_its_own_units(tiny, ax):
    gradient = tiny.model().sensitivity(tiny.weather(), variable="msl", place=(45, 300))
    plot.map(gradient, "t2m", time=gradient.time.values[1], ax=ax)
    expected = gradient[T2M].sel(latitude=45, longitude=292)[1]
    assert value_at(ax, 45, 292) == pytest.approx(expected.item())
    assert sum(meshes(ax)[0].get_clim()) == 0 and ax.figure.axes[1].get_ylabel() == "Pa per K"
    assert "Sensitivity of the sea-level pressure to 2 m temperature" in ax.get_title().replace(
        "\n", " "
    )


@pytest.mark.parametrize(
    ("stated", "value", "words"),
    [
        ({"form": "difference"}, 2, "difference"),
        ({"cell_methods": "realization: standard_deviation"}, 2, "ensemble spread"),
        ({"cell_methods": "time: mean"}, 275.15, "mean over time"),
    ],
)
def test_a_map_says_what_its_field_is(weather, ax, stated, value, words):
    plot.map(xr.full_like(weather[T2M][0], value).assign_attrs(stated), "t2m", ax=ax)
    assert value_at(ax, 40, 10) == pytest.approx(2)
    assert ax.get_title().startswith(f"2 m temperature, {words}")


def test_a_users_own_difference_is_not_drawn_as_the_field(weather, ax):
    change = weather.isel(time=0) - weather.isel(time=3, drop=True)
    for name, level in (T2M, None), ("msl", None), ("z", 500):
        with pytest.raises(InputError, match="If it is a difference"):
            plot.map(change, name, level=level)
    plot.map(change, "tp", ax=ax)
    assert value_at(ax, 40, 10) == pytest.approx(-3)


def test_the_simulators_response_and_scores_by_point_are_no_temperatures(evaluation):
    response = graphcast.probe.simulated_response(next(iter(graphcast.probe.PRESETS)))
    errors = evaluation.only([T2M]).scores(by="point", against=())
    errors = errors.sel(estimate="value", contender="forecast", metric="rmse").isel({LEAD: 0})
    for figure in (
        plot.map(response, "t", level=500, lead="1D"),
        plot.map(errors.drop_vars(LEAD), T2M),
    ):
        assert sum(meshes(figure.axes[0])[0].get_clim()) == 0


def test_the_spread_is_drawn_as_the_page_draws_it(members, weather, ax):
    plot.skill(graphcast.score(members[[T2M]], weather), T2M, metric="spread", ax=ax)
    fair = np.arange(11).std(ddof=1) * np.sqrt(12 / 11)
    np.testing.assert_allclose(lines(ax)["forecast"].get_ydata(), fair, rtol=1e-6)


def test_a_meteogram_draws_twelve_hours_of_rain_over_twelve_hours(single):
    twice_a_day = single.isel({LEAD: [1, 3]}).rename({RAIN: "tp12"})
    rain = plot.meteogram(twice_a_day, (40, 10)).axes[1]
    assert rain.get_ylabel() == "12-hour\nprecipitation\n(mm)"
    assert [bar.get_width() for bar in rain.patches] == pytest.approx([0.44, 0.44])


def test_a_difference_of_two_times_names_both(weather, ax):
    plot.difference(weather.isel(time=3), weather.isel(time=1), T2M, ax=ax)
    assert value_at(ax, 30, 100) == pytest.approx(2, abs=1e-4)
    assert "1 Jan 2020 18:00 UTC − 1 Jan 2020 06:00 UTC" in ax.get_title()


def test_an_experiment_has_its_control_subtracted(single, ax):
    runs = xr.concat([single, single + 100], pd.Index(["control", "experiment"], name="run"))
    plot.difference(runs, None, "msl", lead="6h", ax=ax)
    assert value_at(ax, 0, 0) == pytest.approx(1)
    assert "experiment − control" in ax.get_title()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"lead": 3}, 'Write "3h" for hours or "3D" for days'),
        ({"lead": "72"}, "ambiguous"),
        ({"lead": "soon"}, "Expected a lead"),
        ({"lead": "9D"}, r"no lead \+216 h. It has \+6 h"),
        ({"lead": None}, "with lead="),
        ({"init": None}, "with init="),
        ({"init": "2021-01-01"}, "no init 2021-01-01"),
        ({"time": "2020-01-01T06"}, "not both"),
        ({"level": None}, "with level=. The data has 500, 850"),
        ({"level": 700}, "no level 700"),
        ({"variable": "t2m"}, "no level 500"),
        ({"variable": "ozone"}, "no ozone. It has"),
        ({"variable": "wind_speed"}, "lacks u_component_of_wind"),
        ({"member": 1}, "no ensemble"),
        ({"region": "atlantis"}, "Expected a region"),
        ({"limits": (5, 1)}, "lowest, highest"),
        ({"ax": "left"}, "Expected one Axes"),
    ],
)
def test_bad_input_is_refused_and_leaves_no_figure(forecast, options, cause):
    good = {"variable": "z", "level": 500, "lead": "6h", "init": INIT}
    with pytest.raises(InputError, match=cause):
        plot.map(forecast, **good | options)
    assert not plt.get_fignums()


def test_the_wrong_kind_of_data_is_refused(single, weather, evaluation):
    north = single.sel(latitude=slice(30, 60))
    for cause, call in {
        "This is weather": lambda: plot.map(weather, T2M, lead="6h"),
        "no lead or init": lambda: plot.map(weather, T2M, lead="6h", init=INIT),
        "outside": lambda: plot.map(north, T2M, lead="6h", region="tropics"),
        "Cannot subtract": lambda: plot.difference(single, weather.isel(time=0), T2M, lead="6h"),
        "truth=": lambda: plot.skill(single, T2M),
        "needs a climatology": lambda: plot.skill(evaluation, T2M, metric="acc"),
        "needs an ensemble": lambda: plot.ranks(evaluation, T2M),
        "verify.track": lambda: plot.tracks(single),
        "needs one of": lambda: plot.meteogram(single[["geopotential"]], (0, 0)),
    }.items():
        with pytest.raises(InputError, match=cause):
            call()
    assert not plt.get_fignums()


def test_skill_curves_are_in_days_and_display_units(evaluation, ax):
    plot.skill(evaluation, "z", level=500, region="europe", ax=ax)
    assert list(lines(ax)["forecast"].get_xdata()) == [0.25, 0.5, 0.75, 1]
    assert lines(ax)["forecast"].get_ydata() == pytest.approx([3] * 4, rel=1e-3)
    assert lines(ax)["persistence"].get_ydata() == pytest.approx([1, 2, 3, 4], rel=1e-3)
    assert ax.get_ylabel() == "RMSE (dam)"
    assert ax.get_title() == "Geopotential height at 500 hPa\nEurope, 2 initial times"


def test_skill_compares_labelled_scores(single, members, weather, ax):
    given = {NOT_MATHS: single, "many": members}
    scores = {label: graphcast.score(one[[T2M]], weather) for label, one in given.items()}
    plot.skill(scores, T2M, metric="bias", ax=ax).savefig(io.BytesIO())
    assert lines(ax)[NOT_MATHS].get_ydata() == pytest.approx([2] * 4, rel=1e-3)
    assert lines(ax)["many (ensemble mean)"].get_ydata() == pytest.approx([7] * 4, rel=1e-3)
    assert "Not tuned." in ax.figure.texts[0].get_text()


def test_a_scorecard_has_each_field_in_its_row(evaluation, ax):
    plot.scorecard(evaluation, ax=ax)
    names = [label.get_text() for label in ax.get_yticklabels()]
    rows = dict(zip(names, ax.images[0].get_array().tolist(), strict=True))
    assert rows["2 m temperature"] == pytest.approx([100, 0, -100 / 3, -50], abs=0.1)
    assert rows["Geopotential height at 850 hPa"] == pytest.approx([200, 50, 0, -25], abs=0.1)
    assert ax.get_title().startswith("RMSE against persistence")


def test_a_wave_in_the_error_has_its_power_at_its_wavelength(single, weather, ax):
    wave = single[[T2M]] + 2 * np.cos(np.radians(4 * single.longitude))
    plot.spectrum(wave, T2M, truth=weather, latitudes=(60, 60), ax=ax)
    km, power = lines(ax)["error"].get_data()
    circle = 20_000  # km at 60°
    assert km[np.nanargmax(power)] == pytest.approx(circle / 4, rel=0.01)
    assert np.nanmax(power) == pytest.approx(2 * circle, rel=0.01)  # the wave's variance is 2
    assert ax.get_title().endswith("+24 h")


def test_members_that_are_all_too_warm_rank_the_truth_lowest(members, weather, ax):
    figure = plot.ranks(members, T2M, truth=weather, lead=["6h", "1D"], ax=ax)
    assert [axes.get_title().split(", ")[-1] for axes in figure.axes] == ["+6 h", "+24 h"]
    assert [bar.get_height() for bar in figure.axes[1].patches] == pytest.approx([100] + [0] * 11)


def test_a_track_crosses_greenwich_unbroken(ax):
    positions = {"latitude": ("time", [50, 52, 54.0]), "longitude": ("time", [350, 358, 6.0])}
    track = xr.Dataset(positions, {"time": INIT + 2 * STEP * np.arange(3)})
    table = track.to_dataframe().reset_index().assign(storm="1", name="IAN", pressure=1e5)
    plot.tracks({NOT_MATHS: track.expand_dims(number=[0, 1]), "best": table}, ax=ax)
    assert lines(ax)["best, IAN"].get_xydata().tolist() == [[-10, 50], [-2, 52], [6, 54]]
    assert f"{NOT_MATHS}, 2 members" in lines(ax)
    assert {text.get_text(): text.xy for text in ax.texts} == {"1 Jan": (-10, 50), "2 Jan": (6, 54)}
    assert np.ptp(ax.get_xlim()) < 60
    ax.figure.savefig(io.BytesIO())


def test_a_meteogram_divides_one_axes(forecast, weather, ax):
    warmth, rain, wind, pressure = plot.meteogram(forecast, (48, -122), init=INIT, ax=ax).axes
    true = weather[T2M].sel(latitude=50, longitude=240)[1:5]
    assert list(warmth.lines[0].get_xdata()) == list(true.time.values)
    assert warmth.lines[0].get_ydata() == pytest.approx(true.values - 273.15 + 2, abs=1e-4)
    assert [bar.get_height() for bar in rain.patches] == pytest.approx([1, 2, 3, 4])
    assert 0 < rain.patches[0].get_x() - dates.date2num(INIT) < 0.03  # it fell before its time
    assert (wind.collections[0].U[0], wind.collections[0].V[0]) == pytest.approx((0.6, 0.8))
    assert pressure.lines[0].get_ydata() == pytest.approx([1001, 1002, 1003, 1004])
    assert "48.00°N 122.00°W\n" in warmth.get_title()
    assert "50.00°N 120.00°W, terrain height 1,234 m" in warmth.get_title()


def test_an_ensembles_meteogram_has_its_band(members, single):
    column = Figure((8, 8)).subplots(4)
    plot.meteogram(members[[T2M]], (0, 0), ax=column).savefig(io.BytesIO())
    plain = single[T2M].sel(latitude=0, longitude=0).values[0] - 273.15
    band = column[0].collections[0].get_paths()[0].vertices[:, 1]
    assert column[0].lines[0].get_ydata() == pytest.approx(plain + 5, abs=1e-4)
    assert (band.min(), band.max()) == pytest.approx((plain[0] + 1, plain[-1] + 9), abs=1e-4)
    assert "median and 10–90% of 11 members" in column[0].get_title()
    assert column[1].texts[0].get_text() == "Not in this forecast"
    assert NOT_MATHS in column[0].figure.texts[0].get_text()


def test_the_report_has_the_credits_and_leaves_no_figure(single, weather):
    ours, truth = single[[T2M]].assign_attrs(credit="A & B."), weather.assign_attrs(credit="C.")
    evaluation = graphcast.Evaluation(ours.isel({LEAD: [0]}), truth)
    html = report(evaluation, evaluation.scores(), "T", "persistence", "persistence", "global")
    assert html.count("<img") == 4
    assert html.endswith("<small>A &amp; B.</small></p>\n<p><small>C.</small></p>")
    assert not plt.get_fignums()


def test_a_figure_of_scores_has_the_credit_of_their_data(single, weather):
    ours, truth = single[[T2M]].assign_attrs(credit="A."), weather.assign_attrs(credit="B.")
    scores = graphcast.score(ours, truth)
    assert scores.credit == "A.\nB."
    assert "A. B." in " ".join(plot.skill(scores, T2M).texts[0].get_text().split())


def test_only_what_is_needed_is_imported():
    script = """
import sys, graphcast
def loaded(*names): return [name for name in names if name in sys.modules]
assert not loaded("matplotlib")
import graphcast.plot.report
assert not loaded("matplotlib.pyplot", "cartopy")
import matplotlib; matplotlib.use("agg")
graphcast.plot.map("demo", "t2m", time="2010-01-12")
assert not loaded("panel", "bokeh", "holoviews", "cartopy")
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_meteograms_axis_has_the_pages_limits_and_grows_for_a_second_forecast(single):
    column = Figure((8, 8)).subplots(4)
    plot.meteogram(single, (0, 0), ax=column)
    limits = [axes.get_ylim() for axes in column[1:]]
    np.testing.assert_allclose(limits, [(0, 4.8), (0, 6), (1000.7, 1004.6)], atol=1e-4)
    plot.meteogram(single[["mean_sea_level_pressure"]] + 1000, (0, 0), ax=column)
    assert column[3].get_ylim() == pytest.approx((1000.7, 1014.6))


def test_the_reports_errors_by_latitude_share_one_scale(single, weather):
    growing = single.geopotential + DAM * (single[LEAD] / STEP) ** 2
    evaluation = graphcast.Evaluation(single.assign(geopotential=growing), weather)
    row = Figure().subplots(1, 2)
    _latitude(evaluation, "geopotential", [STEP, 4 * STEP], row)
    (first,), (last,) = map(meshes, row)
    assert (first.get_array().mean(), last.get_array().mean()) == pytest.approx((2, 13), 1e-3)
    assert first.get_clim() == last.get_clim() == (0, 13)
