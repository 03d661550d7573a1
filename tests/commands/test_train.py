import json
import math

import pytest
import safetensors.torch
import torch

import xmdetr
from tests.support.launch import logged, refusal, run
from xmdetr.demo.settings import english_flags
from xmdetr.vqa.loading import ModelLoader


def weights(folder):
    return ModelLoader().load(str(folder)).mdetr.state_dict()


def changed(before, after):
    return {key for key in before if key not in after or not before[key].equal(after[key])}


def streams(folder):
    return {row["stream"] for row in logged(folder)}


def test_the_default_recipe_trains_three_streams_and_chooses_by_agreement(german_run):
    assert streams(german_run) == {"qa", "mlm", "distill"}
    assert all(math.isfinite(row["loss"]) for row in logged(german_run))
    assert list(logged(german_run, "validation.jsonl")[-1])[2] == "agreement"


def test_the_paper_recipe_alternates_at_a_constant_rate(adapt, tmp_path):
    run(*adapt, "--recipe", "paper", "--max_steps", 4, "--log_every", 1, "--output_dir", tmp_path)
    assert [(r["stream"], r["lr"]) for r in logged(tmp_path)] == [("qa", 1e-4), ("mlm", 1e-4)] * 2


def test_only_embeddings_and_adapters_move(english_run, german_run):
    english, german = weights(english_run), weights(german_run)
    assert all(key.startswith("text_encoder.embeddings.") for key in changed(english, german))
    assert "text_encoder.embeddings.LayerNorm.weight" in changed(english, german)
    added = german.keys() - english.keys()
    assert all("lm_adapter" in key or "word_embeddings" in key for key in added)


def test_the_pack_is_the_model_that_was_validated(adapt, world, tiny, tmp_path):
    """Evaluation in a new process repeats the score that training saw."""
    trained, scored = tmp_path / "trained", tmp_path / "scored"
    shots = ["--lang", "de", "--n_shot", 25, "--epochs", 3, "--lr", 3e-3]
    vocabulary = ["--text_tokenizer_type", world / "xlm-roberta"]
    run("finetune", *adapt[1:3], *vocabulary, *shots, *tiny, "--output_dir", trained)
    run("evaluate", "--load", trained, "--split", "dev", *tiny, "--output_dir", scored)
    seen = [row["accuracy"] for row in logged(trained, "validation.jsonl")]
    assert json.loads((scored / "results.json").read_text())["accuracy"] == max(seen) > seen[0]


def test_a_token_outside_the_trained_rows_keeps_its_starting_vector(adapt, german_run, tmp_path):
    run(*adapt, "--max_steps", 1, "--eval_every", 0, "--full_vocabulary", "--lr", 1e-12,
        "--output_dir", tmp_path)  # fmt: skip
    trimmed, full = (ModelLoader().load(str(f)).embedding for f in (german_run, tmp_path))
    outside = (trimmed.row_of_token < 0).nonzero()[:, 0]
    assert len(outside) and len(full.rows) == len(full.sources)
    torch.testing.assert_close(trimmed(outside), full(outside))
    assert len(trimmed(outside).unique(dim=0)) == len(outside)


def test_captions_and_shots_join_as_streams_by_their_shares(adapt, world, tmp_path):
    extra = ["--contrastive_path", world / "captions.json", "--n_shot", 25, "--shot_share", 2]
    steps = ["--recipe", "paper", "--max_steps", 10, "--log_every", 1, "--batch_size", 4]
    run(*adapt, *extra, *steps, "--output_dir", tmp_path, ranks=2)
    names = sorted(row["stream"] for row in logged(tmp_path))
    assert names == ["contrastive"] * 2 + ["mlm"] * 2 + ["qa"] * 2 + ["shots"] * 4


def test_a_language_is_learnt_without_any_picture(adapt, tmp_path):
    steps = ["--qa_share", 0, "--max_steps", 30, "--eval_every", 10]
    run(*adapt, *steps, "--vg_img_path", tmp_path / "none", "--output_dir", tmp_path, ranks=2)
    assert streams(tmp_path) == {"mlm", "distill"}
    first, *_, last = logged(tmp_path, "validation.jsonl")
    assert last["closeness"] > first["closeness"]


def test_no_question_in_the_language_is_read(adapt, world, german_run, tmp_path):
    for file in (world / "annotations").glob("*.json"):
        (tmp_path / file.name).symlink_to(file)
    steps = ["--max_steps", 20, "--lr", 3e-3, "--batch_size", 4, "--gqa_ann_path", tmp_path]
    run(*adapt, *steps, "--output_dir", tmp_path / "run", ranks=2)
    assert not changed(weights(german_run), weights(tmp_path / "run"))


@pytest.mark.parametrize("part", ["backbone", "text_encoder"])
def test_english_training_leaves_frozen_encoders_alone(part, english_run, tiny, tmp_path):
    steps = ["--lang", "en", "--max_steps", 2, "--batch_size", 2, f"--train_{part}"]
    run("train", "--load", english_run, *steps, *tiny, "--output_dir", tmp_path)
    moved = {key.partition(".")[0] for key in changed(weights(english_run), weights(tmp_path))}
    assert moved & {"backbone", "text_encoder"} == {part}
    assert {"encoder", "decoder", "answer_heads", "bbox_embed"} <= moved


def test_a_unified_head_and_every_layers_boxes(world, tiny, tmp_path):
    steps = ["--max_steps", 2, "--batch_size", 2, "--unified_qa_head", "--aux_loss"]
    run("train", *english_flags(world), *tiny, *steps, "--output_dir", tmp_path)
    answer = xmdetr.load(tmp_path).answer(world / "images/scene0.jpg", "Is there a circle?")
    assert list(answer.logits) == ["answer"]
    stored = safetensors.torch.load_file(tmp_path / "pack/weights.safetensors")
    assert {tensor.dtype for tensor in stored.values()} == {torch.float32}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--backbone", "resnet101"], "--backbone is resnet101, but"),
        (["--unified_qa_head"], "--unified_qa_head does not describe"),
        (["--dropout", 0.5], "--dropout has no effect"),
        (["--qa_share", 0, "--qa_loss_coef", 5], "--qa_loss_coef has no effect"),
        (["--recipe", "bridge", "--mlm_share", 1], "Drop --mlm_share"),
        (["--distributed"], "needs a launch by torchrun"),
        (["--max_seq_length", 5], "raise --max_seq_length"),
    ],
)
def test_no_flag_is_ignored(flags, message, adapt, tmp_path):
    assert message in refusal(*adapt, *flags, "--output_dir", tmp_path)
