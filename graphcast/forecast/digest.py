"""Hash values by their content. A `repr` will not do: it rounds numbers and shortens arrays."""

import hashlib
import json
from collections.abc import Mapping, Set
from dataclasses import is_dataclass
from numbers import Real
from typing import Any

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError
from graphcast._util.identity import stored_form
from graphcast.weather.provenance import lasting


def digest_of(value: object) -> str:
    """Return a SHA-256 that is the same in every process, and differs if any content does."""
    return hashlib.sha256(json.dumps(_plain(value), sort_keys=True).encode()).hexdigest()


def _plain(value: Any) -> Any:
    """Convert the value to JSON's types. Other types become a mapping keyed by their kind."""
    match value:
        case None | str():
            return value
        case Real():  # 2 and 2.0 must hash alike
            return int(value) if float(value).is_integer() else float(value)  # type: ignore[call-overload]
        case np.ndarray() | np.generic() if not value.dtype.hasobject:
            content = hashlib.sha256(value.tobytes()).hexdigest()
            return {"array": [value.dtype.str, value.shape, content]}
        case xr.Dataset() | xr.DataArray():
            return {"xarray": _plain(value.to_dict("array"))}
        case list() | tuple() | range():
            return [_plain(item) for item in value]
        case Set():
            return {"set": sorted(map(digest_of, value))}
        case Mapping():
            items = lasting(value).items()  # how a dataset was opened is no part of its content
            return {"mapping": {digest_of(key): _plain(item) for key, item in items}}
    # Weather alone never comes this far, so it is hashed without torch.
    import torch

    from graphcast.model.changes import Change

    match value:
        case torch.Tensor():
            tensor = value.detach().cpu()
            return _plain((tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy())
        case _ if is_dataclass(value) or isinstance(value, Change):
            name, held = stored_form(value)
            return {name: _plain(held)}
        case _:
            raise InputError(
                f"A forecast that depends on a {type(value).__name__} cannot be stored, since its "
                "content cannot be compared. `Model.experiment` runs it in memory."
            )
