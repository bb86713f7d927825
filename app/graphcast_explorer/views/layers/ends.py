"""The stages on the grid, before and after the mesh, which look the same through any lens."""

import numpy as np

from graphcast.plot import BRIGHTNESS, ColourScale
from graphcast_explorer.analysis.fields import blank, field_label
from graphcast_explorer.analysis.inspection import Inspection
from graphcast_explorer.analysis.picture import Picture
from graphcast_explorer.plots.surface import Scene


def inputs(inspection: Inspection, name: str, level: int) -> Scene:
    run = inspection.run
    variable, label = field_label(run, name, level)
    values = inspection.before(name, level)
    if values is None:
        return Scene(
            blank(run, f"{label} is not an input"), "This model predicts it without being told it."
        )
    shown = variable.for_display(values)
    return Scene(
        Picture(shown, run.grid, ColourScale.of_field(variable, shown), f"{label} going in"),
        f"One of the {run.model.channels.input_width} numbers that each grid point brings.",
    )


def decoder(inspection: Inspection) -> Scene:
    sizes = inspection.trace.decoder_response.values.mean(axis=2).ravel()
    scale = ColourScale.spanning(0, np.percentile(sizes[::7], 99.5), BRIGHTNESS, "response")
    return Scene(
        Picture(sizes, inspection.run.grid, scale, "Response of the decoder's messages", "#ffffff"),
        "Back on the grid: bright points are those whose three messages respond most to the "
        "weather.",
    )


def output(inspection: Inspection, name: str, level: int) -> Scene:
    run = inspection.run
    variable, label = field_label(run, name, level)
    before, shown = inspection.before(name, level), variable.quantity.shown
    change = (inspection.after(name, level) - (0 if before is None else before)) / shown.scale
    title = f"{label} coming out" if before is None else f"{label}, 6-hour change"
    reading = (
        "This is not an input, so the network predicts the value itself."
        if before is None
        else "The network predicts the change, which is added to the last frame."
    )
    return Scene(
        Picture(change, run.grid, ColourScale.about_zero(change, shown.name), title), reading
    )
