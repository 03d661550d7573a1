"""Each recipe has its own defaults, and a run keeps those that it began with."""

import json

from tests.support.faults import KILL, At, run_with
from tests.support.launch import logged, run


def options(folder):
    return json.loads((folder / "config.json").read_text())["options"]


def test_a_bridge_needs_no_flag_to_be_the_measured_run(
    adapt, blip, world, tiny, multilingual, tmp_path
):
    bridge = ["--recipe", "bridge", "--text_tokenizer_type", multilingual]
    measured = {"lr": 2.5e-3, "warmup_steps": 5, "reduction_factor": 8, "reorder_rate": 0.5}
    measured |= {"qa_share": 0, "batch_size": 16, "gradient_accumulation": 1}
    for steps, model in ((700, adapt[2]), (150, blip)):
        folder = tmp_path / str(steps)
        run_with(KILL, At("gradients"), *adapt, *bridge, "--load", model, "--output_dir", folder)
        assert (measured | {"max_steps": steps}).items() < options(folder).items()

    run(*adapt, *bridge, "--max_steps", 1, "--output_dir", tmp_path / "bridge")
    for model, rate in ((tmp_path / "bridge", 3e-5), (adapt[2], 2e-4)):
        shots = ["--lang", "de", "--n_shot", 25, *tiny, "--text_tokenizer_type", multilingual]
        folder = tmp_path / str(rate)
        run_with(KILL, At("gradients"), "finetune", "--load", model, *shots, "--output_dir", folder)
        assert options(folder)["lr"] == rate


def test_a_run_keeps_the_defaults_that_it_began_with(adapt, tmp_path):
    command = [*adapt, "--recipe", "paper", "--max_steps", 2, "--log_every", 1]
    command += ["--checkpoint_every", 1, "--eval_every", 0, "--output_dir", tmp_path]
    run_with(KILL, At("update", 2), *command, "--lr", 0.003)
    config = json.loads((tmp_path / "config.json").read_text())
    config["defaults"]["lr"] = 0.003  # as if that had been the default then
    (tmp_path / "config.json").write_text(json.dumps(config))
    run(*command)
    assert [row["lr"] for row in logged(tmp_path)] == [0.003] * 2
