"""A picture, its controls and its link always agree."""

import asyncio
import random
import re
import threading

import numpy as np
import pytest
import xarray as xr

import graphcast
from graphcast._util.errors import ReadError
from graphcast.weather.variables import CYCLONE_FIELDS
from tests.app.driving import until
from tests.buckets import weather_for_era5_model
from tests.conftest import require

require("panel")

import param
from bokeh.models import Plot

from graphcast_explorer import Explorer
from graphcast_explorer.analysis import exports
from graphcast_explorer.plots.map import Map
from graphcast_explorer.session.catalogue import Catalogue
from graphcast_explorer.session.run import Run
from graphcast_explorer.session.state import Session
from graphcast_explorer.shell.screen import TABS, Screen
from graphcast_explorer.talks import url
from graphcast_explorer.talks.navigation import Navigator
from graphcast_explorer.tasks.jobs import Job
from graphcast_explorer.views.settings import NumberSetting, PlaceSetting
from tests.conftest import ERA5_MODEL, PARITY, Case

TWO_LINES = 290  # characters of a caption, at 1280 pixels
SLOW_CHOICES = {"mesh": (4, 5, 6), "grid": (2.5, 1, 0.5, 0.25), "dates": (16,)}


@pytest.fixture(scope="module")
def catalogue():
    tiny = Case(PARITY / "era5_task")
    return Catalogue.gather(tiny.model(), tiny.weather(), tiny.weather().mean("time"))


def set_at_random(owner, names, chance):
    for name in names:
        parameter = owner.param[name]
        if isinstance(parameter, param.Selector):
            options = [o for o in parameter.objects if o not in SLOW_CHOICES.get(name, ())]
            several = [o for o in options if chance.random() < 0.5]
            one = chance.choice(options)
            setattr(owner, name, several if isinstance(parameter, param.ListSelector) else one)
        elif isinstance(parameter, param.Boolean):
            setattr(owner, name, chance.random() < 0.5)
        elif isinstance(parameter, NumberSetting):
            setattr(owner, name, chance.choice([None, -2.5, 540.0]))
        elif isinstance(parameter, param.Integer):
            setattr(owner, name, chance.randint(0, 2))
        elif isinstance(parameter, PlaceSetting) and getattr(owner, name):
            setattr(owner, name, (chance.randint(-80, 80) / 1, chance.randint(0, 359) / 1))


def use_at_random(screen, tab, chance):
    """Set every control of a tab and of its chosen figure, as a visitor might."""
    screen.tab, state = tab, screen.state
    with screen.view.drawn_once():
        set_at_random(state, ["variable", "level", "lead"], chance)
        state.place = chance.randint(-8000, 8000) / 100, chance.randint(0, 35_900) / 100
        set_at_random(screen.view, screen.view.defaults, chance)
        figure = screen.view.figure
        screen.view.offer(figure)
        set_at_random(figure, figure.defaults, chance)
        screen.view.enlarged = chance.choice(["", *figure.panels])
        if tab == "Experiments":
            figure.start()


def settings(screen):
    owners = screen.view, screen.view.figure
    chosen = [{name: getattr(owner, name) for name in owner.changed()} for owner in owners]
    state = screen.state
    return chosen, screen.tab, state.lead, state.place, state.field, screen.view.figure.is_started


def on_screen(view):
    """Return the caption, and each plot's title and numbers."""
    found = {"caption": view.caption.text, "remark": view.display.remark.text}
    for name, frame in view.figure.frames.items():
        for plot in frame.__panel__().get_root().select({"type": Plot}) if frame.visible else ():
            sources = [r.data_source.data for r in plot.renderers if hasattr(r, "data_source")]
            columns = [data[c] for data in sources for c in sorted(data)]
            found[name] = plot.title.text, [str(np.asarray(c, object).tolist()) for c in columns]
    return found


def reopened(screen, draws):
    catalogue = screen.state.catalogue
    other = Explorer(catalogue=catalogue).screen if draws else Screen(Session(catalogue))
    Navigator(other).go(url.parse(url.write(screen)))
    assert not other.problem
    return other


@pytest.mark.parametrize("seed", range(2))
def test_a_link_restores_the_settings_of_every_tab(catalogue, seed):
    chance, screen = random.Random(seed), Screen(Session(catalogue))
    screen.state.start(2)
    for tab in chance.sample(list(TABS), len(TABS)):
        use_at_random(screen, tab, chance)
        other = reopened(screen, draws=False)
        assert settings(other) == settings(screen)
        assert url.write(other) == url.write(screen)


def test_a_link_leaves_out_the_settings_that_change_nothing(catalogue):
    screen = Screen(Session(catalogue))
    Navigator(screen).go(url.parse("tab=Errors&mode=Skill&region=tropics"))
    screen.tab = "Forecast"
    assert "tropics" not in url.write(screen)


def test_a_link_keeps_the_centre_of_a_map_that_is_out_of_view(catalogue):
    screen = Screen(Session(catalogue))
    link = "tab=Mesh&place=10,20&forecast.projection=Region&forecast.centre=-42,143"
    Navigator(screen).go(url.parse(link))
    assert screen.views["Forecast"].centre == (-42, 143)


@pytest.mark.slow
@pytest.mark.parametrize("tab", TABS)
def test_a_new_page_on_the_link_shows_the_same_titles_and_data(catalogue, tab):
    chance, screen = random.Random(tab), Explorer(catalogue=catalogue).screen
    screen.state.start(2, members=3 if tab in ("Forecast", "Errors", "Events") else 0)
    for _ in range(3):  # each on top of what the one before has left behind
        use_at_random(screen, tab, chance)
        on_screen(screen.view)  # so that it has been in the page at another lead
        screen.state.lead = (screen.state.lead + 1) % 3
        new = on_screen(reopened(screen, draws=True).view)
        old = on_screen(screen.view)
        assert {name: old[name] for name in new} == new, url.write(screen)


def a_month_of(weather):
    """Without the cyclone fields, which no source of weather has."""
    times = np.datetime64("2024-10-01", "ns") + np.arange(124) * np.timedelta64(6, "h")
    frames = weather.drop_vars(CYCLONE_FIELDS, errors="ignore").isel(time=[2, 3, 4, 3] * 31)
    return frames.assign_coords(time=times)


def check_its_words_and_its_way_on(screen):
    view, link = screen.view, url.write(screen)
    said = f"{view.caption.text} {view.display.remark.text}"
    assert not re.search(r"[a-z]_[a-z]|\bnan\b", said), (said, link)
    assert len(view.caption.text) <= TWO_LINES, (said, link)
    if view.problem.text or view.remark is not None:
        assert view.ways, (said, link)
    if view.remark is not None:  # even if a panel is enlarged
        assert len(view.display._toolbar) > 1, link


@pytest.mark.slow
@pytest.mark.parametrize("tab", TABS)
@pytest.mark.parametrize("model", ["demo", "era5", "weathernext2"])
def test_every_figure_on_offer_works_and_has_a_way_on(model, tab, noisy, caplog):
    explorer = {
        "demo": Explorer,
        "era5": lambda: Explorer(ERA5_MODEL, weather_for_era5_model(6)),
        "weathernext2": lambda: Explorer(noisy.model(), a_month_of(noisy.weather())),
    }[model]()
    chance, screen, state = random.Random(model + tab), explorer.screen, explorer.state
    late = {"init": "2024-10-30T00"} if model == "weathernext2" else {}  # for the thresholds
    explorer.go_to(tab=tab, steps=2, **late)
    view = screen.view

    def each_figure():
        for name in list(view.param[view.chooser].objects):
            setattr(view, view.chooser, name)
            yield view.figure

    for figure in each_figure():  # before a forecast
        for view.enlarged in figure.panels[-1], "":
            check_its_words_and_its_way_on(screen)
    state.start()
    for figure in each_figure():
        if tab == "Experiments" and view.remark is None:
            figure.press()
        assert not view.problem.text, url.write(screen)
        check_its_words_and_its_way_on(screen)
    for _ in range(4):
        use_at_random(screen, tab, chance)
        check_its_words_and_its_way_on(screen)
    assert "Unexpected failure" not in caplog.text


def test_a_stopped_ensemble_says_so_after_a_reload_and_goes_on(catalogue):
    explorer = Explorer(catalogue=catalogue)
    explorer.go_to("tab=Forecast&steps=1&run=1&members=4&ensemble=2&planned=1,4")
    state = reopened(explorer.screen, draws=False).state
    assert (state.is_stopped, state.count_done) == (True, "2 of 4 members")
    state.go_on()
    assert (state.is_stopped, state.members_done) == (False, 4)


def test_another_fields_anomaly_is_never_read_in_this_ones_unit(catalogue):
    async def visit():
        explorer = Explorer(catalogue=catalogue)
        explorer.go_to("tab=Forecast&variable=geopotential&extras=Anomaly&place=45,7")
        view, captions = explorer.screen.view, []
        await until(lambda: " dam." in view.caption.text)
        view.caption.param.watch(lambda event: captions.append(event.new), "text")
        explorer.state.field = "2m_temperature"
        await until(lambda: " °C." in view.caption.text)
        return [caption for caption in captions if caption.startswith("At ")]

    field = catalogue.launch_data().weather["2m_temperature"].sel(latitude=45, longitude=7)
    (caption,) = asyncio.run(visit())
    assert f": {(field[1] - field.mean()).item():.1f} °C." in caption


@pytest.mark.parametrize("link", ["tab=Events&mode=Cyclones", "tab=Errors&mode=Skill"])
def test_a_failure_to_read_is_shown_as_one_and_can_be_tried_again(link, monkeypatch):
    explorer = Explorer()
    explorer.go_to("tab=Forecast&run=1")

    def unreachable(*_, **__):
        raise ReadError("The store does not answer.")

    with monkeypatch.context() as patch:
        patch.setattr("graphcast.verify.align.reading._frames", unreachable)
        patch.setattr("graphcast.verify.track", unreachable)
        explorer.go_to(link)
    view = explorer.screen.view
    assert view.problem.text == "The store does not answer."
    assert "no cyclone" not in view.caption.text
    assert [way.label for way in view.ways] == ["Try again"]
    view.try_again()
    assert (view.problem.text, view.display.remark.text) == ("", "")


def test_cancel_does_not_wait_for_a_store_that_hangs(catalogue, monkeypatch):
    answers = threading.Event()
    monkeypatch.setattr(Run, "stored", lambda *_: answers.wait(60) and _[1].check())

    async def visit():
        state = Session(catalogue)
        state.start(2)
        state.cancel()
        await until(lambda: not state.running)
        hangs = not answers.is_set()
        answers.set()
        return hangs, state.problem

    assert asyncio.run(asyncio.wait_for(visit(), 30)) == (True, "")


def test_a_saved_field_has_its_units_and_its_source(catalogue, tmp_path):
    state = Session(catalogue)
    state.start(1)
    path = tmp_path / "field.nc"
    exports.write_forecast(state.run, 1, ("wind_speed", 850), "era5.nc", path, Job(None))
    saved = xr.load_dataset(path)
    assert saved.wind_speed.units == "m s-1"
    assert "from era5.nc at 2020-02-29 00:00 UTC" in saved.source
    assert graphcast.open_forecast(path).level == 850


def test_a_caption_speaks_only_of_the_enlarged_panel(catalogue):
    explorer = Explorer(catalogue=catalogue)
    explorer.go_to("tab=Errors&mode=Maps&run=2&lead=6")
    view, said = explorer.screen.view, {}
    for view.enlarged in "", "right", "rmse", "left":
        said[view.enlarged] = [word for word in ("Red", "persistence") if word in view.caption.text]
    assert said == {
        "": ["Red", "persistence"],
        "right": ["Red"],
        "rmse": ["persistence"],
        "left": [],
    }


def test_try_again_restarts_any_work_on_demand(catalogue, monkeypatch):
    attempts = []

    def experiment(*_, **__):
        attempts.append(len(attempts))
        raise graphcast.InputError(f"Failure {len(attempts)}.")

    monkeypatch.setattr("graphcast.lorenz96.experiment", experiment)
    explorer = Explorer(catalogue=catalogue)
    explorer.go_to("tab=Lorenz 96&mode=Skill&experiment=1")
    explorer.screen.view.try_again()
    assert explorer.screen.view.problem.text == "Failure 2."


@pytest.mark.parametrize("is_slow", [False, True])
def test_a_first_drawing_waits_for_quick_data_but_not_for_slow(catalogue, monkeypatch, is_slow):
    may_read, titles, observed = threading.Event(), [], Run.observed
    monkeypatch.setattr(Run, "observed", lambda *given: may_read.wait(60) and observed(*given))
    monkeypatch.setattr(Map, "draw", lambda _, picture, *rest: titles.append(picture.title))
    if not is_slow:
        monkeypatch.setattr("graphcast_explorer.views.figure.BRIEF_SECONDS", 60)

    async def visit():
        explorer = Explorer(catalogue=catalogue)
        explorer.go_to(tab="Forecast")
        assert (explorer.views["Forecast"].remark, titles) == ("Working…", [])
        await until(lambda: titles or not is_slow)
        may_read.set()
        await until(lambda: titles and "Reading" not in titles[-1])

    asyncio.run(visit())
    assert ["Reading" in title for title in titles] == [True] * is_slow + [False]
