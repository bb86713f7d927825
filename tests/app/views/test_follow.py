"""Follow a place, Sizes and Loss show the library's numbers."""

import re
from html import unescape

import numpy as np
import pytest

import graphcast
from graphcast import probe
from graphcast.graph import normalised, to_degrees, to_xyz
from tests.app.driving import eventually, pointed_at
from tests.conftest import require

require("panel")

from graphcast_explorer import Explorer

PLACE = 47.0, 329.0


def opened(case, link):
    explorer = Explorer(case.model(), case.weather())
    explorer.go_to(f"place=47,329&{link}")
    return explorer, explorer.screen.view


def sheet(view):
    return view.figure.frames["sheet"].plot


def strips(view):
    """Return the numbers of each strip, by its name. Of two with one name, it is the first."""
    numbers = np.frombuffer(sheet(view).numbers, np.float32)
    found = re.findall(
        r'data-start="(\d+)" data-width="(\d+)".*?data-name="(.*?)"', sheet(view).html
    )
    return {name: numbers[int(start) :][: int(width)] for start, width, name in found[::-1]}


def test_a_beginner_starts_at_the_inputs_and_sees_every_one(case):
    _, view = opened(case, "tab=Layers")
    found = case.model().follow(case.weather(), place=PLACE)
    readouts = [unescape(text) for text in re.findall(r'data-readout="(.*?)"', sheet(view).html)]
    shown = [
        float(text.rpartition("= ")[2].replace("−", "-").replace(",", "")) for text in readouts
    ]
    np.testing.assert_allclose(
        sorted(shown), np.sort(found.normalised_inputs), rtol=6e-3, atol=1e-5
    )
    celsius = found.inputs.sel(input="temperature 850 +0h").item() - 273.15
    assert any(f"850 hPa: ({celsius:#.5g} ".replace("-", "−") in text for text in readouts)
    assert found.input_sum in view.caption.text


def test_stages_and_edges_show_the_librarys_numbers_for_the_cost_of_one_step(case, model_steps):
    model_steps.let_go()
    explorer, view = opened(case, "tab=Layers&place=-30,100")  # which no other page holds
    shown = {}
    for view.stage in range(explorer.state.run.model.architecture.layers + 2):
        for view.figure.edge in 0, 1:
            shown[view.stage, view.figure.edge] = strips(view)
    view.stage += 1
    assert model_steps.count == 1
    found = case.model().follow(case.weather(), place=(-30, 100))
    for (layer, edge), own in shown.items():
        stage = probe.stage_of(found, layer)
        stage = stage.isel(edge=edge % stage.sizes["edge"], hidden=0)
        names = {"edge": "edge_state", "message’s SiLU": "message_silu", "new state": "updated"}
        for label, name in (names | {n: n for n in ("sender", "receiver", "message")}).items():
            np.testing.assert_array_equal(own[label], stage[name])


def test_the_output_is_the_forecast_beside_the_truth(tiny):
    _, view = opened(tiny, "tab=Layers&stage=99&run=2&lead=12&variable=temperature&level=850")
    at = {"level": 850, "latitude": PLACE[0], "longitude": PLACE[1], "method": "nearest"}
    forecast = tiny.model().forecast(tiny.weather(), steps=2).temperature.sel(**at)[0, 1] - 273.15
    said = view.caption.text.replace("−", "-").partition("output")[2].replace("6-hour", "")
    output, scale, base, result, truth = map(float, re.findall(r"-?\d+\.\d+", said))
    assert output * scale + base == pytest.approx(result, abs=0.02)
    assert result == pytest.approx(forecast.item(), abs=0.006)
    assert truth == pytest.approx(
        tiny.weather().temperature.sel(**at)[3].item() - 273.15, abs=0.006
    )


def test_a_click_on_the_globe_chooses_an_edge_or_else_a_place(tiny):
    explorer, view = opened(tiny, "tab=Layers&stage=1")
    found, globe = (
        tiny.model().follow(tiny.weather(), place=PLACE),
        view.figure.frames["globe"].plot,
    )
    sender = to_xyz(found.sender_latitude[3], found.sender_longitude[3])
    between = normalised(sender + to_xyz(found.node_latitude, found.node_longitude))
    globe._handle_msg(dict(zip(("latitude", "longitude"), to_degrees(between), strict=True)))
    assert (view.figure.edge, explorer.state.place) == (3, PLACE)
    globe._handle_msg({"latitude": -40, "longitude": 150})
    assert explorer.state.place == (-40, 150)


@pytest.mark.parametrize(
    ("link", "stage"), [("", -1), ("stage=0", 0), ("lens=Nodes", 0), ("lens=Nodes&stage=-1", -1)]
)
def test_a_link_keeps_the_stage(tiny, link, stage):
    explorer, view = opened(tiny, f"tab=Layers&{link}")
    assert view.stage == opened(tiny, explorer.link)[1].stage == stage


def test_the_papers_sizes_need_no_download(tiny):
    _, view = opened(tiny, "tab=Layers&lens=Sizes")
    assert f"{tiny.model().checkpoint.parameter_count:,} parameters" in sheet(view).html
    view.figure.of = "graphcast"
    facts = "(5 + 6 × 37) × 2 + 5 × 3 + 5 = 474 inputs, 40,962 nodes, 36,348,131 parameters"
    assert facts in sheet(view).html


def test_the_loss_is_the_librarys_and_its_gradient_waits_for_its_button(tiny):
    _, view = opened(tiny, "tab=Errors&mode=Loss&run=2&lead=12&detail.steps=3")
    model, weather = tiny.model(), tiny.weather()
    loss = model.loss(model.forecast(weather, steps=2), weather).loss[0, 1].item()
    said = re.search(r"at \+12 h is ([\d,.]+)\. ", view.caption.text)[1]
    assert float(said.replace(",", "")) == pytest.approx(loss, rel=5e-3)
    assert not view.figure.frames["unrolled"].visible
    assert any(re.fullmatch(r"About \d+ s", one.text) for one in view.figure.extra_controls())
    view.figure.press()
    sizes = model.backpropagate(weather, steps=3).gradient_size.values
    heights = re.findall(r"height:([\d.]+)%", view.figure.frames["unrolled"].plot.html)
    np.testing.assert_allclose(np.array(heights, float), 100 * sizes / sizes.max(), atol=0.06)


@pytest.mark.slow
def test_the_pointer_a_click_and_the_keys_reach_any_edges_numbers(page, address):
    page.goto(f"{address}/?tab=Layers&stage=3&place=47,329")
    messages = graphcast.load("demo").follow("demo", place=PLACE).message.sel(layer=3)

    def shows(edge):
        expected = pytest.approx(messages[edge, 0].item(), 1e-3)
        eventually(lambda: pointed_at(page, "message") == expected)

    shows(0)
    rows = page.get_by_role("spinbutton", name="Edge")
    rows.click(position={"x": 9, "y": rows.bounding_box()["height"] * 2.5 / len(messages)})
    shows(2)
    page.keyboard.press("ArrowDown")
    shows(3)


def test_attention_shows_the_librarys_numbers_of_the_strongest_nodes(noisy):
    _, view = opened(noisy, "tab=Layers&stage=2&detail.head=1&detail.edge=1")
    stage, shown = (
        probe.stage_of(found := noisy.model().follow(noisy.weather(), place=PLACE), 2),
        strips(view),
    )
    part, order = stage.sizes["channel"] // stage.sizes["head"], np.argsort(-stage.weight[1].values)
    expected = {
        f"{found.noise.size} noise values": found.noise,
        "scale": stage.noise_scale,
        "query": stage["query"][part : 2 * part],
        "keys": stage.key[order[0], part : 2 * part],
        "new state": stage.updated,
    }
    for name, values in expected.items():
        np.testing.assert_array_equal(shown[name], values)
    share = float(re.search(r"<b>([\d.]+)%", sheet(view).html)[1])
    assert share == pytest.approx(100 * stage.weight[1, order[1]].item(), rel=6e-3)
    view.stage = 0
    assert "⎣ sender" in sheet(view).html


def test_weathernext2s_outputs_that_are_no_plain_sum_say_so(noisy):
    explorer, view = opened(noisy, "tab=Layers&stage=99&variable=cyclone_exists_gaussian_unit_mode")
    said = view.caption.text.replace("−", "-").replace("- ", "-")
    output, offset, result = map(float, re.findall(r"-?\d+\.?\d*", said)[:3])
    assert 1 / (1 + np.exp(-output - offset)) == pytest.approx(result, abs=0.006)
    sea = noisy.weather().sea_surface_temperature[1].stack(point=["latitude", "longitude"])
    north, east = sea.isnull().idxmax().item()
    explorer.go_to(f"tab=Layers&stage=99&variable=sea_surface_temperature&place={north},{east}")
    assert "on land" in view.caption.text
