"""The Save menu gives the library's results, in Chromium."""

import pandas as pd
import pytest
import xarray as xr

import graphcast
from tests.app.driving import press, wait_for_plot
from tests.commands import run
from tests.conftest import require

require("panel", "playwright")

import pyvista
from PIL import Image

pytestmark = pytest.mark.slow


def save(page, choice):
    press(page, "Save")
    with page.expect_download() as download:
        page.get_by_role("menuitem", name=choice).click()
    path = download.value.path()
    return path.rename(path.with_name(download.value.suggested_filename))


def test_saved_files_are_the_librarys(page, address, tmp_path):
    page.goto(f"{address}/?tab=Forecast&run=2&place=Zurich")
    wait_for_plot(page, "+12 h forecast")
    page.get_by_text("Done: 2 of 2").wait_for()
    picture = Image.open(save(page, "Picture (PNG)"))
    assert picture.width > 1000
    assert len(picture.getcolors(10**6)) > 1000
    assert Image.open(save(page, "Timeline (GIF)")).n_frames == 3
    assert pyvista.read(save(page, "Mesh (VTK)")).n_points == 642

    forecast = save(page, "Forecast (NetCDF)")
    expected = graphcast.load("demo").forecast("demo", steps=2)
    xr.testing.assert_allclose(xr.load_dataset(forecast, decode_timedelta=True), expected)
    choices = "--model=demo", "--data=demo", "--steps=2", "--place=Zurich"
    run("forecast", *choices, "--csv", tmp_path / "p.csv")
    tables = map(pd.read_csv, [save(page, "Place (CSV)"), tmp_path / "p.csv"])
    pd.testing.assert_frame_equal(*tables)
    inputs = forecast, "--truth=demo", "--climatology=demo", "--baseline=persistence"
    run("verify", *inputs, "--csv", tmp_path / "s.csv")
    ours, theirs = map(pd.read_csv, [save(page, "Scores (CSV)"), tmp_path / "s.csv"])
    other_curve = ours.metric.str.startswith("climatology_")
    assert other_curve.any()
    pd.testing.assert_frame_equal(ours[~other_curve].reset_index(drop=True), theirs)


def test_what_is_saved_is_what_is_on_screen(page, address):
    page.goto(f"{address}/?tab=Events&run=2&errors.against=Climatology&mesh.mesh=1")
    wait_for_plot(page, "Track error")
    assert list(xr.load_dataset(save(page, "This field (NetCDF)"))) == ["mean_sea_level_pressure"]
    assert save(page, "Scores (CSV)").name.endswith("against-persistence.csv")
    assert pyvista.read(save(page, "Mesh (VTK)")).n_points == 642


def test_a_picture_that_is_saved_at_once_waits_for_the_view(page, address):
    page.goto(f"{address}/?tab=Mesh&init=2010-01-14&run=20")
    page.get_by_text("Done: 20 of 20").wait_for()
    page.get_by_role("tab", name="Events").click()
    assert len(Image.open(save(page, "Picture (PNG)")).getcolors(10**6)) > 1000
