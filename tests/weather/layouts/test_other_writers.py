"""What other models and cdo write is read as it is meant, and advice works when it is followed."""

import re
import shlex

import numpy as np
import pytest
import xarray as xr

import graphcast
from graphcast import InputError
from graphcast.weather.times import HOUR, LEAD, format_time
from tests.commands import cdo, run
from tests.conftest import PARITY, require
from tests.weather.conftest import RAIN, T2, assert_same_fields

require("netCDF4")
TINY = PARITY / "era5_task"


@pytest.fixture
def members(forecast):
    return xr.DataArray([0.0, 1.0, 2.0], {"number": [0, 1, 2]}) + forecast[[T2]]


@pytest.mark.parametrize(
    ("axis", "attributes"),
    [("ens", {}), ("member_id", {}), ("Member", {}), ("M", {"standard_name": "realization"})],
)
def test_members_are_known_by_many_names(members, axis, attributes):
    named = members.rename(number=axis).assign_coords({axis: (axis, [0, 1, 2], attributes)})
    assert_same_fields(graphcast.open_forecast(named), members)


def test_an_axis_that_may_be_members_opens_once_it_is_renamed_as_advised(members):
    with pytest.raises(InputError, match="rename it to `number`") as refusal:
        graphcast.open_forecast(unknown := members.rename(number="draw"))
    (advised,) = re.findall(r"rename it to `(\w+)`", str(refusal.value))
    assert_same_fields(graphcast.open_forecast(unknown.rename(draw=advised)), members)


@pytest.mark.parametrize(("left_over", "label"), [("number", "member"), ("batch", "number")])
def test_the_label_that_tells_the_files_apart_is_the_members(members, left_over, label):
    each = [members.isel(number=n, drop=True).assign_coords({left_over: 0}) for n in range(3)]
    files = [one.expand_dims({label: [n]}) for n, one in enumerate(each)]
    assert_same_fields(graphcast.open_forecast(files), members)


@pytest.mark.parametrize("axis", ["level", "param"])
def test_variables_stacked_along_an_axis_of_names_are_split(forecast, axis):
    aloft = {f"T{p}": forecast.temperature.sel(level=p, drop=True) for p in (500, 850)}
    stacked = xr.Dataset(aloft | {"T2M": forecast[T2]}).to_dataarray(axis).rename("output")
    assert_same_fields(graphcast.open_forecast(stacked), forecast[["temperature", T2]])


def test_levels_may_be_text(forecast):
    in_words = forecast.assign_coords(level=["500", "850 hPa"])
    assert_same_fields(graphcast.open_forecast(in_words), forecast)
    with pytest.warns(match="levels of another kind"):
        assert "temperature" not in graphcast.open_forecast(
            forecast.assign_coords(level=["a", "b"])
        )


def test_auroras_predictions_open_with_their_initial_time(forecast):
    one, files = forecast[["temperature", T2]].isel(time=[0]), []
    for k, lead in enumerate(one[LEAD].values):
        step = one.isel({"time": 0, LEAD: k}, drop=True).expand_dims(["batch", "history"])
        named = step.rename({T2: "surf_2t", "temperature": "atmos_t"})
        files.append(named.assign_coords(time=one.time.values + lead, rollout_step=k + 1))
    with pytest.raises(InputError, match="give the initial time"):
        graphcast.open_forecast(files)
    assert_same_fields(graphcast.open_forecast(files, one.time.values[0]), one)


def test_an_initial_time_that_cannot_help_is_not_asked_for_again(forecast, truth):
    with pytest.raises(InputError, match="no field with a time or a lead"):
        graphcast.open_forecast(truth.isel(time=0, drop=True), "2020-01-01")
    with pytest.raises(InputError, match="before the initial time"):
        graphcast.open_forecast(truth, "2021-01-01")


def archived(forecast, k, attribute="initialization_time"):
    """One run of NOAA's archive of learned models' forecasts."""
    start, own = forecast.time.values[k], forecast[[T2, RAIN]].isel(time=k, drop=True)
    own = own.rename({LEAD: "time", T2: "t2", RAIN: "apcp"})
    own.apcp.attrs = {"long_name": "6-hr accumulated precipitation", "units": "m"}
    dated = own.assign_coords(time=start + forecast[LEAD].values)
    return dated.assign_attrs({attribute: str(start)[:19]})


@pytest.mark.parametrize("attribute", ["initialization_time", "forecast_reference_time", "init"])
def test_a_start_in_an_attribute_counts(forecast, attribute):
    runs = [archived(forecast, k, attribute) for k in (0, 1)]
    assert_same_fields(opened := graphcast.open_forecast(runs), forecast[[T2, RAIN]])
    assert attribute not in opened.attrs
    with pytest.raises(InputError, match="The truth is itself a forecast"):
        graphcast.score(forecast, runs[0])


def test_the_start_of_a_reanalysis_is_no_initial_time(forecast, truth):
    described = truth.assign_attrs(start_time="2020-01-01", reference_time="1900-01-01")
    assert T2 in graphcast.score(forecast, described)


def test_names_that_are_not_known_are_said_to_be_the_cause(forecast, truth):
    odd = forecast.rename({T2: "screen_temp"}).isel(time=[0])
    assert (
        "screen_temp (not in the truth by that name" in graphcast.score(odd, truth).attrs["notes"]
    )
    assert "rename them: screen_temp." in graphcast.at(odd, (30, 60)).attrs["notes"]


@pytest.fixture(scope="module")
def valid_times(tmp_path_factory):
    """A folder with two forecasts for cdo, from 00 and from 06 UTC."""
    folder, given = tmp_path_factory.mktemp("cdo"), ("--model", TINY, "--data", TINY / "input.nc")
    for hour in "00", "06":
        own = "--init", f"2020-02-29T{hour}", "--out", folder / f"{hour}.nc"
        run("forecast", *given, "--steps", 4, "--variables", "t2m", "tp", "--valid-times", *own)
    return folder


@pytest.mark.parametrize(
    ("operators", "hours"),
    [
        ("inttime,2020-02-29,06:00,3hour", range(6, 25, 3)),
        ("inttime,2020-02-29,15:00", [15]),
        ("intntime,2", range(6, 25, 3)),
        ("shifttime,1hour", [7, 13, 19, 25]),
        ("-a copy", [6, 12, 18, 24]),
        ("setreftime,2000-01-01,00:00", [6, 12, 18, 24]),
        ("selhour,12", [12]),
        ("timselmean,2", [9, 21]),
        ("--no_history intntime,2", range(6, 25, 3)),
    ],
)
def test_our_file_is_one_forecast_after_cdo(valid_times, tmp_path, operators, hours):
    cdo(*operators.split(), valid_times / "00.nc", tmp_path / "new.nc")
    opened = graphcast.open_forecast(tmp_path / "new.nc")
    assert list(map(format_time, opened.time.values)) == ["2020-02-29 00:00"]
    assert list(opened[LEAD].values / HOUR) == list(hours)
    with pytest.raises(InputError, match="forecast"):
        graphcast.score(valid_times / "06.nc", tmp_path / "new.nc")


def test_forecasts_that_cdo_has_joined_keep_their_own_starts(valid_times, tmp_path):
    for part in (parts := [tmp_path / "00.nc", tmp_path / "06.nc"]):
        cdo("seltimestep,2", valid_times / part.name, part)
    cdo("mergetime", *parts, tmp_path / "two.nc")
    assert (
        dict(graphcast.open_forecast(tmp_path / "two.nc").sizes).items()
        >= {"time": 2, LEAD: 1}.items()
    )
    cdo("intntime,2", tmp_path / "two.nc", tmp_path / "lost.nc")
    with pytest.raises(InputError, match="cdo has changed its times"):
        graphcast.open_forecast(tmp_path / "lost.nc")
    assert graphcast.open_forecast(tmp_path / "lost.nc", "2020-02-29").sizes["time"] == 1


def test_rain_that_cdo_has_summed_has_its_new_period(valid_times, tmp_path):
    cdo("timselsum,2", f"-selname,{RAIN}", valid_times / "00.nc", tmp_path / "sums.nc")
    opened, own = map(graphcast.open_forecast, (tmp_path / "sums.nc", valid_times / "00.nc"))
    sums = own[RAIN].coarsen({LEAD: 2}, coord_func="max").sum()
    assert list(opened) == ["total_precipitation_12hr"]
    assert_same_fields(opened, sums.to_dataset(name="total_precipitation_12hr"))


def sample(name):
    def write(path, _truth):
        require("cfgrib")
        import eccodes

        with path.open("wb") as file:
            eccodes.codes_write(eccodes.codes_grib_new_from_samples(name), file)

    return write


def flat(path, truth):
    points = (
        graphcast.open_weather(truth[[T2]]).isel(time=[0]).stack(values=["latitude", "longitude"])
    )
    points.reset_index("values").to_netcdf(path)


def curvilinear(path, truth):
    own = (
        graphcast.open_weather(truth[[T2]]).isel(time=[0]).rename_dims(latitude="y", longitude="x")
    )
    lat, lon = xr.broadcast(own.latitude, own.longitude)
    axes = {"lat": lat.variable, "lon": lon.variable}
    own.drop_vars(["latitude", "longitude"]).assign_coords(axes).to_netcdf(path)


@pytest.mark.parametrize(
    "write", [sample("reduced_gg_pl_32_grib2"), sample("sh_pl_grib2"), flat, curvilinear]
)
def test_the_advice_to_regrid_works(truth, tmp_path, monkeypatch, write):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "IN", truth)
    with pytest.raises(InputError) as refusal:
        graphcast.open_weather("IN")
    cdo(*shlex.split(re.search("`cdo (.+?)`", str(refusal.value))[1]))
    (field,) = graphcast.open_weather("OUT").values()
    assert field.shape[-2:] == (721, 1440) and np.isfinite(field).any()


@pytest.mark.parametrize(
    "stated",
    [
        {"init_date": "20200101", "init_hour": 6},
        {"init_date": "2020-01-01", "init_time": "06:00"},
        {"initialization_date": "2020-01-01T06"},
        {"initial_time": "01/01/2020 (06:00)"},
    ],
)
def test_a_start_may_be_split_or_as_ncl_writes_it(forecast, stated):
    run = archived(forecast, 0).drop_attrs(deep=False).assign_attrs(stated)
    assert_same_fields(graphcast.open_forecast(run), forecast[[T2]].isel(time=[0]))


@pytest.mark.parametrize("stated", [{"init_date": "20200101"}, {"init_time": "1979-01-01T00"}])
def test_a_date_without_its_hour_or_from_years_before_is_no_start(forecast, stated):
    run = archived(forecast, 0).drop_attrs(deep=False).assign_attrs(stated)
    with pytest.raises(InputError, match="give the initial time"):
        graphcast.open_forecast(run)
    assert graphcast.open_forecast(run, forecast.time.values[0]).sizes[LEAD] == 4


@pytest.mark.parametrize("operator", ["timselsum,2", "runsum,2"])
def test_weather_that_cdo_has_summed_is_no_longer_of_six_hours(truth, tmp_path, operator):
    graphcast.open_weather(truth[[T2, RAIN]]).to_netcdf(tmp_path / "a.nc")
    cdo(operator, tmp_path / "a.nc", tmp_path / "b.nc")
    opened, sums = graphcast.open_weather(tmp_path / "b.nc"), truth[RAIN].rolling(time=2).sum()
    rain = opened.total_precipitation_12hr.dropna("time")
    np.testing.assert_allclose(rain, sums.sel(time=rain.time), rtol=1e-5)
    assert RAIN not in opened and opened[T2].cell_methods == "time: sum"


def test_cdos_recipe_for_daily_rain_ends_with_the_day(valid_times, tmp_path):
    cdo("daysum", "-shifttime,-6hour", f"-selname,{RAIN}", valid_times / "00.nc", tmp_path / "d.nc")
    opened, own = map(graphcast.open_forecast, (tmp_path / "d.nc", valid_times / "00.nc"))
    daily = opened.total_precipitation_24hr.sel({LEAD: 24 * HOUR})
    np.testing.assert_allclose(daily, own[RAIN].sum(LEAD), atol=1e-7)


def test_the_terrain_that_cdo_spoils_is_not_known(valid_times, tmp_path):
    cdo("intntime,2", valid_times / "00.nc", tmp_path / "a.nc")
    assert graphcast.at(tmp_path / "a.nc", (45, 10)).attrs["height_m"] is None
