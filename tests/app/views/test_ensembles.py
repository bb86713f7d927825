"""Members in the page: what it draws of them is what the library computes."""

import asyncio

import numpy as np
import pandas as pd
import pytest

import graphcast
from graphcast import verify
from tests.app.driving import choose, eventually, open_tab, press, until, wait_for_plot
from tests.conftest import require

require("panel")

from graphcast_explorer import Explorer
from graphcast_explorer.analysis import exports
from graphcast_explorer.tasks.jobs import Job
from tests.app.views.test_figure import on_screen

pytestmark = pytest.mark.filterwarnings("ignore:The forecast from")


@pytest.fixture
def explorer(tiny):
    explorer = Explorer(tiny.model(), tiny.weather())
    explorer.go_to("tab=Forecast&variable=2m_temperature&steps=2&run=2&members=4&lead=12")
    return explorer


def test_the_maps_and_the_plume_are_of_the_librarys_members(tiny, explorer):
    members = tiny.model().ensemble(tiny.weather(), steps=2, members=4)["2m_temperature"] - 273.15
    last, view = members.values[:, 0, -1].reshape(4, -1), explorer.screen.view
    np.testing.assert_allclose(view.figure._picture.values, last.std(0, ddof=1), atol=1e-4)
    np.testing.assert_allclose(view.figure._picture.contours.values, last.mean(0), atol=1e-4)
    assert "has not been tuned" in view.caption.text
    explorer.go_to("detail.show=Spaghetti&detail.threshold=7.5")
    np.testing.assert_allclose(view.figure._picture.contours.values, last, atol=1e-4)
    assert view.figure._picture.contours.levels == (7.5,)
    explorer.go_to("detail.show=Probability&detail.below=1&place=45,7")
    np.testing.assert_array_equal(view.figure._picture.values, 100 * (last < 7.5).mean(0))
    assert "probability below 7.5 °C" in view.figure._picture.title
    plume = view.figure._drawn[view.figure.frames["meteogram"].plot.plot][1]
    np.testing.assert_allclose(plume[:, 1:], members.sel(latitude=45, longitude=7)[:, 0], atol=1e-4)
    (box,) = (w for w in view.figure.widgets(set()) if "threshold" in w.css_classes)
    for box.value, number in ("1,5", 1.5), ("−3", -3):
        assert (view.figure.threshold, view.problem.text) == (number, "")
    for box.value, reason in ("warm", "not a number"), ("1,500", "could be 1500 or 1.500"):
        assert (view.figure.threshold, reason in view.problem.text) == (-3, True)
    explorer.state.field = "mean_sea_level_pressure"
    assert (box.value, view.figure.threshold) == ("", None)
    explorer.go_to("projection=Globe&detail.show=Spaghetti")
    assert not view.problem.text


def test_errors_scores_the_members_beside_the_control(tiny, explorer, tmp_path):
    explorer.go_to("tab=Errors&mode=Ensemble")
    members = tiny.model().ensemble(tiny.weather(), steps=2, members=4)
    scores = graphcast.score(members, tiny.weather())["2m_temperature"].sel(region="global")
    view = explorer.screen.view
    assert f"averages {verify.spread_over_error(scores, 4).mean():.2f} of" in view.caption.text
    assert "has not been tuned" in view.caption.text
    assert f"{scores.sel(metric='crps')[1].item():.6f}"[:-1] in str(on_screen(view)["crps"])
    exports.write_scores(view.question, tmp_path / "scores.csv", Job(None))
    saved = pd.read_csv(tmp_path / "scores.csv").query("variable == '2m_temperature'")
    crps = saved.query("region == 'global' and metric == 'crps'").value
    assert list(crps) == pytest.approx(scores.sel(metric="crps").values)
    assert "baseline_crps" in set(saved.metric)


def test_a_stored_ensemble_has_every_figure_of_errors(tiny):
    members = tiny.model().ensemble(tiny.weather(), steps=2, members=3)
    explorer = Explorer(tiny.model(), tiny.weather(), forecast=members)
    view = explorer.screen.view
    assert set(view.figures) - set(view.param.mode.objects) == {"Loss"}  # which is of a run
    for mode in list(view.param.mode.objects):
        view.mode = mode
        assert (view.problem.text, view.display.remark.text) == ("", ""), view.mode
    assert "has not been tuned" in view.caption.text


def test_the_cost_comes_first_and_cancel_keeps_the_members_that_are_done(tiny, model_steps):
    async def visit():
        explorer = Explorer(tiny.model(), tiny.weather(), size=0.2)
        explorer.go_to("tab=Forecast&steps=1&members=8")
        state, sidebar = explorer.state, explorer._frame._sidebar
        notices = [
            pane.object
            for pane in sidebar.select()
            if "on disk" in str(getattr(pane, "object", ""))
        ]
        assert (len(notices), model_steps.count) == (1, 0)
        model_steps.free = 1 + 2
        state.start()
        view = explorer.screen.view
        await until(lambda: "This is the control" in view.caption.text)
        await until(lambda: "spread of 2 members" in view.figure._picture.title)
        assert state.running
        state.cancel()
        await until(lambda: not state.running)
        model_steps.let_go()
        return state.members_done, explorer.link, view.caption.text

    done, link, caption = asyncio.run(visit())
    assert done == 2
    assert "members=8&ensemble=2" in link
    assert "tuned" not in caption
    later = Explorer(tiny.model(), tiny.weather(), size=0.2)
    later.go_to(link)
    assert (later.state.members_done, later.link) == (2, link)


@pytest.mark.slow
def test_events_has_every_members_track_and_their_strikes():
    explorer = Explorer()
    explorer.go_to("tab=Events&run=4&members=4&lead=24")
    view = explorer.screen.view
    picture = view.figure.frames["map"].plot._pictures.data
    thin, control = [t for t in picture.tracks if t.width < 2], picture.tracks[-1]
    members = graphcast.load("demo").ensemble("demo", steps=4, members=4)
    tracks = verify.track("demo", (control.latitude[0], control.longitude[0]), forecast=members)
    np.testing.assert_allclose([track.latitude for track in thin], tracks.latitude, atol=1e-4)
    strikes = verify.strike_probability(tracks, members)
    np.testing.assert_array_equal(picture.values, 100 * strikes.values.ravel())
    assert f"within {strikes.radius_km:g} km" in view.caption.text
    assert "tuned" not in view.caption.text


@pytest.mark.slow
def test_an_ensemble_in_the_browser(page, address):
    page.goto(f"{address}/?tab=Forecast&steps=2&init=2010-01-20T00")
    page.get_by_label("Members").select_option(label="4")
    page.get_by_text("on disk.").wait_for()
    press(page, "Run forecast")
    wait_for_plot(page, "spread of 4 members, +12 h")
    switches = page.locator(".extras button:visible")
    assert switches.all_inner_texts() == ["Meteogram"]
    for setting, option, left in (
        ("show", "Control", ["Contours", "Wind", "Anomaly", "Meteogram"]),
        ("projection", "Globe", ["Anomaly", "Meteogram"]),
    ):
        choose(page, setting, option)
        eventually(lambda left=left: switches.all_inner_texts() == left)
    choose(page, "projection", "Robinson")
    choose(page, "show", "Probability")
    page.get_by_placeholder("Threshold").fill("540")
    page.keyboard.press("Enter")
    wait_for_plot(page, "probability above 540 dam")
    page.wait_for_url(lambda url: "threshold=540" in url)  # which is a message of its own
    page.reload()
    wait_for_plot(page, "probability above 540 dam")
    open_tab(page, "Errors")
    press(page, "Ensemble")
    wait_for_plot(page, "Rank histogram, +12 h")
