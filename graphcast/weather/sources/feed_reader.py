"""Open a feed as lazy weather or forecasts, which fetch only the GRIB messages that are read.

A run is complete once the indexes of its two frames list every message, and the files are as long
as the indexes say. Messages are fetched by byte range, and those that are not published are NaN.
"""

from collections.abc import Hashable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError, ReadError
from graphcast.cloud import metering
from graphcast.cloud.remote import Remote
from graphcast.cloud.transfer import TransferError
from graphcast.weather.grids import PLANE
from graphcast.weather.layouts.units import unit_of
from graphcast.weather.lazy import Indexer, lazy_variable
from graphcast.weather.origin import CREDIT, STAND_IN
from graphcast.weather.provenance import provenance_of, with_provenance
from graphcast.weather.sources.feeds import Feed, Index
from graphcast.weather.sources.grib import decode_message
from graphcast.weather.times import HOUR, LEAD, STEP, format_time, leads, now, parse_time
from graphcast.weather.variables import HOURLY, SIX_HOURLY, SST, WINDS_AT_100_M, describe

LEVELS = 50, 100, 150, 200, 250, 300, 400, 500, 600, 700, 850, 925, 1000
ESSENTIAL = (  # without which a run is not complete
    *("geopotential", "temperature", "specific_humidity", "vertical_velocity"),
    *("u_component_of_wind", "v_component_of_wind"),
    *("2m_temperature", "10m_u_component_of_wind", "10m_v_component_of_wind"),
    *("mean_sea_level_pressure", SIX_HOURLY),
)
FIELDS = *ESSENTIAL, SST, *WINDS_AT_100_M
_FREEZING = 271.46  # K, which is ERA5's sea-surface temperature under ice
RUNS_SEARCHED = 40  # for the newest one that is complete
_AT_ONCE = 8


class _MessageKey(NamedTuple):
    run: np.datetime64
    hours: int
    name: str
    level: int | None
    sign: int = 1


@dataclass(eq=False)
class FeedReader:
    """A reader sees each run as it was when it first asked. Open the feed again for newer ones."""

    feed: Feed
    plane: xr.Dataset  # ERA5's axes, which the feed's messages contain
    sea: xr.DataArray | None = None  # a frame of ERA5's sea-surface temperature, for its NaNs
    why_offline: TransferError | None = None
    _indexes: dict[str, Index] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._runs = np.arange(parse_time(self.feed.first_run), now(), STEP)
        recent = [key for run in self._runs[::-1][:RUNS_SEARCHED] for _, key in self._files(run, 0)]
        self._remote = Remote(self.feed.url, landmarks=recent)

    def dataset(self, as_forecasts: bool) -> xr.Dataset:
        """Return the analyses or the forecasts, up to the newest run that is complete."""
        times = self._runs
        newest = self.newest(ESSENTIAL, times, [0 * STEP], or_cached=False)
        axes = {"time": times if newest is None else times[times <= newest]}
        axes |= {LEAD: leads(self.feed.longest_hours // 6)} if as_forecasts else {}
        axes |= {"level": np.array(LEVELS)}
        fields = {}
        for name in FIELDS:
            own = {a: v for a, v in axes.items() if a != "level" or describe(name).kind == "aloft"}
            sizes = {a: len(v) for a, v in own.items()} | {a: self.plane.sizes[a] for a in PLANE}
            fields[name] = lazy_variable(sizes, partial(self._read, name, own))
            fields[name].attrs = describe(name).attributes
        fields[SST].attrs[STAND_IN] = (
            f"The skin temperature of {self.feed.title} stands in for the sea-surface temperature."
        )
        dataset = xr.Dataset(fields, axes).assign_coords(self.plane.coords)
        dataset.attrs[CREDIT] = self.feed.credit
        return with_provenance(dataset, is_remote=True, feed=self)

    def newest(
        self,
        names: Iterable[Hashable],
        times: np.ndarray,
        back: list[np.timedelta64],
        or_cached: bool = True,
    ) -> np.datetime64 | None:
        """Return the last time whose analyses at each offset `back` are published, or cached."""
        try:
            for time in times[::-1][:RUNS_SEARCHED]:
                is_complete = not any(self.unpublished(names, time - gap) for gap in back)
                self.why_offline = self._remote.failure
                if self.why_offline or is_complete:
                    break
            if not self.why_offline:
                return time if is_complete else None
        except TransferError:
            self.why_offline = self._remote.failure
        cached = (t for t in times[::-1] if all(self._is_cached(names, t - gap) for gap in back))
        return next(cached, None) if or_cached else None

    def unpublished(self, names: Iterable[Hashable], time: np.datetime64) -> list[str]:
        """Return the variables of an analysis of which some message is not published."""
        messages = self._of_an_analysis(names, time)
        return list(dict.fromkeys(m.name for m in messages if not self._locate(m)))

    def _is_cached(self, names: Iterable[Hashable], time: np.datetime64) -> bool:
        has_index = any(self._remote.has(key) for _, key in self._files(time, 0))
        return has_index and not any(map(self._to_fetch, self._of_an_analysis(names, time)))

    def _of_an_analysis(self, names: Iterable[Hashable], time: np.datetime64) -> list[_MessageKey]:
        return [
            message
            for name in FIELDS
            if name in names
            for level in (LEVELS if describe(name).kind == "aloft" else [None])
            for message in self._terms(name, {"time": time, "level": level})
        ]

    def _terms(self, name: str, frame: dict) -> list[_MessageKey]:
        """Return the messages whose sum is one map. An analysis has the rain of the run before."""
        run, hours = frame["time"], int(frame.get(LEAD, 0 * HOUR) // HOUR)
        if name == SST:
            return [_MessageKey(run, hours, self.feed.skin_temperature, None)]
        if name != SIX_HOURLY:
            return [_MessageKey(run, hours, name, frame.get("level"))]
        total = (
            _MessageKey(run, hours, HOURLY, None)
            if hours
            else _MessageKey(run - STEP, 6, HOURLY, None)
        )
        if hours > 6 and self.feed.sums_rain_from_the_start:
            return [total, total._replace(hours=hours - 6, sign=-1)]
        return [total]

    def _files(self, run: np.datetime64, hours: int) -> list[tuple[str, str]]:
        return self.feed.files(run.astype("datetime64[h]").item(), hours)

    def _parsed(self, content: bytes | None, hours: int) -> Index:
        return self.feed.parse((content or b"").decode(errors="replace"), hours)

    def _locate(self, message: _MessageKey) -> tuple[str, slice] | None:
        """Return a message's file and its bytes there, or None if it is not published.

        An index can be published before its file, or while that is still being copied.
        """
        called = self._named(message)
        for file, index_key in self._files(message.run, message.hours):
            if index_key not in self._indexes:
                content = self._remote.read(index_key, called=called)
                self._indexes[index_key] = self._parsed(content, message.hours)
            index = self._indexes[index_key]
            if (span := index.get((message.name, message.level))) and (
                self._remote.has(file, span) or self._remote.reaches(file, _extent(index), called)
            ):
                return file, span
        return None

    def _to_fetch(self, message: _MessageKey) -> dict[str, int]:
        """Return the message's size by its name, unless it is cached. This uses no network."""
        sizes = []
        for file, index_key in self._files(message.run, message.hours):
            index = self._indexes.get(index_key)
            if index is None:
                index = self._parsed(self._remote.cached(index_key), message.hours)
            span = index.get((message.name, message.level))
            if span and self._remote.has(file, span):
                return {}
            sizes += [span.stop - span.start] if span and span.stop else []
        return {f"{self.feed.url} {message[:4]}": next(iter(sizes), self.feed.message_bytes)}

    def _read(self, name: str, axes: dict[str, np.ndarray], at: Indexer) -> np.ndarray:
        labels = [axes[axis][at[axis]] for axis in axes]
        sums = [self._terms(name, dict(zip(axes, own, strict=True))) for own in product(*labels)]
        rows, columns = (np.arange(self.plane.sizes[axis])[at[axis]] for axis in PLANE)
        shape, points = (*map(len, labels), len(rows), len(columns)), np.ix_(rows, columns)

        def wanted(of: list[list[_MessageKey]]) -> dict[str, int]:
            return {k: n for terms in of for m in terms for k, n in self._to_fetch(m).items()}

        is_land = name == SST and self._land()[points]  # before the dry run, which counts it too
        if (pieces := metering.dry_run_chunks()) is not None:
            pieces |= wanted(sums)
            return np.zeros(shape, np.float32)
        maps = np.full((len(sums), *shape[-2:]), np.nan, np.float32)

        def fill(number: int) -> None:
            found = [(m, place) for m in sums[number] if (place := self._locate(m))]
            if len(found) == len(sums[number]):  # else it is not published
                maps[number] = sum(m.sign * self._values(m, *place)[points] for m, place in found)

        with metering.announced(lambda: sum(wanted(sums).values())):
            threads = ThreadPoolExecutor(_AT_ONCE)
            try:
                for done in [threads.submit(copy_context().run, fill, n) for n in range(len(sums))]:
                    done.result()
            finally:
                threads.shutdown(cancel_futures=True)
        if name == SST:
            maps = np.where(is_land, np.nan, np.maximum(maps, _FREEZING))
        return maps.reshape(shape)

    def _land(self) -> np.ndarray:
        """Return where ERA5 has no sea. If it does not say, a model goes by the land-sea mask."""
        missing = np.isnan(self.sea.values) if self.sea is not None else np.array(False)
        return np.broadcast_to(missing & ~missing.all(), [self.plane.sizes[a] for a in PLANE])

    def _values(self, message: _MessageKey, key: str, span: slice) -> np.ndarray:
        """Return a message's map, in SI units."""
        content = self._remote.read(key, span, called=self._named(message))
        try:
            values, units = decode_message(content or b"", self.plane)
            stated = xr.DataArray(0, name=message.name, attrs={"units": units})
            unit = unit_of(
                stated,
                describe(SST if message.name == self.feed.skin_temperature else message.name),
            )
        except InputError as error:
            self._remote.forget(key, span)
            raise ReadError(f"Cannot read {self._named(message)}: {error}.") from None
        return values * unit.scale + unit.offset

    def _named(self, message: _MessageKey) -> str:
        return f"the run of {format_time(message.run)} from {self.feed.title}"


def _extent(index: Index) -> int:
    """Return the least size of a file that holds what the index lists."""
    return max(span.stop or span.start + 1 for span in index.values())


def reader_of(weather: xr.Dataset) -> FeedReader | None:
    """Return the reader of the feed that the weather comes from, if it comes from one."""
    return provenance_of(weather).feed
