import pydoc
import sys
from importlib import import_module

import pytest

SOURCE = """
from typing import TYPE_CHECKING
from graphcast._util.lazy_imports import import_on_first_use

if TYPE_CHECKING:
    from shop import spare
    from shop.tools import hammer
else:
    __getattr__, __dir__ = import_on_first_use(__name__)

__all__ = ["hammer", "spare"]
"""


@pytest.fixture
def shop(tmp_path, monkeypatch):
    files = {
        "__init__": SOURCE,
        "__main__": "raise SystemExit",
        "tools": "def hammer():\n    'Drive a nail.'",
        "spare": "",
        "broken": "import not_installed",
    }
    (tmp_path / "shop").mkdir()
    for name, text in files.items():
        (tmp_path / f"shop/{name}.py").write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    yield import_module("shop")
    for name in "shop", *(f"shop.{name}" for name in files):
        sys.modules.pop(name, None)


def test_a_name_is_listed_at_once_and_imported_on_first_use(shop):
    assert {"hammer", "spare"} <= set(dir(shop)) and "shop.tools" not in sys.modules
    assert shop.hammer is sys.modules["shop.tools"].hammer
    assert "shop.spare" not in sys.modules
    assert shop.spare is sys.modules["shop.spare"]


def test_help_shows_the_names(shop):
    assert "Drive a nail." in pydoc.render_doc(shop)


@pytest.mark.parametrize("name", ["saw", "__main__", "saw.blade", ""])
def test_any_other_name_is_absent(shop, name):
    assert not hasattr(shop, name)


def test_a_missing_dependency_is_not_taken_for_a_missing_name(shop):
    with pytest.raises(ModuleNotFoundError, match="not_installed"):
        shop.broken  # noqa: B018


@pytest.mark.parametrize("part", ["", "._util", ".cloud", ".forecast", ".model"])
def test_every_name_of_the_library_is_found(part):
    package = import_module(f"graphcast{part}")
    assert [name for name in dir(package) if not hasattr(package, name)] == []
