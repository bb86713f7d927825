"""Download files and read remote stores, through a cache on disk."""

from typing import TYPE_CHECKING

from graphcast._util.lazy_imports import import_on_first_use

if TYPE_CHECKING:
    from graphcast.cloud.downloads import MODELS, SAMPLES, Download, fetch
    from graphcast.cloud.metering import Count, metered_by, retries_told_to
    from graphcast.cloud.storage import format_size, home
    from graphcast.cloud.transfer import RefusedError
else:
    __getattr__, __dir__ = import_on_first_use(__name__)
