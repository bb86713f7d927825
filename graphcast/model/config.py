"""The task that a checkpoint declares, and the limits on the size of any network."""

import math
from dataclasses import dataclass

from graphcast._util.errors import refuse_if_any
from graphcast._util.identity import pin
from graphcast.graph import Grid, MultiMesh
from graphcast.model.forcings import FORCINGS

MAX_MESH_SIZE, MAX_LATENT_SIZE, MAX_LAYERS = 6, 2048, 128
POINTS_PER_NODE = 6.4  # as in GraphCast_small


def mesh_size_for(grid: Grid) -> int:
    """Return the number of refinements that suits the grid."""
    return min(max(round(math.log(grid.size / POINTS_PER_NODE / 10, 4)), 1), MAX_MESH_SIZE)


def spacing_for(mesh: MultiMesh) -> float:
    """Return the spacing in degrees of a regular grid that suits the mesh."""
    return 180 / round(math.sqrt(len(mesh.nodes) * POINTS_PER_NODE / 2))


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
