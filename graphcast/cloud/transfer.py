"""Make anonymous HTTP requests that are retried with back-off, and resumed if they break off."""

import base64
import hashlib
import logging
import os
import re
import ssl
from collections.abc import Iterator, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import quote, urlsplit

from graphcast._util.errors import ReadError
from graphcast.cloud.metering import tell_of_retry

if TYPE_CHECKING:
    import requests
    from urllib3 import Retry

_GITHUB = "https://raw.githubusercontent.com"
SCHEMES = ("http://", "https://", "gs://", "s3://")
RETRIES, BACKOFF_SECONDS = 7, 0.25  # the pauses are 0, 0.5, 1, 2, 4, 8 and 16 seconds
_GOOGLE = "https://storage.googleapis.com"
_HUGGING_FACE = "https://huggingface.co"
_SECONDS_TO_CONNECT, _SECONDS_OF_SILENCE, _LONGEST_PAUSE = 5, 30, 60
_BUSY = 408, 429, 500, 502, 503, 504
_BAD_PROXY = "the proxy {}; check HTTPS_PROXY and HTTP_PROXY"
_answering: set[str] = set()  # hosts that are worth waiting for, if they cannot be reached


class TransferError(ReadError):
    """Raised when a transfer fails.

    A `Transfer` gives only the reason; the caller adds what was being fetched, and the remedy.
    """

    def reworded(self, message: str) -> Self:
        """Return an error of the same type with a fuller message."""
        return type(self)(message)


class RefusedError(TransferError):
    """Raised when the server, or something on the way to it, denies access."""


class DamageError(TransferError):
    """Raised when what has arrived is of no use."""


def address(url: str) -> str:
    """Return the HTTP address of a URL.

    Public buckets are read over HTTPS, which needs neither credentials nor a cloud provider's
    client.
    """
    scheme, _, rest = url.partition("://")
    if host := {"gs": _GOOGLE, "github": _GITHUB}.get(scheme):
        return f"{(os.environ.get('GRAPHCAST_MIRROR') or host).rstrip('/')}/{quote(rest)}"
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


def http_range(part: slice) -> str:
    if part.start < 0:
        return f"bytes={part.start}"
    return f"bytes={part.start}-{'' if part.stop is None else part.stop - 1}"


class Transfer:
    """A request for a file or a `part` of it, which is open within a `with` block.

    A host that cannot be reached is tried again only if it has answered before and the caller is
    `patient`, so that working offline costs no wait.
    """

    def __init__(
        self,
        url: str,
        part: slice | None = None,
        headers: Mapping[str, str] | None = None,
        *,
        patient: bool = True,
    ) -> None:
        self._address, self._part, self._patient = address(url), part, patient
        self._host = urlsplit(without_secrets(self._address)).netloc
        self._answer = self._open(part, headers or {})
        self.status, self.headers = self._answer.status_code, self._answer.headers

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._answer.close()

    def raise_if_failed(self) -> None:
        """Raise `TransferError` if the answer's status is an error."""
        status = f"{self._answer.status_code} {self._answer.reason}"
        if self._answer.status_code in (401, 403):
            raise RefusedError(
                f"{self._host} refuses access ({status}); a firewall or proxy may block it, or "
                "nothing is public at that address"
            )
        if not self._answer.ok:
            raise TransferError(f"the server answered {status}")

    def blocks(self, digest: Any = None) -> Iterator[bytes]:
        """Yield the body, and raise `TransferError` if it failed or is damaged.

        urllib3 checks the length, and this checks the MD5 that Google's buckets state for a whole
        file. For the rest of a file, `digest` has to be the MD5 of what came before.
        """
        is_whole = digest is not None or self.status == 200
        digest = digest or hashlib.md5(usedforsecurity=False)
        for block in self._resumed():
            digest.update(block)
            yield block
        stated = re.search(r"md5=([^,\s]+)", self.headers.get("x-goog-hash", ""))
        as_stored = is_whole and "Content-Encoding" not in self.headers
        if stated and as_stored and stated[1] != base64.b64encode(digest.digest()).decode():
            raise DamageError("it was damaged on the way")

    def _resumed(self) -> Iterator[bytes]:
        """Yield the body, and ask for the rest if it breaks off, which urllib3 does not do."""
        from urllib3.exceptions import HTTPError

        part = self._part if self.status == 206 and self._part else slice(0, None)
        received = repeated = 0
        retries = fresh = _retries(patient=True)
        while True:
            self.raise_if_failed()
            answer = self._answer
            if answer.headers.get("ETag") != self.headers.get("ETag"):
                raise TransferError("the file changed during the transfer")
            try:
                while block := answer.raw.read1(2**20, decode_content=True):
                    block, repeated = block[repeated:], max(0, repeated - len(block))
                    if block:
                        received, retries = received + len(block), fresh
                        yield block
                return
            except HTTPError:
                answer.close()
            if not retries.total:
                raise self._given_up("the transfer broke off")
            retries = retries.increment()
            retries.sleep()
            can_skip = part.start >= 0 and "Content-Encoding" not in self.headers
            rest = slice(part.start + received, part.stop) if can_skip else self._part
            self._answer = self._open(rest, {})
            if self._answer.status_code == 200 and self.status == 206:
                raise TransferError("the transfer broke off, and the server would not resume it")
            repeated = 0 if can_skip and self._answer.status_code == 206 else received

    def _open(self, part: slice | None, headers: Mapping[str, str]) -> "requests.Response":
        import requests

        ranged = {"Range": http_range(part), "Accept-Encoding": "identity"} if part else {}
        timeout = _SECONDS_TO_CONNECT, _SECONDS_OF_SILENCE
        session = _session(self._patient and self._host in _answering)
        try:
            answer = session.get(
                self._address, headers={**headers, **ranged}, stream=True, timeout=timeout
            )
        except requests.RequestException as error:
            raise self._given_up(self._why_no_answer(error)) from None
        finally:
            tell_of_retry("")
        _answering.add(self._host)
        status = answer.status_code
        is_a_page = status == 200 and "html" in answer.headers.get("Content-Type", "")
        if not (is_a_page or status in (407, *_BUSY)):
            return answer
        answer.close()
        if is_a_page:
            raise TransferError("the answer is a web page, perhaps the network's login")
        if status == 407:
            raise TransferError(_BAD_PROXY.format("asks for a login"))
        raise self._given_up(f"the server answered {status} {answer.reason}")

    def _why_no_answer(self, error: Exception) -> str:
        from requests.exceptions import InvalidProxyURL, ProxyError

        if _is_caused_by(error, ssl.SSLCertVerificationError):
            return (
                f"the certificate of {self._host} is not trusted; if your network inspects HTTPS, "
                "set REQUESTS_CA_BUNDLE to its certificate"
            )
        if isinstance(error, ProxyError | InvalidProxyURL):
            return _BAD_PROXY.format(f"cannot be reached, or refuses {self._host}")
        return f"{self._host} cannot be reached"

    def _given_up(self, reason: str) -> TransferError:
        if self._patient:  # or the host has not been waited for yet
            _answering.discard(self._host)
        return TransferError(reason)


def _is_caused_by(error: BaseException | None, kind: type[Exception]) -> bool:
    while error and not isinstance(error, kind):
        error = error.__cause__ or error.__context__
    return error is not None


@cache
def _retries(patient: bool) -> "Retry":
    """Return the policy for trying again. Only a `patient` one waits for an unreachable host."""
    from urllib3 import Retry

    class BoundedRetry(Retry):
        def parse_retry_after(self, retry_after: str) -> float:
            """Bound the pause. urllib3 would wait for hours, and fail on a malformed header."""
            asked = min(int(retry_after), _LONGEST_PAUSE) if retry_after.isdecimal() else 0
            return max(asked, self.get_backoff_time())

        def sleep(self, response: Any = None) -> None:
            tell_of_retry(
                f"The server is failing: retry {RETRIES - (self.total or 0)} of {RETRIES}"
            )
            super().sleep(response)

        def increment(self, *arguments: Any, **outcome: Any) -> Any:
            """A host that has said that it is busy is worth waiting for."""
            later = super().increment(*arguments, **outcome)
            return later if outcome.get("response") is None else later.new(**waiting)

    waiting = dict.fromkeys(["connect", "read", "other"])
    no_answer = waiting if patient else dict.fromkeys(waiting, 0)
    policy = BoundedRetry(
        RETRIES, status_forcelist=_BUSY, backoff_factor=BACKOFF_SECONDS, raise_on_status=False
    )
    return policy.new(**no_answer)


def _without_queries(record: logging.LogRecord) -> bool:
    """Keep a signed URL's secret out of the warning that urllib3 logs for each retry."""
    record.msg, record.args = re.sub(r"\?\S+", "", record.getMessage()), ()
    return True


@cache
def _session(patient: bool) -> "requests.Session":
    import requests

    logging.getLogger("urllib3.connectionpool").addFilter(_without_queries)
    session = requests.Session()
    adapter = requests.adapters.HTTPAdapter(pool_maxsize=32, max_retries=_retries(patient))
    for scheme in "http://", "https://":
        session.mount(scheme, adapter)
    return session
