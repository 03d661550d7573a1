from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

from mdetr.errors import UserError
from xmdetr.downloads import download, model_file


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        is_first = self.server.requests.count(self.path) == 1
        whole = b"200 OK\r\nContent-Length: 7\r\n\r\nweights"
        replies = {
            "/moved": b"302 Found\r\nLocation: /model.pth\r\n\r\n",
            "/dropped": whole[:-3] if is_first else whole,
            "/chunks": b"200 OK\r\nTransfer-Encoding: chunked\r\n\r\n3\r\nwei\r\n",
            "/absent": b"404 Not Found\r\n\r\n",
            "/page": b"200 OK\r\nContent-Type: text/html; charset=utf-8\r\n\r\nSign in",
        }
        self.wfile.write(b"HTTP/1.1 " + replies.get(self.path, whole))


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.url = [], f"http://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_a_redirect_is_followed_and_the_file_fetched_once(server, tmp_path):
    for _ in range(2):
        assert download(f"{server.url}/moved", tmp_path).read_bytes() == b"weights"
    assert server.requests == ["/moved", "/model.pth"]


def test_files_of_one_name_are_kept_apart(server, tmp_path):
    assert len({download(f"{server.url}/{folder}/model.pth", tmp_path) for folder in "ab"}) == 2


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("dropped", "closed early"),
        ("chunks", "Incomplete"),
        ("absent", "404"),
        ("page", "web page"),
    ],
)
def test_a_failed_download_is_named_and_not_kept(server, tmp_path, name, cause):
    with pytest.raises(UserError, match=f"{server.url}/{name}: .*{cause}"):
        download(f"{server.url}/{name}", tmp_path)
    assert [path.suffix for path in (tmp_path / "downloads").iterdir()] in ([], [".lock"])


def test_trying_again_after_a_dropped_connection_works(server, tmp_path):
    with pytest.raises(UserError):
        download(f"{server.url}/dropped", tmp_path)
    assert download(f"{server.url}/dropped", tmp_path).read_bytes() == b"weights"


@pytest.mark.parametrize(
    ("folder", "message"), [("", "has no tokenizer.json"), ("absent", "is not a folder")]
)
def test_a_local_model_without_the_file_is_named(tmp_path, folder, message):
    with pytest.raises(UserError, match=message):
        model_file(str(tmp_path / folder), "tokenizer.json")
