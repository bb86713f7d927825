"""Arguments that make no sense are refused at once, and NumPy's numbers behave as Python's."""

import itertools

import numpy as np
import pytest
import torch
import xarray as xr

from graphcast import InputError
from graphcast._util import errors

NO_NUMBERS = [True, np.True_, np.nan, np.inf, -np.inf, 10**400, "3", None, [3], np.timedelta64(3)]


@pytest.mark.parametrize("value", NO_NUMBERS, ids=errors.shown)
def test_the_shared_checks_refuse_what_is_no_number(value):
    for check in (
        errors.check_finite,
        errors.check_positive,
        lambda **size: errors.check_count(0, 9, **size),
        lambda **size: errors.check_between(0, 9, **size),
        lambda size: errors.within([size], 0, 9, "a size"),
    ):
        with pytest.raises(InputError, match="size"):
            check(size=value)


@pytest.mark.parametrize("kind", [np.uint8, np.int64, np.array, xr.DataArray, torch.tensor])
def test_other_libraries_integers_become_pythons(kind):
    assert errors.is_count(kind(3), 3, 3)
    assert type(errors.python_number(kind(3))) is int
    assert errors.within(kind(3), 0, 9, "layers") == errors.within([kind(3)], 0, 9, "layers") == [3]


@pytest.mark.parametrize("endless", [range(10**30), itertools.repeat(1), np.arange(10**6)])
def test_a_huge_list_is_refused_in_a_few_words(endless):
    with pytest.raises(InputError, match=r"^Expected layers from 0 to 9, got .{1,80}$"):
        errors.within(endless, 0, 9, "layers")
