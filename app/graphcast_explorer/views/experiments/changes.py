"""The settings of each change inside the network."""

from typing import Any

import numpy as np
import param

from graphcast import probe
from graphcast.forecast import Change
from graphcast_explorer.views.experiments.experiment import around
from graphcast_explorer.views.experiments.outcome import Outcome
from graphcast_explorer.views.settings import Given, Offers


class Silencing(Outcome):
    levels: Any = param.ListSelector([], check_on_set=False)

    hint = (
        "Choose the numbers of the mesh levels whose edges carry no messages, and press Run "
        "experiment. Level 0 has the longest edges."
    )

    def offers(self, given: Given) -> Offers:
        finest = given.run.model.architecture.mesh_size
        return {"levels": ({str(n): n for n in range(finest + 1)}, list(range(max(finest, 1))))}

    def change(self, given: Given) -> Change:
        return probe.Silence(tuple(sorted(given.levels)))

    def describe(self, given: Given) -> str:
        return f"{_listed('Level', given.levels)} silenced"

    def reading(self, given: Given, *result: Any) -> dict[str, str]:
        said = super().reading(given, *result)
        if given.run.model.architecture.mesh_size <= 3:
            said["error spread"] = (
                "Even this mesh's shortest edges are near 1,000 km or more, so it hardly needs the "
                "others. Retrained without them, the paper's model was clearly worse up to day 5."
            )
        return said


class Skipping(Outcome):
    layers: Any = param.ListSelector([], check_on_set=False)

    hint = "Choose the numbers of the processor layers to leave out, and press Run experiment."

    def offers(self, given: Given) -> Offers:
        last = given.run.model.architecture.gnn_msg_steps
        return {"layers": ({str(n): n for n in range(1, last + 1)}, [(last + 1) // 2])}

    def change(self, given: Given) -> Change:
        return probe.Skip(tuple(sorted(given.layers)))

    def describe(self, given: Given) -> str:
        return f"{_listed('Layer', given.layers)} skipped"


class Scaling(Outcome):
    channel: Any = param.Selector(check_on_set=False)
    layer: Any = param.Selector(check_on_set=False)
    factor: Any = param.Selector(
        objects={f"× {n:g}".replace("-", "−"): n for n in (0, 0.5, 2, 5, -1)}
    )
    extent: Any = param.Selector(
        objects={"Everywhere": 0} | {f"Within {km:,} km": km for km in (1000, 2000, 4000)}
    )

    hint = (
        "Choose a channel, perhaps one that Probe found on the Layers tab, and press Run "
        "experiment."
    )

    def offers(self, given: Given) -> Offers:
        size = given.run.model.architecture
        layers = {f"after layer {n}": n for n in range(1, size.gnn_msg_steps + 1)}
        return {
            "channel": ({f"Channel {n}": n for n in range(size.latent_size)}, 0),
            "layer": ({"after encoder": 0, **layers}, size.gnn_msg_steps // 2),
        }

    def is_local(self, given: Given) -> bool:
        return bool(given.extent)

    def change(self, given: Given) -> Change:
        place = given.at if given.extent else None
        return probe.Scale(given.channel, given.layer, given.factor, place, given.extent)

    def describe(self, given: Given) -> str:
        where = around(given) if given.extent else ""
        return f"Channel {given.channel} × {given.factor:g} after layer {given.layer}{where}"


def _listed(noun: str, numbers: tuple[int, ...]) -> str:
    if not numbers:
        return f"No {noun.lower()}"
    runs = np.split(np.sort(numbers), np.flatnonzero(np.diff(np.sort(numbers)) > 1) + 1)
    spans = (f"{run[0]}–{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
    return f"{noun}{'s' if len(numbers) > 1 else ''} {', '.join(spans)}"
