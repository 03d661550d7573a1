"""The page, in headless Chromium and over plain HTTP."""

import shutil
import signal
import time
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

import xmdetr
from tests.support.launch import free_port, refusal, start

HOSTILE = '=1+1 <img src=x onerror="document.title=1"> <b>Kreis</b>?'


@pytest.fixture
def served(english_run, german_run, monkeypatch, tmp_path):
    monkeypatch.setenv("GRADIO_SERVER_NAME", "0.0.0.0")  # the flag's default must win
    port = free_port()
    job = start("serve", "--load", english_run, german_run, "--port", port, "--min_score", 0)
    process, listening = psutil.Process(job.processes[0].pid), []
    while not listening and job.processes[0].is_alive():
        time.sleep(0.1)
        with suppress(psutil.Error):
            listening = [c.laddr for c in process.net_connections() if c.status == "LISTEN"]
    assert listening == [("127.0.0.1", port)], job.wait(1).output
    yield port
    process.send_signal(signal.SIGTERM)
    finished = job.wait(30)
    refused = finished.output.count("InvalidPathError: ")  # Gradio logs these with a traceback
    assert finished.statuses == [0], finished.output
    assert finished.output.count("Traceback") == refused, finished.output


def test_only_an_upload_is_read_and_no_reply_tells_whether_a_file_exists(served, world, server):
    there, absent = world / "images/scene0.jpg", world / "images/absent.jpg"
    meta = {"meta": {"_type": "gradio.FileData"}}
    with httpx.Client(base_url=f"http://127.0.0.1:{served}/gradio_api", trust_env=False) as client:

        def reply(path, extra):
            asked = {"data": [{"path": str(path), **extra}, "en", "Is there a cross?"]}
            event = client.post("/call/ask", json=asked).json()["event_id"]
            text = client.get(f"/call/ask/{event}", timeout=60).text
            return text.rpartition("event: ")[2].replace(str(path), "")

        (upload,) = client.post("/upload", files={"files": ("a.jpg", there.read_bytes())}).json()
        assert "base64" in reply(upload, meta)
        for lead in ("", Path(upload).parent / ("../" * 20)):
            for extra in ({}, meta):
                first, second = (reply(f"{lead}{path}", extra) for path in (there, absent))
                assert first == second and "base64" not in first
        assert {client.get(f"/file={path}").status_code for path in (there, absent)} == {403}
        assert "Drop a picture first" in reply(f"{server.url}/a.jpg", meta)


def test_a_question_on_the_page_gets_its_answer_and_stays_text(served, german_run, world):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    address, picture, asked = f"http://127.0.0.1:{served}/", world / "images/scene0.jpg", []

    def only_ours(route):
        asked.append(route.request.url)
        return route.continue_() if asked[-1].startswith(address) else route.abort()

    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page()
        expect.set_options(timeout=60_000)
        page.route("**/*", only_ours)
        page.goto(address)

        def ask(question):
            page.get_by_label("Question").fill(question)
            page.get_by_role("button", name="Ask").click()

        ask("Was?")
        expect(page.locator(".problem")).to_have_text("Drop a picture first.")
        page.locator("input[type=file]").set_input_files(picture)
        expect(page.locator("img[src*='scene0']")).to_be_visible()
        page.get_by_label("de", exact=True).check()
        ask("Welche Farbe hat der Kreis?")
        answer = xmdetr.load(german_run).answer(picture, "Welche Farbe hat der Kreis?")
        expect(page.locator(".answer")).to_contain_text(f"{answer.translation} ({answer.text})")
        expect(page.locator("#reply .box")).to_have_count(4)
        upload = Path(page.locator("img[src*='scene0']").get_attribute("src").partition("file=")[2])
        assert upload.parents[1].stat().st_mode & 0o077 == 0
        ask(HOSTILE)
        expect(page.locator(".asked")).to_have_text(HOSTILE)
        assert page.locator("#reply b, #reply img").count() == 1 and page.title() == "xMDETR"
    assert [url for url in asked if not url.startswith(address)] == []
    assert "Try another --port" in refusal("serve", "--load", german_run, "--port", served)
