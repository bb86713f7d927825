"""Offer the network as a `torch.nn.Module`, to train and to differentiate through."""

from dataclasses import replace

import numpy as np
import torch
import xarray as xr

from graphcast._util.errors import InputError
from graphcast.graph import Graph, Grid
from graphcast.model.changes import Changes, with_changes
from graphcast.model.checkpoint import Checkpoint
from graphcast.model.forecaster import Forecaster
from graphcast.model.hardware.memory import room_for_activations
from graphcast.model.networks.summary import block_table
from graphcast.model.networks.wiring import Wiring
from graphcast.model.rollout import Normalisation, State, Stepper
from graphcast.model.step import Step
from graphcast.weather.grids import describe_grid
from graphcast.weather.opening import Sources
from graphcast.weather.times import Time

# Larger than a forecast's: in the backward pass, each chunk's gather costs a whole tensor.
_CHUNK_VALUES = {"cpu": 2**22, "gpu": 2**26}


class Module(torch.nn.Module):
    """A model's network on one grid, as a torch module. `Model.module` creates one.

    Its parameters are float32 copies of the model's weights, under their official names.

    Attributes:
        graph: The grid, the mesh and the edges, in the order of every tensor's rows.
        recompute: Whether the backward pass computes the layers again, and so needs far less
            memory. With None, it does if a step's activations would crowd the device.
    """

    def __init__(self, model: Forecaster, graph: Graph, recompute: bool | None = None) -> None:
        super().__init__()
        self.model, self.graph, self.recompute = model, graph, recompute
        for name, array in model.checkpoint.weights.items():
            weight = torch.tensor(array, dtype=torch.float32, device=model.device)
            self.register_parameter(name, torch.nn.Parameter(weight))
        self._on_device: tuple[Wiring, Normalisation] | None = None

    def extra_repr(self) -> str:
        model = self.model
        table = block_table(model.architecture, model.channels, self.graph.grid)
        counts = dict.fromkeys(("rows", "parameters", "operations"), "{:,}".format)
        blocks = table.drop(columns="checkpoint_name").to_string(formatters=counts)
        total = f"{table.parameters.sum():,} parameters"
        return f"{model.name!r}: {table.attrs['inputs']} inputs, {total}\n{blocks}"

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def forward(self, state: State, changes: Changes = ()) -> State:
        """Take one step of 6 hours.

        Args:
            state: What `state` or an earlier step returned. It may be on any device.
            changes: One change from `graphcast.probe` or several, such as a `Hook`. One to the
                initial state acts only in the first step. A network with noise gets that of
                `forecast`, unless a `Noise` gives it another member's.

        Returns:
            The state 6 hours later, on the module's device.
        """
        if not isinstance(state, State):
            raise InputError(f"Expected what `state` returns, got a {type(state).__name__}.")
        step = with_changes(Step(self.model, self.stepper(), state.to(self.device)), changes)
        recomputes = torch.is_grad_enabled() and self.recomputes()
        return (step.stepper.checkpointed_step if recomputes else step.stepper.step)(step.state)

    def state(self, weather: Sources, init: Time | None = None) -> State:
        """Read and check the two frames that a forecast starts from.

        Args:
            weather: Anything that `open_weather` takes, on the module's grid.
            init: The initial time in UTC. The default is the first possible one.

        Returns:
            The initial state, on the module's device.
        """
        fitted, time = self.model.plan_one(weather, init, 1)
        if Grid.of(fitted) != self.graph.grid:
            raise InputError(
                f"This module was made for another grid than {describe_grid(fitted)}. Call "
                "`model.module` with this weather."
            )
        return self.model.initial_state(fitted, time).to(self.device)

    def to_xarray(self, state: State) -> xr.Dataset:
        """Return a state's latest frame as one lead of a forecast.

        Args:
            state: A state of this module. An initial one has lead 0, and only the inputs.

        Returns:
            A dataset in the layout and SI units of `Model.forecast`.
        """
        frame = self.model.as_frame(state, self.graph.grid)
        # The attributes of the model would not be true of other weights.
        return frame.drop_attrs(deep=False).assign_attrs(Conventions=frame.Conventions)

    def to_checkpoint(self) -> Checkpoint:
        """Return the present weights as a checkpoint, for `graphcast.Model` or to `write`.

        Returns:
            A checkpoint with the model's statistics. If a weight has changed, it has no record of
            a training or its period, since the model's would no longer be true.
        """
        before, weights = self.model.checkpoint, self.arrays()
        if all(np.array_equal(array, before.weights[name]) for name, array in weights.items()):
            return before
        description = f"{self.model.name}, with changed weights."
        return replace(before, weights=weights, description=description, training={}, files=())

    def arrays(self) -> dict[str, np.ndarray]:
        weights = self.state_dict().items()
        return {
            name: weight.to("cpu", torch.float32, copy=True).numpy() for name, weight in weights
        }

    def activation_bytes(self, dtype: torch.dtype | None = None) -> int:
        """Return the size of what one step keeps for the backward pass, unless it recomputes."""
        dtype = dtype or next(self.parameters()).dtype
        return self.model.step_cost(self.graph.grid, dtype).activation_bytes

    def recomputes(self) -> bool:
        if self.recompute is None:
            return self.activation_bytes() > room_for_activations(self.device)
        return self.recompute

    def stepper(self, dtype: torch.dtype | None = None, *, cache: bool = False) -> Stepper:
        """Return a stepper on the present weights. With `cache`, it is valid until they change."""
        architecture, device = self.model.architecture, self.device
        if not self._on_device or self._on_device[0].grid_features.device != device:
            values = _CHUNK_VALUES["cpu" if device.type == "cpu" else "gpu"]
            wiring = Wiring(self.graph, device, values // architecture.latent_size)
            self._on_device = wiring, Normalisation(self.model.channels, device)
        wiring, normalisation = self._on_device
        # New tensor objects, since `product` keeps packed copies of those that it has seen.
        weights = {
            name: (w if w.requires_grad and torch.is_grad_enabled() else w.detach()).to(dtype)
            for name, w in self.named_parameters()
        }
        network = architecture.network(
            weights, self.model.channels, wiring, float("inf") if cache else 0
        )
        return Stepper(network, normalisation)
