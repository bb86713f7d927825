"""The sizes and tasks of DeepMind's models, which are known without their weights."""

from dataclasses import dataclass

import torch

from graphcast.graph.borderline import OFFICIAL_RADIUS_FRACTION
from graphcast.model.channels import Columns
from graphcast.model.config import Task
from graphcast.model.forcings import FORCINGS, SUN
from graphcast.model.hardware.cost import StepCost
from graphcast.model.networks.graphcast_architecture import GraphCastArchitecture
from graphcast.model.networks.interface import Architecture
from graphcast.model.networks.weathernext2_architecture import WeatherNext2Architecture
from graphcast.weather.variables import CYCLONE_FIELDS, SIX_HOURLY, SST, STATICS, WINDS_AT_100_M

SURFACE = (
    "2m_temperature",
    "mean_sea_level_pressure",
    "10m_v_component_of_wind",
    "10m_u_component_of_wind",
    SIX_HOURLY,
)
ALOFT = (
    "temperature",
    "geopotential",
    "u_component_of_wind",
    "v_component_of_wind",
    "vertical_velocity",
    "specific_humidity",
)
LEVELS_13 = (50, 100, 150, 200, 250, 300, 400, 500, 600, 700, 850, 925, 1000)
LEVELS_37 = (
    *(1, 2, 3, 5, 7, 10, 20, 30, 50, 70),
    *range(100, 250, 25),
    *range(250, 750, 50),
    *range(750, 1001, 25),
)


@dataclass(frozen=True)
class Design:
    """A model without its weights and statistics."""

    architecture: Architecture
    columns: Columns

    def cost(self, dtype: torch.dtype) -> StepCost:
        return self.architecture.cost(self.architecture.grid.size, self.columns.output_width, dtype)


def _graphcast(resolution: float, mesh: int, levels: tuple[int, ...], takes_rain: bool) -> Design:
    known = *SURFACE, *ALOFT, *FORCINGS, *STATICS
    inputs = tuple(name for name in known if takes_rain or name != SIX_HOURLY)
    return Design(
        GraphCastArchitecture(resolution, mesh, 512, 16, 1, OFFICIAL_RADIUS_FRACTION, 0.618),
        Columns(Task(inputs, (*SURFACE, *ALOFT), FORCINGS, levels)),
    )


def _weathernext2(architecture: WeatherNext2Architecture, *extra: str) -> Design:
    state = *ALOFT, *(name for name in SURFACE if name != SIX_HOURLY), SST, *extra
    clocks = tuple(name for name in FORCINGS if name != SUN)
    targets = *state, SIX_HOURLY, *CYCLONE_FIELDS
    return Design(
        architecture, Columns(Task((*state, *STATICS, *clocks), targets, clocks, LEVELS_13))
    )


_FULL_SIZE = WeatherNext2Architecture(0.25, 6, 768, 24, 6, 32, 3072, encoder_divisor=4.0)
OFFICIAL = {
    "small": _graphcast(1.0, 5, LEVELS_13, takes_rain=True),
    "operational": _graphcast(0.25, 6, LEVELS_13, takes_rain=False),
    "graphcast": _graphcast(0.25, 6, LEVELS_37, takes_rain=True),
    "weathernext2-mini": _weathernext2(WeatherNext2Architecture(1.0, 5, 512, 16, 4, 16, 2048)),
    "weathernext2": _weathernext2(_FULL_SIZE, *WINDS_AT_100_M),
    "weathernext-cyclones": _weathernext2(_FULL_SIZE),
}
