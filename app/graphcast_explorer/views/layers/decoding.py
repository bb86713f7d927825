"""The forecast as it forms: each layer's state, sent through the decoder."""

import holoviews as hv

from graphcast_explorer.analysis.inspection import Inspection
from graphcast_explorer.analysis.lenses import EarlyForecasts, early_forecasts
from graphcast_explorer.analysis.picture import Picture
from graphcast_explorer.plots.surface import Scene
from graphcast_explorer.style import ACCENT, MUTED, PERSISTENCE
from graphcast_explorer.views.layers.lens import Lens, LensCall, after, layer_axis
from graphcast_explorer.views.settings import Given

_LOOKS = {
    "Against the truth": {"color": ACCENT, "line_width": 3},
    "Persistence": {"color": PERSISTENCE, "line_width": 2},
    "Against the last layer": {"color": MUTED, "line_width": 2, "line_dash": "dashed"},
}


class Decoding(Lens):
    reads_a_field = True

    def question(self, given: Given, inspection: Inspection) -> LensCall:
        return early_forecasts, given.variable, given.level

    def scene(self, given: Given, inspection: Inspection, measured: EarlyForecasts) -> Scene:
        title = f"{measured.label}, decoded {after(given.stage)}"
        return Scene(
            Picture(measured.changes[given.stage], given.run.grid, measured.scale, title),
            "What the model would forecast if it stopped here. Its decoder was trained on the "
            "last layer alone.",
        )

    def draw_charts(self, given: Given, measured: EarlyForecasts) -> None:
        self.update(self._draw_chart, measured)
        self._chart.point_at(given.stage)

    def _draw_chart(self, measured: EarlyForecasts) -> None:
        errors = measured.errors
        self._chart.draw(
            [
                hv.Curve(errors[name], "layer", "rmse", label=name).opts(**look)
                for name, look in _LOOKS.items()
                if name in errors
            ],
            title="Error by depth",
            ylabel=f"RMSE ({measured.scale.units})",
            ylim=(0, 1.35 * max(values.max() for values in errors.values())),
            legend_position="top_right",
            **layer_axis(len(measured.changes)),
        )
