"""A dictionary of sparse features of the mesh's state.

Its file, in format 2, is NetCDF with `encoder`, `decoder` and `centre`, and the attribute
`dictionary_format`.
"""

import math
import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
import xarray as xr
from scipy.sparse import csr_array

from graphcast import demo
from graphcast._util.errors import (
    InputError,
    check_count,
    check_format,
    check_path,
    check_type,
    python_number,
    use_python_numbers,
)
from graphcast._util.netcdf import open_netcdf
from graphcast._util.progress import Progress, progress_bar
from graphcast._util.writing import replacing
from graphcast.forecast.store.writer import netcdf_kind
from graphcast.model.config import MAX_LAYERS
from graphcast.model.forecaster import Forecaster
from graphcast.model.hardware.devices import pick_device
from graphcast.model.hardware.memory import check_room
from graphcast.probe.features import autoencoder, published
from graphcast.probe.features.activation_store import open_activations
from graphcast.probe.features.activations import by_date, mesh_states
from graphcast.probe.features.autoencoder import Autoencoder, normalised
from graphcast.weather.times import format_time

Activations = xr.Dataset | xr.DataArray | str | os.PathLike[str]
FORMAT, MAX_FEATURES, MAX_ACTIVE, UPDATES = 2, 65_536, 1024, 2000
NODES_SEEN = UPDATES * autoencoder.BATCH  # in a training of the default length
_MARKER = "dictionary_format"
_FILE = netcdf_kind("a dictionary", lambda file: _MARKER in file.ncattrs())
_ARRAYS = {
    "encoder": ("feature", "channel"),
    "decoder": ("feature", "channel"),
    "centre": ("channel",),
}
_ROWS = 2048  # that are encoded at a time


@dataclass(frozen=True, eq=False)
class Dictionary:
    """A top-k sparse autoencoder of the mesh's state after one layer. `fit` and `load` make one.

    A node's state has its own mean removed and is scaled to length 1. Its code is the `active`
    largest values of relu(encoder · (state − centre)), and all its other features are 0.

    Attributes:
        encoder: The weights on (feature, channel).
        decoder: Each feature's direction on (feature, channel), of length 1.
        centre: What is subtracted before encoding and added after decoding, on (channel,).
        active: The most features that fire at one node.
        layer: The layer after which it reads the mesh, where 0 is the encoder.
        model: The name of the model that it was learned on, or "" if that is unknown.
        model_digest: The hash of that model's checkpoint, or "" if that is unknown.
        period: The first and last date that it was learned on, as START/END, or "".
        decodes_raw: Whether decoding gives the state itself, as the published dictionary's does.
            Otherwise it gives the scaled state, whose length and mean are then put back.
    """

    encoder: np.ndarray = field(repr=False)
    decoder: np.ndarray = field(repr=False)
    centre: np.ndarray = field(repr=False)
    active: int
    layer: int
    model: str = ""
    model_digest: str = field(default="", repr=False)
    period: str = ""
    decodes_raw: bool = field(default=False, repr=False)

    def __post_init__(self) -> None:
        use_python_numbers(self)
        check_type(np.ndarray, "an array", **{name: getattr(self, name) for name in _ARRAYS})
        arrays, shape = (self.encoder, self.decoder, self.centre), self.encoder.shape
        if len(shape) != 2 or [array.shape for array in arrays] != [shape, shape, shape[1:]]:
            raise InputError("The shapes of its encoder, decoder and centre do not agree.")
        if not all(np.isfinite(array).all() for array in arrays):
            raise InputError("Its weights are not all finite.")
        check_count(1, len(self), active=self.active)
        check_count(0, MAX_LAYERS, layer=self.layer)

    def __len__(self) -> int:
        return len(self.encoder)

    @classmethod
    def fit(
        cls,
        activations: Activations,
        features: int = 512,
        active: int = 16,
        *,
        layer: int | None = None,
        updates: int = UPDATES,
        seed: int = 0,
        device: str | torch.device | None = None,
        progress: bool | Progress | None = None,
    ) -> Self:
        """Learn a dictionary from all the dates that it is given.

        Args:
            activations: The result of `Model.activations`, or the path of its store. At most
                0.3 GB of it is read at a time.
            features: The number of features, up to 65,536.
            active: The most features that fire at one node, up to 1,024.
            layer: Which layer to learn, if the activations have several.
            updates: The number of Adam's updates, each on 512 random nodes.
            seed: It decides the first weights and the order of the nodes.
            device: Where to train. The default is CUDA if that works, and otherwise the CPU.
            progress: Whether to show a progress bar, or a function that gets the share done.

        Returns:
            The dictionary. `explained` scores it on other dates.
        """
        features, active, updates, seed = map(python_number, (features, active, updates, seed))
        check_count(1, MAX_FEATURES, features=features)
        check_count(1, min(features, MAX_ACTIVE), active=active)
        check_count(1, 10**9, updates=updates)
        check_count(0, 2**63, seed=seed)
        states = _states(activations)
        layers = np.atleast_1d(states.coords.get("layer", [])).tolist()
        if layer is None and len(layers) != 1:
            raise InputError(f"The activations have the layers {layers}. Choose one with `layer`.")
        layer = layers[0] if layer is None else layer
        check_count(0, MAX_LAYERS, layer=layer)
        states = at_layer(states, int(layer))
        states = states if states.ndim == 3 else states.expand_dims("time")
        if not states.size:
            raise InputError("Expected the activations of at least one date.")
        device = pick_device(device)
        needed = autoencoder.training_bytes(features, active, states.sizes["channel"])
        check_room("Learning these features", needed, device, "Lower `features` or `active`.")
        with progress_bar("Dictionary", show=progress) as on_progress:
            trained = autoencoder.train(
                states, features, active, updates, seed, device, on_progress
            )
        times = np.sort(states.time.values, axis=None) if "time" in states.coords else np.array([])
        return cls(
            **{name: getattr(trained, name).cpu().numpy() for name in _ARRAYS},
            active=active,
            layer=layer,
            model=states.attrs.get("model", ""),
            model_digest=states.attrs.get("model_digest", ""),
            period=f"{format_time(times[0])}/{format_time(times[-1])}" if len(times) else "",
        )

    def encode(self, activations: Activations) -> xr.DataArray:
        """Return how strongly each feature fires at each node.

        Args:
            activations: Those of this dictionary's model, or a trace, with its layer among them.

        Returns:
            The codes on (time, node, feature), mostly 0. The coordinates `node_mean` and
            `node_length` keep what was removed from each node's state.
        """
        states = at_layer(self.own_states(activations), self.layer)
        shape = *states.shape[:-1], len(self)
        advice = "Select fewer dates at a time."
        check_room("Keeping these codes", 4 * math.prod(shape), torch.device("cpu"), advice)
        codes, scales = np.empty(shape, np.float32), np.empty((2, *shape[:-1]), np.float32)
        for position, nodes in zip(np.ndindex(shape[:-2]), by_date(states), strict=True):
            codes[position] = self.sparse_codes(nodes).toarray()
            scales[:, *position] = torch.cat(normalised(torch.from_numpy(nodes))[1:], 1).T
        rows = states.dims[:-1]
        kept = {name: c for name, c in states.coords.items() if "channel" not in c.dims}
        kept |= {"feature": np.arange(len(self))}  # type: ignore[dict-item]
        kept |= {"node_mean": (rows, scales[0]), "node_length": (rows, scales[1])}  # type: ignore[dict-item]
        return xr.DataArray(codes, kept, (*rows, "feature"), "codes", states.attrs)

    def decode(self, codes: xr.DataArray) -> xr.DataArray:
        """Rebuild the mesh's state from its features.

        Args:
            codes: The result of `encode`, which may have been edited, or cut to some features.

        Returns:
            The state in latent units, on (time, node, channel).
        """
        needed = {"feature", "node_mean", "node_length"}
        if not (isinstance(codes, xr.DataArray) and needed <= set(codes.coords)):
            raise InputError("Expected the result of `encode`, with its coordinates.")
        self.check_model(codes.attrs.get("model", ""), codes.attrs.get("model_digest", ""))
        codes = codes if "feature" in codes.dims else codes.expand_dims("feature")
        codes = codes.transpose(..., "feature")
        units = codes.values @ self.decoder[codes.feature.values] + self.centre
        kept = codes.isel(feature=0, drop=True).coords
        nodes = xr.DataArray(units, kept, (*codes.dims[:-1], "channel"))
        nodes = nodes if self.decodes_raw else nodes * nodes.node_length + nodes.node_mean
        nodes = nodes.drop_vars(needed - {"feature"})
        return nodes.rename("mesh_nodes").assign_attrs(codes.attrs)

    def explained(self, activations: Activations) -> xr.DataArray:
        """Measure the share of the variance that the features explain, a date at a time.

        Args:
            activations: Those of this dictionary's model. Give dates that it was not learned on.

        Returns:
            1 less the squared error of the rebuilt state over the state's variance, in latent
            units, for each `layer` of the activations.
        """
        states, shares = self.own_states(activations), []
        layers = np.atleast_1d(states.coords.get("layer", self.layer)).tolist()
        network = self.on("cpu")
        for layer in layers:
            missed, squares, total, count = 0.0, 0.0, 0.0, 0
            for values in by_date(at_layer(states, layer)):
                for nodes in torch.from_numpy(values).split(_ROWS):
                    units, _, length = normalised(nodes)
                    decoded = network.decode(*network.encode(units))
                    errors = decoded - nodes if self.decodes_raw else length * (decoded - units)
                    missed += errors.double().square().sum().item()
                    squares += nodes.double().square().sum().item()
                    total, count = total + nodes.double().sum(0).numpy(), count + len(nodes)
            shares.append(1 - missed / (squares - np.square(total).sum() / count))
        return xr.DataArray(shares, {"layer": layers}, "layer", "explained")

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the dictionary to a NetCDF file. Only another dictionary is replaced there."""
        check_path(path=path)
        with replacing(Path(path).expanduser(), _FILE, overwrite=True) as draft:
            self.to_dataset().to_netcdf(draft, engine="scipy")

    @classmethod
    def load(cls, source: str | os.PathLike[str], *, layer: int | None = None) -> Self:
        """Read a dictionary. Nothing in its files is run as code.

        Args:
            source: "demo"; a file that `save` wrote; a folder or `.pt` file in the layout of
                MacMillan and Ouellette (2025); or the name of theirs on the Hugging Face hub,
                which is downloaded once.
            layer: The layer that it is to read, in place of its own. For their layout that is 9,
                which they call 8.

        Returns:
            The dictionary.
        """
        check_type(str | os.PathLike, 'a path, a name or "demo"', source=source)
        path = demo.DICTIONARY if source == "demo" else published.located(source)
        try:
            if path.is_dir() or path.suffix == ".pt":
                found = cls(**published.read(path))
            else:
                with open_netcdf(path) as file:
                    found = cls.from_dataset(file)
        except InputError as error:
            raise InputError(f"Cannot use {path} as a dictionary. {error}") from None
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"Cannot use {path} as a dictionary: it is not one, or is damaged."
            ) from error
        return found if layer is None else replace(found, layer=layer)

    def to_dataset(self) -> xr.Dataset:
        arrays = {name: (dims, getattr(self, name)) for name, dims in _ARRAYS.items()}
        facts = {name: value for name, value in vars(self).items() if name not in _ARRAYS}
        facts["decodes_raw"] = int(self.decodes_raw)  # NetCDF has no booleans
        return xr.Dataset(arrays, attrs={_MARKER: FORMAT, **facts})

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Self:
        stored = cls(**_parts_of(dataset))
        if dataset.attrs[_MARKER] > 1:
            return replace(stored, decodes_raw=bool(dataset.attrs["decodes_raw"]))
        # Format 1 kept the published dictionary as if it were one of ours, with their layer.
        has_origin = stored.model_digest or stored.period
        if has_origin or not published.is_theirs(stored.on("cpu"), stored.model):
            return stored
        layer = published.LAYER if stored.layer == published.THEIR_LAYER else stored.layer
        return replace(stored, layer=layer, decodes_raw=True)

    def on(self, device: str | torch.device) -> Autoencoder:
        arrays = (getattr(self, name) for name in _ARRAYS)
        encoder, decoder, centre = (
            torch.tensor(a, dtype=torch.float32, device=device) for a in arrays
        )
        return Autoencoder(encoder, decoder, centre, self.active)

    def sparse_codes(self, nodes: np.ndarray) -> csr_array:
        """Return the codes of one (node, channel) state, on (node, feature)."""
        network, units = self.on("cpu"), normalised(torch.from_numpy(nodes))[0]
        found = zip(*map(network.encode, units.split(_ROWS)), strict=True)
        strengths, numbers = (torch.cat(part).numpy().ravel() for part in found)
        starts = self.active * np.arange(len(nodes) + 1)
        return csr_array((strengths, numbers, starts), (len(nodes), len(self)))

    def own_states(self, activations: Activations) -> xr.DataArray:
        """Return the mesh's states, unless they are another model's."""
        states = _states(activations)
        self.check_model(states.attrs.get("model", ""), states.attrs.get("model_digest", ""))
        self._check_width(states.sizes["channel"])
        return states

    def check_fits(self, model: Forecaster) -> None:
        self.check_model(model.name, model.checkpoint.digest)
        self._check_width(model.architecture.latent_size)
        check_count(0, model.architecture.layers, layer=self.layer)

    def check_model(self, name: str, digest: str) -> None:
        """Refuse another model: by its checkpoint if both are known, and otherwise by its name."""
        if digest and self.model_digest:
            is_other = digest != self.model_digest
        else:  # DeepMind's file names go on after a dash
            is_other = bool(name and self.model) and name.partition(" - ")[0] != self.model
        if is_other:
            other = "other weights of that name" if name == self.model else repr(name)
            raise InputError(
                f"This dictionary was learned on the model {self.model!r}, and means nothing for "
                f"{other}. Learn one with `probe.Dictionary.fit`."
            )

    def _check_width(self, channels: int) -> None:
        if channels != len(self.centre):
            raise InputError(f"This dictionary reads {len(self.centre)} channels, not {channels}.")


def _states(activations: Activations) -> xr.DataArray:
    is_a_path = isinstance(activations, str | os.PathLike)
    return mesh_states(open_activations(activations) if is_a_path else activations)  # type: ignore[arg-type]


def at_layer(states: xr.DataArray, layer: int) -> xr.DataArray:
    layers = np.atleast_1d(states.coords.get("layer", layer)).tolist()
    if layer not in layers:
        raise InputError(f"Expected the activations of layer {layer}, got those of {layers}.")
    return states.sel(layer=layer) if "layer" in states.dims else states


def _parts_of(dataset: xr.Dataset) -> dict[str, Any]:
    check_format("It", dataset.attrs[_MARKER], FORMAT)
    parts: dict[str, Any] = {name: dataset[name].values.astype(np.float32) for name in _ARRAYS}
    parts |= {name: int(dataset.attrs[name]) for name in ("active", "layer")}
    return parts | {name: str(dataset.attrs[name]) for name in ("model", "model_digest", "period")}
