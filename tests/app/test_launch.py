"""The launcher's options, with the server itself left out."""

import pytest

from tests.conftest import require

require("panel")

from click.testing import CliRunner

from graphcast_explorer import launch


@pytest.fixture
def served(monkeypatch):
    options = {}
    monkeypatch.setattr(launch.pn, "serve", lambda page, **more: options.update(more, page=page))
    return options


def test_a_missing_file_is_refused():
    result = CliRunner().invoke(launch.main, ["--data", "absent.nc"])
    assert (result.exit_code, result.output) == (
        1,
        "Error: There is no file or folder absent.nc.\n",
    )


def test_it_listens_on_localhost_only(served):
    CliRunner().invoke(launch.main, [])
    assert served["address"] == "localhost"
    assert set(served["websocket_origin"]) == {"localhost:5006", "127.0.0.1:5006"}


@pytest.mark.parametrize(
    ("options", "allowed"),
    [("", True), ("--address 0.0.0.0", False), ("--address 0.0.0.0 --allow-downloads", True)],
)
def test_downloads_on_another_address_have_to_be_allowed(served, options, allowed):
    CliRunner().invoke(launch.main, options.split())
    assert served["page"]().state.may_download is allowed


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_users_are_read_however_they_were_saved(served, tmp_path, encoding):
    (tmp_path / "users.json").write_text('{"Zoë": "pässword"}\r\n', encoding)
    CliRunner().invoke(launch.main, ["--basic-auth", str(tmp_path / "users.json")])
    assert served["basic_auth"] == {"Zoë": "pässword"}


@pytest.mark.parametrize("text", ["", "{}", '"word"', '{"a": 1234}', '{"a": ""}', "a: word"])
def test_nothing_is_served_without_the_login_that_was_asked_for(served, tmp_path, text):
    (tmp_path / "users.json").write_text(text)
    result = CliRunner().invoke(launch.main, ["--basic-auth", str(tmp_path / "users.json")])
    assert (result.exit_code, served, "users.json" in result.output) == (1, {}, True)
