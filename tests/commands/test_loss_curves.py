"""Seeded loss curves. After a change that should move them: UPDATE_CURVES=1 make test."""

import json
import os
from pathlib import Path

import pytest

from tests.support.launch import logged, run
from tests.support.runs import restating_flags
from xmdetr.demo.settings import english_flags, german_flags
from xmdetr.recipes import RECIPES

CURVES = Path(__file__).with_name("loss_curves.json")


def test_each_commands_losses_stay_as_they_were(world, tiny, multilingual, tmp_path):
    def after(name):
        return ["--load", tmp_path / name, "--lang", "de"]

    # So few steps that processors which round differently still agree.
    steps = ["--max_steps", 8, "--batch_size", 4]
    captions = ["--contrastive_path", world / "captions.json", "--batch_size", 5]
    bridge = ["--recipe", "bridge", "--text_tokenizer_type", multilingual]
    commands = {
        "english": ["train", *english_flags(world), *steps, "--dropout", 0],
        "paper": ["train", *after("english"), *german_flags(world), *steps, "--recipe", "paper"],
        "default": ["train", *after("english"), *german_flags(world), *steps],
        "bridge": ["train", *after("english"), *german_flags(world), *steps, *bridge],
        "restate": ["train", *restating_flags(world, multilingual), "--max_steps", 4],
        "contrastive": ["contrastive", *after("paper"), *captions, "--epochs", 2],
        "finetune": ["finetune", *after("contrastive"), "--n_shot", 25, "--epochs", 1],
    }
    found = {}
    for name, command in commands.items():
        logs = ["--log_every", 1, "--eval_every", 0, "--output_dir", tmp_path / name]
        run(*command, *tiny, *logs, ranks=2)
        found[name] = [round(row["loss"], 4) for row in logged(tmp_path / name)]
    if os.environ.get("UPDATE_CURVES"):
        CURVES.write_text(json.dumps(found).replace("], ", "],\n ") + "\n")
    pinned = json.loads(CURVES.read_text())
    assert RECIPES.keys() < pinned.keys()
    assert found == {name: pytest.approx(losses, rel=2e-3) for name, losses in pinned.items()}
