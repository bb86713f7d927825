"""The networks, their channels and forcings, checkpoints and rollouts."""

from typing import TYPE_CHECKING

from graphcast._util.lazy_imports import import_on_first_use

if TYPE_CHECKING:
    from graphcast.model.changes import Change
    from graphcast.model.checkpoint import Checkpoint
    from graphcast.model.config import MAX_MESH_SIZE
    from graphcast.model.forecaster import Forecaster
    from graphcast.model.hardware.cost import seconds_for
    from graphcast.model.hardware.devices import (
        describe_device,
        pick_device,
        slow_precision_note,
        unused_gpu_note,
    )
    from graphcast.model.hardware.memory import return_free_memory
    from graphcast.model.lookup import is_official, model_name, read_official
    from graphcast.model.loss import level_weights
    from graphcast.model.networks.interface import Architecture
    from graphcast.model.networks.official import OFFICIAL
    from graphcast.model.networks.plain_graphcast import PlainGraphCast
    from graphcast.model.networks.plain_weathernext2 import PlainWeatherNext2
    from graphcast.model.signals import Signal, Watcher
    from graphcast.model.step import Step
else:
    __getattr__, __dir__ = import_on_first_use(__name__)
