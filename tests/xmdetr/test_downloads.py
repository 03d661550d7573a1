import hashlib
import time
from email.utils import formatdate

import pytest

from mdetr.errors import UserError
from xmdetr import downloads
from xmdetr.data.fetch.remote import remote_file
from xmdetr.downloads import download, fetch, is_remote, model_file, probe

CONTENT = bytes(range(256)) * 40


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    monkeypatch.setattr(downloads.time, "sleep", (seconds := []).append)
    return seconds


def test_a_redirect_is_followed_and_the_file_fetched_once(server, tmp_path):
    server.files["/model.pth"], server.redirects = CONTENT, True
    for _ in range(2):
        assert download(f"{server.url}/model.pth", tmp_path).read_bytes() == CONTENT
    assert server.sent == {"/model.pth": len(CONTENT)}


def test_files_of_one_name_are_kept_apart(server, tmp_path):
    server.files |= {"/a/model.pth": b"a", "/b/model.pth": b"b"}
    assert [download(server.url + name, tmp_path).read_text() for name in server.files] == [
        "a",
        "b",
    ]


def test_dropped_connections_cost_no_byte_twice(server, tmp_path):
    server.files["/file"], server.drops = CONTENT, 8
    assert fetch(f"{server.url}/file", tmp_path / "file").read_bytes() == CONTENT
    assert server.sent["/file"] == len(CONTENT) and not server.drops


def test_without_ranges_it_starts_again(server, tmp_path):
    server.files["/file"], server.drops, server.ranges = CONTENT, 2, False
    assert fetch(f"{server.url}/file", tmp_path / "file").read_bytes() == CONTENT


@pytest.mark.parametrize("later", [CONTENT, CONTENT[::-1]])
def test_a_later_call_resumes_unless_the_file_has_changed(server, tmp_path, later):
    server.files["/file"], server.drops, server.ranges = CONTENT, 99, False
    with pytest.raises(UserError, match="closed early"):
        fetch(f"{server.url}/file", tmp_path / "file")
    assert not (tmp_path / "file").exists()
    server.files["/file"], server.drops, server.ranges = later, 0, True
    server.sent.clear()
    assert fetch(f"{server.url}/file", tmp_path / "file").read_bytes() == later
    assert (server.sent["/file"] < len(CONTENT)) == (later == CONTENT)


@pytest.mark.parametrize("way", ["whole", "probe", "parts"])
def test_a_busy_server_gets_the_time_that_it_asks_for(server, tmp_path, waits, way):
    server.files["/file"], url = CONTENT, f"{server.url}/file"
    server.busy = ["30", formatdate(time.time() + 200, usegmt=True), "soon"]
    if way == "whole":
        assert fetch(url, tmp_path / "file").read_bytes() == CONTENT
    elif way == "probe":
        assert probe(url).size == len(CONTENT)
    else:
        assert remote_file(url, len(CONTENT)).read(9) == CONTENT[:9]
    assert waits == [30, pytest.approx(200, abs=30), pytest.approx(1.6)]


def test_a_wrong_hash_is_named_and_not_kept(server, tmp_path):
    server.files["/file"], right = CONTENT[1:], hashlib.sha256(CONTENT).hexdigest()
    with pytest.raises(UserError, match=f"not {right}"):
        fetch(f"{server.url}/file", tmp_path / "file", right)
    server.files["/file"] = CONTENT
    assert fetch(f"{server.url}/file", tmp_path / "file", right).read_bytes() == CONTENT


@pytest.mark.parametrize(("name", "cause"), [("absent", "404"), ("page.html", "web page")])
def test_a_failed_download_is_named_and_not_kept(server, tmp_path, name, cause):
    server.files["/page.html"] = b"Sign in"
    with pytest.raises(UserError, match=f"{server.url}/{name}: .*{cause}"):
        download(f"{server.url}/{name}", tmp_path)
    assert [path.suffix for path in (tmp_path / "downloads").iterdir()] in ([], [".lock"])


def test_a_mistyped_path_is_not_looked_for_on_the_hub(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine").mkdir()
    (tmp_path / "trained/de").mkdir(parents=True)
    hub = ["lab/de", "hf:mine/de", "hf:outputs/de", "Salesforce/blip-vqa-base", "trainer/ko"]
    hub += ["YOUR_NAME/xmdetr-de", "lab/de@v1"]
    paths = ["mine/de", "runs/de", "./de", "../de", "/de", "de", "a/b/c", "lab/de/", "~/de"]
    paths += ["outputs/de", "Checkpoints/de", "trianed/de", "de/pack", "a/b.ckpt", "my runs/de"]
    assert [name for name in hub + paths if is_remote(name)] == hub


@pytest.mark.parametrize(
    ("folder", "message"), [("", "has no tokenizer.json"), ("absent", "is not a folder")]
)
def test_a_local_model_without_the_file_is_named(tmp_path, folder, message):
    with pytest.raises(UserError, match=message):
        model_file(str(tmp_path / folder), "tokenizer.json")
