"""The worksheets of one place: its inputs, each round of messages, and its forecast."""

from collections.abc import Mapping
from functools import partial
from html import escape

import numpy as np
import pandas as pd
import xarray as xr

from graphcast._util import write_count
from graphcast.weather import Unit, describe, in_table_order
from graphcast_explorer.plots.worksheet import (
    Sheet,
    card,
    figures,
    header,
    heading,
    plain_cells,
    row,
    table_card,
    tag,
)
from graphcast_explorer.session.selection import worth_a_map

MOST_EDGES = 60  # that are listed; a polar node has thousands
MOST_ATTENDED = 12
_HOURS = {-6: "−6 h", 0: "now", 6: "+6 h"}
_LABELS = {
    "toa_incident_solar_radiation": "Sun",
    **{f"{of}_progress_{f}": f"{f} {of}" for of in ("day", "year") for f in ("sin", "cos")},
    **{f"{of}_{f}": f"{f} {of}" for of in ("latitude", "longitude") for f in ("sin", "cos")},
}
_SUN = Unit("W/m²", 3600)  # from the energy of an hour


def label_and_unit(name: str) -> tuple[str, Unit]:
    variable = describe(name)
    unit = _SUN if _LABELS.get(name) == "Sun" else variable.quantity.shown
    return _LABELS.get(name, variable.label), Unit("") if unit.name == "fraction" else unit


def inputs(sheet: Sheet, numbers: xr.Dataset, normalised: bool) -> str:
    """Return all of the inputs in tables, in the colours of their normalised values."""
    table = numbers[["inputs", "input_mean", "input_stddev", "normalised_inputs"]].to_dataframe()
    table["cell"] = [_input_cell(sheet, one, normalised) for one in table.itertuples()]
    is_weather, is_aloft = table.input_group == "weather", table.input_level > 0
    groups = {
        "Weather at the surface": table[is_weather & ~is_aloft],
        "Forcings": table[table.input_group == "forcing"],
        "Constants": table[table.input_group == "constant"],
    }
    aloft = table[is_weather & is_aloft]
    cards = [_by_name(title, own, normalised) for title, own in groups.items() if len(own)]
    return (_by_level(aloft, normalised) if len(aloft) else "") + tag("div", "cards", *cards)


def _input_cell(sheet: Sheet, one: tuple, normalised: bool) -> str:
    values = one._asdict()  # type: ignore[attr-defined]
    label, unit = label_and_unit(values["input_name"])
    raw, mean = ((values[name] - unit.offset) / unit.scale for name in ("inputs", "input_mean"))
    stddev, result = values["input_stddev"] / unit.scale, values["normalised_inputs"]
    where = f" at {values['input_level']} hPa" if values["input_level"] else ""
    readout = (
        f"{label}{where}: ({figures(raw, 5)} − mean {figures(mean, 5)}) / stddev "
        f"{figures(stddev, 4)} {unit.name} = {figures(result)}"
    )
    text = f"{result:z.2f}".replace("-", "−") if normalised else _briefly(raw)
    return sheet.cell(text, result, readout)


def _briefly(value: float) -> str:
    return f"{value:z.{2 if abs(value) < 10 else 1}f}".replace("-", "−")


def _named(name: str, normalised: bool, columns: int = 1) -> str:
    label, unit = label_and_unit(name)
    return heading(label, "" if normalised else unit.name, columns)


def _by_level(inputs: pd.DataFrame, normalised: bool) -> str:
    names = in_table_order(inputs.input_name)
    cells = inputs.pivot(index="input_level", columns=["input_name", "input_hours"], values="cell")
    rows = [
        row("<td></td>", *(_named(name, normalised, 2) for name in names)),
        row(heading("", "hPa"), *(heading("", _HOURS[hours]) for _, hours in cells[names])),
        *(row(heading(str(level)), *own) for level, own in cells[names].iterrows()),
    ]
    count = f"{write_count(len(names), 'variable')} × {write_count(len(cells), 'level')} × 2 frames"
    return table_card(rows, header("Weather aloft", count), "inputs")


def _by_name(title: str, inputs: pd.DataFrame, normalised: bool) -> str:
    cells = inputs.pivot(index=["input_name", "input_level"], columns="input_hours", values="cell")
    names = [name for name in (*_LABELS, *inputs.input_name) if name in cells.index]
    cells = cells.loc[in_table_order(names)].fillna("<td></td>")
    times = (heading("", _HOURS[h] if cells.shape[1] > 1 else "always") for h in cells)
    rows = (row(_named(name, normalised), *own) for (name, _), own in cells.iterrows())
    count = " × ".join(map(str, cells.shape)) if len(cells) < cells.size == len(inputs) else ""
    top = row(tag("th", "", header(title, count or str(len(inputs)))), *times)
    return tag("div", "card inputs", tag("table", "", top, *rows))


def _step(
    sheet: Sheet, label: str, name: str, values: np.ndarray, shape: str = "", look: str = ""
) -> str:
    size = tag("small", "", shape or f"{len(values):,}")
    return tag("span", look, label) + sheet.strip(name, values) + size


def _rows(sheet: Sheet, name: str, listed: np.ndarray, chosen: int, count: int) -> str:
    """Return the first rows of a matrix of `count`, of which any can be chosen."""
    strip = sheet.strip(name, listed, chosen).replace('"strip', '"tall strip', 1)
    size = tag("small", "tall", f"{count:,} × {listed.shape[1]}")
    return tag("span", "tall", name) + strip + size


def messages(
    sheet: Sheet,
    stage: xr.Dataset,
    edge: int,
    about: str,
    kinds: tuple[str, str],
    reads_receiver: bool,
    divisor: float,
) -> str:
    """Return one edge's message beside the receiver's update. `kinds` name the edge's two ends."""
    sender, receiver = kinds
    count, width, step = stage.sizes["edge"], stage.sizes["channel"], partial(_step, sheet)

    def mlp(of: xr.Dataset, name: str, inputs: int, result: str) -> list[str]:
        steps = []
        for linear, silu in zip(
            of[f"{name}_linear"].values, of[f"{name}_silu"].values, strict=True
        ):
            steps += [step("↓ Linear", f"{result}’s hidden Linear", linear, f"{inputs} → {width}")]
            steps += [step("↓ SiLU", f"{result}’s SiLU", silu)]
            inputs = width
        last = step(
            "↓ Linear",
            f"{result}’s last Linear",
            of[f"{name}_before_norm"].values,
            f"{width} → {width}",
        )
        return [*steps, last, step("↓ LayerNorm", result, of[name].values, result, "result")]

    first = tag("span", "words", f"No {sender} sends to this {receiver}.")
    if count:
        one = stage.isel(edge=edge)
        features = zip(one.feature.values, one.features.values.tolist(), strict=True)
        words = " ".join(
            f"<small>{name}</small>&nbsp;{_briefly(value)}" for name, value in features
        )
        parts = {"edge": one.edge_state, "sender": one.sender}
        parts |= {"receiver": one.receiver} if reads_receiver else {}
        joined = zip("⎡⎢⎣" if reads_receiver else "⎡⎣", parts.items(), strict=True)
        first = "".join(
            [
                tag("span", "", "features") + tag("span", "words", words),
                *(step(f"{bracket} {name}", name, own.values) for bracket, (name, own) in joined),
                *mlp(one, "message", sum(map(len, parts.values())), "message"),
            ]
        )
    total = "their sum" if divisor == 1 else f"sum / {divisor:g}"
    second = [
        _rows(sheet, "messages", stage.message.values[:MOST_EDGES], edge, count),
        step(f"⎡ {total}", "sum", stage.message_sum.values),
        step("⎣ receiver", "receiver", stage.receiver.values),
        *mlp(stage, "receiver_update", 2 * width, "update"),
        step("+ receiver", "new state", stage.updated.values, "new state", "result"),
    ]
    shown = f"lists the nearest {MOST_EDGES}" if count > MOST_EDGES else ""
    return tag(
        "div",
        "cards grows",
        card("One message", about, tag("div", "steps", first)),
        card(f"The {receiver}’s update", shown, tag("div", "steps", *second)),
    )


def strongest(stage: xr.Dataset, head: int) -> xr.Dataset:
    """Return one head's numbers, for the nodes that it gives the most weight."""
    own = stage.isel(head=head)
    return own.isel(edge=np.argsort(-own.weight.values, kind="stable")[:MOST_ATTENDED])


def attention(sheet: Sheet, stage: xr.Dataset, head: int, edge: int, about: str) -> str:
    """Return one head's attention, with the `edge`th strongest node, beside the node's update."""
    count, width, step = stage.sizes["edge"], stage.sizes["channel"], partial(_step, sheet)
    part, wide = width // stage.sizes["head"], stage.sizes["wide_channel"]
    listed = strongest(stage, head).isel(channel=slice(head * part, (head + 1) * part))
    one = listed.isel(edge=edge)
    share = f"<b>{figures(100 * one.weight.item())}%</b> <small>among {count:,} nodes</small>"
    first = [
        step("state", "state", stage.receiver.values),
        step("↓ LayerNorm", "standardised state", stage.standardised.values),
        step("× scale + offset", "normed state", stage.normed.values),
        step("↓ Linear", "query", listed["query"].values, "query", "result"),
        _rows(sheet, "keys", listed.key.values, edge, count),
        tag("span", "", f"query · key / √{part}")
        + tag("span", "words", f"{figures(one.score.item())} <small>{escape(about)}</small>"),
        tag("span", "result", "↓ softmax") + tag("span", "words", share),
        _rows(sheet, "values", listed.value.values, edge, count),
        step("weighted mean", "this head’s mean", listed.mean_value.values, look="result"),
    ]
    second = [
        step("all heads’ means", "mean value", stage.mean_value.values),
        step("↓ Linear", "attention", stage.attention.values, f"{width} → {width}"),
        step("+ state", "state after attention", (stage.receiver + stage.attention).values),
        step("↓ Norm, by noise", "normed again", stage.feed_forward_normed.values),
        step("↓ Linear", "hidden Linear", stage.feed_forward_linear.values, f"{width} → {wide}"),
        step("↓ GELU", "GELU", stage.feed_forward_gelu.values),
        step("↓ Linear", "feed-forward", stage.feed_forward.values, f"{wide} → {width}"),
        step("+ state", "new state", stage.updated.values, "new state", "result"),
    ]
    shown = f"lists the {MOST_ATTENDED} nodes with the most weight" if count > MOST_ATTENDED else ""
    return tag(
        "div",
        "cards grows",
        card(f"Head {head}", shown, tag("div", "steps", *first)),
        card("The node’s update", "", tag("div", "steps", *second)),
    )


def chain(sheet: Sheet, *links: tuple[str, np.ndarray] | str) -> str:
    """Return a line of named strips, with the operations that lead from each to the next."""
    parts = (
        tag("span", "", tag("small", "", escape(link)))
        if isinstance(link, str)
        else tag("span", "", escape(link[0])) + sheet.strip(*link)
        for link in links
    )
    return tag("div", "card", tag("div", "chain", *parts))


def forecasts(
    numbers: xr.Dataset, level: int, truths: dict[str, float], sigmoids: Mapping[str, float]
) -> pd.DataFrame:
    """Return the terms of output × scale + base for each variable at a level, in display units.

    `sigmoids` has the offsets of the outputs that pass through a sigmoid instead.
    """
    names = ["normalised_prediction", "output_scale", "output_base", "prediction"]
    table = numbers[names].to_dataframe().query("output_level in (0, @level)")
    table = table.set_index("output_name").loc[worth_a_map(table.output_name)]
    units = [label_and_unit(name)[1] for name in table.index]
    scale, offset = np.array([(unit.scale, unit.offset) for unit in units]).T
    return table.assign(
        unit=[unit.name for unit in units],
        sigmoid=pd.Series(sigmoids, table.index, float),
        is_a_change=table.index.isin(numbers.input_name.values),
        output_scale=table.output_scale / scale,
        output_base=(table.output_base - offset) / scale,
        prediction=(table.prediction - offset) / scale,
        truth=(pd.Series(truths, table.index, float) - offset) / scale,
    )


def sum_of(forecast: pd.Series) -> list[str]:
    """Return the output, scale, base, forecast and truth, with digits that suit the scale."""
    decimals = int(np.clip(2 - np.floor(np.log10(forecast.output_scale)), 0, 6))
    values = forecast[["output_scale", "output_base", "prediction", "truth"]]
    texts = [f"{value:z,.{decimals}f}" if np.isfinite(value) else "–" for value in values]
    return [text.replace("-", "−") for text in (f"{forecast.normalised_prediction:z.3f}", *texts)]


def signed(value: float) -> str:
    return f"{'−' if value < 0 else '+'} {abs(value):g}"


def output(sheet: Sheet, numbers: xr.Dataset, table: pd.DataFrame, chosen: str) -> str:
    """Return the last block, and the table of `forecasts` with one variable marked."""
    rows = []
    for name, forecast in table.iterrows():
        result, scale, base, *rest = sum_of(forecast)
        level = f" at {forecast.output_level} hPa" if forecast.output_level else ""
        label = label_and_unit(str(name))[0] + level
        readout = f"{label}: {figures(forecast.normalised_prediction, 5)}"
        between = [scale, base if forecast.is_a_change else f"mean {base}"]
        if np.isfinite(forecast.sigmoid):
            between = ["", f"sigmoid(output {signed(forecast.sigmoid)})"]
        cells = plain_cells([*between, *rest])
        first = (
            heading(label, forecast.unit),
            sheet.cell(result, forecast.normalised_prediction, readout),
        )
        rows.append(row(*first, cells, css_class="chosen" if name == chosen else ""))
    titles = "output", "× scale", "+ last value", "= forecast", "truth"
    top = row("<td></td>", *map(heading, titles), css_class="right")
    links: list[tuple[str, np.ndarray] | str] = [("state", numbers.decoder_updated.values)]
    for silu in numbers.output_silu.values:
        links += ["→ Linear, SiLU →", ("hidden", silu)]
    outputs = f"{numbers.sizes['output']} outputs", numbers.normalised_prediction.values
    return chain(sheet, *links, "→ Linear →", outputs) + table_card([top, *rows])
