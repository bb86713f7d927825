"""A web server over a folder that behaves like a bucket, counts what it sends, and can fail."""

import base64
import hashlib
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


class Loopback(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, folder, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.folder, self.url = folder, f"http://127.0.0.1:{self.server_port}"
        self.sent = []  # the path and size of each body
        self.faults = {}  # a part of a path: one of the names in `do_GET`
        self.replaced = {}  # a part of a path: the file that is served for it
        self.seconds = 0  # that each answer takes
        self.checksums = True
        self.faulty_share = 1  # of the requests that match, evenly spread and from the first on
        self.absence, self.retry_after = 404, 0
        self.faults_served = self.most_at_once = self._matched = self._at_once = 0
        self._counting = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.unplug()

    def unplug(self):
        self.shutdown()
        self.server_close()

    def fault_for(self, path):
        fault = next((how for part, how in self.faults.items() if part in path), None)
        with self._counting:
            self._matched += bool(fault)
            is_due = bool(fault) and self.faults_served < self.faulty_share * self._matched
            self.faults_served += is_due
        return fault if is_due else None

    def delay(self):
        with self._counting:
            self._at_once += 1
            self.most_at_once = max(self.most_at_once, self._at_once)
        time.sleep(self.seconds)
        with self._counting:
            self._at_once -= 1

    def paths(self, part=""):
        return [path for path, _ in self.sent if part in path]

    def bytes_sent(self, part=""):
        return sum(size for path, size in self.sent if part in path)

    def handle_error(self, *_):
        """Clients hang up when they are cancelled."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, path = self.server, unquote(urlsplit(self.path).path)
        fault = server.fault_for(path)
        file = next((f for part, f in server.replaced.items() if part in path), None)
        file = file or server.folder / path.lstrip("/")
        server.delay()
        if fault == "hang up":
            return None
        if fault == "throttled":
            return self.answer(429, headers={"Retry-After": server.retry_after})
        if fault == "login page":
            return self.answer(200, b"<html>Sign in</html>", {"Content-Type": "text/html"})
        if fault == "busy":
            return self.answer(503)
        if fault == "refused":
            return self.answer(403, b"<html>Blocked</html>", {"Content-Type": "text/html"})
        if fault == "absent" or not file.is_file():
            return self.answer(server.absence)
        content = file.read_bytes()
        half = len(content) // 2
        if fault == "short":
            content = content[:half]
        digest = hashlib.md5(content)
        headers = {"ETag": f'"{digest.hexdigest()}"'}
        if server.checksums:
            headers["x-goog-hash"] = f"md5={base64.b64encode(digest.digest()).decode()}"
        if self.headers["If-None-Match"] == headers["ETag"]:
            return self.answer(304)
        if fault == "corrupt":
            content = content[:half] + bytes([content[half] ^ 255]) + content[half + 1 :]
        takes_ranges = fault != "no ranges" and self.headers["If-Range"] in (None, headers["ETag"])
        if span := takes_ranges and re.fullmatch(r"bytes=(\d*)-(\d*)", self.headers["Range"] or ""):
            first, last = span.groups()
            if first and int(first) >= len(content):
                return self.answer(416)
            stop = int(last or len(content)) + 1
            content = content[int(first) : stop] if first else content[-int(last) :]
        if fault == "cut off":
            headers["Content-Length"], content = len(content), content[: len(content) // 2]
        server.sent.append((path, len(content)))
        self.answer(206 if span else 200, content, headers)

    def answer(self, status, content=b"", headers=None):
        self.send_response(status)
        for name, value in ({"Content-Length": len(content)} | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
