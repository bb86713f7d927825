"""The controls for each kind of change."""

from typing import Any, ClassVar

import numpy as np
import panel as pn
import param

from graphcast import Model, probe
from graphcast.forecast.changes import Change
from graphcast.graph.sphere import Place
from graphcast.weather.variables import describe
from graphcast_explorer.formatting import write_place
from graphcast_explorer.plots.controls import Notice, Part, dropdown, fixed, styled


class Setup(param.Parameterized):
    title: ClassVar[str]
    hint: ClassVar[str]

    def controls(self) -> list[Part]:
        raise NotImplementedError

    def suit(self, model: Model) -> None:
        """Offer what this model has."""

    def change(self, model: Model, place: Place) -> tuple[Change, str]:
        """The change, and how to say it."""
        raise NotImplementedError

    def _select(self, name: str, width: int) -> pn.widgets.Widget:
        return dropdown(self.param[name], width, margin=5)

    def _toggles(self, name: str, label: str) -> list[Part]:
        buttons = styled(
            pn.widgets.CheckButtonGroup, self.param[name], align="center", margin=(5, 0), tight=True
        )
        return [fixed(62, Notice(label, margin="0 4px")), buttons]

    def _offer(self, name: str, options: dict[str, Any], default: Any) -> None:
        if self.param[name].names != options:
            self.param[name].objects = options
            setattr(self, name, default)


class Bumping(Setup):
    title = "Add a bump"
    hint = "Click where to warm or cool the air, and press Run experiment to watch that spread."

    amount: Any = param.Selector(check_on_set=False)
    radius: Any = param.Selector(
        default=1500, objects={f"{km:,} km": km for km in (500, 1000, 1500, 3000)}
    )

    def controls(self) -> list[Part]:
        return [self._select("amount", 225), self._select("radius", 105)]

    def suit(self, model: Model) -> None:
        inputs = model.channels.task.weather_inputs
        name = next(name for name in ("temperature", "2m_temperature", *inputs) if name in inputs)
        unit, sizes = describe(name).quantity.shown, [5, 2, 0.5, -0.5, -2, -5]
        if name.endswith("temperature"):
            labels = [f"{abs(size):g} °C {'warmer' if size > 0 else 'colder'}" for size in sizes]
        else:  # a model without temperature gets a bump of its first input
            spread = float(
                f"{model.channels.statistic('stddev', name).mean() / unit.scale / 10:.1g}"
            )
            sizes = [size * spread for size in sizes]
            labels = [f"{size:+g} {unit.name} {describe(name).label.lower()}" for size in sizes]
        options = {
            label: (name, size * unit.scale) for label, size in zip(labels, sizes, strict=True)
        }
        self._offer("amount", options, options[labels[1]])

    def change(self, model: Model, place: Place) -> tuple[Change, str]:
        label = next(
            label for label, value in self.param.amount.names.items() if value == self.amount
        )
        name, amount = self.amount
        return probe.Bump(
            place, amount, self.radius, name
        ), f"{label} around {write_place(*place, decimals=0)}"


class Silencing(Setup):
    title = "Silence mesh levels"
    hint = (
        "Choose levels whose edges carry no messages, and press Run experiment. Level 0 has the "
        "longest."
    )

    levels: Any = param.ListSelector([], check_on_set=False)

    def controls(self) -> list[Part]:
        return self._toggles("levels", "Levels")

    def suit(self, model: Model) -> None:
        finest = model.architecture.mesh_size
        self._offer("levels", {str(n): n for n in range(finest + 1)}, list(range(max(finest, 1))))

    def change(self, model: Model, place: Place) -> tuple[Change, str]:
        return probe.Silence(tuple(self.levels)), f"{_listed('Level', self.levels)} silenced"


class Skipping(Setup):
    title = "Skip layers"
    hint = "Choose the processor layers to leave out of every step, and press Run experiment."

    layers: Any = param.ListSelector([], check_on_set=False)

    def controls(self) -> list[Part]:
        return self._toggles("layers", "Layers")

    def suit(self, model: Model) -> None:
        last = model.architecture.gnn_msg_steps
        self._offer("layers", {str(n): n for n in range(1, last + 1)}, [(last + 1) // 2])

    def change(self, model: Model, place: Place) -> tuple[Change, str]:
        return probe.Skip(tuple(self.layers)), f"{_listed('Layer', self.layers)} skipped"


class Scaling(Setup):
    title = "Scale a channel"
    hint = (
        "Choose a channel, perhaps one that Probe found on the Layers tab, and press Run "
        "experiment."
    )

    channel: Any = param.Selector(check_on_set=False)
    layer: Any = param.Selector(check_on_set=False)
    factor: Any = param.Selector(
        objects={f"× {n:g}".replace("-", "−"): n for n in (0, 0.5, 2, 5, -1)}
    )
    extent: Any = param.Selector(
        objects={"Everywhere": 0} | {f"Within {km:,} km": km for km in (1000, 2000, 4000)}
    )

    def controls(self) -> list[Part]:
        widths = {"channel": 122, "layer": 132, "factor": 72, "extent": 145}
        return [self._select(name, width) for name, width in widths.items()]

    def suit(self, model: Model) -> None:
        size = model.architecture
        self._offer("channel", {f"Channel {n}": n for n in range(size.latent_size)}, 0)
        layers = {f"after layer {n}": n for n in range(1, size.gnn_msg_steps + 1)}
        self._offer("layer", {"after encoder": 0, **layers}, size.gnn_msg_steps // 2)

    def change(self, model: Model, place: Place) -> tuple[Change, str]:
        where = f" around {write_place(*place, decimals=0)}" if self.extent else ""
        change = probe.Scale(
            self.channel, self.layer, self.factor, place if self.extent else None, self.extent
        )
        return change, f"Channel {self.channel} × {self.factor:g} after layer {self.layer}{where}"


def _listed(noun: str, numbers: list[int]) -> str:
    if not numbers:
        return f"No {noun.lower()}"
    runs = np.split(np.sort(numbers), np.flatnonzero(np.diff(np.sort(numbers)) > 1) + 1)
    spans = (f"{run[0]}–{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
    return f"{noun}{'s' * (len(numbers) > 1)} {', '.join(spans)}"


SETUPS = Bumping, Silencing, Skipping, Scaling
