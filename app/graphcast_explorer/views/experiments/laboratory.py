"""The classic tests: changes to the weather, each with what theory expects of it."""

from functools import cached_property
from typing import Any, ClassVar

import param

from graphcast import probe
from graphcast.model import Change
from graphcast.weather import WIND, describe
from graphcast_explorer.analysis.experiments import Trial
from graphcast_explorer.analysis.fields import Field
from graphcast_explorer.analysis.outcomes import EffectSummary
from graphcast_explorer.plots.controls import Part, button
from graphcast_explorer.session.state import Session
from graphcast_explorer.views.experiments.experiment import around
from graphcast_explorer.views.experiments.outcome import Outcome
from graphcast_explorer.views.settings import Given, Offers

_BACKGROUNDS = {"On this forecast": "forecast", "On a steady mean": "steady"}
_CLASSIC_STEPS = 20
_MASS = "geopotential mean_sea_level_pressure"


class ClassicTest(Outcome):
    """The defaults of a subclass make the change of its `preset`."""

    preset: ClassVar[probe.Preset]
    needs: ClassVar[tuple[str, ...]] = ()  # model inputs; in each entry, any one name will do

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.first_place = getattr(cls.preset.change, "place", cls.first_place)

    def suits(self, state: Session) -> bool:
        inputs = state.run.model.channels.task.weather_inputs
        return all(set(either.split()) & set(inputs) for either in self.needs)

    def hint(self, given: Given) -> str:
        there = Given(**vars(given) | {"at": given.place or self.first_place})
        how = "pick a place and press" if self.is_local(given) else "press"
        advice = f"Press Classic set-up, or {how} Run experiment."
        return f"{probe.theory_of(self.change(there))} {advice}".strip()

    def is_local(self, given: Given) -> bool:
        return hasattr(self.preset.change, "place")

    def is_scored(self, given: Given) -> bool:
        return False

    def extra_controls(self) -> list[Part]:
        return [self._classic]

    @cached_property
    def _classic(self) -> Part:
        return button("Classic set-up", self.run_the_preset, 120, margin=5)

    def run_the_preset(self) -> None:
        """Run five days at the preset's place, and show the field and lead that suit it."""
        state, preset = self.host.state, self.preset
        shown = {"variable": preset.variable, "level": preset.level}
        with self.host.drawn_once():
            self.stop()
            self.param.update(self.defaults, beside=self.beside)
            self.param.update(at=self.first_place, length=_CLASSIC_STEPS)
            self.close_up = hasattr(preset.change, "place")
            state.param.update({n: v for n, v in shown.items() if v in state.param[n].objects})
            state.follow_until, state.lead = preset.steps, min(preset.steps, state.computed)
            self.start()

    def reading(self, given: Given, field: Field, trial: Trial, summary: EffectSummary) -> str:
        verdicts = [f"{'✓' if found.holds else '✗'} {found}" for found in summary.findings]
        theory = probe.theory_of(self.change(given))
        if verdicts:  # each says what theory expects, so several leave no room for more
            return " ".join(verdicts if verdicts[1:] else [theory, *verdicts]).replace("(-", "(−")
        return f"{theory} {super().reading(given, field, trial, summary)}".strip()


class Bumping(ClassicTest):
    amount: Any = param.Selector(check_on_set=False)
    radius: Any = param.Selector(
        default=1500, objects={f"{km:,} km": km for km in (500, 1000, 1500, 3000)}
    )
    background: Any = param.Selector(objects=_BACKGROUNDS)

    preset = probe.PRESETS["warm bump"]

    def offers(self, given: Given) -> Offers:
        channels = given.run.model.channels
        inputs = channels.task.weather_inputs
        name = next(name for name in ("temperature", "2m_temperature", *inputs) if name in inputs)
        unit, sizes = describe(name).quantity.shown, [5, 2, 0.5, -0.5, -2, -5]
        if name.endswith("temperature"):
            labels = [f"{abs(size):g} °C {'warmer' if size > 0 else 'colder'}" for size in sizes]
        else:  # a model without temperature gets a bump of its first input
            spread = float(f"{channels.statistic('stddev', name).mean() / unit.scale / 10:.1g}")
            sizes = [size * spread for size in sizes]
            labels = [f"{size:+g} {unit.name} {describe(name).label.lower()}" for size in sizes]
        options = {
            label: (name, size * unit.scale) for label, size in zip(labels, sizes, strict=True)
        }
        return {"amount": (options, options[labels[1]])}

    def change(self, given: Given) -> Change:
        name, amount = given.amount
        return probe.Bump(given.at, amount, given.radius, name)

    def describe(self, given: Given) -> str:
        label = next(k for k, value in self.param.amount.names.items() if value == given.amount)
        return label + around(given)

    def is_scored(self, given: Given) -> bool:
        return given.background == "forecast"


class HeatingTest(ClassicTest):
    rate: Any = param.Selector(objects={f"{k:g} °C a day": k for k in (0.1, 0.5, 2)})
    background: Any = param.Selector(default="steady", objects=_BACKGROUNDS)

    preset, close_up_km = probe.PRESETS["tropical heating"], 6400
    needs = ("temperature",)

    def change(self, given: Given) -> Change:
        return probe.Heating(given.at, given.rate)

    def describe(self, given: Given) -> str:
        return f"Heating of {given.rate:g} °C a day{around(given)}"


class Cyclone(ClassicTest):
    depth: Any = param.Selector(default=8, objects={f"{p} hPa deep": p for p in (2, 8, 16)})
    background: Any = param.Selector(default="steady", objects=_BACKGROUNDS)

    preset, close_up_km = probe.PRESETS["cyclone"], 3000
    needs: ClassVar[tuple[str, ...]] = (_MASS, *WIND)

    def change(self, given: Given) -> Change:
        return probe.Vortex(given.at, given.depth)

    def describe(self, given: Given) -> str:
        return f"A low of {given.depth} hPa{around(given)}"


class Adjustment(Cyclone):
    preset = probe.PRESETS["geostrophic adjustment"]
    needs = (_MASS,)

    def change(self, given: Given) -> Change:
        return probe.Vortex(given.at, given.depth, wind=False)

    def describe(self, given: Given) -> str:
        return f"A low without wind{around(given)}"


class WarmerWorld(ClassicTest):
    warming: Any = param.Selector(default=2, objects={f"{k} °C warmer": k for k in (1, 2, 4, 8)})

    preset = probe.PRESETS["warmer world"]
    needs = ("temperature 2m_temperature",)

    def change(self, given: Given) -> Change:
        return probe.Warming(given.warming)

    def describe(self, given: Given) -> str:
        return f"All air {given.warming} °C warmer"


class ButterflyTest(ClassicTest):
    size: Any = param.Selector(
        default=0.001, objects={f"1/{10**n:,} of a 6-hour change": 1 / 10**n for n in range(1, 5)}
    )

    preset, grows_from_tiny = probe.PRESETS["butterfly 0.001"], True

    def change(self, given: Given) -> Change:
        return probe.Butterfly(given.size)

    def describe(self, given: Given) -> str:
        return f"A butterfly of 1/{1 / given.size:,.0f}"
