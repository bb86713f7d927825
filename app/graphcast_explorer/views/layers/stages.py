"""The network's stages: the diagram's boxes, and each one's equation and tensor shapes."""

from graphcast.graph import Graph
from graphcast.model import Forecaster
from graphcast_explorer.style import FAINT, TEXT

INPUTS, ENCODER = -1, 0  # then the layers, the decoder and the output


def boxes(layers: int) -> list[str]:
    return ["Inputs", "Encoder", *map(str, range(1, layers + 1)), "Decoder", "Output"]


def account(stage: int, model: Forecaster, graph: Graph, as_change: bool) -> str:
    """Return the equation and shapes as HTML. `as_change` says how the variable is predicted."""
    size, channels = model.architecture, model.channels
    latent, points = size.latent_size, graph.grid.size
    nodes, grid = _shape("h", len(graph.mesh.nodes), latent), _shape("g", points, latent)
    if stage == INPUTS:
        equation = (
            "<i>x</i> = [two frames of weather, terrain, time forcings], each as "
            "(value − mean) / stddev, and the position"
        )
        shapes = f"{_shape('x', points, channels.input_width)}: a row for each grid point"
    elif stage == ENCODER:
        messages = _interaction("gp", "hi", reads_receiver=size.has_messages)
        equation = f"{_v('g', 'p')} = MLP({_v('x', 'p')}){_GAP}{messages}"
        equation += f"{_GAP}{_v('g', 'p')} += MLP({_v('g', 'p')})"
        shapes = f"{grid} → {_shape('m', len(graph.grid_to_mesh.senders), latent)} → {nodes}"
    elif stage <= size.layers and not size.has_messages:
        node, weight = _v("h", "i"), _v("a", "ij")
        parts = (
            f"{weight} = {_v('softmax', 'j')}({_v('q', 'i')} · {_v('k', 'j')} / √<i>d</i>)",
            f"{node} += Linear({_v('Σ', 'j')} {weight} {_v('v', 'j')})",
            f"{node} += MLP(Norm({node}))",
        )
        equation = _GAP.join(map(_unbroken, parts))
        shapes = f"{nodes} → Norm, which the noise scales → <i>q, k, v</i> → {nodes}"
    elif stage <= size.layers:
        equation = f"{_interaction('hj', 'hi')}{_GAP}{_v('e', 'ji')}&nbsp;+=&nbsp;{_v('m', 'ji')}"
        edges = _shape("e, m", len(graph.mesh.all_edges[0]), latent)
        shapes = f"{nodes} → {edges} → {nodes}, with weights of its own"
    elif stage == size.layers + 1:
        equation = _interaction("hi", "gp")
        shapes = f"{nodes} → {_shape('m', 3 * points, latent)} → {grid}"
    else:
        base, spread = (
            ("last frame", "the stddev of a 6-hour change") if as_change else ("mean", "stddev")
        )
        equation = (
            f"{_v('y', 'p')} = MLP({_v('g', 'p')}){_GAP}next frame = {base} + <i>y</i> × {spread}"
        )
        shapes = f"{grid} → {_shape('y', points, channels.output_width)}"
    return (
        f"<div style='font:17px Georgia,serif;color:{TEXT}'>{equation}</div>"
        f"<div style='font-size:14px;color:{FAINT};margin-top:1px'>{shapes}</div>"
    )


_GAP = "<span style='margin:0 12px'></span> "


def _interaction(sender: str, receiver: str, reads_receiver: bool = True) -> str:
    """Return one round of messages. Each argument is a symbol and its index, such as "hj"."""
    edge, node = sender[1] + receiver[1], _v(*receiver)
    ends = _v(*sender) + f", {node}" * reads_receiver
    message = f"{_v('m', edge)} = MLP({_v('e', edge)}, {ends})"
    update = f"{node} += MLP({node}, {_v('Σ', sender[1])} {_v('m', edge)})"
    return _GAP.join(map(_unbroken, (message, update)))


def _unbroken(text: str) -> str:
    return f"<span style='white-space:nowrap'>{text}</span>"


def _v(symbol: str, index: str) -> str:
    return f"<i>{symbol}</i><sub style='line-height:0'>{index}</sub>"


def _shape(symbol: str, rows: int, columns: int) -> str:
    return f"<i style='font-family:Georgia,serif'>{symbol}</i> [{rows:,} × {columns}]"
