"""`make everyday`: `prepare`, `predict`, `serve` and `report` on a small and a large input.

It uses the German model that make transfer leaves.
"""

import io
import json
import os
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Iterator
from contextlib import chdir
from itertools import product
from pathlib import Path
from typing import Any

import tyro

from benchmarks.commands import Measured, print_table, xmdetr
from tests.support.launch import free_port
from tests.support.publishers import mirrored
from tests.support.server import FileServer
from xmdetr.data import sources
from xmdetr.data.fetch.questions import xgqa_files
from xmdetr.data.question_files import read_questions
from xmdetr.files import read_json, write_json

Row = tuple[str, str, str]

_ZIP_ENTRIES = 148_854  # as in GQA's


def row(label: str, took: Measured) -> Row:
    return label, f"{took.seconds:.1f} ({took.core_seconds:.1f})", f"{took.peak_gb:.1f}"


def preparing(data: Path) -> Iterator[Row]:
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for picture in (data / "images").iterdir():
            archive.write(picture, f"images/{picture.name}")
        for number in range(_ZIP_ENTRIES):
            archive.writestr(f"images/unasked{number}.jpg", b"x")
    os.environ["no_proxy"] = "127.0.0.1"
    with FileServer() as server:
        server.files[mirrored(sources.PICTURES_URL)] = content.getvalue()
        for path, url in xgqa_files(
            lang="de", job="evaluate", gqa_ann_path=Path(), mirror=None
        ).items():
            usual = data / "annotations/fewshot" / path.parent.name / path.name
            file = usual if usual.exists() else data / "gqa/english_9666.json"
            server.files[mirrored(url)] = file.read_bytes()
        for label in ("350 pictures from a zip of 149,000", "all there already"):
            flags = ("--lang", "de", "--job", "evaluate", "--mirror", server.url, "--yes")
            yield row(f"prepare --job evaluate, {label}", xmdetr("prepare", *flags))


def predicting(data: Path, model: Path) -> Iterator[Row]:
    questions = read_questions(data / "annotations/fewshot/de/dev.json")
    lines = [
        json.dumps({"picture": f"{data}/images/{q.picture}", "question": q.text}) for q in questions
    ]
    for count, flags in ((1, ()), (len(lines), ()), (len(lines), ("--json", "--draw", "drawn"))):
        Path("asked.jsonl").write_text("\n".join(lines[:count]))
        took = xmdetr("predict", "--load", model, "--input", "asked.jsonl", *flags)
        yield row(f"predict, {count:,} of the dev questions{', drawn' * bool(flags)}", took)


def serving(data: Path, model: Path) -> Iterator[Row]:
    from gradio_client import Client, handle_file
    from PIL import Image

    photo, port, started = min((data / "images").iterdir()), free_port(), time.perf_counter()
    Image.open(photo).resize((6000, 4000)).save("large.jpg")
    command = [sys.executable, "-m", "xmdetr", "serve", "--load", str(model), "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout is not None
            server.stdout.readline()
            yield "serve, until the page is up", f"{time.perf_counter() - started:.1f}", ""
            client = Client(f"http://127.0.0.1:{port}", verbose=False, analytics_enabled=False)
            for label, picture in (("a GQA photo", photo), ("24 megapixels", Path("large.jpg"))):
                started = time.perf_counter()
                client.predict(handle_file(picture), "de", "Wer trägt das Kleid?", api_name="/ask")
                yield f"An answer on the page, {label}", f"{time.perf_counter() - started:.1f}", ""
        finally:
            server.terminate()


def reporting(data: Path, model: Path) -> Iterator[Row]:
    yield row("report, one run with its galleries", xmdetr("report", model))
    results, file = (
        read_json(model / "eval/de-dev/results.json", dict[str, Any]),
        data / "gqa/english_9666.json",
    )
    answers = [{"questionId": q.id, "prediction": "yes"} for q in read_questions(file)]
    logged = "".join(f'{{"step": {step}, "stream": "qa", "loss": 1.5}}\n' for step in range(30_000))
    runs = list(product(range(3), sources.XGQA_LANGUAGES[1:], (0, *sources.XGQA_SHOTS)))
    for seed, lang, shots in runs:
        folder = Path(f"sweep/{seed}/{shots}/{lang}")
        stage = {"command": "train", "lang": lang, "seed": seed, "n_shot": shots}
        own = {
            "lang": lang,
            "history": [stage],
            "question_file": str(file),
            "questions": len(answers),
        }
        write_json(folder / "results.json", results | own)
        write_json(folder / "predictions.json", answers, indent=None)
        (folder / "metrics.jsonl").write_text(logged[: len(logged) if not shots else 4000])
    label = f"report --gallery 0, {len(runs)} runs of {len(answers):,} questions"
    yield row(label, xmdetr("report", "sweep", "--gallery", 0))


def main(data: Path, out: Path) -> None:
    data, model = data.resolve(), out.resolve() / "bridge/de"
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        rows = [
            *preparing(data),
            *predicting(data, model),
            *serving(data, model),
            *reporting(data, model),
        ]
    print_table(("Command", "Seconds (of cores)", "Peak GB"), *rows)


if __name__ == "__main__":
    tyro.cli(main)
