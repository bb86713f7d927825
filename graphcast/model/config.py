"""The architecture and task that a checkpoint declares, under the official field names."""

import math
from dataclasses import dataclass

from graphcast._util.errors import is_count, is_number, refuse_if_any, use_python_numbers
from graphcast._util.identity import pin
from graphcast.graph import Graph, Grid, MultiMesh
from graphcast.model.forcings import FORCINGS

MAX_MESH_SIZE, MAX_LATENT_SIZE, MAX_LAYERS, MAX_HIDDEN_LAYERS = 6, 2048, 128, 8
RADIUS_FRACTIONS = 0.1, 2  # of the longest edge of the finest level
POINTS_PER_NODE = 6.4  # as in GraphCast_small


def mesh_size_for(grid: Grid) -> int:
    """Return the number of refinements that suits the grid."""
    return min(max(round(math.log(grid.size / POINTS_PER_NODE / 10, 4)), 1), MAX_MESH_SIZE)


@dataclass(frozen=True)
class Architecture:
    resolution: float
    mesh_size: int
    latent_size: int
    gnn_msg_steps: int
    hidden_layers: int = 1
    radius_query_fraction_edge_length: float = 0.6
    mesh2grid_edge_normalization_factor: float | None = None

    def __post_init__(self) -> None:
        use_python_numbers(self)
        problems = [
            f"expected 1 to {most:,} {what}, got {value}"
            for what, value, most in (
                ("channels", self.latent_size, MAX_LATENT_SIZE),
                ("processor layers", self.gnn_msg_steps, MAX_LAYERS),
                ("hidden layers", self.hidden_layers, MAX_HIDDEN_LAYERS),
            )
            if not is_count(value, 1, most)
        ]
        radius, (low, high) = self.radius_query_fraction_edge_length, RADIUS_FRACTIONS
        if not is_number(radius, low, high):
            problems.append(f"expected an encoder radius of {low} to {high} edges, got {radius}")
        if not is_number(self.resolution, 0, 180):
            problems.append(f"expected a resolution of 0 to 180°, got {self.resolution}")
        scale = self.mesh2grid_edge_normalization_factor
        if scale is not None and not (is_number(scale) and scale > 0):
            problems.append(f"expected a positive scale for the decoder's edges, got {scale}")
        if not is_count(self.mesh_size, 0, MAX_MESH_SIZE):
            problems.append(f"expected 0 to {MAX_MESH_SIZE} mesh refinements, got {self.mesh_size}")
        refuse_if_any(problems, "This network cannot be built")

    @property
    def layers(self) -> int:
        return self.gnn_msg_steps

    @property
    def mesh(self) -> MultiMesh:
        return MultiMesh.refined(self.mesh_size)

    def graph(self, grid: Grid) -> Graph:
        return Graph(
            grid,
            self.mesh,
            self.radius_query_fraction_edge_length,
            self.mesh2grid_edge_normalization_factor,
        )


pin(
    Architecture,
    "Architecture",
    *("resolution", "mesh_size", "latent_size", "gnn_msg_steps", "hidden_layers"),
    *("radius_query_fraction_edge_length", "mesh2grid_edge_normalization_factor"),
)


@dataclass(frozen=True)
class Task:
    input_variables: tuple[str, ...] = ()
    target_variables: tuple[str, ...] = ()
    forcing_variables: tuple[str, ...] = ()
    pressure_levels: tuple[int, ...] = ()
    input_duration: str = "12h"

    def __post_init__(self) -> None:
        problems = [
            f"the forcing {name} is neither solar radiation nor a time forcing"
            for name in self.forcing_variables
            if name not in FORCINGS
        ]
        if self.input_duration != "12h":
            problems.append(f"expected two input frames (12h), got {self.input_duration}")
        refuse_if_any(problems, "This task cannot be run")

    @property
    def weather_inputs(self) -> tuple[str, ...]:
        """The input variables that the model also predicts."""
        return tuple(name for name in self.input_variables if name in self.target_variables)

    @property
    def static_inputs(self) -> tuple[str, ...]:
        changing = {*self.target_variables, *FORCINGS}
        return tuple(name for name in self.input_variables if name not in changing)


pin(
    Task,
    "Task",
    *("input_variables", "target_variables", "forcing_variables"),
    *("pressure_levels", "input_duration"),
)
