"""The four commands of docs/xgqa.md, at full size on real data, with paths and lengths changed."""

import json
import math
import re
import shlex

import pytest

import xmdetr
from tests.support.launch import ROOT, logged, torchrun


def documented():
    text = (ROOT / "docs/xgqa.md").read_text("utf-8").replace("\\\n", " ")
    found = re.findall(r"^(?:torchrun \S+|python3) scripts/(\w+)\.py (.+)$", text, re.MULTILINE)
    return {name: shlex.split(flags) for name, flags in found}


@pytest.mark.long
def test_the_published_commands_run_one_after_another(real_data, checkpoint_file, tmp_path):
    annotations = tmp_path / "annotations"
    for source in (real_data / "annotations").rglob("*.json"):
        target = annotations / source.relative_to(real_data / "annotations")
        target.parent.mkdir(parents=True, exist_ok=True)
        if "fewshot" in source.parts:
            first = dict(sorted(json.loads(source.read_text("utf-8")).items())[:2])
            target.write_text(json.dumps(first))
        else:
            target.symlink_to(source)
    for lang in ("en", "de"):
        (annotations / f"fewshot/{lang}/test.json").symlink_to("dev.json")
    captions = json.loads((real_data / "multi30k/contrastive_de.json").read_text("utf-8"))[:4]
    (tmp_path / "captions.json").write_text(json.dumps(captions))

    data = ["--vg_img_path", real_data / "images", "--gqa_ann_path", annotations]
    changes = {
        "train": [
            *("--load", checkpoint_file("mdetr_gqa_eb5"), "--mlm_dir", real_data / "text/de.txt"),
            *("--max_steps", 4, "--batch_size", 1, "--val_size", 2),
        ],
        "contrastive": [
            *("--contrastive_path", "captions.json", "--epochs", 1),
            *("--caption_img_path", real_data / "multi30k"),
        ],
        "finetune": ["--epochs", 1],
        "evaluate": ["--output_dir", "scores"],
    }
    assert list(documented()) == list(changes)
    for name, flags in documented().items():
        ranks = 1 if name == "evaluate" else 2
        torchrun(f"{name}.py", *flags, *data, *changes[name], "--device", "cpu",
                 ranks=ranks, cwd=tmp_path)  # fmt: skip

    assert all(math.isfinite(row["loss"]) for row in logged(tmp_path / "de"))
    results = json.loads((tmp_path / "scores/results.json").read_text())
    assert [stage["command"] for stage in results["history"]] == list(changes)[:3]
    model = xmdetr.load(tmp_path / "de-5-shot", device="cpu")
    asked = json.loads((annotations / "fewshot/de/test.json").read_text())
    for row in json.loads((tmp_path / "scores/predictions.json").read_text()):
        entry = asked[row["questionId"]]
        picture = real_data / f"images/{entry['imageId']}.jpg"
        assert model.answer(picture, entry["question"]).text == row["prediction"]
