"""Draw what a score hides, in a panel for each lead: spectra and rank histograms."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from graphcast._util.errors import InputError
from graphcast.plot import canvas
from graphcast.plot.choices import Lead, at_level, pick
from graphcast.plot.evaluations import Scored, evaluated, narrowed, notes_of
from graphcast.verify.display import ShownRanks, shown_power
from graphcast.verify.evaluation import Evaluation
from graphcast.verify.metrics.spectra import MIDDLE_LATITUDES
from graphcast.verify.regions import Region, region_title
from graphcast.weather.grids import MEMBER
from graphcast.weather.opening import Sources
from graphcast.weather.times import LEAD, format_lead
from graphcast.weather.variables import field_name, presented

Leads = Lead | Sequence[Lead] | None


def spectrum(
    evaluation: Scored,
    variable: str,
    *,
    level: int | None = None,
    lead: Leads = None,
    latitudes: tuple[float, float] = MIDDLE_LATITUDES,
    truth: Sources | None = None,
    ax: canvas.Panels | None = None,
) -> Figure:
    """Draw the zonal power spectra of a forecast, its truth and its error.

    Args:
        evaluation: An `Evaluation`, or a forecast to compare with `truth`.
        variable: A variable's long or short name, or a derived field.
        level: The pressure level in hPa, if there are several.
        lead: A lead such as "3D", or a list of them with a panel each. The default is the last.
        latitudes: The band to average over in both hemispheres, in degrees from the equator.
        truth: Anything that `open_weather` takes, if `evaluation` is a forecast.
        ax: An Axes for each lead, or one to divide. The default is a new figure.

    Returns:
        The figure.
    """
    own, field, chosen = _one_field(evaluation, truth, variable, level, lead)
    name = str(field.name)
    unit = presented(name, str(field.attrs.get("units", ""))).quantity.shown
    power, level = at_level(shown_power(own.spectra(latitudes)[name], unit), level)
    labels = {"forecast": "ensemble mean"} if MEMBER in field.dims else {}
    where, signals = f"{latitudes[0]:g}–{latitudes[1]:g}° N and S", power.signal.values.tolist()
    panels = by_lead(power, chosen, ax, field_name(name, level))
    for axes, then, title in panels:
        for signal, colour in zip(signals, canvas.line_colours(signals), strict=True):
            rows = then.sel(signal=signal).transpose("estimate", ...).values
            canvas.band(axes, then.wavelength_km.values, rows, colour, labels.get(signal, signal))
        axes.set(xscale="log", yscale="log")
        axes.xaxis.set_inverted(True)
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
        axes.xaxis.set(major_formatter="{x:,g}", minor_formatter="")
        canvas.describe(axes, *title, x=f"Wavelength at {where} (km)", y=power.label)
    canvas.legend(panels[0][0])
    return canvas.finish(axes, notes_of(own))


def ranks(
    evaluation: Scored,
    variable: str,
    *,
    level: int | None = None,
    lead: Leads = None,
    region: Region = "global",
    truth: Sources | None = None,
    ax: canvas.Panels | None = None,
) -> Figure:
    """Draw an ensemble's rank histogram, which follows the dashed line if it is calibrated.

    Args:
        evaluation: An `Evaluation`, or an ensemble to compare with `truth`.
        variable: A variable's long or short name, or a derived field.
        level: The pressure level in hPa, if there are several.
        lead: A lead such as "3D", or a list of them with a panel each. The default is the last.
        region: A region's name, or a box (south, north, west, east) in degrees.
        truth: Anything that `open_weather` takes, if `evaluation` is an ensemble.
        ax: An Axes for each lead, or one to divide. The default is a new figure.

    Returns:
        The figure.
    """
    own, field, chosen = _one_field(evaluation, truth, variable, level, lead)
    name = str(field.name)
    by_rank, level = at_level(own.ranks(region)[name].sel({LEAD: np.unique(chosen)}), level)
    shown = ShownRanks.of(by_rank)
    for axes, then, (what, when) in by_lead(shown.shares, chosen, ax, field_name(name, level)):
        axes.bar(then["rank"], then, color=canvas.BLUE)
        axes.axhline(shown.calibrated, color=canvas.INK, linestyle="--", linewidth=1)
        axes.set_ylim(0, shown.top)
        axes.locator_params("x", integer=True)
        title = what, f"{region_title(region)}, {when}"
        canvas.describe(axes, *title, x=shown.x_label, y=shown.y_label)
    return canvas.finish(axes, notes_of(own))


def by_lead(
    values: xr.DataArray, leads: Sequence[np.timedelta64], ax: canvas.Panels | None, label: str
) -> list[tuple[Axes, xr.DataArray, tuple[str, str]]]:
    """Return a panel for each lead, all on one vertical scale, with its values and its title."""
    row = canvas.panels(ax, (1.5 + 3.5 * len(leads), 3.6), columns=len(leads))
    for axes in row:
        canvas.as_chart(axes)
        if axes is not row[0] and not axes.get_shared_y_axes().joined(axes, row[0]):
            axes.sharey(row[0])
    return [
        (axes, values.sel({LEAD: lead}), (label, format_lead(lead)))
        for axes, lead in zip(row, leads, strict=True)
    ]


def _one_field(
    given: Scored, truth: Sources | None, variable: str, level: int | None, lead: Leads
) -> tuple[Evaluation, xr.DataArray, list[np.timedelta64]]:
    """Return the evaluation of one field, that field of the forecast, and the chosen leads."""
    if not isinstance(evaluation := evaluated(given, truth), Evaluation):
        raise InputError("Expected an Evaluation, or a forecast with truth=, but got scores.")
    evaluation = narrowed(evaluation, variable, level)
    (field,) = evaluation.aligned.forecast.values()
    leads = field[LEAD]
    wanted = list(lead) if np.ndim(lead) else [] if lead is None else [lead]  # type: ignore[arg-type]
    return evaluation, field, [leads.values[pick(leads, w, "lead")] for w in wanted or leads[-1:]]
