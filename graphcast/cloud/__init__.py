"""Download files and read remote stores, through a cache on disk."""

from graphcast.cloud.downloads import MODELS, SAMPLES, Download, fetch
from graphcast.cloud.storage import format_size, home

__all__ = ["MODELS", "SAMPLES", "Download", "fetch", "format_size", "home"]
