"""The commands on one real GPU, beside the CPU."""

import json
import shutil
from typing import get_args

import pytest

import xmdetr
from tests.support.faults import KILL, At, run_with
from tests.support.launch import logged, refusal, run
from tests.support.runs import restating_flags
from xmdetr.constants import BaselineName
from xmdetr.demo.settings import german_flags
from xmdetr.recipes import RECIPES

pytestmark = pytest.mark.cuda

GPU = ["--device", "cuda"]


def losses(folder):
    return [row["loss"] for row in logged(folder)]


def scores(folder, *flags):
    run("evaluate", *flags, "--output_dir", folder)
    return json.loads((folder / "results.json").read_text())


@pytest.fixture(params=["english_run", "blip"])
def english(request):
    return request.getfixturevalue(request.param)


def test_a_restater_learns_and_restates_as_on_a_cpu(world, multilingual, english_run, tmp_path):
    command = ["train", *restating_flags(world, multilingual), "--max_steps", 8, "--log_every", 1]
    run(*command, "--device", "cpu", "--output_dir", tmp_path / "cpu")
    for precision in ("fp32", "bf16"):
        run(*command, *GPU, "--precision", precision, "--output_dir", tmp_path / precision)
        assert losses(tmp_path / precision) == pytest.approx(losses(tmp_path / "cpu"), rel=0.05)
    asked = world / "images/scene0.jpg", "Welche Farbe hat der Kreis?"
    exact, found = (
        xmdetr.load(tmp_path / "cpu", english_model=english_run, device=device).answer(*asked)
        for device in ("cpu", "cuda")
    )
    assert found.restated == exact.restated


@pytest.mark.parametrize("recipe", sorted(RECIPES.keys() - {"restate"}))
def test_each_recipe_learns_as_on_a_cpu(recipe, english, world, tiny, multilingual, tmp_path):
    command = ["train", "--load", english, *german_flags(world), *tiny, "--recipe", recipe]
    command += ["--text_tokenizer_type", multilingual, "--max_steps", 8, "--log_every", 1]
    run(*command, "--output_dir", tmp_path / "cpu")
    for precision in ("fp32", "bf16"):
        run(*command, *GPU, "--precision", precision, "--output_dir", tmp_path / precision)
        # Dropout draws other numbers there.
        assert losses(tmp_path / precision) == pytest.approx(losses(tmp_path / "cpu"), rel=0.15)


def test_the_later_stages_make_a_pack_that_answers_alike_on_both(english, world, tiny, tmp_path):
    fast = ["--lang", "de", *tiny, *GPU, "--precision", "auto"]
    stages = {
        "train": [*german_flags(world), "--recipe", "paper", "--max_steps", 4],
        "contrastive": ["--contrastive_path", world / "captions.json", "--epochs", 1],
        "finetune": ["--n_shot", 25, "--epochs", 1],
    }
    source = english
    for stage, flags in stages.items():
        run(stage, "--load", source, *flags, *fast, "--output_dir", tmp_path / stage)
        source = tmp_path / stage
    on_cpu = scores(tmp_path / "cpu", "--load", source, *tiny)
    assert scores(tmp_path / "gpu", "--load", source, *tiny, *GPU)["accuracy"] == on_cpu["accuracy"]
    asked = world / "images/scene0.jpg", "Welche Farbe hat der Kreis?"
    exact, found = (
        xmdetr.load(source, precision="fp32", device=d).answer(*asked) for d in ("cpu", "cuda")
    )
    assert (found.text, len(found.boxes)) == (exact.text, len(exact.boxes))
    assert found.probability == pytest.approx(exact.probability, abs=1e-4)


def test_a_killed_run_resumes_there_or_on_a_cpu(train, tmp_path):
    run(*train, *GPU, "--output_dir", tmp_path / "unbroken")
    run_with(KILL, At("update", 8), *train, *GPU, "--output_dir", tmp_path / "cuda")
    shutil.copytree(tmp_path / "cuda", tmp_path / "cpu")
    for device, tolerance in (("cuda", 1e-3), ("cpu", 0.15)):
        folder = tmp_path / device
        assert "Resuming after step 6" in run(*train, "--device", device, "--output_dir", folder)
        assert losses(folder) == pytest.approx(losses(tmp_path / "unbroken"), rel=tolerance)


@pytest.mark.parametrize("name", get_args(BaselineName))
def test_each_baseline_trains_and_scores_as_on_a_cpu(name, baseline, tiny, tmp_path):
    few = ["--n_shot", 25, "--epochs", 1, "--batch_size", 16, "--precision", "auto"]
    run(*baseline(name), *tiny, *GPU, *few, "--output_dir", tmp_path / "run")
    asked = ["--load", tmp_path / "run", "--allow_seen_pictures", *tiny]
    on_cpu = scores(tmp_path / "cpu", *asked)
    assert scores(tmp_path / "gpu", *asked, *GPU)["accuracy"] == on_cpu["accuracy"]


def test_two_ranks_on_one_gpu_end_with_nccls_reason(train, tmp_path):
    message = refusal(*train, "--device", "cuda:0", "--output_dir", tmp_path, ranks=2)
    assert "Duplicate GPU" in message and "Another rank stopped" not in message
