"""Make anonymous HTTP requests, treating an incomplete response as an error."""

import base64
import hashlib
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import quote, urlsplit

from graphcast._util.errors import InputError

if TYPE_CHECKING:
    import requests

SCHEMES = ("http://", "https://", "gs://", "s3://")
_GOOGLE = "https://storage.googleapis.com"
_HUGGING_FACE = "https://huggingface.co"
_SECONDS_TO_CONNECT, _SECONDS_OF_SILENCE = 5, 30


class TransferError(InputError):
    """Raised when a transfer fails.

    The message gives only the reason; the caller adds what was being fetched, and the remedy.
    """


def address(url: str) -> str:
    """Return the HTTP address of a URL.

    Public buckets are read over HTTPS, which needs neither credentials nor a cloud provider's
    client.
    """
    scheme, _, rest = url.partition("://")
    if scheme == "gs":
        return f"{(os.environ.get('GRAPHCAST_MIRROR') or _GOOGLE).rstrip('/')}/{quote(rest)}"
    if scheme == "s3":
        bucket, _, key = rest.partition("/")
        return f"https://{bucket}.s3.amazonaws.com/{quote(key)}"
    if scheme == "hf":
        owner, model, file = rest.split("/", 2)
        hub = (os.environ.get("HF_ENDPOINT") or _HUGGING_FACE).rstrip("/")
        return f"{hub}/{owner}/{model}/resolve/main/{quote(file)}"
    return url


def without_secrets(url: str) -> str:
    """Return the URL without its password and query, for use in messages and file names."""
    return re.sub(r"(?<=://)[^/]*@", "", url.partition("?")[0]) if "://" in url else url


def beneath(url: str, key: str) -> str:
    base, mark, query = url.partition("?")
    return f"{base.rstrip('/')}/{key}{mark}{query}" if key else url


@contextmanager
def request(url: str, headers: Mapping[str, str] | None = None) -> Iterator["requests.Response"]:
    import requests

    try:
        timeout = _SECONDS_TO_CONNECT, _SECONDS_OF_SILENCE
        with _session().get(address(url), headers=headers, stream=True, timeout=timeout) as answer:
            if answer.status_code == 200 and "html" in answer.headers.get("Content-Type", ""):
                raise TransferError("the answer is a web page, perhaps the network's login")
            yield answer
    except requests.exceptions.ChunkedEncodingError:
        raise TransferError("the transfer broke off") from None
    except requests.RequestException:
        host = urlsplit(without_secrets(address(url))).netloc
        raise TransferError(f"{host} cannot be reached") from None


def body(answer: "requests.Response") -> Iterator[bytes]:
    """Yield the response in blocks, and raise `TransferError` if it failed or is damaged.

    urllib3 checks the length, and this checks the MD5 that Google's buckets state.
    """
    if not answer.ok:
        raise TransferError(f"the server answered {answer.status_code} {answer.reason}")
    digest = hashlib.md5(usedforsecurity=False)
    for block in answer.iter_content(2**20):
        digest.update(block)
        yield block
    stated = re.search(r"md5=([^,\s]+)", answer.headers.get("x-goog-hash", ""))
    as_stored = answer.status_code == 200 and "Content-Encoding" not in answer.headers
    if stated and as_stored and stated[1] != base64.b64encode(digest.digest()).decode():
        raise TransferError("it was damaged on the way")


@cache
def _session() -> "requests.Session":
    import requests
    from urllib3 import Retry

    busy = (429, 500, 502, 503, 504)
    retry = Retry(3, connect=0, read=1, status_forcelist=busy, backoff_factor=0.2)
    adapter = requests.adapters.HTTPAdapter(
        pool_maxsize=32, max_retries=retry.new(raise_on_status=False)
    )
    session = requests.Session()
    session.mount("http://", adapter)
    session.mount("https://", adapter)
    return session
