"""Check that every public callable has a docstring that names each of its parameters."""

import inspect
import re
from importlib import import_module

import pytest

import graphcast
from graphcast.graph import to_xyz
from graphcast.lorenz96 import System

PARTS = "probe", "verify", "plot", "train", "lorenz96"
PACKAGES = ["graphcast", *(f"graphcast.{part}" for part in PARTS)]
INHERITED_BY_MODEL = ["forecast", "rollout", "check", "fit", "graph", "in_float32"]


def public_callables():
    found = [to_xyz, *(getattr(graphcast.Model, name) for name in INHERITED_BY_MODEL)]
    for package in map(import_module, PACKAGES):
        found += [getattr(package, name) for name in package.__all__]
    for owner in graphcast.Model, graphcast.Evaluation, System:
        found += [member for name, member in vars(owner).items() if not name.startswith("_")]
    found = [item for item in found if callable(item) and item is not graphcast.InputError]
    return list(dict.fromkeys(found))


def undocumented(item):
    """Return the parameters that have no entry under `Args:`, and are not named in backticks."""
    text = item.__doc__ or ""
    return [
        name
        for name in inspect.signature(item).parameters
        if name != "self" and not re.search(rf"^ +\**{name}: |`{name}`", text, re.MULTILINE)
    ]


@pytest.mark.parametrize("item", public_callables(), ids=lambda item: item.__qualname__)
def test_a_public_docstring_names_every_parameter(item):
    assert item.__doc__
    assert undocumented(item) == []


def test_a_missing_parameter_is_caught():
    def forecast(weather, init, steps):
        """Forecast some steps from `init`.

        Args:
            weather: The input.
        """

    assert undocumented(forecast) == ["steps"]
