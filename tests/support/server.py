"""A file server on loopback, with the faults of real ones and the hub's few calls."""

import json
import re
from collections import Counter
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import unquote, urlsplit

import xxhash

COMMIT = "c" * 40


class FileServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.sent, self.tokens = {}, Counter(), set()
        self.ranges, self.redirects = True, False
        self.drops = 0  # so many replies stop halfway
        self.busy = []  # the Retry-After of each of the next replies, which are refusals

    def __enter__(self):
        Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, path = self.server, unquote(urlsplit(self.path).path)
        server.tokens.add(self.headers["Authorization"])
        if server.busy:
            return self._reply(429, b"", {"Retry-After": server.busy.pop(0)})
        if re.search("/api/(models|datasets)/", path):
            return self._reply(200, json.dumps(self._listing(path)).encode())
        if server.redirects and self.command == "GET" and not path.startswith("/moved/"):
            return self._reply(302, b"", {"Location": f"/moved{path}"})
        path = path.removeprefix("/moved").replace(f"/resolve/{COMMIT}/", "/resolve/main/")
        if path not in server.files:
            return self._reply(404, b"")
        content, status = server.files[path], 200
        headers = {"ETag": f'"{xxhash.xxh3_128_hexdigest(content)}"', "X-Repo-Commit": COMMIT}
        if path.endswith(".html"):
            headers["Content-Type"] = "text/html; charset=utf-8"
        wanted = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers["Range"] or "")
        if wanted and server.ranges and self.headers["If-Range"] in (None, headers["ETag"]):
            start, size = int(wanted[1]), len(content)
            content, status = content[start : int(wanted[2] or size) + 1], 206
            headers["Content-Range"] = f"bytes {start}-{start + len(content) - 1}/{size}"
        length = len(content)
        is_probe = self.command == "HEAD" or self.headers["Range"] == "bytes=0-0"
        if server.drops and not is_probe:
            server.drops, content = server.drops - 1, content[: length // 2]
        server.sent[path] += 0 if is_probe else len(content)
        return self._reply(status, content, headers, length)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass

    def _listing(self, path):
        if tree := re.fullmatch(r"(.*)/api/(?:models/)?(.+)/tree/\w+/?(.*)", path):
            root = f"{tree[1]}/{tree[2]}/resolve/main/"
            return [
                {"type": "file", "path": name.removeprefix(root), "size": len(content), "oid": ""}
                for name, content in self.server.files.items()
                if name.startswith(f"{root}{tree[3]}".rstrip("/") + "/")
            ]
        name = re.fullmatch(r"/api/models/(.+)/revision/.+", path)[1]
        root = f"/{name}/resolve/main/"
        names = [one.removeprefix(root) for one in self.server.files if one.startswith(root)]
        return {"id": name, "sha": COMMIT, "siblings": [{"rfilename": one} for one in names]}

    def _reply(self, status, content, headers=(), length=None):
        self.send_response(status)
        for name, value in {"Content-Length": length or len(content), **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        with suppress(ConnectionError):  # a probe hangs up on a server without ranges
            self.wfile.write(content * (self.command == "GET"))
