"""GPUs that cannot be used, tasks that are not joined, and NCCL's failures, all simulated."""

import atexit
import signal
import threading
from functools import partial
from unittest.mock import Mock

import pytest
import torch
from torch import distributed as dist

from mdetr.errors import UserError
from tests.support.faults import At, run_with, start_with
from tests.support.launch import Started, refusal, run
from xmdetr.cli import main
from xmdetr.engine import gpus, ranks

OLD_DRIVER = "The NVIDIA driver on your system is too old (found version 12020). Please update"
OLD_CHIP = "CUDA error: no kernel image is available for execution on the device\nCUDA kernel"
ON_SLURM = {"SLURM_JOB_ID": "7", "SLURM_JOB_GPUS": "0"}


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    for name in (*ON_SLURM, "SLURM_GPUS_ON_NODE", "SLURM_STEP_GPUS", "CUDA_VISIBLE_DEVICES"):
        monkeypatch.delenv(name, raising=False)
    return lambda given: [monkeypatch.setenv(name, value) for name, value in given.items()]


@pytest.fixture
def job(adapt, tmp_path):
    """One step, on whichever device the command chooses."""
    at = adapt.index("--device")
    return [*adapt[:at], *adapt[at + 2 :], "--max_steps", 1, "--output_dir", tmp_path / "run"]


@pytest.fixture
def on_machine(tmp_path):
    def finished(command, error, available=False):
        (tmp_path / "nvidia0").touch()
        return Started(_with_a_gpu, list(map(str, command)), tmp_path, error, available).wait()

    return finished


def _with_a_gpu(command, devices, error, available):
    """PyTorch raises `error` on starting CUDA, or with none it is a build for CPUs."""
    gpus._DEVICES = devices
    torch.backends.cuda.is_built = lambda: error is not None
    torch.cuda.is_available, torch.cuda.device_count = lambda: available, lambda: int(bool(error))
    torch.cuda._lazy_init = Mock(side_effect=RuntimeError(error))
    main(command)


@pytest.mark.parametrize(
    ("given", "flags", "error", "cause"),
    [
        ({}, [], OLD_DRIVER, "too old (found version 12020)"),
        ({}, ["--device", "cuda"], OLD_DRIVER, "too old (found version 12020)"),
        ({}, [], OLD_CHIP, "no kernel image"),
        (ON_SLURM, [], None, "a build without CUDA"),
        ({"CUDA_VISIBLE_DEVICES": "0"}, [], None, "a build without CUDA"),
    ],
)
def test_a_job_fails_on_a_gpu_that_it_cannot_use(
    given, flags, error, cause, job, on_machine, environment, tmp_path
):
    if error and not torch.backends.cuda.is_built():
        pytest.skip("needs a CUDA build of PyTorch")
    environment(given)
    failed = on_machine([*job, *flags], error, available=error == OLD_CHIP)
    assert failed.statuses == [1] and cause in failed.output and "Traceback" not in failed.output
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("given", "flags"),
    [({}, ["--device", "cpu"]), ({"CUDA_VISIBLE_DEVICES": ""}, []), ({"SLURM_JOB_ID": "7"}, [])],
)
def test_a_job_that_is_meant_for_the_cpu_runs_there(given, flags, job, on_machine, environment):
    environment(given)
    finished = on_machine([*job, *flags], None)
    assert finished.statuses == [0] and "GPU" not in finished.output


def test_a_single_question_is_answered_on_the_cpu_with_a_warning(english_run, world, on_machine):
    asked = ["--picture", world / "images/scene0.jpg", "--question", "Is there a cross?"]
    finished = on_machine(["predict", "--load", english_run, *asked], None)
    assert finished.statuses == [0] and "without CUDA. Using the CPU." in finished.output


def test_several_plain_srun_tasks_are_refused_unless_meant(job, environment, tmp_path):
    environment({"SLURM_STEP_NUM_TASKS": "2", "CUDA_VISIBLE_DEVICES": ""})
    assert "srun started 2 tasks" in refusal(*job)
    environment({"WORLD_SIZE": "1"})
    run(*job)
    assert (tmp_path / "run/pack").exists()


def fail_under_nccl(*_):
    dist.get_backend_config = lambda: "cpu:gloo,cuda:nccl"
    dist.destroy_process_group = threading.Event().wait
    raise torch.OutOfMemoryError("CUDA out of memory.")


def test_a_failed_rank_does_not_wait_in_nccls_shutdown(train, tmp_path):
    command = [*train, "--output_dir", tmp_path]
    failed = start_with(fail_under_nccl, At("gradients", 1, rank=1), *command, ranks=2).wait(90)
    assert failed.statuses == [1, 1] and "Lower --batch_size" in failed.output


def _hang_at_exit():
    dist.get_backend_config, ranks._LEAVING_SECONDS = lambda: "cpu:gloo,cuda:nccl", 1
    atexit.register(threading.Event().wait)
    ranks._leave(together=False)
    atexit._run_exitfuncs()


def test_a_failed_rank_that_hangs_at_exit_is_ended():
    assert Started(_hang_at_exit).wait(90).statuses == [-signal.SIGALRM]


def break_exchanges(message, *_):
    dist.all_reduce = Mock(side_effect=dist.DistBackendError(message))


def test_nccls_own_failure_is_given_and_no_peer_is_blamed(train, tmp_path):
    fault = partial(break_exchanges, "NCCL error in: x.cpp\nLast error:\nDuplicate GPU detected")
    failed = run_with(fault, At("gradients"), *train, "--output_dir", tmp_path, ranks=2)
    assert failed.statuses == [1, 1] and "Duplicate GPU detected" in failed.output
    assert failed.output.count("Another rank stopped") == 1  # by the other rank


@pytest.mark.parametrize(
    ("message", "raised"),
    [
        ("CUDA error: device-side assert triggered", RuntimeError),
        ("ncclRemoteError: A call failed possibly due to a network error", UserError),
    ],
)
def test_only_a_lost_peer_is_reported_as_one(message, raised, monkeypatch):
    monkeypatch.setattr(dist, "all_reduce", Mock(side_effect=RuntimeError(message)))
    with pytest.raises(raised) as caught:
        ranks.Ranks(hardware=None, size=2).sum_(torch.ones(1))
    assert ("Another rank stopped" in str(caught.value)) == (raised is UserError)
