from textwrap import dedent

from graphcast.model.networks import plain_graphcast
from tests.probe.oracle import assert_same_step


def test_the_modules_example_gives_the_models_forecast():
    names = {}
    exec(dedent(plain_graphcast.__doc__.partition("with it:\n")[2]), names)
    expected = names["model"].forecast("demo", steps=1)
    assert names["forecast"].coords.equals(expected.coords)
    assert_same_step(names["model"], names["forecast"], expected)
