"""A web server over a folder that behaves like a bucket, counts what it sends, and can fail."""

import base64
import hashlib
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


class Loopback(ThreadingHTTPServer):
    def __init__(self, folder, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.folder, self.url = folder, f"http://127.0.0.1:{self.server_port}"
        self.sent = []  # the path and size of each body
        self.faults = {}  # a part of a path: one of the names in `do_GET`
        self.replaced = {}  # a part of a path: the file that is served for it
        self.seconds = 0  # that each answer takes
        self.checksums = True

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.unplug()

    def unplug(self):
        self.shutdown()
        self.server_close()

    def paths(self, part=""):
        return [path for path, _ in self.sent if part in path]

    def bytes_sent(self, part=""):
        return sum(size for path, size in self.sent if part in path)

    def handle_error(self, *_):
        """Clients hang up when they are cancelled."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, path = self.server, unquote(urlsplit(self.path).path)
        fault = next((how for part, how in server.faults.items() if part in path), None)
        file = next((f for part, f in server.replaced.items() if part in path), None)
        file = file or server.folder / path.lstrip("/")
        time.sleep(server.seconds)
        if fault == "login page":
            return self.answer(200, b"<html>Sign in</html>", {"Content-Type": "text/html"})
        if fault == "busy":
            return self.answer(503)
        if fault == "absent" or not file.is_file():
            return self.answer(404)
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
        if span := re.fullmatch(r"bytes=(\d*)-(\d*)", self.headers["Range"] or ""):
            first, last = span.groups()
            content = content[int(first) : int(last) + 1] if first else content[-int(last) :]
        server.sent.append((path, len(content)))
        if fault == "cut off":
            headers["Content-Length"], content = len(content), content[:half]
        self.answer(206 if span else 200, content, headers)

    def answer(self, status, content=b"", headers=None):
        self.send_response(status)
        for name, value in ({"Content-Length": len(content)} | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
