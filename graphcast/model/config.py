"""What a checkpoint says about itself. Field names are those of the official format."""

from dataclasses import dataclass

from graphcast._util.errors import refuse_if_any
from graphcast.graph import Graph, Grid, MultiMesh
from graphcast.model.forcings import FORCINGS

MAX_MESH_SIZE = 6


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
        problems = [
            f"expected {name} of at least 1, got {getattr(self, name)}"
            for name in ("latent_size", "gnn_msg_steps", "hidden_layers")
            if getattr(self, name) < 1
        ]
        if not 0 <= self.mesh_size <= MAX_MESH_SIZE:
            problems.append(f"expected 0 to {MAX_MESH_SIZE} mesh refinements, got {self.mesh_size}")
        refuse_if_any(problems, "This network cannot be built")

    def graph(self, grid: Grid) -> Graph:
        return Graph(
            grid,
            MultiMesh.refined(self.mesh_size),
            self.radius_query_fraction_edge_length,
            self.mesh2grid_edge_normalization_factor,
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
            f"the forcing {name} is neither the sun nor a clock"
            for name in self.forcing_variables
            if name not in FORCINGS
        ]
        if self.input_duration != "12h":
            problems.append(f"expected two input frames (12h), got {self.input_duration}")
        refuse_if_any(problems, "This task cannot be run")

    @property
    def weather_inputs(self) -> tuple[str, ...]:
        """The inputs that the model also predicts."""
        return tuple(name for name in self.input_variables if name in self.target_variables)

    @property
    def static_inputs(self) -> tuple[str, ...]:
        changing = {*self.target_variables, *FORCINGS}
        return tuple(name for name in self.input_variables if name not in changing)
