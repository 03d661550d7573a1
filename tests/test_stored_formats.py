"""What users stored with each released format version still opens, whole."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load, save

import xmdetr
from tests.support.launch import logged, refusal, run
from tests.support.runs import checkpoints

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


@pytest.mark.parametrize("name", ["visualbert", "late-fusion"])  # ViT, BERT; CLIP, RoBERTa
def test_baselines_on_pretrained_encoders_answer_as_they_did_and_resume(name, stored):
    expected = json.loads(Path("encoders/expected.json").read_text())[name]
    folder = Path("encoders/runs") / name
    model = xmdetr.load(folder, precision="fp32", device="cpu")
    (found,) = model.answer("images/scene0.jpg", "which one is it ?").logits.values()
    torch.testing.assert_close(found, torch.tensor(expected["logits"]), atol=1e-4, rtol=0)
    shutil.rmtree(folder / "pack")
    assert "Resuming after step 2" in run(*expected["command"].split())
    assert [row["loss"] for row in logged(folder)] == pytest.approx(expected["losses"], rel=1e-3)


def test_a_changed_encoder_is_still_noticed_on_resuming(stored):
    command = json.loads(Path("encoders/expected.json").read_text())["visualbert"]["command"]
    shutil.rmtree("encoders/runs/visualbert/pack")
    file = Path("encoders/vit/model.safetensors")
    file.write_bytes(save({name: 2 * value for name, value in load(file.read_bytes()).items()}))
    assert "other contents in its starting model" in refusal(*command.split())


@pytest.mark.parametrize("name", ["bridge", "contrastive", "finetune", "english"])
def test_each_kind_of_run_resumes_with_the_defaults_that_it_began_with(name, stored):
    expected, folder = json.loads(Path("runs/expected.json").read_text())[name], Path("runs", name)
    command = expected["command"].replace(" --no_standardise", "").split()
    for _ in range(2):  # the second time, from the config that the first one wrote
        assert "Resuming after step 2" in run(*command)
        found = [row["loss"] for row in logged(folder)]
        assert found == pytest.approx(expected["losses"], rel=1e-3)
        shutil.rmtree(folder / "pack")
        checkpoints(folder)[-1].unlink()


def test_a_finished_run_stays_finished_and_keeps_its_score_until_it_is_trained_anew(stored):
    expected = json.loads(Path("runs/expected.json").read_text())["finetune"]
    command = [*expected["command"].split(), "--output_dir", "runs/finished"]
    assert "is finished" in run(*command)
    accuracy = json.loads(Path("runs/finished/eval/de-dev/results.json").read_text())["accuracy"]
    printed = run("report", "runs/finished", "--gallery", 1)
    assert f"chosen on these questions | 0 | 1 | {accuracy:.2f} |" in printed
    assert "Left out" not in printed and "no boxes" not in printed
    shutil.rmtree("runs/finished/pack")
    run(*command, "--seed", 1)
    assert "has changed since" in run("report", "runs/finished")
    scoring = "evaluate --load runs/finished --questions runs/dev.json --vg_img_path images"
    run(*scoring.split(), "--output_dir", "runs/finished/eval/de-dev")
    assert "has changed since" not in run("report", "runs/finished", "--gallery", 0)
