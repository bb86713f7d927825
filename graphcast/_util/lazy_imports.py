"""Let a package offer its names without importing their modules until they are used."""

import ast
import sys
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any


def import_on_first_use(package: str) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """Return the `__getattr__` and `__dir__` of a package that imports under `if TYPE_CHECKING`.

    The names are read from those imports, so Python and type checkers follow one list. The
    package's own modules are its attributes too.
    """
    namespace = vars(sys.modules[package])
    homes = {
        alias.name: str(node.module)
        for node in ast.walk(ast.parse(Path(namespace["__file__"]).read_bytes()))
        if isinstance(node, ast.ImportFrom) and node.module != package
        for alias in node.names
    }

    def attribute(name: str) -> Any:
        if name in homes:
            return namespace.setdefault(name, getattr(import_module(homes[name]), name))
        # Importing `__main__` would run the command line.
        if name.isidentifier() and name != "__main__" and find_spec(f"{package}.{name}"):
            return import_module(f"{package}.{name}")
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return attribute, lambda: sorted({*namespace, *homes, *namespace.get("__all__", ())})
