"""What users stored with each released format version still opens, whole."""

import json
import shutil
from pathlib import Path

import pytest
import torch

import xmdetr
from tests.support.launch import logged, run

VERSIONS = sorted(Path(__file__).with_name("stored").glob("v*"))


@pytest.fixture(params=VERSIONS, ids=lambda path: path.name)
def stored(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "stored"))
    return json.loads(Path("expected.json").read_text("utf-8"))


def test_each_kind_of_pack_answers_as_it_did(stored):
    for pack, expected in stored["logits"].items():
        model = xmdetr.load(pack, precision="fp32", device="cpu")
        found = model.answer("images/scene0.jpg", stored["question"]).logits["attr"]
        torch.testing.assert_close(found, torch.tensor(expected), atol=1e-4, rtol=0)


def test_an_unfinished_run_resumes(stored):
    assert "Resuming after step" in run(*stored["command"])
    losses = [row["loss"] for row in logged(Path("unfinished"))]
    assert losses == pytest.approx(stored["losses"], rel=1e-3)


def test_baselines_answer_as_they_did_and_results_are_reported(stored):
    asked = ["--picture", "a.jpg", "--question", "Which one?", "--precision", "fp32", "--json"]
    for name, probability in json.loads(Path("baselines/expected.json").read_text()).items():
        flags = ["--load", f"baselines/{name}", "--region_features", "baselines/regions.tsv"]
        found = json.loads(run("predict", *flags, *asked).splitlines()[-1])
        assert found["probability"] == pytest.approx(probability, abs=1e-4)
    accuracy = json.loads(Path("baselines/results/results.json").read_text())["accuracy"]
    assert f"| lstm | 0 | 1 | {accuracy:.2f} |" in run("report", "baselines", "--gallery", 0)
