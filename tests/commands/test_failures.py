import multiprocessing
import os
import resource
import shutil
import signal
import time
from dataclasses import dataclass
from functools import partial

import pytest
import torch

from tests.support.faults import KILL, At, Send, run_with, start_with
from tests.support.launch import Started, free_port, logged, run
from tests.support.runs import outcome, saved_steps
from xmdetr.cli import main


@pytest.fixture(scope="module")
def unbroken(unbroken_on_two):
    return unbroken_on_two


@dataclass
class FillDisk:
    """The kernel refuses to let any file of this rank grow past `room` bytes."""

    room: int

    def __call__(self, *_):
        resource.setrlimit(resource.RLIMIT_FSIZE, (self.room, self.room))


@pytest.mark.parametrize(
    ("at", "room", "file", "kept"),
    [
        (At("save", 3), 20_000, "checkpoints/step-000000006.safetensors", [2, 4]),
        (At("pack"), 20_000, "pack", [10, 12]),
        (At("update", 12), 1500, "metrics.jsonl", [8, 10]),
    ],
    ids=["checkpoint", "pack", "metrics"],
)
def test_a_full_disk_leaves_the_last_checkpoint_whole(
    at, room, file, kept, train, unbroken, tmp_path
):
    command = [*train, "--output_dir", tmp_path]
    failed = run_with(FillDisk(room), at, *command, ranks=2)
    assert failed.statuses == [1, 1] and f"Could not write {tmp_path / file}" in failed.output
    assert saved_steps(tmp_path) == kept
    assert [path.name for path in tmp_path.rglob(".*")] == [".lock"]
    assert f"Resuming after step {kept[-1]}" in run(*command, ranks=2)
    assert outcome(tmp_path) == outcome(unbroken)


def spoil_the_loss(_pids, optimizer, *_):
    for parameter in optimizer.parameters.values():
        parameter.data.fill_(torch.nan)


def spoil_the_gradient(_pids, optimizer, *_):
    for parameter in optimizer.parameters.values():
        parameter.register_hook(lambda gradient: gradient + torch.inf)


@pytest.mark.parametrize(
    ("spoil", "step"), [(spoil_the_loss, 5), (spoil_the_loss, 6), (spoil_the_gradient, 6)]
)
def test_a_nan_on_one_rank_stops_all_before_the_update(spoil, step, train, unbroken, tmp_path):
    command = [*train, "--output_dir", tmp_path]
    failed = run_with(spoil, At("gradients", step, rank=1), *command, ranks=2)
    stream = logged(unbroken)[step - 1]["stream"]
    assert failed.statuses == [1, 1]
    assert failed.output.count(f"Step {step}, stream {stream}: ") == 2
    assert logged(tmp_path)[-1]["step"] == step - 1 == saved_steps(tmp_path)[-1]
    run(*command, ranks=2)
    assert outcome(tmp_path) == outcome(unbroken)


@pytest.mark.parametrize("dead", [0, 1])
def test_a_dead_rank_stops_the_other_long_before_the_time_out(dead, train, tmp_path):
    command = [*train, "--num_workers", 2, "--rank_timeout", 3000, "--output_dir", tmp_path]
    failed = run_with(KILL, At("gradients", 3, dead), *command, ranks=2)
    assert failed.statuses[1 - dead] == 1 and "Another rank stopped" in failed.output


def test_a_silent_rank_stops_the_other_at_the_time_out(train, tmp_path):
    command = [*train, "--rank_timeout", 5, "--output_dir", tmp_path]
    job = start_with(Send(signal.SIGSTOP), At("gradients", 3, rank=1), *command, ranks=2)
    job.processes[0].join(300)
    status = job.processes[0].exitcode
    job.processes[1].kill()
    output = job.wait().output
    assert status == 1 and "--rank_timeout" in output and "Traceback" not in output


def test_a_rank_that_never_starts_stops_the_other_at_the_time_out(train, tmp_path):
    command = [*map(str, train), "--rank_timeout", "1", "--output_dir", str(tmp_path)]
    failed = Started(_first_of_two, command).wait()
    assert failed.statuses == [1] and "did not all meet" in failed.output
    assert "Traceback" not in failed.output


def _first_of_two(command):
    os.environ.update(WORLD_SIZE="2", MASTER_ADDR="127.0.0.1", MASTER_PORT=str(free_port()))
    main(command)


def kill_a_loader(*_):
    multiprocessing.active_children()[0].kill()
    while True:  # until PyTorch hears of it, and raises
        time.sleep(0.01)


def run_out_of_memory(*_):
    raise torch.OutOfMemoryError("CUDA out of memory.")


@pytest.mark.parametrize(
    ("fault", "remedy"), [(kill_a_loader, "--num_workers"), (run_out_of_memory, "--batch_size")]
)
def test_lack_of_memory_names_the_remedy(fault, remedy, train, tmp_path):
    command = [*train, "--num_workers", 2, "--output_dir", tmp_path]
    failed = run_with(fault, At("gradients", 3), *command)
    assert failed.statuses == [1] and remedy in failed.output


def die_in_a_handover(pids, connection, *_):
    connection.close()
    time.sleep(0.5)  # so that the loader hears of this before it hears of the death
    KILL(pids)


def test_a_loader_whose_rank_dies_in_a_handover_prints_no_traceback(train, tmp_path):
    command = [*train, "--num_workers", 1, "--output_dir", tmp_path]
    killed = start_with(die_in_a_handover, At("batch handover"), *command).wait()
    assert killed.statuses == [-signal.SIGKILL] and "Traceback" not in killed.output


def spoil_pictures(folder, *_):
    for picture in folder.iterdir():
        picture.write_bytes(b"junk")


def test_an_error_in_a_loader_process_is_shown_plainly(train, world, tmp_path):
    pictures = shutil.copytree(world / "images", tmp_path / "images")
    command = [*train, "--vg_img_path", pictures, "--num_workers", 2, "--output_dir", tmp_path]
    failed = run_with(partial(spoil_pictures, pictures), At("start-up"), *command, ranks=2)
    assert failed.statuses == [1, 1] and f"{pictures}/scene" in failed.output
