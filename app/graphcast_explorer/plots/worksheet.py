"""A sheet of real numbers, as strips of colour and as tables. The pointer reads out any of them."""

from collections.abc import Callable, Iterable
from html import escape

import numpy as np
import param
from matplotlib.colors import to_rgb
from panel.custom import JSComponent

from graphcast.plot import ColourScale
from graphcast_explorer.style import read_beside

_LINE = 128  # values; a longer strip is folded, so that each value has a pixel of its own


class Sheet:
    """Writes a worksheet's HTML, and gathers the numbers of its strips, which share one scale."""

    def __init__(self, scale: ColourScale) -> None:
        self.scale, self.numbers = scale, list[np.ndarray]()

    def strip(self, name: str, values: np.ndarray, chosen: int | None = None) -> str:
        """Return a vector, or a matrix of which one row is `chosen` and any can be clicked."""
        rows, start = np.atleast_2d(values), sum(part.size for part in self.numbers)
        self.numbers.append(rows.astype(np.float32).ravel())
        count, width = rows.shape
        folds = -(-width // _LINE)
        canvas = (
            f'<canvas width="{-(-width // folds)}" height="{count * folds}" data-start="{start}" '
            f'data-width="{width}" data-folds="{folds}" data-name="{escape(name)}"></canvas>'
        )
        if chosen is None or not count:
            return f'<div class="strip">{canvas}</div>'
        return (
            f'<div class="strip rows" role="spinbutton" tabindex="0" aria-label="Edge" '
            f'aria-valuemin="1" aria-valuemax="{count}" aria-valuenow="{chosen + 1}">{canvas}'
            f'<i style="top:{chosen / count:.2%};height:{1 / count:.2%}"></i></div>'
        )

    def cell(self, text: str, value: float, readout: str) -> str:
        """Return a table's cell in the colour of `value`, which the pointer explains."""
        scale = self.scale
        band = int(np.interp(value, (scale.low, scale.high), (0, len(scale.palette) - 1)) + 0.5)
        colour = scale.palette[band]
        is_dark = np.dot(np.power(to_rgb(colour), 2.2), (0.2126, 0.7152, 0.0722)) < 0.18
        look = f"background:{colour};color:{'#fff' if is_dark else '#000'}"
        return f'<td style="{look}" data-readout="{escape(readout)}">{escape(text)}</td>'


def tag(name: str, css_class: str, *parts: str) -> str:
    """Return an element around parts that are HTML already."""
    classes = f' class="{css_class}"' if css_class else ""
    return f"<{name}{classes}>{''.join(parts)}</{name}>"


def card(title: str, note: str, body: str, css_class: str = "") -> str:
    return tag("div", f"card {css_class}", header(title, note), body)


def header(title: str, note: str) -> str:
    return tag("header", "", tag("b", "", escape(title)), " ", escape(note))


def table_card(rows: list[str], top: str = "", css_class: str = "") -> str:
    """Return a table under `top`, whose rows spread into free room as far as looks well."""
    height, table = 2.4 * (len(rows) + bool(top)) + 1, tag("table", "", *rows)
    return f'<div class="card grows {css_class}" style="--most:{height:g}em">{top}{table}</div>'


def heading(text: str, note: str = "", columns: int = 1) -> str:
    return f'<th colspan="{columns}">{escape(text)} {tag("small", "", escape(note))}</th>'


def row(*cells: str, css_class: str = "") -> str:
    return tag("tr", css_class, *cells)


def plain_cells(texts: Iterable[str]) -> str:
    return "".join(tag("td", "", escape(text)) for text in texts)


def figures(value: float, digits: int = 3) -> str:
    """Return a number to so many significant digits, but with all of its whole ones."""
    decimals = max(0, digits - 1 - int(np.floor(np.log10(abs(value) or 1))))
    return f"{value:z,.{min(decimals, digits + 2)}f}".replace("-", "−")


class Worksheet(JSComponent):
    """The browser only paints the numbers that it is sent."""

    html = param.String()
    numbers = param.Bytes(b"", doc="float32, for the strips.")
    legend = param.Dict(default={}, doc="The strips' palette and limit, and what they measure.")

    phone_height = None  # as tall as its content
    _esm = read_beside(__file__, "worksheet.js")
    _stylesheets = [read_beside(__file__, "worksheet.css")]  # noqa: RUF012

    def __init__(self, on_choose: Callable[[int], None] = lambda _: None) -> None:
        super().__init__(sizing_mode="stretch_both", margin=(2, 6))
        self._on_choose = on_choose

    def draw(self, html: str, sheet: Sheet | None = None) -> None:
        legend, numbers = {}, b""
        if sheet:
            palette = [[round(255 * part) for part in to_rgb(c)] for c in sheet.scale.palette]
            legend = {
                "palette": palette,
                "limit": float(f"{sheet.scale.high:g}"),
                "units": sheet.scale.units,
            }
            numbers = b"".join(part.tobytes() for part in sheet.numbers)
        self.param.update(html=html, numbers=numbers, legend=legend)

    def _handle_msg(self, chosen: int) -> None:
        self._on_choose(max(0, int(chosen)))
