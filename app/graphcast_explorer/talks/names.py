"""The names that a talk can put in braces, and their values for the model and data in view."""

import re
from collections.abc import Callable
from functools import partial

from graphcast._util import write_time
from graphcast.weather import STEP
from graphcast_explorer.session.catalogue import DEMO_MODELS
from graphcast_explorer.session.run import Run
from graphcast_explorer.session.state import Session

BRACED = re.compile(r"\{\s*(\w+)(?::([., '’]?))?\}")  # after a colon comes what groups the digits
TRUTH_STEPS = 20
_QUICK_WEIGHTS, _QUICK_POINTS = 2_000_000, 10_000


def _truth_hours(run: Run) -> int:
    steps = int((run.data.weather.time.values[-1] - run.init) // STEP)
    return 6 * max(1, min(steps, TRUTH_STEPS))


def _quick_members(run: Run) -> int:
    """Return the members that a tour runs unasked: none unless the model and grid are small."""
    is_small = run.model.checkpoint.parameter_count < _QUICK_WEIGHTS
    return 8 if is_small and run.grid.size < _QUICK_POINTS else 0


def _field(name: str, level: int, run: Run) -> str:
    """Return the link's words for a field at the nearest level, or "" if the model lacks it."""
    if name not in run.layout:
        return ""
    levels = run.model.channels.task.pressure_levels
    return f"variable={name}&level={min(levels, key=lambda own: abs(own - level))}"


def _rival(run: Run) -> str:
    """Return the link's word for another demo model, or "" on any weather but the demo's."""
    others = (name for name in DEMO_MODELS if run.data.is_demo and name != run.model.name)
    return f"rival={name}" if (name := next(others, None)) else ""


NUMBERS: dict[str, Callable[[Run], int]] = {
    "inputs": lambda run: run.model.channels.input_width,
    "outputs": lambda run: run.model.channels.output_width,
    "points": lambda run: run.grid.size,
    "weights": lambda run: run.model.checkpoint.parameter_count,
    "nodes": lambda run: len(run.model.architecture.mesh.nodes),
    "edges": lambda run: len(run.model.architecture.mesh.all_edges[0]),
    "levels": lambda run: run.model.architecture.mesh.refinements + 1,
    "channels": lambda run: run.model.architecture.latent_size,
    "layers": lambda run: run.model.architecture.layers,
    "heads": lambda run: run.model.architecture.heads,
    "noise": lambda run: run.model.architecture.noise_size,
    "early_layer": lambda run: min(3, run.model.architecture.layers),
    "decoder": lambda run: run.model.architecture.layers + 1,
    "output": lambda run: run.model.architecture.layers + 2,
    "truth_hours": _truth_hours,
    "quick_members": _quick_members,
}
LABELS: dict[str, Callable[[Session], str]] = {
    "model": lambda state: state.model,
    "data": lambda state: state.data,
    "init": lambda state: write_time(state.init),
}
PARTS_OF_LINKS: dict[str, Callable[[Run], str]] = {
    "height": partial(_field, "geopotential", 500),
    "temperature": partial(_field, "temperature", 500),
    "humidity": partial(_field, "specific_humidity", 700),
    "wind": partial(_field, "v_component_of_wind", 300),
    "rival": _rival,
}
IN_TEXT, IN_LINKS = (*NUMBERS, *LABELS), (*NUMBERS, *PARTS_OF_LINKS)


def fill_text(text: str, state: Session) -> str:
    def value(braced: re.Match[str]) -> str:
        name, separator = braced[1], "," if braced[2] is None else braced[2]
        if not state.run:
            return "…"
        if name in LABELS:
            return LABELS[name](state)
        return f"{NUMBERS[name](state.run):,}".replace(",", separator.replace(" ", "\u202f"))

    return BRACED.sub(value, text)


def fill_link(link: str, run: Run) -> str:
    return BRACED.sub(lambda braced: str((NUMBERS | PARTS_OF_LINKS)[braced[1]](run)), link)
