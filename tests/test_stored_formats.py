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
