"""A model's dictionary of features, what they match in the data, and where they fire."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
import xarray as xr
from scipy.sparse import csr_array

from graphcast import InputError, probe
from graphcast._util import portion, write_duration
from graphcast.cloud import format_size
from graphcast.forecast import ForecastSpec, StoredResults, digest_of
from graphcast.graph import Grid
from graphcast.model import seconds_for
from graphcast.weather import is_remote
from graphcast_explorer.analysis.prepared import prepared_by_the_model
from graphcast_explorer.session.catalogue import Pairing
from graphcast_explorer.session.run import Run
from graphcast_explorer.tasks.jobs import Job
from graphcast_explorer.tasks.queues import MODEL
from graphcast_explorer.tasks.results import keeps

_MOST_DATES, _MOST_FROM_THE_CLOUD, _ACTIVATION_BYTES = 39, 12, 2**29
_FEATURES_PER_CHANNEL, _ACTIVE = 4, 16
_FIELD = "field", "field_variable", "field_level"
_DICTIONARY, _MATCHES = (f"result-{digest_of(name)}" for name in ("dictionary", "matches"))


@dataclass(frozen=True)
class Match:
    """How a feature, or else a raw channel, follows one field on the held-out dates."""

    feature: int | None
    label: str
    name: str
    level: int
    correlation: float
    channel: int | None  # the one that follows the field best, if that is known
    channel_correlation: float
    is_clear: bool


@dataclass(frozen=True, eq=False)
class Features:
    """A dictionary, and the weather fields that its features match.

    In each method, `variable` narrows the search to one field's levels, and None searches all.
    """

    dictionary: probe.Dictionary
    matches: xr.Dataset  # its attribute `explained` is of the held-out dates too
    _ranked: dict[str | None, list[Match]] = field(default_factory=dict)

    def ranked(self, variable: str | None) -> list[Match]:
        """Return the match of each feature that ever fires, the closest first."""
        if variable not in self._ranked:
            found = (self.match(int(n), variable) for n in np.flatnonzero(self._values["density"]))
            self._ranked[variable] = sorted(
                found, key=lambda m: (not m.is_clear, -abs(m.correlation))
            )
        return self._ranked[variable]

    def match(self, feature: int, variable: str | None) -> Match:
        values, fields = self._values, self._fields
        correlations = values["correlations"][feature]
        column = values["field"].tolist().index(values["match"][feature])
        is_clear = values["is_clear"][feature]
        if variable:
            own = np.where(values["field_variable"] == variable, abs(correlations), -1).argmax()
            is_clear = is_clear if own == column else abs(correlations[own]) >= probe.CLEAR
            column = own
        found = {"correlation": float(correlations[column]), "is_clear": bool(is_clear)}
        return replace(fields[column], feature=feature, **found)

    def best_channel(self, variable: str | None) -> Match | None:
        own = [one for one in self._fields if one.name == variable and one.channel is not None]
        return max(own, key=lambda match: abs(match.correlation), default=None)

    @cached_property
    def _values(self) -> dict[Hashable, np.ndarray]:
        return {name: values.values for name, values in self.matches.variables.items()}

    @cached_property
    def _fields(self) -> list[Match]:
        """The best raw channel of each field."""
        values = self._values
        columns = "field", "field_channel", "field_channel_correlation"
        if "field_channel" not in values:  # 0.9 stored only those of fields that a feature matches
            columns = "match", "channel", "channel_correlation"
        best = {f: (int(n), float(r)) for f, n, r in zip(*map(values.get, columns), strict=True)}
        fields = []
        for label, name, level in zip(*(values[n].tolist() for n in _FIELD), strict=True):
            channel, r = best.get(label, (None, np.nan))
            fields.append(Match(None, label, name, level, r, channel, r, abs(r) >= probe.CLEAR))
        return fields


KNOWN: WeakKeyDictionary[Pairing, Features] = WeakKeyDictionary()  # all visitors share them


@dataclass(frozen=True)
class Study:
    """The settings for learning and matching the features of one model on one dataset."""

    pairing: Pairing

    @property
    def is_possible(self) -> bool:
        """Whether there are dates both to learn or match on, and to score on."""
        return len(self.pairing.times) > 1

    @property
    def size(self) -> int:
        given = self.pairing.dictionary
        channels = self.pairing.model.architecture.latent_size
        return len(given) if given else _FEATURES_PER_CHANNEL * channels

    @property
    def layer(self) -> int:
        given = self.pairing.dictionary
        return given.layer if given else self.pairing.model.architecture.layers // 2

    @property
    def dates(self) -> np.ndarray:
        times = self.pairing.times
        most = _MOST_FROM_THE_CLOUD if is_remote(self.pairing.fitted) else _MOST_DATES
        count = min(len(times), most, max(6, _ACTIVATION_BYTES // self._date_bytes))
        return times[np.linspace(0, len(times) - 1, count).round().astype(int)]

    @property
    def cost(self) -> str:
        model, count, fitted = self.pairing.model, len(self.dates), self.pairing.fitted
        memory = model.step_cost(Grid.of(fitted)).step_bytes + 2 * count * self._date_bytes
        frames = 2 * count * fitted.isel(time=0).nbytes
        return (
            f"That runs the network up to layer {self.layer} on {count} dates"
            + ("" if self.pairing.dictionary else f" and trains {self.size:,} features")
            + f". It takes about {write_duration(self._seconds)} and "
            f"{format_size(memory)} of memory beside the model. "
            + (f"It downloads {format_size(frames)} or more. " if is_remote(fitted) else "")
            + "The result is kept on disk."
        )

    @property
    def _date_bytes(self) -> int:
        size = self.pairing.model.architecture
        return 4 * size.latent_size * len(size.mesh.nodes)

    @property
    def _seconds(self) -> float:
        """The estimated time. A date costs 0.6 of a step, and training 3 encodings a node."""
        model, count = self.pairing.model, len(self.dates)
        steps = 0.6 * count * model.step_cost(Grid.of(self.pairing.fitted)).multiplications
        training = 3 * probe.NODES_SEEN * self.size * model.architecture.latent_size
        multiplications = steps + (0 if self.pairing.dictionary else training)
        return seconds_for(multiplications, 2 * count, model.device, model.dtype)

    def stored(self, job: Job) -> StoredResults:
        pairing, dates = self.pairing, self.dates
        # Of cloud data only one date is compared, since nobody has agreed to the download yet.
        read = dates[:1] if is_remote(pairing.fitted) else dates
        specs = [ForecastSpec.of(pairing.model, pairing.fitted, t, (), job.check) for t in read]
        key = "features", [spec.digest for spec in specs], dates, pairing.dictionary
        return StoredResults(digest_of(key))


def look_up(job: Job, pairing: Pairing) -> bool:
    """Return whether the features are in `KNOWN`, after reading them or matching the demo's."""
    if pairing not in KNOWN:
        stored = Study(pairing).stored(job)
        learned, matches = stored.result(_DICTIONARY), stored.result(_MATCHES)
        dictionary = pairing.dictionary or (learned and probe.Dictionary.from_dataset(learned))
        if dictionary and matches:
            KNOWN.setdefault(pairing, Features(dictionary, matches))  # type: ignore[arg-type]
        elif pairing.dictionary and pairing.data.is_demo:
            learn(job, pairing)
    return pairing in KNOWN


def learn(job: Job, pairing: Pairing) -> Features:
    """Learn a dictionary unless one was given, and match it. The last third of the dates score."""
    study, model = Study(pairing), pairing.model

    def work(task: Job) -> Features:
        stored, dates, dictionary = study.stored(task), study.dates, pairing.dictionary
        stages, seen = len(dates) * (study.layer + 1), 0

        def watch(signal: probe.Signal) -> None:
            nonlocal seen
            seen += signal.site == "mesh_nodes"
            task.advance_to(0.6 * seen / stages)

        states = probe.collect(
            model, pairing.fitted, dates, "mesh_nodes", study.layer, False, watch
        )
        split = 2 * len(dates) // 3
        dictionary = dictionary or probe.Dictionary.fit(
            states.isel(time=slice(split)),
            study.size,
            min(_ACTIVE, max(1, study.size // 16)),
            device=model.device,
            progress=portion(task.advance_to, 0.6, 0.9),
        )
        matches = probe.match_features(
            dictionary,
            states,
            pairing.fitted,
            held_out=dates[split:],
            progress=portion(task.advance_to, 0.9, 1),
        )
        explained = dictionary.explained(states.isel(time=slice(split, None))).item()
        matches = matches.assign_attrs(explained=explained)
        if not pairing.dictionary:
            stored.keep(_DICTIONARY, dictionary.to_dataset())
        stored.keep(_MATCHES, matches)
        return Features(dictionary, matches)

    return KNOWN.setdefault(pairing, MODEL.share(job, (learn, pairing), work))


def dictionary_of(job: Job, pairing: Pairing) -> probe.Dictionary:
    if pairing.dictionary:
        return pairing.dictionary
    if not look_up(job, pairing):
        raise InputError("This model has no features yet. Learn them under Features, in Layers.")
    return KNOWN[pairing].dictionary


@dataclass(frozen=True, eq=False)
class Firing:
    lead: int
    codes: csr_array  # (node, feature)
    channel: np.ndarray | None  # the raw values of the one that was asked for


@keeps(64)  # they are sparse, so a second loop of the timeline can be free
def firing(job: Job, run: Run, features: Features, channel: int | None, lead: int) -> Firing:
    """Return the codes in the step that starts at `lead`, whose input is that lead's weather."""
    dictionary, model = features.dictionary, run.model
    stored = run.stored(job)
    key = "firing", dictionary, lead, *([] if channel is None else [channel])

    def work(task: Job) -> xr.Dataset:
        step = run.step(lead + 1)
        like = probe.layout(model, step.graph, "mesh_nodes", dictionary.layer)
        states = probe.read_out(step, like, task.check)[0]
        codes = dictionary.sparse_codes(states)
        found = xr.Dataset({"strength": ("code", codes.data), "feature": ("code", codes.indices)})
        return found if channel is None else found.assign(channel=("node", states[:, channel]))

    found = prepared_by_the_model(job, stored, key, work)
    starts = np.arange(0, found.sizes["code"] + 1, dictionary.active)
    parts = found.strength.values, found.feature.values, starts
    codes = csr_array(parts, (len(starts) - 1, len(dictionary)))
    return Firing(lead, codes, None if channel is None else found.channel.values)


def backdrop(run: Run, name: str, level: int, lead: int) -> np.ndarray:
    """Return a field on (point,), in display units. Once `firing` has run, it is on disk."""
    if name in run.model.channels.task.static_inputs:
        values = run.fitted[name].values.ravel()
    elif lead:
        values = run.predicted(name, level, lead)
    else:
        values = run.observed(name, level, 0)  # type: ignore[assignment]
    known = np.full(run.grid.size, np.nan) if values is None else values
    return run.data.variable(name).for_display(known)
