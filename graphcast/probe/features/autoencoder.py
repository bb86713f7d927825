"""The arithmetic of a top-k sparse autoencoder, and its training."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
import xarray as xr
from torch import Tensor
from torch.nn import functional

from graphcast._util.progress import Progress
from graphcast.probe.features.activations import by_date

BATCH = 512  # nodes in an update
_RATE = 0.05  # divided by the root of the number of features
_PATIENCE = 50  # updates, after which a feature that has not fired counts as dead
_BUFFER_BYTES = 2**28  # of the dates that are shuffled together


class Autoencoder(NamedTuple):
    encoder: Tensor  # (feature, channel)
    decoder: Tensor  # (feature, channel), with rows of length 1
    centre: Tensor  # (channel,)
    active: int

    def encode(self, units: Tensor) -> tuple[Tensor, Tensor]:
        """Return the strengths and the numbers of each row's active features."""
        with torch.no_grad():
            numbers = ((units - self.centre) @ self.encoder.T).topk(self.active, sorted=False)[1]
        rows = functional.embedding(numbers, self.encoder)  # so that the gradient is sparse
        return (rows * (units - self.centre)[:, None]).sum(2).relu(), numbers

    def decode(self, strengths: Tensor, numbers: Tensor) -> Tensor:
        weighted = {"per_sample_weights": strengths, "mode": "sum"}
        return functional.embedding_bag(numbers, self.decoder, **weighted) + self.centre  # type: ignore[arg-type]


def normalised(nodes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return each row less its own mean and at length 1, and those means and lengths."""
    mean = nodes.mean(1, keepdim=True)
    length = torch.linalg.vector_norm(nodes - mean, dim=1, keepdim=True)
    return (nodes - mean) / length.clamp(min=1e-12), mean, length


def training_bytes(features: int, active: int, channels: int) -> int:
    """Return the memory of two matrices with Adam's state, and of one batch with its gradient."""
    return 4 * (10 * features * channels + BATCH * (features + 3 * active * channels))


@torch.enable_grad()
def train(
    states: xr.DataArray,
    features: int,
    active: int,
    updates: int,
    seed: int,
    device: torch.device,
    on_progress: Progress,
) -> Autoencoder:
    """Train on (time, node, channel) states, of which only a few dates are in memory at a time."""
    random = np.random.default_rng(seed)
    batches = _batches(states, updates, random, device)
    centre = next(batches).mean(0)
    decoder = functional.normalize(torch.tensor(random.normal(size=(features, len(centre)))))
    weights = [w.to(centre).clone().requires_grad_() for w in (decoder / active, decoder, centre)]
    network = Autoencoder(weights[0], weights[1], weights[2], active)
    optimiser = torch.optim.Adam(weights, betas=(0.9, 0.99), fused=True)
    has_fired = torch.zeros(features, dtype=torch.bool, device=device)
    for update, units in zip(range(1, updates + 1), batches, strict=False):
        share = min(1, update / 20, 2 * (1 - (update - 1) / updates))
        optimiser.param_groups[0]["lr"] = share * _RATE / features**0.5
        optimiser.zero_grad()
        strengths, numbers = network.encode(units)
        errors = units - network.decode(strengths, numbers)
        errors.square().sum(1).mean().backward()
        optimiser.step()
        with torch.no_grad():
            has_fired[numbers] = True
            if update % _PATIENCE == 0 and update < updates * 0.7:
                _revive(network, ~has_fired, errors)
                has_fired.zero_()
            network.decoder.copy_(functional.normalize(network.decoder))
        on_progress(update / updates)
    return Autoencoder(weights[0].detach(), weights[1].detach(), weights[2].detach(), active)


def _revive(network: Autoencoder, is_dead: Tensor, errors: Tensor) -> None:
    """Turn features that never fire toward the nodes that are rebuilt worst."""
    dead = is_dead.nonzero()[: len(errors) // 4, 0]
    worst = functional.normalize(errors[errors.norm(dim=1).topk(len(dead))[1]])
    network.decoder[dead] = worst
    network.encoder[dead] = worst * network.encoder[~is_dead].norm(dim=1).median()


def _batches(
    states: xr.DataArray, count: int, random: np.random.Generator, device: torch.device
) -> Iterator[Tensor]:
    """Yield random batches without end. The first `count` come evenly from all the dates."""
    groups = min(len(states), -(-4 * states.size // _BUFFER_BYTES))
    while True:
        for dates in np.array_split(random.permutation(len(states)), groups):
            chosen = by_date(states[np.sort(dates)])
            units = torch.cat([normalised(torch.from_numpy(v).to(device))[0] for v in chosen])
            for _ in range(-(-count // groups)):
                yield units[torch.from_numpy(random.integers(len(units), size=BATCH)).to(device)]
            del units
