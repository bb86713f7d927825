import csv

import numpy as np
import pytest
import xarray as xr

import graphcast
from graphcast import InputError, verify
from graphcast.graph.sphere import Grid, distance_km, to_xyz
from graphcast.verify.events.best_tracks import same_storm, storms_between
from graphcast.verify.events.lows import PRESSURE, Lows
from graphcast.weather.times import LEAD, STEP
from tests.conftest import ERA5_MODEL
from tests.verify.conftest import START, foreseen, made_up

REAL = [(17, 120), (18, 119), (18, 118), (19, 117), (19, 116), (20, 115), (21, 114), (23, 114)]
REAL += [(25, 114), (27, 115), (30, 117), (32, 120), (36, 122)]
CSV = """SID,SEASON,BASIN,NAME,ISO_TIME,LAT,LON,WMO_PRES,USA_PRES
 ,Year, , , ,degrees_north,degrees_east,mb,mb
A1,2020,NA,NAN,2020-01-01 18:00:00,15.5,-178.5,1002,1000
A1,2020,NA,NAN,2020-01-02 00:00:00,16.0,181.0, ,990
B2,2020,SI,NOT_NAMED,2020-01-02 00:00:00,-20.0,60.0, , 
"""


def storm(course, spin=1, core=1, land=0):
    """A round low with cyclonic wind and a warm core, at each of these places in turn."""
    blank = 0 * made_up(len(course), 1, (200, 850)).temperature
    latitude, longitude = (
        xr.DataArray(list(v), {"time": blank.time}) for v in zip(*course, strict=True)
    )
    y = blank.latitude - latitude
    x = ((blank.longitude - longitude + 180) % 360 - 180) * np.cos(np.radians(latitude))
    shape = blank + np.exp(-(x**2 + y**2) / 8)
    turn = 15 * spin * np.sign(latitude) * shape
    u, v = -turn * y, turn * x
    return xr.Dataset(
        {
            "mean_sea_level_pressure": 101_000 - 4000 * shape.isel(level=0, drop=True),
            "u_component_of_wind": u,
            "v_component_of_wind": v,
            "10m_u_component_of_wind": u.isel(level=0, drop=True) / 10,
            "10m_v_component_of_wind": v.isel(level=0, drop=True) / 10,
            "geopotential": (100 + core * shape) * (1000 - blank.level),
            "land_sea_mask": land + blank.isel(time=0, level=0, drop=True),
        }
    )


def km_from(course, track):
    return distance_km(to_xyz(*np.transpose(course)), to_xyz(track.latitude, track.longitude))


def test_the_real_storm_is_found_and_followed(shared_data):
    weather = graphcast.open_weather(shared_data / "era5_cyclone_march_2026.nc")
    low = verify.find_lows(weather).isel(low=0)
    track = verify.track(weather, (low.latitude.item(), low.longitude.item()))
    np.testing.assert_allclose(np.transpose([-track.latitude, track.longitude]), REAL, atol=0.5)
    assert round(track.pressure[6].item() / 100) == 963
    assert track.skipped == "10 m wind over land, 850 hPa vorticity, steering wind, warm core"


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize("start", [174.3, 354.3])
@pytest.mark.parametrize("regional", [False, True])
def test_tracks_cross_the_date_line_and_greenwich_in_both_hemispheres(side, start, regional):
    course = [(side * (26.2 + 1.4 * i), (start + 2.6 * i) % 360) for i in range(5)]
    weather = storm(course)
    if regional:
        weather = weather.isel(longitude=abs((weather.longitude - start + 180) % 360 - 180) < 25)
    track = verify.track(weather, (side * 25, start - 2))
    assert (km_from(course, track) < 15).all()
    assert (track.skipped, track.ended) == ("", "the data ends")


@pytest.mark.parametrize("in_a_forecast", [False, True])
def test_lows_that_are_tracked_together_have_the_tracks_that_each_has_alone(in_a_forecast):
    weather = graphcast.open_weather("demo")
    time, until = weather.time.values[[1, 7]]
    forecast = graphcast.load("demo").forecast(weather, time, 6) if in_a_forecast else None
    lows = verify.find_lows(weather, time, most=4)
    places = list(zip(lows.latitude.values, lows.longitude.values, strict=True))
    *tracks, none = verify.track_together(
        weather, [*places, (0, 0)], time, forecast, until, lambda: None
    )
    assert (len(tracks), none.time.size) == (4, 0)
    for place, track in zip(places, tracks, strict=True):
        alone = verify.track(weather, place, time, forecast=forecast, until=until)
        xr.testing.assert_equal(track, alone)


def test_a_track_has_the_credit_of_its_weather():
    weather = storm([(26, 100), (27, 101)]).assign_attrs(credit="A.")
    assert verify.track(weather, (26, 100)).credit == "A."


def test_each_test_ends_a_track():
    course = [(27, 100), (29, 100), (31, 100)]
    assert verify.track(storm(course, core=-1), course[0]).sizes["time"] == 2
    assert verify.track(storm(course[::-1], core=-1), course[-1]).sizes["time"] == 3  # not tropical
    for weather in storm(course, spin=-0.3), storm(course, land=1):
        with pytest.raises(InputError, match="no low passes the tests"):
            verify.track(weather, course[0])
    lenient = verify.Criteria(land_wind=1)
    assert verify.track(storm(course, land=1), course[0], criteria=lenient).sizes["time"] == 3
    assert "no low is near" in verify.track(storm([(20, 100), (20, 110)]), (20, 100)).ended
    with pytest.raises(InputError, match="needs mean_sea_level_pressure"):
        verify.track(made_up(2), (0, 0))


def test_the_steering_wind_finds_a_fast_storm():
    weather = storm([(10, 100), (10, 106)])
    weather["u_component_of_wind"] += 30
    assert verify.track(weather, (10, 100)).longitude.values.tolist() == pytest.approx([100, 106])


def test_track_error_of_a_forecast():
    truth, wrong = storm([(15, 100)] * 3), storm([(15, 100), (16, 100), (17, 100)])
    track = verify.track(truth, (15, 100), forecast=foreseen(wrong, [0], 2))
    errors = verify.track_errors(track, verify.track(truth, (15, 100)))
    np.testing.assert_allclose(errors, [0, 111.2, 222.4], atol=1)


@pytest.fixture(scope="module")
def era5(shared_data):
    weather = graphcast.open_weather([shared_data / "era5_winter", shared_data / "era5_static"])
    return weather.sel(time=slice("2026-02-18T18", "2026-02-21")).load()


@pytest.mark.parametrize("time", ["2026-02-19T00", "2026-02-21T12"])
def test_real_lows_are_ranked_by_their_depth_below_their_surroundings(era5, time):
    lows, pressure = verify.find_lows(era5, time, most=20), era5[PRESSURE].sel(time=time)
    north, east = np.radians(pressure.latitude), np.radians(pressure.longitude)
    depths = []
    for latitude, longitude in zip(lows.latitude.values, lows.longitude.values, strict=True):
        centre = pressure.sel(
            latitude=latitude, longitude=(longitude + 1.25) % 360 - 1.25, method="nearest"
        )
        y, x = np.radians(centre.latitude.item()), np.radians(centre.longitude.item())
        cosine = np.sin(north) * np.sin(y) + np.cos(north) * np.cos(y) * np.cos(east - x)
        areas = np.sin((north + np.radians(1.25)).clip(max=np.pi / 2)) - np.sin(
            (north - np.radians(1.25)).clip(min=-np.pi / 2)
        )
        near = cosine >= np.cos(np.radians(7.5)) - 1e-12  # three cells
        depths.append((pressure.astype(float).weighted(areas * near).mean() - centre).item())
    np.testing.assert_allclose(lows.depth, depths, atol=0.01)
    assert len(depths) == 20
    assert depths == sorted(depths, reverse=True)


def test_latitude_does_not_weigh_in_the_ranking():
    tropical, polar = (storm([place])[[PRESSURE]] - 101_000 for place in [(10, 100), (60, 200)])
    lows = verify.find_lows(101_000 + 0.8 * tropical + polar)
    assert lows.latitude.values.tolist() == pytest.approx([60, 10])


def test_a_real_forecast_is_followed_to_its_main_centre(era5):
    forecast = graphcast.load(ERA5_MODEL).forecast(era5, "2026-02-19T00", 5)
    track = verify.track(era5, (49, -47), forecast=forecast)
    assert (track.sizes["time"], track.ended) == (6, "the data ends")
    region = forecast[PRESSURE].sel(latitude=slice(45, 60), longitude=slice(305, 330))
    lowest = region.min(["latitude", "longitude"]).values[0]
    np.testing.assert_array_equal(track.pressure[[1, 2, 4]], lowest[[0, 1, 3]])


@pytest.mark.parametrize("west", [100, 358])
@pytest.mark.parametrize(("ridge", "followed"), [(100, 4), (300, 0)])
def test_a_minimum_is_a_low_of_its_own_only_within_a_closed_isobar(west, ridge, followed):
    weather = xr.full_like(storm([(40, west)] * 2)[[PRESSURE]], 101_000)
    trough = {"latitude": 40, "longitude": (west + np.arange(5)) % 360}
    weather[PRESSURE].loc[trough] = 99_000 + np.array([0, ridge, 0, -300, -400])
    track = verify.track(weather, (40, west))
    assert (km_from([(40, west + followed)] * 2, track) < 50).all()
    assert verify.find_lows(weather).pressure.values.tolist() == [98_600]


def test_an_experiment_gives_a_track_for_each_run():
    truth = storm([(15, 100)] * 4)
    courses = {
        "control": [(15, 100), (16, 100), (17, 100), (18, 100)],
        "experiment": [(15, 100), (13, 100), (13, 130), (13, 130)],
    }
    each = [foreseen(storm(course), [0], 3) for course in courses.values()]
    runs = xr.concat(each, xr.DataArray(list(courses), dims="run", name="run"))
    tracks = verify.track(truth, (15, 100), forecast=runs)
    assert tracks.run.values.tolist() == list(courses)
    np.testing.assert_allclose(
        tracks.latitude, [[15, 16, 17, 18], [15, 13, np.nan, np.nan]], atol=0.01
    )
    assert tracks.ended.values.tolist() == ["the data ends", "no low is near at 2020-01-01 12:00"]

    errors = verify.track_errors(tracks, verify.track(truth, (15, 100)))
    assert errors.dims == ("run", "time")
    np.testing.assert_allclose(errors / 111.2, [[0, 1, 2, 3], [0, 2, np.nan, np.nan]], atol=0.01)
    apart = verify.track_errors(tracks.sel(run="experiment"), tracks.sel(run="control"))
    np.testing.assert_allclose(apart / 111.2, [0, 3, np.nan, np.nan], atol=0.01)

    late = verify.track(truth, (13, 130), START + 2 * STEP, forecast=runs, until=START + 2 * STEP)
    np.testing.assert_allclose(late.longitude, [[np.nan], [130]])
    with pytest.raises(InputError, match="no cyclone within reach"):
        verify.track(truth, (50, 10), forecast=runs)


def test_a_forecast_with_lead_0_starts_from_its_own_state():
    truth, own = storm([(15, 100)] * 2), storm([(17, 100)] * 2).drop_vars("land_sea_mask")
    forecast = own.rename(time=LEAD).assign_coords({LEAD: STEP * np.arange(2), "time": START})
    assert verify.track(truth, (16, 100), forecast=forecast).latitude.round().values.tolist() == [
        17,
        17,
    ]
    blank = forecast.where(forecast[LEAD] > 0 * STEP)
    assert verify.track(truth, (16, 100), forecast=blank).latitude.round().values.tolist() == [
        15,
        17,
    ]


def test_track_errors_refuses_two_positions_at_one_time():
    one = verify.track(storm([(15, 100)] * 2), (15, 100))
    with pytest.raises(InputError, match="several positions at 2020-01-01 00:00"):
        verify.track_errors(one, xr.concat([one, one + 1], "time"))


def saved(tmp_path, text):
    (tmp_path / "tracks.csv").write_text(text, "utf-8", newline="")
    return verify.read_best_tracks(tmp_path / "tracks.csv")


@pytest.mark.parametrize(
    "text",
    [
        CSV,
        "\ufeffMy storms\r\n\r\n" + CSV.replace("\n", "\r\n") + ",,,,,,,,\r\n",
        CSV.replace(",", ";").replace(".", ","),
        CSV.replace("2020-01-01", "1/1/2020").replace("2020-01-02", "1/2/2020"),
        CSV.replace("2020-01-01", "01.01.2020").replace("2020-01-02", "02.01.2020"),
        CSV.replace("1002", '"1,002"'),
        CSV + CSV.replace("-178.5", "181.5"),
    ],
)
def test_best_tracks_as_people_save_them(tmp_path, text):
    tracks = saved(tmp_path, text)
    assert tracks["name"].tolist() == ["NAN", "NAN", "NOT_NAMED"]
    assert tracks.time.dt.strftime("%m-%d %H").tolist() == ["01-01 18", "01-02 00", "01-02 00"]
    expected = [[15.5, 181.5, 100_200], [16, 181, 99_000], [-20, 60, np.nan]]
    np.testing.assert_array_equal(tracks[["latitude", "longitude", "pressure"]], expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2", "IBTrACS's columns"),
        (CSV.replace("LON", "EAST"), "no column LON"),
        (CSV.replace("SEASON", "lat"), "several columns LAT"),
        (CSV.replace("SEASON", "LON"), "several columns LON"),
        (
            CSV.replace("B2", "A1"),
            "lines 4 and 5 differ, but both are storm A1 at 2020-01-02 00:00",
        ),
        (CSV + CSV.replace("990", "980"), "lines 4 and 9 differ"),
        (CSV.replace("16.0", "sixteen"), "line 4 has 'sixteen' for LAT"),
        (
            CSV.replace("2020-01-01", "1/2/2020").replace("2020-01-02", "1/2/2020"),
            "day or the month",
        ),
    ],
)
def test_unclear_best_tracks_are_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        saved(tmp_path, text)


def test_a_storm_without_a_name_goes_by_its_identifier(tmp_path):
    assert saved(tmp_path, CSV.replace("NOT_NAMED", ""))["name"].tolist() == ["NAN", "NAN", "B2"]


def test_a_best_track_is_matched_to_the_tracked_storm(tmp_path):
    storms = storms_between(saved(tmp_path, CSV), START, START + np.timedelta64(2, "D"))
    assert (
        same_storm(storms, verify.track(storm([(15, 182)] * 4), (15, 182))).attrs["name"] == "NAN"
    )
    assert same_storm(storms, verify.track(storm([(15, 100)] * 4), (15, 100))) is None


def test_ibtracs_own_file_is_read_whole(shared_data):
    path = shared_data / "more_user_files" / "ibtracs.ACTIVE.list.v04r01.csv"
    with path.open(newline="") as file:
        rows = list(csv.DictReader(file))[1:]
    tracks = verify.read_best_tracks(path)
    labels = [[row["SID"], row["NAME"], row["ISO_TIME"]] for row in rows]
    assert tracks[["storm", "name", "time"]].astype(str).values.tolist() == labels
    numbers = [
        (row["LAT"], row["LON"], row["WMO_PRES"].strip() or row["USA_PRES"].strip() or "nan")
        for row in rows
    ]
    latitude, longitude, hectopascals = np.array(numbers, float).T
    np.testing.assert_allclose(
        tracks[["latitude", "longitude", "pressure"]].T,
        [latitude, longitude % 360, 100 * hectopascals],
    )
    storms = storms_between(tracks, tracks.time.min(), tracks.time.max())
    assert len(storms) == len({row["SID"] for row in rows}) > 1


@pytest.mark.parametrize("columns", [slice(None), np.r_[:9, 60:72]])
@pytest.mark.parametrize("near_km", [300, 1500, 12_000])
def test_depth_is_below_the_mean_of_a_disc_at_the_poles_and_the_seam_too(columns, near_km):
    grid, random = Grid.regular(5), np.random.default_rng(0)
    axes = {"latitude": list(grid.latitude), "longitude": list(grid.longitude)}
    field = xr.DataArray(random.normal(1e5, 500, grid.shape), axes).isel(longitude=columns)
    field[20, 3] = np.nan if near_km < 1000 else 1e5
    lows = Lows(field.to_dataset(name=PRESSURE), verify.Criteria(near_km=near_km))
    is_near = distance_km(lows.points[:, None], lows.points) <= 2 * near_km
    weights = is_near * lows.grid.point_areas()
    means = np.where(is_near, weights * lows.pressure, 0).sum(1) / weights.sum(1)
    np.testing.assert_allclose(lows.depths(np.arange(field.size)), means - lows.pressure, atol=1e-5)
