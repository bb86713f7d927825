"""What all figures share: their axes, their words, and the notes at their foot."""

import textwrap
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from graphcast._util.errors import InputError
from graphcast.plot.scales import MISSING, ColourScale
from graphcast.weather.opening import CALIBRATION
from graphcast.weather.origin import CREDIT, lines_of

Panels = Axes | Sequence[Axes] | np.ndarray
INK, GREY, BLUE, RED, ORANGE = "#17233b", "#5b677d", "#1f5fd6", "#d6336c", "#e0801a"
_KNOWN_LINES = {"truth": INK, "baseline": INK, "control": GREY, "error": RED}
_KNOWN_LINES |= {"forecast": BLUE, "persistence": ORANGE, "climatology": "#8893a7"}
_OTHER_LINES = BLUE, "#2b9a66", RED, "#7c5cd6", "#0f9bb0", "#8c564b", ORANGE
_FOOT, _FOOT_POINTS = "notes", 7
_LETTER = 0.55  # of the font's size, on average


def panels(
    ax: Panels | None, size: tuple[float, float], rows: int = 1, columns: int = 1
) -> list[Axes]:
    """Return the axes to draw in: those given, parts of the one given, or a new figure's."""
    if ax is None:
        from matplotlib import pyplot  # which chooses a backend, and a server needs none

        figure = pyplot.figure(figsize=size, layout="compressed")
        return list(figure.subplots(rows, columns, squeeze=False).flat)
    given, count = list(np.ravel(np.asarray(ax, object))), rows * columns
    if all(isinstance(one, Axes) for one in given):
        if len(given) == count:
            return given
        if len(given) == 1 and (room := given[0].get_subplotspec()):
            parts = [given[0].figure.add_subplot(part) for part in room.subgridspec(rows, columns)]
            given[0].remove()
            return parts
    several = f"{count} Axes, or one subplot to divide," if count > 1 else "one Axes"
    raise InputError(f"Expected {several} for ax, got {len(given)} {type(ax).__name__}.")


def describe(ax: Axes, *title: str, x: str = "", y: str = "") -> None:
    """Give the axes a title, of lines that are wrapped to its width, and labels."""
    lines = _wrapped(title, inches_across(ax), matplotlib.rcParams["font.size"])
    ax.set_title("\n".join(lines), fontsize="medium", parse_math=False)
    ax.set_xlabel(x, parse_math=False)
    ax.set_ylabel(y, parse_math=False)


def caption(ax: Axes, *lines: str, below: float = 20) -> None:
    """Write small lines under a map. An axis label would not do, since cartopy hides it."""
    text = "\n".join(_wrapped(lines, inches_across(ax), 0.83 * matplotlib.rcParams["font.size"]))
    look: dict[str, Any] = {"fontsize": "small", "ha": "center", "va": "top", "parse_math": False}
    ax.annotate(text, (0.5, 0), (0, -below), "axes fraction", "offset points", **look)


def inches_across(ax: Axes) -> float:
    return ax.get_position(original=True).width * ax.figure.bbox.width / ax.figure.dpi


def as_chart(ax: Axes) -> None:
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color=MISSING, linewidth=0.6)
    ax.set_axisbelow(True)


def line_colours(names: Iterable[str]) -> list[str]:
    """Return a colour for each line. The truth and the baselines have theirs in every figure."""
    known = [_KNOWN_LINES.get(name.lower()) for name in names]
    free = [colour for colour in _OTHER_LINES if colour not in known] * len(known)
    return [colour or free.pop(0) for colour in known]


def band(ax: Axes, x: np.ndarray, rows: np.ndarray, colour: str, label: str = "") -> None:
    """Draw the first row as a line, and shade between the other two if there are any."""
    ax.plot(x, rows[0], ".-" if len(x) < 10 else "-", color=colour, label=label)
    if np.isfinite(rows[1:]).any():
        ax.fill_between(x, rows[1], rows[2], color=colour, alpha=0.2, linewidth=0)


def legend(owner: Axes | Figure, **options: Any) -> None:
    for text in owner.legend(**{"frameon": False, "fontsize": "small"} | options).get_texts():
        text.set_parse_math(False)


def colours_of(scale: ColourScale) -> dict[str, Any]:
    """Return the scale as the `cmap` and `norm` of a Matplotlib call."""
    return {"cmap": ListedColormap(list(scale.palette)), "norm": Normalize(scale.low, scale.high)}


def colour_bar(ax: Axes, scale: ColourScale, values: np.ndarray, label: str) -> None:
    """Draw the scale beside the axes, with a point at each end that the values pass."""
    ends = (values < scale.low).any() + 2 * (values > scale.high).any()
    # An inset is as tall as a map, but only a layout engine makes room for one.
    inset = _figure_of(ax).get_layout_engine() is not None
    where: Any = {"cax": ax.inset_axes((1.025, 0, 0.03, 1))} if inset else {"shrink": 0.6}
    extend = ("neither", "min", "max", "both")[ends]
    bar = ax.figure.colorbar(ScalarMappable(**colours_of(scale)), ax=ax, extend=extend, **where)
    bar.set_ticks(scale.ticks, labels=scale.labels, fontsize="small")
    bar.set_label(label, parse_math=False)


def notes_of(*datasets: Any) -> list[str]:
    """Return the sentences that have to be shown wherever these datasets are."""
    return [*lines_of(CALIBRATION, *datasets), *lines_of(CREDIT, *datasets)]


def finish(ax: Axes, notes: Sequence[str] = ()) -> Figure:
    """Return the figure of the axes, with the notes at its foot."""
    figure = _figure_of(ax)
    if notes:
        _write_foot(figure, notes)
    vars(figure)["_repr_mimebundle_"] = partial(_shown_in_a_notebook, figure)
    return figure


def _write_foot(figure: Figure, notes: Sequence[str]) -> None:
    """Add the notes that the figure's foot does not have yet, and make room for them."""
    foot = next((text for text in figure.texts if text.get_gid() == _FOOT), None) or figure.text(
        0.01, 0.01, "", gid=_FOOT, size=_FOOT_POINTS, color=GREY, va="bottom", parse_math=False
    )
    width, height = figure.get_size_inches()
    lines = foot.get_text().splitlines()
    for note in notes:
        if "\n".join(own := _wrapped([note], 0.98 * width, _FOOT_POINTS)) not in "\n".join(lines):
            lines += own
    foot.set_text("\n".join(lines))
    share = min(0.5, 0.01 + (len(lines) + 0.5) * 1.25 * _FOOT_POINTS / 72 / height)
    engine = figure.get_layout_engine()
    if isinstance(engine, ConstrainedLayoutEngine):
        engine.set(rect=(0, share, 1, 1 - share))
    else:
        figure.subplots_adjust(bottom=max(figure.subplotpars.bottom, share + 0.1))


def _shown_in_a_notebook(figure: Figure, **_: object) -> None:
    """Close a figure that is a cell's result, which the inline backend would show once more."""
    from matplotlib import pyplot

    if "inline" in pyplot.get_backend():
        pyplot.close(figure)


def _figure_of(ax: Axes) -> Figure:
    return ax.figure.figure  # the first may be a subfigure


def _wrapped(texts: Iterable[str], inches: float, points: float) -> list[str]:
    letters = max(32, int(72 * inches / (_LETTER * points)))
    return [line for text in texts for line in textwrap.wrap(text, letters)]
