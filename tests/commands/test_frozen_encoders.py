"""A new English model on frozen encoders: standardised inputs and stored text states."""

import shutil

import pytest
import torch

import xmdetr
from mdetr.models.standardising import Standardiser
from tests.support.launch import logged, run
from tests.support.runs import checkpoints, outcome
from xmdetr.demo.settings import english_flags


@pytest.fixture
def train(world, tiny, encoders):
    flags = [flag for flag in english_flags(world) if flag != "--fresh_encoders"]
    pretrained = [
        "--text_encoder_type",
        encoders / "roberta",
        "--backbone",
        "timm_tf_efficientnet_b0_ns",
    ]
    questions = ["--train_questions", world / "annotations/fewshot/en/dev.json", "--no_augment"]
    schedule = ["--max_steps", 12, "--batch_size", 8, "--checkpoint_every", 6, "--lr", 1e-3]
    return [
        "train",
        *flags,
        *pretrained,
        *tiny,
        *questions,
        *schedule,
        "--log_every",
        1,
        "--eval_every",
        0,
    ]


def test_folding_keeps_what_a_layer_computes():
    torch.manual_seed(0)
    sample, layer = 5 * torch.randn(50, 6) + 3, torch.nn.Linear(6, 2)
    scaler = Standardiser(6).fit(sample)
    folded = scaler.folded({f"fc.{name}": p for name, p in layer.named_parameters()}, "fc")
    found = torch.nn.functional.linear(sample, folded["fc.weight"], folded["fc.bias"])
    torch.testing.assert_close(found, layer(scaler(sample)))


def test_it_resumes_exactly_without_its_cache_and_its_pack_needs_no_standardiser(
    train, world, tiny, tmp_path
):
    folder = tmp_path / "run"
    run(*train, "--dropout", 0, "--output_dir", folder, ranks=2)
    unbroken = outcome(folder)
    shutil.rmtree(folder / "pack")
    checkpoints(folder)[-1].unlink()
    run(*train, "--dropout", 0, "--output_dir", folder, "--cache_gb", 0, ranks=2)
    assert outcome(folder) == unbroken
    run(
        *train,
        "--dropout",
        0,
        "--load",
        folder,
        "--max_steps",
        1,
        "--output_dir",
        tmp_path / "on",
        ranks=2,
    )
    model = xmdetr.load(folder)  # its questions had no boxes
    assert model.answer(world / "images/scene0.jpg", "Is there a cross?", min_score=0).boxes == []
    losses = [row["loss"] for row in logged(folder)]
    assert logged(tmp_path / "on")[0]["loss"] < (losses[0] + losses[-1]) / 2
