"""Read and write the JSON file that has a WeatherNext 2 checkpoint's task, sizes and statistics.

It is a tree of nodes under `root`. A node is a `leaf` with a value, a `ref` to one of `objects`, a
`pyref` that names some code, or a list or mapping with `items`. The widths are not read from it,
but from the weights.

A model that is trained here adds its `resolution`. Without one, a model of an official size has
the official grid, and any other takes every grid.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import asdict, fields, replace
from typing import Any

import numpy as np
import xarray as xr

from graphcast.model.channels import Channels, Statistics
from graphcast.model.config import Task
from graphcast.model.networks import weathernext2_names as names
from graphcast.model.networks.official import OFFICIAL
from graphcast.model.networks.weathernext2_architecture import WeatherNext2Architecture
from graphcast.weather.variables import SST, describe

_TRANSFORMER = "num_layers", "num_heads", "attention_k_hop"
_TABLES = {table.name: f"{table.name}_by_level" for table in fields(Statistics)}


def is_weathernext2(weights: Mapping[str, np.ndarray]) -> bool:
    return any(name.startswith(names.NOISE) for name in weights)


def parse(
    content: bytes, weights: Mapping[str, np.ndarray]
) -> tuple[WeatherNext2Architecture, Channels]:
    """Read a configuration. One of another kind raises Python's own errors, such as `KeyError`."""
    document = json.loads(content)
    root = _decoded(document["root"], document["objects"])
    return _architecture(root, weights), _channels(root)


def _architecture(root: dict, weights: Mapping[str, np.ndarray]) -> WeatherNext2Architecture:
    network = root["predictor_kwargs"]["noisy_function_kwargs"]
    encoder, processor = network["points_to_mesh_model_ctor"], network["mesh_model_ctor"]
    latent, hidden = weights[f"{names.Layer(1).up}:w"].shape
    (noise,) = (array for name, array in weights.items() if name.startswith(names.NOISE))
    any_grid = WeatherNext2Architecture(
        0.0,
        network["mesh_num_splits"],
        latent,
        *(processor["transformer_kwargs"][name] for name in _TRANSFORMER),
        hidden,
        weights[names.ENCODER.edge_features].shape[1],
        *noise.shape,
        float(encoder["ball_query_radius_fraction"]),
        float(encoder["deep_gnn_kwargs"].get("aggregate_normalization") or 1),
    )  # type: ignore[call-arg]
    sizes = (design.architecture for design in OFFICIAL.values())
    official = (size.resolution for size in sizes if replace(size, resolution=0) == any_grid)
    return replace(any_grid, resolution=float(root.get("resolution", next(official, 0))))


def _channels(root: dict) -> Channels:
    listed = (root["task"][field.name] for field in fields(Task))
    task = Task(*(tuple(own) if isinstance(own, list) else own for own in listed))  # type: ignore[arg-type]
    used = {*task.input_variables, *task.target_variables, *task.forcing_variables}
    predictor = root["predictor_kwargs"]
    activations = predictor["noisy_function_kwargs"].get("per_var_activation_fns") or {}
    offsets = {name: _sigmoid_offset(*own) for name, own in activations.items() if name in used}
    normaliser, *others = (wrapper["kwargs"] for wrapper in root["predictor_wrappers"])
    tables = [_table(normaliser[key], used) for key in _TABLES.values()]
    for table, neutral in zip(tables, (0.0, 1.0), strict=False):  # a sigmoid needs no scaling
        table.update({name: neutral for name in offsets if name not in table})
    fills = {
        name: _table(own["fill_value"], used)[name].item()
        for own in others
        if "fill_value" in own and (name := own.get("var_to_clean", SST)) in task.weather_inputs
    }
    weights = predictor["fgn_loss_function_kwargs"].get("per_variable_weights") or {}
    by_name = {name: float(weights.get(name, 1)) for name in task.target_variables}
    return Channels(task, Statistics(*tables), fills, offsets, by_name)


def _sigmoid_offset(_wrapper: str, arguments: dict[str, Any]) -> float:
    if arguments["activation_fn"] != "sigmoid":
        raise ValueError(f"the activation {arguments['activation_fn']} is no sigmoid")
    return float(arguments["input_offset"])


def _table(node: dict, used: set[str]) -> xr.Dataset:
    variables, levels = node["data"]["data_vars"], node["data"]["coords"].get("level")
    return xr.Dataset(
        {name: (own["dims"], own["data"]) for name, own in variables.items() if name in used},
        {"level": levels["data"]} if levels else {},
    )


def _decoded(node: dict, objects: dict) -> Any:
    match node["type"]:
        case "leaf":
            return node["value"]
        case "ref":
            return _decoded(objects[node["key"]], objects)
        case "pyref":
            return node["name"]
        case {"name": "list" | "tuple"}:
            return [_decoded(item, objects) for _, item in node["items"]]
        case _:  # a label is like Attr(name='task')
            return {
                re.sub(r"^.*?'|'\)$", "", key): _decoded(v, objects) for key, v in node["items"]
            }


def written(architecture: WeatherNext2Architecture, channels: Channels) -> str:
    """Return the text of a file with the entries that `parse` reads."""
    sigmoids = {
        name: ["shifted_activation", {"activation_fn": "sigmoid", "input_offset": offset}]
        for name, offset in channels.sigmoid_offsets.items()
    }
    network = {
        "mesh_num_splits": architecture.mesh_num_splits,
        "per_var_activation_fns": sigmoids,
        "points_to_mesh_model_ctor": {
            "ball_query_radius_fraction": architecture.radius_fraction,
            "deep_gnn_kwargs": {"aggregate_normalization": architecture.encoder_divisor},
        },
        "mesh_model_ctor": {"transformer_kwargs": {n: vars(architecture)[n] for n in _TRANSFORMER}},
    }
    loss = {
        "per_variable_weights": {name: channels.loss_weight(name) for name in channels.outputs},
        "vars_with_nan_targets": [n for n in channels.outputs if describe(n).only == "near storms"],
    }
    tables = vars(channels.statistics).items()
    wrappers = [{_TABLES[name]: {"data": table.to_dict()} for name, table in tables}]
    wrappers += [
        {"fill_value": {"data": xr.Dataset({name: fill}).to_dict()}, "var_to_clean": name}  # type: ignore[dict-item]
        for name, fill in channels.fills.items()
    ]
    root = {
        "task": asdict(channels.task),
        "resolution": architecture.resolution,
        "predictor_kwargs": {"noisy_function_kwargs": network, "fgn_loss_function_kwargs": loss},
        "predictor_wrappers": [{"kwargs": wrapper} for wrapper in wrappers],
    }
    return json.dumps({"root": _encoded(root), "objects": {}}) + "\n"


def _encoded(value: Any) -> dict:
    if isinstance(value, dict):
        kind, items = "dict", [(f"Key(key={key!r})", own) for key, own in value.items()]
    elif isinstance(value, list | tuple):
        kind, items = "list", [(f"Index(index={n})", own) for n, own in enumerate(value)]
    else:
        return {"type": "leaf", "value": value}
    named = {"type": "pyref", "module": "builtins", "name": kind}
    return {"type": named, "items": [[label, _encoded(own)] for label, own in items]}
