"""The settings of each change inside the network."""

from typing import Any

import numpy as np
import param

from graphcast import probe
from graphcast._util import write_time
from graphcast.model import Change
from graphcast.weather import HOUR
from graphcast_explorer.analysis.features import KNOWN, Study, look_up
from graphcast_explorer.session.run import Run
from graphcast_explorer.session.state import Session
from graphcast_explorer.views.experiments.experiment import around
from graphcast_explorer.views.experiments.outcome import Outcome
from graphcast_explorer.views.figure import Unready
from graphcast_explorer.views.settings import Given, Offers

_FACTORS = {f"× {n:g}".replace("-", "−"): n for n in (0, 0.5, 2, 5, -1)}
_EXTENTS = {"Everywhere": 0} | {f"Within {km:,} km": km for km in (1000, 2000, 4000)}
_HOURS_APART = 120, 240, 72, 24, 6, -6, -24, -72, -120, -240  # the first on offer is the default


class Silencing(Outcome):
    levels: Any = param.ListSelector([], check_on_set=False)

    advice = (
        "Choose the numbers of the mesh levels whose edges carry no messages, and press Run "
        "experiment. Level 0 has the longest edges. Retrained with the shortest alone, the "
        "paper's model was clearly worse up to day 5."
    )

    def suits(self, state: Session) -> bool:
        return state.run.model.architecture.has_messages

    def offers(self, given: Given) -> Offers:
        finest = given.run.model.architecture.mesh.refinements
        return {"levels": ({str(n): n for n in range(finest + 1)}, list(range(max(finest, 1))))}

    def change(self, given: Given) -> Change:
        return probe.Silence(tuple(sorted(given.levels)))

    def describe(self, given: Given) -> str:
        return f"{_listed('Level', given.levels)} silenced"


class Skipping(Outcome):
    layers: Any = param.ListSelector([], check_on_set=False)

    advice = "Choose the numbers of the processor layers to leave out, and press Run experiment."

    def offers(self, given: Given) -> Offers:
        last = given.run.model.architecture.layers
        return {"layers": ({str(n): n for n in range(1, last + 1)}, [(last + 1) // 2])}

    def change(self, given: Given) -> Change:
        return probe.Skip(tuple(sorted(given.layers)))

    def describe(self, given: Given) -> str:
        return f"{_listed('Layer', given.layers)} skipped"


class Regional(Outcome):
    """A subclass has the setting `extent`, which confines the change to around the place."""

    def is_local(self, given: Given) -> bool:
        return bool(given.extent)

    def region(self, given: Given) -> dict[str, Any]:
        return {"place": given.at, "radius_km": given.extent} if given.extent else {}

    def where(self, given: Given) -> str:
        return around(given) if given.extent else ""


class Scaling(Regional):
    channel: Any = param.Selector(check_on_set=False)
    layer: Any = param.Selector(check_on_set=False)
    factor: Any = param.Selector(objects=_FACTORS)
    extent: Any = param.Selector(objects=_EXTENTS)

    advice = (
        "Choose a channel, perhaps one that Probe found on the Layers tab, and press Run "
        "experiment."
    )

    def offers(self, given: Given) -> Offers:
        size = given.run.model.architecture
        return {
            "channel": ({f"Channel {n}": n for n in range(size.latent_size)}, 0),
            "layer": (_layers(given), size.layers // 2),
        }

    def change(self, given: Given) -> Change:
        return probe.Scale(given.channel, given.layer, given.factor, **self.region(given))

    def describe(self, given: Given) -> str:
        scaled = f"Channel {given.channel} × {given.factor:g}"
        return f"{scaled} after layer {given.layer}{self.where(given)}"


class Steering(Regional):
    feature: Any = param.Selector(check_on_set=False)
    factor: Any = param.Selector(default=2, objects=_FACTORS)
    extent: Any = param.Selector(objects=_EXTENTS)

    advice = (
        "Choose a feature, perhaps one that Features found on the Layers tab, and press Run "
        "experiment. It is multiplied wherever it fires, in every step."
    )
    no_effect = "Nothing changes, because the feature never fires where it is steered."

    def offers(self, given: Given) -> Offers:
        return {"feature": ({f"Feature {n}": n for n in range(Study(given.run.pairing).size)}, 0)}

    def suits(self, state: Session) -> bool:
        return bool(state.run.pairing.dictionary) or Study(state.run.pairing).is_possible

    def load(self, given: Given) -> dict[str, Any]:
        pairing = given.run.pairing
        if not (pairing.dictionary or pairing in KNOWN or self.require(look_up, pairing)):
            there = self.link("Go to Features", {"tab": "Layers", "lens": "Features"})
            raise Unready("This model has no features yet. They can be learned in Layers.", there)
        return super().load(given)

    def change(self, given: Given) -> Change:
        unread: Any = None  # a job fills in the dictionary
        return probe.Steer(unread, given.feature, given.factor, **self.region(given))

    def describe(self, given: Given) -> str:
        return f"Feature {given.feature} × {given.factor:g}{self.where(given)}"


class Patching(Regional):
    part: Any = param.Selector(objects={"Mesh": "mesh", "Grid": "grid", "Both": "both"})
    layer: Any = param.Selector(check_on_set=False)
    hours: Any = param.Selector(check_on_set=False, doc="From the initial time to the other date.")
    extent: Any = param.Selector(objects=_EXTENTS)
    every_step = param.Boolean(label="Every step")

    advice = (
        "Choose another date, and press Run experiment. Its latent state takes the place of this "
        "date's, which shows how much of the forecast travels that way."
    )

    def suits(self, state: Session) -> bool:
        return bool(_other_dates(state.run))

    def offers(self, given: Given) -> Offers:
        run, known = given.run, _other_dates(given.run) or [0]
        dates = {f"of {write_time(run.init + n * HOUR)}": n for n in sorted(known)}
        last = run.model.architecture.layers
        return {"layer": (_layers(given), last // 2), "hours": (dates, known[0])}

    def hides(self, given: Given) -> set[str]:
        return super().hides(given) | ({"layer"} if given.part == "grid" else set())

    def change(self, given: Given) -> Change:
        layer = None if given.part == "grid" else given.layer
        source, steps = given.run.init + given.hours * HOUR, None if given.every_step else 1
        return probe.Patch(source, layer, given.part, steps=steps, **self.region(given))

    def describe(self, given: Given) -> str:
        part = "Mesh and grid" if given.part == "both" else given.part.title()
        date = write_time(given.run.init + given.hours * HOUR).removesuffix(" UTC")
        return f"{part} of {date}{self.where(given)}"

    def reading(self, given: Given, *result: Any) -> str:
        when = "every" if given.every_step else "the first"
        after = "" if given.part == "grid" else f", after layer {given.layer}"
        return f"It was patched in {when} step{after}. {super().reading(given, *result)}"


def _other_dates(run: Run) -> list[int]:
    return [hours for hours in _HOURS_APART if run.init + hours * HOUR in run.pairing.times]


def _layers(given: Given) -> dict[str, int]:
    last = given.run.model.architecture.layers
    return {"after encoder": 0} | {f"after layer {n}": n for n in range(1, last + 1)}


def _listed(noun: str, numbers: tuple[int, ...]) -> str:
    if not numbers:
        return f"No {noun.lower()}"
    runs = np.split(np.sort(numbers), np.flatnonzero(np.diff(np.sort(numbers)) > 1) + 1)
    spans = (f"{run[0]}–{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
    return f"{noun}{'s' if len(numbers) > 1 else ''} {', '.join(spans)}"
