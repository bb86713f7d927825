"""The commands that list, fetch and remove what comes over the network."""

from collections.abc import Sequence

import graphcast
from graphcast._util.errors import InputError
from graphcast.cli.preparing import prepare_case
from graphcast.cli.reporting import say
from graphcast.cloud import cache
from graphcast.cloud.downloads import DICTIONARIES, DOWNLOADS, MODELS, SAMPLES, clear_unfinished
from graphcast.cloud.storage import format_size, home, require_writable
from graphcast.forecast.store import archive
from graphcast.weather.sources.archives import STORES
from graphcast.weather.sources.cases import CASES
from graphcast.weather.sources.feeds import FEEDS

_CLOUD = {name: s.url for name, s in STORES.items()} | {name: f.url for name, f in FEEDS.items()}


def sources() -> None:
    models = [(name, m.title, m.about, format_size(m.size)) for name, m in MODELS.items()]
    _table("Models, for --model (CC BY 4.0, Google DeepMind)", models)
    _table("Feeds of today's weather", [(name, feed.about) for name, feed in FEEDS.items()])
    _table("Cloud stores, read as needed", [(name, s.about) for name, s in STORES.items()])
    samples = [(name, s.about, format_size(s.size)) for name, s in SAMPLES.items()]
    _table("DeepMind's samples, downloaded whole", samples)
    _table("Dictionaries of features", [(name, d.about) for name, d in DICTIONARIES.items()])
    cases = [
        (name, case.title, f"--init {case.init} --steps {4 * case.days}", case.variable)
        for name, case in CASES.items()
    ]
    _table("Famous cases, in wb2-era5 and arco-era5", cases)


def download(names: tuple[str, ...], model: str) -> None:
    names = tuple(name.lower() for name in names)
    for name in names:
        if name not in DOWNLOADS and name not in CASES:
            known = [*MODELS, *(sample for sample in SAMPLES if ":" not in sample), *CASES]
            cloud = f"{name} is terabytes, and is read as it is needed. " if name in _CLOUD else ""
            raise InputError(f"{cloud}Expected one of {', '.join(known)}; got {name!r}.")
    require_writable()
    for name in names:
        if name in CASES:
            prepare_case(name, graphcast.load(model))
            say(f"{CASES[name].title} is kept in {cache.folder()}.")
        else:
            item = DOWNLOADS[name]
            say(f"{item.title}: about {format_size(item.size)}; {item.licence}.")
            say(f"It is at {item.fetch()}")


def list_cache() -> None:
    say(f"In {home()}\n")
    sizes = [
        (name, format_size(sum(file.path.stat().st_size for file in item.own_files)))
        for name, item in DOWNLOADS.items()
        if item.is_here
    ]
    _table("Weights and samples, never evicted", sizes)
    usage, labels = cache.usage(), _store_labels()
    total = f"{format_size(sum(usage.values()))} of at most {format_size(cache.cap())}"
    stores = [(labels.get(store, store), format_size(size)) for store, size in usage.items()]
    _table(f"Cloud data, {total}", stores)
    talks = [
        (name, format_size(sum(path.stat().st_size for path in pieces if path.exists())))
        for name, pieces in cache.kept().items()
    ]
    if talks:
        _table("Of that, kept for a talk", talks)
    sizes_of = archive.usage().values()
    made = [("forecasts", f"{len(sizes_of)}, {format_size(sum(sizes_of))}")] if sizes_of else []
    _table(f"The page's forecasts, at most {format_size(archive.cap())}", made)


def clear(names: tuple[str, ...]) -> None:
    require_writable()
    labels = _store_labels()
    stores = {labels.get(store, store): store for store in cache.usage()}
    downloaded = {
        name: files
        for name, item in DOWNLOADS.items()
        if (files := [file for file in item.own_files if file.path.exists()])
    }
    if unknown := set(names) - {*stores, *downloaded, *cache.kept(), "forecasts"}:
        raise InputError(f"`graphcast cache` lists no {', '.join(sorted(unknown))}.")
    if not names:
        cache.clear()
        clear_unfinished()
    for name in dict.fromkeys(names):
        if name == "forecasts":
            archive.clear()
        elif name in cache.kept():
            cache.release(name)
        elif name in stores:
            cache.clear(stores[name])
        else:
            for file in downloaded[name]:
                file.remove()
    list_cache()


def _store_labels() -> dict[str, str]:
    return {cache.store_name(url): name for name, url in _CLOUD.items()}


def _table(title: str, rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows] or ["none"]
    say("\n  ".join([f"{title}:", *lines]) + "\n")
