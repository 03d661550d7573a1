"""Every command on a tiny random BLIP."""

import gc
import json
import shutil
from pathlib import Path

import pytest
import safetensors.torch

import xmdetr
from tests.support.launch import logged, refusal, run
from xmdetr import UserError
from xmdetr.demo.settings import german_flags

QUESTION = "Welche Farbe hat der Kreis?"


@pytest.fixture
def teach(blip, world, tiny, multilingual):
    return [
        "train",
        "--load",
        blip,
        *german_flags(world),
        *tiny,
        "--text_tokenizer_type",
        multilingual,
    ]


def losses(folder, stream):
    return [row["loss"] for row in logged(folder) if row["stream"] == stream]


@pytest.mark.parametrize(
    ("recipe", "streams"),
    [("paper", {"qa", "mlm"}), ("default", {"qa", "mlm", "distill"}), ("bridge", {"distill"})],
)
def test_each_recipe_learns_and_its_pack_chains(recipe, streams, teach, world, tiny, tmp_path):
    trained, captioned, tuned = (tmp_path / name for name in ("trained", "captioned", "tuned"))
    steps = ["--max_steps", 24, "--batch_size", 4, "--lr", 3e-3, "--log_every", 12]
    run(*teach, "--recipe", recipe, *steps, "--val_size", 16, "--output_dir", trained, ranks=2)
    assert {row["stream"] for row in logged(trained)} == streams
    first, last = losses(trained, "mlm" if "mlm" in streams else "distill")
    assert last < first

    then = ["--lang", "de", "--epochs", 1, *tiny]
    captions = ["--contrastive_path", world / "captions.json"]
    run("contrastive", "--load", trained, *captions, *then, "--output_dir", captioned)
    run("finetune", "--load", captioned, "--n_shot", 25, *then, "--output_dir", tuned)
    best = max(row["accuracy"] for row in logged(tuned, "validation.jsonl"))
    printed = run("evaluate", "--load", tuned, "--split", "dev", *tiny, ranks=2)
    assert f"accuracy {best:.2f}" in printed and "agreement" in printed

    def logits(model):
        return model.answer(world / "images/scene0.jpg", QUESTION).logits["answer"]

    alone = logits(xmdetr.load(tuned))
    gc.collect()
    both = xmdetr.load(teach[2]), xmdetr.load(tuned)
    assert logits(both[1]).equal(alone)


def test_a_pack_needs_its_own_blip_and_cannot_be_exported(teach, blip, tmp_path):
    run(
        *teach,
        "--recipe",
        "paper",
        "--max_steps",
        1,
        "--eval_every",
        0,
        "--output_dir",
        tmp_path / "de",
    )
    assert "not an MDETR" in refusal(
        "export", "--load", tmp_path / "de", "--output_dir", tmp_path / "out"
    )
    other = shutil.copytree(blip, tmp_path / "other")
    assert xmdetr.load(tmp_path / "de", english_model=other).lang == "de"
    weights = safetensors.torch.load((blip / "model.safetensors").read_bytes())
    weights["text_encoder.embeddings.LayerNorm.bias"] += 1
    safetensors.torch.save_file(weights, other / "model.safetensors", {"format": "pt"})
    with pytest.raises(UserError, match="has other weights"):
        xmdetr.load(tmp_path / "de", english_model=other)


@pytest.mark.parametrize(
    "flags", [["--aux_loss"], ["--split_qa_heads"], ["--backbone", "resnet101"]]
)
def test_mdetrs_flags_are_refused(flags, teach, tmp_path):
    assert flags[0] in refusal(*teach, *flags, "--output_dir", tmp_path / "run")


def test_it_answers_within_a_list_or_freely_and_says_that_it_has_no_boxes(
    blip, english_run, world, tiny, tmp_path
):
    file = shutil.copy(english_run / "pack/answers.json", tmp_path)
    listed = {answer for head in json.loads(Path(file).read_text()).values() for answer in head}
    run("evaluate", "--load", blip, "--answers", file, *tiny, "--output_dir", tmp_path)
    given = {row["prediction"] for row in json.loads((tmp_path / "predictions.json").read_text())}
    assert given <= listed - {"unknown"}

    ask = ["predict", "--load", blip, "--picture", world / "images/scene0.jpg", "--json"]
    for flags, is_listed in (([], False), (["--answers", file], True)):
        *notes, line = run(*ask, "--question", "What color is it?", *flags).splitlines()
        assert (json.loads(line)["answer"] in listed) == is_listed
        assert json.loads(line)["boxes"] == [] and "gives no boxes" in notes[-1]


def test_it_finetunes_in_english_with_its_own_tokenizer(blip, tiny, tmp_path):
    shots = ["--lang", "en", "--n_shot", 25, "--epochs", 2, "--lr", 1e-2]
    run("finetune", "--load", blip, *shots, *tiny, "--output_dir", tmp_path)
    best = max(row["accuracy"] for row in logged(tmp_path, "validation.jsonl"))
    assert f"accuracy {best:.2f}" in run("evaluate", "--load", tmp_path, "--split", "dev", *tiny)
