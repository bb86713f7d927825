"""Find the physical field that each feature of a dictionary follows."""

from collections.abc import Iterable

import numpy as np
import xarray as xr
from scipy.sparse import csr_array

from graphcast._util.errors import InputError, check_type, one_or_several
from graphcast._util.progress import Progress, progress_bar
from graphcast.graph import Grid
from graphcast.model.forcings import FORCINGS
from graphcast.probe.features.activations import by_date, held_out_of
from graphcast.probe.features.dictionary import Activations, Dictionary, at_layer
from graphcast.probe.tracing.moments import CrossMoments, ratio
from graphcast.probe.tracing.nodes import on_nodes
from graphcast.weather.derived import RECIPES, derive, why_not
from graphcast.weather.grids import PLANE
from graphcast.weather.layouts.names import name_in
from graphcast.weather.lazy import filled_levels
from graphcast.weather.opening import Sources, open_weather
from graphcast.weather.origin import credited
from graphcast.weather.times import Time, format_time
from graphcast.weather.variables import field_name, in_table_order

CLEAR = 0.5  # the held-out correlation from which a match is named
_LEVELS = 300, 500, 850
_DERIVED = "wind_speed 10m_wind_speed vorticity divergence relative_humidity"
_DERIVED += " column_water vapour_transport"
_STRONGEST = 5


def match_features(
    features: Dictionary,
    activations: Activations,
    weather: Sources,
    fields: Iterable[str] | None = None,
    *,
    held_out: Time | Iterable[Time] | None = None,
    progress: bool | Progress | None = None,
) -> xr.Dataset:
    """Match each feature with the field that it follows best, and score that on other dates.

    Args:
        features: A `Dictionary`.
        activations: The result of `Model.activations` for several dates, or the path of its store.
        weather: Anything that `open_weather` takes, with those dates.
        fields: Names that `derive` takes. Those aloft are tried at the levels nearest to 300, 500
            and 850 hPa. The default is the weather's own, and the usual derived ones.
        held_out: The dates that score the matches. The default is the last third.
        progress: Whether to show a progress bar, or a function that gets the share done.

    Returns:
        By `feature`: the `match`, chosen on the other dates; its held-out `correlation` over all
        nodes at which the field has a value; and `is_clear`, which is true from ±0.5 on.
        `channel_correlation` is the same for the raw `channel` that follows that field best.
        `correlations` has every `field`, and so have `field_channel` and
        `field_channel_correlation`. `density` is the share of nodes at which a feature fires, and
        `fixed_share` the share of its variance that is the same on all dates. On (feature, rank)
        are the `peak`, `peak_time`, `peak_latitude` and `peak_longitude` of its five strongest
        dates.
    """
    check_type(Dictionary, "a `probe.Dictionary`", features=features)
    states = at_layer(features.own_states(activations), features.layer)
    times = states.time.values if "time" in states.dims else np.array([])
    is_held_out, weather = held_out_of(times, held_out), open_weather(weather)
    candidates = _candidates(weather, fields)
    of_features, of_channels = [CrossMoments(), CrossMoments()], [CrossMoments(), CrossMoments()]
    peaks, peak_nodes = np.zeros((2, len(times), len(features)))
    by_node, firing = csr_array((states.sizes["node"], len(features))), 0
    with progress_bar("Matching", show=progress) as on_progress:
        for number, nodes in enumerate(by_date(states)):
            truth = _on_nodes(weather, candidates, states[number])
            codes, part = features.sparse_codes(nodes).astype(float), int(is_held_out[number])
            of_features[part].add(codes, truth)
            of_channels[part].add(nodes.astype(float), truth)
            peaks[number], peak_nodes[number] = codes.max(0).toarray(), codes.argmax(0)
            by_node, firing = by_node + codes, firing + (codes > 0).sum(0)
            on_progress((number + 1) / len(times))

    each, labels = np.arange(len(features)), [field_name(*one) for one in candidates]
    fitted, scored = (moments.correlation() for moments in of_features)
    best = abs(fitted).argmax(1)
    channels = abs(of_channels[0].correlation()).argmax(0)
    of_each_field = of_channels[1].correlation()[channels, np.arange(len(labels))]
    correlation, ranks = scored[each, best], np.argsort(-peaks, 0, "stable")[:_STRONGEST]
    strongest = np.take_along_axis(peak_nodes, ranks, 0).astype(int).T
    by_feature = {
        "match": np.array(labels)[best],
        "correlation": correlation,
        "is_clear": correlation * np.sign(fitted[each, best]) >= CLEAR,
        "channel": channels[best],
        "channel_correlation": of_each_field[best],
        "density": firing / (len(times) * states.sizes["node"]),
        "fixed_share": _fixed_share(of_features, by_node, len(times)),
    }
    by_rank = {
        "peak": np.take_along_axis(peaks, ranks, 0).T,
        "peak_time": times[ranks.T],
        "peak_latitude": states.node_latitude.values[strongest],
        "peak_longitude": states.node_longitude.values[strongest],
    }
    matches = xr.Dataset(
        {name: ("feature", values) for name, values in by_feature.items()}
        | {name: (("feature", "rank"), values) for name, values in by_rank.items()}
        | {"correlations": (("feature", "field"), scored), "field_channel": ("field", channels)}
        | {"field_channel_correlation": ("field", of_each_field)},
        {
            "feature": each,
            "field": labels,
            "field_variable": ("field", [name for name, _ in candidates]),
            "field_level": ("field", [level or 0 for _, level in candidates]),
        },
        {"dates": len(times), "held_out_dates": int(is_held_out.sum())},
    )
    return credited(matches, states, weather)


def usual_fields(weather: xr.Dataset) -> list[str]:
    names = dict.fromkeys([*in_table_order(weather), *_DERIVED.split()])
    return [name for name in names if name not in FORCINGS and not why_not(weather, name)]


def _candidates(weather: xr.Dataset, fields: Iterable[str] | None) -> list[tuple[str, int | None]]:
    if fields is None:
        names = usual_fields(weather)
    else:
        given = map(str, one_or_several(fields, "the names of fields"))
        names = [name_in(weather, name) for name in given]
    candidates: list[tuple[str, int | None]] = []
    for name in names:
        field = derive(weather, name)
        if "level" in field.dims:
            levels = filled_levels(field)
            nearest = {int(levels[abs(levels - level).argmin()]) for level in _LEVELS}
            candidates += [(name, level) for level in sorted(nearest)]
        else:
            candidates.append((name, None))
    if not candidates:
        raise InputError("Expected at least one field to match the features with.")
    return candidates


def _on_nodes(
    weather: xr.Dataset, candidates: list[tuple[str, int | None]], like: xr.DataArray
) -> np.ndarray:
    """Return the fields at one date on (node, field)."""
    if like.time.values not in weather.indexes.get("time", ()):
        raise InputError(f"The weather lacks {format_time(like.time.values)}.")
    sources = {s for n, _ in candidates for s in ((n,) if n in weather else RECIPES[n].inputs)}
    frame = weather[sorted(sources)].sel(time=[like.time.values]).compute()
    planes = []
    for name, level in candidates:
        field = derive(frame, name)
        planes.append(
            (field.sel(level=level) if level else field).values.reshape(Grid.of(frame).shape)
        )
    stacked = xr.DataArray(planes, {axis: frame[axis] for axis in PLANE}, ("field", *PLANE))
    return on_nodes(stacked, like).values.T.astype(float)


def _fixed_share(parts: list[CrossMoments], by_node: csr_array, dates: int) -> np.ndarray:
    """Return 1 less each feature's variance in time at a node over its whole variance."""
    count, total, squares = (sum(getattr(p, n) for p in parts) for n in ("count", "x", "xx"))
    in_time = (squares - (by_node**2).sum(0) / dates) / (count - by_node.shape[0])
    whole = (squares - total**2 / count) / (count - 1)
    return np.where(whole > 0, 1 - ratio(in_time, np.asarray(whole)), 0).clip(0, 1)
