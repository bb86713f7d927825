"""The manual's examples run, its links lead somewhere, and its reference is complete.

A page's `python` and `sh` blocks run from the top down, in one namespace and one folder. The
buckets are miniatures, `STAND_INS` are the reader's own files, and `shrunk` cuts long work short.
A command with … in it, or one for a cluster, is only parsed. Other programs are passed over.
"""

import inspect
import os
import re
import shlex
import shutil
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from itertools import islice
from types import SimpleNamespace
from urllib.parse import unquote

import pandas as pd
import pytest
import torch

import graphcast
from tests.conftest import TESTS, require

require("click", "tqdm", "netCDF4", "zarr", "dask")

import click
from click.testing import CliRunner

from graphcast import cli
from graphcast.cloud import transfer
from tests import buckets as miniature, feeds

ROOT = TESTS.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
REFERENCE = ROOT / "docs/reference.md"
FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
PROGRAM = re.compile(r"(?:^(?:\w+=\S* +)*|-m +)(graphcast(?:-explorer)?)(?= |$)(.*)")
PARTS = "probe", "verify", "plot", "train", "lorenz96"
MODULES = ["graphcast", *(f"graphcast.{part}" for part in PARTS)]


@dataclass
class Block:
    language: str
    line: int
    text: str


def blocks(page):
    text = page.read_text("utf-8")
    return [
        Block(m[2], text.count("\n", 0, m.start(3)), re.sub(f"(?m)^{m[1]}", "", m[3]))
        for m in FENCE.finditer(text)
        if m[2] in ("python", "sh")
    ]


def prose(page):
    return FENCE.sub("", page.read_text("utf-8"))


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.stem)


def command_named(program):
    if program == "graphcast":
        return cli.main
    require("panel", "geoviews", "pyvista")
    return import_module("graphcast_explorer.launch").main


def subcommand(command, words):
    """The command that the first words lead to, and the words that are left."""
    while isinstance(command, click.Group) and words and words[0] in command.commands:
        command, words = command.commands[words[0]], words[1:]
    return command, words


def options_of(command):
    return {name for option in command.params for name in option.opts if name.startswith("--")}


def run_line(line):
    if not (found := PROGRAM.search(line.strip())):
        return
    command, words = command_named(found[1]), shlex.split(found[2], comments=True)
    if "…" in words or re.search("--workers|--scheduler", line):
        command, words = subcommand(command, [word for word in words if word != "…"])
        with suppress(click.MissingParameter):
            command.make_context(found[1], words)
    else:
        result = CliRunner().invoke(command, words, catch_exceptions=False)
        assert result.exit_code == 0, f"{line}\n{result.output}"


def run_page(page):
    namespace = {"__name__": "__main__"}
    for block in blocks(page):
        if block.language == "sh":
            for line in block.text.replace("\\\n", " ").splitlines():
                run_line(line)
            continue
        if "graphcast_explorer" in block.text:
            command_named("graphcast-explorer")
        if "shapes" in block.text:
            require("pyvista")
        # The blank lines give a traceback the page's own line numbers.
        exec(compile("\n" * block.line + block.text, page, "exec"), namespace)


def made_up(first, frames):
    times = pd.date_range(first, periods=frames, freq="6h")
    return miniature.made_up(miniature.made_up_statistics(), times, miniature.MODEL_SPACING)


STAND_INS = {
    "era5/": lambda: made_up("2026-02-08", 40)[[*miniature.SURFACE, *miniature.STATICS]],
    "statics/": lambda: made_up("2026", 1)[list(miniature.STATICS)],
    "my-files/": lambda: made_up("2026", 2),
    "era5.zarr": lambda: made_up("2026", 4)[["2m_temperature"]],
}


def write_stand_ins(page, folder):
    examples = "\n".join(block.text for block in blocks(page))
    for name, make in STAND_INS.items():
        if name in examples and name.endswith(".zarr"):
            make().to_zarr(folder / name, zarr_format=2)
        elif name in examples:
            (folder / name).mkdir()
            make().to_netcdf(folder / name / "weather.nc")
    (folder / "users.json").write_text('{"reader": "a long password"}')


def climate_data_store():
    """A `cdsapi` that answers with made-up weather, and with no more than was asked for."""

    def retrieve(dataset, request, target):
        day = "-".join(request[part][0] for part in ("year", "month", "day"))
        times = pd.to_datetime([f"{day} {hour}" for hour in request["time"]])
        levels = [int(level) for level in request.get("pressure_level", [500])]
        statistics = miniature.made_up_statistics()
        fields = miniature.made_up(statistics, times, miniature.STORE_SPACING, levels)
        if dataset == "reanalysis-era5-single-levels":
            fields = fields.drop_dims("level").rename(geopotential_at_surface="geopotential")
            fields["total_precipitation"] = fields[miniature.RAIN] / 6
        fields = fields[request["variable"]]
        fields.rename({"geopotential": "z"} if "geopotential" in fields else {}).to_netcdf(target)

    return SimpleNamespace(Client=lambda: SimpleNamespace(retrieve=retrieve))


@pytest.fixture(scope="module")
def bucket_files(bucket_files, tmp_path_factory):
    """With the dates that the examples use: Hurricane Ian, also in HRES, 2021's end, and today."""
    root = tmp_path_factory.mktemp("docs") / "buckets"
    shutil.copytree(bucket_files, root, copy_function=os.link)
    for store in miniature.ERA5, miniature.HRES, miniature.ANALYSIS:
        shutil.rmtree(root / store)
    times = pd.date_range("2021-12-31", periods=8, freq="6h").append(miniature.IAN)
    era5 = miniature.made_up(miniature.made_up_statistics(), times)
    miniature.write_store(era5, root / miniature.ERA5, times)
    analysis = era5[["mean_sea_level_pressure"]].sel(time=miniature.IAN)
    miniature.write_store(analysis, root / miniature.ANALYSIS, miniature.IAN)
    hres = analysis.isel(time=slice(1, None)).rename(time="prediction_timedelta") + 50
    hours = ("prediction_timedelta", range(0, 126, 6), {"units": "hours"})
    hres = hres.assign_coords(prediction_timedelta=hours).expand_dims(time=miniature.IAN[1:2])
    miniature.write_store(hres, root / miniature.HRES, miniature.IAN[1::2])
    feeds.publish_inputs(root, "ifs", feeds.runs_ago(1))
    feeds.publish_inputs(root, "gfs", june := pd.Timestamp("2026-06-01"))
    feeds.publish(root, "gfs", june, 6)
    feeds.publish(root, "gfs", june + feeds.SIX_HOURS)
    return root


@pytest.fixture
def shrunk(monkeypatch, request):
    """A forecast has at most 8 steps in Python, and 2 steps from 2 dates on the command line.

    Training makes one update of a tiny network, and figures are not rendered.
    """
    require("matplotlib")
    from graphcast.cli import forecasting
    from graphcast.lorenz96 import lab
    from graphcast.train import schedule, setup

    def eight_steps(model, weather, init=None, steps=40, real=graphcast.Model.forecast, **options):
        return real(model, weather, init, min(steps, 8), **options)

    def two_steps(steps, real=forecasting.forecast, **options):
        real(steps=min(steps, 2), **options)

    def two_dates(*options, real=forecasting.initial_times):
        return times if isinstance(times := real(*options), str | None) else times[:2]

    def tiny_network(mesh=None, latent=None, layers=None, *others, real=setup.Size):
        return real(mesh, 16, 2, *others)

    def one_update(*arguments, real=lab.learn):
        return islice(real(*arguments), 1)

    monkeypatch.setattr(graphcast.Model, "forecast", eight_steps)
    monkeypatch.setattr(forecasting, "forecast", two_steps)
    monkeypatch.setattr(forecasting, "initial_times", two_dates)
    monkeypatch.setattr(setup, "Size", tiny_network)
    monkeypatch.setattr(schedule.Schedule, "done", lambda _, updates, seconds: updates)
    monkeypatch.setattr(schedule.Schedule, "rollout_length", lambda *_: 1)
    monkeypatch.setitem(schedule.PAPER, "batch", 1)
    monkeypatch.setattr("graphcast.train.validation._WINDOWS", 1)
    monkeypatch.setattr(lab, "learn", one_update)
    monkeypatch.setattr(lab, "LONG_RUN", 2)
    monkeypatch.setattr(lab, "FORECAST", 1)
    monkeypatch.setattr("graphcast.lorenz96.system.SPIN_UP", 0.2)
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(1)  # on work this small, more only wait for each other


@pytest.fixture
def offline(buckets, monkeypatch):
    def only_the_miniatures(url, real=transfer.address):
        assert real(url).startswith(f"{buckets.url}/"), f"{url} has no miniature"
        return real(url)

    monkeypatch.setattr(transfer, "address", only_the_miniatures)
    monkeypatch.setitem(sys.modules, "cdsapi", climate_data_store())


@each([page for page in PAGES if blocks(page)])
@pytest.mark.usefixtures("offline", "shrunk")
@pytest.mark.filterwarnings("ignore:The data is too short for rollouts")
@pytest.mark.slow
def test_examples_run(page, tmp_path, monkeypatch):
    if any("explorer" in block.text for block in blocks(page)):
        command_named("graphcast-explorer")
        monkeypatch.setattr("panel.serve", lambda *_, **__: None)
    monkeypatch.chdir(tmp_path)
    write_stand_ins(page, tmp_path)
    run_page(page)


@pytest.mark.parametrize(
    ("language", "example", "error"),
    [
        ("python", "import graphcast\ngraphcast.lode('demo')", AttributeError),
        ("sh", "graphcast sources --all  # every one", AssertionError),
        ("sh", "graphcast check --model demo \\\n  --data absent/", AssertionError),
        ("sh", "torchrun -m graphcast train … --days 3", click.NoSuchOption),
        ("sh", "A=1 graphcast forecast … --steps many", click.BadParameter),
    ],
)
def test_a_wrong_example_is_caught(tmp_path, language, example, error):
    (page := tmp_path / "page.md").write_text(f"```{language}\n{example}\n```\n", "utf-8")
    with pytest.raises(error):
        run_page(page)


def check_commands_in_the_text(page):
    for program, rest in re.findall(r"`(graphcast(?:-explorer)?) ([^`]+)`", prose(page)):
        command, words = subcommand(command_named(program), rest.split())
        assert not (isinstance(command, click.Group) and re.match("[a-z]", "".join(words))), rest
        assert set(re.findall(r"--[\w-]+", rest)) <= {*options_of(command), "--help"}, rest


@each(PAGES)
def test_commands_in_the_text_have_those_options(page):
    check_commands_in_the_text(page)


@pytest.mark.parametrize("command", ["graphcast forcast", "graphcast cache clear --days 3"])
def test_a_wrong_command_in_the_text_is_caught(tmp_path, command):
    (page := tmp_path / "page.md").write_text(f"Run `{command}`.")
    with pytest.raises(AssertionError):
        check_commands_in_the_text(page)


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ +(.*)", prose(page), re.MULTILINE)
    found = [re.sub(r"[^\w -]", "", text.strip().lower()).replace(" ", "-") for text in headings]
    return {
        f"{anchor}-{count}" if (count := found[:i].count(anchor)) else anchor
        for i, anchor in enumerate(found)
    }


def broken_links(page):
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)", prose(page)):
        path, _, anchor = unquote(link).partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    return broken


@each(PAGES)
def test_links_resolve(page):
    assert broken_links(page) == []


def test_a_broken_link_is_caught(tmp_path):
    links = "[a](#the-load-call) [b](page.md#the-load-call-1) [c](#no) ![d](no.png) [e](https://e)"
    (page := tmp_path / "page.md").write_text(2 * "## The `load` call\n" + links)
    assert broken_links(page) == ["#no", "no.png"]


def rows_under(heading):
    """The reference's table there, as lists of cells."""
    section = prose(REFERENCE).partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    return [line.strip("|").split("|") for line in section.splitlines() if line.startswith("| `")]


def names_under(heading):
    """Each name in the first column, and the parameters that it is shown with."""
    calls = re.findall(r"`(\w+)(?:\((.*?)\))?`", " ".join(row[0] for row in rows_under(heading)))
    return {name: re.findall(r"\w+", parameters) for name, parameters in calls}


@pytest.mark.parametrize("heading", [*MODULES, "Model"])
def test_the_reference_has_every_public_name(heading):
    shown = names_under(f"`{heading}`")
    if heading == "Model":  # the base class's other methods are plumbing
        owner = graphcast.load("demo")
        public = {"forecast", "rollout", *(n for n in vars(graphcast.Model) if n[0] != "_")}
    else:
        owner = import_module(heading)
        public = set(owner.__all__)
    assert public <= set(shown)
    for name, parameters in shown.items():
        assert hasattr(owner, name) or find_spec(f"{heading}.{name}")
        if parameters:
            real = inspect.signature(getattr(owner, name)).parameters
            assert set(parameters) <= set(real), name


def commands_under(command, name):
    yield name, command
    for word, below in getattr(command, "commands", {}).items():
        yield from commands_under(below, f"{name} {word}")


def test_the_reference_has_every_command_and_option():
    rows = {
        re.search(r"graphcast( [a-z]\w*)*", row[0])[0]: row[2] for row in rows_under("Commands")
    }
    commands = dict(commands_under(cli.main, "graphcast"))
    assert rows.keys() == commands.keys()
    for name, command in commands.items():
        assert set(re.findall(r"--[\w-]+", rows[name])) == options_of(command), name
        required = {p.opts[0] for p in command.params if p.required} & options_of(command)
        assert set(re.findall(r"\*\*`(--[\w-]+)", rows[name])) == required, name


def test_the_reference_has_every_environment_variable():
    sources = (file for folder in ("graphcast", "app") for file in ROOT.glob(f"{folder}/**/*.py"))
    read = {n for f in sources for n in re.findall(r"GRAPHCAST_\w+", f.read_text("utf-8"))}
    assert set(names_under("Environment variables")) == read
