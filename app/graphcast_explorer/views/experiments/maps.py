"""An experiment's maps, by the names of their panels."""

from dataclasses import replace

import numpy as np

from graphcast._util import write_time
from graphcast.graph import Place
from graphcast.weather import LEAD, STEP, format_lead
from graphcast_explorer.analysis.experiments import ExperimentMaps, Response
from graphcast_explorer.analysis.fields import Field, blank
from graphcast_explorer.analysis.outcomes import EffectSummary
from graphcast_explorer.analysis.picture import Picture
from graphcast_explorer.session.run import Run
from graphcast_explorer.views.experiments.experiment import marked

_RUNS = "control", "experiment"
_SHORTEST_ARROW = 0.3


def start(run: Run, field: Field | None, mark: Place | None) -> dict[str, Picture]:
    main = blank(run, "Working…")
    if field:
        main = field.picture(
            field.initial, f"{field.label}: initial state at {write_time(run.init)}"
        )
    return {"difference": marked(main, mark, False)}


def responses(
    field: Field,
    mark: Place | None,
    shown: ExperimentMaps,
    summary: EffectSummary,
    change: str,
    moved: bool,
) -> dict[str, Picture]:
    run, lead = field.run, format_lead(shown.lead)

    def picture(response: Response | None, title: str) -> Picture:
        if response is None:
            return replace(blank(run, "The simulator's response ends earlier"), scale=summary.scale)
        values = response.values / field.variable.quantity.shown.scale
        wind = _arrows(response.wind, summary.full_wind)
        return marked(Picture(values, run.grid, summary.scale, title, wind=wind), mark, moved)

    pictures = {n: field.picture(v, n.title()) for n, v in zip(_RUNS, shown.runs, strict=True)}
    if summary.shows_the_simulator:
        alike = summary.correlation
        match = np.nan if alike is None else alike.reindex({LEAD: [shown.lead * STEP]}).item()
        score = (
            f": correlation {match:z.2f}".replace("-", "−") if np.isfinite(match) else f", {lead}"
        )
        pictures["simulator"] = picture(shown.simulator, f"The simulator's response{score}")
        title = f"The network's response, {lead}"
    else:
        title = f"{change}: difference at {run.when(shown.lead)}"
    return pictures | {"difference": picture(shown.network, title)}


def _arrows(wind: np.ndarray | None, full: float) -> np.ndarray | None:
    """Return arrows whose length grows as the root of the speed, without the faintest."""
    if wind is None or not full:
        return None
    length = np.sqrt(np.linalg.norm(wind, axis=1, keepdims=True) / full)
    return wind / full / np.where(length < _SHORTEST_ARROW, np.nan, length)
