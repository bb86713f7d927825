"""Download files and read remote stores, through a cache on disk."""

from graphcast.cloud.downloads import MODELS, SAMPLES, Download, fetch
from graphcast.cloud.metering import Count, metered_by
from graphcast.cloud.storage import format_size, home
from graphcast.cloud.transfer import RefusedError

__all__ = [
    "MODELS",
    "SAMPLES",
    "Count",
    "Download",
    "RefusedError",
    "fetch",
    "format_size",
    "home",
    "metered_by",
]
