import pytest
import torch

from tests.conftest import require

require("click")

from graphcast._util.errors import OUT_OF_MEMORY
from tests.commands import run


@pytest.mark.parametrize("error", [torch.OutOfMemoryError, MemoryError])
def test_a_full_memory_ends_a_command_with_advice(error, monkeypatch):
    def fail():
        raise error

    monkeypatch.setattr("graphcast.cli.fetching.sources", fail)
    assert OUT_OF_MEMORY in run("sources", fails=True)
