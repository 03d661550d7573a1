"""The informed start and the bridge, with a tiny random stand-in for XLM-R."""

import gc
import re

import pytest
import safetensors.torch
import torch

import xmdetr
from tests.support.launch import logged, refusal, run
from tests.support.runs import checkpoints
from xmdetr import UserError
from xmdetr.vqa.loading import ModelLoader

WORDS = "roberta.embeddings.word_embeddings.weight"


@pytest.mark.parametrize(
    ("recipe", "word", "english", "starts_alike"),
    [
        ("paper", "circle", "circle", True),
        ("paper", "Kreis", "circle", False),
        ("default", "circle", "circle", True),
        ("default", "Kreis", "circle", True),
        ("default", "Heute", "red", True),
    ],
)
def test_where_a_token_starts(recipe, word, english, starts_alike, adapt, multilingual, tmp_path):
    still = ["--recipe", recipe, "--max_steps", 1, "--lr", 1e-12, "--eval_every", 0]
    run(*adapt, *still, "--text_tokenizer_type", multilingual, "--output_dir", tmp_path / "run")
    source, model = (ModelLoader().load(str(f)) for f in (adapt[2], tmp_path / "run"))
    found = model.embedding(torch.tensor(model.tokenizer.encode(word).ids[1]))
    wanted = source.word_table[source.tokenizer.encode(f" {english}").ids[1]]
    assert torch.allclose(found, wanted, atol=1e-4) == starts_alike


@pytest.mark.parametrize("questions", [0, 100])
def test_how_a_bridge_starts_and_steps(questions, adapt, multilingual, tmp_path):
    recipe = ["--recipe", "bridge", "--text_tokenizer_type", multilingual]
    still = ["--max_steps", 1, "--lr", 1e-12, "--eval_every", 0, "--checkpoint_every", 1]
    run(*adapt, *recipe, *still, "--bridge_questions", questions, "--output_dir", tmp_path / "run")
    stored = safetensors.torch.load_file(checkpoints(tmp_path / "run")[0])
    (linear,) = (v for k, v in stored.items() if re.fullmatch(r"weights/.*bridge_map.weight", k))
    assert torch.allclose(linear, torch.eye(len(linear)), atol=1e-6) == (questions == 0)
    by_muon = [key for key in stored if key.startswith("momentum_buffer/")]
    assert by_muon
    assert all("lm_adapter" in key and stored[key].ndim == 2 for key in by_muon)


def test_a_bridge_learns_chains_and_needs_its_encoder(adapt, world, tiny, multilingual, tmp_path):
    bridged, tuned = tmp_path / "bridged", tmp_path / "tuned"
    recipe = ["--recipe", "bridge", "--text_tokenizer_type", multilingual]
    run(
        *adapt,
        *recipe,
        "--max_steps",
        20,
        "--eval_every",
        10,
        "--qa_share",
        1,
        "--output_dir",
        bridged,
        ranks=2,
    )
    assert logged(bridged, "validation.jsonl")[0]["agreement"] > 60
    stored = safetensors.torch.load_file(bridged / "pack/weights.safetensors")
    assert all("lm_adapter" in key or "bridge_map" in key for key in stored)

    shots = ["--lang", "de", "--n_shot", 25, "--epochs", 1]
    run("finetune", "--load", bridged, *shots, *tiny, "--output_dir", tuned)
    best = max(row["accuracy"] for row in logged(tuned, "validation.jsonl"))
    assert f"accuracy {best:.2f}" in run("evaluate", "--load", tuned, "--split", "dev", *tiny)
    assert "bridge pack" in refusal("export", "--load", tuned, "--output_dir", tmp_path / "out")

    def logits(model):
        return model.answer(world / "images/scene0.jpg", "Gibt es ein Kreuz?").logits["obj"]

    alone = logits(xmdetr.load(tuned))
    gc.collect()
    for first in (adapt[2], bridged):  # which shares only its upper layers, and then all
        both = xmdetr.load(first), xmdetr.load(tuned)
        assert logits(both[1]).equal(alone)
        del both
        gc.collect()

    weights = safetensors.torch.load((multilingual / "model.safetensors").read_bytes())
    weights[WORDS][5] += 1
    safetensors.torch.save_file(weights, multilingual / "model.safetensors")
    with pytest.raises(UserError, match="has changed since"):
        xmdetr.load(tuned)
