"""A talk of one's own: how its file is read, and what its stops show."""

import re
import unicodedata
from pathlib import Path

import pytest

from tests.app.driving import PLOTS, eventually, press, wait_for_plot
from tests.conftest import require

require("panel")

from click.testing import CliRunner

from graphcast import InputError
from graphcast_explorer import Explorer, launch
from graphcast_explorer.session.catalogue import Catalogue
from graphcast_explorer.session.state import Session
from graphcast_explorer.talks import url
from graphcast_explorer.talks.rehearsal import check_links
from graphcast_explorer.talks.talk import TOUR, Talk

SEMINAR = Path(__file__).with_name("seminar.md")
TEXT = SEMINAR.read_text("utf-8")


@pytest.fixture(scope="module")
def state():
    return Session(Catalogue.gather())


@pytest.fixture
def written(tmp_path):
    def written(content):
        (path := tmp_path / "t.md").write_bytes(
            content.encode() if isinstance(content, str) else content
        )
        return path

    return written


def told(path, state):
    talk = Talk.read(path)
    stops = [(stop.title(state), stop.html(state), url.parse(stop.link)) for stop in talk.stops]
    return talk.title(state), stops


def test_a_talk_has_live_numbers_hidden_answers_and_no_html_of_its_own(state):
    title, (mesh, europe, arabic, later) = told(SEMINAR, state)
    assert (title, mesh[0], mesh[2]["place"]) == ("天気予報とグラフ", "メッシュ", "Tokyo")
    assert "モデルは 642 個のノードで考えます。<em>どこまで</em>" in mesh[1]
    assert re.search(r"<details.*</summary>\s*<p>三層で.*</p>\s*</details>", mesh[1])
    assert "<li>4.608 σημεία</li>" in europe[1]
    assert not re.search("<(b|script)", europe[1])
    assert arabic[1].startswith('<p dir="auto">يرى النموذج 8')
    assert (arabic[2], later[2]) == (europe[2], europe[2] | {"lead": "24", "play": "1"})
    assert "<code>{code}</code> and {here}" in later[1]
    assert 'href="https://example.org/?tab=readme"' in later[1]


@pytest.mark.parametrize(
    "saved",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.replace("\n", "\r\n").encode("utf-16"),
        TEXT.replace("\n", "\r"),
        TEXT.replace("\n", "  \n"),
        unicodedata.normalize("NFD", TEXT),
        TEXT.replace("## ", "##\u00a0"),
        TEXT.replace("## ", "##"),
        TEXT.replace("\n## Later", "\nLater\n-----").replace("\n## Ο", "\n---\n\n## Ο"),
        TEXT.replace("(?lead=24&play=1)", "(<?lead=24\\&play=1>)").replace("[表示]", "    [表示]"),
        f"---\ntitle: Seminar\ntags: [a]\n---\n\n{TEXT}",
    ],
    ids=lambda _: "",
)
def test_it_reads_the_same_however_an_editor_saves_it(saved, written, state):
    assert told(written(saved), state) == told(SEMINAR, state)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("## A\nOne\nand {nodez}", r"line 3: \{nodez\} is not known. Is it \{nodes\}\?"),
        ("# T {x}\n## A", r"line 1: \{x\} is not known"),
        ("## A\n[view](?tab=Mesh&{model})", r"line 2: \{model\}"),
        ("## A\n\n[view](?tab=Mesh", "line 3: Expected a line like"),
        ("## A\n[view](?tab=Mesh)\n[view](?tab=Errors)", "line 3: A stop has one view"),
        ("## A\nSee\n[this](?tab=Mesh) now", "line 3: A view's link needs a line"),
        ("## A\n![](http://example.org/a.png)", "line 2: .* no other pictures"),
        ("Hello\n\n## A", "line 1: This comes before any heading"),
        ("## A {#x}\n## B {#X}", "line 2: An earlier stop has the name x"),
        ("## A {#2}", "line 1: A stop’s name is one word"),
        ("# Only a title", "has no stop"),
        ("## A\nnée".encode("cp1252"), "line 2: This is not UTF-8"),
        (b"#" * 1_000_001, "over 1 MB"),
        (
            "## A\n[view](?tab=Mesh)\n## B\n[view](?tab=Nope)",
            "line 4: .* tab=Nope. Choose among Mesh, ",
        ),
        ("## A\n[view](?tab=Layers&mode=Nodes)", "mode=Nodes. Choose among lens=Follow a place, "),
        ("## A\n[view](?tab=Forecast&place=Atlantiss)", "line 2: .* place=Atlantiss"),
        ("## A\n[view](?tab=Forecast&init=1990-01-01)", "line 2: .* init=1990"),
        ("## A\n[view](?tab=Mesh&camera.globe=99,0,1)", "line 2: .* camera.globe=99"),
        ("## A\n[view](?model=small&tab=Layers&lense=Nodes)", "line 2: .* lense=Nodes"),
    ],
    ids=lambda _: "",
)
def test_a_mistake_is_named_with_its_line(content, said, written, state):
    with pytest.raises(InputError, match=f"^t.md.*{said}"):
        check_links(Talk.read(written(content)), state.catalogue)


def test_a_mistake_stops_the_launch(written):
    result = CliRunner().invoke(launch.main, ["--talk", written("## A\n[view](?tab=Nope)")])
    assert (result.exit_code, "t.md, line 2" in result.output) == (1, True)


def test_checking_a_copy_of_the_tour_or_a_case_computes_and_fetches_nothing(written, model_steps):
    case = "\n## Ian\n[view](?case=ian&tab=Errors&variable=2m_temperature&run=8)"
    check_links(Talk.read(written(TOUR.read_text("utf-8") + case)), Catalogue.gather())
    assert model_steps.count == 0


def test_a_stop_shows_its_own_view_whatever_came_before(tiny, written):
    path = written(
        "## A\n[view](?tab=Forecast&run=1&theme=dark&lorenz-96.learning.experiment=1)"
        "\n## Kept\n## B\n[view](?tab=Forecast&run=2"
        "&members=4&projection=Globe&place=10,20&camera.globe=1,2,3)"
    )
    explorer = Explorer(tiny.model(), tiny.weather(), talk=path)
    first = explorer.link
    assert not explorer.views["Lorenz 96"].figure.is_started
    assert (explorer.screen.stop, explorer.screen.theme, explorer.state.lead) == (1, "light", 1)
    explorer.screen.view.extras = ["Wind"]
    explorer.go_to(stop=2)
    assert explorer.screen.view.extras == ["Wind"]
    explorer.go_to(stop=3)
    assert "camera.globe=1,2,3" in explorer.link
    explorer.go_to(stop=2)
    assert explorer.link == first.replace("stop=1", "stop=2")


def test_a_stops_name_outlasts_its_number(tiny, written):
    named = "## *Reach* {#Portée}\n[view](?tab=Mesh&mode=Reach)\n"
    for number, before in enumerate(("", "## First \\{#no}\n[view](?tab=Forecast)\n"), 1):
        explorer = Explorer(tiny.model(), tiny.weather(), talk=written(before + named))
        explorer.go_to(stop="portée")
        assert (explorer.screen.stop, explorer.screen.view.mode) == (number, "Reach")
        assert "stop=port%C3%A9e" in explorer.link
    titles = [stop.title(explorer.state) for stop in Talk.read(written(before + named)).stops]
    assert titles == ["First {#no}", "Reach"]


def test_a_talk_is_prepared(written, home):
    path = written("## Three steps\n[view](?tab=Errors&run=3)")
    result = CliRunner().invoke(launch.main, ["--talk", path, "--prepare"])
    assert (result.exit_code, "Three steps" in result.output) == (0, True)
    assert "The inputs" not in result.output


@pytest.mark.slow
def test_a_moved_view_becomes_a_stop_and_an_edit_shows_on_a_reload(page, launch, written):
    from playwright.sync_api import expect

    def as_a_stop():
        press(page, "Save")
        page.get_by_role("menuitem", name="This view as a stop").click()
        lines = page.get_by_label("Markdown").input_value()
        press(page.get_by_role("dialog"), "Close")
        return lines

    ranges = f"""{PLOTS}.filter(p => p.title.text.includes("850"))
        .flatMap(p => [p.x_range.start, p.x_range.end, p.y_range.start])"""
    path = written(TEXT)
    page.goto(launch("--port", "{port}", "--talk", path))
    expect(page.get_by_text("三層で")).to_be_hidden()
    page.get_by_label("Answer").click()
    expect(page.get_by_text("三層で")).to_be_visible()
    page.wait_for_url(re.compile("camera.finest=40,140,2.5"))
    page.locator(".stage").last.press("ArrowUp")
    page.wait_for_url(re.compile("camera.finest=44,140,2.5"))
    assert "camera.multi-mesh" not in as_a_stop()

    press(page, "Next")
    wait_for_plot(page, "850 hPa: +12 h")
    page.locator(".map:visible").hover(position={"x": 300, "y": 150})
    page.mouse.wheel(0, -300)
    page.wait_for_url(lambda address: "camera.map" in address and "map=50,10,4" not in address)
    lines, seen = as_a_stop(), page.evaluate(ranges)[:3]

    path.write_text(f"## One\n{lines}Edited\n\n- a\n- b\n- c", "utf-8")
    page.reload()
    expect(page.locator(".tour")).to_contain_text("Edited")
    page.wait_for_url(re.compile(re.search(r"camera.map=[^&)]+", lines)[0]))
    width = seen[1] - seen[0]
    middle = pytest.approx(seen[0] + seen[1], abs=width / 100)
    eventually(lambda: sum(page.evaluate(ranges)[:2]) == middle)

    path.write_text("## One\n## Two\n[view](?tab=Events)", "utf-8")
    page.reload()
    expect(page.get_by_role("tab", selected=True)).to_have_text("Events")
    path.write_text("## One\n{oops}", "utf-8")
    page.reload()
    expect(page.get_by_text("t.md, line 2: {oops} is not known")).to_be_visible()
