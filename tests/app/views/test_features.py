"""The Features lens, steering, patching, and the messages behind a sensitivity."""

import re

import numpy as np
import pytest

import graphcast
from graphcast import probe
from graphcast.model.networks.forward_pass import ForwardPass
from tests.app.driving import choose, go_to, press, wait_for_plot
from tests.conftest import require

require("panel")

from graphcast_explorer import Explorer
from graphcast_explorer.analysis.features import KNOWN, Features, firing
from graphcast_explorer.tasks.jobs import Job

LENS = "tab=Layers&lens=Features"


@pytest.fixture(autouse=True)
def short_training(monkeypatch):
    monkeypatch.setitem(probe.Dictionary.fit.__func__.__kwdefaults__, "updates", 60)


@pytest.fixture
def learned(tiny, home):
    explorer = Explorer(tiny.model(), tiny.weather())
    explorer.go_to(f"{LENS}&experiment=1&run=2&lead=6")
    return explorer, KNOWN[explorer.state.run.pairing]


def test_another_model_is_offered_a_dictionary_which_is_then_kept(case, home, monkeypatch):
    explorer = Explorer(case.model(), case.weather())
    explorer.go_to(LENS)
    view = explorer.screen.view
    assert re.search(r"takes about \d+ s and .* of memory", view.display.remark.text)
    assert view.ways[0].label == "Learn features"
    view.ways[0].take()
    assert (view.problem.text, view.display.remark.text) == ("", "")
    caption = view.caption.text
    assert "on held-out dates" in caption

    monkeypatch.delattr(probe.Dictionary, "fit")
    later = Explorer(case.model(), case.weather())
    later.go_to(explorer.link)
    assert later.screen.view.caption.text == caption


def test_the_lens_shows_the_librarys_codes_and_matches(tiny, learned):
    explorer, features = learned
    explorer.go_to("place=44,30&detail.search=Picked place&surface=Map")
    view, seen = explorer.screen.view, []
    reading = probe.Hook("mesh_nodes", lambda s: seen.append(s.values.cpu().numpy()), 1)
    explorer.state.run.model.experiment(tiny.weather(), steps=2, changes=reading)
    codes = features.dictionary.sparse_codes(seen[1]).toarray()  # the step from +6 h
    here, tiles = codes[explorer.state.node], view.figure.frames["gallery"].plot.tiles
    assert [tile["key"] for tile in tiles] == list(np.argsort(-here)[: (here > 0).sum()])
    picture = view.figure.frames["picture"].plot.map._pictures.data
    np.testing.assert_allclose(picture.values, codes[:, here.argmax()], atol=1e-4)
    explorer.go_to("detail.search=Any field")
    for tile in view.figure.frames["gallery"].plot.tiles:
        own = features.matches.sel(feature=tile["key"])
        assert ("no clear match" in tile["heading"]) == (not own.is_clear)
        shown = re.findall(r"-?\d\.\d\d", tile["note"].replace("−", "-"))
        expected = [own.correlation.item(), abs(own.channel_correlation.item())]
        assert list(map(float, shown)) == pytest.approx(expected, abs=0.01)


def test_a_search_ranks_all_features_and_the_best_channel_by_that_field(tiny, learned):
    explorer, features = learned
    explorer.go_to("detail.search=temperature&surface=Map")
    view, matches = explorer.screen.view, features.matches
    own = matches.isel(field=matches.field_variable.values == "temperature")
    best = abs(own.correlations).max("field").where(matches.density > 0).dropna("feature")
    raw = own.isel(field=abs(own.field_channel_correlation).argmax("field"))
    tiles = view.figure.frames["gallery"].plot.tiles
    shown = [abs(float(re.search(r"r −?(\S{4})", tile["note"])[1])) for tile in tiles]
    expected = sorted([*best.values, abs(raw.field_channel_correlation.item())], reverse=True)
    assert shown[:-1] == pytest.approx(expected[: len(shown) - 1], abs=0.01)
    assert "temperature at" in view.caption.text

    (tile,) = (tile for tile in tiles if tile["heading"] == f"Raw channel {raw.field_channel:d}")
    view.figure.frames["gallery"].plot._handle_msg(tile["key"])
    explorer.state.lead = 0
    states = tiny.model().activations(tiny.weather(), explorer.state.init, layers=1)
    values = view.figure.frames["picture"].plot.map._pictures.data.values
    channel = states.mesh_nodes.isel(channel=raw.field_channel.item()).values.ravel()
    assert abs(np.corrcoef(values, channel)[0, 1]) == pytest.approx(1)


def test_matches_that_were_stored_without_each_fields_channel_can_be_searched(learned):
    features = learned[1]
    older = features.matches.drop_vars(["field_channel", "field_channel_correlation"])
    assert Features(features.dictionary, older).ranked(None) == features.ranked(None)


def test_the_globe_turns_to_the_chosen_feature(learned):
    explorer, features = learned
    figure, mesh = explorer.screen.view.figure, explorer.state.run.model.architecture.mesh
    codes = firing(Job(print), explorer.state.run, features, None, 1).codes.toarray()
    for figure.feature in np.flatnonzero(codes.any(0))[:3].tolist():
        subject = figure.frames["picture"].plot.globe.__panel__().subject
        assert mesh.nearest_node(*subject) == codes[:, figure.feature].argmax()


def test_a_strongest_date_and_steering_are_a_click_away(tiny, learned):
    explorer, features = learned
    feature, figure = features.ranked(None)[2].feature, explorer.screen.view.figure
    figure.frames["gallery"].plot._handle_msg(feature)
    figure._dates._handle_msg(1)
    peak = features.matches.isel(feature=feature, rank=1)
    assert explorer.state.init == peak.peak_time
    assert (
        figure.frames["picture"]
        .plot.globe.__panel__()
        .legend["title"]
        .startswith(f"Feature {feature} after layer 1: +0 h")
    )
    figure._go_to_steering()
    explorer.go_to("steps=1&experiment=1")
    trial, steer = (
        explorer.screen.view.figure.job.result,
        probe.Steer(features.dictionary, feature, 2),
    )
    expected = tiny.model().experiment(tiny.weather(), explorer.state.init, 1, changes=steer)
    np.testing.assert_array_equal(trial.changed.so_far(1).temperature, expected.temperature[1])


def test_steering_a_feature_where_it_never_fires_says_so(home):
    explorer = Explorer()
    model, dictionary = graphcast.load("demo"), probe.Dictionary.load("demo")
    codes = dictionary.encode(
        model.activations("demo", explorer.state.init, layers=dictionary.layer)
    )
    peaks = codes.max([axis for axis in codes.dims if axis != "feature"])
    for feature, is_silent in (peaks.argmin("feature"), True), (peaks.argmax("feature"), False):
        assert (peaks[feature] == 0) == is_silent
        explorer.go_to("tab=Experiments&kind=Steer a feature&steps=1")
        explorer.go_to(f"detail.feature={feature.item()}&experiment=1")
        caption = explorer.screen.view.caption.text
        assert ("never fires" in caption, "the runs are" in caption) == (is_silent, not is_silent)


def test_steering_without_a_dictionary_says_where_to_get_one(tiny, home):
    explorer = Explorer(tiny.model(), tiny.weather())
    explorer.go_to("tab=Experiments&kind=Steer a feature&steps=1")
    view = explorer.screen.view
    assert (view.problem.text, [way.label for way in view.ways]) == ("", ["Go to Features"])
    view.ways[0].take()
    explorer.screen.view.ways[0].take()
    explorer.go_to("tab=Experiments&experiment=1")
    assert (view.problem.text, view.remark, view.figure.job.result.ready) == ("", None, 1)


def test_a_dictionary_named_at_launch_is_used_or_refused_by_name(tiny, home, tmp_path):
    states = tiny.model().activations(tiny.weather(), layers=3)
    probe.Dictionary.fit(states, 10, 2).save(tmp_path / "own.nc")
    explorer = Explorer(tiny.model(), tiny.weather(), dictionary=tmp_path / "own.nc")
    explorer.go_to(f"{LENS}&experiment=1")
    assert "of 10 features" in explorer.screen.view.figure.frames["gallery"].plot.title
    (problem,) = Explorer(dictionary=tmp_path / "own.nc").state.catalogue.problems
    assert "'era5_task'" in problem
    (problem,) = Explorer(tiny.model(), tiny.weather(), dictionary="demo").state.catalogue.problems
    assert "'demo'" in problem


def test_the_page_patches_as_the_library_does(tiny, home):
    explorer = Explorer(tiny.model(), tiny.weather())
    explorer.go_to(
        "tab=Experiments&kind=Patch from another date&detail.hours=6&steps=2&experiment=1"
    )
    patch = probe.Patch(tiny.weather().time.values[2], layer=1, steps=1)
    expected = tiny.model().experiment(tiny.weather(), steps=2, changes=patch)
    changed = explorer.screen.view.figure.job.result.changed
    np.testing.assert_array_equal(changed.so_far(2).temperature, expected.temperature[1])


def test_the_messages_come_with_the_gradient_and_converge_on_the_place(home, monkeypatch):
    explorer = Explorer()
    explorer.go_to(
        "tab=Experiments&kind=Sensitivity&variable=temperature&detail.steps=1&experiment=1"
    )
    view = explorer.screen.view
    found = graphcast.load("demo").attribute("demo", variable="t", level=500, place=(45, 310))
    monkeypatch.delattr(ForwardPass, "decode")
    reach = {}
    for stage in range(10):
        explorer.go_to(f"detail.show=Messages&detail.stage={stage}")
        marks = view.figure.frames["messages"].plot.__panel__().marks[1:-2]  # less the markers
        points = np.concatenate([np.frombuffer(m["points"], "f4") for m in marks]).reshape(-1, 3)
        reach[stage] = np.linalg.norm(points - graphcast.graph.to_xyz(45, 310), axis=1).mean()
        if 1 <= stage <= 8:
            widest = abs(found.processor.sel(layer=stage)).max().item()
            assert f"the widest by {widest:.2g} °C" in view.caption.text
    assert reach[1] > reach[8] > reach[9]


@pytest.mark.slow
def test_from_a_feature_to_its_effect_in_the_browser(page, address):
    page.goto(f"{address}/?{LENS}&steps=2")
    page.get_by_text("on held-out dates").wait_for()
    choose(page, "search", "Wind speed")
    page.get_by_text("features follow wind speed clearly").wait_for()
    page.locator(".tile", has_text=re.compile("Wind speed, 500 hPa.*channel", re.S)).first.click()
    page.wait_for_url(re.compile(r"detail\.feature="))
    feature = re.search(r"detail.feature=(\d+)", page.url)[1]
    press(page, "Steer it")
    press(page, "Run experiment")
    wait_for_plot(page, f"Feature {feature} × 2: difference at +12 h")
    choose(page, "kind", "Sensitivity")
    page.get_by_role("button", name="Messages", exact=True).click()
    press(page, "Run experiment")
    go_to(page, "Decoder")
    page.get_by_text("Decoder of step 2: messages behind").wait_for()
