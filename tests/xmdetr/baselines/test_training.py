import json
import shutil
from random import Random
from typing import get_args

import numpy as np
import pytest
from PIL import Image

import xmdetr
from tests.support.launch import logged, refusal, run
from tests.support.runs import checkpoints, outcome
from xmdetr.constants import BaselineName

NAMES = get_args(BaselineName)
EXACT = ["--precision", "fp32", "--device", "cpu"]


def scored(folder, *flags):
    run(
        "evaluate",
        "--load",
        folder,
        *flags,
        "--allow_seen_pictures",
        "--output_dir",
        folder / "eval",
    )
    return json.loads((folder / "eval/results.json").read_text())


@pytest.mark.parametrize("name", NAMES)
def test_each_overfits_the_real_vqa_sample(name, baseline, real_data, tmp_path):
    file = real_data / "vqa_v2/v2_OpenEnded_mscoco_train2014_questions.json"
    data = ["--vg_img_path", file.parent, *EXACT]
    loss = "bce" if name in ("top-down", "late-fusion") else "softmax"
    schedule = ["--max_steps", 100, "--eval_every", 0, "--loss", loss]
    run(*baseline(name), "--train_questions", file, *data, *schedule, "--output_dir", tmp_path)
    results = scored(tmp_path, "--questions", file, *data)
    assert results["accuracy"] > 85 and set(results["by_answer_type"]) == {
        "yes/no",
        "number",
        "other",
    }
    assert sum(one["questions"] for one in results["by_question_type"].values()) == 57


@pytest.mark.parametrize("name", NAMES)
def test_each_trains_on_two_ranks_and_answers_the_same_from_its_pack(
    name, baseline, world, tmp_path
):
    data = ["--vg_img_path", world / "images", "--gqa_ann_path", world / "annotations"]
    few = ["--n_shot", 25, "--epochs", 3, "--batch_size", 16, "--val_size", 4]
    extra = ["--picture_as_state"] * (name == "lstm")
    run(*baseline(name, "clip"), *extra, *data, *few, "--output_dir", tmp_path, ranks=2)
    losses = [row["loss"] for row in logged(tmp_path)]
    assert np.isfinite(losses).all() and len(logged(tmp_path, "validation.jsonl")) == 3
    assert scored(tmp_path, *data, *EXACT)["accuracy"] > 10
    entries = json.loads((world / "annotations/fewshot/en/test.json").read_text())
    model = xmdetr.load(tmp_path, precision="fp32", device="cpu")
    for row in json.loads((tmp_path / "eval/predictions.json").read_text())[:8]:
        entry = entries[row["questionId"]]
        answer = model.answer(world / f"images/{entry['imageId']}.jpg", entry["question"])
        assert answer.text == row["prediction"]
    if name in ("transformer", "stacked-attention", "top-down"):
        assert answer.attention[:, 4].sum().item() == pytest.approx(1)
        assert answer.attention[1, :4].tolist() == [0.5, 0, 1, 0.5]


def test_visualbert_learns_captions_first_skips_broken_ones_and_resumes(
    baseline, world, tiny, tmp_path
):
    (tmp_path / "images/00000").mkdir(parents=True)
    for row in range(5):
        shutil.copy(world / f"images/scene{row}.jpg", tmp_path / f"images/00000/{row:09}.jpg")
    (tmp_path / "images/00000/000000002.jpg").write_text("<html>Gone")
    (tmp_path / "cc.tsv").write_text(
        "".join(f"https://example.org/a.jpg\tthe shape {n} is red\n" for n in range(7))
    )
    stages = [
        "--captions",
        tmp_path / "cc.tsv",
        "--caption_steps",
        4,
        "--max_steps",
        4,
        "--dropout",
        0.1,
    ]
    logs = ["--log_every", 1, "--checkpoint_every", 3, "--batch_size", 2, "--val_size", 4]
    command = [
        *baseline("visualbert"),
        *tiny,
        *stages,
        *logs,
        "--output_dir",
        (folder := tmp_path / "run"),
    ]
    printed = run(*command, ranks=2)
    assert "2 of 7 rows lack a picture" in printed and "Skipped 1 broken" in printed
    assert [row["stream"] for row in logged(folder)] == ["captions"] * 4 + ["qa"] * 4
    run("evaluate", "--load", folder, "--lang", "all", *tiny)
    assert list(json.loads((folder / "eval/all-test/results.json").read_text())["languages"]) == [
        "en",
        "de",
    ]
    unbroken = outcome(folder)
    shutil.rmtree(folder / "pack")
    checkpoints(folder)[-1].unlink()
    assert "Resuming after step 6" in run(*command, ranks=2) and outcome(folder) == unbroken
    assert "| test | visualbert | 0 | 1 |" in run("report", folder, "--gallery", 1, cwd=tmp_path)


def test_choices_outside_the_answer_list_are_learnt(baseline, world, tiny, tmp_path):
    entries, random = (
        json.loads((world / "annotations/fewshot/en/train_25.json").read_text()),
        Random(0),
    )
    answers = sorted({entry["answer"] for entry in entries.values()})
    for entry in entries.values():
        entry["choices"] = list({entry["answer"], *random.sample(answers, random.randint(1, 4))})
    (file := tmp_path / "choices.json").write_text(json.dumps(entries))
    flags = ["--train_questions", file, "--top_answers", 1, "--max_steps", 60, "--eval_every", 0]
    run(*baseline("lstm"), *tiny, *flags, "--output_dir", tmp_path / "run")
    assert scored(tmp_path / "run", "--questions", file, *tiny)["accuracy"] > 90


def test_region_features_stand_in_for_pictures(baseline, real_data, tmp_path):
    first, second = sorted((real_data / "bottom_up").iterdir())
    names = [line.partition("\t")[0] for line in first.read_text().splitlines()]
    entries = {name: {"question": "Which one?", "imageId": name, "answer": name} for name in names}
    (file := tmp_path / "questions.json").write_text(json.dumps(entries))
    flags = [
        "--train_questions",
        file,
        "--region_features",
        first,
        "--max_steps",
        30,
        "--eval_every",
        0,
    ]
    run(*baseline("top-down", None), *flags, "--output_dir", (folder := tmp_path / "run"))
    assert scored(folder, "--questions", file, "--region_features", second)["accuracy"] == 100
    picture = real_data / f"images/{names[0]}.jpg"
    ask = ["predict", "--load", folder, "--picture", picture, "--question", "Which one?"]
    assert f"  {names[0]} " in run(*ask, "--region_features", first, "--draw", tmp_path / "map.png")
    assert np.mean(Image.open(tmp_path / "map.png").crop((0, 0, 300, 300))) < np.mean(
        Image.open(picture).crop((0, 0, 300, 300))
    )
    assert "--region_features" in refusal(*ask)


def test_a_run_goes_on_from_a_pack_only_with_the_same_encoder(baseline, encoders, tiny, tmp_path):
    vit, first = shutil.copytree(encoders / "vit", tmp_path / "vit"), tmp_path / "first"
    short = [*tiny, "--n_shot", 25, "--max_steps", 1, "--eval_every", 0]
    run(*baseline("lstm", vit), *short, "--output_dir", first)
    again = ["--load", first, *short, "--lang", "de", "--output_dir"]
    run("baseline", "lstm", *again, tmp_path / "second")
    assert xmdetr.load(tmp_path / "second").lang == "de"
    assert "is no run of top-down" in refusal("baseline", "top-down", *again, tmp_path / "third")
    assert "is a baseline" in refusal(
        "finetune", "--load", first, "--lang", "de", "--n_shot", 25, *tiny, cwd=tmp_path
    )
    shutil.copytree(encoders / "clip", vit, dirs_exist_ok=True)
    with pytest.raises(xmdetr.UserError, match="has changed since"):
        xmdetr.load(first)


@pytest.mark.parametrize("flags", [["lstm", "--nheads", 2], ["top-down", "--captions", "a.tsv"]])
def test_an_option_of_another_model_is_refused(flags):
    assert f"{flags[1]} has no effect on {flags[0]}" in refusal("baseline", *flags)
