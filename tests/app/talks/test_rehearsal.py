"""The tour, and preparing a talk."""

import re
from functools import partial

import pytest

from tests.conftest import require

require("panel")

import panel as pn
from click.testing import CliRunner

from graphcast import InputError, lorenz96
from graphcast.model.networks.forward_pass import ForwardPass
from graphcast_explorer import Explorer, launch
from graphcast_explorer.talks import names, talk
from graphcast_explorer.talks.rehearsal import prepare_talk
from graphcast_explorer.talks.talk import Talk
from graphcast_explorer.tasks import jobs
from tests.app.views.test_figure import on_screen


@pytest.fixture(autouse=True)
def short_tour(monkeypatch, tmp_path):
    short = tmp_path / "tour.md"
    short.write_text(talk.TOUR.read_text("utf-8").replace("=20&", "=4&"), "utf-8")
    monkeypatch.setattr(talk, "TOUR", short)
    monkeypatch.setattr(names, "TRUTH_STEPS", 4)


def only_the_first_stop():
    talk.TOUR.write_text("##".join(talk.TOUR.read_text("utf-8").split("##")[:2]), "utf-8")


def take_the_tour(explorer):
    tabs = []
    for number, stop in enumerate(explorer._navigator.talk.stops, 1):
        explorer.go_to(stop=number)
        assert not explorer.screen.view.problem.text, number
        assert len(re.findall(r"\.\s|\.<", stop.html(explorer.state))) == 2, number
        tabs.append(explorer.screen.tab)
    return tabs


def test_the_tour_suits_any_checkpoint(case):
    explorer = Explorer(case.model(), case.weather())
    assert set(take_the_tour(explorer)) == {"Forecast", "Mesh", "Layers", "Errors", "Experiments"}
    assert len({stop.name for stop in Talk.read().stops} - {""}) == len(Talk.read().stops) <= 17
    weights = case.model().checkpoint.parameter_count
    assert f"only {weights:,} learned" in Talk.read().stops[0].html(explorer.state)


def test_weathernext2_has_a_tour_of_its_own_which_suits_any_checkpoint(noisy, monkeypatch):
    short = talk.TOUR.with_name("successor.md")
    short.write_text(talk.WEATHERNEXT2_TOUR.read_text("utf-8").replace("=20&", "=2&"), "utf-8")
    monkeypatch.setattr(talk, "WEATHERNEXT2_TOUR", short)
    monkeypatch.setattr(names, "TRUTH_STEPS", 2)
    explorer = Explorer(noisy.model(), noisy.weather())
    assert take_the_tour(explorer) == ["Mesh", "Layers", "Layers", "Experiments", *2 * ["Errors"]]


def test_a_link_names_a_stop_of_its_models_tour_and_the_other_network_ends_a_tour():
    explorer = Explorer()
    explorer.go_to(stop="successor")
    assert explorer.screen.view.figure.of == "weathernext2"
    explorer.state.model = "demo-wn2"
    assert explorer.screen.stop == 0
    with pytest.raises(InputError, match="stop=successor"):
        explorer.go_to(stop="successor")
    for model, stop, number in ("demo", "mesh", 4), ("demo-wn2", "attention", 2):
        explorer.go_to(model=model, stop=stop)
        assert (explorer.screen.stop, explorer.state.run.model.name) == (number, model)
        assert f"stop={stop}" in explorer.link


@pytest.mark.slow
def test_a_prepared_talk_needs_no_network_and_no_model_step(buckets, monkeypatch):
    slides = "?case=ian&tab=Errors&run=4&lead=24", "?case=ian&tab=Layers&lead=12&run=4"
    options = ["--model", "small", "--prepare", *(f"--link={link}" for link in slides)]
    result = CliRunner().invoke(launch.main, options, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    assert all(stop.heading.content in result.output for stop in Talk.read().stops)

    buckets.unplug()
    failures = []
    monkeypatch.delattr(ForwardPass, "decode")
    monkeypatch.setattr(jobs, "explain", lambda error: failures.append(error) or str(error))
    take_the_tour(Explorer("small"))
    for link in slides:
        explorer = Explorer("small")
        explorer.go_to(link)
        assert (explorer.state.computed, explorer.screen.view.problem.text) == (4, "")
    assert failures == []

    result = CliRunner().invoke(launch.main, [*options[:3], f"--link={slides[0]}&mode=Scorecard"])
    assert (result.exit_code, result.output.count("not in the cache")) == (1, 1)


def test_bad_slides_are_named_and_the_rest_are_prepared():
    only_the_first_stop()
    links = "?tab=Nope", "", "?model=absent", "?tab=Forecast&run=1"
    result = CliRunner().invoke(launch.main, ["--prepare", *(f"--link={link}" for link in links)])
    assert result.exit_code == 1
    for said in "here: tab=Nope", "names no view", "here: model=absent", "3 of those views":
        assert said in result.output
    assert re.search(r"run=1 \(\d+ s\)\n(.|\n)*The task \(\d+ s\)\n", result.output)


@pytest.mark.slow
def test_every_kind_of_slow_job_is_prepared_without_a_page(home, tiny, monkeypatch):
    only_the_first_stop()
    monkeypatch.setattr(lorenz96.lab, "LONG_RUN", lorenz96.lab.FORECAST)
    monkeypatch.setattr(lorenz96, "experiment", partial(lorenz96.experiment, updates=20))
    options = {"model": tiny.model(), "data": tiny.weather()}
    links = (
        "?tab=Experiments&kind=Sensitivity&place=10,20&experiment=1",
        "?tab=Layers&lens=Decode early",
        "?tab=Layers&place=10,20&stage=2",
        "?tab=Errors&mode=Loss&run=2&detail.steps=2&experiment=1",
        "?tab=Lorenz 96&mode=Skill&dt=0.05&experiment=1",
    )

    def pictures():
        explorer = Explorer(**options)
        for link in links:
            explorer.go_to(link)
            view = explorer.screen.view
            assert (view.problem.text, view.display.remark.text) == ("", ""), link
            yield on_screen(view)

    with monkeypatch.context() as without_a_page:
        without_a_page.setattr(pn.viewable.Viewable, "__init__", None)
        prepare_talk(options, Talk.read(), links, lambda _: None)
    with monkeypatch.context() as on_the_day:
        on_the_day.delattr(ForwardPass, "decode")
        on_the_day.delattr(lorenz96.lab, "learn")
        stored = list(pictures())
    monkeypatch.setenv("GRAPHCAST_HOME", str(home / "unprepared"))
    assert stored == list(pictures())
