import os
import sys
from contextlib import suppress
from pathlib import Path
from signal import SIG_IGN, SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGUSR2, signal

import pytest

from tests.support.agents import agent, children, wait_until
from tests.support.faults import At, Send, before_each_call, run_with
from tests.support.launch import Started, free_port, logged, run
from tests.support.runs import outcome, saved_steps
from xmdetr.cli import main

STOPPED = 75
needs_proc = pytest.mark.skipif(sys.platform != "linux", reason="finds the ranks in /proc")


@pytest.fixture(scope="module")
def unbroken(unbroken_on_two):
    return outcome(unbroken_on_two)


@pytest.mark.parametrize("everyone", [False, True], ids=["to one rank", "to all"])
def test_each_signal_stops_all_ranks_after_the_step(everyone, train, unbroken, tmp_path):
    command = [*train, "--num_workers", int(everyone), "--output_dir", tmp_path]
    for step, number in enumerate([SIGTERM, SIGUSR1, SIGUSR2, SIGINT, SIGHUP], 1):
        send = Send(number, (0, 1), workers=True) if everyone else Send(number)
        at = At("gradients", rank=step % 2)
        stopped = run_with(send, at, *command, "--checkpoint_every", 0, ranks=2)
        assert stopped.statuses == [STOPPED, STOPPED], stopped.output
        assert f"Saved at step {step}." in stopped.output and saved_steps(tmp_path)[-1] == step
    run(*command, ranks=2)
    assert outcome(tmp_path) == unbroken


@pytest.mark.parametrize("call", [1, 3], ids=["the first", "the last"])
def test_a_validation_is_broken_off_and_made_up_for(call, train, unbroken, tmp_path):
    command = [*train, "--output_dir", tmp_path]
    stopped = run_with(Send(SIGTERM), At("validation", call, rank=1), *command, ranks=2)
    assert stopped.statuses == [STOPPED, STOPPED] and saved_steps(tmp_path)[-1] == 4 * call
    assert len(logged(tmp_path, "validation.jsonl")) == call - 1
    run(*command, ranks=2)
    assert outcome(tmp_path) == unbroken


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_signal_during_start_up_stops_with_nothing_saved(ranks, train, tmp_path):
    at = At("start-up", rank=ranks - 1)
    stopped = run_with(Send(SIGUSR1), at, *train, "--output_dir", tmp_path, ranks=ranks)
    assert stopped.statuses == [STOPPED] * ranks and "Stopped" in stopped.output
    assert saved_steps(tmp_path) == []


def test_a_signal_lets_a_save_and_the_pack_finish(train, unbroken, tmp_path):
    command = [*train, "--output_dir", tmp_path]
    assert run_with(Send(SIGINT), At("tensor file"), *command, ranks=2).statuses == [STOPPED] * 2
    assert saved_steps(tmp_path) == [2]
    assert run_with(Send(SIGTERM, (0, 1)), At("pack"), *command, ranks=2).statuses == [0, 0]
    assert outcome(tmp_path) == unbroken


def test_nohup_still_ignores_a_hang_up(train, tmp_path):
    command = [*map(str, train), "--output_dir", str(tmp_path)]
    assert Started(_hung_up_under_nohup, command).wait().statuses == [0]


def _hung_up_under_nohup(command):
    signal(SIGHUP, SIG_IGN)
    before_each_call("update", lambda *_: os.kill(os.getpid(), SIGHUP))
    main(command)


@needs_proc
@pytest.mark.parametrize(
    ("number", "sender"),
    [(SIGINT, "terminal"), (SIGTERM, "scheduler"), (SIGUSR1, "kill"), (SIGUSR2, "scheduler")],
    ids=lambda value: getattr(value, "name", value),
)
def test_a_signal_to_torchrun_saves_the_last_step(number, sender, train, tmp_path):
    """torchrun passes SIGINT and SIGTERM on to the ranks, and dies of the other two."""
    endless = ["--max_steps", 100_000, "--checkpoint_every", 0, "--num_workers", 1]
    launcher = ["--nproc_per_node=2", f"--master_port={free_port()}", "--shutdown_timeout=300"]
    metrics = tmp_path / "metrics.jsonl"
    with agent(launcher, [*train, *endless, "--eval_every", 0, "--output_dir", tmp_path]) as job:
        wait_until(lambda: metrics.exists() and metrics.read_text().count("\n") > 3, job)
        if sender == "scheduler":  # every process of the job; a rank's group holds its loaders
            for pid in job.rank_pids:
                os.killpg(pid, number)
        (os.kill if sender == "kill" else os.killpg)(job.pid, number)
        output = job.communicate(timeout=300)[0]
    step = logged(tmp_path)[-1]["step"]
    assert saved_steps(tmp_path) == [step] and f"Saved at step {step}." in output
    assert "error:" not in output


@needs_proc
def test_ranks_do_not_wait_for_a_torchrun_that_died_while_they_started(train, tmp_path):
    launcher = ["--nproc_per_node=1", f"--master_port={free_port()}"]
    with agent(launcher, [*train, "--max_steps", 100_000, "--output_dir", tmp_path]) as job:
        wait_until(lambda: any(map(_is_a_rank, children(job.pid))), job)
        job.send_signal(SIGUSR1)
        assert "Stopped" in job.communicate(timeout=300)[0]


def _is_a_rank(pid):
    with suppress(OSError):
        return b"LOCAL_RANK=" in Path(f"/proc/{pid}/environ").read_bytes()
