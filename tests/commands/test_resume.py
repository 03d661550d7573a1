import json
import shutil
import signal
from dataclasses import dataclass
from multiprocessing import Pipe

import pytest
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tests.support.faults import KILL, At, run_with, start_with
from tests.support.launch import logged, refusal, run
from tests.support.runs import (
    EVERY_STEP,
    SHORT_TRAINING,
    checkpoints,
    contents,
    outcome,
    saved_steps,
)
from xmdetr.demo.settings import english_flags


@pytest.fixture(scope="module")
def unbroken(train, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    run(*train, "--output_dir", folder)
    return folder


@pytest.fixture(scope="module")
def killed_once(train, tmp_path_factory):
    folder = tmp_path_factory.mktemp("killed")
    run_with(KILL, At("update", 8), *train, "--output_dir", folder)
    assert saved_steps(folder) == [4, 6]
    return folder


@pytest.fixture
def killed(killed_once, tmp_path):
    return shutil.copytree(killed_once, tmp_path / "run")


@pytest.mark.parametrize("kind", ["train", "bridge", "contrastive", "finetune", "english"])
def test_a_resumed_run_is_the_unbroken_run(
    kind, train, world, tiny, german_run, multilingual, tmp_path
):
    later = ["--load", german_run, "--lang", "de", *tiny, *EVERY_STEP, "--epochs", 2]
    captions = ["--contrastive_path", world / "captions.json"]
    command = {
        "train": [*train, *captions, "--n_shot", 25],
        "bridge": [*train, "--recipe", "bridge", "--text_tokenizer_type", multilingual],
        "contrastive": ["contrastive", *later, *captions, "--batch_size", 4],
        "finetune": ["finetune", *later, "--n_shot", 25, "--log_every", 4],
        "english": ["train", *english_flags(world), *tiny, *SHORT_TRAINING, "--dropout", 0.3],
    }[kind]
    run(*command, "--output_dir", tmp_path / "unbroken")
    broken = [*command, "--num_workers", 2, "--output_dir", tmp_path / "broken"]
    assert run_with(KILL, At("update", 8), *broken).statuses == [-signal.SIGKILL]
    assert "Resuming after step 6" in run(*broken)
    assert outcome(tmp_path / "broken") == outcome(tmp_path / "unbroken")


def test_each_step_is_logged_once(train, killed):
    with (killed / "metrics.jsonl").open("a") as file:
        file.write('{"step": 8, "str')
    run(*train, "--output_dir", killed)
    rows = logged(killed)
    assert [row["step"] for row in rows] == list(range(1, 13))
    assert [row["step"] for row in logged(killed, "validation.jsonl")] == [4, 8, 12]
    board = EventAccumulator(str(killed / "tensorboard")).Reload()
    for stream in {row["stream"] for row in rows}:
        shown = [(event.step, event.value) for event in board.Scalars(f"{stream}/loss")]
        assert shown == [
            (r["step"], pytest.approx(r["loss"])) for r in rows if r["stream"] == stream
        ]
    assert [event.step for event in board.Scalars("validation/accuracy")] == [4, 8, 12]


def test_checkpoints_are_few_and_hold_only_what_trains(unbroken):
    assert saved_steps(unbroken) == [10, 12]
    saved = {key.partition("/")[2] for key in load_file(checkpoints(unbroken)[-1])}
    assert saved and saved <= load_file(unbroken / "pack/weights.safetensors").keys()


DAMAGE = {
    "empty": lambda content: b"",
    "cut short": lambda content: content[:-100],
    "a bit of a tensor": lambda content: content[:-1] + bytes([content[-1] ^ 1]),
    "its step": lambda content: content.replace(b'"step":"6"', b'"step":"7"'),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_checkpoint_gives_way_to_the_one_before(damage, train, killed, unbroken):
    newest = checkpoints(killed)[-1]
    newest.write_bytes(DAMAGE[damage](newest.read_bytes()))
    output = run(*train, "--output_dir", killed)
    assert f"{newest} is damaged" in output and "Resuming after step 4" in output
    assert outcome(killed) == outcome(unbroken)


def test_a_run_with_no_whole_checkpoint_is_not_started_afresh(train, killed):
    for path in checkpoints(killed):
        path.write_bytes(b"junk")
    assert "No checkpoint" in refusal(*train, "--output_dir", killed)
    assert len(logged(killed)) == 7


def test_a_finished_run_does_nothing(train, unbroken):
    before = contents(unbroken)
    assert "is finished" in run(*train, "--output_dir", unbroken, ranks=2)
    assert contents(unbroken) == before


def test_changed_options_are_refused_by_name(train, killed, unbroken):
    for folder in (killed, unbroken):
        before = contents(folder)
        message = refusal(*train, "--lr", 0.5, "--seed", 7, "--output_dir", folder)
        assert "--lr was 0.003 and is now 0.5" in message and "--seed was" in message
        assert contents(folder) == before


def test_changed_input_is_refused_by_name(train, world, tmp_path):
    text = shutil.copy(world / "de.txt", tmp_path)
    command = [*train, "--mlm_dir", text, "--output_dir", tmp_path / "run"]
    run_with(KILL, At("update", 3), *command)
    (tmp_path / "de.txt").write_text("Der Kreis ist rot.")
    assert "other contents in its text" in refusal(*command)


def test_another_command_is_refused(killed, german_run, tiny):
    finetune = ["finetune", "--load", german_run, "--lang", "de", "--n_shot", 25, *tiny]
    assert "holds a run of train" in refusal(*finetune, "--output_dir", killed)


def test_a_foreign_config_is_not_overwritten(train, tmp_path):
    (tmp_path / "config.json").write_text('{"mine": 1}')
    assert "xmdetr did not write it" in refusal(*train, "--output_dir", tmp_path)
    assert json.loads((tmp_path / "config.json").read_text()) == {"mine": 1}


def test_another_number_of_ranks_resumes_with_the_same_updates(train, killed, unbroken):
    assert "Resuming after step 6" in run(*train, "--output_dir", killed, ranks=3)
    for row, expected in zip(logged(killed), logged(unbroken), strict=True):
        assert row["samples"] == expected["samples"]
        assert row["loss"] == pytest.approx(expected["loss"], rel=1e-3)


def test_two_jobs_cannot_write_one_folder(train, killed, unbroken):
    ours, theirs = Pipe()
    first = start_with(Pause(theirs), At("update"), *train, "--output_dir", killed)
    try:
        assert ours.poll(300)
        message = refusal(*train, "--output_dir", killed, ranks=2)
    finally:
        ours.send("go on")
        finished = first.wait()
    assert f"Another job is writing {killed}" in message
    assert finished.statuses == [0] and outcome(killed) == outcome(unbroken)


@dataclass
class Pause:
    connection: object

    def __call__(self, *_):
        self.connection.send("paused")
        self.connection.recv()
